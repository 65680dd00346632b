"""The commands that edit peaks and regions, and the menu that the right button shows."""

import functools

from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QMenu, QWidget

from echolume.app.spectrum.editor import Editor
from echolume.app.spectrum.history import History
from echolume.app.spectrum.session import Session
from echolume.app.theme import icon
from echolume.app.widgets.actions import fill_menu, make_action

_DELETE_KEYS = ("Del", "Backspace")
_MOST_SUGGESTIONS = 4


class EditCommands:
    def __init__(self, owner: QWidget, session: Session, history: History, editor: Editor) -> None:
        self._owner = owner
        self._session = session
        self._history = history
        self._editor = editor
        action = functools.partial(make_action, owner)
        self.undo = action("&Undo", history.undo, "Ctrl+Z")
        self.redo = action("&Redo", history.redo, "Ctrl+Shift+Z", "Ctrl+Y")
        for command, name in ((self.undo, "undo"), (self.redo, "redo")):
            command.setIcon(icon(name))
            command.setIconVisibleInMenu(False)
        self.add = action("&Add a Peak…", editor.ask_for_peak, "Ctrl+Shift+A")
        self.delete = action("&Delete the Peak", editor.delete, *_DELETE_KEYS)
        self.merge = action("&Merge Peaks", editor.merge, "Ctrl+J")
        self.rename = action("R&ename the Peak…", editor.ask_for_name, "F2")
        self.restore = action("Res&tore the Automatic Peaks", editor.reset_peaks)
        self.sum = action("&Sum a Region…", editor.ask_for_region, "Shift+U")
        self.peaks = [self.add, self.delete, self.merge, self.rename, self.restore]
        for signal in (session.analysed, session.selection_changed, history.changed, editor.region_selected):
            signal.connect(self._refresh)
        self._refresh()

    def share_delete_keys(self, other: QAction, give: bool) -> None:
        """Give the keys that delete to another command, or take them back."""
        keys = [QKeySequence(key) for key in _DELETE_KEYS]
        other.setShortcuts(keys if give else [])
        self.delete.setShortcuts([] if give else keys)

    def context_menu(self, channel: float | None) -> QMenu:
        """Return a menu for the selection, and for a channel if the plot was clicked. It deletes itself."""
        menu = QMenu(self._owner)
        menu.aboutToHide.connect(menu.deleteLater)
        editor = self._editor
        add = self.add
        if channel is not None:
            add = make_action(menu, "&Add a Peak Here", functools.partial(editor.add_peak, channel))
            add.setEnabled(self.add.isEnabled())
        edits = [add, *(action for action in (self.delete, self.merge, self.rename) if action.isEnabled())]
        names = []
        if len(self._session.selected_peaks) == 1 and (peak := self._session.selected_peak):
            others = [str(line) for line in peak.suggestions if str(line) != str(peak.label)]
            for text in others[:_MOST_SUGGESTIONS]:
                names.append(
                    make_action(menu, f"Name It {text}", functools.partial(editor.rename, peak, text))
                )
        regions = [self.sum]
        if editor.region:
            change = functools.partial(editor.ask_for_region, editor.region)
            regions.append(make_action(menu, "&Change the Region…", change))
        return fill_menu(menu, edits, names, regions, [self.undo, self.redo])

    def _refresh(self) -> None:
        session = self._session
        history = self._history
        selected = len(session.selected_peaks)
        for action, verb, step in (
            (self.undo, "&Undo", history.next_undo),
            (self.redo, "&Redo", history.next_redo),
        ):
            action.setEnabled(step is not None)
            action.setText(f"{verb} {step.text}" if step else verb)
        self.add.setEnabled(session.analysis is not None)
        self.delete.setEnabled(bool(selected or self._editor.region))
        what = "Peaks" if selected > 1 else "Peak"
        self.delete.setText(f"&Delete the {'Region' if self._editor.region else what}")
        self.merge.setEnabled(bool(self._editor.peaks_to_merge))
        self.merge.setText("&Merge with the Nearest Peak" if selected == 1 else "&Merge the Peaks")
        self.rename.setEnabled(selected == 1)
        self.restore.setEnabled(bool(history.marks.edits or history.marks.names))
        self.sum.setEnabled(session.request is not None)
