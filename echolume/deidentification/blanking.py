"""Removing burned-in text: what to blank in a clip, and blanking it."""

import dataclasses
import operator
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from echolume.errors import InputError
from echolume.formats import Clip

Box = tuple[int, int, int, int]  # Left, top, right and bottom, inclusive.
_NOTABLE_SHARE = 0.001
_NOTABLE_PIXELS = 128


@dataclass(frozen=True, eq=False)
class Blanking:
    """The pixels to blank in every frame of a clip.

    Attributes
    ----------
    mask : (rows, columns), true where a pixel is blanked.
    black : the value that blanked pixels get.
    notices : sentences on what the user should check.
    """

    mask: np.ndarray
    black: float
    notices: tuple[str, ...] = ()

    def apply(self, frame: np.ndarray) -> np.ndarray:
        """Return a blanked copy of a grey or colour frame."""
        if frame.shape[:2] != self.mask.shape:
            sizes = (f"{shape[1]} × {shape[0]}" for shape in (self.mask.shape, frame.shape))
            raise InputError("the blanking is for frames of {} pixels, not {}".format(*sizes))
        black = self.black
        if frame.dtype.kind in "ui":
            limits = np.iinfo(frame.dtype)
            black = min(max(round(black), limits.min), limits.max)
        blanked = frame.copy()
        blanked[self.mask] = black
        return blanked

    def with_boxes(self, boxes: Iterable[Box]) -> "Blanking":
        """Return a blanking that covers these boxes too. A box may reach past the frame's edge."""
        mask = self.mask.copy()
        for box in boxes:
            left, top, right, bottom = checked_box(box, mask.shape)
            mask[max(top, 0) : bottom + 1, max(left, 0) : right + 1] = True
        return dataclasses.replace(self, mask=mask)


def find_blanking(
    clip: Clip, boxes: Iterable[Box] = (), progress: Callable[[int, int], object] = lambda done, total: None
) -> Blanking:
    """Find all that lies outside the scan, and the text inside it, from every frame of the clip.

    `boxes` are blanked too. `progress` is told the frames done and their total, and may raise to cancel.
    Raises `InputError` if no scan is found, so that such a file is never passed on.
    """
    from echolume.deidentification.clip_content import examine_clip
    from echolume.deidentification.scan_area import find_scan_area
    from echolume.deidentification.text_boxes import boxes_over

    boxes = [checked_box(box, clip.shape) for box in boxes]
    content = examine_clip(clip, progress)
    area = find_scan_area(content, clip.regions)
    text = boxes_over(area, content.lines, content.echo >= 0.5)
    notices = []
    covered = np.count_nonzero(area & text) / np.count_nonzero(area)
    if covered >= _NOTABLE_SHARE:
        notices.append(f"Text lay over the scan, so {covered:.1%} of the scan is blanked.")
    rows, columns = np.nonzero(content.likely & area & ~text)
    if len(rows) >= _NOTABLE_PIXELS:
        notices.append(f"A mark at x = {columns[0]}, y = {rows[0]} was kept, but may be text. Check it.")
    return Blanking(~area | text, clip.value_range[0], tuple(notices)).with_boxes(boxes)


def checked_box(box: Box, shape: tuple[int, ...] | None = None) -> Box:
    """Refuse a box that is malformed or empty, or that misses a frame of this shape."""
    try:
        left, top, right, bottom = map(operator.index, box)
    except (TypeError, ValueError):
        raise InputError(f"a box is four whole numbers (left, top, right, bottom), not {box!r}") from None
    name = f"the box {left},{top},{right},{bottom}"
    if right < left or bottom < top:
        raise InputError(f"{name} is empty; give its left, top, right and bottom, in that order")
    if shape and (right < 0 or bottom < 0 or left >= shape[1] or top >= shape[0]):
        raise InputError(f"{name} lies outside the frame of {shape[1]} × {shape[0]} pixels")
    return left, top, right, bottom
