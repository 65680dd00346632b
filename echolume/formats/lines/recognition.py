"""Telling quickly whether a file holds lines that are not yet a picture."""

import contextlib
from pathlib import Path

from echolume.errors import EcholumeError
from echolume.formats.file_errors import errors_prefixed
from echolume.formats.lines import arrays, clarius
from echolume.formats.lines.header import header_says_lines, is_unsigned
from echolume.formats.matrices.arrays import array_kind, array_shapes
from echolume.formats.rf_evidence import find_pattern, is_centred, looks_raw
from echolume.formats.signatures import recognise

_LEAST_LINES = 16  # Fewer are signals, and no picture.


def holds_lines(path: Path) -> bool:
    """Whether its header, its arrays' names or its values show that it does. At most one frame is read.

    Envelopes in a bare array cannot be told from a picture, and do not count.
    """
    with contextlib.suppress(EcholumeError, MemoryError), errors_prefixed(""):
        return path.is_file() and _holds_lines(path)
    return False


def _holds_lines(path: Path) -> bool:
    if clarius.is_clarius(path):
        return True
    kind = array_kind(path)
    if kind == "npy":
        values = arrays.mapped(path)
        if not _may_be_frames(values.shape):
            return False
        return values.dtype.kind == "c" or (is_centred(values) and find_pattern(values) is not None)
    if kind in ("npz", "mat"):
        found = array_shapes(path)
        names = [name for name, array in found.items() if _may_be_frames(array.shape)]
        return any(found[name].is_complex for name in names) or arrays.names_lines(names)
    kind = recognise(path)
    if kind not in ("metaimage", "nrrd"):
        return False
    if header_says_lines(path):
        return True
    if is_unsigned(path):
        return False
    from echolume.formats.array_files import metaimage, nrrd

    with (nrrd if kind == "nrrd" else metaimage).open_clip(path) as clip:
        return looks_raw(clip[0])


def _may_be_frames(shape: tuple[int, ...]) -> bool:
    return len(shape) <= 4 and sum(size >= _LEAST_LINES for size in shape) >= 2
