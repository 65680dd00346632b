"""The kernels that smooth volumes and pack them for display. Triples are (k, j, i)."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from echolume.array_types import Array, FloatArray

# The planes that the forward and the backward sweep start from. None is a plane of zeros.
SweepEnds = tuple[Array | None, Array | None]


class SplineBlock(NamedTuple):
    """Where one block of a volume keeps its B-spline coefficients."""

    storage: Array
    extent: tuple[int, ...]  # The part of `storage` that is in use: the block and its ghost layers.
    corner: tuple[int, ...]  # Where the block starts in `storage`.
    shape: tuple[int, ...]


class Update(NamedTuple):
    """Set target = base + weight·H, where H is the mean-curvature speed. The arrays may be the same."""

    target: Array
    base: Array
    weight: float


class FlowKernels(Protocol):
    def prepare_pivots(self, pivots: FloatArray) -> Array: ...

    def solve_rows(
        self, values: Array, block: SplineBlock, pivots: Array, scale: float, offset: float, ends: SweepEnds
    ) -> None:
        """Solve along the last axis of `values` × `scale` + `offset`, into the block."""

    def solve_across(self, block: SplineBlock, axis: int, pivots: Array, ends: SweepEnds) -> None:
        """Solve along axis 0 or 1 of the block, in place."""

    def add_curvature(self, block: SplineBlock, stencil: FloatArray, updates: Sequence[Update]) -> None:
        """Apply one or two updates."""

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
