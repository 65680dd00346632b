"""The filter's and the display's controls."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame, QHBoxLayout, QLabel, QScrollArea, QToolButton, QVBoxLayout

from echolume.app.ultrasound.display import Tone
from echolume.app.widgets.settings_form import ChoiceControl, SettingsForm, SettingsModel
from echolume.app.widgets.traits import focus_by_tab, styled
from echolume.parameters import Choice, parameters_of
from echolume.speckle.settings import SpeckleSettings, matching_preset, preset_names

_FILTER_FIELDS = ("iterations", "step", "threshold", "window", "blend", "diffusivity", "smoothing")


class SidePanel(QScrollArea):
    def __init__(self, settings: SpeckleSettings) -> None:
        super().__init__(widgetResizable=True)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.preset = ChoiceControl(
            Choice(
                label="Preset",
                help="Balanced leaves some texture, as tissue is usually read. Classic is the plain filter.",
                options={name: name.capitalize() for name in preset_names()},
            )
        )
        self.preset.box.setPlaceholderText("Custom")
        self.filter, self.tone = SettingsModel(self, settings), SettingsModel(self, Tone())
        self.forms = (SettingsForm(self.filter, _FILTER_FIELDS), SettingsForm(self.tone, parameters_of(Tone)))
        self.controls = {name: control for form in self.forms for name, control in form.controls.items()}
        self.reset_tone = focus_by_tab(QToolButton())
        self.reset_tone.setText("Reset")
        self.reset_tone.setToolTip("Show the picture's own greys")

        display = QHBoxLayout()
        display.addWidget(styled(QLabel("DISPLAY"), "heading"), 1)
        display.addWidget(self.reset_tone)
        content = styled(QFrame(), "panel")
        layout = QVBoxLayout(content)
        layout.setContentsMargins(14, 12, 14, 8)
        layout.setSpacing(8)
        layout.addWidget(styled(QLabel("SPECKLE FILTER"), "heading"))
        layout.addWidget(self.preset)
        layout.addWidget(self.forms[0])
        layout.addSpacing(6)
        layout.addLayout(display)
        layout.addWidget(self.forms[1])
        layout.addStretch()
        self.setWidget(content)
        self.setMinimumWidth(content.minimumSizeHint().width() + self.verticalScrollBar().sizeHint().width())

        self.preset.changed.connect(lambda name: self.filter.set_settings(SpeckleSettings.from_preset(name)))
        self.filter.changed.connect(self._name_preset)
        self.reset_tone.clicked.connect(lambda: self.tone.set_settings(Tone()))
        self._name_preset(settings)

    def _name_preset(self, settings: SpeckleSettings) -> None:
        self.preset.set_value(matching_preset(settings))
