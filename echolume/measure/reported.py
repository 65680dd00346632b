"""The measurements that a report holds for one clip, and the check that a clip is that one."""

import dataclasses
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import PureWindowsPath

import numpy as np

from echolume.errors import InputError
from echolume.formats import Clip
from echolume.formats.identity import DicomIdentity
from echolume.measure.entries import Entry, Frames
from echolume.measure.fingerprint import fingerprint_of, frame_fingerprint
from echolume.measure.worksheet import Measurement, Worksheet

_GREY_FIGURES = {"mean", "std"}


@dataclass(frozen=True)
class ReportedClip:
    """One clip's part of a report.

    Attributes
    ----------
    file : the clip's name when the report was written, or its whole path.
    fingerprint : of its content. A stream has none, and nor has a clip in a table of version 1.
    patient_id, instance_uid : "" if they are not known.
    figures : for each row of a table of version 1, the figures by which its clip is checked.
    """

    file: str
    entries: tuple[Entry, ...] = field(repr=False)
    fingerprint: str = ""
    patient_id: str = field(default="", repr=False)
    instance_uid: str = field(default="", repr=False)
    figures: tuple[dict[str, float], ...] = field(default=(), repr=False)

    @property
    def name(self) -> str:
        """The file's name, without the folders of whichever system wrote the report."""
        return PureWindowsPath(self.file).name

    @property
    def measurements(self) -> tuple[Measurement, ...]:
        return tuple(entry.measurement for entry in self.entries)

    @property
    def identifies_clip(self) -> bool:
        """Whether it says enough of the pixels for `worksheet` to refuse every other clip."""
        has_greys = any(figures.get("std") for figures in self.figures)
        return bool(self.fingerprint or has_greys or all(entry.frame_fingerprint for entry in self.entries))

    def worksheet(self, clip: Clip, *, check: Callable[[], None] = lambda: None) -> Worksheet:
        """Return the measurements on their clip. Raise `InputError` with the cause if it is another clip.

        A stream's measurements go on a recording of it. `check` may raise to cancel.
        """
        if self.fingerprint and self.fingerprint != fingerprint_of(clip, check):
            raise InputError(self._difference(clip))
        entries = self.entries if self.fingerprint else _with_frames_found(self.entries, clip, check)
        frames = Frames(clip)
        measurements = []
        for entry in entries:
            if (placed := frames.placed(entry)) is None:
                raise InputError("it does not have the frames that were measured")
            measurements.append(placed)
        worksheet = Worksheet(clip, tuple(measurements))
        for index, figures in enumerate(self.figures):
            _check_figures(worksheet, index, figures)
        return worksheet

    def _difference(self, clip: Clip) -> str:
        who = clip.identity
        if who and who.patient_id and self.patient_id and who.patient_id != self.patient_id:
            return "it is another patient's"
        if who and who.instance_uid and who.instance_uid == self.instance_uid:
            return "it has the UID of the clip that was measured, but other pixels or another patient's name"
        return "it is not the clip that was measured"


def study_of(clip: Clip) -> tuple[str, str, str]:
    """Return what clips must share to be in one DICOM report."""
    who = clip.identity or DicomIdentity()
    return who.patient_id, who.patient_name, who.study_uid


def _with_frames_found(
    entries: tuple[Entry, ...], clip: Clip, check: Callable[[], None]
) -> tuple[Entry, ...]:
    """Number the frames as this clip does. A stream's frames have no lasting numbers."""
    wanted = {entry.frame_fingerprint for entry in entries} - {""}
    found: dict[str, int] = {}
    for index in range(len(clip)):
        if wanted <= found.keys():
            break
        check()
        if (fingerprint := frame_fingerprint(clip[index])) in wanted:
            found.setdefault(fingerprint, index)
    if any(entry.measurement.frame is None and not entry.frame_fingerprint for entry in entries):
        raise InputError("the table is of a live stream, and does not say which frames were measured")

    def numbered(entry: Entry) -> Entry:
        frame = found.get(entry.frame_fingerprint, entry.measurement.frame)
        return Entry(dataclasses.replace(entry.measurement, frame=frame), entry.frame_fingerprint)

    return tuple(map(numbered, entries))


def _check_figures(worksheet: Worksheet, index: int, stated: dict[str, float]) -> None:
    """Raise unless a measurement has the place, the scale and the greys that the table gives it."""
    measurement = worksheet.measurements[index]
    assert measurement.pixels is not None
    limits = np.array(worksheet.clip.shape[1::-1])
    if (np.array(measurement.shape.points[:2]) > limits).any():
        raise InputError("its frames are smaller than those that were measured")
    down, across = worksheet.sizes[index].scale.spacing or (0, 0)
    scales = ((stated.get("across", 0), across), (stated.get("down", 0), down))
    if not all(math.isclose(*pair, rel_tol=1e-3) for pair in scales):
        raise InputError("its scale is not the one in the table")
    found = worksheet.region_figures(measurement, measurement.pixels)
    # The table's points are rounded, which may move a pixel or two across the outline.
    moved = abs(found.get("count", 0) - stated.get("count", 0)) / max(stated.get("count", 0), 1)
    for name in _GREY_FIGURES & stated.keys():
        if not math.isclose(found.get(name, math.nan), stated[name], rel_tol=1e-3 + min(3 * moved, 0.05)):
            raise InputError("its greys are not those in the table, so it is not the clip that was measured")
