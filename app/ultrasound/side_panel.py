"""The filter's and the display's controls."""

from PySide6.QtGui import QAction
from PySide6.QtWidgets import QHBoxLayout, QLabel, QToolButton

from echolume.app.ultrasound.display import Tone
from echolume.app.widgets.actions import action_button
from echolume.app.widgets.fold import Fold
from echolume.app.widgets.scroll_panel import ScrollPanel
from echolume.app.widgets.settings_form import ChoiceControl, SettingsForm, SettingsModel
from echolume.app.widgets.traits import focus_by_tab, styled
from echolume.parameters import Choice, parameters_of
from echolume.speckle.settings import SpeckleSettings, matching_preset, preset_names, with_preset

_ADVANCED = (
    *("iterations", "step", "threshold", "window", "blend", "fill"),
    *("scale", "diffusivity", "smoothing", "conductance"),
)
_PRESET = Choice(
    label="Preset",
    help="Light, balanced and strong leave some texture, as tissue is usually read. Flat is for "
    "segmentation. Classic is the plain filter, with fixed settings and no mask.",
    options={name: name.capitalize() for name in preset_names()},
)


def _button(text: str, tip: str) -> QToolButton:
    button = focus_by_tab(QToolButton())
    button.setText(text)
    button.setToolTip(tip)
    return button


class SidePanel(ScrollPanel):
    def __init__(self, settings: SpeckleSettings) -> None:
        super().__init__()
        self.filter, self.tone = SettingsModel(self, settings), SettingsModel(self, Tone())
        self.preset = ChoiceControl(_PRESET)
        self.preset.box.setPlaceholderText("Custom")
        groups = (("strength",), ("persistence", "mask"), _ADVANCED)
        self.forms = (
            *(SettingsForm(self.filter, names) for names in groups),
            SettingsForm(self.tone, parameters_of(Tone)),
        )
        self.controls = {name: control for form in self.forms for name, control in form.controls.items()}
        self.controls["mask"].box.setPlaceholderText("Drawn")  # type: ignore[union-attr]
        self.advanced = Fold("Advanced", "The diffusion's own settings", self.forms[2])
        self.reset_tone = _button("Reset", "Show the picture's own greys")
        self._mask_buttons = QHBoxLayout()
        self._lay_out()

        self.preset.changed.connect(
            lambda name: self.filter.set_settings(with_preset(self.filter.settings, name))
        )
        self.filter.changed.connect(self._name_preset)
        self.reset_tone.clicked.connect(lambda: self.tone.set_settings(Tone()))
        self._name_preset(settings)

    def add_mask_actions(self, *actions: QAction) -> None:
        for action in actions:
            self._mask_buttons.addWidget(styled(action_button(action), "outlined"))

    def _lay_out(self) -> None:
        strength, tissue, advanced, tone = self.forms
        self._mask_buttons.addStretch()
        display = QHBoxLayout()
        display.addWidget(styled(QLabel("DISPLAY"), "heading"), 1)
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

    def _name_preset(self, settings: SpeckleSettings) -> None:
        self.preset.set_value(matching_preset(settings))
