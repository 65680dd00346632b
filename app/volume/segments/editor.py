"""Edits that take a while. They are computed off the GUI thread, one at a time, in the order asked."""

import functools
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QObject, QTimer

from echolume.app.threads import Task
from echolume.app.volume.feature import Workspace
from echolume.app.volume.segments.model import SegmentModel
from echolume.app.volume.slices.model import Comparison
from echolume.app.widgets.banner import Banner
from echolume.array_types import Array
from echolume.error_messages import explain
from echolume.errors import InputError
from echolume.formats.segmentation import bounding_box
from echolume.formats.volume import Box
from echolume.gpu_memory_errors import clear_tracebacks, with_cpu_fallback
from echolume.segmentation.patches import Patch, patches_removing
from echolume.volume_view.cropping import crop_box
from echolume.volume_view.slices import Voxel

_STILL_WORKING = "The last edit is still being computed. Wait for it, or cancel it with Esc."
_NOTHING_TO_EDIT = "There is no segment yet. Make one with Seed, Threshold or Brush."


@dataclass(frozen=True)
class Job:
    """What an edit's thread works with. Nothing else changes `labels` until the edit has ended."""

    task: Task
    labels: np.ndarray
    label: int
    backend: str
    apply: Callable[[Sequence[Patch]], None]
    show_progress: Callable[[str], None]


Work = Callable[[Job], str | None]  # It may return a notice. If it raises, its changes are taken back.


class _Request(NamedTuple):
    text: str
    work: Work
    label: int
    adds: bool
    finish: Callable[[int], None] | None


class Editor(QObject):
    """Runs the tools' edits, and shows their progress and notices."""

    def __init__(self, workspace: Workspace, model: SegmentModel) -> None:
        super().__init__(workspace.tab)
        self.workspace = workspace
        self.model = model
        self.slices = workspace.slices
        self.banner = Banner()
        self.worker = workspace.tab.threads.worker("segment")
        self._waiting: deque[_Request] = deque()
        self._task: Task | None = None
        self._notices: list[str] = []
        # Not at once: an edit may end inside the history's `undo`, where no other can enter it.
        self._next = QTimer(self, singleShot=True, interval=0)
        self._next.timeout.connect(self._start_next)
        workspace.tab.banners.append(self.banner)
        model.edit_ended.connect(self._end)
        model.edited.connect(self._withdraw_notices)

    @property
    def busy(self) -> bool:
        return self._task is not None or bool(self._waiting)

    @property
    def values(self) -> Array:
        """The values that the slices display."""
        assert self.slices.volume is not None
        original = self.slices.comparison is Comparison.ORIGINAL
        return self.slices.volume.data if original else self.slices.smoothed

    @property
    def crop(self) -> Box:
        return crop_box(self.workspace.view.appearance.settings.crop, self.values.shape)

    def request(
        self, text: str, work: Work, *, adds: bool, finish: Callable[[int], None] | None = None
    ) -> None:
        """Edit the current segment. If there is none, an edit that `adds` makes one.

        `text` names the edit in the history. `finish` gets the label on the GUI thread, as its last step.
        """
        self._withdraw_notices()
        self._waiting.append(_Request(text, work, self.model.current, adds, finish))
        self._start_next()

    def keep(self, text: str, choose: Callable[[Job, np.ndarray], np.ndarray]) -> None:
        """Cut the current segment down to what `choose` returns for its mask."""

        def work(job: Job) -> str | None:
            mask = job.labels == job.label
            box = bounding_box(mask)
            if box is None:
                return "The segment is empty."
            patches = patches_removing(job.labels, job.label, box, ~choose(job, mask)[box])
            job.apply(patches)
            return None if patches else "There was nothing to remove."

        self.request(text, work, adds=False)

    def delete(self) -> None:
        def work(job: Job) -> None:
            mask = job.labels == job.label
            if box := bounding_box(mask):
                job.apply(patches_removing(job.labels, job.label, box, mask[box]))

        self.request("Delete Segment", work, adds=False, finish=self.model.remove)

    def begin_stroke(self, text: str, *, adds: bool) -> int:
        """Start an edit on the GUI thread, and return its label. If it cannot start, say why and return 0."""
        if self.busy:
            self.notify(_STILL_WORKING)
            return 0
        self._withdraw_notices()
        return self._begin(text, self.model.current, adds)

    def cancel(self) -> bool:
        """Take back the edit under way, and drop those that wait. Return whether there was any."""
        unfinished = self.busy or self.model.editing
        self._waiting.clear()
        self.model.abandon_edit()
        return unfinished

    def notify(self, text: str) -> None:
        """Show a notice, until the user's next edit."""
        self._withdraw_notices()
        self._notices.append(text)
        self.workspace.tab.banner.show_notice(text)

    def owner_of(self, voxel: Voxel) -> int:
        return int(self.model.segmentation.labels[voxel]) if self.model.segmentation else 0

    def _withdraw_notices(self) -> None:
        """A queued edit must not remove what the one before it reported, such as a leak."""
        while self._notices and not self.busy:
            self.workspace.tab.banner.withdraw(self._notices.pop())

    def _begin(self, text: str, label: int, adds: bool) -> int:
        if not adds and self.model.find(label) is None:
            if not self.model.segments:
                self.notify(_NOTHING_TO_EDIT)
            return 0
        try:
            return self.model.begin(text, label)
        except InputError as error:
            self.notify(explain(error, window=True))
            return 0

    def _start_next(self) -> None:
        while self._waiting and not self.model.editing:
            request = self._waiting.popleft()
            if label := self._begin(request.text, request.label or self.model.current, request.adds):
                assert self.model.segmentation is not None
                self._show_progress(f"{request.text}…")
                run = functools.partial(self._run, request, self.model.segmentation.labels, label)
                self._task = self.worker.start(run)

    def _cancel(self) -> None:
        self.cancel()

    def _run(self, request: _Request, labels: np.ndarray, label: int, task: Task) -> None:
        def work(backend: str) -> str | None:
            apply = functools.partial(task.post, self.model.apply)
            progress = functools.partial(task.post, self._show_progress)
            return request.work(Job(task, labels, label, backend, apply, progress))

        task.check()
        warn = functools.partial(task.post, self.workspace.tab.banner.show_notice)
        try:
            notice = with_cpu_fallback(work, self.workspace.backend, warn)
        except Exception as error:
            clear_tracebacks(error)
            task.post(self._fail, error)
        else:
            task.post(self._commit, request, label, notice)

    def _show_progress(self, text: str) -> None:
        self.banner.show_busy(text, self._cancel)

    def _commit(self, request: _Request, label: int, notice: str | None) -> None:
        if request.finish:
            request.finish(label)
        if notice:
            self.notify(notice)
        self._conclude(self.model.commit_edit)

    def _fail(self, error: Exception) -> None:
        if isinstance(error, InputError):
            self.notify(explain(error, window=True))
        else:
            self.workspace.tab.banner.show_failure(error)
        self._conclude(self.model.abandon_edit)

    def _conclude(self, end_edit: Callable[[], None]) -> None:
        """End the edit as its thread has decided. Its notices stay, and the next one starts."""
        notices = self._notices
        self._notices = []
        self._task = None
        end_edit()
        self._notices = notices

    def _end(self) -> None:
        if self._task is not None:  # It was cancelled or undone, or the segments were replaced.
            self._task.cancelled.set()
            self._task = None
            self._waiting.clear()
        self.banner.end_busy()
        self.workspace.tab.banner.withdraw(_STILL_WORKING)
        if self._waiting:
            self._next.start()
