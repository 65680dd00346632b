"""The Spectrum tab's commands, which its menus, buttons and shortcuts share."""

import functools

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction, QColor, QIcon, QPainter, QPixmap
from PySide6.QtWidgets import QMenu, QWidget

from echolume.app.spectrum.calibrator import Calibrator
from echolume.app.spectrum.edit_actions import EditCommands
from echolume.app.spectrum.form_dialog import FormDialog, number_in
from echolume.app.spectrum.opening import Opening
from echolume.app.spectrum.saving import Saving
from echolume.app.spectrum.view import CURVES, SCREEN, View
from echolume.app.theme import icon
from echolume.app.widgets.actions import fill_menu, make_action, make_exclusive, make_switch
from echolume.app.widgets.zoom import ZoomCommands
from echolume.errors import InputError
from echolume.spectrum.calibration import Draft
from echolume.spectrum.settings import UnfoldSettings

_MOST_STEPPED_ITERATIONS = 1_000_000


def _swatch(name: str) -> QIcon:
    swatch = QIcon()
    for state, colour in ((QIcon.State.On, getattr(SCREEN, name)), (QIcon.State.Off, "#262c34")):
        picture = QPixmap(32, 32)
        picture.fill(Qt.GlobalColor.transparent)
        with QPainter(picture) as painter:
            painter.fillRect(2, 14, 28, 6, QColor(colour))
        swatch.addPixmap(picture, QIcon.Mode.Normal, state)
    return swatch


class Commands:
    def __init__(
        self,
        owner: QWidget,
        view: View,
        calibrator: Calibrator,
        opening: Opening,
        saving: Saving,
        edits: EditCommands,
    ) -> None:
        self.edits = edits
        self._owner = owner
        session = self._session = view.session
        self._view = view
        self._calibrator = calibrator
        action = functools.partial(make_action, owner)
        switch = functools.partial(make_switch, owner)
        restyle = view.restyle
        self.log = action(
            "Lo&g", lambda: restyle(log_scale=True, net=False), "G", tip="A logarithmic axis of counts"
        )
        self.linear = action(
            "&Linear", lambda: restyle(log_scale=False, net=False), "Shift+G", tip="A linear axis of counts"
        )
        tip = "The counts less the overlay, or else less the background, on a linear axis"
        self.net = action("&Net", lambda: restyle(net=True), "Ctrl+Shift+G", tip=tip)
        tip = "Energy, once there is a calibration"
        self.energy = action("&keV", lambda: restyle(in_kev=True), "Shift+E", tip=tip)
        self.channels = action("C&hannels", lambda: restyle(in_kev=False), "Shift+C", tip="Channel numbers")
        self.scales = [self.log, self.linear, self.net]
        self.units = [self.energy, self.channels]
        make_exclusive(owner, self.scales)
        make_exclusive(owner, self.units)
        self.curves = {}
        for key, (name, tip) in zip("123459", CURVES.items(), strict=True):  # 6 to 8 are the Volume tab's.
            curve = switch(name.title(), functools.partial(view.show_curve, name), key, on=True)
            curve.setIcon(_swatch(name))
            curve.setIconVisibleInMenu(False)
            curve.setToolTip(f"{tip} ({key})")
            self.curves[name] = curve
        self.overlay = action("Overlay a S&pectrum…", opening.choose_overlay)
        self.overlay_edits = [
            action("Scal&e the Overlay…", self._ask_for_scale),
            action("Re&move the Overlay", lambda: view.results.set_overlay(None)),
        ]
        self.labels = switch("Peak L&abels", lambda on: view.restyle(labelled=on), "L", on=True)
        self.zoom = ZoomCommands(owner, view.zoom, view.fit, lambda x, _: view.pan(x), only_sideways=True)
        self.previous_peak = action("&Previous Peak", lambda: self._step_peak(-1), "Left")
        self.next_peak = action("&Next Peak", lambda: self._step_peak(1), "Right")
        self.zoom_to_peak = action("&Zoom to the Peak", view.zoom_to_peak, "Z")
        self.replay = action("&Watch or Pause", session.toggle, "Space")
        self.replay.setAutoRepeat(False)
        self.cancel = action("&Cancel", session.cancel, "Esc")
        self.iterations = [
            action("&Fewer Iterations", lambda: self._scale_iterations(0.5), "<"),
            action("&More Iterations", lambda: self._scale_iterations(2), ">"),
            action("Stop Automat&ically", lambda: session.settings.change(iterations=None), "End"),
        ]
        self.visible_range = action("Unfold the Visible &Range", self._unfold_span, "Y")
        self.whole = action("Unfold &All Channels", lambda: session.settings.change(channels=None), "Shift+Y")
        self.whole.setIconText("All")
        self.inputs = [
            action("Open a &Background…", opening.choose_background),
            action("Open a Response Matri&x…", opening.choose_response),
        ]
        self.settings_files = [
            action("Save Se&ttings…", saving.save_settings),
            action("&Load Settings…", opening.choose_settings),
        ]
        self.reset = action("Re&set Settings", lambda: session.change(settings=UnfoldSettings(), fwhm=""))
        self.tables = [
            action("&Save Peaks…", saving.export_peaks, "Ctrl+S", "Ctrl+E"),
            action("Save &Curves…", saving.export_curves, "Ctrl+Shift+E"),
            action("Save &Nuclides…", saving.export_nuclides),
        ]
        self.save_regions = action("Save Reg&ions…", saving.export_regions)
        self.save_spectrum = action("Save S&pectrum…", saving.save_spectrum)
        self.figures = [
            action("Save &View…", saving.export_view, "Ctrl+Shift+S"),
            action("Save View as SV&G…", saving.export_svg),
        ]

        self.add = action("&Add the Selected Peak", self._add_peak, "Insert", "Shift+K")
        self.remove = action("Re&move the Peak", calibrator.remove)
        self.remove.setIcon(icon("delete"))
        self.remove.setIconVisibleInMenu(False)
        self.clear = action("Start &Over", lambda: calibrator.edit(Draft()))
        self.reuse = action("Use the &Last Calibration", self._reuse)
        self.load_calibration = action("Loa&d Calibration…", opening.choose_calibration, "Ctrl+Shift+K")
        self.save_calibration = action("&Save Calibration…", saving.save_calibration, "Ctrl+K")
        self.load_calibration.setIconText("Load…")
        self.save_calibration.setIconText("Save…")
        self.calibration_files = [self.load_calibration, self.save_calibration]
        for signal in (session.requested, session.analysed, session.selection_changed):
            signal.connect(self._refresh)
        view.restyled.connect(self._refresh)
        view.results.changed.connect(self._refresh)
        calibrator.changed.connect(self._refresh)
        session.progressed.connect(self._enable_cancel)
        self._refresh()

    def make_menus(self, controls: QAction, copy: QAction, calibrate: QAction) -> list[QMenu]:
        """Return the tab's first four menus, which include three of its own actions."""
        edits = self.edits
        curves = [*self.curves.values(), self.labels]
        view = [
            self.scales,
            self.units,
            curves,
            [self.overlay, *self.overlay_edits],
            self.zoom.for_menu,
            [controls],
        ]
        running = [self.replay, self.cancel, *self.iterations]
        unfolding = [running, [self.visible_range, self.whole], self.inputs, [self.reset]]
        steps = [self.previous_peak, self.next_peak, self.zoom_to_peak]
        peaks = [[edits.undo, edits.redo], steps, edits.peaks, [edits.sum], [copy]]
        calibration = [[calibrate, self.add, self.remove, self.clear], [self.reuse, *self.calibration_files]]
        menus = {"&View": view, "&Unfolding": unfolding, "&Peaks": peaks, "&Calibration": calibration}
        return [fill_menu(QMenu(title, self._owner), *groups) for title, groups in menus.items()]

    def _ask_for_scale(self) -> None:
        results = self._view.results
        if (overlay := results.overlay) is None:
            return
        text = "The overlay’s counts are multiplied by this. Leave it empty for the ratio of the live times."
        dialog = FormDialog(self._owner, "Scale the overlay", text, "Scale")
        field = dialog.add_field("Scale", f"{overlay.scale:.8g}" if overlay.scale else "")

        def apply() -> None:
            scale = number_in(field) if field.text().strip() else None
            if scale is not None and not 1e-12 <= scale <= 1e12:
                raise InputError("the scale must be from 1e-12 to 1e12")
            results.set_overlay(overlay._replace(scale=scale))

        dialog.ask(apply)

    def _step_peak(self, step: int) -> None:
        """Select the next or previous peak. Without a selection, start among the visible peaks."""
        session = self._session
        low, high = self._view.span
        if session.selected is not None:
            session.select(min(max(session.selected + step, 0), len(session.peaks) - 1))
        elif session.peaks:
            visible = [index for index, peak in enumerate(session.peaks) if low <= peak.position <= high]
            candidates = visible or range(len(session.peaks))
            session.select(candidates[0] if step > 0 else candidates[-1])

    def _scale_iterations(self, factor: float) -> None:
        session = self._session
        reached = session.analysis.unfolding.iterations if session.analysis else None
        if count := session.settings.settings.iterations or reached:
            session.settings.change(iterations=min(max(round(count * factor), 1), _MOST_STEPPED_ITERATIONS))

    def _unfold_span(self) -> None:
        low, high = self._view.span
        self._session.settings.change(channels=(round(low + 0.5), round(high - 0.5)))

    def _add_peak(self) -> None:
        if peak := self._session.selected_peak:
            self._calibrator.pick(peak.position)

    def _reuse(self) -> None:
        if (previous := self._calibrator.previous) and previous.calibration:
            self._calibrator.use(previous.calibration)

    def _enable_cancel(self) -> None:
        """Enable Esc only if there is work to cancel, so that it can leave a control or close a message."""
        self.cancel.setEnabled(self._session.working or self._session.progress is not None)

    def _refresh(self) -> None:
        self._enable_cancel()
        session = self._session
        request = session.request
        active = self._calibrator.active
        previous = self._calibrator.previous
        for actions, enabled in (
            ([*self.scales, self.channels, *self.zoom.all, *self.figures], request),
            ([self.replay, *self.iterations, self.visible_range, self.reset], request),
            ([*self.inputs, *self.settings_files, self.load_calibration], request),
            ([self.overlay, self.save_spectrum], request),
            ([self.curves["overlay"], *self.overlay_edits], self._view.results.overlay),
            ([self.net], self._view.results.net),
            ([self.save_regions], self._calibrator.history.marks.regions),
            ([self.energy], request and request.axis),
            ([self.whole], request and request.settings.channels),
            ([self.curves["background"]], request and request.background),
            ([self.previous_peak, self.next_peak], session.peaks),
            ([self.zoom_to_peak, self.add], session.selected_peak),
            (self.tables, session.current_analysis),
            ([self.remove], self._calibrator.current),
            ([self.clear], active.draft != Draft()),
            ([self.reuse], previous),
            ([self.save_calibration], active.calibration),
        ):
            for action in actions:
                action.setEnabled(bool(enabled))
        scale = self.log if self._view.log_scale else self.linear
        (self.net if self._view.net and self._view.results.net else scale).setChecked(True)
        (self.energy if self._view.axis else self.channels).setChecked(True)
        name = previous.name.replace("&", "&&").replace("\t", " ") if previous else ""
        self.reuse.setText(f"Use the Ca&libration of {name}" if previous else "Use the &Last Calibration")
