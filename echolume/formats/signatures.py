"""Recognising a volume's format."""

import gzip
import re
from pathlib import Path
from typing import BinaryIO, cast

from echolume.formats.reading import NIFTI_SIGNATURE, recognise

_ANALYZE = (b"\x5c\x01\x00\x00", b"\x00\x00\x01\x5c")
# MRC files from before 2000 have no signature.
_MRC_SUFFIXES = (".mrc", ".mrcs", ".map", ".ccp4", ".rec", ".st", ".ali")
_RAW_SUFFIXES = (".raw", ".bin", ".dat", ".vol", ".img")
SIZES_IN_NAME = re.compile(r"(?<![\d.])(\d{1,7})\s?[x×]\s?(\d{1,7})\s?[x×]\s?(\d{1,7})(?!\d)", re.IGNORECASE)


def is_gzipped(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(3) == b"\x1f\x8b\x08"


def unpacked(path: Path) -> BinaryIO:
    return cast(BinaryIO, gzip.open(path)) if is_gzipped(path) else path.open("rb")


def encoding_of(path: Path) -> str:
    return "gzip" if is_gzipped(path) else "raw"


def plain_suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def partner(path: Path, suffix: str) -> Path | None:
    """The file of the same name with another suffix, in either case, gzipped or not."""
    stem = Path(re.sub(r"(?i)\.gz$", "", path.name)).stem
    names = (stem + case(suffix + packed) for packed in ("", ".gz") for case in (str.lower, str.upper))
    return next(filter(Path.is_file, map(path.with_name, names)), None)


def volume_kind(path: Path) -> str | None:
    """ "nifti", "mrc", "raw" for a file that may be bare voxels, or whatever `recognise` says."""
    suffix = plain_suffix(path)
    pair = partner(path, ".hdr") if suffix == ".img" else None
    with unpacked(pair or path) as file:
        head = file.read(512)
    if head[128:132] == b"DICM":
        return recognise(path)
    if re.match(NIFTI_SIGNATURE, head, re.DOTALL) or (
        head.startswith(_ANALYZE) and (pair or suffix == ".hdr")
    ):
        return "nifti"
    if head[208:212] in (b"MAP ", b"MAP\0"):
        return "mrc"
    kind = recognise(path)
    # Bare numbers easily look like a video, a bitmap, or DICOM without its preamble.
    if kind in ("tiff", "npy", "nrrd", "metaimage"):
        return kind
    if suffix in _MRC_SUFFIXES:
        return "mrc"
    if suffix == ".raw" or (kind is None and (suffix in _RAW_SUFFIXES or SIZES_IN_NAME.search(path.name))):
        return None if is_gzipped(path) else "raw"
    return kind
