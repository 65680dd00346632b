"""Making the dialog's preview, off the GUI thread."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtGui import QImage

from echolume.app.threads import Task
from echolume.app.ultrasound.figures.painting import displayed, paint_figure
from echolume.app.ultrasound.figures.plan import FigurePlan, plan_figure
from echolume.app.ultrasound.figures.source import Request, Source, SourceFrame
from echolume.errors import Cancelled
from echolume.formats import Clip
from echolume.formats.clips.reading import reopen

_LARGEST = 2400  # Pixels. A larger figure is shrunk before the GUI thread gets it.
_KEEP_SHAPE = Qt.AspectRatioMode.KeepAspectRatio
_SMOOTH = Qt.TransformationMode.SmoothTransformation


class Preview(NamedTuple):
    plan: FigurePlan
    image: QImage
    whole_frame: np.ndarray  # In RGB, to draw boxes on.
    measurements_left_out: int  # Because they belong to other frames.


class PreviewMaker:
    """Paints the figure just as it would be written. All its methods run on one worker thread."""

    def __init__(self, source: Source, show_progress: Callable[[int], object]) -> None:
        self._source = source
        self._show_progress = show_progress
        self._own: Clip | None = None
        self._frame: SourceFrame | None = None

    def make(self, request: Request, index: int, task: Task, backend: str) -> Preview:
        def progress(done: int, total: int) -> None:
            if task.cancelled.is_set():  # Not if it is only superseded: the next preview may need the result.
                raise Cancelled("it was cancelled")
            task.post(self._show_progress, 100 * done // max(total, 1))

        if self._own is None:
            self._own = reopen(self._source.clip)
        plan = plan_figure(request, self._own, progress)
        task.check()
        frame = self._frame
        if frame is None or frame.number != index or (plan.filters and frame.filtered is None):
            (frame,) = self._source.frames(self._own, range(index, index + 1), backend, filtered=plan.filters)
            self._frame = frame
        pixels = paint_figure(plan, frame)
        height, width, _ = pixels.shape
        image = QImage(pixels.data, width, height, 3 * width, QImage.Format.Format_RGB888)
        image = image.convertToFormat(QImage.Format.Format_RGB32)
        if max(width, height) > _LARGEST:
            image = image.scaled(_LARGEST, _LARGEST, _KEEP_SHAPE, _SMOOTH)
        whole = displayed(plan.found.apply(frame.original) if plan.found else frame.original, self._source)
        rgb = whole if whole.ndim == 3 else np.dstack([whole] * 3)
        return Preview(plan, image, rgb, len(plan.measurements) - len(plan.measurements_on(frame)))

    def close(self) -> None:
        if self._own is not None:
            self._own.close()
