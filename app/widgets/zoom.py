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
_STRIDE = 0.15
_SPLIT_STRIDE = 0.05


class ZoomCommands:
    """`zoom` gets 1 or -1. `move` gets how far the eye goes right and down, as shares of the view."""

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
        for button, brief in zip(self.buttons, ("−", "+", "Fit"), strict=True):
            button.setIconText(brief)
        self.moves = []
        for key, (right, down) in list(ARROWS.items())[: 2 if only_sideways else 4]:
            way, go = key.name.removeprefix("Key_"), functools.partial(move, right * _STRIDE, down * _STRIDE)
            self.moves.append(action(f"Move &{way}", go, f"Shift+{way}"))
        self._move_menu = QMenu("Mo&ve", owner)
        self._move_menu.addActions(self.moves)
        self.for_menu = [self.zoom_in, self.zoom_out, self.fit, self._move_menu.menuAction()]
        self.all = [*self.buttons, *self.moves]
        self._owner = owner

    def add_split(self, shift: Callable[[float], object]) -> list[QAction]:
        """Commands for the line of a split view. `shift` gets a share of the view's width."""
        commands = [
            make_action(self._owner, "Move the Split L&eft", lambda: shift(-_SPLIT_STRIDE), "["),
            make_action(self._owner, "Move the Split R&ight", lambda: shift(_SPLIT_STRIDE), "]"),
        ]
        self._move_menu.addSeparator()
        self._move_menu.addActions(commands)
        return commands
