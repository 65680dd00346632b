"""The filter's and the display's controls, and keeping the filter's settings between runs."""

import json

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QHBoxLayout, QToolButton, QVBoxLayout

from echolume.app.preferences import Preferences
from echolume.app.theme import styled
from echolume.app.ultrasound.image_view import Tone
from echolume.app.widgets.actions import action_button
from echolume.app.widgets.focus import focus_by_tab
from echolume.app.widgets.layout import heading
from echolume.app.widgets.panels import Expander, ScrollPanel
from echolume.app.widgets.settings_form import ChoiceControl, SettingsForm, SettingsModel
from echolume.errors import InputError
from echolume.parameters import Choice, parameters_of
from echolume.speckle.settings import (
    SpeckleSettings,
    matching_preset,
    newest_weights,
    preset_names,
    with_preset,
)
from echolume.speckle.settings_file import settings_from_json, settings_to_json

_ADVANCED = (
    *("blend", "sharpen", "iterations", "step", "threshold", "window", "fill"),
    *("scale", "diffusivity", "smoothing", "conductance"),
)
_PRESET = Choice(
    label="Preset",
    help="Natural is for reading, and Clean is closest to the true tissue. The others use the gradient "
    "method, which is quicker on a CPU.",
    options={name: name.capitalize() for name in preset_names()},
)
_PRESET_TIPS = {
    "natural": "For reading: sharp, with some of the texture kept",
    "clean": "Closest to the true tissue, with no texture left",
    "light": "Balanced, with less smoothing",
    "balanced": "For reading where the CPU is too slow for Natural",
    "strong": "Balanced, with more smoothing",
    "flat": "Even regions with hard edges, for segmentation",
    "classic": "The plain filter, with fixed settings and no mask",
}
_METHOD_DEFAULTS = ("natural", "balanced")  # Where each method starts from.
_KEPT_ACROSS_METHODS = ("strength", "persistence", "mask", "value_range")
FIRST_PRESET = "natural"
_KEY = "ultrasound/filter"
_UNUSABLE = f"The filter’s last settings could not be used, so it starts with the {FIRST_PRESET} preset."


class SidePanel(ScrollPanel):
    def __init__(self, settings: SpeckleSettings) -> None:
        super().__init__()
        self.filter = SettingsModel(self, settings)
        self.tone = SettingsModel(self, Tone())
        self.preset = ChoiceControl(_PRESET)
        self.preset.box.setPlaceholderText("Custom")
        for row, name in enumerate(_PRESET.options):
            self.preset.box.setItemData(row, _PRESET_TIPS[name], Qt.ItemDataRole.ToolTipRole)
        methods = parameters_of(SpeckleSettings)["method"]
        assert isinstance(methods, Choice)
        self.method = ChoiceControl(methods)
        self._last_used = {each.method: each for each in map(SpeckleSettings.from_preset, _METHOD_DEFAULTS)}
        groups = (("strength",), ("persistence", "mask"), _ADVANCED)
        self.forms = (
            *(SettingsForm(self.filter, names) for names in groups),
            SettingsForm(self.tone, parameters_of(Tone)),
        )
        self.controls = {name: control for form in self.forms for name, control in form.controls.items()}
        self.controls["mask"].box.setPlaceholderText("Drawn")  # type: ignore[union-attr]
        self.advanced = Expander("Advanced", "The method, and its own settings", self.forms[2])
        self.reset_tone = focus_by_tab(QToolButton())
        self.reset_tone.setText("Reset")
        self.reset_tone.setToolTip("Show the picture's own greys")
        self._mask_buttons = QHBoxLayout()
        self._lay_out()

        self.preset.changed.connect(self._choose_preset)
        self.method.changed.connect(self._change_method)
        self.filter.changed.connect(self._show)
        self.reset_tone.clicked.connect(lambda: self.tone.set_settings(Tone()))
        self._show(settings)

    def add_mask_actions(self, *actions: QAction) -> None:
        for action in actions:
            self._mask_buttons.addWidget(styled(action_button(action), "outlined"))

    def _lay_out(self) -> None:
        strength, tissue, advanced, tone = self.forms
        rows = advanced.layout()
        assert isinstance(rows, QVBoxLayout)
        rows.insertWidget(0, self.method)
        self._mask_buttons.addStretch()
        display = QHBoxLayout()
        display.addWidget(heading("DISPLAY"), 1)
        display.addWidget(self.reset_tone)
        layout = self.column
        for part in (strength, self.preset, tissue):
            layout.addWidget(part)
        layout.addLayout(self._mask_buttons)
        layout.addWidget(self.advanced)
        layout.addWidget(advanced)
        layout.addSpacing(6)
        layout.addLayout(display)
        layout.addWidget(tone)
        layout.addStretch()
        self.widen()

    def _choose_preset(self, name: str) -> None:
        self.filter.set_settings(with_preset(self.filter.settings, name))

    def _change_method(self, method: str) -> None:
        """Switch to a method's last settings, because each method needs its own Blend and Sharpen."""
        kept = {name: getattr(self.filter.settings, name) for name in _KEPT_ACROSS_METHODS}
        self.filter.set_settings(self._last_used[method].changed(**kept))

    def _show(self, settings: SpeckleSettings) -> None:
        self._last_used[settings.method] = settings
        self.preset.set_value(matching_preset(settings))
        self.method.set_value(settings.method)
        for name in _ADVANCED:
            self.controls[name].setVisible(settings.uses(name))


def _for_any_file(settings: SpeckleSettings) -> SpeckleSettings:
    """Drop a drawn mask and a value range, which belong to the file that they were made for."""
    mask = settings.mask if isinstance(settings.mask, str) else "auto"
    return settings.changed(mask=mask, value_range=None)


def store_last_settings(preferences: Preferences, settings: SpeckleSettings) -> None:
    """Store the settings. A preset is stored by name and the newest weights by none, to follow updates."""
    settings = _for_any_file(settings)
    document = json.loads(settings_to_json(settings))
    if preset := matching_preset(settings):
        document["preset"] = preset
        document["settings"] = {"mask": settings.mask, "persistence": settings.persistence}
    elif settings.weights == newest_weights():
        del document["settings"]["weights"]
    preferences.set(_KEY, json.dumps(document))


def load_last_settings(preferences: Preferences) -> SpeckleSettings:
    if text := preferences.get(_KEY, ""):
        try:
            return _for_any_file(settings_from_json(text))
        except InputError:
            preferences.report_damage(_KEY, _UNUSABLE)
    return SpeckleSettings.from_preset(FIRST_PRESET)
