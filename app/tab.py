"""What the window asks of each of its tabs."""

from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QMenu, QSplitter, QWidget

from echolume.app.preferences import Preferences
from echolume.app.widgets.banner import Banner


class Tab(QSplitter):
    """Made as `SomeTab(backend, preferences)`. Its menus and shortcuts are there only while it is on show."""

    opened = Signal(str, object)  # The name of what it shows now, and its path if it has one.
    file_wanted = Signal()  # The window is to ask for a file to open.
    frame_wanted = Signal()  # The Ultrasound tab's frame is to go to the OMP tab.

    banner: Banner
    status: QWidget  # Its part of the status bar.
    file_filters: tuple[str, ...] = ()  # For the Open dialog, after "All files".
    gestures: tuple[tuple[str, str], ...] = ()  # For the help on keyboard and mouse.

    def __init__(self) -> None:
        super().__init__(childrenCollapsible=False, handleWidth=1)

    def open_path(self, path: Path) -> None:
        raise NotImplementedError

    def claims(self, path: Path, suitable: tuple[str, ...]) -> bool:
        """While it is on show, whether it takes a file that the `suitable` tabs would get otherwise."""
        return False

    def fill_examples(self, menu: QMenu) -> None:
        """Add what the tab can show without a file. This and the next two are called once."""

    def fill_file_menu(self, menu: QMenu) -> None:
        """Add the commands that stand between opening and quitting."""

    def make_menus(self) -> list[QMenu]:
        """The menus between File and Help. The first is View, to which the window adds its own commands."""
        raise NotImplementedError

    def unfinished_work(self) -> str:
        """A sentence on what closing the window now would lose, if anything."""
        return ""

    def save_layout(self, preferences: Preferences) -> None:
        """Remember what the user has arranged."""

    def restore_layout(self, preferences: Preferences) -> None:
        """Called once, after the menus are made."""

    def stop(self) -> None:
        """The window is closing. This must not block."""

    def join(self) -> None:
        """After `stop`: block until the tab's threads have ended."""
