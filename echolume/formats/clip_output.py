"""What a clip's writer is given: the part of the clip to write, and the record of how it was made."""

import dataclasses
import json
import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol, Self

import numpy as np

from echolume.formats.clip import Clip
from echolume.formats.tracking import Tracking

if TYPE_CHECKING:
    from pydicom import Dataset


class Deidentifier(Protocol):
    def apply(self, header: "Dataset", *, is_derived: bool) -> "Dataset": ...


@dataclass(frozen=True)
class Excerpt:
    """Some of a clip's frames, and the `box` of each that is kept: (left, top, right, bottom), inclusive.

    `value_range` is what is shown as black and white. Excerpts of one DICOM series that share a `batch` are
    written as one new series. `compress` asks for lossless compression. A DICOM header goes through the
    `deidentifier`. With a `stored_header`, the frames are the stored values that it describes. `tracking` is
    that of these frames. `name` is the output's, which the temporary file does not have.
    """

    source: Clip
    indices: range
    box: tuple[int, int, int, int]
    value_range: tuple[float, float]
    batch: str = ""
    compress: bool = False
    deidentifier: Deidentifier | None = None
    stored_header: "Dataset | None" = None
    tracking: Tracking | None = None
    name: str = ""

    def __len__(self) -> int:
        return len(self.indices)

    @property
    def dtype(self) -> np.dtype:
        return self.source.dtype

    @property
    def shape(self) -> tuple[int, ...]:
        left, top, right, bottom = self.box
        return (bottom - top + 1, right - left + 1, *self.source.shape[2:])

    @property
    def stack_shape(self) -> tuple[int, ...]:
        """The shape of all the frames together. A still has no axis for time."""
        return (len(self), *self.shape) if len(self) > 1 else self.shape

    @property
    def size_in_bytes(self) -> int:
        return math.prod(self.stack_shape) * self.dtype.itemsize

    @property
    def is_cropped(self) -> bool:
        return self.shape != self.source.shape

    @property
    def has_every_frame(self) -> bool:
        return self.indices == range(len(self.source))

    @property
    def times(self) -> np.ndarray | None:
        if self.source.times is None or len(self) == 1:
            return None
        times = self.source.times[self.indices]
        return abs(times - times[0])

    def cut(self, frame: np.ndarray) -> np.ndarray:
        left, top, right, bottom = self.box
        return frame[top : bottom + 1, left : right + 1]


_FORMAT = "echolume-record"
_VERSION = 1
MAX_RECORD_BYTES = 32 << 20
RECORD_OPENING = json.dumps({"format": _FORMAT}).removesuffix("}")


@dataclass(frozen=True)
class Record:
    """How an output was made. Every written format carries it, as JSON.

    Attributes
    ----------
    software : the program and its version.
    summary : a sentence for people.
    settings : what a settings file would hold; None if the pixels are not filtered.
    box : the part of the source that was kept, as (left, top, right, bottom), inclusive.
    fingerprint : a batch's digest of the input's content and of all that decides the result.
    """

    software: str
    summary: str = ""
    settings: dict[str, Any] | None = None
    box: list[int] | None = None
    fingerprint: str = ""

    def to_text(self) -> str:
        return json.dumps({"format": _FORMAT, "version": _VERSION} | dataclasses.asdict(self))

    @classmethod
    def from_text(cls, text: str | bytes) -> Self | None:
        """Parse a record. Return None for any text but a whole record of this version."""
        try:
            fields = dict(json.loads(text))
            if (fields.pop("format"), fields.pop("version")) != (_FORMAT, _VERSION):
                return None
            return cls(**fields)
        except (ValueError, TypeError, KeyError, RecursionError):
            return None
