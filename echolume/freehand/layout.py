"""What a sweep's frames are like, and what follows from that, its settings and its configuration."""

from dataclasses import dataclass

import numpy as np

from echolume.formats.tracking import to_marked_far
from echolume.freehand.grid import Rectangle
from echolume.freehand.plus_options import PlusOptions
from echolume.freehand.settings import DEFAULT_GAP, DEFAULT_SPACING, SweepSettings


@dataclass(frozen=True, eq=False)
class Layout:
    """`orientation` is PLUS's name for how the frames are stored. Its options are for "MF" frames."""

    shape: tuple[int, ...]
    settings: SweepSettings
    options: PlusOptions
    orientation: str = "MF"

    @property
    def spacing(self) -> np.ndarray:
        if self.settings.spacing is None and self.options.spacing is not None:
            return self.options.spacing
        return np.full(3, self.settings.spacing or DEFAULT_SPACING)

    @property
    def largest_gap(self) -> float:
        return DEFAULT_GAP if self.settings.largest_gap is None else self.settings.largest_gap

    @property
    def to_marked_far(self) -> np.ndarray:
        return to_marked_far(self.orientation, self.shape)

    @property
    def upright_shape(self) -> tuple[int, ...]:
        """A frame's shape once it is turned to MF."""
        return self.shape if self.to_marked_far[0, 0] else self.shape[1::-1]

    @property
    def mask(self) -> np.ndarray:
        """True at the stored pixels that the configuration allows."""
        turn = self.to_marked_far[:2, :2]
        transposed = not turn[0, 0]
        mask = self.options.mask(self.upright_shape)
        across, down = turn.sum(axis=1).astype(int)
        return mask[::down, ::across].T if transposed else mask[::down, ::across]

    @property
    def rectangle(self) -> Rectangle:
        """The stored pixels that the grid must hold."""
        matrix = self.to_marked_far
        left, top, right, bottom = self.options.rectangle(self.upright_shape)
        corners = np.linalg.solve(matrix, [[left, right], [top, bottom], [0, 0], [1, 1]])
        ends = np.rint(corners[:2]).astype(int)
        return Rectangle(*ends.min(axis=1).tolist(), *ends.max(axis=1).tolist())
