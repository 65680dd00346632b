"""The content of TRANSFORM and TDATA messages."""

import re
import struct
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from echolume.formats.igtl.message import Header, pack_message
from echolume.formats.transforms import ends_of, is_usable

KINDS = ("TRANSFORM", "TDATA")
MAX_BYTES = 1 << 16

_MATRIX = struct.Struct(">12f")  # Column by column, without the last row.
_ELEMENT = struct.Struct(">20s2x12f")


class Transform(NamedTuple):
    """A named matrix at a moment. `status` is PLUS's, such as "OK" or "OUT_OF_VIEW"; "" if none is stated."""

    name: str
    matrix: np.ndarray
    timestamp: float
    status: str


def _plain(text: str) -> str:
    """Return the text as one word, so that it can go into a sequence's header."""
    return re.sub(r"[^A-Za-z0-9_]", "", text)[:64]


def stated_status(metadata: Mapping[str, str]) -> str:
    """Return the status in a message's metadata, or "" if it has none."""
    status = _plain(metadata.get("transformstatus") or metadata.get("status", "")).upper()
    valid = metadata.get("transformvalid", "").lower()
    if valid in ("false", "0") and status in ("", "OK"):
        return "INVALID"
    return status or ("OK" if valid else "")


def _transform(name: str, numbers: tuple[float, ...], timestamp: float, status: str) -> Transform:
    name = _plain(name) or "Tool"
    if not all(ends_of(name)) or ("To" not in name and not name.islower()):  # A tracker's name for a tool.
        name += "ToTracker"
    matrix = np.eye(4)
    matrix[:3] = np.reshape(numbers, (4, 3)).T
    return Transform(name, matrix, timestamp, status)


def decode_transforms(header: Header, content: memoryview, metadata: Mapping[str, str]) -> list[Transform]:
    """Return a message's transforms; none if its length is wrong."""
    if header.kind == "TRANSFORM":
        if len(content) != _MATRIX.size:
            return []
        return [_transform(header.device, _MATRIX.unpack(content), header.timestamp, stated_status(metadata))]
    if len(content) % _ELEMENT.size:
        return []
    transforms = []
    for field, *numbers in _ELEMENT.iter_unpack(content):
        name = field.partition(b"\0")[0].decode(errors="replace").strip()
        status = _plain(metadata.get(f"{name.lower()}status", "")).upper()
        transforms.append(_transform(name, tuple(numbers), header.timestamp, status))
    return transforms


def pack_transform(name: str, matrix: np.ndarray, timestamp: float) -> bytes:
    """Pack a TRANSFORM. An invalid one goes as PLUS sends it: the identity, with version 2's status."""
    if is_usable(matrix, may_be_flat=True):
        return pack_message("TRANSFORM", name, timestamp, _MATRIX.pack(*matrix[:3].T.flat))
    metadata = {"TransformStatus": "INVALID", "TransformValid": "false"}
    return pack_message("TRANSFORM", name, timestamp, _MATRIX.pack(*np.eye(4)[:3].T.flat), metadata)
