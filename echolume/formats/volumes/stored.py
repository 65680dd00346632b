"""What a volume's reader returns, and how to make it from an array."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from echolume.errors import InputError
from echolume.formats.luma import to_grey
from echolume.formats.parsers import stored_array
from echolume.formats.parsers.metadata import Metadata
from echolume.formats.parsers.stored_array import COLOUR, NO_RESCALE, Parts, Selection, StoredArray
from echolume.formats.volume import VolumeHeader

MAX_CHOICES = 100_000
_SERIES_AXES = ([stored_array.TIME_POINT], [stored_array.VOLUME_INDEX])
COLOUR_NOTICE = "Colour was turned into its brightness."


@dataclass(frozen=True)
class StoredVolume:
    """An open volume, as a format's reader returns it.

    `parts` takes a box with plain bounds. Its values are in real units, in any type or layout.
    The last three fields are set for volumes in an array, and help to choose the tab that opens the file.
    """

    header: VolumeHeader
    parts: Parts
    close: Callable[[], object] = lambda: None
    metadata: Metadata = field(default_factory=Metadata)
    is_colour: bool = False  # The file holds colours, whose brightness is read.
    is_series: bool = False  # The header's choices differ only in time or in number.


def check_index(index: int, count: int) -> None:
    if count > MAX_CHOICES:
        raise InputError(f"{count:,} volumes are past the limit of {MAX_CHOICES:,}")
    if not 0 <= index < count:
        held = "one volume, whose index is 0" if count == 1 else f"{count} volumes, from 0 to {count - 1}"
        raise InputError(f"there is no volume {index}: it holds {held}")


class NotAVolume(InputError):
    def __init__(self) -> None:
        super().__init__("it holds one flat picture, not a volume; for a stack of files, open their folder")


def volume_from_array(
    array: StoredArray,
    roles: Sequence[str],
    index: int,
    metadata: Metadata,
    rescale: tuple[float, float] = NO_RESCALE,
    files: Sequence[Path] = (),
) -> StoredVolume:
    """Return one volume of an array.

    Each axis has a role: "k", "j", "i", COLOUR for the last, or else a word such as "Channel" for its
    choices.
    """
    if array.dtype.kind not in "uifbc":
        raise InputError(f"it holds {array.dtype}, not integers or floats")
    grid = [roles.index(role) for role in "kji"]
    others = [axis for axis, role in enumerate(roles) if role not in ("k", "j", "i", COLOUR)]
    if grid[0] > grid[2]:  # Number a column-major array's volumes like a row-major one's.
        others.reverse()
    counts = [array.shape[axis] for axis in others]
    check_index(index, math.prod(counts))
    chosen = dict(zip(others, map(int, np.unravel_index(index, counts or 1)), strict=False))
    colour = roles[-1] == COLOUR
    is_complex = array.dtype.kind == "c"
    stored = np.empty(0, array.dtype).real.dtype.newbyteorder("=")
    dtype = stored_array.real_type(stored, [rescale])

    def parts(box: Selection) -> Iterator[tuple[Selection, np.ndarray]]:
        selection = [slice(0, size) for size in array.shape]
        for axis, span in zip(grid, box, strict=True):
            selection[axis] = span
        for axis, at in chosen.items():
            selection[axis] = slice(at, at + 1)
        for where, values in array.parts(tuple(selection)):
            if is_complex:
                values = abs(values)
            elif colour:
                values = to_grey(values)
            values = stored_array.rescaled(values, rescale, dtype)
            yield tuple(where[axis] for axis in grid), values.transpose(others + grid)[(0,) * len(others)]

    varying = [axis for axis in others if array.shape[axis] > 1]
    labels = [[f"{roles[axis]} {n + 1}" for n in range(array.shape[axis])] for axis in varying]
    choices = tuple(", ".join(words).capitalize() for words in itertools.product(*labels))
    is_colour = colour and array.shape[-1] > 2
    notices = list(metadata.notices)
    if is_colour:
        notices.append(COLOUR_NOTICE)
    if is_complex:
        notices.append("Complex values were turned into their magnitude.")
    depth, rows, columns = (array.shape[axis] for axis in grid)
    header = VolumeHeader(
        name="",
        shape=(depth, rows, columns),
        dtype=dtype,
        affine=metadata.affine,
        calibrated=metadata.calibrated,
        oriented=metadata.oriented,
        stored_dtype=stored,
        rescale=rescale,
        modality=metadata.modality,
        choices=choices if varying else (),
        notices=tuple(notices),
        files=tuple(files),
        record=metadata.record,
    )
    is_series = [roles[axis] for axis in varying] in _SERIES_AXES
    return StoredVolume(header, parts, metadata=metadata, is_colour=is_colour, is_series=is_series)
