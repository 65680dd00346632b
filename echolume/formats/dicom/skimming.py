"""Picking a few elements out of a DICOM header, for lists of many files.

pydicom builds every sequence of undefined length, wanted or not. This steps over them.
"""

import struct
from collections.abc import Container
from typing import BinaryIO

from pydicom import Dataset
from pydicom.dataelem import DataElement, RawDataElement
from pydicom.tag import BaseTag
from pydicom.valuerep import EXPLICIT_VR_LENGTH_32, STANDARD_VR

from echolume.formats.dicom.pixels import UNDEFINED_LENGTH
from echolume.formats.streams import read_at

PIXEL_TAGS = (0x7FE0_0008, 0x7FE0_0009, 0x7FE0_0010)
_BLOCK = 8192
_LONGEST_VALUE = 1024
_ITEM_GROUP = 0xFFFE
_END_OF_SEQUENCE = 0xFFFE_E0DD
_LONGEST_HEAD = 12
_HEAD_SIZES = {vr.encode(): _LONGEST_HEAD if vr in EXPLICIT_VR_LENGTH_32 else 8 for vr in STANDARD_VR}


def skim(
    file: BinaryIO,
    start: int,
    tags: Container[int],
    *,
    little_endian: bool = True,
    last_tag: int = 0xFFFF_FFFF,
) -> tuple[Dataset, int]:
    """Return these top-level elements, unconverted, and the offset at which reading stopped.

    It stops at the pixels, after `last_tag`, or at the zeros that an interrupted copy leaves. Otherwise the
    offset is the file's size, or larger if the file is cut short.
    """
    order = "<" if little_endian else ">"
    unpack_head = struct.Struct(f"{order}HH2sH").unpack_from
    unpack_length = struct.Struct(f"{order}I").unpack_from
    found: dict[BaseTag, DataElement | RawDataElement] = {}
    block = read_at(file, start, _BLOCK)
    at = 0  # In the block, which lies at `start`.
    depth = 0
    # The first element shows whether types are stated. The transfer syntax is sometimes wrong about that.
    head_sizes = _HEAD_SIZES if block[4:6] in _HEAD_SIZES else {}
    while True:
        if at + _LONGEST_HEAD > len(block):
            start += at
            at = 0
            block = read_at(file, start, _BLOCK)
            if len(block) < 8:
                at = 8 if any(block) or depth else 0  # The file ends inside an element.
                break
            block = block.ljust(_LONGEST_HEAD, b"\0")
        group, number, vr, length = unpack_head(block, at)
        tag = group << 16 | number
        size = head_sizes.get(vr) if group != _ITEM_GROUP else None
        if size != 8:  # An element without a type may stand among those with one, inside an unknown sequence.
            (length,) = unpack_length(block, at + 8 if size else at + 4)
        if tag == length == 0 or (not depth and (tag in PIXEL_TAGS or tag > last_tag)):
            break
        at += size or 8
        if length == UNDEFINED_LENGTH:
            depth += group != _ITEM_GROUP
            continue
        if tag == _END_OF_SEQUENCE:
            depth = max(depth - 1, 0)
        elif not depth and tag in tags:
            kept = min(length, _LONGEST_VALUE)
            value = block[at : at + kept] if at + kept <= len(block) else read_at(file, start + at, kept)
            name = vr.decode() if size else None
            key = BaseTag(tag)
            found[key] = RawDataElement(key, name, kept, value, start + at, not size, little_endian)
        at += length
    return Dataset(found), start + at
