"""Enter and Esc, for whichever tool the slices have."""

from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QWidget

from echolume.app.volume.slices.model import SliceModel
from echolume.app.volume.view_grid import ViewGrid

GESTURES = (
    ("Enter", "Use the tool at the crosshair"),
    ("Esc", "Cancel, or put the tool away"),
    ("Alt+drag in 3D", "Orbit while Scissors is in use"),
    ("Drag a handle", "Change a measurement or the crop"),
)


class ToolKeys(QObject):
    """Enter clicks at the crosshair of the active slice. Esc cancels, and then puts the tool away."""

    def __init__(self, views: QWidget, model: SliceModel, grid: ViewGrid) -> None:
        super().__init__(views)
        self._model = model
        self._grid = grid
        views.installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() != QEvent.Type.KeyPress or not isinstance(event, QKeyEvent):
            return False
        if (tool := self._model.tool) is None or event.isAutoRepeat():
            return False
        if event.key() == Qt.Key.Key_Escape:
            if not tool.cancel():
                self._model.set_tool(None)
            return True
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            view = self._grid.active
            pane = view.panes()[-1]
            point = view.point_of(self._model.cursor, pane)
            if tool.press(view, point, pane):
                tool.release(view, point, pane)
            return True
        return False
