"""What a clip's writer is given: the part of the clip to write, and the record of how it was made."""

import math
from dataclasses import dataclass

import numpy as np

from echolume.formats.clip import Clip


@dataclass(frozen=True)
class Excerpt:
    """A run of a clip's frames, and the `box` of each that is kept: (left, top, right, bottom), inclusive.

    `value_range` is what is shown as black and white. Excerpts of one DICOM series that share a `batch` are
    written as one new series.
    """

    source: Clip
    indices: range
    box: tuple[int, int, int, int]
    value_range: tuple[float, float]
    batch: str = ""

    def __len__(self) -> int:
        return len(self.indices)

    @property
    def dtype(self) -> np.dtype:
        return self.source.dtype

    @property
    def shape(self) -> tuple[int, ...]:
        left, top, right, bottom = self.box
        return (bottom - top + 1, right - left + 1, *self.source.shape[2:])

    @property
    def stack_shape(self) -> tuple[int, ...]:
        """The shape of all the frames together. A still has no axis for time."""
        return (len(self), *self.shape) if len(self) > 1 else self.shape

    @property
    def size_in_bytes(self) -> int:
        return math.prod(self.stack_shape) * self.dtype.itemsize

    @property
    def is_cropped(self) -> bool:
        return self.shape != self.source.shape

    @property
    def has_every_frame(self) -> bool:
        return len(self) == len(self.source)

    @property
    def times(self) -> np.ndarray | None:
        if self.source.times is None or len(self) == 1:
            return None
        times = self.source.times[self.indices.start : self.indices.stop]
        return times - times[0]

    def cut(self, frame: np.ndarray) -> np.ndarray:
        left, top, right, bottom = self.box
        return frame[top : bottom + 1, left : right + 1]
