"""The page of controls for the 3D view."""

from echolume.app.volume.raycast.cutting import Cutting
from echolume.app.volume.raycast.mode_pages import ModePages
from echolume.app.volume.raycast.view import RaycastView
from echolume.app.widgets.panels import Expander, ScrollPanel
from echolume.app.widgets.settings_form import ChoiceControl, SettingsForm
from echolume.parameters import Choice, parameters_of
from echolume.volume_view.appearance import MODES, Lighting
from echolume.volume_view.presets import fit_preset, matching_preset, preset_labels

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
