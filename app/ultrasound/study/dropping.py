"""Dropping several files on the tab."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import QEvent, QObject
from PySide6.QtGui import QDropEvent
from PySide6.QtWidgets import QWidget


class SeveralFilesFilter(QObject):
    """Passes a drop of two or more files or folders to `dropped`. A single one goes on to the window."""

    def __init__(self, tab: QWidget, dropped: Callable[[list[Path]], object]) -> None:
        super().__init__(tab)
        self._dropped = dropped
        tab.setAcceptDrops(True)
        tab.installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if not isinstance(event, QDropEvent):  # Entering and moving are kinds of it.
            return False
        paths = [Path(url.toLocalFile()) for url in event.mimeData().urls() if url.isLocalFile()]
        if len(paths) < 2:
            return False
        event.acceptProposedAction()
        if event.type() == QEvent.Type.Drop:
            self._dropped(paths)
        return True
