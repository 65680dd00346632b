"""An array whose values follow each other in a stream."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from echolume.formats.streams import Stream
from echolume.formats.volumes.stored import Selection, StoredArray, check_shape

_PART_BYTES = 1 << 20
_WORTH_SEEKING = 1 << 16


def packed_bytes(shape: Sequence[int], dtype: np.dtype) -> int:
    check_shape(shape)
    return math.prod(shape) * dtype.itemsize


def packed_array(stream: Stream, shape: Sequence[int], dtype: np.dtype, offset: int = 0) -> StoredArray:
    """Parts are read in the stream's order, so a compressed one is gone through once."""

    def parts(
        selection: Selection, start: int = offset, axis: int = 0
    ) -> Iterator[tuple[Selection, np.ndarray]]:
        span, inner = selection[axis], selection[axis + 1 :]
        item = math.prod(shape[axis + 1 :]) * dtype.itemsize
        lengths = tuple(part.stop - part.start for part in inner)
        whole = lengths == tuple(shape[axis + 1 :])
        if item > (_PART_BYTES if whole else _WORTH_SEEKING):
            for n in range(span.stop - span.start):
                for where, values in parts(selection, start + (span.start + n) * item, axis + 1):
                    yield (slice(n, n + 1), *where), values[None]
            return
        for first in range(span.start, span.stop, _PART_BYTES // item):
            count = min(_PART_BYTES // item, span.stop - first)
            values = np.frombuffer(stream.read(start + first * item, count * item), dtype)
            where = (slice(first - span.start, first - span.start + count), *(slice(0, n) for n in lengths))
            yield where, values.reshape(count, *shape[axis + 1 :])[:, *inner]

    return StoredArray(tuple(shape), dtype, parts)
