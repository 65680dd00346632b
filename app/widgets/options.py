"""A dialog's options: a control for each, and the text in which the window remembers them."""

import dataclasses
import json
from collections.abc import Collection
from typing import TYPE_CHECKING, TypeVar

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QCheckBox, QComboBox, QFormLayout, QLabel, QWidget

from echolume.app.widgets.number_box import NumberBox
from echolume.errors import InputError
from echolume.parameters import Choice, Number, Switch, parameters_of

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

_VERSION = 1

Options = TypeVar("Options")


def options_to_text(options: "DataclassInstance", *, without: Collection[str] = ()) -> str:
    fields = {name: value for name, value in dataclasses.asdict(options).items() if name not in without}
    return json.dumps({"version": _VERSION, **fields})


def options_from_text(kind: type[Options], text: str, *, without: Collection[str] = ()) -> Options:
    try:
        fields = {name: value for name, value in dict(json.loads(text)).items() if name not in without}
        if fields.pop("version") == _VERSION:
            return kind(**fields)
    except (ValueError, TypeError, KeyError, RecursionError) as error:
        raise InputError("the figure's options are damaged") from error
    raise InputError("the figure's options are of another version")


def whole_number_box(name: str, low: float, high: float, value: int) -> NumberBox:
    box = NumberBox()
    box.setDecimals(0)
    box.setRange(low, high)
    box.setValue(value)
    box.setAccessibleName(name)
    return box


class OptionControls(QWidget):
    """Makes a control for each choice, whole number and switch of some settings. A subclass lays them out."""

    changed = Signal()

    def __init__(self, options: "DataclassInstance") -> None:
        super().__init__()
        self.parameters = parameters_of(options)
        self.choices: dict[str, QComboBox] = {}
        self.numbers: dict[str, NumberBox] = {}
        self.switches: dict[str, QCheckBox] = {}
        self.rows = QFormLayout(self)
        self.rows.setContentsMargins(0, 0, 0, 0)
        for name, parameter in self.parameters.items():
            self._make_control(name, options).setToolTip(parameter.help)

    def add_choice(self, name: str) -> None:
        self.rows.addRow(self.parameters[name].label, self.choices[name])

    def add_row(self, text: str, row: QWidget, buddy: QWidget) -> None:
        label = QLabel(text)
        label.setBuddy(buddy)
        self.rows.addRow(label, row)

    def read(self, kind: type[Options]) -> Options:
        values = {name: box.currentData() for name, box in self.choices.items()}
        values |= {name: round(box.value()) for name, box in self.numbers.items()}
        values |= {name: box.isChecked() for name, box in self.switches.items()}
        return kind(**values)

    def connect_controls(self) -> None:
        """Have every control emit `changed`, after the connections that were made so far."""
        for choice in self.choices.values():
            choice.currentIndexChanged.connect(self.changed)
        for number in self.numbers.values():
            number.valueChanged.connect(self.changed)
        for switch in self.switches.values():
            switch.toggled.connect(self.changed)

    def _make_control(self, name: str, options: "DataclassInstance") -> QWidget:
        parameter = self.parameters[name]
        value = getattr(options, name)
        if isinstance(parameter, Choice):
            choice = self.choices[name] = QComboBox()
            for key, text in parameter.options.items():
                choice.addItem(text, key)
            choice.setCurrentIndex(choice.findData(value))
            return choice
        if isinstance(parameter, Number):
            number = whole_number_box(parameter.label.replace("&", ""), *parameter.limits, value)
            number.setSuffix(f" {parameter.unit}")
            self.numbers[name] = number
            return number
        assert isinstance(parameter, Switch)
        switch = self.switches[name] = QCheckBox(parameter.label)
        switch.setChecked(value)
        return switch
