"""Where the parts of a figure lie, in its own pixels."""

from dataclasses import dataclass
from typing import NamedTuple

from echolume.app.ultrasound.figures.options import MIN_WIDTH, FigureOptions
from echolume.app.widgets.screenshot import MAX_MOVIE_SIDE
from echolume.deidentification.blanking import Box
from echolume.errors import InputError
from echolume.formats.frame_limits import MAX_SIDE

_TEXT_POINTS = 7
_SMALLEST_TEXT = 11  # Pixels.
_LINE = 1.7  # The height of a strip of text, in text sizes.
_GAP = 0.5  # Between panes, in text sizes.


class Rect(NamedTuple):
    left: int
    top: int
    width: int
    height: int

    @property
    def right(self) -> int:
        return self.left + self.width

    @property
    def bottom(self) -> int:
        return self.top + self.height


@dataclass(frozen=True)
class Layout:
    """A figure's geometry. Text has strips of its own, so that it covers no anatomy.

    Attributes
    ----------
    text : the font's size in pixels.
    box : the part of the frame that each pane shows.
    captions : the strip above each pane.
    header, footer : the strips for the patient and the scale bar. One that is not wanted has no height.
    """

    width: int
    height: int
    text: int
    box: Box
    panes: tuple[Rect, ...]
    captions: tuple[Rect, ...]
    header: Rect
    footer: Rect

    @property
    def magnification(self) -> tuple[float, float]:
        """The figure's pixels for each of the clip's rows, and for each of its columns."""
        left, top, right, bottom = self.box
        return self.panes[0].height / (bottom - top + 1), self.panes[0].width / (right - left + 1)

    def to_figure(self, pane: Rect, x: float, y: float) -> tuple[float, float]:
        """Return where a point of the frame lies. The frame's pixels have their centres at whole numbers."""
        down, across = self.magnification
        return pane.left + (x + 0.5 - self.box[0]) * across, pane.top + (y + 0.5 - self.box[1]) * down


def lay_out(options: FigureOptions, box: Box, aspect: float, *, header: bool, footer: bool) -> Layout:
    """Lay out a figure of a frame's `box`, whose pixels are `aspect` times as high as they are wide."""
    count = len(options.filtered_panes)
    across, down = (1, count) if options.layout == "stacked" else (count, 1)
    columns = box[2] - box[0] + 1
    shape = (box[3] - box[1] + 1) * aspect / columns  # A pane's height over its width.
    own_width = max(columns, round(columns / aspect))  # Neither axis loses pixels.
    width, height = options.canvas
    text = _text_size(width or across * own_width, options.used_dpi)
    line = round(_LINE * text)
    gap = round(_GAP * text)
    gaps = (across - 1) * gap
    strips = line * (down + header + footer) + (down - 1) * gap
    if width is None:
        pane_width = own_width
        width = max(across * own_width + gaps, MIN_WIDTH)
    else:
        pane_width = (width - gaps) // across
    if height is not None:
        pane_width = max(1, min(pane_width, int((height - strips) // down / shape)))
    pane_height = max(1, round(pane_width * shape))
    used_height = down * pane_height + strips
    height = height or used_height
    if options.is_movie:  # H.264 needs even sides.
        width += width % 2
        height += height % 2
    _check_size(width, height, options)

    used_width = across * pane_width + gaps
    left = (width - used_width) // 2
    top = (height - used_height) // 2
    panes = tuple(
        Rect(
            left + column * (pane_width + gap),
            top + line * (header + 1) + row * (pane_height + gap + line),
            pane_width,
            pane_height,
        )
        for row in range(down)
        for column in range(across)
    )
    # Beside a lone, narrow pane there is room for its caption.
    captions = tuple(
        Rect(pane.left, pane.top - line, pane.width if across > 1 else width - left, line) for pane in panes
    )
    return Layout(
        width,
        height,
        text,
        box,
        panes,
        captions,
        Rect(left, top, width - left, line * header),
        Rect(left, panes[-1].bottom, used_width, line * footer),
    )


def _text_size(width: int, dpi: int) -> int:
    """Return a size that is right in print, unless it would be lost in the figure or crowd it."""
    printed = _TEXT_POINTS / 72 * dpi
    return max(round(min(max(printed, width / 80), width / 32)), _SMALLEST_TEXT)


def _check_size(width: int, height: int, options: FigureOptions) -> None:
    kind, limit = ("movie", MAX_MOVIE_SIDE) if options.is_movie else ("picture", MAX_SIDE)
    if max(width, height) > limit:
        raise InputError(
            f"A {kind} of {width} × {height} pixels is past the limit of {limit} × {limit}. "
            "Choose a smaller size."
        )
