"""The kernels that move a surface to a structure's edge.

Arrays are stored as float32, and every voxel is computed in float64. So the back ends' different roundings
are lost on storing, and they take the same decisions.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from echolume.array_types import Array, FloatArray, IntArray

BLOCK = 8  # The side of the cubes of voxels that are stepped or left alone together.
STABLE = 0.18  # The longest step of diffusion along the surface, with a margin.
CORE = 1.5  # Voxels that lie this deep are mixed little with the surroundings.
SHELL = 2.0  # The surroundings' level is read from this many voxels outside the surface to the band's end.

# What `measure` sums over each block, by column.
HELD = 0  # The voxels inside, with fractions for those that the surface cuts.
NEAR = 1  # The voxels of the band.
INSIDE_COUNT = 2  # The voxels inside that have values.
INSIDE_SUM = 3  # Those values.
CORE_COUNT = 4  # The same for the core.
CORE_SUM = 5
SHELL_COUNT = 6  # The voxels of the shell.
OUTSIDE_COUNT = 7  # Those of them that lie beyond the edge.
OUTSIDE_SUM = 8  # Their values.
SUM_COUNT = 9


@dataclass(frozen=True, eq=False)
class Field:
    """Contiguous arrays of one shape, on the device.

    Attributes
    ----------
    distance : the level-set function: voxels to the surface, positive inside, and clipped to the band.
    spare : a copy of it, which steps write to in turn.
    values : the data, such that the structure is the brighter. NaN where there is none.
    blurred : the values with less noise, and no NaN.
    passable : uint8, zero where the surface may not go.
    """

    distance: Array
    spare: Array
    values: Array
    blurred: Array
    passable: Array


@dataclass(frozen=True, kw_only=True)
class Motion:
    """The surface moves outwards at `force − stiffness × curvature`, until these balance.

    The force is `(blurred − edge) / half_contrast` on the surface, within ±1. It falls again near `ceiling`,
    beyond which lies something else. Both levels rise by `slope` for each voxel along (k, j, i).
    The curvature is the sum of the two principal ones, with voxels of `spacing`; `stiffness` is a length.
    `pace` is the longest step that the force alone would allow. The band reaches `band` voxels each way.
    """

    edge: float
    ceiling: float
    half_contrast: float
    slope: tuple[float, ...]
    spacing: tuple[float, ...]
    stiffness: float
    pace: float
    band: float

    @property
    def longest_step(self) -> float:
        """In voxels, at full force. The force and the curvature both shorten it."""
        return self.pace / (1 + self.pace * self.stiffness / STABLE)

    def numbers(self) -> FloatArray:
        """As the kernels take them."""
        levels = self.edge, self.ceiling, 1 / self.half_contrast
        inverse = (1 / length for length in self.spacing)
        return np.array([*levels, *self.slope, *inverse, self.stiffness, self.pace, self.band], np.float64)


class LevelSetKernels(Protocol):
    def blur(self, values: Array, weights: FloatArray, axis: int) -> Array:
        """Convolve float32 values along one axis with an odd number of weights, mirrored at the ends."""

    def move(self, field: Field, blocks: IntArray, motion: Motion, pairs: int) -> None:
        """Take pairs of steps in some blocks, which are int32 rows of (k, j, i) on the host.

        Voxels beside the surface follow the motion. The others take their distance from their neighbours.
        """

    def measure(self, field: Field, blocks: IntArray, motion: Motion) -> FloatArray:
        """Return a row of sums for each block, on the host, and copy its `distance` to `spare`."""
