"""Writing a PLUS sequence a frame at a time: a MetaImage header, with the pixels in a file beside it."""

import contextlib
import io
import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np

FORMAT_VERSION = 1

_TYPES = {
    "uint8": "MET_UCHAR",
    "int8": "MET_CHAR",
    "uint16": "MET_USHORT",
    "int16": "MET_SHORT",
    "uint32": "MET_UINT",
    "int32": "MET_INT",
    "float32": "MET_FLOAT",
    "float64": "MET_DOUBLE",
}


def _lines(fields: dict[str, object]) -> bytes:
    return "".join(f"{key} = {value}\n" for key, value in fields.items()).encode(errors="surrogateescape")


def _write_at(file: io.FileIO, position: int, data: bytes | memoryview) -> None:
    file.seek(position)
    while data:  # A disk that fills takes a part, and refuses only the next write.
        data = data[file.write(data) :]


class SequenceWriter:
    """The two files are a whole sequence after every frame, even one that could not be written."""

    def __init__(self, header: io.FileIO, data: io.FileIO, spacing: tuple[float, float] | None) -> None:
        self.count = 0
        self._header, self._data, self._spacing = header, data, spacing or (1, 1)
        self._last_line = _lines({"ElementDataFile": Path(str(data.name)).name})
        self._entries_end = 0

    def append(self, pixels: np.ndarray, timestamp: float, number: int) -> None:
        """`number` skips the frames that were lost."""
        fields = {"FrameNumber": number, "Timestamp": f"{timestamp:.6f}", "ImageStatus": "OK"}
        entry = _lines({f"Seq_Frame{self.count:04}_{key}": value for key, value in fields.items()})
        opening = self._opening(pixels, self.count + 1)
        end = self._entries_end or len(opening)
        little_endian = np.ascontiguousarray(pixels, pixels.dtype.newbyteorder("<"))
        try:
            _write_at(self._data, self.count * pixels.nbytes, little_endian.data.cast("B"))
            _write_at(self._header, end, entry + self._last_line)
            _write_at(self._header, 0, opening)
        except OSError:
            if self.count:  # None of this needs more room.
                self._data.truncate(self.count * pixels.nbytes)
                _write_at(self._header, end, self._last_line)
                self._header.truncate()
            raise
        self.count, self._entries_end = self.count + 1, end + len(entry)

    def _opening(self, pixels: np.ndarray, count: int) -> bytes:
        """Its length does not depend on the count, so that it can be written over."""
        return _lines(
            {
                "ObjectType": "Image",
                "NDims": 3,
                "BinaryData": True,
                "BinaryDataByteOrderMSB": False,
                "CompressedData": False,
                "DimSize": f"{pixels.shape[1]} {pixels.shape[0]} {count:<10}",
                "Kinds": "domain domain list",
                "ElementNumberOfChannels": math.prod(pixels.shape[2:]),
                "ElementSpacing": f"{self._spacing[1]} {self._spacing[0]} 1",
                "ElementType": _TYPES[pixels.dtype.name],
                "UltrasoundImageOrientation": "MF",
                "UltrasoundImageType": "RGB_COLOR" if pixels.ndim == 3 else "BRIGHTNESS",
                "EcholumeRecordingVersion": FORMAT_VERSION,
            }
        )


def sequence_files(header: Path) -> tuple[Path, Path, Path]:
    """The header, its name while it is being written, and the pixels."""
    return header, header.with_name(f"{header.name}.part"), header.with_suffix(".raw")


@contextlib.contextmanager
def write_sequence(path: Path, spacing: tuple[float, float] | None) -> Iterator[SequenceWriter]:
    """Unlike other outputs, frames from a scanner cannot be made again, so a failure keeps what there is."""
    _, unfinished, data = sequence_files(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    with io.FileIO(data, "x") as data_file, io.FileIO(unfinished, "x") as header_file:
        writer = SequenceWriter(header_file, data_file, spacing)
        try:
            yield writer
        finally:
            header_file.close()  # Windows neither renames nor removes an open file.
            data_file.close()
            if writer.count:
                unfinished.rename(path)
            else:
                unfinished.unlink()
                data.unlink()
