"""Saving and opening masks, and saving meshes and statistics."""

import functools
from collections.abc import Callable
from pathlib import Path

from PySide6.QtGui import QAction
from PySide6.QtWidgets import QMenu

from echolume.app.files import ALL_FILES
from echolume.app.threads import Task
from echolume.app.volume.export.dialog import ExportDialog
from echolume.app.volume.feature import Feature, Workspace
from echolume.app.volume.saving import file_stem
from echolume.app.volume.segments.model import SegmentModel
from echolume.app.volume.slices.model import Comparison
from echolume.app.widgets.actions import make_action
from echolume.batch.export import Saved
from echolume.formats.file_errors import counted
from echolume.formats.masks import slicer
from echolume.formats.masks.reading import read_segmentation
from echolume.formats.masks.writing import MASK_SUFFIXES
from echolume.formats.meshes import MESH_FORMATS
from echolume.formats.segmentation import Segmentation
from echolume.formats.volumes.writing import VOLUME_FORMATS
from echolume.segmentation.files import write_segmentation
from echolume.segmentation.statistics import segment_statistics, write_statistics
from echolume.volume_view.flow_thread import FlowSnapshot

_MASK_FORMATS = {slicer.SUFFIX: "3D Slicer"} | {known.suffixes[0]: known.label for known in VOLUME_FORMATS}
_MASK_FILTER = f"Masks (*{' *'.join(MASK_SUFFIXES)} *.nhdr *.mhd)"
_SPACES = {"LPS": "LPS, as 3D Slicer and DICOM", "RAS": "RAS, as NIfTI"}
_LONGEST_NAME = 40


def _with_suffixes(formats: dict[str, str]) -> dict[str, str]:
    return {suffix: f"{label} ({suffix})" for suffix, label in formats.items()}


class Exporting(Feature):
    def __init__(self, workspace: Workspace, segments: SegmentModel) -> None:
        super().__init__(workspace)
        self._segments = segments
        self.save_mask = self._action(
            "Save Segments as &Mask…", "Mask…", "Save all the segments on the volume's grid", self._ask_mask
        )
        self.save_surface = self._action(
            "Save S&urface…", "Surface…", "Save a watertight mesh: STL, PLY or OBJ", self._ask_surface
        )
        self.save_table = self._action(
            "Save Segment Stat&istics…", "Table…", "Save each segment's size and values", self._save_table
        )
        self.open_mask = self._action(
            "Open Se&gments…", "Open…", "Take the segments from a mask of this volume", self._choose_mask
        )
        self.actions = [self.save_mask, self.save_surface, self.save_table, self.open_mask]
        for signal in (segments.changed, segments.voxels_changed, segments.edit_ended):
            signal.connect(self._refresh)
        self._refresh()

    def fill_menu(self, menu: QMenu) -> None:
        menu.addActions(self.actions)

    def show_volume(self, same_grid: bool) -> None:
        self._refresh()

    def handles(self, path: Path) -> bool:
        """Whether a file that is opened or dropped belongs on the open volume, and not in its place."""
        volume = self.session.volume
        is_on_own = volume is None or volume.header.name.lower().endswith(slicer.SUFFIX)
        return path.name.lower().endswith(slicer.SUFFIX) and not is_on_own

    def open_path(self, path: Path) -> None:
        """Take the segments in this file in place of the present ones."""
        volume = self.session.volume

        def show(segmentation: Segmentation) -> None:
            if volume is not self.session.volume:
                return
            if not segmentation.segments:
                self.tab.banner.show_error(f"{path}: it holds no segments")
                return
            sentences = [f"Opened {counted(len(segmentation.segments), 'segment')} from {path.name}."]
            if self._segments.segments:
                sentences.append("Undo brings back the earlier ones.")
            self._segments.replace(segmentation, undoable=True)
            text = " ".join([*sentences, *segmentation.notices])
            self.tab.banner.show_notice(text, temporary=not segmentation.notices)

        self.tab.files.open(
            path.name, lambda task: read_segmentation(path, volume, progress=task.progress), show
        )

    def _action(self, text: str, short: str, tip: str, run: Callable[[], None]) -> QAction:
        action = make_action(self.tab, text, run, tip=tip)
        action.setIconText(short)
        return action

    def _refresh(self) -> None:
        # A surface that is still growing is no result yet.
        is_ready = bool(self._segments.segments) and not self._segments.editing
        for action in (self.save_mask, self.save_surface, self.save_table):
            action.setEnabled(is_ready)
        self.open_mask.setEnabled(self.session.volume is not None)

    def _choose_mask(self) -> None:
        self.tab.files.choose_input("Open segments", self.open_path, (_MASK_FILTER, ALL_FILES))

    def _ask_mask(self) -> None:
        segmentation = self._segments.snapshot()
        if segmentation is None:
            return
        hint = "All the segments, on the volume's grid.\nOther programs get their names only from .seg.nrrd."
        dialog = ExportDialog(self.tab, "Save the segments as a mask", hint, self.tab.preferences)
        dialog.add_choice("mask_format", "&Format", _with_suffixes(_MASK_FORMATS))

        def choose_name() -> None:
            suffix = dialog.chosen("mask_format")
            self.tab.saver.save(
                "Save the mask",
                f"{file_stem(segmentation.header)}_segments{suffix}",
                functools.partial(_write, segmentation, None, "LPS"),
                inputs=segmentation.header.files,
                kind=_MASK_FORMATS[suffix],
                suffixes=(suffix,),
                other_suffixes=MASK_SUFFIXES,
            )

        dialog.accepted.connect(choose_name)
        dialog.open()

    def _ask_surface(self) -> None:
        segmentation = self._segments.snapshot()
        if segmentation is None:
            return
        header = segmentation.header
        current = self._segments.find(self._segments.current) or segmentation.segments[0]
        visible = [each.label for each in segmentation.segments if each.label not in self._segments.hidden]
        name = " ".join(current.name.split())[:_LONGEST_NAME]
        parts = {"current": name}
        if visible not in ([], [current.label]):
            parts["visible"] = f"All that are shown ({len(visible)}), as one solid"
        units = "millimetres" if header.calibrated else "voxels, as the volume has no voxel size"
        dialog = ExportDialog(
            self.tab, "Save the surface", f"A watertight mesh in {units}.", self.tab.preferences
        )
        dialog.add_choice("mesh_segments", "Se&gment", parts)
        dialog.add_choice("mesh_format", "&Format", _with_suffixes(MESH_FORMATS))
        dialog.add_choice("mesh_space", "C&oordinates", _SPACES)

        def choose_name() -> None:
            suffix = dialog.chosen("mesh_format")
            is_current = dialog.chosen("mesh_segments") == "current"
            labels = [current.label] if is_current else visible
            self.tab.saver.save(
                "Save the surface",
                f"{file_stem(header)}_{name if is_current else 'segments'}{suffix}",
                functools.partial(_write, segmentation, labels, dialog.chosen("mesh_space")),
                inputs=header.files,
                suffixes=(suffix,),
                other_suffixes=tuple(MESH_FORMATS),
            )

        dialog.accepted.connect(choose_name)
        dialog.open()

    def _save_table(self) -> None:
        segmentation = self._segments.snapshot()
        volume = self.session.volume
        shown = self.session.snapshot
        if segmentation is None or volume is None or shown is None:
            return
        self.session.hold()  # So that the views keep showing what is measured.
        if self.slices.comparison is Comparison.ORIGINAL:
            shown = FlowSnapshot(volume.data)
        header = segmentation.header

        def write(target: Path, task: Task) -> None:
            table = segment_statistics(segmentation, shown.values, progress=task.progress)
            write_statistics(target, table, header, smoothing_time=shown.time)

        name = f"{file_stem(header)}_segments.csv"
        contents = "the smoothed volume's statistics" if shown.step else ""
        self.tab.saver.save("Save the statistics", name, write, inputs=header.files, contents=contents)


def _write(
    segmentation: Segmentation, labels: list[int] | None, space: str, target: Path, task: Task
) -> Saved:
    notices = write_segmentation(target, segmentation, labels=labels, space=space, progress=task.progress)
    return Saved([target], list(notices))
