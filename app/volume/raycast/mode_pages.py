"""The controls that belong to one way of drawing, in the volume's own units."""

import math
from collections.abc import Callable

from PySide6.QtCore import QSignalBlocker
from PySide6.QtGui import QColor, QPixmap
from PySide6.QtWidgets import QLabel, QToolButton, QWidget

from echolume.app.theme import styled
from echolume.app.volume.raycast.transfer_editor import TransferEditor
from echolume.app.widgets.focus import focus_by_tab, ignore_wheel_unless_focused
from echolume.app.widgets.layout import column, fill_column, fill_row
from echolume.app.widgets.number_box import NumberBox
from echolume.app.widgets.settings_form import NumberControl, SettingsModel
from echolume.parameters import Number
from echolume.volume_view.appearance import Appearance
from echolume.volume_view.summary import VolumeSummary

_FAR = 100  # How many of the volume's ranges a typed value may lie beyond it.


def row(*parts: QWidget) -> QWidget:
    line = QWidget()
    fill_row(line, *parts)
    return line


def button(text: str, tip: str, run: Callable[[], object]) -> QToolButton:
    made = styled(focus_by_tab(QToolButton()), "outlined")
    made.setText(text)
    made.setToolTip(tip)
    made.clicked.connect(lambda: run())
    return made


class ModePages(QWidget):
    """Made anew for each volume."""

    def __init__(self, model: SettingsModel, summary: VolumeSummary) -> None:
        super().__init__()
        self._model, self._summary = model, summary
        low, high = summary.shown_range
        self._limits = low - _FAR * (high - low), high + _FAR * (high - low)
        self._unit = "HU" if summary.hounsfield else ""
        self._decimals = 2 - math.floor(math.log10(summary.busy_range[1] - summary.busy_range[0]) - 0.3)

        self.editor = TransferEditor()
        self.editor.summary = summary
        self.value, self.opacity = NumberBox(7), NumberBox(3)
        self.value.setRange(*self._limits)
        self.value.setSuffix(f" {self._unit}".rstrip())
        self.value.setSingleStep(10.0**-self._decimals)
        self.opacity.setRange(0, 100)
        self.opacity.setSuffix(" %")
        for box, name, width in ((self.value, "value", "−10000 HU"), (self.opacity, "opacity", "0.125 %")):
            box.setAccessibleName(f"The point's {name}")
            box.setToolTip(f"The selected point's {name}")
            box.setFixedWidth(self.fontMetrics().horizontalAdvance(width) + 20)
            ignore_wheel_unless_focused(box)
        self.colour = button("", "The selected point's colour", self.editor.choose_colour)
        self.colour.setAccessibleName("The point's colour")
        self.centre = self._control("Centre", "Shifts the whole transfer function.", self._shift_to)
        self.black = self._control("Black", "The value that is shown as black.", self._set_black)
        self.white = self._control("White", "The value that is shown as white.", self._set_white)
        self.level = self._control(
            "Level", "The value on the surface.", lambda level: model.change(level=level)
        )
        self._pages = {
            "composite": column(
                self.editor,
                row(QLabel("Point"), self.value, self.opacity, self.colour),
                self.centre,
                spacing=6,
            ),
            "maximum": column(self.black, self.white, spacing=6),
            "isosurface": column(self.level),
        }
        fill_column(self, *self._pages.values())

        self.editor.edited.connect(lambda transfer: model.change(transfer=transfer))
        self.editor.selection_changed.connect(self._show_point)
        self.value.valueChanged.connect(self._type_value)
        self.opacity.valueChanged.connect(lambda percent: self.editor.change_selected(opacity=percent / 100))
        self.show_appearance(model.settings)
        self.editor.fit_axis()

    def show_appearance(self, look: Appearance) -> None:
        for mode, page in self._pages.items():
            page.setVisible(mode == look.mode)
        self.editor.set_transfer(look.transfer)
        values = (sum(look.transfer.span) / 2, *look.window, look.level)
        for control, value in zip((self.centre, self.black, self.white, self.level), values, strict=True):
            control.set_value(self._rounded(value))

    def _rounded(self, value: float) -> float:
        return round(value, max(self._decimals, 0)) + 0.0

    def _control(self, label: str, help: str, change: Callable[[float], object]) -> NumberControl:
        number = Number(
            label=label, help=help, unit=self._unit, limits=self._limits, useful=self._summary.busy_range
        )
        control = NumberControl(number, fine=True)
        control.changed.connect(change)
        return control

    def _show_point(self) -> None:
        point = self._model.settings.transfer.points[self.editor.selected]
        with QSignalBlocker(self.value), QSignalBlocker(self.opacity):
            self.value.setValue(self._rounded(point.value))
            self.opacity.setValue(100 * point.opacity)
        swatch = QPixmap(32, 32)
        swatch.fill(QColor.fromRgbF(*point.colour))
        self.colour.setIcon(swatch)

    def _type_value(self, value: float) -> None:
        self.editor.change_selected(value=value)
        self._show_point()  # A neighbour may have held it where it was.
        self.editor.fit_axis()

    def _shift_to(self, centre: float) -> None:
        transfer = self._model.settings.transfer
        self._model.change(transfer=transfer.moved(centre - sum(transfer.span) / 2))

    def _set_black(self, black: float) -> None:
        self._model.change(window=(black, max(black, self._model.settings.window[1])))

    def _set_white(self, white: float) -> None:
        self._model.change(window=(min(white, self._model.settings.window[0]), white))
