"""Matching a dictionary's rows to its signals' samples, by the axes that their files hold."""

import numpy as np

from echolume.formats.matrices.arrays import Arrays, array_kind
from echolume.formats.tables.axes import Axis, runs_one_way, steps_evenly

_MIN_ROWS = 6  # Fewer numbers may be monotonic by chance.
_MAX_AXES = 2


def align_rows(
    matrix: np.ndarray, signals: np.ndarray, dictionary: Arrays, measurements: Arrays, notices: list[str]
) -> tuple[np.ndarray, np.ndarray]:
    """Return the matrix and signals from these files without axis columns, and with rows in one order."""
    matrix_axis = _named_axis(dictionary, len(matrix))
    signal_axis = _named_axis(measurements, len(matrix))
    if measurements.axes or array_kind(dictionary.path) == "table":
        # A column without a known name is an axis if both files have it.
        in_matrix, in_signals = _possible_axes(matrix), _possible_axes(signals)
        if shared := _shared_columns(in_matrix, in_signals, measurements):
            matrix = np.delete(matrix, shared, axis=1)
            matrix_axis = matrix_axis or Axis("", in_matrix[shared[0]])
            notices += [f"Atom {n} is an axis of the signals too, and is left out." for n in shared]
        if shared := _shared_columns(in_signals, in_matrix, dictionary):
            signals = np.delete(signals, shared, axis=1)
            signal_axis = signal_axis or Axis("", in_signals[shared[0]])
            notices += [f"Signal {n} is an axis of the dictionary too, and is left out." for n in shared]
    for axis, values, role in ((matrix_axis, matrix, "Atom"), (signal_axis, signals, "Signal")):
        if axis is None and 0 in _possible_axes(values) and steps_evenly(values[:, 0]):
            notices.append(f"{role} 0 steps evenly. If it is an axis, remove it or head it as one.")
    if matrix_axis is None or signal_axis is None:
        return matrix, signals
    return matrix, _reorder(signals, signal_axis.values, matrix_axis.values, notices)


def _named_axis(arrays: Arrays, rows: int) -> Axis | None:
    axes = (axis for axis in arrays.axes if len(axis.values) == rows and not axis.only_numbers_rows)
    return next(axes, None)


def _possible_axes(values: np.ndarray) -> dict[int, np.ndarray]:
    """Return the columns that step evenly, and the first if it is monotonic, but no decay or cosine."""
    if len(values) < _MIN_ROWS or values.shape[1] < 2:
        return {}
    columns = np.flatnonzero(runs_one_way(values)).tolist()
    first_is_axis = len(columns) == 1 or values[-1, 0] > values[0, 0]
    found = [n for n in columns if steps_evenly(values[:, n], 0.5) or (n == 0 and first_is_axis)]
    return {n: values[:, n].astype(float) for n in found[: min(_MAX_AXES, values.shape[1] - 1)]}


def _shared_columns(columns: dict[int, np.ndarray], others: dict[int, np.ndarray], file: Arrays) -> list[int]:
    """Return those of the `columns` that match one of the `others`, or a named axis of their `file`."""
    axes = [*others.values(), *(axis.values for axis in file.axes)]
    return [n for n, values in columns.items() if any(_same_values(values, axis) for axis in axes)]


def _same_values(one: np.ndarray, other: np.ndarray) -> bool:
    """Return whether two axes have the same values in any order, apart from rounding."""
    with np.errstate(all="ignore"):
        tolerance = 0.1 * np.ptp(one) / len(one)
        return len(one) == len(other) and bool(abs(np.sort(one) - np.sort(other)).max() <= tolerance)


def _reorder(signals: np.ndarray, axis: np.ndarray, wanted: np.ndarray, notices: list[str]) -> np.ndarray:
    """Sort the signals' rows from the order of their `axis` into that of the `wanted` one."""
    with np.errstate(all="ignore"):
        unit_ratio = 10 ** np.round(np.log10(abs(wanted).max() / abs(axis).max()))
        matching = _same_values(wanted, unit_ratio * axis)
    if not matching:
        spans = [f"{values[0]:g} to {values[-1]:g}" for values in (wanted, axis)]
        notices.append(
            f"The rows of the dictionary ({spans[0]}) and of the signals ({spans[1]}) are at different "
            "places. They are paired in order; resample one if that is wrong."
        )
        return signals
    order = axis.argsort(kind="stable")[wanted.argsort(kind="stable").argsort()]
    if (np.diff(order) > 0).all():
        return signals
    notices.append("The signals' rows were put in the dictionary's order.")
    return signals[order]
