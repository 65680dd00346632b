"""What a pursuit gives."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from echolume.backends import backend_module, is_device_array


class Rows(NamedTuple):
    """A `SparseCode` as the kernels write it, with a row for each signal."""

    support: Any
    values: Any
    residuals: Any
    counts: Any

    def part(self, rows: Any) -> "Rows":
        return Rows(*(array[rows] for array in self))


@dataclass(frozen=True, eq=False)
class SparseCode:
    """The atoms that were chosen. For a batch, each array has a column for each signal.

    Attributes
    ----------
    support : (k,) or (k, batch): the atoms' indices, in the order of choice. A shorter column ends in -1s.
    values : their coefficients, and 0 beside a -1.
    residuals : (k + 1,) or (k + 1, batch): |residual| / |signal| before each step and after the last.
    counts : how many atoms each signal has.
    size : the number of atoms in the dictionary.
    """

    support: Any
    values: Any
    residuals: Any
    counts: Any
    size: int

    def dense(self) -> Any:
        """A coefficient for every atom: (n,) or (n, batch)."""
        scatter = backend_module("cuda" if is_device_array(self.values) else "cpu", "codes").scatter
        if self.values.ndim == 1:
            return scatter(self.support[None], self.values[None], self.size)[0]
        return scatter(self.support.T, self.values.T, self.size).T
