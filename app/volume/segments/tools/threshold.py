"""The threshold tool: a range of values, previewed on the slices."""

import functools
import math

import numpy as np
from PySide6.QtGui import QPainter

from echolume.app.volume.segments.editor import Editor, Job
from echolume.app.volume.segments.overlay import LabelPainter
from echolume.app.volume.segments.tools.base import Tool, on_best_device, panel_button
from echolume.app.volume.slices.layers import Slice
from echolume.array_types import Array
from echolume.backends import on_host
from echolume.formats.volume import Box
from echolume.gl_interop.frame_renderer import Box as Pane
from echolume.parameters import Number
from echolume.segmentation.boxes import starts_of
from echolume.segmentation.patches import patches_adding
from echolume.segmentation.threshold import in_range, island_at, threshold
from echolume.volume_view.slices import Plane, Voxel, value_at

BONE_HOUNSFIELD = 300.0
PREVIEW_COLOUR = "#ff5fc8"  # Unlike the first segments, so that what is taken stands out from what could be.
_PREVIEW_ALPHA = 110


class ThresholdTool(Tool):
    text = "&Threshold"
    icon = "threshold"
    key = "J"
    tip = "Take the voxels within a range of values"
    hint = "Set the range, which shows in pink. Then click one island of it, or take it all."

    def __init__(self, editor: Editor) -> None:
        super().__init__(editor)
        self._painter = LabelPainter(_PREVIEW_ALPHA, _PREVIEW_ALPHA)
        self._extremes = (0.0, 1.0)

    @property
    def range(self) -> tuple[float, float]:
        """An end that reaches the volume's extreme is open, because smoothing can overshoot that."""
        low, high = self.lower.box.value(), self.upper.box.value()
        least, greatest = self._extremes
        return (-math.inf if low <= least else low), (math.inf if high >= greatest else high)

    def show_volume(self) -> None:
        summary = self.editor.workspace.view.summary
        assert summary is not None
        self._extremes = summary.value_range
        shown = summary.shown_range
        decimals = 2 - math.floor(math.log10((shown[1] - shown[0]) / 2))  # Those of the sliders' steps.
        least, greatest = _widened(summary.value_range, decimals)
        edge = BONE_HOUNSFIELD if summary.hounsfield else round(summary.levels.edge, decimals)
        edge = min(max(edge, least), greatest)
        number = functools.partial(
            Number,
            unit="HU" if summary.hounsfield else "",
            limits=(min(least, self.slices.level_limits[0]), max(greatest, self.slices.level_limits[1])),
            useful=_widened(shown, decimals),
        )
        low, high = (least, edge) if summary.dark_object else (edge, greatest)
        self.lower = self.number_control(number(label="From", help="The least value to take."), low)
        self.upper = self.number_control(number(label="To", help="The greatest value to take."), high)
        self.lower.changed.connect(lambda low: self.upper.set_value(max(low, self.upper.box.value())))
        self.upper.changed.connect(lambda high: self.lower.set_value(min(high, self.lower.box.value())))
        for control in (self.lower, self.upper):
            control.changed.connect(self.slices.changed)
        self.take_all = panel_button("Take All", "Add every voxel in the range to the segment", self._take)
        self.set_options(self.lower, self.upper, self.take_all)

    def paint(self, view: Slice, painter: QPainter, pane: Pane) -> None:
        index = self.slices.cursor[view.plane.axis]
        values = (id(self.editor.values), self.slices.revision, self.model.revision)
        content = (values, index, self.range, self.editor.crop)
        cut = functools.partial(self._preview, view.plane)
        self._painter.paint(view, painter, pane, cut, content, {1: PREVIEW_COLOUR})

    def click(self, voxel: Voxel) -> None:
        if not self.can_add_at(voxel):
            return
        value = value_at(self.editor.values, voxel)
        low, high = self.range
        if low <= value <= high:
            self._take(voxel)
        else:
            self.editor.notify(f"The value there, {value:.6g}, is outside the range. Click on the pink.")

    def _take(self, seed: Voxel | None = None) -> None:
        work = functools.partial(_add_range, self.editor.values, *self.range, self.editor.crop, seed)
        self.editor.request("Threshold", work, adds=True)

    def _preview(self, plane: Plane) -> np.ndarray:
        cursor = self.slices.cursor
        crop = self.editor.crop
        values = plane.cut(self.editor.values, cursor)
        chosen = np.zeros(values.shape, np.uint8)
        if crop[plane.axis].start <= cursor[plane.axis] < crop[plane.axis].stop:
            within = tuple(crop[axis] for axis in plane.own_axes)
            chosen[within] = in_range(values[within], *self.range)
        if self.model.segmentation is not None:
            chosen &= plane.cut(self.model.segmentation.labels, cursor) == 0
        return chosen


def _widened(ends: tuple[float, float], decimals: int) -> tuple[float, float]:
    step = 10.0**-decimals
    low, high = (round(end, decimals) for end in ends)
    return (low if low <= ends[0] else low - step), (high if high >= ends[1] else high + step)


def _add_range(values: Array, low: float, high: float, crop: Box, seed: Voxel | None, job: Job) -> str | None:
    mask = on_host(threshold(values[crop], low, high))
    if seed is not None:
        labels = job.labels[crop]
        mask &= (labels == 0) | (labels == job.label)  # An island does not reach through another segment.
        voxel = (seed - starts_of(crop)).tolist()
        mask = on_best_device(job, mask, lambda mask: island_at(mask, voxel))
    job.task.check()
    patches = patches_adding(job.labels, job.label, crop, mask)
    job.apply(patches)
    if not patches:
        return "There was nothing to add."
    return "Only voxels within the crop box were taken." if mask.shape != values.shape else None
