"""The result of a pursuit."""

from dataclasses import dataclass

from echolume.array_types import Array
from echolume.backends import backend_of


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

    support: Array
    values: Array
    residuals: Array
    counts: Array
    size: int

    def dense(self) -> Array:
        """A coefficient for every atom: (n,) or (n, batch)."""
        scatter = backend_of(self.values).omp().scatter
        if self.values.ndim == 1:
            return scatter(self.support[None], self.values[None], self.size)[0]
        return scatter(self.support.T, self.values.T, self.size).T
