"""What is drawn over the volume: the orientation marker, the crop box, the cursor and the split."""

import functools
import itertools
from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QFont, QImage, QPainter, QPen

from echolume.gl_interop.overlays import Line, Sprite
from echolume.volume_view.camera import Camera
from echolume.volume_view.rays import Pane, RenderState
from echolume.volume_view.slices import Voxel
from echolume.volume_view.unit_space import WHOLE

MARKER_SIDE = 92  # Logical pixels.
_ARM = 32
_BALL = 10
_AXIS_COLOURS = ("#e8756c", "#7fc46b", "#5fa8e8")
_BOX = (0.31, 0.70, 0.85, 0.55)
_CURSOR = (0.90, 0.71, 0.35, 1.0)
_SHADOW = (0.0, 0.0, 0.0, 0.6)
_DIVIDER = (0.87, 0.89, 0.92, 1.0)


class AxisEnd(NamedTuple):
    depth: float
    position: QPointF  # From the marker's centre.
    axis: int
    name: str


def axis_ends(camera: Camera, ends: tuple[tuple[str, str], ...]) -> list[AxisEnd]:
    """Return the six ends of the orientation marker's axes, the furthest first."""
    found = [
        AxisEnd(sign * depth, QPointF(right, -up) * sign * _ARM, axis, name)
        for axis, (right, up, depth) in enumerate(camera.axes.T.tolist())
        for sign, name in zip((-1, 1), ends[axis], strict=True)
    ]
    return sorted(found, key=lambda end: end.depth)


@functools.lru_cache(maxsize=1)
def _marker_pixels(camera: Camera, ends: tuple[tuple[str, str], ...], ratio: float) -> np.ndarray:
    side = round(MARKER_SIDE * ratio)
    pixels = np.zeros((side, side, 4), np.uint8)
    image = QImage(pixels.data, side, side, QImage.Format.Format_RGBA8888_Premultiplied)
    image.setDevicePixelRatio(ratio)
    font = QFont()
    font.setBold(True)
    font.setPixelSize(11)
    with QPainter(image) as painter:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setFont(font)
        painter.translate(MARKER_SIDE / 2, MARKER_SIDE / 2)
        for depth, position, axis, name in axis_ends(camera, ends):
            colour = QColor(_AXIS_COLOURS[axis]).darker(100 if depth > -0.05 else 165)
            minus = name.startswith("−")  # A negative end is drawn as a dot.
            painter.setPen(QPen(colour, 1 if minus else 2))
            painter.drawLine(QPointF(), position)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(colour)
            radius = 3 if minus else _BALL
            painter.drawEllipse(position, radius, radius)
            if not minus:
                painter.setPen(QColor("#0d1013"))
                box = QRectF(position.x() - _BALL, position.y() - _BALL, 2 * _BALL, 2 * _BALL)
                painter.drawText(box, Qt.AlignmentFlag.AlignCenter, name)
    return pixels


def marker(state: RenderState, ratio: float) -> Sprite:
    """Return the orientation marker, for the bottom left corner."""
    orientation = Camera(back=state.camera.back, up=state.camera.up)  # Panning and zooming keep the cache.
    return Sprite(0, 0, _marker_pixels(orientation, state.space.ends, ratio))


def crop_lines(state: RenderState, pane: Pane, ratio: float) -> list[Line]:
    if state.appearance.crop == WHOLE:
        return []
    corners = pane.pixels_of(state.camera, state.space.corners(state.appearance.crop))
    edges = (pair for pair in itertools.combinations(range(8), 2) if (pair[0] ^ pair[1]).bit_count() == 1)
    return [Line((*corners[first], *corners[last]), _BOX, ratio, pane[:2]) for first, last in edges]


def cursor_lines(state: RenderState, pane: Pane, ratio: float, voxel: Voxel) -> list[Line]:
    centre = pane.pixels_of(state.camera, state.space.from_voxels(np.array([voxel[::-1]])))[0]
    arms = ratio * np.array([(1, 0), (-1, 0), (0, 1), (0, -1)])
    return [
        Line((*(centre + 3 * arm), *(centre + 9 * arm)), colour, thickness * ratio, pane[:2])
        for colour, thickness in ((_SHADOW, 3), (_CURSOR, 1.5))
        for arm in arms
    ]


def divider_lines(column: float, height: float, ratio: float, *, movable: bool) -> list[Line]:
    columns = (0, 2 * column + 10 * ratio)
    line = Line((column, 0, column, height), _DIVIDER if movable else (0.15, 0.17, 0.2, 1), ratio, columns)
    grip = line._replace(ends=(column, height / 2 - 18 * ratio, column, height / 2 + 18 * ratio))
    return [line, grip._replace(thickness=7 * ratio)] if movable else [line]
