"""Data that goes on past what its header describes, as it does when a size or the type is wrong."""

import math
import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from echolume.errors import InputError
from echolume.formats.streams import Stream

_LINE_ENDS = 4  # Bytes that an editor or a transfer may add.
_QUICK_TO_UNPACK = {"gzip": 16 << 20, "bzip2": 1 << 20, "hex": 1 << 20, "text": 1 << 20}


class Surplus:
    """Checks files that should each hold `size` bytes of an array, and gathers `notices`.

    Less than an error in one size would add is only told of. More is refused, unless `tolerated`.
    """

    def __init__(self, shape: Sequence[int], dtype: np.dtype, size: int, *, tolerated: bool) -> None:
        self._layout = " × ".join(str(side) for side in shape[::-1] if side > 1) or "1"
        self._layout += f" {dtype.name}"
        self._least = math.ceil(size / max(shape))
        self._slabs = [size // side for side in shape if side > 1 and size % side == 0]
        self._tolerated = tolerated
        self.notices: tuple[str, ...] = ()

    def check_raw(self, path: Path, end: int) -> None:
        extra = path.stat().st_size - end
        if extra <= 0 or (extra <= _LINE_ENDS and _last_bytes(path, extra).isspace()):
            return
        amount = f"{extra:,} byte{'s' if extra > 1 else ''} more"
        if extra >= self._least and not self._tolerated:
            raise self._mismatch(amount)
        self._note(amount)

    def check_skipped(self, skipped: int) -> None:
        """Data that is found from the end of its file may follow anything, but seldom whole rows of it."""
        if skipped > 0 and any(skipped % slab == 0 for slab in self._slabs):
            self._note(f"{skipped:,} bytes more")

    def check_packed(self, stream: Stream, path: Path, end: int, encoding: str, *, is_whole: bool) -> Stream:
        """The stream to read. If unpacking it now would be slow, it is checked when its end is reached.

        Compressed data that may be cut short, being not known to be whole, is unpacked now regardless.
        """
        if encoding == "gzip" and int.from_bytes(_last_bytes(path, 4), "little") == end % 2**32:
            return stream  # A gzip stream ends with its length.
        if end > _QUICK_TO_UNPACK[encoding] and (is_whole or encoding != "gzip"):
            return self.checked_at_end(stream, end)
        stream.read(end - 1, 1)
        if _holds(stream, end):
            if not self._tolerated:
                self.check_end(stream, end)
            self._note("more")
        return stream

    def checked_at_end(self, stream: Stream, end: int) -> Stream:
        return _CheckedAtEnd(stream, end, self)

    def check_end(self, stream: Stream, end: int) -> None:
        if _holds(stream, end + self._least - 1):
            raise self._mismatch("more")

    def _mismatch(self, amount: str) -> InputError:
        return InputError(
            f"its header does not match its data, which holds {amount} than {self._layout}; "
            "correct the header's sizes or type"
        )

    def _note(self, amount: str) -> None:
        self.notices = (
            f"The data holds {amount} than the header's {self._layout}, and the rest is not read. "
            "If the picture looks wrong, check the header's sizes, type and offset.",
        )


class _CheckedAtEnd:
    def __init__(self, stream: Stream, end: int, surplus: Surplus) -> None:
        self._stream = stream
        self._end = end
        self._surplus = surplus
        self._checked = False

    def read(self, offset: int, count: int) -> bytes | bytearray:
        data = self._stream.read(offset, count)
        if offset + count == self._end and not self._checked:
            self._surplus.check_end(self._stream, self._end)
            self._checked = True
        return data


def _last_bytes(path: Path, count: int) -> bytes:
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - count, 0))
        return file.read(count)


def _holds(stream: Stream, offset: int) -> bool:
    try:
        stream.read(offset, 1)
    except (InputError, ValueError, zlib.error):  # Whatever follows the data is not more of it.
        return False
    return True
