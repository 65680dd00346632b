"""Matching a dictionary's rows to its signals' samples, by the axes that their files hold."""

from typing import NamedTuple, Self

import numpy as np

from echolume.formats.matrices.arrays import Arrays, array_kind
from echolume.formats.tables.axes import Axis, runs_one_way, steps_evenly

_MIN_ROWS = 6  # Fewer numbers may be monotonic by chance.
_MAX_AXES = 2


class Columns(NamedTuple):
    """A file's atoms or signals."""

    file: Arrays
    values: np.ndarray
    names: tuple[str, ...]  # Empty if the file gives none.

    @classmethod
    def of(cls, file: Arrays, array_names: tuple[str, ...], what: str, notices: list[str]) -> Self:
        """Read them. A table of named rows, under a row that rises or falls throughout, is turned."""
        values = file.only(array_names, what)
        notices += [f"{file.path.name}: {text}" for text in file.notices]
        if any(file.column_names):
            return cls(file, values, file.column_names)
        if len(file.row_names) > 1 and _may_be_axis(values[0]):
            notices.append(f"{file.path.name}: Its first row is taken as the axis of the named rows below.")
            turned = file._replace(axes=(Axis(file.row_names[0], values[0].real),), row_names=())
            return cls(turned, values[1:].T, file.row_names[1:])
        return cls(file, values, ())

    def turned(self) -> Self:
        return self._replace(values=self.values.T, names=self.file.row_names)

    def without(self, columns: list[int]) -> Self:
        names = tuple(name for column, name in enumerate(self.names) if column not in columns)
        return self._replace(values=np.delete(self.values, columns, axis=1), names=names)

    def axis(self, column: int) -> Axis:
        return Axis(self.names[column] if self.names else "", self.values[:, column].real.astype(float))


def align_rows(atoms: Columns, signals: Columns, notices: list[str]) -> tuple[Columns, Columns, Axis | None]:
    """Return both without axis columns and with their rows in one order, and where those rows lie."""
    rows = len(atoms.values)
    atom_axis = _named_axis(atoms.file, rows)
    signal_axis = _named_axis(signals.file, rows)
    if signals.file.axes or array_kind(atoms.file.path) == "table":
        # A column without a known name is an axis if both files have it.
        in_atoms, in_signals = _possible_axes(atoms.values), _possible_axes(signals.values)
        if shared := _shared_columns(in_atoms, in_signals, signals.file):
            atom_axis = atom_axis or atoms.axis(shared[0])
            atoms = atoms.without(shared)
            notices += [f"Atom {n} is an axis of the signals too, and is left out." for n in shared]
        if shared := _shared_columns(in_signals, in_atoms, atoms.file):
            signal_axis = signal_axis or signals.axis(shared[0])
            signals = signals.without(shared)
            notices += [f"Signal {n} is an axis of the dictionary too, and is left out." for n in shared]
    for axis, values, role in ((atom_axis, atoms.values, "Atom"), (signal_axis, signals.values, "Signal")):
        if axis is None and 0 in _possible_axes(values) and steps_evenly(values[:, 0].real):
            notices.append(f"{role} 0 steps evenly. If it is an axis, remove it or head it as one.")
    if atom_axis and signal_axis:
        order = _row_order(signal_axis.values, atom_axis.values, notices)
        signals = signals._replace(values=signals.values[order])
        signal_axis = Axis(signal_axis.heading or atom_axis.heading, signal_axis.values[order])
    numbered = (axis for axis in (*signals.file.axes, *atoms.file.axes) if len(axis.values) == rows)
    return atoms, signals, signal_axis or atom_axis or next(numbered, None)


def _may_be_axis(values: np.ndarray) -> bool:
    return len(values) >= _MIN_ROWS and bool(np.isreal(values).all() and runs_one_way(values.real))


def _named_axis(arrays: Arrays, rows: int) -> Axis | None:
    axes = (axis for axis in arrays.axes if len(axis.values) == rows and not axis.only_numbers_rows)
    return next(axes, None)


def _possible_axes(values: np.ndarray) -> dict[int, np.ndarray]:
    """Return the columns that step evenly, and the first if it is monotonic, but no decay or cosine."""
    if len(values) < _MIN_ROWS or values.shape[1] < 2:
        return {}
    is_real = np.isreal(values).all(axis=0)
    values = values.real
    columns = np.flatnonzero(runs_one_way(values) & is_real).tolist()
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


def _row_order(axis: np.ndarray, wanted: np.ndarray, notices: list[str]) -> np.ndarray | slice:
    """Return what sorts the signals' rows from the order of their `axis` into that of the `wanted` one."""
    with np.errstate(all="ignore"):
        unit_ratio = 10 ** np.round(np.log10(abs(wanted).max() / abs(axis).max()))
        matching = _same_values(wanted, unit_ratio * axis)
    if not matching:
        spans = [f"{values[0]:g} to {values[-1]:g}" for values in (wanted, axis)]
        notices.append(
            f"The rows of the dictionary ({spans[0]}) and of the signals ({spans[1]}) are at different "
            "places. They are paired in order; resample one if that is wrong."
        )
        return slice(None)
    order = axis.argsort(kind="stable")[wanted.argsort(kind="stable").argsort()]
    if (np.diff(order) > 0).all():
        return slice(None)
    notices.append("The signals' rows were put in the dictionary's order.")
    return order
