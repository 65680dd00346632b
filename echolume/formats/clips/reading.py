"""Opening a file or folder as a clip, with its format's module."""

import contextlib
import dataclasses
import importlib
import os
from pathlib import Path

import numpy as np

from echolume.errors import InputError
from echolume.formats.clip import Clip, ClipSlice
from echolume.formats.file_errors import check_is_path, check_not_empty, errors_prefixed
from echolume.formats.listing import damaged_among, is_candidate, is_frame, natural_order
from echolume.formats.plus.calibration import Config, apply_config, read_calibration
from echolume.formats.rf_evidence import LINE_SUFFIXES, RAW_ADVICE, raw_notices
from echolume.formats.signatures import VIDEO_SIGNATURES, recognise, volume_kind

_READERS = {
    "dicom": "echolume.formats.dicom.reader",
    "still": "echolume.formats.clips.still",
    "tiff": "echolume.formats.clips.tiff",
    "npy": "echolume.formats.array_files.npy",
    "npz": "echolume.formats.clips.npz",
    "nifti": "echolume.formats.array_files.nifti",
    "nrrd": "echolume.formats.array_files.nrrd",
    "metaimage": "echolume.formats.array_files.metaimage",
}


def read_clip(path: str | os.PathLike[str], *, config: Config | None = None) -> Clip:
    """Open a still, a cine or a folder of frames. Frames are decoded when they are asked for.

    Parameters
    ----------
    path : path-like
        DICOM, video, PNG, JPEG, BMP, TIFF, .npy, .npz, MetaImage, NRRD or NIfTI, whatever its name;
        or a folder.
    config : path-like, optional
        A PLUS configuration with the probe's calibration, which gives a tracked sequence its `poses`.

    Raises
    ------
    InputError
        With the file's name and the cause, if it is missing, empty, cut short, foreign or too large.

    Examples
    --------
    >>> import pydicom.examples
    >>> with read_clip(pydicom.examples.get_path("ybr_color")) as clip:
    ...     len(clip), clip[0].shape, round(float(clip.times[1]), 3)
    (30, (240, 320, 3), 0.033)
    """
    check_is_path(path)
    calibration = None if config is None else read_calibration(config)
    with errors_prefixed(os.fspath(path)):
        clip = open_clip(Path(path).absolute())
    return apply_config(clip, calibration) if calibration else clip


def open_clip(path: Path) -> Clip:
    """Open a clip as `read_clip` does, for a caller that adds the file's name to errors itself."""
    if path.is_dir():
        clip = _open_folder(path)
    else:
        clip = _open_file(path)
        clip.files = tuple(dict.fromkeys((path, *clip.files)))
        clip.notices += raw_notices(clip)
    clip.path = path
    return clip


def reopen(clip: Clip) -> Clip:
    """Return a second clip of the same frames, which has its own decoder and is closed separately."""
    if isinstance(clip, ClipSlice):
        whole = reopen(clip.whole)
        frames = clip.indices
        stop = None if frames.stop < 0 else frames.stop
        second: Clip = ClipSlice(whole, slice(frames.start, stop, frames.step), whole.close)
    elif clip.path is None:
        return clip.borrowed()
    else:
        second = read_clip(clip.path)
    if (len(second), second.shape, second.dtype) != (len(clip), clip.shape, clip.dtype):
        second.close()
        raise InputError(f"{clip.name}: it has changed since it was opened; open it again")
    second.spacing = clip.spacing  # It may have been calibrated by hand.
    if clip.poses is not None:  # They may have come from a configuration.
        second.poses = clip.poses
        second.tracking = clip.tracking
        second.aspect = clip.aspect
        second.notices = clip.notices
    return second


def _open_file(path: Path) -> Clip:
    check_not_empty(path)
    kind = recognise(path)
    if path.name.lower().endswith((".hdr", ".img", ".hdr.gz", ".img.gz")):  # Half of a pair has no signature.
        kind = "nifti" if volume_kind(path) == "nifti" else kind
    if kind is None:
        cause = "it is not DICOM, video, PNG, JPEG, BMP, TIFF, .npy, .npz, MetaImage, NRRD or NIfTI"
        if path.suffix.lower() in LINE_SUFFIXES:
            cause += f"; if it holds raw lines, {RAW_ADVICE}"
        raise InputError(cause)
    if kind in VIDEO_SIGNATURES:
        from echolume.formats.clips.video import open_video

        return open_video(path, kind)
    return importlib.import_module(_READERS[kind]).open_clip(path)


def _open_folder(folder: Path) -> Clip:
    def decode(index: int) -> np.ndarray:
        with errors_prefixed(paths[index].name), _open_file(paths[index]) as still:
            if len(still) > 1:
                raise InputError(f"it is a clip of {len(still)} frames; open it on its own")
            if _scale(still) != _scale(first):
                raise InputError("its scale or bit depth is not the first frame's; open it on its own")
            if index and (new := [notice for notice in still.notices if notice not in clip.notices]):
                clip.notices += tuple(new)
            return still[0]

    files = sorted((path for path in folder.iterdir() if is_candidate(path)), key=natural_order)
    paths = [path for path in files if is_frame(path, recognise)]
    if not paths:
        raise InputError("the folder holds no pictures")
    with errors_prefixed(paths[0].name):
        first = _open_file(paths[0])
    first.close()
    notices = [*first.notices, *_check_one_study(paths)]
    if damaged := damaged_among(sorted(set(files).difference(paths)), paths):
        notices.append(f"Files left out as empty or damaged: {len(damaged):,}.")
    clip = Clip(
        folder.name,
        len(paths),
        decode,
        spacing=first.spacing,
        aspect=first.aspect,
        regions=first.regions,
        value_range=first.stated_range,
        lossy="jpeg" if any(path.suffix.lower() in (".jpg", ".jpeg") for path in paths) else first.lossy,
        identity=first.identity and dataclasses.replace(first.identity, instance_uid="", instance_number=""),
        files=paths,
        notices=notices,
    )
    return clip


def _scale(still: Clip) -> tuple[object, ...]:
    spacing = still.spacing and [f"{mm:.4g}" for mm in still.spacing]
    usual_range = (0, 255) if still.dtype == np.uint8 else None
    return spacing, round(still.aspect, 3), still.stated_range or usual_range, _trace_axes(still)


def _trace_axes(still: Clip) -> list[tuple[object, ...]]:
    """Return what gives a trace its times and velocities. The reference column may move with the sweep."""
    traces = [region for region in still.regions if region.layout in ("m-mode", "spectral")]
    return [
        (it.box, it.units, it.deltas, it.reference_pixel and it.reference_pixel[0], it.reference_values)
        for it in traces
    ]


def _check_one_study(paths: list[Path]) -> list[str]:
    """Raise if the DICOM files are of different patients or studies. Return notices."""
    kinds = {}
    for path in paths:
        with contextlib.suppress(OSError):  # It is reported when its frame is reached.
            kinds[path] = recognise(path)
    dicoms = [path for path, kind in kinds.items() if kind == "dicom"]
    if not dicoms:
        return []
    from echolume.formats.dicom.header import read_study_key

    studies: dict[bytes, Path] = {}
    for path in dicoms:
        with errors_prefixed(path.name):
            studies.setdefault(read_study_key(path), path)
        if len(studies) > 1:
            one, other = (first.name for first in studies.values())
            raise InputError(
                f"{one} and {other} are from different patients or different studies, and are never joined "
                "into one clip; open each on its own, or give each study a folder"
            )
    if any(kind not in ("dicom", None) for kind in kinds.values()):
        return ["Some of its pictures are not DICOM, so nothing shows that they are of the same patient."]
    return []
