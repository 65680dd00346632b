"""The page of controls for the 3D view."""

import functools
import math
from collections.abc import Callable
from dataclasses import replace

from PySide6.QtCore import QSignalBlocker
from PySide6.QtGui import QColor, QPixmap
from PySide6.QtWidgets import QGridLayout, QLabel, QToolButton, QWidget

from echolume.app.theme import styled
from echolume.app.volume.raycast.transfer_editor import TransferEditor
from echolume.app.volume.raycast.view import RaycastView
from echolume.app.widgets.focus import focus_by_tab, ignore_wheel_unless_focused
from echolume.app.widgets.layout import column, fill_column, fill_row
from echolume.app.widgets.number_box import NumberBox
from echolume.app.widgets.panels import Expander, ScrollPanel
from echolume.app.widgets.range_slider import RangeSlider
from echolume.app.widgets.settings_form import ChoiceControl, NumberControl, SettingsForm, SettingsModel
from echolume.app.widgets.slider import Slider
from echolume.parameters import Choice, Number, parameters_of
from echolume.volume_view.appearance import MODES, Appearance, ClipPlane, Lighting
from echolume.volume_view.presets import fit_preset, matching_preset, preset_labels
from echolume.volume_view.summary import VolumeSummary
from echolume.volume_view.unit_space import WHOLE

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


_POSITIONS = 500
_AXES = {"x": (1.0, 0.0, 0.0), "y": (0.0, 1.0, 0.0), "z": (0.0, 0.0, 1.0)}


class Cutting(QWidget):
    """Made anew for each volume."""

    def __init__(self, view: RaycastView, summary: VolumeSummary) -> None:
        super().__init__()
        self._view, self._model, self._stage = view, view.appearance, summary.stage
        layout = QGridLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        self.uncrop = styled(
            button("Reset", "Show the whole volume", lambda: self._model.change(crop=WHOLE)), ""
        )
        layout.addWidget(row(styled(QLabel("CROP"), "heading"), self.uncrop), 0, 0, 1, 3)
        self.crops = [
            RangeSlider("Crop from {} to {}".format(*summary.stage.ends_of(axis))) for axis in range(3)
        ]
        for axis, slider in enumerate(self.crops):
            ends = summary.stage.ends_of(axis)
            slider.setRange(0, summary.header.shape[2 - axis])
            slider.setToolTip(
                "<p>Drag an end to crop, or the middle to move the box. "
                "Left and Right move the first end, Up and Down the second.</p>"
            )
            slider.setObjectName("range")
            slider.barColor = "#3b86a3"
            slider.valueChanged.connect(functools.partial(self._crop, axis))
            ignore_wheel_unless_focused(slider)
            for place, part in enumerate((QLabel(ends[0]), slider, QLabel(ends[1]))):
                layout.addWidget(styled(part, "quiet") if part is not slider else part, axis + 1, place)

        names = (
            ("Sagittal", "Coronal", "Axial")
            if summary.header.oriented
            else ("Across X", "Across Y", "Across Z")
        )
        options = {"off": "Off", **dict(zip(_AXES, names, strict=True)), "oblique": "Oblique"}
        tip = "Cuts away the half that faces you. An oblique plane lies as the screen does when it is chosen."
        self.plane = ChoiceControl(Choice(label="Clip plane", help=tip, options=options))
        self.position = Slider("Clip plane's depth")
        self.position.setRange(0, _POSITIONS)
        self.position.setPageStep(_POSITIONS // 20)
        self.position.setToolTip("How much the plane cuts away")
        ignore_wheel_unless_focused(self.position)
        self.flip = button(
            "Flip", "Keep the other side", lambda: self._set(self._model.settings.clip.flipped())
        )
        self.face = button(
            "Face Me", "Turn the plane to lie as the screen does", lambda: self._choose("oblique")
        )
        self._placing = row(self.position, self.flip, self.face)
        layout.setRowMinimumHeight(4, 4)
        layout.addWidget(self.plane, 5, 0, 1, 3)
        layout.addWidget(self._placing, 6, 0, 1, 3)
        self.plane.changed.connect(self._choose)
        self.position.valueChanged.connect(self._slide)
        self.show_appearance(self._model.settings)

    def show_appearance(self, look: Appearance) -> None:
        self.uncrop.setEnabled(look.crop != WHOLE)
        for slider, shares in zip(self.crops, look.crop, strict=True):
            with QSignalBlocker(slider):
                slider.setValue(tuple(round(share * slider.maximum()) for share in shares))
            slider.update()
        self._placing.setVisible(look.clip is not None)
        if look.clip is None:
            self.plane.set_value("off")
            return
        unsigned = tuple(map(abs, look.clip.normal))
        self.plane.set_value(next((name for name, axis in _AXES.items() if axis == unsigned), "oblique"))
        with QSignalBlocker(self.position):
            share = look.clip.offset / self._stage.reach_along(look.clip.normal)
            self.position.setValue(round((1 - share) / 2 * _POSITIONS))

    def _crop(self, axis: int, voxels: tuple[int, int]) -> None:
        crop, count = list(self._model.settings.crop), self.crops[axis].maximum()
        crop[axis] = (voxels[0] / count, voxels[1] / count)
        self._model.change(crop=tuple(crop))

    def _choose(self, name: str) -> None:
        camera = self._view.camera.settings
        self._set(None if name == "off" else ClipPlane.facing(camera, _AXES.get(name, camera.back)))

    def _slide(self, position: int) -> None:
        clip = self._model.settings.clip
        self._set(
            replace(clip, offset=(1 - 2 * position / _POSITIONS) * self._stage.reach_along(clip.normal))
        )

    def _set(self, clip: ClipPlane | None) -> None:
        self._model.change(clip=clip)


_MODE = Choice(
    label="Show as",
    help="A shaded volume gives each value a colour and an opacity. Maximum intensity shows the brightest "
    "value along each line of sight. An isosurface is where the value reaches a level.",
    options=MODES,
)
_PRESET = Choice(
    label="Preset",
    help="The CT presets are in Hounsfield units where the volume is. Otherwise a preset is fitted to the "
    "volume's histogram.",
    options=preset_labels(),
)


class AppearancePanel(ScrollPanel):
    def __init__(self, view: RaycastView) -> None:
        super().__init__()
        self._view = view
        self.mode, self.preset = ChoiceControl(_MODE), ChoiceControl(_PRESET)
        self.preset.box.setPlaceholderText("Custom")
        for choice in (self.mode, self.preset):
            choice.box.setFixedWidth(self.fontMetrics().horizontalAdvance(MODES["maximum"]) + 40)
        self.pages: ModePages | None = None
        self.cutting: Cutting | None = None
        self.lighting = SettingsForm(view.lighting, parameters_of(Lighting))
        self.lighting_fold = Expander("Lighting", "How surfaces are lit", self.lighting)
        for part in (self.mode, self.preset, self.lighting_fold, self.lighting):
            self.column.addWidget(part)
        self.column.addStretch()

        self.mode.changed.connect(lambda mode: view.appearance.change(mode=mode))
        self.preset.changed.connect(self._apply_preset)
        view.volume_changed.connect(self._rebuild)
        view.appearance.changed.connect(self._refresh)
        self._rebuild()

    def _rebuild(self) -> None:
        view = self._view
        self.setEnabled(view.summary is not None)
        if view.summary is None:
            return
        for part in (self.pages, self.cutting):
            if part is not None:
                part.hide()
                part.deleteLater()
        self.pages, self.cutting = ModePages(view.appearance, view.summary), Cutting(view, view.summary)
        self.column.insertWidget(2, self.pages)
        self.column.insertWidget(3, self.cutting)
        self._refresh()
        self.widen()

    def _refresh(self) -> None:
        summary, look = self._view.summary, self._view.appearance.settings
        if summary and self.pages and self.cutting:
            self.mode.set_value(look.mode)
            self.preset.set_value(matching_preset(look, summary))
            self.preset.setVisible(look.mode != "maximum")
            for part in (self.lighting_fold, self.lighting):
                part.setEnabled(look.mode != "maximum")
            self.pages.show_appearance(look)
            self.cutting.show_appearance(look)

    def _apply_preset(self, name: str) -> None:
        if self._view.summary and self.pages:
            transfer, level = fit_preset(name, self._view.summary)
            self._view.appearance.change(transfer=transfer, level=level)
            self.pages.editor.fit_axis()
