"""Which tabs suit a file or folder, judged by its headers."""

import contextlib
import itertools
import os
import re
from pathlib import Path

from echolume.errors import EcholumeError
from echolume.formats.arrays import array_kind, holds_problem
from echolume.formats.clip import errors_prefixed
from echolume.formats.folder import is_frame
from echolume.formats.reading import recognise
from echolume.formats.signatures import volume_kind
from echolume.formats.spectra.reading import looks_like_spectrum
from echolume.formats.volumes.folder import files_in, holds_pictures, is_dicom, is_dicomdir
from echolume.formats.volumes.reading import reader_of
from echolume.formats.volumes.stored import COLOUR_NOTICE, TIME_NOTICE, OnlyAPicture

ULTRASOUND, VOLUME, SPECTRUM, OMP = "ultrasound", "volume", "spectrum", "omp"
_CLIP_FIRST, _VOLUME_FIRST = (ULTRASOUND, VOLUME), (VOLUME, ULTRASOUND)
_FILES_SEEN, _IMAGES_SEEN = 2000, 8


def purposes(path: str | os.PathLike[str]) -> tuple[str, ...]:
    """The names of the tabs that suit, best first. None if it cannot be read."""
    try:
        with errors_prefixed(""):
            path = Path(path)
            if path.is_dir():
                return _of_folder(path)
            return _of_file(path) if path.is_file() else ()
    except (EcholumeError, MemoryError):
        return ()


def _of_file(path: Path) -> tuple[str, ...]:
    if array_kind(path) == "mat" or holds_problem(path):
        return (OMP,)
    kind = volume_kind(path)
    if kind == "mrc" or is_dicomdir(path):
        return (VOLUME,)
    if kind == "nifti":
        with contextlib.suppress(EcholumeError), errors_prefixed(""):
            return _of_nifti(path)
        return (VOLUME,)  # Which will say what is wrong with it.
    if kind in ("nrrd", "metaimage", "tiff", "npy"):
        return _of_array(path, kind)
    # Some spectra start like DICOM without its preamble.
    if kind in (None, "raw", "dicom") and looks_like_spectrum(path):
        return (SPECTRUM,)
    if kind == "dicom":
        return _of_dicom(path)
    return {None: (), "raw": (VOLUME,)}.get(kind, (ULTRASOUND,))


def _of_nifti(path: Path) -> tuple[str, ...]:
    """Few are cines. One that has a place in a scanner, or that Echolume saved, is a volume alone."""
    from echolume.formats.volumes.nifti import read_contents

    suitable = _of_array(path, "nifti")
    if suitable != _VOLUME_FIRST:
        return suitable
    fields = read_contents(path).fields
    return (VOLUME,) if "record" in fields or fields["affine"][:3, 3].any() else suitable


def _of_array(path: Path, kind: str) -> tuple[str, ...]:
    try:
        with contextlib.closing(reader_of(kind).open_stored(path, 0)) as stored:
            header = stored.header
    except OnlyAPicture:
        return (ULTRASOUND,)
    if header.choices:  # A cine may be stored as a series of volumes of one plane.
        is_series = all(re.fullmatch(r"(Time point|Volume) \d+", label) for label in header.choices)
        return _CLIP_FIRST if is_series and 1 in header.shape else (VOLUME,)
    if TIME_NOTICE in header.notices or header.shape[0] == 1:
        return _CLIP_FIRST
    if kind in ("nrrd", "metaimage", "nifti") or header.calibrated or (kind == "npy" and header.files):
        return _VOLUME_FIRST
    depth, rows, columns = header.shape
    if COLOUR_NOTICE in header.notices or (kind == "npy" and columns in (3, 4)):
        return _CLIP_FIRST
    # Only the shape is left to go by. A scanner's frames are wide, and a clip is seldom as long as that.
    return _VOLUME_FIRST if 4 * depth >= min(rows, columns) and columns <= 512 else _CLIP_FIRST


def _of_dicom(path: Path) -> tuple[str, ...]:
    from echolume.formats.volumes.dicom_planes import planes_in

    planes = planes_in(path)
    first = planes[0]
    if first.modality in ("US", "IVUS"):
        swept = (
            first.spacing and not first.timed and any(plane.position != first.position for plane in planes)
        )
        return _VOLUME_FIRST if swept else _CLIP_FIRST if len(planes) > 1 else (ULTRASOUND,)
    if first.position is not None or (first.modality in ("CT", "MR", "PT", "NM") and not first.timed):
        return _VOLUME_FIRST
    return _CLIP_FIRST if len(planes) > 1 else (ULTRASOUND,)


def _of_folder(folder: Path) -> tuple[str, ...]:
    if holds_pictures(folder):  # Scanners export frames as PNG or JPEG, and microscopes slices as TIFF.
        first = next(path for path in files_in(folder, deep=False) if is_frame(path, recognise))
        return _VOLUME_FIRST if recognise(first) == "tiff" else _CLIP_FIRST
    has_frames = any(is_frame(path, recognise) for path in files_in(folder, deep=False))
    images = filter(is_dicom, itertools.islice(files_in(folder, deep=True), _FILES_SEEN))
    verdicts = [purposes(path)[:1] for path in itertools.islice(images, _IMAGES_SEEN)]
    if (VOLUME,) in verdicts:
        return _VOLUME_FIRST if has_frames else (VOLUME,)
    return () if not has_frames else _CLIP_FIRST if len(verdicts) > 1 else (ULTRASOUND,)
