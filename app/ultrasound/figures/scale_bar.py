"""Whether a figure can have a scale bar, and its length and place."""

from typing import NamedTuple

import numpy as np

from echolume.app.ultrasound.figures.layout import Layout, Rect
from echolume.deidentification.blanking import Box
from echolume.formats import Clip, Region
from echolume.measure import Calibration, Distance, scale_of
from echolume.measure.regions import trusted_regions
from echolume.volume_view.slices import round_length

_LONGEST = 0.3  # As a fraction of the width that it applies to.
_FEWEST_PIXELS = 10
_THICKNESS = 0.22  # In text sizes.
_MARGIN = 0.4


class FigureScale(NamedTuple):
    """The millimetres from column to column, or else the reason why they are not known.

    `part` is where they hold, if the picture also shows something else, such as a Doppler trace.
    """

    spacing: float | None
    reason: str = ""
    part: Box | None = None


class ScaleBar(NamedTuple):
    label: str
    bar: Rect


def figure_scale(clip: Clip, calibration: Calibration | None, box: Box) -> FigureScale:
    """Return the one scale of the anatomy within a box of the frame."""
    visible = [(region, part) for region in trusted_regions(clip) if (part := _shared(region.box, box))]
    images = [part for region, part in visible if region.spacing or (calibration and region.layout == "2d")]
    if calibration:  # It was made on one image, and another beside it may have another scale.
        x, y = calibration.line.outline.mean(axis=0).round().astype(int).tolist()
        images = [part for part in images if _shared(part, (x, y, x, y))] or images
    scales = [scale_of(_centre(part), clip, calibration) for part in images or [box]]
    spacings = [scale.spacing for scale in scales if scale.spacing]
    if len(images) > 1 and not (len(spacings) == len(scales) and np.allclose(spacings, spacings[0], 1e-4, 0)):
        return FigureScale(None, "the picture's regions have different scales")
    if not spacings:
        return FigureScale(None, scales[0].description)
    mixed = any(_has_another_scale(region, part, images) for region, part in visible)
    return FigureScale(spacings[0][1], part=max(images, key=_area) if mixed and images else None)


def place_scale_bar(scale: FigureScale, layout: Layout) -> ScaleBar | None:
    """Place the bar under the last pane, or within the part that it applies to. None if it is too short."""
    if scale.spacing is None:
        return None
    left, _, right, bottom = scale.part or layout.box
    millimetres = round_length(_LONGEST * (right - left + 1) * scale.spacing)
    length = round(millimetres / scale.spacing * layout.magnification[1])
    if length < _FEWEST_PIXELS:
        return None
    thickness = round(_THICKNESS * layout.text)
    end, edge = layout.to_figure(layout.panes[-1], right + 0.5, bottom + 0.5)
    middle = edge - layout.text if scale.part else edge + layout.footer.height / 2
    bar = Rect(round(end - _MARGIN * layout.text) - length, round(middle - thickness / 2), length, thickness)
    return ScaleBar(f"{millimetres:g} mm", bar)


def _has_another_scale(region: Region, part: Box, images: list[Box]) -> bool:
    """Return whether a bar under the whole picture could be taken to apply to this region, wrongly."""
    if region.layout in ("m-mode", "spectral"):
        return True
    return region.layout == "2d" and all(_shared(part, image) != part for image in images)


def _shared(first: Box, second: Box) -> Box | None:
    left, top = map(max, first[:2], second[:2])
    right, bottom = map(min, first[2:], second[2:])
    return (left, top, right, bottom) if left <= right and top <= bottom else None


def _centre(box: Box) -> Distance:
    x = (box[0] + box[2]) / 2
    y = (box[1] + box[3]) / 2
    return Distance((x - 0.5, y), (x + 0.5, y))


def _area(box: Box) -> int:
    return (box[2] - box[0] + 1) * (box[3] - box[1] + 1)
