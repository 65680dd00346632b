"""The measuring tools and their page: the commands, and how the parts are wired together."""

import functools
import weakref
from collections.abc import Callable
from pathlib import Path

import numpy as np
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QMenu

from echolume.app.theme import icon
from echolume.app.ultrasound.feature import Feature, Workspace
from echolume.app.ultrasound.measure import wording
from echolume.app.ultrasound.measure.analyst import Analyst, Question
from echolume.app.ultrasound.measure.dialogs import LengthDialog
from echolume.app.ultrasound.measure.exporter import Exporter
from echolume.app.ultrasound.measure.layer import MeasureLayer
from echolume.app.ultrasound.measure.page import Page
from echolume.app.ultrasound.measure.sketch import Tool
from echolume.app.ultrasound.measure.store import MeasurementStore, Record
from echolume.app.widgets.actions import make_action, make_switch
from echolume.errors import InputError
from echolume.formats import Clip
from echolume.live.cine import Cine
from echolume.live.frame import Picture
from echolume.measure import Distance, Measurement, speckle_phantom
from echolume.measure.truth import read_truth

_TOOLS = {
    Tool.DISTANCE: ("&Distance", "D", "Measure a length, and plot the greys along it"),
    Tool.ELLIPSE: ("&Ellipse", "E", "Measure an ellipse, and the greys in it"),
    Tool.POLYGON: ("&Polygon", "P", "Measure any outline, and the greys in it"),
    Tool.CALIBRATE: ("&Calibrate by Hand", "K", "Set the scale from a length that you know"),
}


def _index_of(measurement: Measurement, clip: Clip | None) -> int | None:
    if isinstance(clip, Cine) and measurement.pixels is not None:  # Each freeze numbers its frames anew.
        return clip.find(measurement.pixels)
    return measurement.frame if clip and measurement.frame in range(len(clip)) else None


class Measuring(Feature):
    def __init__(
        self, workspace: Workspace, open_clip: Callable[[str, Callable[[], Clip], None], None]
    ) -> None:
        super().__init__(workspace)
        self._open_clip = open_clip
        self._paths: weakref.WeakKeyDictionary[Clip, Path | None] = weakref.WeakKeyDictionary()
        self._subject: object = None  # What the readout is about.
        self.store = MeasurementStore(self)
        self.layer = MeasureLayer(workspace.view, self.store)
        self.analyst = workspace.tab.threads.add(Analyst(self, workspace.session.pipeline))
        self.exporter = Exporter(workspace, self.store)
        self._make_actions()
        edits = [self.undo, self.redo, self.delete, self.export]
        self.page = Page(self.store, self.layer, self.tools.values(), edits)
        self.page.listing.addActions([self.rename, self.go_to_frame, self.set_length, self.delete])
        workspace.pages.addTab(self.page, "Measure")
        workspace.view.add_layer(self.layer)
        self._wire()
        self._refresh()

    def fill_menu(self, menu: QMenu) -> None:
        for group in (
            [*self.tools.values(), self.set_length, self.remove_calibration],
            [self.undo, self.redo],
            [self.select_next, self.rename, self.go_to_frame, self.delete, self.delete_all, self.show_shapes],
            [self.load_truth, self.forget_truth, self.phantom],
            [self.export, self.export_all],
        ):
            menu.addSeparator()
            menu.addActions(group)

    def unfinished_work(self) -> list[str]:
        unsaved = [record for record in self.store.records if record.sheet.measurements != record.exported]
        names = ", ".join(record.clip.name for record in unsaved[:3]) + " and others" * (len(unsaved) > 3)
        return [f"The measurements on {names} have not been exported."] if unsaved else []

    def stop(self) -> None:
        self.page.blockSignals(True)

    def _make_actions(self) -> None:
        action, store = functools.partial(make_action, self.workspace.tab), self.store
        self.tools: dict[Tool, QAction] = {}
        for tool, (text, key, tip) in _TOOLS.items():
            self.tools[tool] = action(text, functools.partial(self._toggle_tool, tool), key, tip=tip)
            self.tools[tool].setCheckable(True)
            self.tools[tool].setAutoRepeat(False)
            self.tools[tool].setIconText(tool.value)
        self.set_length = action("Set &Known Length…", self._ask_length)
        self.remove_calibration = action("Remove Cali&bration", self._remove_calibration)
        self.undo = action("&Undo", self._undo, "Ctrl+Z")
        self.redo = action("&Redo", store.redo, "Ctrl+Shift+Z")
        self.select_next = action("Select &Next", self._select_next, "N")
        self.rename = action("Rena&me", self._rename, "F2")
        self.go_to_frame = action("&Go to Its Frame", self._go_to_frame)
        self.delete = action("De&lete", self._delete, "Delete", tip="Delete the selected measurement")
        self.delete_all = action("Delete &All", lambda: store.change_sheet("Delete All", measurements=()))
        self.show_shapes = make_switch(
            self.workspace.tab, "&Show Measurements", self.layer.set_shown, "L", on=True
        )
        self.load_truth = action("Load &Truth…", self._choose_truth)
        self.forget_truth = action("&Forget Truth", lambda: store.change_sheet("Forget Truth", truth=None))
        self.phantom = action("Open P&hantom with Known Truth", self._open_phantom)
        self.export = action(
            "E&xport as CSV…", self.exporter.ask, "Ctrl+E", tip="Write this clip's table as CSV"
        )
        self.export.setIconText("Export CSV…")
        self.export_all = action("Export Ever&y Clip's as CSV…", self.exporter.ask_for_all)
        pictured = {tool.name.lower(): each for tool, each in self.tools.items()}
        for name, each in (pictured | {"undo": self.undo, "redo": self.redo, "delete": self.delete}).items():
            each.setIcon(icon(name))
            each.setIconVisibleInMenu(False)

    def _wire(self) -> None:
        session, sketch = self.workspace.session, self.layer.sketch
        writer = self.exporter.saver.worker
        self.workspace.tab.opened.connect(self._note_path)
        # This comes before the view gets the picture, so that no frame is drawn with another clip's shapes.
        session.picture_ready.connect(self._follow)
        session.state_changed.connect(self._note_frame)
        session.source_changed.connect(self._put_tool_down_if_waiting)
        for changed in (self.store.changed, sketch.tool_changed, writer.started, writer.idle):
            changed.connect(self._refresh)
        self.store.set_aside.connect(self._tell_of_rescaling)
        sketch.known_length_drawn.connect(self._ask_length)
        self.page.visibility_changed.connect(self._ask)
        self.page.listing.frame_wanted.connect(self._go_to_frame)
        self.analyst.ready.connect(self.page.readout.show_reading)
        self.analyst.failed.connect(self.failed)

    def _note_path(self, name: str, path: Path | None) -> None:
        if (clip := self.workspace.session.clip) is not None:
            self._paths.setdefault(clip, path)

    def _follow(self, picture: Picture) -> None:
        self.store.show(picture.frame, self._paths.get(picture.frame.clip))
        self._note_frame()

    def _put_tool_down_if_waiting(self) -> None:
        """Until a stream's first frame comes, a blank one is on show."""
        if self.workspace.session.waiting:
            self.layer.sketch.choose(None)

    def _note_frame(self) -> None:
        frame = self.store.frame
        self.layer.note_frame(playing=self.workspace.session.playing or bool(frame and frame.live))

    def _refresh(self) -> None:
        store, sketch = self.store, self.layer.sketch
        sheet, history = store.sheet, store.record and store.record.history
        current = None if store.proposing else store.current
        has_truth, idle = bool(sheet and sheet.truth is not None), not self.exporter.saver.worker.busy
        needs: dict[tuple[QAction, ...], object] = {
            (*self.tools.values(), self.load_truth): sheet and not self.workspace.session.waiting,
            (self.rename, self.go_to_frame, self.delete): current,
            (self.set_length,): current and isinstance(current.shape, Distance),
            (self.remove_calibration,): sheet and sheet.calibration,
            (self.undo,): store.proposing or (history and history.canUndo()),
            (self.redo,): history and history.canRedo(),
            (self.select_next, self.delete_all): store.measurements,
            (self.forget_truth,): has_truth,
            (self.export,): idle and (store.measurements or has_truth),
            (self.export_all,): idle and store.records,
        }
        for actions, need in needs.items():
            for action in actions:
                action.setEnabled(bool(need))
        self.undo.setText(f"&Undo {history.undoText() if history else ''}".strip())
        self.redo.setText(f"&Redo {history.redoText() if history else ''}".strip())
        for tool, action in self.tools.items():
            action.setChecked(tool is sketch.tool)
        self.page.refresh()
        self._ask()

    def _ask(self) -> None:
        sheet, frame, selected = self.store.sheet, self.store.frame, self.store.selected
        question = None
        if sheet and frame and self.page.isVisible() and (selected is not None or sheet.truth is not None):
            question = Question(frame.clip, sheet, selected)
        subject = question and (self.store.record, selected)
        if subject != self._subject:
            self._subject = subject
            self.page.readout.clear()
        self.analyst.ask(question)

    def _tell_of_rescaling(self, record: Record) -> None:
        now = self.store.record
        same_stream = now and record.path is now.path is None and record.clip.name == now.clip.name
        if same_stream and not self.workspace.session.waiting:
            self.workspace.tab.banner.show_notice(
                f"The stream's size or scale changed, so {wording.count(len(record.sheet.measurements))} "
                "had to be put aside. Measure > Export Every Clip's as CSV includes them."
            )

    def _show_page(self) -> None:
        self.workspace.pages.setCurrentWidget(self.page)

    def _toggle_tool(self, tool: Tool) -> None:
        self.layer.sketch.choose(None if tool is self.layer.sketch.tool else tool)
        if not self.show_shapes.isChecked():
            self.show_shapes.trigger()
        self._show_page()
        self.workspace.view.claim_input(self.layer)

    def _undo(self) -> None:
        if self.store.proposing:
            self.layer.sketch.take_back()
        else:
            self.store.undo()

    def _select_next(self) -> None:
        self.store.withdraw()
        if count := len(self.store.measurements):
            self.store.select(0 if self.store.selected is None else (self.store.selected + 1) % count)

    def _rename(self) -> None:
        self._show_page()
        self.page.listing.start_renaming()

    def _go_to_frame(self) -> None:
        session, current = self.workspace.session, self.store.current
        if current is None:
            return
        if session.live and _index_of(current, session.clip_to_save()) is not None:
            session.step(0)
        if not session.live and (index := _index_of(current, session.clip)) is not None:
            session.seek(index)
        else:
            notice = f"The frame of {current.name} is no longer among the stream's last seconds."
            self.workspace.tab.banner.show_notice(notice, temporary=True)

    def _delete(self) -> None:
        self.store.remove("Delete", self.store.selected)

    def _remove_calibration(self) -> None:
        self.store.withdraw()
        for index, measurement in enumerate(self.store.measurements):
            if measurement.known_length:
                self.store.change("Remove Calibration", index, known_length=None)

    def _ask_length(self) -> None:
        store = self.store
        dialog = LengthDialog(self.workspace.tab, (store.current and store.current.known_length) or 10)

        def finish(accepted: int) -> None:
            store.interrupted.disconnect(dialog.reject)
            try:
                if accepted:
                    store.calibrate(dialog.length.value())
            except InputError as error:
                self.failed.emit(error)
            store.withdraw()

        store.interrupted.connect(dialog.reject)
        dialog.finished.connect(finish)
        dialog.open()

    def _choose_truth(self) -> None:
        self.workspace.tab.files.choose_input("Load the truth", self._open_truth, folder=self.store.folder)

    def _open_truth(self, path: Path) -> None:
        def use(truth: np.ndarray) -> None:
            if self.store.record is record:
                self.store.change_sheet("Load Truth", truth=truth)
                self._show_page()

        if record := self.store.record:
            self.workspace.tab.files.open(path.name, lambda _: read_truth(path, record.clip)[0], use)

    def _open_phantom(self) -> None:
        self._open_clip("the phantom", speckle_phantom, None)
        self._show_page()
