"""The base class of the tab's features, such as segmenting and measuring, and what they share."""

from dataclasses import dataclass, field

from PySide6.QtCore import QObject
from PySide6.QtWidgets import QTabWidget, QWidget

from echolume.app.tab import Tab
from echolume.app.volume.history import History
from echolume.app.volume.opening import Opening
from echolume.app.volume.raycast.view import RaycastView
from echolume.app.volume.session import Session
from echolume.app.volume.slices.model import SliceModel
from echolume.app.volume.view_grid import ViewGrid


@dataclass(frozen=True)
class Workspace:
    """The parts of the tab that features use."""

    tab: Tab
    session: Session
    slices: SliceModel
    view: RaycastView
    grid: ViewGrid
    views: QWidget  # Holds the grid, and has the focus while the views do.
    pages: QTabWidget  # The side panel.
    opening: Opening
    history: History  # One for all edits. It is emptied when another volume is shown.
    backend: str
    features: list["Feature"] = field(default_factory=list)  # Each adds itself.


class Feature(QObject):
    """A part of the tab."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace.tab)
        self.workspace = workspace
        self.tab = workspace.tab
        self.session = workspace.session
        self.slices = workspace.slices
        workspace.features.append(self)

    def leave_volume(self) -> None:
        """Another volume is about to be shown, or the window to close. Everything still has the old one."""

    def show_volume(self, same_grid: bool) -> None:
        """The views have a new volume. With `same_grid`, it is another time point of the same file."""

    def lost_on_leaving(self) -> str:
        """Return a sentence on what showing another volume would lose, if anything."""
        return ""

    def unfinished_work(self) -> list[str]:
        """Return a sentence for each thing that closing the window now would lose."""
        return []
