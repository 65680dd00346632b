"""The kernels that smooth volumes and pack them for display. Triples are (k, j, i)."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from echolume.array_types import Array, FloatArray


class Update(NamedTuple):
    """Set target = base + weight·H, where H is the mean-curvature speed. The arrays may be the same."""

    target: Array
    base: Array
    weight: float


class FlowKernels(Protocol):
    """`storage` holds the coefficients, and the block being solved lies in it at `corner`.

    `entering` and `leaving` are the planes that the forward and backward sweeps start from; None is zeros.
    """

    def prepare_pivots(self, pivots: FloatArray) -> Array: ...

    def solve_rows(
        self,
        values: Array,
        storage: Array,
        corner: tuple[int, ...],
        pivots: Array,
        scale: float,
        offset: float,
        entering: Array | None,
        leaving: Array | None,
    ) -> None:
        """Solve along the last axis of `values` × `scale` + `offset`, into the block."""

    def solve_across(
        self,
        storage: Array,
        corner: tuple[int, ...],
        shape: tuple[int, ...],
        axis: int,
        pivots: Array,
        entering: Array | None,
        leaving: Array | None,
    ) -> None:
        """Solve along axis 0 or 1 of the block, in place."""

    def add_curvature(
        self,
        storage: Array,
        extent: tuple[int, ...],
        corner: tuple[int, ...],
        stencil: FloatArray,
        updates: Sequence[Update],
    ) -> None:
        """Apply one or two updates. `extent` is the part of `storage` that holds coefficients."""

    def grow(self, source: Array, target: Array) -> None:
        """Give each voxel that is not finite the mean of its finite neighbours, if it has any."""


class VoxelKernels(Protocol):
    def pack_voxels(
        self, values: Array, factors: tuple[int, int, int], zero: float, scale: float, brick: int
    ) -> tuple[Array, Array]:
        """Return 16-bit codes, and their least and greatest in each brick and the voxels that touch it.

        A value's code is (value − zero) × scale, clipped to 1 to 65535. Each box of `factors` voxels gives
        the mean of its finite values' codes, or 0 if it has none. The arrays are complete on return.
        """
