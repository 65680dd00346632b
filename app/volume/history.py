"""The tab's one history of edits, to segments and measurements alike."""

from PySide6.QtGui import QUndoStack
from PySide6.QtWidgets import QMenu, QWidget

from echolume.app.theme import icon
from echolume.app.widgets.actions import make_action

_MOST_EDITS = 100


class History(QUndoStack):
    def __init__(self, owner: QWidget) -> None:
        super().__init__(owner)
        self.setUndoLimit(_MOST_EDITS)
        self.undo_action = make_action(owner, "&Undo", self.undo, "Ctrl+Z")
        self.redo_action = make_action(owner, "&Redo", self.redo, "Ctrl+Shift+Z", "Ctrl+Y")
        self.undo_action.setIcon(icon("undo"))
        self.redo_action.setIcon(icon("redo"))
        for signal in (self.undoTextChanged, self.redoTextChanged):
            signal.connect(self._refresh)
        self._refresh()

    def fill_menu(self, menu: QMenu) -> None:
        menu.addActions([self.undo_action, self.redo_action])
        menu.addSeparator()

    def _refresh(self) -> None:
        self.undo_action.setEnabled(self.canUndo())
        self.redo_action.setEnabled(self.canRedo())
        self.undo_action.setText(f"&Undo {self.undoText()}".rstrip())
        self.redo_action.setText(f"&Redo {self.redoText()}".rstrip())
