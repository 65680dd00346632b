"""Choosing the tab that opens a file or folder, by its headers."""

import contextlib
import itertools
import os
from pathlib import Path

from echolume.errors import EcholumeError
from echolume.formats.file_errors import errors_prefixed
from echolume.formats.listing import files_in, holds_pictures, is_dicom, is_dicomdir, is_frame
from echolume.formats.matrices.arrays import array_kind, holds_problem
from echolume.formats.reports import is_report
from echolume.formats.signatures import recognise, volume_kind
from echolume.formats.spectra.reading import looks_like_spectrum
from echolume.formats.volumes.reading import reader_of
from echolume.formats.volumes.stored import NotAVolume

ULTRASOUND = "ultrasound"
VOLUME = "volume"
SPECTRUM = "spectrum"
OMP = "omp"
_CLIP_FIRST = (ULTRASOUND, VOLUME)
_VOLUME_FIRST = (VOLUME, ULTRASOUND)
_FILES_SAMPLED = 2000
_IMAGES_SAMPLED = 8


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
    if array_kind(path) == "mat" or holds_problem(path):
        return (OMP,)
    kind = volume_kind(path)
    if kind == "mrc" or is_dicomdir(path):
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


def _of_array(path: Path, kind: str) -> tuple[str, ...]:
    try:
        with contextlib.closing(reader_of(kind).open_stored(path, 0)) as stored:
            header = stored.header
    except NotAVolume:
        return (ULTRASOUND,)
    if header.choices:  # A cine may be stored as a series of volumes of one plane.
        return _CLIP_FIRST if stored.is_series and 1 in header.shape else (VOLUME,)
    depth, rows, columns = header.shape
    if stored.metadata.is_timed or depth == 1:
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

    planes = read_planes(path)
    first = planes[0]
    if first.modality in ("US", "IVUS"):
        moves = any(plane.position != first.position for plane in planes)
        if moves and first.spacing and not first.timed:  # A sweep.
            return _VOLUME_FIRST
    elif first.position is not None or (first.modality in ("CT", "MR", "PT", "NM") and not first.timed):
        return _VOLUME_FIRST
    return _CLIP_FIRST if len(planes) > 1 else (ULTRASOUND,)


def _of_folder(folder: Path) -> tuple[str, ...]:
    if holds_pictures(folder):  # Scanners export frames as PNG or JPEG, and microscopes slices as TIFF.
        first = next(path for path in files_in(folder, deep=False) if is_frame(path, recognise))
        return _VOLUME_FIRST if recognise(first) == "tiff" else _CLIP_FIRST
    has_frames = any(is_frame(path, recognise) for path in files_in(folder, deep=False))
    images = filter(is_dicom, itertools.islice(files_in(folder, deep=True), _FILES_SAMPLED))
    best_tabs = [tabs_for(path)[:1] for path in itertools.islice(images, _IMAGES_SAMPLED)]
    if (VOLUME,) in best_tabs:
        return _VOLUME_FIRST if has_frames else (VOLUME,)
    if not has_frames:
        return ()
    return _CLIP_FIRST if len(best_tabs) > 1 else (ULTRASOUND,)
