"""The parts of the work on a volume, and the bytes that each is kept as."""

import dataclasses
import json
import math
import types
import typing
import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np

from echolume.formats.segmentation import Segment, Segmentation, bounding_box, check_segmentation
from echolume.formats.volume import VolumeHeader
from echolume.volume_view.appearance import MODES, Appearance, Lighting
from echolume.volume_view.camera import Camera
from echolume.volume_view.measurements import VolumeMeasurement

VIEW = "view"
SEGMENTS = "segments"
MEASUREMENTS = "measurements"


@dataclass(frozen=True, kw_only=True)
class View:
    """How a volume is shown. `appearance` and `window` are None while they are the volume's first ones.

    `window` is the slices' level and width. The last four fields are about the segments.
    """

    camera: Camera
    lighting: Lighting
    appearance: Appearance | None
    window: tuple[float, float] | None
    cursor: tuple[int, int, int]
    current: int = 0
    hidden: tuple[int, ...] = ()
    masking: str = "none"
    volume_shown: bool = True


Part = View | Segmentation | tuple[VolumeMeasurement, ...]


@dataclass(frozen=True)
class _Labels:
    """The line of JSON before the labels, which are deflated and cover only the box from `start`."""

    segments: tuple[Segment, ...]
    start: tuple[int, int, int]
    shape: tuple[int, int, int]


def encode(part: Part) -> bytes:
    if not isinstance(part, Segmentation):
        return _to_json(part)
    k, j, i = bounding_box(part.labels) or (slice(0, 0),) * 3
    labels = np.ascontiguousarray(part.labels[k, j, i])
    head = _Labels(part.segments, (k.start, j.start, i.start), labels.shape)
    return _to_json(head) + b"\n" + zlib.compress(labels.ravel().data, 1)


def decode(name: str, content: bytes, header: VolumeHeader) -> Part:
    """Return the part of this name. Raise `ValueError` if the bytes do not hold one."""
    try:
        if name == SEGMENTS:
            return _segmentation(content, header)
        if name == MEASUREMENTS:
            return _typed(tuple[VolumeMeasurement, ...], json.loads(content))
        view = _typed(View, json.loads(content))
    except (TypeError, KeyError, zlib.error) as error:
        raise ValueError(name) from error
    if view.appearance and view.appearance.mode not in MODES:
        raise ValueError(name)
    return view


def _segmentation(content: bytes, header: VolumeHeader) -> Segmentation:
    line, _, packed = content.partition(b"\n")
    head = _typed(_Labels, json.loads(line))
    labels = np.zeros(header.shape, np.uint8)
    box = labels[tuple(slice(at, at + size) for at, size in zip(head.start, head.shape, strict=True))]
    box[...] = np.frombuffer(zlib.decompressobj().decompress(packed, box.size + 1), np.uint8).reshape(
        box.shape
    )
    segmentation = Segmentation(labels, head.segments, header)
    check_segmentation(segmentation)
    return segmentation


def _to_json(value: object) -> bytes:
    def plain(item: Any) -> object:
        return item.item() if isinstance(item, np.generic) else dataclasses.asdict(item)

    return json.dumps(value, default=plain, separators=(",", ":")).encode()


def _typed(kind: Any, value: Any) -> Any:
    """Return a value from JSON as the annotation `kind`. A dataclass's absent fields get their defaults."""
    arguments = typing.get_args(kind)
    if isinstance(kind, types.UnionType):
        return None if value is None else _typed(arguments[0], value)
    if typing.get_origin(kind) is tuple:
        kinds = arguments[:1] * len(value) if arguments[-1] is Ellipsis else arguments
        return tuple(_typed(*pair) for pair in zip(kinds, value, strict=True))
    if dataclasses.is_dataclass(kind) and isinstance(kind, type):
        hints = typing.get_type_hints(kind)
        return kind(**{name: _typed(hints[name], value[name]) for name in hints if name in value})
    if issubclass(kind, tuple):  # A named one.
        return kind(
            *(_typed(*pair) for pair in zip(typing.get_type_hints(kind).values(), value, strict=True))
        )
    if kind is float and not math.isfinite(value):
        raise ValueError(value)
    return kind(value)
