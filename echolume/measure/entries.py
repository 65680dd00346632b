"""Measurements as JSON, in which form the database and DICOM reports hold them exactly."""

import dataclasses
import json
from collections.abc import Iterable

import numpy as np

from echolume.errors import InputError
from echolume.formats import Clip
from echolume.formats.header_fields import positive
from echolume.measure.fingerprint import frame_fingerprint
from echolume.measure.shapes import SHAPES
from echolume.measure.worksheet import Measurement
from echolume.scanlines.clip import BmodeClip

_TYPES: dict[str, tuple[type, ...]] = {
    "name": (str,),
    "frame": (int, type(None)),
    "background": (bool,),
    "known_length": (float, type(None)),
    "text": (str,),
}


@dataclasses.dataclass(frozen=True)
class Entry:
    """A measurement, and the fingerprint of the frame that it was made on, or "" if that is not known."""

    measurement: Measurement
    frame_fingerprint: str = ""

    def to_json(self) -> str:
        each = self.measurement
        fields = {
            "name": each.name,
            "shape": each.shape.kind,
            "points": each.shape.points,
            "frame": None if each.frame is None else int(each.frame),
            "background": bool(each.background),
            "known_length": None if each.known_length is None else float(each.known_length),
            "text": each.text,
            "frame_fingerprint": self.frame_fingerprint,
        }
        return json.dumps(fields, separators=(",", ":"))

    @classmethod
    def from_json(cls, text: str) -> "Entry":
        try:
            fields = json.loads(text)
            values = {name: fields[name] for name in _TYPES}
            if not all(isinstance(values[name], types) for name, types in _TYPES.items()):
                raise TypeError
            if values["known_length"] is not None and not positive(values["known_length"]):
                raise ValueError
            shape = SHAPES[fields["shape"]](fields["points"])
            return cls(Measurement(shape=shape, **values), str(fields["frame_fingerprint"]))
        except (KeyError, TypeError, ValueError, RecursionError) as error:
            raise InputError("a stored measurement is damaged") from error


class Frames:
    """A clip's frames and their fingerprints. Each is read and hashed once."""

    def __init__(self, clip: Clip | None) -> None:
        self._clip = clip
        self._read: dict[int | None, np.ndarray | None] = {None: None}
        self._hashed: dict[int, tuple[np.ndarray, str]] = {}  # By id, which the array keeps in use.

    def entries(self, measurements: Iterable[Measurement]) -> list[Entry]:
        """Return each measurement with its frame's fingerprint."""
        return [Entry(each, self._fingerprint(self._pixels_of(each))) for each in measurements]

    def placed(self, entry: Entry) -> Measurement | None:
        """Return the measurement with its frame's pixels, or None if the clip does not have that frame."""
        pixels = self._frame(entry.measurement.frame)
        is_same = entry.frame_fingerprint in ("", self._fingerprint(pixels))
        if pixels is None or not (is_same or isinstance(self._clip, BmodeClip)):  # Its gain may have changed.
            return None
        return dataclasses.replace(entry.measurement, pixels=pixels)

    def _pixels_of(self, measurement: Measurement) -> np.ndarray | None:
        return self._frame(measurement.frame) if measurement.pixels is None else measurement.pixels

    def _frame(self, index: int | None) -> np.ndarray | None:
        if index not in self._read:
            clip = self._clip
            self._read[index] = clip[index] if clip and index is not None and 0 <= index < len(clip) else None
        return self._read[index]

    def _fingerprint(self, pixels: np.ndarray | None) -> str:
        if pixels is None:
            return ""
        if id(pixels) not in self._hashed:
            self._hashed[id(pixels)] = (pixels, frame_fingerprint(pixels))
        return self._hashed[id(pixels)][1]
