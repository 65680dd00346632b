"""A picture of the view as it is shown."""

from pathlib import Path

from PySide6.QtCore import QBuffer, QIODevice
from PySide6.QtGui import QImage, QPainter
from PySide6.QtWidgets import QWidget

from echolume.formats.staging import staged


def take_snapshot(view: QImage, captions: QWidget) -> QImage:
    """The captions go above the view, so that the picture says what in it is processed."""
    parts = (captions.grab().toImage(), view)
    picture = QImage(parts[1].width(), sum(part.height() for part in parts), QImage.Format.Format_RGB32)
    picture.fill("black")
    with QPainter(picture) as painter:
        for part, top in zip(parts, (0, parts[0].height()), strict=True):
            part.setDevicePixelRatio(1)
            painter.drawImage(0, top, part)
    return picture


def write_snapshot(picture: QImage, path: Path) -> None:
    """Through memory, because Qt does not say why a file could not be written."""
    encoded = QBuffer()
    encoded.open(QIODevice.OpenModeFlag.WriteOnly)
    picture.save(encoded, "PNG")  # type: ignore[call-overload]
    with staged([path]) as (temporary,):
        temporary.write_bytes(encoded.data().data())
