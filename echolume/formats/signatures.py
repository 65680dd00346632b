"""Recognising the format of a clip or a volume by its first bytes, and by its name if it has to."""

import contextlib
import gzip
import re
import zlib
from pathlib import Path
from typing import BinaryIO, cast

_ANALYZE = (b"\x5c\x01\x00\x00", b"\x00\x00\x01\x5c")
# MRC files from before 2000 have no signature.
_MRC_SUFFIXES = (".mrc", ".mrcs", ".map", ".ccp4", ".rec", ".st", ".ali")
_RAW_SUFFIXES = (".raw", ".bin", ".dat", ".vol", ".img")
SIZES_IN_NAME = re.compile(r"(?<![\d.])(\d{1,7})\s?[x×]\s?(\d{1,7})\s?[x×]\s?(\d{1,7})(?!\d)", re.IGNORECASE)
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
# FFmpeg is given the container. If it had to guess, it would follow playlists to other files and hosts.
VIDEO_SIGNATURES = {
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


def recognise(path: Path) -> str | None:
    """Return the name of the format, or of the video container, that a file's first bytes match."""
    with path.open("rb") as file:
        head = file.read(512)
        if head.startswith(b"\x1f\x8b\x08") and _is_gzipped_nifti(head + file.read(4096)):
            return "nifti"
    signatures = _SIGNATURES | VIDEO_SIGNATURES
    return next((name for name, pattern in signatures.items() if re.match(pattern, head, re.DOTALL)), None)


def _is_gzipped_nifti(start: bytes) -> bool:
    with contextlib.suppress(zlib.error):
        return bool(re.match(NIFTI_SIGNATURE, zlib.decompressobj(31).decompress(start, 512), re.DOTALL))
    return False


def is_gzipped(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(3) == b"\x1f\x8b\x08"


def open_unpacked(path: Path) -> BinaryIO:
    return cast(BinaryIO, gzip.open(path)) if is_gzipped(path) else path.open("rb")


def encoding_of(path: Path) -> str:
    return "gzip" if is_gzipped(path) else "raw"


def plain_suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def find_companion(path: Path, suffix: str) -> Path | None:
    """Return the file of the same name with another suffix, in either case, gzipped or not."""
    stem = Path(re.sub(r"(?i)\.gz$", "", path.name)).stem
    names = (stem + case(suffix + packed) for packed in ("", ".gz") for case in (str.lower, str.upper))
    return next(filter(Path.is_file, map(path.with_name, names)), None)


def volume_kind(path: Path) -> str | None:
    """Return "nifti", "mrc", "raw" for a file that may be raw voxels, or else what `recognise` does."""
    suffix = plain_suffix(path)
    pair = find_companion(path, ".hdr") if suffix == ".img" else None
    with open_unpacked(pair or path) as file:
        head = file.read(512)
    if head[128:132] == b"DICM":
        return recognise(path)
    is_analyze = head.startswith(_ANALYZE) and (pair or suffix == ".hdr")
    if is_analyze or re.match(NIFTI_SIGNATURE, head, re.DOTALL):
        return "nifti"
    if head[208:212] in (b"MAP ", b"MAP\0"):
        return "mrc"
    kind = recognise(path)
    # Raw numbers easily look like a video, a bitmap, or DICOM without its preamble.
    if kind in ("tiff", "npy", "nrrd", "metaimage"):
        return kind
    if suffix in _MRC_SUFFIXES:
        return "mrc"
    if suffix == ".raw" or (kind is None and (suffix in _RAW_SUFFIXES or SIZES_IN_NAME.search(path.name))):
        return None if is_gzipped(path) else "raw"
    return kind
