"""A clip whose frames are converted from lines as they are asked for."""

import dataclasses
import hashlib
from collections.abc import Callable

import numpy as np

from echolume.errors import InputError
from echolume.formats import Clip
from echolume.scanlines.converter import BmodeConverter
from echolume.scanlines.grid import pixels_to_millimetres, region_of
from echolume.scanlines.settings import BmodeSettings

_PREFIX = "lines1-"  # Kept work is found by the fingerprint, so a change to that needs a new prefix.


class BmodeClip(Clip):
    """B-mode pictures of `converter.lines`. Its `path` is None, because no file holds the pictures.

    Its `fingerprint` tells it from other clips, whatever its gain is.
    """

    def __init__(self, converter: BmodeConverter, close: Callable[[], object] = lambda: None) -> None:
        self.converter = converter
        lines = converter.lines
        grid = converter.grid
        calibrated = converter.scan.calibrated
        super().__init__(
            lines.name,
            len(lines),
            lines.__getitem__,
            times=lines.times,
            spacing=grid.spacing if calibrated else None,
            aspect=grid.spacing[0] / grid.spacing[1],
            regions=[region_of(grid)] if calibrated else [],
            files=lines.files,
            notices=[*lines.notices, *lines.geometry.doubts(lines.shape[1])],
            close=close,
        )
        self.scan_mask = converter.inside
        self.fingerprint = _fingerprint(converter)
        _give_poses(self)

    @property
    def settings(self) -> BmodeSettings:
        return self.converter.settings

    def adjust(self, settings: BmodeSettings) -> None:
        """Give its frames other greys from now on. Those that `reopen` has returned keep theirs."""
        if settings.pixel_size != self.settings.pixel_size:
            raise InputError("another pixel size needs another clip")
        self.converter = self.converter.changed(settings)

    def _frame(self, index: int) -> np.ndarray:
        if self._closed:
            raise InputError(f"{self.name}: the clip has been closed")
        return self._decoded(index)  # The lines have a lock, and name the frame in an error.

    def _decoded(self, index: int) -> np.ndarray:
        return self.converter(self._decode(index))


def _give_poses(clip: BmodeClip) -> None:
    """A probe is calibrated on the pixels of PLUS's grid, so the poses of other pixels follow from those."""
    lines = clip.converter.lines
    grid = clip.converter.grid
    plus_grid = lines.geometry.grid
    if lines.tracking and plus_grid and plus_grid != grid:
        blank = np.zeros(plus_grid.shape, np.uint8)
        as_plus = Clip(clip.name, len(clip), lambda _: blank, spacing=plus_grid.spacing)
        lines.pass_tracking(as_plus, plus_grid)
        if as_plus.poses is not None:
            to_plus = np.linalg.solve(pixels_to_millimetres(plus_grid), pixels_to_millimetres(grid))
            clip.poses = as_plus.poses @ to_plus
            clip.notices += as_plus.notices
            return
    lines.pass_tracking(clip, grid)


def _fingerprint(converter: BmodeConverter) -> str:
    """Hash the lines and where they lie in the picture, but not how bright they are shown."""
    lines = converter.lines
    scan = dataclasses.astuple(dataclasses.replace(converter.scan, grid=None))
    grid = converter.grid
    numbers = [len(lines), *scan, *grid.shape, *grid.spacing, *grid.origin]
    digest = hashlib.sha256(" ".join(f"{number or 0:.6g}" for number in numbers).encode())
    for index in sorted({0, len(lines) // 2, len(lines) - 1}):
        try:
            digest.update(lines[index].data)
        except InputError:
            digest.update(b"damaged")
    return _PREFIX + digest.hexdigest()[:32]
