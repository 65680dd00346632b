"""The measuring tools and their page: the commands, and how the parts are wired together."""

import functools
import weakref
from pathlib import Path

import numpy as np
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QMenu

from echolume.app.files import Files
from echolume.app.theme import icon
from echolume.app.ultrasound.feature import Feature, Workspace
from echolume.app.ultrasound.measure.dialogs import LengthDialog, WordsDialog
from echolume.app.ultrasound.measure.exporter import Exporter
from echolume.app.ultrasound.measure.layer import MeasureLayer
from echolume.app.ultrasound.measure.over_time import OpenClip, OverTime
from echolume.app.ultrasound.measure.page import MeasurePage
from echolume.app.ultrasound.measure.readout import ReadoutRequest, ReadoutWorker
from echolume.app.ultrasound.measure.store import ClipRecord, MeasurementStore
from echolume.app.ultrasound.measure.tools import TOOL_HELP, Tool
from echolume.app.widgets.actions import fill_menu, make_action, make_switch
from echolume.errors import InputError
from echolume.formats import Clip
from echolume.formats.file_errors import counted
from echolume.live.cine import Cine
from echolume.live.frame import Picture
from echolume.measure import Annotation, Distance, Measurement, Text, speckle_phantom
from echolume.measure.quality import read_truth


def _index_of(measurement: Measurement, clip: Clip | None) -> int | None:
    if isinstance(clip, Cine) and measurement.pixels is not None:  # Each freeze numbers its frames anew.
        return clip.find(measurement.pixels)
    return measurement.frame if clip and measurement.frame in range(len(clip)) else None


class Measuring(Feature):
    def __init__(self, workspace: Workspace, open_clip: OpenClip) -> None:
        super().__init__(workspace)
        self._open_clip = open_clip
        self._paths: weakref.WeakKeyDictionary[Clip, Path | None] = weakref.WeakKeyDictionary()
        self._readout_key: object = None  # The clip and the selection that the readout shows.
        # The tab's own opener would cancel a clip that is still opening.
        self._truth_files = Files(self.tab, self.tab.preferences, self.tab.threads.opener(), self.tab.banner)
        self.store = MeasurementStore(self)
        self.layer = MeasureLayer(self.view, self.store)
        self.readout_worker = self.tab.threads.add(ReadoutWorker(self, self.session.pipeline))
        self.exporter = Exporter(workspace, self.store)
        self.over_time = OverTime(workspace, self.store, open_clip)
        self._make_actions()
        edits = [self.undo, self.redo, self.delete, self.export]
        occasional = [self.edit_words, *self.over_time.actions]
        self.page = MeasurePage(self.store, self.layer, self.tools.values(), edits, occasional)
        self.page.measurement_list.addActions([self.rename, self.go_to_frame, self.set_length, self.delete])
        workspace.pages.addTab(self.page, "Measure")
        self.view.add_layer(self.layer)
        self._connect_signals()
        self._refresh()

    def fill_menu(self, menu: QMenu) -> None:
        menu.addMenu("&Draw").addActions(list(self.tools.values()))
        menu.addMenu("&Plot over Time").addActions(self.over_time.actions)
        fill_menu(
            menu,
            [self.set_length, self.remove_calibration],
            [self.undo, self.redo],
            [self.select_next, self.rename, self.edit_words, self.go_to_frame],
            [self.delete, self.delete_all, self.show_shapes],
            [self.load_truth, self.forget_truth, self.phantom],
            [self.export, self.export_all],
        )

    def hand_spacing(self) -> tuple[float, float] | None:
        """Return the (row, column) spacing in mm, if the open clip or stream was calibrated by hand."""
        worksheet = self.store.record.worksheet if self.store.record else None
        if worksheet is None or worksheet.calibration is None or self.store.frame is None:
            return None
        # Until a new source's first frame is shown, the store still holds the previous source's record.
        streaming = self.session.stream is not None and not self.session.waiting
        is_current = streaming or self.store.frame.clip is self.session.clip
        return worksheet.calibration.spacing(worksheet.clip) if is_current else None

    def with_hand_spacing(self, clip: Clip) -> Clip:
        """Return a clip to `reopen`. The original keeps its scale, in case the calibration is removed."""
        if spacing := self.hand_spacing():
            clip = clip.borrowed()
            clip.spacing = spacing
        return clip

    def stop(self) -> None:
        self.page.blockSignals(True)
        self.over_time.close_view()

    def _make_actions(self) -> None:
        action = functools.partial(make_action, self.tab)
        change = self.store.change_worksheet
        self.tools: dict[Tool, QAction] = {}
        for tool, (text, key, tip, _) in TOOL_HELP.items():
            self.tools[tool] = action(text, functools.partial(self._toggle_tool, tool), key, tip=tip)
            self.tools[tool].setCheckable(True)
            self.tools[tool].setAutoRepeat(False)
            self.tools[tool].setIconText(tool.value)
        self.set_length = action("Set &Known Length…", self._ask_length)
        self.remove_calibration = action("Remove Cali&bration", self._remove_calibration)
        self.undo = action("&Undo", self._undo, "Ctrl+Z")
        self.redo = action("&Redo", self.store.redo, "Ctrl+Shift+Z")
        self.select_next = action("Select &Next", self._select_next, "N")
        self.rename = action("Rena&me", self._rename, "F2")
        self.edit_words = action("&Edit Words…", self._ask_words, "Shift+F2")
        self.go_to_frame = action("&Go to Its Frame", self._go_to_frame)
        tip = "Delete the selected measurement"
        self.delete = action("De&lete", self.store.delete_selected, "Delete", tip=tip)
        self.delete_all = action("Delete &All", lambda: change("Delete All", measurements=()))
        self.show_shapes = make_switch(self.tab, "&Show Measurements", self.layer.set_shown, "L", on=True)
        self.load_truth = action("Load &Truth…", self._choose_truth)
        self.forget_truth = action("&Forget Truth", lambda: change("Forget Truth", truth=None))
        self.phantom = action("Open P&hantom with Known Truth", self._open_phantom)
        tip = "Write this clip's table as CSV"
        self.export = action("E&xport as CSV…", self.exporter.export_current, "Ctrl+E", tip=tip)
        self.export.setIconText("Export CSV…")
        self.export_all = action("Export Ever&y Clip's as CSV…", self.exporter.export_all)
        with_icons = {tool.name.lower(): each for tool, each in self.tools.items()}
        for name, each in (
            with_icons | {"undo": self.undo, "redo": self.redo, "delete": self.delete}
        ).items():
            each.setIcon(icon(name))
            each.setIconVisibleInMenu(False)

    def _connect_signals(self) -> None:
        session = self.session
        writer = self.exporter.saver.worker
        self.tab.opened.connect(self._remember_path)
        # This comes before the view gets the picture, so that no frame is drawn with another clip's shapes.
        session.picture_ready.connect(self._follow_picture)
        session.state_changed.connect(self._update_layer)
        session.source_changed.connect(self._cancel_tool_if_waiting)
        for changed in (self.store.changed, self.layer.drawer.tool_changed, writer.started, writer.idle):
            changed.connect(self._refresh)
        self.store.record_replaced.connect(self._report_rescaling)
        self.layer.drawer.known_length_drawn.connect(self._ask_length)
        self.layer.drawer.text_placed.connect(self._ask_words)
        self.layer.words_requested.connect(self._ask_words)
        self.layer.drawer.m_mode_drawn.connect(self.over_time.start_m_mode)
        self.page.visibility_changed.connect(self._request_readout)
        self.page.measurement_list.frame_requested.connect(self._go_to_frame)
        self.readout_worker.ready.connect(self.page.readout.show_reading)
        self.readout_worker.failed.connect(self.failed)

    def _remember_path(self, name: str, path: Path | None) -> None:
        if (clip := self.session.clip) is not None:
            self._paths.setdefault(clip, path)

    def _follow_picture(self, picture: Picture) -> None:
        self.store.show(picture.frame, self._paths.get(picture.frame.clip))
        self._update_layer()

    def _cancel_tool_if_waiting(self) -> None:
        """Allow no drawing on the blank frame that is shown until a stream's first arrives."""
        if self.session.waiting:
            self.layer.drawer.choose(None)

    def _update_layer(self) -> None:
        frame = self.store.frame
        self.layer.update_for_frame(playing=self.session.playing or bool(frame and frame.live))

    def _refresh(self) -> None:
        store = self.store
        worksheet = store.worksheet
        undoable = store.record.undo_stack if store.record else []
        redoable = store.record.redo_stack if store.record else []
        current = None if store.previewing else store.current
        has_truth = bool(worksheet and worksheet.truth is not None)
        idle = not self.exporter.saver.worker.busy
        enabled_if: dict[tuple[QAction, ...], object] = {
            (*self.tools.values(), self.load_truth): worksheet and not self.session.waiting,
            (self.rename, self.go_to_frame, self.delete): current,
            (self.tools[Tool.M_MODE],): worksheet and self.over_time.has_cine,
            (self.edit_words,): current and isinstance(current.shape, Annotation),
            (self.set_length,): current and isinstance(current.shape, Distance),
            (self.remove_calibration,): worksheet and worksheet.calibration,
            (self.undo,): store.previewing or undoable,
            (self.redo,): redoable,
            (self.select_next, self.delete_all): store.measurements,
            (self.forget_truth,): has_truth,
            (self.export,): idle and (store.measurements or has_truth),
            (self.export_all,): idle and store.records,
        }
        for actions, condition in enabled_if.items():
            for action in actions:
                action.setEnabled(bool(condition))
        self.undo.setText(f"&Undo {undoable[-1].text}" if undoable else "&Undo")
        self.redo.setText(f"&Redo {redoable[-1].text}" if redoable else "&Redo")
        for tool, action in self.tools.items():
            action.setChecked(tool is self.layer.drawer.tool)
        self.over_time.refresh()
        self.page.refresh()
        self._request_readout()

    def _request_readout(self) -> None:
        worksheet = self.store.worksheet
        selected = self.store.selected
        request = None
        has_figures = worksheet and (selected is not None or worksheet.truth is not None)
        if worksheet and has_figures and self.store.frame and self.page.isVisible():
            request = ReadoutRequest(self.store.frame.clip, worksheet, selected)
        key = request and (self.store.record, selected)
        if key != self._readout_key:
            self._readout_key = key
            self.page.readout.clear()
        self.readout_worker.submit(request)

    def _report_rescaling(self, record: ClipRecord) -> None:
        new = self.store.record
        same_stream = new and not record.path and not new.path and record.clip.name == new.clip.name
        if same_stream and not self.session.waiting:
            count = counted(len(record.worksheet.measurements), "measurement")
            self.tab.banner.show_notice(
                f"The stream's size or scale changed, so {count} had to be put aside. "
                "Measure > Export Every Clip's as CSV includes them."
            )

    def _show_page(self) -> None:
        self.workspace.pages.setCurrentWidget(self.page)

    def _toggle_tool(self, tool: Tool) -> None:
        self.layer.drawer.choose(None if tool is self.layer.drawer.tool else tool)
        if not self.show_shapes.isChecked():
            self.show_shapes.trigger()
        self._show_page()
        self.view.claim_input(self.layer)

    def _undo(self) -> None:
        if self.store.previewing:
            self.layer.drawer.remove_last_point()
        else:
            self.store.undo()

    def _select_next(self) -> None:
        self.store.discard_preview()
        if count := len(self.store.measurements):
            self.store.select(0 if self.store.selected is None else (self.store.selected + 1) % count)

    def _rename(self) -> None:
        self._show_page()
        self.page.measurement_list.start_renaming()

    def _go_to_frame(self) -> None:
        session = self.session
        current = self.store.current
        if current is None:
            return
        if session.live and _index_of(current, session.clip_to_save()) is not None:
            session.step(0)
        if not session.live and (index := _index_of(current, session.clip)) is not None:
            session.seek(index)
        else:
            notice = f"The frame of {current.name} is no longer among the stream's last seconds."
            self.tab.banner.show_notice(notice, temporary=True)

    def _remove_calibration(self) -> None:
        self.store.discard_preview()
        for index, measurement in enumerate(self.store.measurements):
            if measurement.known_length:
                self.store.change("Remove Calibration", index, known_length=None)

    def _ask_length(self) -> None:
        store = self.store
        dialog = LengthDialog(self.tab, (store.current and store.current.known_length) or 10)

        def finish(accepted: int) -> None:
            store.interrupted.disconnect(dialog.reject)
            try:
                if accepted:
                    store.calibrate(dialog.length.value())
            except InputError as error:
                self.failed.emit(error)
            store.discard_preview()

        store.interrupted.connect(dialog.reject)
        dialog.finished.connect(finish)
        dialog.open()

    def _ask_words(self) -> None:
        store = self.store
        if (current := store.current) is None:
            return
        dialog = WordsDialog(self.tab, current.text, required=isinstance(current.shape, Text))

        def finish(accepted: int) -> None:
            store.interrupted.disconnect(dialog.reject)
            words = dialog.words.text().strip()
            if accepted and store.previewing:
                store.commit("Text", text=words)
            elif accepted and words != current.text:
                store.change("Words", text=words)
            store.discard_preview()

        store.interrupted.connect(dialog.reject)
        dialog.finished.connect(finish)
        dialog.open()

    def _choose_truth(self) -> None:
        self.tab.files.choose_input("Load the truth", self._open_truth, folder=self.store.folder)

    def _open_truth(self, path: Path) -> None:
        def use(truth: np.ndarray) -> None:
            if self.store.record is record:
                self.store.change_worksheet("Load Truth", truth=truth)
                self._show_page()

        if record := self.store.record:
            self._truth_files.open(path.name, lambda _: read_truth(path, record.clip)[0], use)

    def _open_phantom(self) -> None:
        self._open_clip("the phantom", speckle_phantom, None)
        self._show_page()
