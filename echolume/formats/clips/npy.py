"""NumPy's .npy files as clips."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from echolume.errors import InputError
from echolume.formats.clip import Clip
from echolume.formats.clip_output import MAX_RECORD_BYTES, Excerpt, Record
from echolume.formats.clips.from_array import raw_frame_decoder
from echolume.formats.parsers.npy import read_header, write_header
from echolume.formats.staging import open_output


def open_clip(path: Path) -> Clip:
    with path.open("rb") as file:
        header = read_header(file)
        offset = file.tell()
    shape, column_major, dtype = header
    if dtype.kind not in "uifb":
        raise InputError(f"the array holds {dtype}, not integers or floats")
    if not (frames := header.as_frames()):
        raise InputError(f"an array of shape {shape} is neither a frame nor a stack of frames")
    count, frame_shape = frames
    decode = raw_frame_decoder(path, offset, count, frame_shape, dtype)

    def decode_interleaved(index: int) -> np.ndarray:
        return np.array(np.memmap(path, dtype, "r", offset, (count, *frame_shape), "F")[index])

    return Clip(path.name, count, decode_interleaved if column_major else decode)


def write(frames: Iterable[np.ndarray], paths: list[Path], excerpt: Excerpt, record: Record) -> list[str]:
    """Write the frames, and then the record as a second array. `numpy.load` gives the first."""
    with open_output(paths[0]) as file:
        write_header(file, excerpt.stack_shape, excerpt.dtype)
        for frame in frames:
            file.write(frame.tobytes())
        np.save(file, np.array(record.to_text().encode()))
    return []


def record_text(path: Path) -> str:
    with path.open("rb") as file:
        if file.seek(read_header(file).nbytes, 1) >= path.stat().st_size:
            return ""
        read_header(file)
        return file.read(MAX_RECORD_BYTES).decode(errors="replace")
