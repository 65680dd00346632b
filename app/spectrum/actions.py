"""The Spectrum tab's commands, which its menus, buttons and shortcuts share."""

import functools

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QIcon, QPainter, QPixmap
from PySide6.QtWidgets import QWidget

from echolume.app.spectrum.calibrator import Calibrator
from echolume.app.spectrum.opening import Opening
from echolume.app.spectrum.saving import Saving
from echolume.app.spectrum.session import Session
from echolume.app.spectrum.view import CURVES, SCREEN, ZOOM_STEP, View
from echolume.app.theme import icon
from echolume.app.widgets.actions import make_action, make_exclusive, make_switch
from echolume.app.widgets.zoom import ZoomCommands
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
        session: Session,
        view: View,
        calibrator: Calibrator,
        opening: Opening,
        saving: Saving,
    ) -> None:
        self._session, self._view, self._calibrator = session, view, calibrator
        action, switch = functools.partial(make_action, owner), functools.partial(make_switch, owner)
        self.scales = [
            action("Lo&g", lambda: view.restyle(logarithmic=True), "G", tip="A logarithmic axis of counts"),
            action("&Linear", lambda: view.restyle(logarithmic=False), "L", tip="A linear axis of counts"),
        ]
        self.units = [
            action(
                "&keV",
                lambda: view.restyle(wants_energy=True),
                "E",
                tip="Energy, once there is a calibration",
            ),
            action("C&hannels", lambda: view.restyle(wants_energy=False), "H", tip="Channel numbers"),
        ]
        make_exclusive(owner, self.scales)
        make_exclusive(owner, self.units)
        self.curves = {}
        for key, (name, tip) in enumerate(CURVES.items(), 1):
            self.curves[name] = switch(
                name.title(), functools.partial(view.show_curve, name), str(key), on=True
            )
            self.curves[name].setIcon(_swatch(name))
            self.curves[name].setIconVisibleInMenu(False)
            self.curves[name].setToolTip(f"{tip} ({key})")
        self.labels = switch("Peak L&abels", lambda on: view.restyle(labelled=on), "A", on=True)
        self.zoom = ZoomCommands(
            owner,
            lambda way: view.zoom(ZOOM_STEP**way),
            view.fit,
            lambda right, _: view.pan(right),
            only_sideways=True,
        )
        self.peaks = [
            action("&Previous Peak", lambda: self._step_peak(-1), "Left"),
            action("&Next Peak", lambda: self._step_peak(1), "Right"),
            action("&Zoom to the Peak", view.zoom_to_peak, "Z"),
        ]
        self.running = [
            action("&Watch or Pause", session.toggle, "Space"),
            action("&Cancel", session.cancel, "Esc"),
            action("&Fewer Iterations", lambda: self._scale_iterations(0.5), "["),
            action("&More Iterations", lambda: self._scale_iterations(2), "]"),
            action("Stop by &Itself", lambda: session.settings.change(iterations=None), "End"),
        ]
        self.running[0].setAutoRepeat(False)
        self.range_in_sight = action("Unfold the &Range in Sight", self._unfold_span, "R")
        self.whole_range = action(
            "Unfold &All Channels", lambda: session.settings.change(channels=None), "Shift+R"
        )
        self.whole_range.setIconText("All")
        self.inputs = [
            action("Open a &Background…", opening.choose_background),
            action("Open a Response Matri&x…", opening.choose_response),
        ]
        self.settings_files = [
            action("Save Se&ttings…", saving.save_settings),
            action("&Load Settings…", opening.choose_settings),
            action("Re&set Settings", lambda: session.change(settings=UnfoldSettings(), fwhm="")),
        ]
        self.tables = [
            action("&Save Peaks…", saving.export_peaks, "Ctrl+S", "Ctrl+E"),
            action("Save &Curves…", saving.export_curves, "Ctrl+Shift+E"),
        ]
        self.figures = [
            action("Save &View…", lambda: saving.export_png(view), "Ctrl+Shift+S"),
            action("Save View as SV&G…", lambda: saving.export_svg(view)),
        ]

        self.add = action("&Add the Selected Peak", self._add_peak, "Insert", "I")
        self.remove = action("Re&move the Peak", calibrator.remove, "Del", "Backspace")
        self.undo = action("&Undo", calibrator.undo, "Ctrl+Z")
        self.redo = action("&Redo", calibrator.redo, "Ctrl+Shift+Z", "Ctrl+Y")
        for command, name in ((self.remove, "delete"), (self.undo, "undo"), (self.redo, "redo")):
            command.setIcon(icon(name))
            command.setIconVisibleInMenu(False)
        self.clear = action("Start &Over", lambda: calibrator.edit(Draft()))
        self.reuse = action("Use the &Last Calibration", self._reuse)
        self.load_calibration = action("Loa&d Calibration…", opening.choose_calibration, "Ctrl+L")
        self.save_calibration = action("&Save Calibration…", saving.save_calibration, "Ctrl+K")
        self.load_calibration.setIconText("Load…")
        self.save_calibration.setIconText("Save…")
        self.calibration_files = [self.load_calibration, self.save_calibration]
        for signal in (
            session.requested,
            session.analysed,
            session.selection_changed,
            view.restyled,
            calibrator.changed,
        ):
            signal.connect(self._refresh)
        session.progressed.connect(self._offer_cancel)
        self._refresh()

    def _step_peak(self, step: int) -> None:
        """Without a selection, it starts among the peaks in sight."""
        session, (low, high) = self._session, self._view.span
        if session.selected is not None:
            session.select(min(max(session.selected + step, 0), len(session.findings) - 1))
        elif session.findings:
            seen = [index for index, it in enumerate(session.findings) if low <= it.peak.position <= high]
            session.select((seen or range(len(session.findings)))[0 if step > 0 else -1])

    def _scale_iterations(self, factor: float) -> None:
        session = self._session
        count = session.settings.settings.iterations or (
            session.analysis and session.analysis.unfolding.iterations
        )
        if count:
            session.settings.change(iterations=min(max(round(count * factor), 1), _MOST_STEPPED_ITERATIONS))

    def _unfold_span(self) -> None:
        low, high = self._view.span
        self._session.settings.change(channels=(round(low + 0.5), round(high - 0.5)))

    def _add_peak(self) -> None:
        if (index := self._session.selected) is not None:
            self._calibrator.pick(self._session.findings[index].peak.position)

    def _reuse(self) -> None:
        if (sheet := self._calibrator.previous) and sheet.calibration:
            self._calibrator.use(sheet.calibration)

    def _offer_cancel(self) -> None:
        """With nothing to cancel, Esc is free to leave a control or dismiss a message."""
        self.running[1].setEnabled(self._session.working or self._session.progress is not None)

    def _refresh(self) -> None:
        self._offer_cancel()
        session, view, calibrator = self._session, self._view, self._calibrator
        request, sheet, previous = session.request, calibrator.sheet, calibrator.previous
        general = [
            *self.scales,
            self.units[1],
            *self.zoom.all,
            self.running[0],
            *self.running[2:],
            self.range_in_sight,
            *self.inputs,
        ]
        for actions, enabled in (
            ([*general, *self.settings_files, *self.figures, self.load_calibration], request),
            (self.units[:1], request and request.axis),
            ([self.whole_range], request and request.settings.channels),
            ([self.curves["background"]], request and request.background),
            (self.peaks[:2], session.findings),
            ([self.peaks[2], self.add], session.selected is not None),
            (self.tables, session.settled),
            ([self.remove], calibrator.current),
            ([self.undo], sheet.before),
            ([self.redo], sheet.after),
            ([self.clear], sheet.draft != Draft()),
            ([self.reuse], previous),
            ([self.save_calibration], sheet.calibration),
        ):
            for action in actions:
                action.setEnabled(bool(enabled))
        self.scales[not view.logarithmic].setChecked(True)
        self.units[view.axis is None].setChecked(True)
        name = previous.name.replace("&", "&&").replace("\t", " ") if previous else ""
        self.reuse.setText(f"Use the Ca&libration of {name}" if previous else "Use the &Last Calibration")
