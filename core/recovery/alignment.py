"""Making a dictionary's rows and its signals' samples agree, by the axes that their files hold."""

import numpy as np

from echolume.formats.arrays import Arrays, array_kind
from echolume.formats.axes import Axis, runs_one_way, steps_evenly

_FEWEST_ROWS = 6  # Fewer numbers may run one way by chance.


def aligned(
    matrix: np.ndarray, signals: np.ndarray, dictionary: Arrays, measurements: Arrays, notices: list[str]
) -> tuple[np.ndarray, np.ndarray]:
    """The matrix and signals that were read from these files, with the same rows and without an axis."""
    own, theirs = _axis(dictionary, len(matrix)), _axis(measurements, len(matrix))
    # An axis without a known name shows by being in both files.
    places = _first_column(matrix) if own is None else own.values
    their_places = _first_column(signals) if theirs is None else theirs.values
    in_tables = bool(dictionary.axes or measurements.axes) or array_kind(dictionary.path) == "table"
    if in_tables and places is not None and their_places is not None and _same(places, their_places):
        if own is None:
            matrix, own = matrix[:, 1:], Axis("", places)
            notices.append("The dictionary's first column is the signals' axis, and is left out.")
        if theirs is None:
            signals, theirs = signals[:, 1:], Axis("", their_places)
            notices.append("The first signal is the dictionary's axis, and is left out.")
    for axis, values, role in ((own, matrix, "Atom"), (theirs, signals, "Signal")):
        if axis is None and _first_column(values) is not None and steps_evenly(values[:, 0]):
            notices.append(
                f"{role} 0 steps evenly. If it is an axis, remove it, or head it as one in a table."
            )
    if own is None or theirs is None:
        return matrix, signals
    return matrix, _in_order(signals, own, theirs, notices)


def _axis(arrays: Arrays, rows: int) -> Axis | None:
    axes = [axis for axis in arrays.axes if len(axis.values) == rows and not axis.only_numbers_rows]
    return axes[0] if axes else None


def _first_column(values: np.ndarray) -> np.ndarray | None:
    """If it could be an axis."""
    possible = len(values) >= _FEWEST_ROWS and values.shape[1] > 1 and runs_one_way(values[:, 0])
    return values[:, 0].astype(float) if possible else None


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
