"""The kernels that place frames in a volume and fill its holes.

A frame is first summed over cells of pixels, about half a voxel wide. Each voxel near the frame then takes a
weighted mean of the cells around its projection onto it. The weight falls linearly to zero at one voxel's
distance, in the frame's plane and out of it. A voxel whose projection is IGNORED is left alone.
So a frame writes a voxel once, and threads never collide.

A volume's state is float32 of shape (k, j, i, 2): each voxel's running mean and its total weight.
"""

import itertools
from typing import Protocol

import numpy as np

from echolume.array_types import Array

# One frame's geometry, laid out as in gpu/kernels/freehand.cu. Its triples take the volume's axes in an order
# of their own: the last is the one that crosses the frame most steeply.
PLACEMENT = np.dtype(
    [
        # From (voxel, 1) to the cell's row, its column, and the distance from the plane over its reach.
        ("matrix", np.float64, (3, 4)),
        ("reach", np.float64, 2),  # One voxel, in rows and in columns of cells. At least 1.
        ("strides", np.int64, 3),  # In voxels.
        ("start", np.int32, 3),  # The box of voxels that the frame can touch.
        ("stop", np.int32, 3),
        ("cell", np.int32, 2),  # A cell's rows and columns of pixels.
    ]
)
LEAST_WEIGHT = 0.01  # A frame leaves alone the voxels that it only grazes.
# What a mask says of a pixel. A voxel that lies partly in the border around the scan fades towards black. Its
# weight is then cut, so that it leaves no seam where another frame has it whole.
IGNORED, TISSUE, BORDER = 0, 1, 2
LEAST_BORDER = 0.02  # A smaller share of a voxel is disregarded.
BORDER_WEIGHT = 1e-3

# A hole is filled along the shortest lines that join two placed voxels through it.
LINES = np.array([step for step in itertools.product((-1, 0, 1), repeat=3) if step > (0, 0, 0)], np.int32)
LINE_SLACK = 1.29  # Lines up to this much longer than the shortest count too.


class Placer(Protocol):
    """The buffers for frames of one shape and type."""

    def upload(self, frame: Array) -> Array:
        """Return the frame on the device. The result may be overwritten by the next call."""

    def place(
        self, frame: Array, mask: Array, least: float, black: float, placement: np.void, state: Array
    ) -> None:
        """Average a frame into `state`. Only finite TISSUE pixels from `least` up count."""


class FreehandKernels(Protocol):
    def Placer(self, shape: tuple[int, int, int], pixel: np.dtype) -> Placer:
        """`shape` is (rows, columns, channels). Colour is placed as its luma."""

    def fill_holes(self, state: Array, lengths: np.ndarray, most_steps: np.ndarray) -> Array:
        """Return the means as float32, with holes interpolated, and NaN in those that stay.

        For each of LINES, `lengths` holds one step in mm, and `most_steps` the longest line, as int32.
        """
