"""Making a dictionary's rows and its signals' samples agree, by the axes that their files hold."""

import numpy as np

from echolume.formats.matrices.arrays import Arrays, array_kind
from echolume.formats.tables.axes import Axis, runs_one_way, steps_evenly

_FEWEST_ROWS = 6  # Fewer numbers may run one way by chance.
_MOST_AXES = 2


def aligned(
    matrix: np.ndarray, signals: np.ndarray, dictionary: Arrays, measurements: Arrays, notices: list[str]
) -> tuple[np.ndarray, np.ndarray]:
    """The matrix and signals that were read from these files, with the same rows and without an axis."""
    own, theirs = _axis(dictionary, len(matrix)), _axis(measurements, len(matrix))
    if measurements.axes or array_kind(dictionary.path) == "table":
        # An axis without a known name shows by being in both files.
        ours, others = _possible_axes(matrix), _possible_axes(signals)
        atoms = _matching(ours, [*others.values(), *(axis.values for axis in measurements.axes)])
        spare = _matching(others, [*ours.values(), *(axis.values for axis in dictionary.axes)])
        if atoms:
            matrix, own = np.delete(matrix, atoms, axis=1), own or Axis("", ours[atoms[0]])
            notices += [f"Atom {n} is an axis that the signals have too, and is left out." for n in atoms]
        if spare:
            signals, theirs = np.delete(signals, spare, axis=1), theirs or Axis("", others[spare[0]])
            notices += [f"Signal {n} is an axis that the dictionary has too, and is left out." for n in spare]
    for axis, values, role in ((own, matrix, "Atom"), (theirs, signals, "Signal")):
        if axis is None and 0 in _possible_axes(values) and steps_evenly(values[:, 0]):
            notices.append(
                f"{role} 0 steps evenly. If it is an axis, remove it, or head it as one in a table."
            )
    if own is None or theirs is None:
        return matrix, signals
    return matrix, _in_order(signals, own, theirs, notices)


def _axis(arrays: Arrays, rows: int) -> Axis | None:
    axes = [axis for axis in arrays.axes if len(axis.values) == rows and not axis.only_numbers_rows]
    return axes[0] if axes else None


def _possible_axes(values: np.ndarray) -> dict[int, np.ndarray]:
    """Columns that step evenly, and a first that runs one way. Decays and cosines are not among them."""
    if len(values) < _FEWEST_ROWS or values.shape[1] < 2:
        return {}
    columns = np.flatnonzero(runs_one_way(values)).tolist()
    first_stands_out = len(columns) == 1 or values[-1, 0] > values[0, 0]
    found = [n for n in columns if steps_evenly(values[:, n], 0.5) or (n == 0 and first_stands_out)]
    return {n: values[:, n].astype(float) for n in found[: min(_MOST_AXES, values.shape[1] - 1)]}


def _matching(columns: dict[int, np.ndarray], others: list[np.ndarray]) -> list[int]:
    return [
        column
        for column, values in columns.items()
        if any(len(other) == len(values) and _same(values, other) for other in others)
    ]


def _same(one: np.ndarray, other: np.ndarray) -> bool:
    """In any order, but for rounding."""
    with np.errstate(all="ignore"):
        return bool(abs(np.sort(one) - np.sort(other)).max() <= 0.1 * np.ptp(one) / len(one))


def _in_order(signals: np.ndarray, own: Axis, theirs: Axis, notices: list[str]) -> np.ndarray:
    with np.errstate(all="ignore"):
        factor = 10 ** np.round(np.log10(abs(own.values).max() / abs(theirs.values).max()))  # Another unit.
        matching = _same(own.values, factor * theirs.values)
    if not matching:
        spans = (f"{axis.values[0]:g} to {axis.values[-1]:g}" for axis in (own, theirs))
        notices.append(
            "The rows of the dictionary ({}) and of the signals ({}) are at different places. "
            "They are paired in order; resample one if that is wrong.".format(*spans)
        )
        return signals
    order = theirs.values.argsort(kind="stable")[own.values.argsort(kind="stable").argsort()]
    if (np.diff(order) > 0).all():
        return signals
    notices.append("The signals' rows were put in the dictionary's order.")
    return signals[order]
