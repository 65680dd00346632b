"""Choosing the tab that opens a file or folder, by its headers."""

import contextlib
import itertools
import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from echolume.errors import EcholumeError
from echolume.formats.file_errors import errors_prefixed
from echolume.formats.folder_sample import FolderSample, holds_one_clip, sample_folder, spread
from echolume.formats.lines.recognition import holds_lines
from echolume.formats.listing import disc_name, is_dicomdir
from echolume.formats.matrices.arrays import array_kind, holds_problem
from echolume.formats.reports import is_report
from echolume.formats.signatures import recognise, volume_kind
from echolume.formats.spectra.reading import looks_like_spectrum
from echolume.formats.volumes.reading import reader_of
from echolume.formats.volumes.stored import NotAVolume

if TYPE_CHECKING:
    from echolume.formats.volumes.dicom_planes import Plane

ULTRASOUND = "ultrasound"
VOLUME = "volume"
SPECTRUM = "spectrum"
OMP = "omp"
_CLIP_FIRST = (ULTRASOUND, VOLUME)
_VOLUME_FIRST = (VOLUME, ULTRASOUND)
_FOLDERS_SAMPLED = 24
_DEEPEST = 8


def tabs_for(path: str | os.PathLike[str]) -> tuple[str, ...]:
    """Return the names of the tabs that can open it, best first; none if it cannot be read."""
    try:
        with errors_prefixed(""):
            path = Path(path)
            if path.is_dir():
                return _of_folder(path)
            return _of_file(path) if path.is_file() else ()
    except (EcholumeError, MemoryError):
        return ()


def _of_file(path: Path) -> tuple[str, ...]:
    if is_report(path):
        return (ULTRASOUND,)
    if holds_problem(path):
        return (OMP,)
    is_mat = array_kind(path) == "mat"
    if holds_lines(path):
        return (ULTRASOUND, OMP) if is_mat else _of_lines(path)
    if is_mat:
        return (OMP,)
    if is_dicomdir(path):
        return _VOLUME_FIRST if _of_folder(path.parent)[:1] == (VOLUME,) else _CLIP_FIRST
    kind = volume_kind(path)
    if kind == "mrc":
        return (VOLUME,)
    if kind == "nifti":
        with contextlib.suppress(EcholumeError), errors_prefixed(""):
            return _of_array(path, kind)
        return (VOLUME,)  # That tab will report the error.
    if kind in ("nrrd", "metaimage", "tiff", "npy"):
        return _of_array(path, kind)
    # Some spectra start like DICOM without its preamble.
    if kind in (None, "raw", "dicom") and looks_like_spectrum(path):
        return (SPECTRUM,)
    if kind == "dicom":
        return _of_dicom(path)
    if kind == "raw":
        return (VOLUME,)
    return (ULTRASOUND,) if kind else ()


def _of_lines(path: Path) -> tuple[str, ...]:
    """A stack of real lines can be looked at as a volume too."""
    with contextlib.suppress(EcholumeError), errors_prefixed(""):
        if (kind := recognise(path)) in ("nrrd", "metaimage", "npy") and VOLUME in _of_array(path, kind):
            return _CLIP_FIRST
    return (ULTRASOUND,)


def _of_array(path: Path, kind: str) -> tuple[str, ...]:
    try:
        with contextlib.closing(reader_of(kind).open_stored(path, 0)) as stored:
            header = stored.header
    except NotAVolume:
        return (ULTRASOUND,)
    if header.choices:  # A cine may be stored as a series of volumes of one plane.
        return _CLIP_FIRST if stored.is_series and 1 in header.shape else (VOLUME,)
    depth, rows, columns = header.shape
    if stored.metadata.is_timed or depth == 1 or ".igs." in path.name.lower():
        return _CLIP_FIRST
    # Few NIfTI files are cines, and none that has a position in a scanner or that Echolume saved.
    if kind == "nifti" and (stored.metadata.saved_by_echolume or header.affine[:3, 3].any()):
        return (VOLUME,)
    has_sidecar = kind == "npy" and stored.metadata.saved_by_echolume
    if kind in ("nrrd", "metaimage", "nifti") or header.calibrated or has_sidecar:
        return _VOLUME_FIRST
    if stored.is_colour or (kind == "npy" and columns in (3, 4)):
        return _CLIP_FIRST
    # Only the shape is left to go by. A scanner's frames are wide, and a clip is seldom as long as that.
    return _VOLUME_FIRST if 4 * depth >= min(rows, columns) and columns <= 512 else _CLIP_FIRST


def _of_dicom(path: Path) -> tuple[str, ...]:
    from echolume.formats.volumes.dicom_planes import read_planes

    return _of_planes(read_planes(path))


def _of_planes(planes: list["Plane"]) -> tuple[str, ...]:
    first = planes[0]
    if first.modality in ("US", "IVUS"):
        moves = any(plane.position != first.position for plane in planes)
        if moves and first.spacing and not first.timed:  # A sweep.
            return _VOLUME_FIRST
    elif first.position is not None or (first.modality in ("CT", "MR", "PT", "NM") and not first.timed):
        return _VOLUME_FIRST
    return _CLIP_FIRST if len(planes) > 1 else (ULTRASOUND,)


def _of_folder(folder: Path) -> tuple[str, ...]:
    """One study's slices are a volume. Whatever else holds pictures goes to the Ultrasound tab's list."""
    own = sample_folder(folder)
    if len(own.frames) > 1 and not own.dicom and "dicomdir" not in map(disc_name, own.names):
        # Scanners export frames as PNG or JPEG, and microscopes slices as TIFF.
        is_stack = recognise(own.frames[0]) == "tiff" and holds_one_clip(own)
        return _VOLUME_FIRST if is_stack else _CLIP_FIRST
    studies = set()
    series = set()
    has_clips = False
    has_files = False
    for sample in itertools.islice(_samples_below(folder, own), _FOLDERS_SAMPLED):
        has_files |= bool(sample.frames)
        # Pictures beside slices may be a disc's logo, so only a video counts.
        has_clips |= sample.has_video
        for path in sample.dicom:
            if has_clips:
                break
            with contextlib.suppress(EcholumeError), errors_prefixed(""):
                study, uid, is_volume = _describe_dicom(path)
                studies.add(study)
                series |= {uid} if is_volume else set()
                has_clips |= not is_volume
        if has_clips or len(studies) > 1:  # Nothing further could make it one study's volumes.
            may_be_stacked = series or len(own.dicom) > 1 or holds_one_clip(sample)
            return _CLIP_FIRST if may_be_stacked else (ULTRASOUND,)
    if series:
        return _VOLUME_FIRST if own.frames or len(series) > 1 else (VOLUME,)
    return (ULTRASOUND,) if has_files else ()


def _samples_below(folder: Path, sample: FolderSample, depth: int = 0) -> Iterator[FolderSample]:
    """Yield a folder's sample, and then those of a few of its subfolders, and of theirs."""
    yield sample
    for name in spread(sample.subfolders) if depth < _DEEPEST else ():
        with contextlib.suppress(OSError):
            yield from _samples_below(folder / name, sample_folder(folder / name), depth + 1)


def _describe_dicom(path: Path) -> tuple[bytes, str, bool]:
    """Return an image's study, its series, and whether it is a volume or a slice of one."""
    from echolume.formats.volumes.dicom_planes import read_planes

    planes = read_planes(path)
    return planes[0].study, planes[0].series, _of_planes(planes)[0] == VOLUME
