"""The page of controls for the 3D view."""

import functools
import math
from collections.abc import Callable

from PySide6.QtCore import QSignalBlocker
from PySide6.QtGui import QColor, QPixmap, QShowEvent
from PySide6.QtWidgets import QGridLayout, QLabel, QToolButton, QWidget

from echolume.app.theme import styled
from echolume.app.volume.raycast.transfer_editor import TransferEditor
from echolume.app.volume.raycast.view import RaycastView
from echolume.app.widgets.focus import focus_by_tab, ignore_wheel_unless_focused
from echolume.app.widgets.layout import column, fill_column, heading, row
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
_POSITIONS = 500
_CROP_TIP = """<p>Drag an end to crop, or the middle to move the box.
Left and Right move the first end, Up and Down the second.</p>"""
_AXES = {"x": (1.0, 0.0, 0.0), "y": (0.0, 1.0, 0.0), "z": (0.0, 0.0, 1.0)}
_MODE = Choice(
    label="Show as",
    help="A shaded volume gives each value a colour and an opacity. Maximum intensity shows the brightest "
    "value along each line of sight. An isosurface is where the value reaches a level.",
    options=MODES,
)
_PRESET = Choice(
    label="Preset",
    help="The CT presets use Hounsfield units if the volume is in them. Otherwise a preset is fitted to the "
    "volume's histogram.",
    options=preset_labels(),
)


def _button(text: str, tip: str, run: Callable[[], object]) -> QToolButton:
    button = styled(focus_by_tab(QToolButton()), "outlined")
    button.setText(text)
    button.setToolTip(tip)
    button.clicked.connect(lambda: run())
    return button


class ModePages(QWidget):
    """The controls of each drawing mode, in the volume's own units. They are rebuilt for each volume."""

    def __init__(self, model: SettingsModel[Appearance], summary: VolumeSummary) -> None:
        super().__init__()
        self._model = model
        self._summary = summary
        low, high = summary.shown_range
        self._limits = low - _FAR * (high - low), high + _FAR * (high - low)
        self._unit = "HU" if summary.hounsfield else ""
        self._decimals = 2 - math.floor(math.log10(summary.slider_range[1] - summary.slider_range[0]) - 0.3)

        self.editor = TransferEditor(summary, model.settings.transfer)
        self.value = NumberBox(7)
        self.opacity = NumberBox(3)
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
        self.colour = _button("", "The selected point's colour", self.editor.choose_colour)
        self.colour.setAccessibleName("The point's colour")
        self.centre = self._control("Centre", "Shifts the whole transfer function.", self._shift_to)
        self.black = self._control("Black", "The value that is shown as black.", self._set_black)
        self.white = self._control("White", "The value that is shown as white.", self._set_white)
        self.level = self._control("Level", "The value on the surface.", lambda v: model.change(level=v))
        point = row("Point", self.value, self.opacity, self.colour)
        self._pages = {
            "composite": column(self.editor, point, self.centre, spacing=6),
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

    def show_appearance(self, appearance: Appearance) -> None:
        for mode, page in self._pages.items():
            page.setVisible(mode == appearance.mode)
        self.editor.set_transfer(appearance.transfer)
        values = (sum(appearance.transfer.span) / 2, *appearance.window, appearance.level)
        for control, value in zip((self.centre, self.black, self.white, self.level), values, strict=True):
            control.set_value(self._rounded(value))

    def _rounded(self, value: float) -> float:
        return round(value, max(self._decimals, 0)) + 0.0

    def _control(self, label: str, help: str, change: Callable[[float], object]) -> NumberControl:
        useful = self._summary.slider_range
        number = Number(label=label, help=help, unit=self._unit, limits=self._limits, useful=useful)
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
        self._show_point()  # A neighbouring point may have limited the move.
        self.editor.fit_axis()

    def _shift_to(self, centre: float) -> None:
        transfer = self._model.settings.transfer
        self._model.change(transfer=transfer.moved(centre - sum(transfer.span) / 2))

    def _set_black(self, black: float) -> None:
        self._model.change(window=(black, max(black, self._model.settings.window[1])))

    def _set_white(self, white: float) -> None:
        self._model.change(window=(min(white, self._model.settings.window[0]), white))


class CropControls(QWidget):
    """The controls of the crop box and the clip plane. They are rebuilt for each volume."""

    def __init__(self, view: RaycastView, summary: VolumeSummary) -> None:
        super().__init__()
        self._view = view
        self._model = view.appearance
        self._space = summary.space
        layout = QGridLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        self.uncrop = _button("Reset", "Show the whole volume", lambda: self._model.change(crop=WHOLE))
        self.uncrop.setObjectName("")  # No outline.
        layout.addWidget(row(heading("CROP"), self.uncrop), 0, 0, 1, 3)
        self.crops: list[RangeSlider] = []
        for axis in range(3):
            first, last = summary.space.ends_of(axis)
            slider = styled(RangeSlider(f"Crop from {first} to {last}"), "range")
            slider.setRange(0, summary.header.shape[2 - axis])
            slider.setToolTip(_CROP_TIP)
            slider.barColor = "#3b86a3"
            slider.valueChanged.connect(functools.partial(self._crop, axis))
            ignore_wheel_unless_focused(slider)
            self.crops.append(slider)
            parts = (styled(QLabel(first), "quiet"), slider, styled(QLabel(last), "quiet"))
            for index, part in enumerate(parts):
                layout.addWidget(part, axis + 1, index)

        oriented = summary.header.oriented
        names = ("Sagittal", "Coronal", "Axial") if oriented else ("Across X", "Across Y", "Across Z")
        options = {"off": "Off", **dict(zip(_AXES, names, strict=True)), "oblique": "Oblique"}
        tip = "Cuts away the half that faces you. An oblique plane starts parallel to the screen."
        self.plane = ChoiceControl(Choice(label="Clip plane", help=tip, options=options))
        self.position = Slider("Clip plane's depth")
        self.position.setRange(0, _POSITIONS)
        self.position.setPageStep(_POSITIONS // 20)
        self.position.setToolTip("How much the plane cuts away")
        ignore_wheel_unless_focused(self.position)
        self.flip = _button("Flip", "Keep the other side", self._flip)
        face = _button("Face Me", "Turn the plane parallel to the screen", lambda: self._choose("oblique"))
        self._plane_row = row(self.position, self.flip, face)
        layout.setRowMinimumHeight(4, 4)
        layout.addWidget(self.plane, 5, 0, 1, 3)
        layout.addWidget(self._plane_row, 6, 0, 1, 3)
        self.plane.changed.connect(self._choose)
        self.position.valueChanged.connect(self._slide)
        self.show_appearance(self._model.settings)

    def show_appearance(self, appearance: Appearance) -> None:
        self.uncrop.setEnabled(appearance.crop != WHOLE)
        for slider, fractions in zip(self.crops, appearance.crop, strict=True):
            with QSignalBlocker(slider):
                slider.setValue(tuple(round(fraction * slider.maximum()) for fraction in fractions))
            slider.update()
        self._plane_row.setVisible(appearance.clip is not None)
        if appearance.clip is None:
            self.plane.set_value("off")
            return
        unsigned = tuple(map(abs, appearance.clip.normal))
        self.plane.set_value(next((name for name, axis in _AXES.items() if axis == unsigned), "oblique"))
        with QSignalBlocker(self.position):
            fraction = appearance.clip.offset / self._space.extent_along(appearance.clip.normal)
            self.position.setValue(round((1 - fraction) / 2 * _POSITIONS))

    def _crop(self, axis: int, voxels: tuple[int, int]) -> None:
        crop = list(self._model.settings.crop)
        count = self.crops[axis].maximum()
        crop[axis] = (voxels[0] / count, voxels[1] / count)
        self._model.change(crop=tuple(crop))

    def _choose(self, name: str) -> None:
        camera = self._view.camera.settings
        clip = None if name == "off" else ClipPlane.facing(camera, _AXES.get(name, camera.back))
        self._model.change(clip=clip)

    def _flip(self) -> None:
        if clip := self._model.settings.clip:
            self._model.change(clip=clip.flipped())

    def _slide(self, position: int) -> None:
        if clip := self._model.settings.clip:
            offset = (1 - 2 * position / _POSITIONS) * self._space.extent_along(clip.normal)
            self._model.change(clip=ClipPlane(clip.normal, offset))


class AppearancePanel(ScrollPanel):
    def __init__(self, view: RaycastView) -> None:
        super().__init__()
        self._view = view
        self.mode = ChoiceControl(_MODE)
        self.preset = ChoiceControl(_PRESET)
        self.preset.box.setPlaceholderText("Custom")
        for choice in (self.mode, self.preset):
            choice.box.setFixedWidth(self.fontMetrics().horizontalAdvance(MODES["maximum"]) + 40)
        self.pages: ModePages | None = None
        self.crop_controls: CropControls | None = None
        self.lighting = SettingsForm(view.lighting, parameters_of(Lighting))
        self.lighting_expander = Expander("Lighting", "How surfaces are lit", self.lighting)
        for part in (self.mode, self.preset, self.lighting_expander, self.lighting):
            self.column.addWidget(part)
        self.column.addStretch()

        self.mode.changed.connect(lambda mode: view.appearance.change(mode=mode))
        self.preset.changed.connect(self._apply_preset)
        view.volume_changed.connect(self._follow_volume)
        view.appearance.changed.connect(self._refresh)
        self._follow_volume()

    def showEvent(self, event: QShowEvent) -> None:
        self._build()
        super().showEvent(event)

    def _follow_volume(self) -> None:
        self.setEnabled(self._view.summary is not None)
        for part in (self.pages, self.crop_controls):
            if part is not None:
                part.hide()
                part.deleteLater()
        self.pages = self.crop_controls = None
        if self.isVisible():  # Otherwise the controls wait, so that a volume opens sooner.
            self._build()

    def _build(self) -> None:
        if self._view.summary is None or self.pages is not None:
            return
        self.pages = ModePages(self._view.appearance, self._view.summary)
        self.crop_controls = CropControls(self._view, self._view.summary)
        for place, part in enumerate((self.pages, self.crop_controls), 2):
            self.column.insertWidget(place, part)
            part.show()  # The layout would do it only after the page was painted without them.
        self._refresh()
        self.widen()

    def _refresh(self) -> None:
        summary = self._view.summary
        appearance = self._view.appearance.settings
        if summary and self.pages and self.crop_controls:
            self.mode.set_value(appearance.mode)
            self.preset.set_value(matching_preset(appearance, summary))
            self.preset.setVisible(appearance.mode != "maximum")
            for part in (self.lighting_expander, self.lighting):
                part.setEnabled(appearance.mode != "maximum")
            self.pages.show_appearance(appearance)
            self.crop_controls.show_appearance(appearance)

    def _apply_preset(self, name: str) -> None:
        if self._view.summary and self.pages:
            transfer, level = fit_preset(name, self._view.summary)
            self._view.appearance.change(transfer=transfer, level=level)
            self.pages.editor.fit_axis()
