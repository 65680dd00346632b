"""Sliders, number boxes and lists, made from a settings dataclass."""

import dataclasses
import math
from collections.abc import Iterable
from typing import TYPE_CHECKING, Generic, TypeVar

from PySide6.QtCore import QObject, QSignalBlocker, Signal
from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QGridLayout,
    QLabel,
    QWidget,
)

from echolume.app.widgets.focus import focus_by_tab, ignore_wheel_unless_focused
from echolume.app.widgets.layout import fill_column, fill_row, plain_tip
from echolume.app.widgets.number_box import NumberBox
from echolume.app.widgets.slider import Slider
from echolume.parameters import Choice, Number, Switch, parameters_of

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

_POSITIONS = 200
_FIGURES = 6

Settings = TypeVar("Settings", bound="DataclassInstance")


class NumberControl(QWidget):
    changed = Signal(object)
    entered = Signal()

    def __init__(self, number: Number, *, fine: bool = False) -> None:
        """Show significant figures if `fine` is set, or the number is too small for two decimals."""
        super().__init__()
        self._number = number
        self._factor = 100 if number.shown_as_percent else 1
        self._stride = 2 if number.odd else 1
        low, high = number.useful
        self.slider = Slider(number.label)
        self.slider.setRange(0, int(high - low) // self._stride if number.whole else _POSITIONS)
        self.slider.setPageStep(max(1, self.slider.maximum() // 10))
        self._fine = fine or (number.logarithmic and low * self._factor < 0.01)
        self.box = NumberBox(_FIGURES if self._fine else 0)
        self.box.setAccessibleName(number.label)
        lowest, highest = (limit * self._factor for limit in number.limits)
        if self._fine:
            self.box.setRange(lowest, highest)
            self.box.setStepType(NumberBox.StepType.AdaptiveDecimalStepType)
        else:
            self.box.setDecimals(0 if number.whole or number.shown_as_percent else 2)
            self.box.setRange(max(lowest, 0.01) if lowest > 0 else lowest, highest)  # Never rounded to zero.
            self.box.setSingleStep(0.1 if self.box.decimals() else self._stride)
        self.box.setSuffix(f" {'%' if number.shown_as_percent else number.unit}".rstrip())
        self.box.setFixedWidth(self.fontMetrics().horizontalAdvance("40.00 grey/px") + 20)
        self.setToolTip(plain_tip(number.help))
        self._grid = QGridLayout(self)
        self._grid.setContentsMargins(0, 0, 0, 0)
        self._grid.setVerticalSpacing(0)
        self._grid.addWidget(QLabel(number.label), 0, 0)
        self._grid.addWidget(self.box, 0, 1)
        self._grid.addWidget(self.slider, 1, 0, 1, 2)
        ignore_wheel_unless_focused(self.slider)
        ignore_wheel_unless_focused(self.box)
        self.slider.valueChanged.connect(self._slide)
        self.box.valueChanged.connect(self._emit_value)
        self.box.finished.connect(self.entered)
        self.slider.sliderPressed.connect(self.entered)

    def set_value(self, value: float) -> None:
        with QSignalBlocker(self.box), QSignalBlocker(self.slider):
            self.box.setValue(value * self._factor)
            if self._value_at(self.slider.value()) != value:
                self.slider.setValue(self._position_of(value))

    def _position_of(self, value: float) -> int:
        low, high = self._number.useful
        value = min(max(value, low), high)
        fraction = (
            math.log(value / low, high / low) if self._number.logarithmic else (value - low) / (high - low)
        )
        return round(fraction * self.slider.maximum())

    def _value_at(self, position: int) -> float:
        low, high = self._number.useful
        fraction = position / self.slider.maximum()
        value = low * (high / low) ** fraction if self._number.logarithmic else low + (high - low) * fraction
        decimals = self.box.decimals()
        if self._fine:  # Enough decimals to distinguish adjacent positions of the slider.
            span = value * math.log(high / low) if self._number.logarithmic else high - low
            decimals = -math.floor(math.log10(span * self._factor / _POSITIONS))
        return round(value * self._factor, decimals) / self._factor

    def _slide(self, position: int) -> None:
        self.box.setValue(self._value_at(position) * self._factor)

    def _emit_value(self, shown: float) -> None:
        value = shown / self._factor
        if self._number.whole:
            value = round(value)
            if self._number.odd and value % 2 == 0:
                value += 1
        self.changed.emit(value)


class OptionalControl(NumberControl):
    """A number with an Auto box. While that is ticked, the value is None and the suggestion is shown."""

    def __init__(self, number: Number) -> None:
        super().__init__(number)
        self.automatic = focus_by_tab(QCheckBox("Auto"))
        self.automatic.setAccessibleName(f"{number.label}: automatic")
        self._grid.addWidget(self.box, 0, 2)
        self._grid.addWidget(self.automatic, 0, 1)
        self._grid.addWidget(self.slider, 1, 0, 1, 3)
        self._grid.setColumnStretch(0, 1)
        self.automatic.clicked.connect(self._set_automatic)

    def _set_automatic(self, on: bool) -> None:
        if on:
            self.changed.emit(None)
        else:
            self._emit_value(self.box.value())

    def set_value(self, value: float | None) -> None:
        self.automatic.setChecked(value is None)
        if value is not None:
            super().set_value(value)

    def suggest(self, value: float) -> None:
        if self.automatic.isChecked() and not self.box.hasFocus():
            super().set_value(value)


class ChoiceControl(QWidget):
    changed = Signal(object)

    def __init__(self, choice: Choice) -> None:
        super().__init__()
        self.box = focus_by_tab(QComboBox())
        self.box.setAccessibleName(choice.label)
        ignore_wheel_unless_focused(self.box)
        for value, label in choice.options.items():
            self.box.addItem(label, value)
        self.box.setFixedWidth(self.fontMetrics().horizontalAdvance("Local coherence") + 44)
        self.setToolTip(plain_tip(choice.help))
        name = QLabel(choice.label)
        name.setBuddy(self.box)  # On Linux, this is how a screen reader finds a list's name.
        fill_row(self, name, self.box, growing=name)
        self.box.currentIndexChanged.connect(lambda: self.changed.emit(self.box.currentData()))

    def set_value(self, value: object) -> None:
        """Select an option, or show the placeholder for any other value."""
        with QSignalBlocker(self.box):
            self.box.setCurrentIndex(self.box.findData(value) if isinstance(value, str) else -1)


class SwitchControl(QCheckBox):
    changed = Signal(object)

    def __init__(self, switch: Switch) -> None:
        super().__init__(switch.label)
        focus_by_tab(self).setToolTip(plain_tip(switch.help))
        self.toggled.connect(self.changed.emit)

    def set_value(self, value: bool) -> None:
        with QSignalBlocker(self):
            self.setChecked(value)


class SettingsModel(QObject, Generic[Settings]):
    """The present value of a settings dataclass, which any number of forms can show."""

    changed = Signal(object)

    def __init__(self, parent: QObject, settings: Settings) -> None:
        super().__init__(parent)
        self.settings = settings

    def set_settings(self, settings: Settings) -> None:
        if settings != self.settings:
            self.settings = settings
            self.changed.emit(settings)

    def change(self, **fields: object) -> None:
        self.set_settings(dataclasses.replace(self.settings, **fields))


class SettingsForm(QWidget):
    """A control for each named field of a model's settings."""

    entered = Signal()  # Editing has finished, so the focus can return to the view.

    def __init__(self, model: SettingsModel, names: Iterable[str]) -> None:
        super().__init__()
        self._model = model
        self.controls: dict[str, NumberControl | ChoiceControl | SwitchControl] = {}
        layout = fill_column(self, spacing=6)
        for name in names:
            parameter = parameters_of(model.settings)[name]
            control: NumberControl | ChoiceControl | SwitchControl
            if isinstance(parameter, Number):
                control = OptionalControl(parameter) if parameter.optional else NumberControl(parameter)
                control.entered.connect(self.entered)
            elif isinstance(parameter, Choice):
                control = ChoiceControl(parameter)
            elif isinstance(parameter, Switch):
                control = SwitchControl(parameter)
            else:
                raise TypeError(f"there is no control for {name}")
            control.changed.connect(lambda value, name=name: self._change(name, value))
            self.controls[name] = control
            layout.addWidget(control)
        model.changed.connect(self._show)
        self._show(model.settings)

    def _show(self, settings: object) -> None:
        for name, control in self.controls.items():
            control.set_value(getattr(settings, name))

    def _change(self, name: str, value: object) -> None:
        self._model.change(**{name: value})
        self._show(self._model.settings)  # A number that was rounded may have changed nothing.
