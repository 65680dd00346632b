"""NumPy's .npy files."""

import math
from pathlib import Path

import numpy as np

from echolume.errors import InputError
from echolume.formats.clip import Clip
from echolume.formats.raw import frames_at


def open_clip(path: Path) -> Clip:
    with path.open("rb") as file:
        old = np.lib.format.read_magic(file) == (1, 0)
        read_header = np.lib.format.read_array_header_1_0 if old else np.lib.format.read_array_header_2_0
        shape, column_major, dtype = read_header(file)
        offset = file.tell()
    if dtype.kind not in "uifb":
        raise InputError(f"the array holds {dtype}, not integers or floats")
    colour = len(shape) == 4 or (len(shape) == 3 and shape[2] in (3, 4))
    frame_axes = 3 if colour else 2
    if len(shape) - frame_axes not in (0, 1):
        raise InputError(f"an array of shape {shape} is neither a frame nor a stack of frames")
    count, frame_shape = math.prod(shape[:-frame_axes]), shape[-frame_axes:]
    decode = frames_at(path, offset, count, frame_shape, dtype)

    def decode_interleaved(index: int) -> np.ndarray:
        return np.array(np.memmap(path, dtype, "r", offset, (count, *frame_shape), "F")[index])

    return Clip(path.name, count, decode_interleaved if column_major else decode)
