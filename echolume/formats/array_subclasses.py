"""What `np.asarray` loses of a masked array or an `np.matrix`."""

from typing import Any

import numpy as np

from echolume.errors import InputError


def masked_entries(array: Any) -> np.ndarray | None:
    """Return where a masked array, or a list of them, is masked. None if nothing is."""
    if isinstance(array, list | tuple) and any(map(np.ma.isMaskedArray, array)):
        array = np.ma.stack(array)
    return np.asarray(np.ma.getmaskarray(array)) if np.ma.is_masked(array) else None


def check_unmasked(array: object, name: str, advice: str = "give a value for each") -> None:
    if masked_entries(array) is not None:
        raise InputError(f"{name} cannot have masked entries; {advice}")


def as_vector(array: Any) -> Any:
    """Return an `np.matrix` of a single row or column as a vector, and anything else unchanged."""
    return array.A1 if isinstance(array, np.matrix) and 1 in array.shape else array
