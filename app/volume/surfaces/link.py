"""Keeping the 3D view's segments in step with the model."""

import functools

from PySide6.QtCore import QEvent, QObject

from echolume.app.threads import Task, Worker
from echolume.app.volume.raycast.view import RaycastView
from echolume.app.volume.segments.model import Masking, SegmentModel
from echolume.formats.volume import Box
from echolume.volume_view.appearance import SegmentAppearance, SegmentUse
from echolume.volume_view.segment_field import SegmentField

_USES = {
    Masking.NONE: SegmentUse.SURFACES,
    Masking.INSIDE: SegmentUse.KEEP,
    Masking.OUTSIDE: SegmentUse.REMOVE,
}
_MOST_BOXES = 64  # More than these, waiting, are followed as one change of everything.


def segment_appearance(model: SegmentModel) -> SegmentAppearance | None:
    if model.segmentation is None or not model.segmentation.segments:
        return None
    colours = tuple((segment.label, segment.colour) for segment in model.segmentation.segments)
    return SegmentAppearance(
        colours, _USES[model.masking] if model.volume_shown else SegmentUse.SURFACES_ALONE
    )


class SegmentLink(QObject):
    """Smooths what has changed on the worker, one job at a time. Nothing is done while the view is hidden.

    A job may read labels that are being written. The writer then announces them, so another job follows.
    """

    def __init__(self, view: RaycastView, model: SegmentModel, worker: Worker) -> None:
        super().__init__(view)
        self._view = view
        self._model = model
        self._worker = worker
        self._field: SegmentField | None = None
        self._hidden = model.hidden
        self._waiting: list[Box | None] = []
        view.installEventFilter(self)
        view.volume_changed.connect(self._forget)
        view.packed_given.connect(self._start)
        model.voxels_changed.connect(self._add)
        model.changed.connect(self._follow_model)
        worker.idle.connect(self._start)
        worker.failed.connect(self._give_up)
        self._failed = False

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Show:
            self._start()
        return False

    def _forget(self) -> None:
        self._worker.cancel()
        self._field = None
        self._waiting = []
        self._failed = False
        self._view.segments.show(None)

    def _give_up(self) -> None:
        """Show no segments rather than outdated ones, and try again at their next change."""
        self._forget()
        self._failed = True
        self._view.redraw()

    def _add(self, box: Box | None) -> None:
        everything = box is None or None in self._waiting or len(self._waiting) >= _MOST_BOXES
        if everything:
            self._waiting = [None]
        elif box not in self._waiting:
            self._waiting.append(box)
        self._failed = False
        self._start()

    def _follow_model(self) -> None:
        appearance = segment_appearance(self._model)
        if appearance is None:
            self._forget()
        if appearance != self._view.segment_appearance:
            self._view.segment_appearance = appearance
            self._view.redraw()
        if self._model.hidden != self._hidden:
            self._hidden = self._model.hidden
            self._add(None)
        self._start()

    def _start(self) -> None:
        view = self._view
        segmentation = self._model.segmentation
        packed = view.smoothed.wanted
        if (
            self._worker.busy
            or self._failed
            or not view.isVisible()
            or view.summary is None
            or packed is None
        ):
            return
        if segmentation is None or not segmentation.segments:
            return
        labels = segmentation.labels
        if labels.shape != view.summary.header.shape:  # The model is about to follow a new volume.
            return
        if self._field is None:
            self._field = SegmentField(labels.shape, packed.factors)
            self._waiting = [None]
        field = self._field
        hidden = self._model.hidden
        boxes = self._waiting
        self._waiting = []

        def update(task: Task) -> list[Box]:
            return field.update(labels, hidden, boxes, task.check)

        if boxes:
            self._worker.start(update, functools.partial(self._show, field))

    def _show(self, field: SegmentField, changed: list[Box]) -> None:
        if field is self._field and (changed or field is not self._view.segments.wanted):
            self._view.segments.show(field, changed)
            self._view.redraw()
