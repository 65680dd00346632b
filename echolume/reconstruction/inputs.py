"""Checking and converting arrays of real or complex numbers."""

import numpy as np

from echolume.backends import on_host
from echolume.errors import InputError
from echolume.formats.missing_values import check_unmasked
from echolume.sparse.inputs import number_array


def finite_array(array: object, name: str) -> np.ndarray:
    """Return real or complex numbers on the host."""
    check_unmasked(array, f"the {name}")
    values = on_host(number_array(array, name))
    if not np.isfinite(values).all():
        raise InputError(f"the {name} must not hold NaN or infinite values")
    return values


def as_doubles(values: np.ndarray) -> np.ndarray:
    return values.astype(complex if np.iscomplexobj(values) else float)
