"""Painting one frame of a figure. Any thread may do it."""

from collections.abc import Sequence

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QFont, QFontMetricsF, QImage, QPainter

from echolume.app.ultrasound.figures.layout import Layout, Rect
from echolume.app.ultrasound.figures.plan import FigurePlan
from echolume.app.ultrasound.figures.scale_bar import ScaleBar
from echolume.app.ultrasound.figures.source import Source, SourceFrame
from echolume.app.ultrasound.layers import Placement
from echolume.app.ultrasound.measure.painting import paint_measurements
from echolume.app.widgets.calipers import EDGE

_VIEW_TEXT = 13  # The font size in pixels that the calipers' lines and gaps are made for.
_PADDING = 0.4  # In text sizes.
_WHITE = Qt.GlobalColor.white


def paint_figure(plan: FigurePlan, frame: SourceFrame) -> np.ndarray:
    """Return the figure as (rows, columns, 3) in RGB."""
    layout = plan.layout
    canvas = np.zeros((layout.height, layout.width, 4), np.uint8)
    canvas[..., 3] = 255
    for pane, filtered in zip(layout.panes, plan.options.filtered_panes, strict=True):
        pixels = frame.filtered if filtered else frame.original
        assert pixels is not None
        canvas[pane.top : pane.bottom, pane.left : pane.right, :3] = _pane_pixels(plan, pixels)

    image = QImage(canvas.data, layout.width, layout.height, QImage.Format.Format_RGBX8888)
    with QPainter(image) as painter:
        for strip, wordings in zip(layout.captions, plan.captions, strict=True):
            _paint_text(painter, strip, wordings, layout.text)
        if plan.patient:
            _paint_text(painter, layout.header, [plan.patient], layout.text)
        if plan.scale_bar:
            _paint_scale_bar(painter, plan.scale_bar, layout.text)
    if indices := plan.measurements_on(frame):
        # Unlike scaling the painter, this has the calipers' crosses fill whole pixels of the figure.
        ratio = layout.text / _VIEW_TEXT
        image.setDevicePixelRatio(ratio)
        with QPainter(image) as painter:
            painter.setFont(_font(_VIEW_TEXT))
            for pane in layout.panes:
                placement = _placement(layout, pane, frame.original.shape, ratio)
                painter.setClipRect(placement.pane)
                paint_measurements(painter, placement, plan.source.worksheet, indices, plan.selected)
    return np.ascontiguousarray(canvas[..., :3])


def _pane_pixels(plan: FigurePlan, pixels: np.ndarray) -> np.ndarray:
    from PIL import Image

    if plan.blanking is not None:  # After filtering, so that the tissue is as Save gives it.
        pixels = plan.blanking.apply(pixels)
    left, top, right, bottom = plan.layout.box
    shown = displayed(pixels[top : bottom + 1, left : right + 1], plan.source)
    pane = plan.layout.panes[0]
    # As in the view, it adds no overshoot at edges, and averages when it shrinks.
    resized = Image.fromarray(shown).resize((pane.width, pane.height), Image.Resampling.BILINEAR)
    return np.atleast_3d(np.asarray(resized))


def displayed(values: np.ndarray, source: Source) -> np.ndarray:
    """Return the 8-bit levels that the view's shader, frame.frag, gives."""
    if values.dtype == np.uint8:  # A table is quicker.
        return displayed(np.arange(256), source).take(values)
    black, white = source.value_range
    tone = source.tone
    level = (values - np.float64(black)) / (white - black)
    level = np.clip((level - 0.5) * tone.contrast + 0.5 + tone.brightness, 0, 1)
    return np.rint(255 * level ** (1 / tone.gamma)).astype(np.uint8)


def _placement(layout: Layout, pane: Rect, shape: tuple[int, ...], ratio: float) -> Placement:
    rows, columns = shape[:2]
    corners = (layout.to_figure(pane, -0.5, -0.5), layout.to_figure(pane, columns - 0.5, rows - 0.5))
    first, last = (QPointF(*corner) / ratio for corner in corners)
    return Placement(QRectF(first, last), QRectF(*(length / ratio for length in pane)), rows, columns)


def _font(size: int) -> QFont:
    font = QFont()
    font.setPixelSize(size)
    font.setHintingPreference(QFont.HintingPreference.PreferNoHinting)
    font.setStyleStrategy(QFont.StyleStrategy.NoSubpixelAntialias)  # Its coloured edges would be printed.
    return font


def _paint_text(painter: QPainter, strip: Rect, wordings: Sequence[str], size: int) -> None:
    """Paint the first wording that fits, or else the last one smaller."""
    area = QRectF(*strip).adjusted(_PADDING * size, 0, 0, 0)
    width_of = QFontMetricsF(_font(size)).horizontalAdvance
    text = next((each for each in wordings if width_of(each) <= area.width()), wordings[-1])
    painter.setFont(_font(max(1, min(size, int(size * area.width() / max(width_of(text), 1))))))
    painter.setPen(_WHITE)
    painter.drawText(area, Qt.AlignmentFlag.AlignVCenter | Qt.TextFlag.TextDontClip, text)


def _paint_scale_bar(painter: QPainter, scale_bar: ScaleBar, size: int) -> None:
    """Paint the bar with its length to the left. The backing shows only where they lie over the picture."""
    painter.setFont(_font(size))
    bar = QRectF(*scale_bar.bar)
    padding = _PADDING * size
    label = QRectF(0, 0, QFontMetricsF(painter.font()).horizontalAdvance(scale_bar.label), size)
    label.moveCenter(bar.center())
    label.moveRight(bar.left() - padding)
    painter.fillRect(label.united(bar).adjusted(-padding / 2, -padding / 2, padding / 2, padding / 2), EDGE)
    painter.fillRect(bar, _WHITE)
    painter.setPen(_WHITE)
    painter.drawText(label, Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextDontClip, scale_bar.label)
