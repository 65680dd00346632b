"""Writing DICOM without loss, a frame at a time."""

import itertools
import struct
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pydicom
from pydicom import uid
from pydicom.encaps import itemize_fragment

from echolume.formats.clip_output import Excerpt, Record
from echolume.formats.dicom import derived
from echolume.formats.dicom.derived import RECORD_CREATOR, RECORD_ELEMENT, RECORD_GROUP
from echolume.formats.dicom.header import read_header
from echolume.formats.dicom.pixels import END_OF_ITEMS, UNDEFINED_LENGTH

MAX_PLAIN_BYTES = 2**32 - 2  # An element's length has 32 bits. Beyond that, frames are run-length coded.


def write(frames: Iterable[np.ndarray], paths: list[Path], excerpt: Excerpt, record: Record) -> list[str]:
    header, notices = derived.derived_header(excerpt, record)
    size = excerpt.size_in_bytes
    plain = size <= MAX_PLAIN_BYTES
    header.file_meta = pydicom.FileMetaDataset()
    header.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian if plain else uid.RLELossless
    frames = (derived.stored_values(frame, header, excerpt.source.name) for frame in frames)
    with paths[0].open("wb") as file:
        pydicom.dcmwrite(file, header, enforce_file_format=True)
        vr = b"OW" if plain and header.BitsAllocated > 8 else b"OB"
        length = size + size % 2 if plain else UNDEFINED_LENGTH
        file.write(struct.pack("<HH2sxxI", 0x7FE0, 0x0010, vr, length))
        if plain:
            file.writelines(frame.tobytes() for frame in frames)
            file.write(b"\0" * (size % 2))
        else:
            file.write(itemize_fragment(b""))  # The offset table may be empty.
            file.writelines(itemize_fragment(_run_length_coded(frame)) for frame in frames)
            file.write(END_OF_ITEMS + bytes(4))  # Its length is 0.
    return notices


def record_text(path: Path) -> str:
    header, _ = read_header(path)
    try:
        return header.get_private_item(RECORD_GROUP, RECORD_ELEMENT, RECORD_CREATOR).value
    except KeyError:
        return ""


def _run_length_coded(frame: np.ndarray) -> bytes:
    """A PackBits segment for each byte of each sample, the highest first. pydicom's coder is too slow."""
    import imagecodecs

    planes = np.atleast_3d(frame).astype(frame.dtype.newbyteorder(">"), order="C").view(np.uint8)
    segments = [imagecodecs.packbits_encode(plane.copy(), axis=-1) for plane in np.moveaxis(planes, 2, 0)]
    segments = [bytes(segment) + b"\0" * (len(segment) % 2) for segment in segments]
    offsets = list(itertools.accumulate(map(len, segments[:-1]), initial=64))
    return struct.pack("<16I", len(segments), *offsets, *[0] * (15 - len(offsets))) + b"".join(segments)
