"""A picture of the view as it is shown, and writing pictures."""

from pathlib import Path

import numpy as np
from PySide6.QtGui import QImage, QPainter
from PySide6.QtWidgets import QWidget

from echolume import __version__
from echolume.formats.clip_output import Record
from echolume.formats.staging import open_output, staged

DPI = 300
SOFTWARE = f"Echolume {__version__}"
MAX_MOVIE_SIDE = 3840  # Few players decode more.
SUFFIXES = {"png": (".png",), "tiff": (".tif", ".tiff"), "mp4": (".mp4",)}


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


def rgb_of(picture: QImage) -> np.ndarray:
    image = picture.convertToFormat(QImage.Format.Format_RGB888)
    rows = np.frombuffer(image.constBits(), np.uint8).reshape(image.height(), -1)
    return rows[:, : 3 * image.width()].reshape(image.height(), -1, 3).copy()


def write_picture(figure: np.ndarray, target: Path, record: Record, *, tiff: bool, dpi: int = DPI) -> None:
    """Write RGB as PNG or TIFF, with its resolution and how it was made. Call it off the GUI thread."""
    with staged([target]) as (temporary,), open_output(temporary) as file:
        resolution = (dpi, dpi)
        if tiff:
            import tifffile

            tifffile.imwrite(
                file,
                figure,
                photometric="rgb",
                compression="lzw",  # The lossless one that journals name.
                predictor=True,
                resolution=resolution,
                resolutionunit="inch",
                description=record.summary,
                software=record.software,
                metadata=None,
            )
        else:
            from PIL import Image, PngImagePlugin

            text = PngImagePlugin.PngInfo()
            text.add_text("Description", record.summary)
            text.add_text("Software", record.software)
            Image.fromarray(figure).save(file, "PNG", dpi=resolution, pnginfo=text)
