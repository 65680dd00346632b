"""Keeping the work on a volume, and bringing it back."""

import functools
import weakref
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QMenu

from echolume.app.volume.feature import Feature, Workspace
from echolume.app.volume.keep.keeper import Keeper, Record
from echolume.app.volume.keep.views import Views, differs
from echolume.app.volume.measure.feature import Measuring
from echolume.app.volume.segments.model import SegmentModel
from echolume.app.widgets.actions import fill_menu, make_action
from echolume.app.widgets.banner import Banner
from echolume.app.widgets.question import ask
from echolume.error_messages import explain
from echolume.formats.file_errors import counted
from echolume.formats.segmentation import Segmentation
from echolume.formats.volume import Volume
from echolume.study.volume_parts import MEASUREMENTS, SEGMENTS, VIEW, Part, View

_DELAY_MS = 700
_CLOSING_SECONDS = 3.0  # If the last changes take longer to write, the window warns of them.
_PHANTOM = "Noisy phantom"  # It is in no file, but is the same in every run.


class Keeping(Feature):
    def __init__(self, workspace: Workspace, segments: SegmentModel, measuring: Measuring) -> None:
        super().__init__(workspace)
        self.keeper = Keeper(self, self.tab.threads.worker("keep"))
        self.banner = Banner()  # Its own, because a failure to keep work outlasts the open file.
        self.tab.banners.append(self.banner)
        self._segments = segments
        self._measurements = measuring.model
        self._views = Views(workspace, segments)
        self._record: Record | None = None
        self._records: weakref.WeakKeyDictionary[Volume, Record] = weakref.WeakKeyDictionary()
        self._sent: dict[str, object] = {}  # The state of each part when it was last read or written.
        self._first_view: View | None = None
        self._is_loaded = False
        self._is_superseded = False
        self._after_loading: Callable[[], object] | None = None
        self._has_kept = False
        self._has_file = False
        self._timer = QTimer(self, singleShot=True, interval=_DELAY_MS)
        self._timer.timeout.connect(self._save_when_free)
        action = functools.partial(make_action, self.tab)
        tip = "Show the volume as it is first shown. Segments and measurements stay."
        self.reset = action("&Reset the View", lambda: self._views.show(self._views.first()), tip=tip)
        self.forget = action("For&get This Volume's Work…", lambda: self._ask_to_forget(everything=False))
        self.forget_all = action(
            "Forget the Wor&k on All Volumes…", lambda: self._ask_to_forget(everything=True)
        )
        self.reset.setEnabled(False)
        self.forget.setEnabled(False)
        self._wire()

    @property
    def busy(self) -> bool:
        return self._timer.isActive() or self.keeper.worker.busy

    def fill_menu(self, menu: QMenu) -> None:
        fill_menu(menu, [self.reset, self.forget, self.forget_all])

    def follow_copy(self, volume: Volume, path: Path) -> None:
        """Keep a volume's work for a file that has been saved from it, too."""
        if record := self._records.get(volume):
            self.keeper.add_copy(record, path)
            if record is self._record:
                self._has_file = True
                self._schedule()

    def when_loaded(self, run: Callable[[], object]) -> None:
        """Call `run` once the kept work is on show, unless another volume is shown first."""
        if self._is_loaded:
            run()
        else:
            self._after_loading = run

    def supersede(self) -> None:
        """Keep the work that is on show in place of what was kept for this volume, which is older."""
        self._is_superseded = True
        self._has_kept = self._has_file
        self._sent = dict.fromkeys(self._sent)
        self._schedule()

    def confirm_leaving(self, leave: Callable[[], object]) -> None:
        """Call `leave`, which shows another volume. If work would be lost by that, ask first."""
        losses = [self._unsaved_work(), *(feature.lost_on_leaving() for feature in self.workspace.features)]
        if loss := next(filter(None, losses), ""):
            verb = "Open Anyway"
            text = f"{loss}\n\nTo keep this work, cancel and save the volume first."
            ask(self.tab, "Open another volume?", text, {verb: leave}, destructive=verb)
        else:
            leave()

    def leave_volume(self) -> None:
        self._after_loading = None
        self._segments.abandon_edit()
        if self._record and not self._save() and not self._has_kept:
            self._record.is_needed = bool(self.tab.saver.worker.busy or self._record.kept.copies)
        self._timer.stop()

    def show_volume(self, same_grid: bool) -> None:
        volume = self.session.volume
        assert volume is not None
        view = self._views.present()
        if not (same_grid and self._record):
            self._record = Record(volume.name)
            self._sent = self._state()
            self._first_view = view
            self._is_loaded = False
            self._is_superseded = False
            self._has_kept = False
            self._has_file = bool(volume.header.path) or volume.name == _PHANTOM
        self._sent[VIEW] = view  # Another time point's first view is no change by the user.
        self._record.is_needed = True
        self._records[volume] = self._record
        self.keeper.load(self._record, volume, functools.partial(self._restore, self._record))
        self.reset.setEnabled(True)
        self.forget.setEnabled(True)

    def unfinished_work(self) -> list[str]:
        """Finish the pending writes, which take milliseconds, and return what would not come back."""
        self._save()
        is_written = self.keeper.flush(_CLOSING_SECONDS)
        sentences = [f"The work on {each.name} could not be kept." for each in self.keeper.unkept()]
        if loss := self._unsaved_work():
            sentences.append(loss)
        elif self._record and self._has_work and not is_written:
            sentences.append(f"The work on {self._record.name} is still being written.")
        return sentences

    def _unsaved_work(self) -> str:
        if not self._record or self._has_file or not self._has_work:
            return ""
        work = SEGMENTS if self._segments.segments else MEASUREMENTS
        return f"The volume from {self._record.name} is not saved, so its {work} would be lost with it."

    @property
    def _has_work(self) -> bool:
        return bool(self._segments.segments or self._measurements.measurements)

    def _wire(self) -> None:
        view = self.workspace.view
        for signal in (
            *(model.changed for model in (view.camera, view.lighting, view.appearance, self._measurements)),
            *(self.slices.window_changed, self.slices.cursor_moved),
            *(self._segments.changed, self._segments.edited, self._segments.edit_ended),
        ):
            signal.connect(self._schedule)
        self.keeper.failed.connect(self._show_failure)
        self.keeper.recovered.connect(self.banner.hide)
        self.keeper.noticed.connect(self.tab.banner.show_notice)

    def _show_failure(self, meaning: str, error: Exception) -> None:
        self.banner.add_error(f"{meaning} {explain(error, window=True)}")

    def _state(self) -> dict[str, object]:
        """Return something for each part that is cheap to compare, and changes whenever the part does."""
        segments = self._segments.segments
        return {
            VIEW: self._views.present(),
            SEGMENTS: segments and (segments, self._segments.revision),
            MEASUREMENTS: self._measurements.measurements,
        }

    def _schedule(self) -> None:
        if self._record and not self._timer.isActive():
            self._timer.start()

    def _save_when_free(self) -> None:
        if self.keeper.worker.busy:
            self._timer.start()
        else:
            self._save()

    def _save(self) -> bool:
        """Hand the parts that have changed to the keeper. Return whether there were any."""
        if self._record is None or self._first_view is None:
            return False
        view = self._views.present()
        if not (self._has_kept or self._has_work or (self._has_file and differs(view, self._first_view))):
            return False
        state = self._state()
        if self._segments.editing:  # The labels hold half a stroke, or a surface that is still growing.
            state[SEGMENTS] = self._sent[SEGMENTS]
        changed = [name for name in state if state[name] != self._sent[name]]
        if not changed:
            return False
        parts: dict[str, Part | None] = {VIEW: view}
        if SEGMENTS in changed:
            parts[SEGMENTS] = self._segments.snapshot()
        if MEASUREMENTS in changed:
            parts[MEASUREMENTS] = self._measurements.measurements
        # What the user has drawn before the kept work arrived must not take its place unseen.
        is_early = not (self._is_loaded or self._is_superseded)
        self.keeper.save(self._record, parts, only_new=is_early and self.workspace.history.canUndo())
        self._sent = state
        self._has_kept = True
        return True

    def _restore(self, record: Record, parts: dict[str, Part]) -> None:
        if record is not self._record:
            return
        self._is_loaded = True
        self._has_kept |= bool(parts)
        if not self._is_superseded:
            self._show_parts(parts)
        self._is_superseded = False
        if run := self._after_loading:
            self._after_loading = None
            run()

    def _show_parts(self, parts: dict[str, Part]) -> None:
        """Show the kept parts. Any that were set meanwhile, as by a crop, are newer and stay."""
        view, segmentation, measurements = map(parts.get, (VIEW, SEGMENTS, MEASUREMENTS))
        sent_view = self._sent[VIEW]
        assert isinstance(sent_view, View)
        present = self._views.present()
        was_edited = self.workspace.history.canUndo()
        restored = {}
        if isinstance(segmentation, Segmentation) and (was_edited or not self._segments.segments):
            self._segments.replace(segmentation, undoable=was_edited)
            restored[SEGMENTS] = counted(len(segmentation.segments), "segment")
        if isinstance(measurements, tuple) and (was_edited or not self._measurements.measurements):
            if own := self._measurements.measurements:
                self._measurements.edit("Bring Back Measurements", (*measurements, *own), None)
            else:
                self._measurements.replace(measurements)
                restored[MEASUREMENTS] = counted(len(measurements), "measurement")
        if isinstance(view, View) and not differs(present, sent_view):
            self._views.show(view if present == sent_view else replace(view, cursor=present.cursor))
            if differs(self._views.present(), present):
                restored[VIEW] = "the view"
        state = self._state()
        self._sent |= {name: state[name] for name in restored}
        if restored:
            *others, last = restored.values()
            listed = f"{', '.join(others)} and {last}" if others else last
            self.tab.banner.show_notice(f"Back from last time: {listed}.", temporary=True)

    def _ask_to_forget(self, *, everything: bool) -> None:
        subject = self._record.name if self._record and not everything else "every volume"
        text = (
            f"Erase the segments, measurements and view of {subject}?\n\n"
            "This cannot be undone. Volumes and saved files stay as they are."
        )
        verb = "Forget All" if everything else "Forget"
        answers = {verb: functools.partial(self._forget, subject, everything)}
        ask(self.tab, "Forget kept work?", text, answers, destructive=verb)

    def _forget(self, subject: str, everything: bool) -> None:
        if self._record:
            self._segments.replace(None)
            self._measurements.replace(())
            self.workspace.history.clear()
            self._views.show(self._views.first())
            self._first_view = self._views.present()
            self._sent = self._state()
            self._has_kept = False
        self.banner.hide()
        text = f"The work on {subject} has been erased."
        done = functools.partial(self.tab.banner.show_notice, text, temporary=True)
        self.keeper.forget(self._record, done, everything=everything)
