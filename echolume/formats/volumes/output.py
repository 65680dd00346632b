"""What a volume's writer is given, and the conversion from real values to the type that a file stores."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import DTypeLike

from echolume.errors import InputError
from echolume.formats.file_errors import counted
from echolume.formats.parsers.stored_array import NO_RESCALE
from echolume.formats.volume import VolumeHeader


@dataclass(frozen=True)
class Output:
    """A volume to be written.

    Attributes
    ----------
    name : the final name, in lower case.
    paths : the temporary files to write: the volume's, then any sidecar's.
    dtype, rescale : how it is stored.
    slabs : consecutive (planes, j, i) arrays of that type, contiguous.
    """

    name: str
    paths: list[Path]
    header: VolumeHeader
    dtype: np.dtype
    rescale: tuple[float, float]
    record: Mapping[str, object] | None
    slabs: Iterator[np.ndarray]

    def write_after(self, head: bytes) -> None:
        """Write a header, and then the slabs."""
        with self.paths[0].open("wb") as file:
            file.write(head)
            for slab in self.slabs:
                file.write(slab.data)


@dataclass
class Encoding:
    """Converts values to `dtype`, which is little endian. It rounds and clips, and counts the losses."""

    dtype: np.dtype
    rescale: tuple[float, float] = NO_RESCALE
    substitution: str = ""
    clipped: int = 0
    missing: int = 0

    def __call__(self, values: np.ndarray) -> np.ndarray:
        slope, intercept = self.rescale
        if self.rescale != NO_RESCALE:
            values = np.subtract(values, intercept, dtype=np.float64) / slope
        if not np.can_cast(values.dtype, self.dtype):
            values = self._to_floats(values) if self.dtype.kind == "f" else self._to_integers(values)
        return np.ascontiguousarray(values, self.dtype)

    def _to_floats(self, values: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            narrow = values.astype(self.dtype)
        if np.isinf(narrow).any():
            overflowed = np.isinf(narrow) & np.isfinite(values)
            self.clipped += int(overflowed.sum())
            narrow[overflowed] = np.copysign(np.finfo(self.dtype).max, narrow[overflowed])
        return narrow

    def _to_integers(self, values: np.ndarray) -> np.ndarray:
        limits = np.iinfo(self.dtype)
        low: float = limits.min
        high: float = limits.max
        if values.dtype.kind == "f":
            values = np.rint(values, dtype=np.float64)
            if float(high) > high:  # 64 bits round up to a float that does not fit.
                high = np.nextafter(float(high), 0)
            if np.isnan(values.min()):
                missing = np.isnan(values)
                self.missing += int(missing.sum())
                values[missing] = np.clip(np.rint(-self.rescale[1] / self.rescale[0]), low, high)
        else:
            low, high = max(low, np.iinfo(values.dtype).min), min(high, np.iinfo(values.dtype).max)
        if low <= values.min() and values.max() <= high:
            return values
        self.clipped += int(np.count_nonzero((values < low) | (values > high)))
        return np.clip(values, low, high)

    @property
    def notices(self) -> list[str]:
        name = self.dtype.name
        notices = [self.substitution] if self.substitution else []
        if self.clipped:
            notices.append(f"Clipped to the range of {name}: {counted(self.clipped, 'voxel')}.")
        if self.missing:
            notices.append(f"Saved as 0, because {name} has no NaN: {counted(self.missing, 'voxel')}.")
        return notices


def choose_encoding(
    header: VolumeHeader, asked: DTypeLike | None, label: str, types: Sequence[str], *, rescales: bool
) -> Encoding:
    """Choose how to store the values. `types` are those that the format holds, smallest first."""
    if asked is not None:
        try:
            name = np.dtype(asked).name
        except (TypeError, ValueError, SyntaxError):
            name = str(asked)
        if name not in types:
            raise InputError(f"{label} cannot hold {name}; choose from {', '.join(types)}")
        return Encoding(_little_endian(name))
    stored = header.dtype if header.stored_dtype is None else header.stored_dtype
    if header.rescale == NO_RESCALE:
        wanted = np.dtype(np.uint8 if stored.kind == "b" else stored)
    elif rescales and stored.name in types and _fits_float32(header.rescale):
        slope, intercept = (float(np.float32(number)) for number in header.rescale)
        return Encoding(_little_endian(stored.name), (slope, intercept))
    else:
        wanted = np.dtype(header.dtype)
    if wanted.name in types:
        return Encoding(_little_endian(wanted.name))
    name = next((name for name in types if np.can_cast(wanted, name)), types[-1])
    notice = f"{label} cannot hold {wanted.name}, so it is saved as {name}."
    return Encoding(_little_endian(name), substitution=notice)


def _fits_float32(rescale: tuple[float, float]) -> bool:
    return 1e-30 < abs(rescale[0]) < 1e30 and abs(rescale[1]) < 1e30


def _little_endian(name: str) -> np.dtype:
    return np.dtype(name).newbyteorder("<")
