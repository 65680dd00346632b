"""The data that passes from a source through the filter to the display."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from echolume.array_types import Array
from echolume.formats import Clip
from echolume.formats.tracking import Tracking
from echolume.speckle.settings import SpeckleSettings


@dataclass(frozen=True)
class Frame:
    """A frame as it leaves its source.

    `run` is shared by the frames of one uninterrupted period of playback, in which `tick` counts up by one
    for every frame that was due. A gap in the ticks that reach the screen is therefore a dropped frame,
    wherever it was lost. `arrived` is on `time.perf_counter`'s clock.

    A `live` frame comes from a stream. Its clip only describes it (name, shape, scale and value range),
    and is replaced when any of those changes.
    """

    pixels: np.ndarray
    clip: Clip
    index: int
    run: object
    tick: int
    arrived: float
    live: bool = False

    @property
    def tracked_pose(self) -> np.ndarray | None:
        """This frame's matrix, as in `Clip.poses`: all NaN if tracking failed, and None without poses."""
        return None if self.clip.poses is None else self.clip.poses[self.index]

    @property
    def tracking(self) -> Tracking | None:
        """This frame's part of `Clip.tracking`."""
        return self.clip.tracking[self.index : self.index + 1] if self.clip.tracking else None


@dataclass(frozen=True)
class Filtered:
    """A frame and its result on the host, in the frame's shape and type. Neither may be written to."""

    frame: Frame
    pixels: np.ndarray
    settings: SpeckleSettings


@dataclass(frozen=True)
class Picture:
    """A frame and its filtered version, ready to become a texture.

    `layers` is (2, rows, columns, 1 or 4), the original first, on the host or the GPU; a third layer, if any,
    is the mask. It is borrowed: call `release` once when it is no longer needed.
    """

    layers: Array
    frame: Frame
    settings: SpeckleSettings
    filter_seconds: float
    release: Callable[[], None]
