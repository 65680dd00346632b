"""Writing a PLUS sequence a frame at a time: a MetaImage header, with the pixels in a file beside it."""

import contextlib
import io
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from echolume.formats.clips.sequence import (
    calibration_fields,
    metaimage_fields,
    metaimage_lines,
    numbered_fields,
)
from echolume.formats.frame_scale import Spacing
from echolume.formats.tracking import IMAGE_STATUS, TIMESTAMP, Calibration, Tracking

FORMAT_VERSION = 1


def _write_at(file: io.FileIO, position: int, data: bytes | memoryview) -> None:
    file.seek(position)
    while data:  # A full disk accepts a part, and fails only on the next write.
        data = data[file.write(data) :]


class SequenceWriter:
    """Appends frames. The two files are a whole sequence after every frame, even one that failed."""

    def __init__(
        self, header: io.FileIO, data: io.FileIO, spacing: Spacing | None, calibration: Calibration | None
    ) -> None:
        self.count = 0
        self._header = header
        self._data = data
        self._spacing = spacing
        self._calibration = calibration or Calibration()
        self._last_line = metaimage_lines({"ElementDataFile": Path(str(data.name)).name})
        self._entries_end = 0

    def append(
        self, pixels: np.ndarray, timestamp: float, number: int, tracking: Tracking | None = None
    ) -> None:
        """Write a frame. `number` counts lost frames too, so it may skip."""
        fields = {"FrameNumber": number, TIMESTAMP: f"{timestamp:.6f}", IMAGE_STATUS: "OK"}
        if tracking:
            fields |= tracking.self_contained().frame_fields(0)
        entry = metaimage_lines(numbered_fields(self.count, fields))
        fixed = self._fixed_fields(pixels, self.count + 1)
        end = self._entries_end or len(fixed)
        little_endian = np.ascontiguousarray(pixels, pixels.dtype.newbyteorder("<"))
        try:
            _write_at(self._data, self.count * pixels.nbytes, little_endian.data.cast("B"))
            _write_at(self._header, end, entry + self._last_line)
            _write_at(self._header, 0, fixed)
        except OSError:
            if self.count:  # None of this needs more disk space.
                self._data.truncate(self.count * pixels.nbytes)
                _write_at(self._header, end, self._last_line)
                self._header.truncate()
            raise
        self.count += 1
        self._entries_end = end + len(entry)

    def _fixed_fields(self, pixels: np.ndarray, count: int) -> bytes:
        tracking = Tracking(count, own=self._calibration)
        fields = metaimage_fields(pixels.shape, pixels.dtype, count, self._spacing, tracking)
        return metaimage_lines(
            fields | {"EcholumeRecordingVersion": FORMAT_VERSION} | calibration_fields(tracking)
        )


def sequence_files(header: Path) -> tuple[Path, Path, Path]:
    """Return the header's path, its path while it is being written, and that of the pixels."""
    return header, header.with_name(f"{header.name}.part"), header.with_suffix(".raw")


@contextlib.contextmanager
def write_sequence(
    path: Path, spacing: Spacing | None, calibration: Calibration | None
) -> Iterator[SequenceWriter]:
    """Start a sequence. A failure keeps the frames so far, since a scanner's cannot be made again."""
    _, unfinished, data = sequence_files(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    with io.FileIO(data, "x") as data_file, io.FileIO(unfinished, "x") as header_file:
        writer = SequenceWriter(header_file, data_file, spacing, calibration)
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
