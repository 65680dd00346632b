"""The controls of the crop box and the clip plane."""

import functools
from dataclasses import replace

from PySide6.QtCore import QSignalBlocker
from PySide6.QtWidgets import QGridLayout, QLabel, QWidget

from echolume.app.theme import styled
from echolume.app.volume.raycast.mode_pages import button, row
from echolume.app.volume.raycast.view import RaycastView
from echolume.app.widgets.focus import ignore_wheel_unless_focused
from echolume.app.widgets.range_slider import RangeSlider
from echolume.app.widgets.settings_form import ChoiceControl
from echolume.app.widgets.slider import Slider
from echolume.parameters import Choice
from echolume.volume_view.appearance import Appearance, ClipPlane
from echolume.volume_view.stage import WHOLE
from echolume.volume_view.summary import VolumeSummary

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
