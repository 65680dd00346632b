"""Names for the arrays in annotations."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

# A NumPy or a CuPy array. CuPy has no type stubs but follows NumPy, so mypy checks both as NumPy's.
Array: TypeAlias = NDArray[Any]

# On the host.
FloatArray: TypeAlias = NDArray[np.floating]
IntArray: TypeAlias = NDArray[np.integer]
ByteArray: TypeAlias = NDArray[np.uint8]
BoolArray: TypeAlias = NDArray[np.bool_]

Size: TypeAlias = tuple[int, int]  # Rows and columns.
