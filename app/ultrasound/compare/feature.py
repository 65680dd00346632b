"""The commands that open, swap and close a second clip."""

import contextlib
import functools
from pathlib import Path
from typing import NamedTuple

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QBoxLayout, QMenu

from echolume.app.files import ALL_FILES, Files
from echolume.app.ultrasound.compare.bars import CompareBar, NameBar
from echolume.app.ultrasound.compare.patients import match_patients
from echolume.app.ultrasound.compare.same_scale import SameScale
from echolume.app.ultrasound.compare.second_pane import SecondPane
from echolume.app.ultrasound.feature import Feature, Workspace
from echolume.app.ultrasound.measure.feature import Measuring
from echolume.app.ultrasound.session import Session, load_and_check
from echolume.app.ultrasound.speed_notices import PREPARING
from echolume.app.ultrasound.study.feature import Browsing
from echolume.app.widgets.actions import fill_menu, make_action
from echolume.app.widgets.banner import Banner
from echolume.error_messages import explain
from echolume.errors import InputError
from echolume.formats import Clip, read_clip
from echolume.formats.clips.reading import reopen
from echolume.formats.lines.recognition import holds_lines
from echolume.measure import Measurement

_Direction = QBoxLayout.Direction
_SWAP_TIP = "Make the other clip the one that the keys and the measuring tools act on"


class _Opened(NamedTuple):
    clip: Clip
    measurements: tuple[Measurement, ...]
    notices: tuple[str, ...]


def _read_with_kept_work(path: Path) -> _Opened:
    from echolume.study.database import kept_worksheet

    if holds_lines(path):
        raise InputError(f"{path.name}: it holds raw lines; open it, save its picture, and compare with that")
    clip = load_and_check(lambda: read_clip(path))
    try:
        return _Opened(clip, kept_worksheet(clip).measurements, clip.notices)
    except InputError as error:
        cause = explain(error, window=True)
        return _Opened(clip, (), (*clip.notices, f"Its measurements and calibration are not shown. {cause}"))


def _reopen_both(clips: tuple[Clip, Clip]) -> list[Clip]:
    with contextlib.ExitStack() as stack:
        both = [stack.enter_context(load_and_check(functools.partial(reopen, clip))) for clip in clips]
        stack.pop_all()
    return both


def _close_all(clips: list[Clip]) -> None:
    for clip in clips:
        clip.close()


def _frozen_on(session: Session) -> int | None:
    return None if session.playing else session.index


class Comparing(Feature):
    """Shows a second clip beside the active one, which is the tab's own.

    Swapping exchanges the clips between the two panes and the panes' places, so each clip stays where it is.
    """

    _measuring: Measuring  # `follow` sets it.

    def __init__(self, workspace: Workspace, browsing: Browsing) -> None:
        super().__init__(workspace)
        self.second: SecondPane | None = None
        self.banner = Banner()  # For the second clip, so that its messages go when it does.
        self.tab.banners.append(self.banner)
        self._browsing = browsing
        self._files = Files(self.tab, self.tab.preferences, self.tab.threads.opener(), self.banner)
        self._joiner = self.tab.threads.worker("compare")
        action = functools.partial(make_action, self.tab)
        self.open_action = action("&Compare with…", self._choose_file)
        self.swap_action = action("S&wap Active Clip", self.swap, "S", tip=_SWAP_TIP)
        self.same_scale = SameScale(self.tab)
        self.close_action = action("C&lose Comparison", self.close)
        self.row_action = action("Compare Side by Side", self._compare_selected)
        self.swap_action.setAutoRepeat(False)
        self.swap_action.setIconText("Swap")
        self.close_action.setIconText("Close")
        browsing.add_row_action(self.row_action)
        self.bar = CompareBar([self.swap_action, self.same_scale.switch, self.close_action])
        self.name_bar = NameBar(workspace.commands.patient, active=True)
        workspace.panes.column.insertWidget(0, self.bar)
        workspace.panes.active.column.insertWidget(0, self.name_bar)
        self.view.clip_changed.connect(self._refresh)
        self.session.source_changed.connect(self._refresh)
        self.same_scale.problem_changed.connect(self.bar.note.setText)
        self._refresh()

    def follow(self, measuring: Measuring) -> None:
        """Take the active clip's measurements and calibration from here. The tab calls it once."""
        self._measuring = measuring
        self.same_scale.add(self.view, measuring.hand_spacing)
        measuring.store.changed.connect(self._follow_measurements)
        measuring.store.all_forgotten.connect(self._clear_second_measurements)
        measuring.show_shapes.toggled.connect(self._follow_measurements)

    def fill_menu(self, menu: QMenu) -> None:
        fill_menu(menu, [self.open_action, self.swap_action, self.same_scale.switch, self.close_action])

    def compare_with(self, path: Path) -> None:
        """Open a clip beside the active one, in place of any other."""
        self._files.open(
            path.name, lambda _: _read_with_kept_work(path), self._show, lambda it: it.clip.close()
        )

    def swap(self) -> None:
        second = self.second
        if second is None or not self.swap_action.isEnabled():
            return
        assert self.view.clip and second.view.clip
        clips = (self.view.clip, second.view.clip)

        def exchange(copies: list[Clip]) -> None:
            if clips == (self.view.clip, second.view.clip) and second is self.second:
                self._exchange(second, *copies)
            else:
                _close_all(copies)

        # A player closes its clip when it stops, so each pane gets a clip that was opened again.
        self.tab.files.open(clips[1].name, lambda _: _reopen_both(clips), exchange, _close_all)

    def close(self) -> None:
        self._files.cancel()
        self.banner.end_busy()
        self.banner.clear()
        second, self.second = self.second, None
        if second is not None:
            self.workspace.commands.set_second_session(None)
            self.workspace.panes.row.setDirection(_Direction.LeftToRight)
            second.stop()
            # Its filter may be in the compiler. Its threads send signals until they have ended.
            self._joiner.start(lambda _: second.session.join(), lambda _: second.deleteLater())
            self.same_scale.remove(second.view)
            self._refresh()
            self.view.setFocus()

    def stop(self) -> None:
        if self.second is not None:
            self.second.stop()

    def join(self) -> None:
        if self.second is not None:
            self.second.session.join()

    def _choose_file(self) -> None:
        self._files.choose_input("Compare with", self.compare_with, (ALL_FILES, *self.tab.file_filters))

    def _compare_selected(self) -> None:
        """Compare one selected clip with the active one, or two selected clips with each other."""
        files = self._browsing.selected_files()
        active = self.session.clip
        others = [file for file in files if active is None or file != active.path]
        if len(others) == len(files) == 2:
            self.tab.open_path(files[0])
        elif active is None or len(files) not in (1, 2):
            self.banner.show_error("Select two clips, or one to compare with the clip that is open.")
            return
        self.compare_with((others or files)[-1])

    def _show(self, opened: _Opened) -> None:
        second = self.second or self._add_pane()
        self.banner.show_busy(PREPARING)
        second.open(opened.clip, opened.measurements)
        if opened.notices:
            self.banner.show_notice(f"{opened.clip.name}: {' '.join(opened.notices)}")

    def _add_pane(self) -> SecondPane:
        second = self.second = SecondPane(self.workspace)
        queued = Qt.ConnectionType.QueuedConnection
        for source in (second.session, second.view):
            source.failed.connect(self._report, queued)
            source.noticed.connect(self.banner.show_notice, queued)
        second.calipers.wanted.connect(self.swap, queued)
        second.view.clip_changed.connect(self._refresh)
        self.same_scale.add(second.view, second.hand_spacing)
        self.workspace.commands.set_second_session(second.session)
        self.workspace.panes.row.addWidget(second, 1)
        self._follow_measurements()
        return second

    def _exchange(self, second: SecondPane, was_active: Clip, now_active: Clip) -> None:
        self._measuring.store.discard_preview()
        self.view.resume_viewport(now_active, second.view.viewport)
        second.view.resume_viewport(was_active, self.view.viewport)
        bars = (self.workspace.panes.active.playback_bar, second.playback_bar)
        speeds = [bar.speed.currentIndex() for bar in bars]
        frozen_on = _frozen_on(second.session)
        self.banner.clear()
        second.open(was_active, self._measuring.store.measurements, _frozen_on(self.session))
        self.workspace.play(now_active, now_active.path, frozen_on)
        for bar, speed in zip(bars, reversed(speeds), strict=True):
            bar.speed.setCurrentIndex(speed)
        row = self.workspace.panes.row
        mirrored = row.direction() == _Direction.RightToLeft
        row.setDirection(_Direction.LeftToRight if mirrored else _Direction.RightToLeft)
        self.view.setFocus()

    def _report(self, error: Exception) -> None:
        if self.second is not None:
            self.banner.show_error(f"The second clip: {explain(error, window=True)}")

    def _refresh(self) -> None:
        comparing = self.second is not None
        active = self.view.clip
        other = self.second.view.clip if self.second else None
        for part in (self.bar, self.name_bar):
            part.setVisible(comparing)
        self.open_action.setEnabled(self.session.clip is not None or self.session.stream is not None)
        self.swap_action.setEnabled(bool(active and other) and self.session.stream is None)
        self.same_scale.switch.setEnabled(comparing)
        self.close_action.setEnabled(comparing)
        self.name_bar.set_clip(active or self.session.clip)
        if other and not self._files.opener.busy:
            self.banner.end_busy()
        self.bar.show_match(match_patients(active, other) if active and other else None)

    def _clear_second_measurements(self) -> None:
        if self.second is not None:
            self.second.set_measurements(())

    def _follow_measurements(self) -> None:
        if (second := self.second) is None:
            return
        store = self._measuring.store
        shown = self._measuring.show_shapes.isChecked()
        if shown != second.calipers.drawing.shown:
            second.calipers.drawing.set_shown(shown)
        active = store.frame.clip if store.frame else None
        other = second.view.clip
        if active and other and active.path and active.path == other.path and not store.previewing:
            second.set_measurements(store.measurements)  # Two frames of one clip are being compared.
        self.same_scale.match()  # The calibration may have changed.
