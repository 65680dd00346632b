"""How a part of the tab's work, such as measuring or saving, joins it."""

from dataclasses import dataclass

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QBoxLayout, QMenu, QTabWidget

from echolume.app.tab import Tab
from echolume.app.ultrasound.captions import Captions
from echolume.app.ultrasound.image_view import ImageView
from echolume.app.ultrasound.session import Session
from echolume.app.widgets.settings_form import SettingsModel


@dataclass(frozen=True)
class Workspace:
    """What the features share. `pages` is the side panel, and `buttons` lies in the playback bar."""

    tab: Tab
    session: Session
    view: ImageView
    pages: QTabWidget
    buttons: QBoxLayout
    filter: SettingsModel
    captions: Captions
    backend: str


class Feature(QObject):
    """A part of the tab. It is stopped and joined with the tab's threads."""

    failed = Signal(object)  # An exception for the banner. Any thread may emit it.

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace.tab)
        self.workspace = workspace
        workspace.tab.threads.add(self)

    def fill_menu(self, menu: QMenu) -> None:
        """Add the feature's commands."""

    def unfinished_work(self) -> list[str]:
        """Return a sentence for each thing that closing the window now would lose."""
        return []

    def stop(self) -> None:
        """The window is closing. This must not block."""

    def join(self) -> None:
        """After `stop`: block until the feature's threads have ended."""
