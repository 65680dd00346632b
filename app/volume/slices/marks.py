"""What is drawn over a slice."""

from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPen

from echolume.volume_view.slices import round_length

PLANE_COLOURS = ("#5fb4e6", "#72c98a", "#e88c7d")
PLAIN, PROCESSED = "#c3cbd4", "#e6b45a"
BORDER = "#262c34"
_MARGIN = 6
_CROSSHAIR_GAP = 9  # So that it does not cover the voxel that it marks.
_UNITS = ((1.0, "mm"), (1e-3, "µm"), (1e-6, "nm"), (1e-7, "Å"))
_Align = Qt.AlignmentFlag
BOTTOM_LEFT = _Align.AlignBottom | _Align.AlignLeft
BOTTOM_RIGHT = _Align.AlignBottom | _Align.AlignRight
_EDGES = (
    _Align.AlignLeft | _Align.AlignVCenter,
    _Align.AlignTop | _Align.AlignHCenter,
    _Align.AlignRight | _Align.AlignVCenter,
    _Align.AlignBottom | _Align.AlignHCenter,
)


def length_unit(millimetres: float) -> tuple[float, str]:
    """Return the size in millimetres and the name of the best unit for a length."""
    return next((unit for unit in _UNITS if millimetres >= unit[0] * 0.999), _UNITS[-1])


def draw_text(painter: QPainter, pane: QRectF, where: Qt.AlignmentFlag, text: str, colour: str) -> None:
    """Draw text on a dark patch, so that it can be read over bone as well as air."""
    box = painter.boundingRect(pane.adjusted(_MARGIN, _MARGIN - 2, -_MARGIN, 2 - _MARGIN), where, text)
    painter.fillRect(box.adjusted(-3, 0, 3, 0), QColor(0, 0, 0, 170))
    painter.setPen(QColor(colour))
    painter.drawText(box, where, text)


def draw_title(painter: QPainter, pane: QRectF, text: str, colour: str, bold: bool) -> None:
    painter.save()
    font = painter.font()
    font.setBold(bold)
    painter.setFont(font)
    draw_text(painter, pane, _Align.AlignTop | _Align.AlignLeft, text, colour)
    painter.restore()


def draw_letters(painter: QPainter, pane: QRectF, letters: tuple[str, ...], divider: float | None) -> None:
    """Draw the orientation letters. The top and bottom ones avoid the divider and the label beside it."""
    metrics = painter.fontMetrics()
    middle = pane.center().x()
    near = metrics.height()
    label = metrics.horizontalAdvance("Smoothed")
    shift = divider - near - middle if divider is not None and -near - label < divider - middle < near else 0
    for where, text, offset in zip(_EDGES, letters, (0, shift, 0, shift), strict=False):
        draw_text(painter, pane.translated(offset, 0), where, text, PLAIN)


def draw_crosshair(painter: QPainter, centre: QPointF, ends: list[QPointF], colour: str) -> None:
    """Draw one of the crosshair's two lines, with a gap at the centre."""
    ink = QColor(colour)
    ink.setAlpha(170)
    painter.setPen(QPen(ink, 1))
    for end in ends:
        arm = QLineF(centre, end)
        if arm.length() > _CROSSHAIR_GAP:
            painter.drawLine(arm.pointAt(_CROSSHAIR_GAP / arm.length()), end)


def draw_scale_bar(painter: QPainter, pane: QRectF, pixels_per_mm: float) -> None:
    millimetres = round_length(pane.width() / 4 / pixels_per_mm)
    size, unit = length_unit(millimetres)
    draw_text(painter, pane.adjusted(0, 0, 0, -6), BOTTOM_RIGHT, f"{millimetres / size:g} {unit}", PLAIN)
    length = millimetres * pixels_per_mm
    bar = QRectF(pane.right() - _MARGIN - length, pane.bottom() - _MARGIN - 2, length, 2)
    painter.fillRect(bar.adjusted(-1, -1, 1, 1), QColor("black"))
    painter.fillRect(bar, QColor(PLAIN))


def draw_divider(painter: QPainter, x: float, height: float) -> None:
    painter.fillRect(QRectF(x, 0, 1, height), QColor("#bfbfbf"))
    grip = QRectF(x - 3, height * 0.75 - 14, 7, 28)  # Clear of the crosshair, which starts in the middle.
    painter.fillRect(grip.adjusted(-1, -1, 1, 1), QColor("#1a1a1a"))
    painter.fillRect(grip, QColor("#d9d9d9"))
