"""Checking what a pursuit is given."""

from numbers import Integral
from typing import Any

import numpy as np

from echolume.array_types import Array
from echolume.backends import is_device_array, on_host
from echolume.errors import InputError
from echolume.formats.missing_values import as_vector, check_unmasked, masked_entries

MAX_SIDE = 1 << 24


def real_array(array: object, name: str) -> Array:
    values = number_array(array, name, "real numbers")
    if values.dtype.kind == "c":
        raise InputError(f"the {name} must hold real numbers, not {values.dtype}")
    return values


def number_array(array: Any, name: str, wanted: str = "real or complex numbers") -> Array:
    if hasattr(array, "toarray"):
        raise InputError(f"the {name} is a sparse matrix; give it as an array, with .toarray()")
    try:
        values = array if is_device_array(array) else np.asarray(array)
    except ValueError:
        raise InputError(f"the {name} must have rows of one length") from None
    if values.dtype.kind not in "uifbc":
        raise InputError(f"the {name} must hold {wanted}, not {values.dtype}")
    return values


def working_type(*arrays: Array) -> np.dtype:
    """float32 if it holds every value, and one of them is a float; else float64. Or their complex types."""
    widest = np.result_type(*(array.dtype for array in arrays))
    if widest.kind == "c":
        return np.dtype(np.complex64 if widest.itemsize == 8 else np.complex128)
    return np.dtype(np.float32 if widest.kind == "f" and widest.itemsize <= 4 else np.float64)


def checked_dictionary(dictionary: object) -> Array:
    matrix = number_array(dictionary, "dictionary")
    check_unmasked(
        dictionary, "the dictionary", "use .filled(0), and leave out samples with mask and atoms with weights"
    )
    if matrix.ndim != 2 or not matrix.size:
        raise InputError(
            f"the dictionary must have the shape (m, n), an atom to a column, not {matrix.shape}"
        )
    if max(matrix.shape) > MAX_SIDE:
        raise InputError(f"a dictionary of shape {matrix.shape} is past the limit of {MAX_SIDE:,} a side")
    return matrix


def checked_signals(signals: object, m: int) -> Array:
    values = number_array(signals, "signals")
    if values.ndim not in (1, 2) or len(values) != m:
        turned = "; try their transpose" if values.ndim == 2 and values.shape[1] == m else ""
        raise InputError(
            f"the dictionary has {m:,} rows, so the signals must have the shape ({m},) or ({m}, batch), "
            f"not {values.shape}{turned}"
        )
    return values


def known_entries(mask: object) -> Array:
    """Return a mask as an array. Where it is itself masked, nothing is known."""
    known = real_array(mask, "mask")
    hidden = masked_entries(mask)
    return known if hidden is None else np.where(hidden, False, known)


def checked_mask(mask: object, shape: tuple[int, ...]) -> Array:
    known = known_entries(mask)
    if known.shape not in (shape, shape[:1], (shape[0], 1)):
        raise InputError(f"the mask must have the signals' shape, {shape}, not {known.shape}")
    if known.dtype.kind != "b" and not ((known == 0) | (known == 1)).all():
        raise InputError("the mask must be true or 1 where a sample is known, and false or 0 elsewhere")
    return known.astype(bool, copy=False)


def checked_sparsity(sparsity: object, most: int) -> int:
    """Return the sparsity, capped at `most`: no more atoms than that can be independent."""
    if sparsity is None:
        return most
    if not isinstance(sparsity, Integral) or isinstance(sparsity, bool) or sparsity < 1:
        raise InputError(f"sparsity must be a whole number from 1 up, not {sparsity!r}")
    return min(int(sparsity), most)


def check_switch(value: object, name: str) -> None:
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{name} must be True or False, not {value!r}")


def checked_amounts(values: object, name: str, count: int, each: str) -> np.ndarray:
    """One number for all or one for each, none negative."""
    amounts = on_host(real_array(as_vector(values), name))
    check_unmasked(values, name)
    if (
        amounts.shape not in ((), (count,))
        or amounts.dtype == bool
        or not np.all((amounts >= 0) & (amounts < np.inf))
    ):
        raise InputError(f"{name} must be a finite number from 0 up, or one for each {each}")
    return amounts
