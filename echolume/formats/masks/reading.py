"""Opening a label map, or a segmentation of 3D Slicer's, as segments."""

import math
import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from echolume.errors import InputError
from echolume.formats.file_errors import counted, errors_prefixed
from echolume.formats.masks.grids import on_grid
from echolume.formats.masks.slicer import Entry, read_entries
from echolume.formats.masks.writing import RECORD_KEY
from echolume.formats.memory import check_fits
from echolume.formats.segmentation import MAX_SEGMENTS, Segment, Segmentation, default_segment
from echolume.formats.volume import Progress, Volume, VolumeHeader
from echolume.formats.volumes.reading import open_volume, read_volume

_SLAB_VOXELS = 1 << 21
_TOO_MANY = f"a mask has at most {MAX_SEGMENTS} segments"


def read_segmentation(
    path: str | os.PathLike[str],
    volume: Volume | VolumeHeader | None = None,
    *,
    progress: Progress | None = None,
) -> Segmentation:
    """Read segments from a .seg.nrrd, or from a label map in any of the volumes' formats.

    Parameters
    ----------
    volume : Volume or VolumeHeader, optional
        Whose grid the result has. The file's may differ from it only by axis order, flips and a crop.
        Without it, the result has the file's own grid.
    progress : callable, optional
        Called with (steps done, steps). What it raises stops the work.

    Raises
    ------
    InputError
        With the file's name and the cause, if it is damaged, is no mask, or lies on another grid.
    """
    header = volume.header if isinstance(volume, Volume) else volume
    if not isinstance(header, VolumeHeader | None):
        raise InputError(f"a Volume is needed, not {type(volume).__name__}; see Volume.from_array")
    mask = _read(path, progress)
    if header is None:
        return mask
    if mask.labels.size == 1 and not mask.labels.any():  # Slicer's way to save only empty segments.
        return replace(mask, labels=np.zeros(header.shape, np.uint8), header=header)
    with errors_prefixed(os.fspath(path)):
        return on_grid(mask, header)


def _read(path: str | os.PathLike[str], progress: Progress | None) -> Segmentation:
    with open_volume(path) as source:
        header = source.header
    subject = os.fspath(path)
    count = len(header.choices) or 1
    with errors_prefixed(subject):
        entries = read_entries(Path(path)) if Path(path).is_file() else []
        _check_entries(entries, header)
        check_fits(math.prod(header.shape) * (2 + header.dtype.itemsize), "the mask")

    def read_layer(index: int) -> np.ndarray:
        def report(done: int, total: int) -> None:
            if progress:
                progress(index * total + done, count * total)

        return read_volume(path, index, progress=report).data

    first = read_layer(0)
    if not entries:
        with errors_prefixed(subject):
            entries = _plain_entries(first, header)
    segments = _numbered(entries)
    labels = np.zeros(header.shape, np.uint8)
    overlapping = 0
    unlisted = 0
    for layer in sorted({entry.layer for entry in entries if entry.layer < count}):
        values = read_layer(layer) if layer else first
        pairs = zip(entries, segments, strict=True)
        label_of = {entry.value: segment.label for entry, segment in pairs if entry.layer == layer}
        for slab, target in zip(_slabs(values), _slabs(labels), strict=True):
            filled = slab != 0
            distinct, which = np.unique(slab[filled], return_inverse=True)
            table = [label_of.get(value, label_of.get(None, 0)) for value in distinct.tolist()]
            new = np.array(table, np.uint8)[which]
            old = target[filled]
            overlapping += int(np.count_nonzero((new != 0) & (old != 0)))
            unlisted += int(np.count_nonzero(new == 0))
            target[filled] = np.where(new, new, old)
    notices = list(header.notices)
    if overlapping:
        notices.append(
            f"Segments overlap in {counted(overlapping, 'voxel')}, where the later layer's is kept."
        )
    if unlisted:
        notices.append(f"Left out, as in no segment that the file lists: {counted(unlisted, 'voxel')}.")
    return Segmentation(labels, segments, replace(header, choices=()), tuple(notices))


def _check_entries(entries: Sequence[Entry], header: VolumeHeader) -> None:
    count = len(header.choices) or 1
    if not entries and count > 1:
        raise InputError(f"it holds {count} volumes, and a mask is one")
    if len(entries) > MAX_SEGMENTS:
        raise InputError(f"it has {len(entries):,} segments, and {_TOO_MANY}")
    if math.prod(header.shape) == 1:  # It has no voxels, and so no layers.
        return
    if not all(0 <= entry.layer < count for entry in entries):
        raise InputError(f"its header puts a segment in a layer that it lacks: it has {count}")
    if len({(entry.layer, entry.value) for entry in entries}) < len(entries):
        raise InputError("its header gives two segments the same layer and label value")


def _slabs(array: np.ndarray) -> Iterator[np.ndarray]:
    planes = max(_SLAB_VOXELS // array[0].size, 1)
    return (array[first : first + planes] for first in range(0, len(array), planes))


def _plain_entries(values: np.ndarray, header: VolumeHeader) -> list[Entry]:
    """Return an entry for each value in a label map, and for each segment that Echolume's record lists."""
    found: set[float] = set()
    for slab in _slabs(values):
        distinct = np.unique(slab[slab != 0])
        if not (np.isfinite(distinct) & (distinct > 0) & (distinct == np.floor(distinct))).all():
            raise InputError("it is not a mask: its values must be whole numbers from 0 up")
        found.update(distinct[: MAX_SEGMENTS + 1].tolist())
        if len(found) > MAX_SEGMENTS:
            raise InputError(f"it is not a mask: it has too many different values, and {_TOO_MANY}")
    try:
        listed = [Segment(*fields) for fields in (header.record or {}).get(RECORD_KEY, ())]
    except TypeError:
        listed = []
    entries = {one.label: Entry(one.label, 0, one.name, one.colour) for one in listed if one.is_valid}
    entries |= {
        int(value): Entry(int(value), 0, f"Segment {int(value)}") for value in sorted(found - {*entries})
    }
    if len(entries) > MAX_SEGMENTS:
        raise InputError(f"it has {len(entries):,} segments, and {_TOO_MANY}")
    return list(entries.values())


def _numbered(entries: Sequence[Entry]) -> tuple[Segment, ...]:
    """Give each entry its value as a label, or else the lowest label that is free."""
    allowed = range(1, MAX_SEGMENTS + 1)
    unused = {entry.value for entry in entries if entry.value is not None and entry.value in allowed}
    free = iter([label for label in allowed if label not in unused])
    segments = []
    for entry in entries:
        label = entry.value if entry.value in unused else next(free)
        unused.discard(label)
        segment = default_segment(label, entry.name)
        segments.append(replace(segment, colour=entry.colour or segment.colour))
    return tuple(segments)
