"""From real values to the type that a file stores."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from echolume.errors import InputError
from echolume.formats.volume import VolumeHeader
from echolume.formats.volumes.stored import NO_RESCALE


@dataclass
class Encoding:
    """Rounds and clips, and counts what that loses. `dtype` is little endian."""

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
            values = self._limited(values) if self.dtype.kind == "f" else self._whole(values)
        return np.ascontiguousarray(values, self.dtype)

    def _limited(self, values: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            narrow = values.astype(self.dtype)
        if np.isinf(narrow).any():
            overflowed = np.isinf(narrow) & np.isfinite(values)
            self.clipped += int(overflowed.sum())
            narrow[overflowed] = np.copysign(np.finfo(self.dtype).max, narrow[overflowed])
        return narrow

    def _whole(self, values: np.ndarray) -> np.ndarray:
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
            notices.append(f"Clipped to the range of {name}: {_voxels(self.clipped)}.")
        if self.missing:
            notices.append(f"Saved as 0, because {name} has no NaN: {_voxels(self.missing)}.")
        return notices


def _voxels(count: int) -> str:
    return f"{count:,} voxel{'s' * (count != 1)}"


def choose_encoding(
    header: VolumeHeader, asked: Any, label: str, types: Sequence[str], *, rescales: bool
) -> Encoding:
    """`types` are those that the format holds, smallest first."""
    if asked is not None:
        try:
            name = np.dtype(asked).name
        except (TypeError, ValueError, SyntaxError):
            name = str(asked)
        if name not in types:
            raise InputError(f"{label} cannot hold {name}; choose from {', '.join(types)}")
        return Encoding(_little(name))
    stored = header.dtype if header.stored_dtype is None else header.stored_dtype
    if header.rescale == NO_RESCALE:
        wanted = np.dtype(np.uint8 if stored.kind == "b" else stored)
    elif rescales and stored.name in types and _suits_float32(header.rescale):
        slope, intercept = (float(np.float32(number)) for number in header.rescale)
        return Encoding(_little(stored.name), (slope, intercept))
    else:
        wanted = np.dtype(header.dtype)
    if wanted.name in types:
        return Encoding(_little(wanted.name))
    name = next((name for name in types if np.can_cast(wanted, name)), types[-1])
    return Encoding(
        _little(name), substitution=f"{label} cannot hold {wanted.name}, so it is saved as {name}."
    )


def _suits_float32(rescale: tuple[float, float]) -> bool:
    return 1e-30 < abs(rescale[0]) < 1e30 and abs(rescale[1]) < 1e30


def _little(name: str) -> np.dtype:
    return np.dtype(name).newbyteorder("<")
