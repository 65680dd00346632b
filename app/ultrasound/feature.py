"""How a part of the tab's work, such as measuring or saving, joins it."""

from dataclasses import dataclass

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QBoxLayout, QMenu, QTabWidget, QWidget

from echolume.app.preferences import Preferences
from echolume.app.ultrasound.captions import Captions
from echolume.app.ultrasound.image_view import ImageView
from echolume.app.ultrasound.session import Session
from echolume.app.widgets.banner import Banner
from echolume.app.widgets.settings_form import SettingsModel


@dataclass(frozen=True)
class Workspace:
    """What the features share. `pages` is the side panel, and `buttons` lies in the playback bar."""

    tab: QWidget
    session: Session
    view: ImageView
    banner: Banner
    pages: QTabWidget
    buttons: QBoxLayout
    filter: SettingsModel
    captions: Captions
    preferences: Preferences
    backend: str


class Feature(QObject):
    failed = Signal(object)  # An exception for the banner. Any thread may emit it.

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace.tab)
        self.workspace = workspace

    def fill_menu(self, menu: QMenu) -> None:
        """Add the feature's commands."""

    def unfinished_work(self) -> str:
        """A sentence on what closing the window now would lose, if anything."""
        return ""

    def stop(self) -> None:
        """The window is closing. This must not block."""

    def join(self) -> None:
        """After `stop`: block until the feature's threads have ended."""
