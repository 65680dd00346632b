"""Thumbnails for the rows that are on show. They stay in memory, because they can show a patient's name."""

import collections
from pathlib import Path

from PySide6.QtCore import QObject, QSize, Signal
from PySide6.QtGui import QImage

from echolume.app.threads import Opener
from echolume.errors import EcholumeError
from echolume.formats.file_errors import errors_prefixed
from echolume.study.entry import CLIPS, VOLUMES, IndexEntry
from echolume.study.thumbnail import thumbnail

MOST_KEPT = 500
_MOST_PIXELS = 4096 * 4096  # A larger frame would take more memory than the whole list.


def has_thumbnail(entry: IndexEntry) -> bool:
    is_picture = entry.kind in CLIPS or (entry.kind in VOLUMES and entry.identity is not None)
    return is_picture and (entry.rows or 0) * (entry.columns or 0) <= _MOST_PIXELS


class Thumbnails(QObject):
    """Makes one at a time. There is no queue: each is followed by a repaint, which asks for the next."""

    made = Signal()

    def __init__(self, parent: QObject, opener: Opener) -> None:
        super().__init__(parent)
        self._opener = opener
        self._kept: collections.OrderedDict[Path, QImage | str] = collections.OrderedDict()
        opener.idle.connect(self.made)

    def __len__(self) -> int:
        return len(self._kept)

    def get(self, path: Path, size: QSize) -> QImage | str | None:
        """Return a file's thumbnail, or the cause if it cannot be decoded, or None if it is still to come."""
        if path in self._kept:
            self._kept.move_to_end(path)
            return self._kept[path]
        if not self._opener.busy:
            self._opener.open(lambda _: _make(path, size), lambda result: self._keep(path, result))
        return None

    def cause(self, path: Path) -> str:
        """Return why a file's thumbnail could not be made, or ""."""
        result = self._kept.get(path)
        return result if isinstance(result, str) else ""

    def forget(self, path: Path) -> None:
        self._kept.pop(path, None)

    def clear(self) -> None:
        self._opener.cancel()
        self._kept.clear()

    def _keep(self, path: Path, result: QImage | str) -> None:
        self._kept[path] = result
        if len(self._kept) > MOST_KEPT:
            self._kept.popitem(last=False)


def _make(path: Path, size: QSize) -> QImage | str:
    try:
        with errors_prefixed(""):
            pixels = thumbnail(path, size.width(), size.height())
    except EcholumeError as error:
        return str(error).removeprefix(": ")
    except MemoryError:
        return "the memory ran out while it was read"
    rows, columns = pixels.shape[:2]
    return QImage(pixels.tobytes(), columns, rows, 3 * columns, QImage.Format.Format_RGB888).copy()
