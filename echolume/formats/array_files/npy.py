"""NumPy's .npy files. A volume's geometry is in a sidecar, NAME.npy.json."""

import io
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from echolume.errors import InputError
from echolume.formats.clip import Clip
from echolume.formats.clip_output import MAX_RECORD_BYTES, Excerpt, Record
from echolume.formats.clips.from_array import raw_frame_decoder
from echolume.formats.parsers.metadata import MAX_JSON_BYTES, Metadata, sidecar_of, to_json
from echolume.formats.parsers.npy import read_header, write_header
from echolume.formats.parsers.stored_array import COLOUR, VOLUME_INDEX, raw_array
from echolume.formats.rf_evidence import RAW_ADVICE
from echolume.formats.staging import open_output
from echolume.formats.volumes.output import Output
from echolume.formats.volumes.stored import NotAVolume, StoredVolume, volume_from_array


def open_clip(path: Path) -> Clip:
    with path.open("rb") as file:
        header = read_header(file)
        offset = file.tell()
    shape, column_major, dtype = header
    if dtype.kind not in "uifb":
        advice = f"; if it is IQ, {RAW_ADVICE}" if dtype.kind == "c" else ""
        raise InputError(f"the array holds {dtype}, not integers or floats{advice}")
    if not (frames := header.as_frames()):
        raise InputError(f"an array of shape {shape} is neither a frame nor a stack of frames")
    count, frame_shape = frames
    decode = raw_frame_decoder(path, offset, count, frame_shape, dtype)

    def decode_interleaved(index: int) -> np.ndarray:
        return np.array(np.memmap(path, dtype, "r", offset, (count, *frame_shape), "F")[index])

    return Clip(path.name, count, decode_interleaved if column_major else decode)


def save_clip(frames: Iterable[np.ndarray], paths: list[Path], excerpt: Excerpt, record: Record) -> list[str]:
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


def open_stored(path: Path, index: int) -> StoredVolume:
    with path.open("rb") as file:
        shape, column_major, dtype = read_header(file)
        offset = file.tell()
    if len(shape) == 2:
        raise NotAVolume
    if len(shape) < 3:
        raise InputError(f"an array of shape {shape} is not a volume")
    colour = len(shape) > 3 and shape[-1] in (3, 4) and dtype == np.uint8 and not column_major
    roles = [*"kji", COLOUR] if colour else list("kji")
    roles = [VOLUME_INDEX] * (len(shape) - len(roles)) + roles
    metadata = Metadata()
    if (sidecar := sidecar_of(path)).is_file():
        notice = f"{sidecar.name} does not describe this array, so its geometry is not used."
        unused = Metadata(notices=(notice,))
        with sidecar.open("rb") as file:
            metadata = unused.or_saved(file.read(2 * MAX_JSON_BYTES), shape, lambda _: True)
    if column_major:
        shape = shape[::-1]
        roles = roles[::-1]
    array = raw_array(path, offset, shape, dtype)
    files = [sidecar] if metadata.saved_by_echolume else []
    return volume_from_array(array, roles, index, metadata, files=files)


def save_volume(output: Output) -> list[str]:
    output.paths[1].write_text(to_json(output.header, output.record) + "\n")
    head = io.BytesIO()
    write_header(head, output.header.shape, output.dtype)
    output.write_after(head.getvalue())
    return []
