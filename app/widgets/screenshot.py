"""A picture of the view as it is shown."""

from pathlib import Path

from PySide6.QtCore import QBuffer, QIODevice
from PySide6.QtGui import QImage, QImageWriter, QPainter
from PySide6.QtWidgets import QWidget

from echolume.formats.staging import staged


def compose_screenshot(view: QImage, captions: QWidget) -> QImage:
    """Put the captions above the view, so that the picture states what in it is processed."""
    header = captions.grab().toImage()
    picture = QImage(view.width(), header.height() + view.height(), QImage.Format.Format_RGB32)
    picture.fill("black")
    header.setDevicePixelRatio(1)
    view.setDevicePixelRatio(1)
    with QPainter(picture) as painter:
        painter.drawImage(0, 0, header)
        painter.drawImage(0, header.height(), view)
    return picture


def write_png(picture: QImage, path: Path) -> None:
    """Encode and write a picture. This is slow, so call it off the GUI thread."""
    encoded = QBuffer()  # Through memory, because Qt does not say why a file could not be written.
    encoded.open(QIODevice.OpenModeFlag.WriteOnly)
    QImageWriter(encoded, b"PNG").write(picture)
    with staged([path]) as (temporary,):
        temporary.write_bytes(encoded.data().data())
