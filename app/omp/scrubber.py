"""A slider over steps, signals, lines or frames."""

from PySide6.QtCore import QSignalBlocker, Signal
from PySide6.QtWidgets import QLabel, QWidget

from echolume.app.widgets.focus import ignore_wheel_unless_focused
from echolume.app.widgets.layout import fill_row
from echolume.app.widgets.slider import Slider


class Scrubber(QWidget):
    """Values count from 0, and are shown from `first`. Unless that is 0, it hides when there is one value."""

    moved = Signal(int)

    def __init__(self, name: str, first: int = 1) -> None:
        super().__init__()
        self._name, self._first = name, first
        self.slider, self.label = Slider(name), QLabel()
        self.label.setMinimumWidth(self.fontMetrics().horizontalAdvance(f"{name} 000 of 000"))
        ignore_wheel_unless_focused(self.slider)
        fill_row(self, self.label, self.slider, growing=self.slider)
        self.slider.valueChanged.connect(self._relabel)
        self.slider.valueChanged.connect(self.moved)
        self.offer(1, 0)

    @property
    def value(self) -> int:
        return self.slider.value()

    def offer(self, count: int, value: int) -> None:
        with QSignalBlocker(self.slider):
            self.slider.setRange(0, count - 1)
            self.slider.setValue(value)
        if self._first and (count == 1 or self.parent()):
            self.setVisible(count > 1)
        self._relabel()

    def move_by(self, count: int) -> None:
        self.slider.setValue(self.value + count)

    def _relabel(self) -> None:
        self.label.setText(
            f"{self._name} {self.value + self._first:,} of {self.slider.maximum() + self._first:,}"
        )
