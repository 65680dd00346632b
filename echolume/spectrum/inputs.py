"""Checking the arrays and numbers that an unfolding is given."""

from numbers import Real
from typing import Any

import numpy as np

from echolume.backends import on_host
from echolume.errors import InputError
from echolume.formats.memory import check_fits
from echolume.formats.missing_values import as_vector, check_unmasked
from echolume.formats.spectrum import MAX_CHANNELS
from echolume.spectrum.edits import PeakEdits
from echolume.spectrum.widths import WidthModel

_MIN_CHANNELS = 4
_MOST_COUNTS = 1e15
_BYTES_PER_CHANNEL = 160
_MASKED_CHANNELS = (
    "fill them from their neighbours, since a zero is a measurement, "
    "or use .filled(0) and unfold a range of channels without them"
)


def checked_counts(
    counts: object, name: str = "counts", *, batch: bool = True, allow_empty: bool = False
) -> np.ndarray:
    """Return the counts as float64 on the host."""
    is_batch = batch and isinstance(counts, np.matrix) and counts.shape[1] > 1
    values = _numbers(counts if is_batch else as_vector(counts), name, _MASKED_CHANNELS)
    if values.ndim != 1 and not (batch and values.ndim == 2 and len(values)):
        shapes = "(channels,) or (spectra, channels)" if batch else "(channels,)"
        raise InputError(f"{name} must have the shape {shapes}, not {values.shape}")
    size = values.shape[-1]
    if not _MIN_CHANNELS <= size <= MAX_CHANNELS:
        raise InputError(f"{name} must have from {_MIN_CHANNELS} to {MAX_CHANNELS:,} channels, not {size:,}")
    check_fits(_BYTES_PER_CHANNEL * values.size, f"a batch of {len(values):,} spectra")
    values = values.astype(np.float64)
    for wrong, problem in (
        (~np.isfinite(values), "not finite"),
        (values < 0, "negative"),
        (values > _MOST_COUNTS, f"above {_MOST_COUNTS:g}"),
    ):
        if wrong.any():
            spectrum, channel = divmod(wrong.argmax(), size)
            raise InputError(f"{name}: channel {channel}{_of_spectrum(values, spectrum)} is {problem}")
    if not allow_empty:
        check_not_empty(values, name)
    return values


def check_not_empty(counts: np.ndarray, name: str) -> None:
    blank = ~counts.any(axis=-1)
    if blank.any():
        raise InputError(f"the {name}{_of_spectrum(counts, blank.argmax())} are all zero")


def checked_range(channels: tuple[float, float] | None, size: int) -> slice:
    """Return the range as a slice, clipped to the spectrum."""
    if channels is None:
        return slice(0, size)
    first, last = max(round(channels[0]), 0), min(round(channels[1]), size - 1)
    if last + 1 - first < _MIN_CHANNELS:
        raise InputError(f"channels must span at least {_MIN_CHANNELS} of the channels 0 to {size - 1}")
    return slice(first, last + 1)


def checked_fwhm(fwhm: object, size: int) -> np.ndarray:
    """Return one width for each channel."""
    widths = fwhm.at(np.arange(size)) if isinstance(fwhm, WidthModel) else _numbers(as_vector(fwhm), "fwhm")
    if widths.shape not in ((), (size,)):
        raise InputError(f"fwhm must be one number, or one for each of {size:,} channels, not {widths.shape}")
    if not np.all((widths >= 0.01) & (widths <= max(size, 1000))):
        raise InputError(f"fwhm must be from 0.01 to {max(size, 1000):,} channels throughout")
    return np.broadcast_to(widths, size).astype(np.float64)


def checked_response(response: object, size: int, part: slice) -> np.ndarray:
    """Return the matrix's rows for the channels `part`."""
    matrix = _numbers(response, "response")
    if matrix.ndim != 2 or len(matrix) != size or not 1 <= matrix.shape[1] <= MAX_CHANNELS:
        hint = "; try its transpose" if matrix.ndim == 2 and matrix.shape[1] == size != len(matrix) else ""
        raise InputError(
            f"response must have a row for each of {size:,} channels and 1 to {MAX_CHANNELS:,} columns, "
            f"not the shape {matrix.shape}{hint}"
        )
    if not (matrix.min() >= 0 and np.isfinite(matrix.max())):
        raise InputError("response must be finite, and never negative")
    if not matrix[part].any():
        raise InputError(f"response is all zero in channels {part.start} to {part.stop - 1}")
    return matrix[part]


def checked_factors(value: object, name: str, spectra: int) -> np.ndarray:
    """Return a positive number for each spectrum. A single number applies to all."""
    factors = _numbers(as_vector(value), name) if not isinstance(value, Real) else np.array(float(value))
    if factors.shape not in ((), (spectra,)) or not np.all((factors > 0) & (factors <= _MOST_COUNTS)):
        each = ", or one for each spectrum" if spectra > 1 else ""
        raise InputError(f"{name} must be a finite number above zero{each}")
    return np.broadcast_to(factors, spectra).astype(np.float64)


def checked_edits(edits: object) -> PeakEdits:
    if edits is None:
        return PeakEdits()
    if not isinstance(edits, PeakEdits):
        raise InputError(f"edits must be a PeakEdits, not {type(edits).__name__}")
    return edits


def _numbers(array: Any, name: str, if_masked: str = "give a value for each") -> np.ndarray:
    try:
        values = np.asarray(on_host(array))
    except ValueError:
        raise InputError(f"{name} must have rows of one length") from None
    if values.dtype.kind not in "uif":
        raise InputError(f"{name} must hold real numbers, not {values.dtype}")
    check_unmasked(array, name, if_masked)
    return values


def _of_spectrum(counts: np.ndarray, index: np.integer) -> str:
    return f" of spectrum {index}" if counts.ndim > 1 else ""
