"""The base class of the tab's features, such as measuring and saving, and what they share."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QBoxLayout, QTabWidget

from echolume.app.tab import Tab
from echolume.app.ultrasound.actions import Commands
from echolume.app.ultrasound.image_view import ImageView
from echolume.app.ultrasound.pane import PaneRow
from echolume.app.ultrasound.session import Session
from echolume.app.ultrasound.status import Captions
from echolume.app.widgets.settings_form import SettingsModel
from echolume.formats import Clip


@dataclass(frozen=True)
class Workspace:
    """The parts of the tab that features use."""

    tab: Tab
    session: Session
    view: ImageView
    pages: QTabWidget  # The side panel.
    buttons: QBoxLayout  # In the playback bar.
    filter: SettingsModel
    captions: Captions
    backend: str
    commands: Commands
    panes: PaneRow
    play: Callable[
        [Clip, Path | None, int | None], None
    ]  # Shows a clip that is open, perhaps frozen on a frame.
    features: list["Feature"] = field(default_factory=list)  # Each adds itself.


class Feature(QObject):
    """A part of the tab. It is stopped and joined with the tab's threads."""

    failed = Signal(object)  # An exception for the banner. Any thread may emit it.

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace.tab)
        self.workspace = workspace
        self.tab = workspace.tab
        self.session = workspace.session
        self.view = workspace.view
        self.filter = workspace.filter
        workspace.features.append(self)
        self.tab.threads.add(self)

    def handles(self, path: Path) -> bool:
        """Return whether the feature opens this path, in place of the player. It runs off the GUI thread."""
        return False

    def open_path(self, path: Path) -> None:
        """Open a path that it `handles`."""
        raise NotImplementedError

    def unfinished_work(self) -> list[str]:
        """Return a sentence for each thing that closing the window now would lose."""
        return []

    def stop(self) -> None:
        """Ask the feature's threads to end, without blocking. The window is closing."""

    def join(self) -> None:
        """After `stop`: block until the feature's threads have ended."""
