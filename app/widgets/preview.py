"""The preview of a figure."""

from PySide6.QtCore import QRectF, QSize, Qt
from PySide6.QtGui import QImage, QPainter, QPaintEvent, QPalette
from PySide6.QtWidgets import QSizePolicy, QWidget

_KEEP_SHAPE = Qt.AspectRatioMode.KeepAspectRatio
_SMOOTH = Qt.TransformationMode.SmoothTransformation


class PreviewView(QWidget):
    """Shows an image as large as fits, with a line around it so that its black margins can be seen."""

    def __init__(self) -> None:
        super().__init__()
        self.image = QImage()
        self.setAccessibleName("Preview")
        self.setMinimumSize(240, 160)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)

    def sizeHint(self) -> QSize:
        return QSize(720, 460)

    def set_image(self, image: QImage) -> None:
        self.image = image
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        if self.image.isNull():
            return
        ratio = self.devicePixelRatioF()
        fitted = self.image.scaled((self.size() - QSize(4, 4)) * ratio, _KEEP_SHAPE, _SMOOTH)
        fitted.setDevicePixelRatio(ratio)
        area = QRectF(self.rect())
        area.setSize(fitted.deviceIndependentSize())
        area.moveCenter(QRectF(self.rect()).center())
        place = area.toRect()
        with QPainter(self) as painter:
            edge = self.palette().color(QPalette.ColorGroup.Disabled, QPalette.ColorRole.Text)
            painter.fillRect(place.adjusted(-1, -1, 1, 1), edge)
            painter.drawImage(place.topLeft(), fitted)
