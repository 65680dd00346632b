"""Zooming and moving a view: the same commands, with the same keys, on every tab."""

import functools
from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QMenu, QWidget

from echolume.app.widgets.actions import make_action

ARROWS = {
    Qt.Key.Key_Left: (-1, 0),
    Qt.Key.Key_Right: (1, 0),
    Qt.Key.Key_Up: (0, -1),
    Qt.Key.Key_Down: (0, 1),
}
_MOVE_STEP = 0.15
_SPLIT_STEP = 0.05


class ZoomCommands:
    """A view's actions. `zoom` gets 1 or -1; `move` gets fractions of the view, rightwards and down."""

    def __init__(
        self,
        owner: QWidget,
        zoom: Callable[[int], object],
        fit: Callable[[], object],
        move: Callable[[float, float], object],
        *,
        only_sideways: bool = False,
    ) -> None:
        action = functools.partial(make_action, owner)
        self.zoom_in = action("Zoom &In", lambda: zoom(1), "+", "=")
        self.zoom_out = action("Zoom Ou&t", lambda: zoom(-1), "-")
        self.fit = action("Fit to &Window", fit, "F")
        self.buttons = [self.zoom_out, self.zoom_in, self.fit]
        for button, symbol in zip(self.buttons, ("−", "+", "Fit"), strict=True):
            button.setIconText(symbol)
        self.moves = []
        for key, (right, down) in ARROWS.items():
            if right or not only_sideways:
                direction = key.name.removeprefix("Key_")
                run = functools.partial(move, right * _MOVE_STEP, down * _MOVE_STEP)
                self.moves.append(action(f"Move &{direction}", run, f"Shift+{direction}"))
        self._move_menu = QMenu("Mo&ve", owner)
        self._move_menu.addActions(self.moves)
        self.for_menu = [self.zoom_in, self.zoom_out, self.fit, self._move_menu.menuAction()]
        self.all = [*self.buttons, *self.moves]
        self._owner = owner

    def add_split(self, shift: Callable[[float], object]) -> list[QAction]:
        """Add commands that move the line of a split view. `shift` gets a fraction of the view's width."""
        commands = [
            make_action(self._owner, "Move the Split L&eft", lambda: shift(-_SPLIT_STEP), "["),
            make_action(self._owner, "Move the Split R&ight", lambda: shift(_SPLIT_STEP), "]"),
        ]
        self._move_menu.addSeparator()
        self._move_menu.addActions(commands)
        return commands
