"""The kernels of orthogonal matching pursuit. Atoms and signals are rows of unit length."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import DTypeLike

from echolume.array_types import Array


class UnitRows(NamedTuple):
    rows: Array
    lengths: Array  # Before scaling, in float64.
    finite: bool


class Batch(NamedTuple):
    """The signals to pursue. `masks` is true where a sample is known, or None if all are."""

    signals: Array
    masks: Array | None
    tolerances: Array

    def part(self, rows: slice | Array) -> "Batch":
        masks = None if self.masks is None else self.masks[rows]
        return Batch(self.signals[rows], masks, self.tolerances[rows])


class CodeRows(NamedTuple):
    """A `SparseCode` as the kernels write it, with a row for each signal. A support of -1 is padding."""

    support: Array
    values: Array
    residuals: Array
    counts: Array

    def part(self, rows: slice) -> "CodeRows":
        return CodeRows(*(array[rows] for array in self))


class Goal(NamedTuple):
    """What a non-negative pursuit aims for. Its way there leads through more atoms than it keeps.

    A signal that needs more than the code's width, within `limit`, gets a full count and infinite residuals.
    """

    limit: int
    noise_gain: float  # The χ² that an atom must gain to be kept, or 0.
    spare: int  # It tries twice the atoms that meet the goal, and this many more,
    capacity: int  # but never more than this.


class BatchPursuit(Protocol):
    """Pursues many signals at once. `weights` multiply the atoms' scores."""

    gram: Array | None  # Made by the first run that asks for it.

    def run(self, weights: Array, batch: Batch, code: CodeRows, *, by_gram: bool) -> None: ...


class ComplexBatchPursuit(Protocol):
    """Pursues many complex signals without masks, by the Gram matrix of complex atoms."""

    def run(self, weights: Array, batch: Batch, code: CodeRows) -> None: ...


class SinglePursuit(Protocol):
    """Pursues a batch of one unmasked signal with the whole device. `report` gets the steps done."""

    def run(
        self, weights: Array, batch: Batch, code: CodeRows, report: Callable[[int], object] | None
    ) -> None: ...


class OmpKernels(Protocol):
    def BatchPursuit(self, atoms: Array) -> BatchPursuit: ...

    def ComplexBatchPursuit(self, atoms: Array) -> ComplexBatchPursuit: ...

    def SinglePursuit(self, atoms: Array) -> SinglePursuit: ...

    def pursue_nonnegative(
        self, atoms: Array, weights: Array, goal: Goal, batch: Batch, code: CodeRows
    ) -> None: ...

    def unit_rows(self, matrix: Array, multiple: int = 1) -> UnitRows:
        """Turn columns into rows of unit length, and add rows of zeros up to a `multiple`."""

    def rescale(self, code: CodeRows, signal_lengths: Array, atom_lengths: Array) -> None:
        """Turn the coefficients of unit atoms for unit signals into those of the given ones."""

    def scatter(self, support: Array, values: Array, size: int) -> Array:
        """Return a dense row of `size` coefficients for each signal."""

    def upload(self, array: np.ndarray, dtype: DTypeLike) -> Array:
        """Return a host array on this device, in this type."""

    def dense_on_host(self, support: Array, values: Array, size: int) -> np.ndarray | None:
        """`scatter` into the host's memory, or None if the host would do that as quickly itself."""
