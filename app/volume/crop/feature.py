"""The crop box on the slices, and cropping the data to it."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from PySide6.QtWidgets import QMenu

from echolume.app.volume.crop.layer import CropLayer
from echolume.app.volume.feature import Feature, Workspace
from echolume.app.volume.keep.feature import Keeping
from echolume.app.volume.measure.model import MeasurementModel
from echolume.app.volume.segments.model import SegmentModel
from echolume.app.widgets.actions import fill_menu, make_action, make_switch
from echolume.formats.segmentation import Segmentation
from echolume.formats.volume import Box, Volume
from echolume.volume_view.cropping import crop_box, cropped, cropped_segments, pasted_segments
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

    def __init__(
        self, workspace: Workspace, segments: SegmentModel, measurements: MeasurementModel, keeping: Keeping
    ) -> None:
        super().__init__(workspace)
        self._segments = segments
        self._measurements = measurements
        self._appearance = workspace.view.appearance
        self._keeping = keeping
        self._crops: list[_Before] = []
        self._source = segments.source
        self.layer = CropLayer(self.slices, self._appearance)
        self.slices.layers.insert(0, self.layer)  # So that it dims no label.
        self.slices.handles.append(self.layer)
        self.show = make_switch(self.tab, "Crop Bo&x", self._show_box, "Shift+X")
        tip = "Go on with only what is in the crop box. The file is not changed."
        # Work that is still being read must be carried over too, or it would be overwritten later.
        self.crop = make_action(
            self.tab, "&Crop the Data", lambda: keeping.when_loaded(self._crop), "Ctrl+Shift+X", tip=tip
        )
        self.restore = make_action(self.tab, "&Restore What Was Cropped", self._restore)
        self._appearance.changed.connect(self._refresh)
        self._refresh()

    def fill_menu(self, menu: QMenu) -> None:
        fill_menu(menu, [self.show, self.crop, self.restore])

    def show_volume(self, same_grid: bool) -> None:
        self._set_crops([])
        self._refresh()

    def _show_box(self, shown: bool) -> None:
        self.layer.always_shown = shown
        if shown:
            self.slices.set_tool(None)  # It would take the clicks on the grips.
        else:
            self._appearance.change(crop=WHOLE)
        self._refresh()

    def _crop(self) -> None:
        volume = self.session.volume
        assert volume is not None
        box = crop_box(self._appearance.settings.crop, volume.shape)

        def prepare(segmentation: Segmentation | None) -> tuple[Volume, Segmentation | None]:
            part = cropped(volume, box)
            return part, segmentation and cropped_segments(segmentation, box, part.header)

        def show(prepared: _Prepared) -> None:
            crops = [*self._continued_crops(), _Before(volume, self._segments.snapshot(), box)]
            self._show(prepared, [-part.start for part in box], crops)
            size = " × ".join(map(str, prepared.volume.shape[::-1]))
            self.tab.banner.show_notice(
                f"Cropped to {size} voxels. No file has changed; File > Save… writes this part."
            )

        self._load(prepare, show, again=self._crop)

    def _restore(self) -> None:
        *crops, before = self._continued_crops()

        def prepare(edited: Segmentation | None) -> tuple[Volume, Segmentation | None]:
            header = before.volume.header
            return before.volume, edited and pasted_segments(edited, before.box, header, before.segmentation)

        def show(prepared: _Prepared) -> None:
            self._show(prepared, [part.start for part in before.box], crops)
            self._keeping.supersede()

        self._load(prepare, show, again=self._restore)

    def _continued_crops(self) -> list[_Before]:
        """Return the crops, without their cut-off segments if others have been opened since."""
        if self._segments.source is self._source:
            return self._crops
        return [before._replace(segmentation=None) for before in self._crops]

    def _load(
        self,
        prepare: Callable[[Segmentation | None], tuple[Volume, Segmentation | None]],
        show: Callable[[_Prepared], None],
        again: Callable[[], None],
    ) -> None:
        """Prepare a volume and its segments off the GUI thread. After an edit meanwhile, start again."""
        assert self.session.volume is not None
        self._segments.abandon_edit()
        snapshot = self._segments.snapshot()
        state = (self._segments.revision, self._segments.segments)

        def read(_: object) -> _Prepared:
            volume, segmentation = prepare(snapshot)
            return _Prepared(volume, summarise_volume(volume.data, volume.header), segmentation)

        def done(prepared: _Prepared) -> None:
            if state == (self._segments.revision, self._segments.segments):
                show(prepared)
            else:
                again()

        self.tab.files.open(self.session.volume.name, read, done)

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
        segments.replace(prepared.segmentation)
        self._set_crops(crops)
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

    def _set_crops(self, crops: list[_Before]) -> None:
        """Reserve the labels, or a new segment could get a deleted one's cut-off parts."""
        self._crops = crops
        self._source = self._segments.source
        earlier = [before.segmentation for before in crops if before.segmentation]
        self._segments.reserved = frozenset(segment.label for each in earlier for segment in each.segments)

    def _refresh(self) -> None:
        crops = self._appearance.settings.crop != WHOLE
        self.show.setEnabled(self.session.volume is not None)
        self.show.setChecked(crops or self.layer.always_shown)
        self.crop.setEnabled(crops)
        self.restore.setEnabled(bool(self._crops))
        for view in self.workspace.grid.slices:
            view.update()
