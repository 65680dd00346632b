"""A slider with two handles that the keys can move."""

from PySide6.QtCore import QEvent, Qt
from PySide6.QtGui import QKeyEvent
from superqt import QRangeSlider

from echolume.app.widgets.focus import overrides_shortcut
from echolume.app.widgets.zoom import ARROWS

_STEPS = 50


class RangeSlider(QRangeSlider):
    """Left and Right move the lower end, and Up and Down the upper one. With Shift, they move by one."""

    def __init__(self, name: str) -> None:
        super().__init__(Qt.Orientation.Horizontal)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setAccessibleName(name)

    def event(self, event: QEvent) -> bool:
        return overrides_shortcut(event, ARROWS) or super().event(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() not in ARROWS:
            event.ignore()
            return
        ends: tuple[int, ...] = self.value()
        low, high = ends
        right, down = ARROWS[Qt.Key(event.key())]
        least, most = round(self.minimum()), round(self.maximum())
        fine = event.modifiers() & Qt.KeyboardModifier.ShiftModifier
        step = 1 if fine else max((most - least) // _STEPS, 1)
        low = max(min(low + right * step, high - 1), least)
        self.setValue((low, min(max(high - down * step, low + 1), most)))
