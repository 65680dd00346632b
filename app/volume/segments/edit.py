"""One entry in the history, which may take a while to make."""

from collections.abc import Callable
from typing import NamedTuple

from PySide6.QtGui import QUndoCommand, QUndoStack


class _Step(NamedTuple):
    do: Callable[[], None]
    undo: Callable[[], None]
    counts: bool


class Edit:
    """Steps that are undone together.

    It enters the history at once, so that Undo during a stroke or a growing surface undoes that, and never
    the edit beneath it. `ended(edit, changed)` is called when it is complete, abandoned, undone or redone.
    """

    def __init__(self, history: QUndoStack, text: str, ended: Callable[["Edit", bool], None]) -> None:
        self.open = True
        self.abandoned = False
        self._history = history
        self._ended = ended
        self._steps: list[_Step] = []
        history.push(_Command(self, text))

    def do(self, do: Callable[[], None], undo: Callable[[], None], *, counts: bool = True) -> None:
        """Take a step. One that only prepares for others has `counts` false."""
        do()
        self._steps.append(_Step(do, undo, counts))

    def commit(self) -> None:
        """End the edit. If it has changed nothing, it leaves the history."""
        if any(step.counts for step in self._steps):
            self.open = False
            self._ended(self, True)
        else:
            self.abandon()

    def abandon(self) -> None:
        self._discard()
        last = self._history.command(self._history.index() - 1)
        if isinstance(last, _Command) and last.edit is self:
            self._history.undo()  # Beneath a later edit, it stays as an entry that does nothing.
        self._ended(self, False)

    def undo(self) -> None:
        if self.open:
            self._discard()
            self._ended(self, False)
        elif not self.abandoned:
            for step in reversed(self._steps):
                step.undo()
            self._ended(self, True)

    def redo(self) -> None:
        if not self.open:
            for step in self._steps:
                step.do()
            self._ended(self, True)

    def _discard(self) -> None:
        self.open = False
        self.abandoned = True
        while self._steps:
            self._steps.pop().undo()


class _Command(QUndoCommand):
    def __init__(self, edit: Edit, text: str) -> None:
        super().__init__(text)
        self.edit = edit

    def undo(self) -> None:
        self.edit.undo()
        self.setObsolete(self.edit.abandoned)

    def redo(self) -> None:
        self.edit.redo()
