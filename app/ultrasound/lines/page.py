"""The controls that turn raw lines into a picture."""

import math

from PySide6.QtGui import QAction
from PySide6.QtWidgets import QToolButton

from echolume.app.theme import styled
from echolume.app.ultrasound.lines.opening import describe
from echolume.app.widgets.actions import action_button
from echolume.app.widgets.focus import focus_by_tab
from echolume.app.widgets.layout import heading, note, row
from echolume.app.widgets.panels import Page
from echolume.app.widgets.settings_form import SettingsForm, SettingsModel
from echolume.scanlines.converter import BmodeConverter
from echolume.scanlines.settings import BmodeSettings

_GROUPS = (("gain", "dynamic_range", "compression"), ("depth_gain", "near_gain", "middle_gain", "far_gain"))


def _describe_scan(converter: BmodeConverter) -> str:
    scan = converter.scan
    depth = f"{scan.start + scan.samples * scan.sample_step:.3g} mm deep"
    if scan.is_fan:
        shape = f"Convex, radius {scan.radius:.3g} mm" if scan.radius else "Sector"
        text = f"{shape}, {math.degrees(scan.line_step * (scan.lines - 1)):.3g}°, {depth}."
    else:
        text = f"Linear, {scan.lines * scan.line_step:.3g} mm wide, {depth}."
    if not scan.calibrated:
        return f"{text}\nThe width is assumed, so the picture has no scale."
    sides = dict.fromkeys(f"{side:.3g}" for side in converter.grid.spacing[::-1])
    return f"{text}\nPixels of {' × '.join(sides)} mm."


class BmodePage(Page):
    def __init__(self, model: SettingsModel[BmodeSettings], geometry: QAction) -> None:
        super().__init__()
        forms = [SettingsForm(model, names) for names in _GROUPS]
        self.controls = {name: control for form in forms for name, control in form.controls.items()}
        self.reset = focus_by_tab(QToolButton())
        self.reset.setText("Reset")
        self.reset.setToolTip("Go back to the usual gain, dynamic range and compression")
        self.reset.clicked.connect(lambda: model.set_settings(BmodeSettings()))
        self.summary = note()
        echoes, depth = forms
        groups = (
            (row(heading("ECHOES"), self.reset), echoes),
            (heading("DEPTH"), depth),
            (row(heading("SCAN"), styled(action_button(geometry), "outlined")), self.summary),
        )
        self.fill(groups, growing=())
        for form in forms:
            form.entered.connect(self.entered)

    def describe(self, converter: BmodeConverter) -> None:
        self.summary.setText(f"{describe(converter.lines)}\n{_describe_scan(converter)}")
        self.controls["compression"].setEnabled(converter.compression != "none")
        self.controls["dynamic_range"].setEnabled(converter.compression != "root")
