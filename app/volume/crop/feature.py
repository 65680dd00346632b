"""The crop box on the slices, and cropping the data to it."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from PySide6.QtWidgets import QMenu

from echolume.app.volume.crop.layer import CropLayer
from echolume.app.volume.feature import Feature, Workspace
from echolume.app.volume.measure.model import MeasurementModel
from echolume.app.volume.segments.model import SegmentModel
from echolume.app.widgets.actions import fill_menu, make_action, make_switch
from echolume.formats.segmentation import Segmentation
from echolume.formats.volume import Box, Volume
from echolume.volume_view.cropping import crop_box, cropped
from echolume.volume_view.summary import VolumeSummary, summarise_volume
from echolume.volume_view.unit_space import WHOLE


class _Before(NamedTuple):
    """A volume as it was before a crop to `box`."""

    volume: Volume
    segmentation: Segmentation | None
    box: Box


class _Prepared(NamedTuple):
    volume: Volume
    summary: VolumeSummary
    segmentation: Segmentation | None


class Cropping(Feature):
    """Cropping shows another volume, to which the segments, the measurements and the look carry over."""

    def __init__(self, workspace: Workspace, segments: SegmentModel, measurements: MeasurementModel) -> None:
        super().__init__(workspace)
        self._segments = segments
        self._measurements = measurements
        self._appearance = workspace.view.appearance
        self._crops: list[_Before] = []
        self.layer = CropLayer(self.slices, self._appearance)
        self.slices.layers.append(self.layer)
        self.slices.handles.append(self.layer)
        self.show = make_switch(self.tab, "Crop Bo&x", self._show_box, "Shift+X")
        tip = "Go on with only what is in the crop box. The file is not changed."
        self.crop = make_action(self.tab, "&Crop the Data", self._crop, "Ctrl+Shift+X", tip=tip)
        self.restore = make_action(self.tab, "&Restore What Was Cropped", self._restore)
        self._appearance.changed.connect(self._refresh)
        self._refresh()

    def fill_menu(self, menu: QMenu) -> None:
        fill_menu(menu, [self.show, self.crop, self.restore])

    def show_volume(self, same_grid: bool) -> None:
        self._crops = []
        self._refresh()

    def _show_box(self, shown: bool) -> None:
        self.layer.always_shown = shown
        if not shown:
            self._appearance.change(crop=WHOLE)
        self._refresh()

    def _crop(self) -> None:
        assert self.session.volume is not None
        volume = self.session.volume
        before = _Before(
            volume, self._segments.snapshot(), crop_box(self._appearance.settings.crop, volume.shape)
        )
        crops = [*self._crops, before]

        def prepare(_: object) -> _Prepared:
            part = cropped(volume, before.box)
            segmentation = before.segmentation
            if segmentation is not None:
                segmentation = replace(
                    segmentation, labels=segmentation.labels[before.box].copy(), header=part.header
                )
            return _Prepared(part, summarise_volume(part.data, part.header), segmentation)

        def show(prepared: _Prepared) -> None:
            self._show(prepared, [-part.start for part in before.box], crops)
            size = " × ".join(map(str, prepared.volume.shape[::-1]))
            self.tab.banner.show_notice(
                f"Cropped to {size} voxels. The file is as it was; File > Save… writes this part."
            )

        self.tab.files.open(volume.name, prepare, show)

    def _restore(self) -> None:
        *crops, before = self._crops
        edited = self._segments.snapshot()

        def prepare(_: object) -> _Prepared:
            summary = summarise_volume(before.volume.data, before.volume.header)
            return _Prepared(before.volume, summary, _pasted(edited, before))

        shift = [part.start for part in before.box]
        self.tab.files.open(before.volume.name, prepare, lambda prepared: self._show(prepared, shift, crops))

    def _show(self, prepared: _Prepared, shift: list[int], crops: list[_Before]) -> None:
        """Show a volume whose indices are the present one's plus `shift`."""
        view = self.workspace.view
        segments = self._segments
        shown = {name: getattr(segments, name) for name in ("current", "hidden", "masking", "volume_shown")}
        appearance = replace(self._appearance.settings, crop=WHOLE, clip=None)
        camera = view.camera.settings
        window = self.slices.level, self.slices.width
        cursor = np.add(self.slices.cursor, shift)
        step = self.session.step
        measurements = [each.shifted(shift) for each in self._measurements.measurements]

        self.workspace.opening.opened.emit(prepared.volume, prepared.summary, prepared.volume.header.path)
        self._crops = crops
        segments.replace(prepared.segmentation)
        segments.change(**shown)
        self._measurements.replace(measurements)
        self._appearance.set_settings(appearance)
        view.move_camera(camera.fitted(prepared.summary))
        self.slices.set_window(*window)
        self.slices.set_cursor(cursor)
        if step:
            self.session.seek(step)
        self.layer.always_shown = False
        self._refresh()

    def _refresh(self) -> None:
        crops = self._appearance.settings.crop != WHOLE
        self.show.setEnabled(self.session.volume is not None)
        self.show.setChecked(crops or self.layer.always_shown)
        self.crop.setEnabled(crops)
        self.restore.setEnabled(bool(self._crops))
        for view in self.workspace.grid.slices:
            view.update()


def _pasted(edited: Segmentation | None, before: _Before) -> Segmentation | None:
    """Return the segments of a cropped volume on the whole one, with the parts that the crop cut off."""
    if edited is None:
        return None
    labels = np.zeros(before.volume.shape, np.uint8)
    if before.segmentation is not None:
        remaining = np.zeros(256, np.uint8)
        for segment in edited.segments:
            remaining[segment.label] = segment.label
        labels = remaining[before.segmentation.labels]
    labels[before.box] = edited.labels
    return replace(edited, labels=labels, header=before.volume.header)
