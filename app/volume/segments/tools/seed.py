"""The seed tool: a surface grows from a click, while the user watches."""

import functools
import math
import time
from dataclasses import replace

import numpy as np

from echolume.app.volume.segments.editor import Editor, Job
from echolume.app.volume.segments.readout import volume_text
from echolume.app.volume.segments.tools.base import Tool
from echolume.app.widgets.layout import column
from echolume.app.widgets.panels import Expander
from echolume.app.widgets.settings_form import OptionalControl, SettingsForm, SettingsModel
from echolume.array_types import Array
from echolume.backends import get_backend, on_host
from echolume.errors import InputError
from echolume.formats.segmentation import bounding_box
from echolume.formats.volume import Box, Volume, VolumeHeader
from echolume.parameters import Number, parameters_of
from echolume.segmentation.boxes import placed_in, starts_of, stops_of
from echolume.segmentation.patches import ChangingMask
from echolume.segmentation.settings import LevelSetSettings
from echolume.volume_view.slices import Voxel

_FRAME_SECONDS = 0.1
_MOST_DELAY_SECONDS = 0.6  # A quick surface is slowed by this much in all, so that it is seen to grow.
_NOTABLE_GROWTH = 2.0
_CROPPED = "The surface stopped at the crop box. To go further, widen the box on the 3D View page."
_AFTER_LEAK = "Undo it (Ctrl+Z) to try again, or cut the leak off with Scissors."


class SeedTool(Tool):
    text = "&Seed"
    icon = "seed"
    key = "Q"
    tip = "Grow a surface from a click to the structure’s edge"
    hint = "Click inside a structure, and a surface grows to its edge. Further clicks add to the segment."

    def __init__(self, editor: Editor) -> None:
        super().__init__(editor)
        self.settings = SettingsModel(self.options, LevelSetSettings())
        self._millilitres_per_unit = 1.0  # Of the limit's control.

    def show_volume(self) -> None:
        """A limit that suited the last volume would not suit this one."""
        assert self.slices.volume is not None
        header = self.slices.volume.header
        number = parameters_of(LevelSetSettings)["max_volume"]
        assert isinstance(number, Number)
        if not header.calibrated:
            number = replace(number, unit="voxels", limits=(1, 1e11), useful=(10, 1e7))
        self._millilitres_per_unit = 1.0 if header.calibrated else header.voxel_millilitres
        self.limit = OptionalControl(number)
        self.limit.changed.connect(self._set_limit)
        self._set_limit(None)
        self.form = SettingsForm(self.settings, ("smoothness", "tolerance"))
        for each in (self.form, self.limit):
            each.entered.connect(self.editor.workspace.tab.setFocus)
        controls = column(self.form, self.limit, spacing=6)
        self.set_options(Expander("Settings", "For a surface that leaks, or stops short", controls), controls)

    def _set_limit(self, value: float | None) -> None:
        volume = self.slices.volume
        assert volume is not None
        self.settings.change(max_volume=value and value * self._millilitres_per_unit)
        self.limit.set_value(value)
        self.limit.suggest(
            volume.header.voxel_millilitres * volume.data.size / 2 / self._millilitres_per_unit
        )

    def click(self, voxel: Voxel) -> None:
        assert self.slices.volume is not None
        if self.can_add_at(voxel):
            self.slices.set_cursor(voxel)  # So that all three slices show it grow.
            given = (self.editor.values, self.slices.volume.header, self.settings.settings, self.editor.crop)
            work = functools.partial(self._grow, *given, voxel, ChangingMask())
            self.editor.request("Grow from Seed", work, adds=True)

    def _grow(
        self,
        values: Array,
        header: VolumeHeader,
        settings: LevelSetSettings,
        crop: Box,
        seed: Voxel,
        shown: ChangingMask,
        job: Job,
    ) -> str:
        from echolume.segmentation.growth import Growth

        shown.start(job.labels, job.label)
        forbidden = np.ones(header.shape, bool)
        forbidden[crop] = (job.labels[crop] != 0) & (job.labels[crop] != job.label)
        volume = Volume(on_host(values), header)
        growth = Growth(volume, [seed[::-1]], settings, get_backend(job.backend), forbidden)
        pace = _Pace(job)
        while growth.advance():
            job.task.check()
            if pace.frame_is_due(growth.millilitres):
                patch = growth.patch()
                job.apply(shown.change_to(patch.box, patch.mask))
                job.show_progress(f"Growing: {volume_text(int(patch.mask.sum()), header)}")
        patch = growth.patch()
        reached = bounding_box(patch.mask)
        if reached is None:
            raise InputError(" ".join(growth.notices) or "nothing grew from that seed")
        pace.wait()
        job.apply(shown.change_to(patch.box, patch.mask))
        notices = list(growth.notices)
        if growth.outcome == "leaked":
            notices.append(_AFTER_LEAK)
        if _touches_crop(placed_in(patch.box, reached), crop, header.shape):
            notices.append(_CROPPED)
        return " ".join(notices)


class _Pace:
    """Chooses the rounds to show: ten a second, and in a quick run each one that has doubled the volume."""

    def __init__(self, job: Job) -> None:
        self._cancelled = job.task.cancelled
        self._shown_at = -math.inf
        self._shown_size = 0.0
        self._delay_left = _MOST_DELAY_SECONDS

    def frame_is_due(self, size: float) -> bool:
        if size > self._shown_size * _NOTABLE_GROWTH and self._delay_left > 0:
            self.wait()
        elif time.monotonic() < self._shown_at + _FRAME_SECONDS:
            return False
        self._shown_at = time.monotonic()
        self._shown_size = size
        return True

    def wait(self) -> None:
        delay = min(self._shown_at + _FRAME_SECONDS - time.monotonic(), self._delay_left)
        if delay > 0:
            self._delay_left -= delay
            self._cancelled.wait(delay)


def _touches_crop(reached: Box, crop: Box, shape: Voxel) -> bool:
    at_start = (starts_of(reached) == starts_of(crop)) & (starts_of(crop) > 0)
    at_stop = (stops_of(reached) == stops_of(crop)) & (stops_of(crop) < shape)
    return bool((at_start | at_stop).any())
