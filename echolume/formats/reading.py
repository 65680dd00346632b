"""Recognising a file by its content, and handing it to its format's module."""

import contextlib
import importlib
import os
import re
import zlib
from pathlib import Path

from echolume.errors import InputError
from echolume.formats.clip import Clip, errors_prefixed

NIFTI_SIGNATURE = (
    rb"(\x5c\x01\x00\x00|\x00\x00\x01\x5c).{340}n[+i]1\x00|(\x1c\x02\x00\x00|\x00\x00\x02\x1c)n[+i]2\x00"
)
_SIGNATURES = {
    "dicom": rb".{128}DICM|(\x02\x00|\x08\x00)[\x00-\x18]\x00|\x00\x08\x00[\x00-\x18][A-Z]{2}",
    "still": rb"\x89PNG\r\n\x1a\n(?!.*\x08acTL)|\xff\xd8\xff"
    rb"|BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\x00\x00\x00",
    "tiff": rb"II[*+]\x00|MM\x00[*+]",
    "npy": rb"\x93NUMPY",
    "npz": rb"PK\x03\x04",
    "nifti": NIFTI_SIGNATURE,
    "nrrd": rb"NRRD000\d",
    "metaimage": rb"(?im)([^\x00]*\n)?\s*(ObjectType|NDims)\s*=",
}
# FFmpeg is told the container. Left to guess, it would follow playlists to other files and hosts.
_VIDEO_SIGNATURES = {
    "mov": rb".{4}(ftyp|moov|mdat|wide|free|skip)",
    "avi": rb"RIFF.{4}AVI ",
    "matroska": rb"\x1a\x45\xdf\xa3",
    "asf": rb"\x30\x26\xb2\x75\x8e\x66\xcf\x11",
    "mpeg": rb"\x00\x00\x01\xba",
    "mpegts": rb"(\x47.{187}){2}\x47.*\x00|(.{4}\x47.{187}){2}.{4}\x47.*\x00",
    "flv": rb"FLV\x01",
    "ogg": rb"OggS\x00",
    "apng": rb"\x89PNG\r\n\x1a\n",
    "gif": rb"GIF8[79]a",
}
_READERS = {
    "dicom": "echolume.formats.dicom.reader",
    "still": "echolume.formats.clips.still",
    "tiff": "echolume.formats.clips.tiff",
    "npy": "echolume.formats.npy",
    "npz": "echolume.formats.npz",
    "nifti": "echolume.formats.clips.nifti",
    "nrrd": "echolume.formats.clips.nrrd",
    "metaimage": "echolume.formats.clips.metaimage",
}


def recognise(path: Path) -> str | None:
    """Name the format module, or the video container, that a file's first bytes call for."""
    with path.open("rb") as file:
        head = file.read(512)
        if head.startswith(b"\x1f\x8b\x08") and _is_gzipped_nifti(head + file.read(4096)):
            return "nifti"
    signatures = _SIGNATURES | _VIDEO_SIGNATURES
    return next((name for name, pattern in signatures.items() if re.match(pattern, head, re.DOTALL)), None)


def _is_gzipped_nifti(start: bytes) -> bool:
    with contextlib.suppress(zlib.error):
        return bool(re.match(NIFTI_SIGNATURE, zlib.decompressobj(31).decompress(start, 512), re.DOTALL))
    return False


def read_clip(path: str | os.PathLike[str]) -> Clip:
    """Open a still, a cine or a folder of frames. Frames are decoded when they are asked for.

    Parameters
    ----------
    path : path-like
        DICOM, video, PNG, JPEG, BMP, TIFF, .npy, .npz, MetaImage, NRRD or NIfTI, whatever its name;
        or a folder.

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
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"a path is needed, not {type(path).__name__}")
    with errors_prefixed(os.fspath(path)):
        return open_clip(Path(path).absolute())


def open_clip(path: Path) -> Clip:
    """As `read_clip`, for a caller that puts the file's name to errors itself."""
    if path.is_dir():
        from echolume.formats.folder import open_folder

        clip = open_folder(path, recognise, _open_file)
    else:
        clip = _open_file(path)
        clip.files = tuple(dict.fromkeys((path, *clip.files)))
    clip.path = path
    return clip


def reopen(clip: Clip) -> Clip:
    """A second clip of the same frames, with a decoder and a life of its own."""
    if clip.path is None:
        return clip.borrowed()
    twin = read_clip(clip.path)
    if (len(twin), twin.shape, twin.dtype) != (len(clip), clip.shape, clip.dtype):
        twin.close()
        raise InputError(f"{clip.name}: it has changed since it was opened; open it again")
    twin.spacing = clip.spacing  # It may have been calibrated by hand.
    return twin


def _open_file(path: Path) -> Clip:
    if path.stat().st_size == 0:
        raise InputError("the file is empty")
    kind = recognise(path)
    if path.name.lower().endswith((".hdr", ".img", ".hdr.gz", ".img.gz")):  # Half of a pair has no signature.
        from echolume.formats.signatures import volume_kind

        kind = "nifti" if volume_kind(path) == "nifti" else kind
    if kind is None:
        raise InputError("it is not DICOM, video, PNG, JPEG, BMP, TIFF, .npy, .npz, MetaImage, NRRD or NIfTI")
    if kind in _VIDEO_SIGNATURES:
        from echolume.formats.parsers.video import open_video

        return open_video(path, kind)
    return importlib.import_module(_READERS[kind]).open_clip(path)
