"""TIFF stacks: plain, ImageJ's and OME's. Values are as stored, whatever palette goes with them."""

import contextlib
import itertools
import math
import struct
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from echolume.errors import InputError
from echolume.formats.clip import cut_short, positive
from echolume.formats.clips.tiff import check_complete, check_page
from echolume.formats.clips.tiff_frames import FEW_CHANNELS, imagej_entries
from echolume.formats.header_fields import millimetres_in
from echolume.formats.memory import check_fits
from echolume.formats.parsers import ome
from echolume.formats.parsers.metadata_json import noted
from echolume.formats.parsers.stored_array import packed_array, packed_bytes
from echolume.formats.streams import Bare
from echolume.formats.volumes.parallel import in_order
from echolume.formats.volumes.stored import (
    COLOUR,
    NO_RESCALE,
    TIME_NOTICE,
    OnlyAPicture,
    Selection,
    StoredArray,
    StoredVolume,
    check_index,
    check_shape,
    grid_of,
    volume_in,
)

NOTE_TAG = 65372  # From the range that is free for private use.
_DESCRIPTION_TAG = 270
_ROLES = {"T": "Time point", "C": "Channel", "S": "Channel"}
_THIRD_AXES = "ZIQTCS"  # Those that can serve as depth, best first.
_COLOURED = (tifffile.PHOTOMETRIC.RGB, tifffile.PHOTOMETRIC.YCBCR)


@dataclass(frozen=True)
class _Stack:
    """Pages, with the sizes and letters of the axes that they run through. Bare ones have an `offset`."""

    number: int
    pages: Sequence[Any]
    first: Any
    sizes: tuple[int, ...]
    letters: str
    offset: int | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        return (*self.sizes, *self.first.shaped)

    @property
    def depth_axis(self) -> int | None:
        letters = self.letters + "SZ"  # A page may hold separate samples, and a depth of its own.
        axes = [axis for axis in range(len(letters)) if self.shape[axis] > 1]
        if self.first.photometric in _COLOURED and not self.first.is_shaped:
            axes = [axis for axis in axes if axis != len(self.letters)]
        return min(axes[::-1], key=lambda axis: _THIRD_AXES.find(letters[axis]) % 100, default=None)


def open_stored(path: Path, index: int) -> StoredVolume:
    with contextlib.ExitStack() as on_failure:
        tiff = on_failure.enter_context(tifffile.TiffFile(path))
        _check_directories(tiff)
        if tiff.is_ome:
            ome.parse(tiff.ome_metadata or "")  # Before tifffile acts on its counts.
        note = tiff.pages.first.tags.valueof(NOTE_TAG, "")
        stacks = [stack for stack in _stacks(tiff) if note or stack.depth_axis is not None]
        if not stacks:
            raise OnlyAPicture
        labels = [_volume(tiff, stack, 0, note).header.choices or ("",) for stack in stacks]
        choices = [(n, within) for n in range(len(stacks)) for within in range(len(labels[n]))]
        check_index(index, len(choices))
        stored = _volume(tiff, stacks[choices[index][0]], choices[index][1], note)
        if len(stacks) > 1:
            names = tuple(f"Image {n + 1}, {labels[n][m].lower()}".rstrip(", ") for n, m in choices)
            stored = replace(stored, header=replace(stored.header, choices=names))
        on_failure.pop_all()
    return replace(stored, close=tiff.close)


def _check_directories(tiff: Any) -> None:
    """OME's description comes last, and tifffile takes a file that has lost it for a plain stack."""
    file, form, first = tiff.filehandle, tiff.tiff, tiff.pages.first
    needed = max(check_complete(tiff) + form.tagnosize, tiff.pages.next_page_offset + form.offsetsize)
    if file.size < needed:
        raise cut_short(file.size, needed)
    file.seek(first.offset)
    (count,) = struct.unpack(form.tagnoformat, file.read(form.tagnosize))
    codes = [struct.unpack_from(f"{tiff.byteorder}H", file.read(form.tagsize))[0] for _ in range(count)]
    if _DESCRIPTION_TAG in codes and _DESCRIPTION_TAG not in first.tags:
        raise InputError("the file is cut short: it ends before its description")


def _stacks(tiff: Any) -> list[_Stack]:
    found = [(n, one) for n, one in enumerate(tiff.series) if not one.keyframe.is_reduced]
    alike = {(one.keyframe.shaped, one.dtype, one.size // one.keyframe.size) for _, one in found}
    if len(found) > 1 and len(alike) == 1 and alike.pop()[2] == 1 and not tiff.is_ome:  # Saved page by page.
        return [_Stack(0, [one.keyframe for _, one in found], found[0][1].keyframe, (len(found),), "I")]
    stacks = []
    for number, series in found:
        pages = series.size // series.keyframe.size
        outer = next(n for n in range(series.ndim + 1) if math.prod(series.shape[:n]) >= pages)
        sizes, letters = series.shape[:outer], series.axes[:outer]
        if math.prod(sizes) != pages:
            sizes, letters = (pages,), "I"
        stated = int((tiff.imagej_metadata or {}).get("images", 0)) if series.kind != "ome" else 0
        if pages * series.keyframe.shaped[0] < stated:
            raise InputError(f"the file is cut short: it has {pages} of its {stated} slices")
        bare = None if series.is_multifile else series.dataoffset
        stacks.append(_Stack(number, series, series.keyframe, tuple(sizes), letters, bare))
    return stacks


def _volume(tiff: Any, stack: _Stack, index: int, note: str) -> StoredVolume:
    first, shape, letters = stack.first, stack.shape, stack.letters + "SZ"
    check_shape(shape)
    if first.dtype is None or (first.photometric > 3 and first.compression != tifffile.COMPRESSION.JPEG):
        raise InputError("its kind of pixel is not supported; save it as grey or RGB")
    depth_axis = len(letters) - 1 if stack.depth_axis is None else stack.depth_axis
    roles = [_ROLES.get(letter, "Volume") for letter in letters]
    roles[depth_axis] = "k"
    roles += ["j", "i", COLOUR if first.photometric in _COLOURED else "Channel"]
    files = {Path(tiff.filehandle.path)}
    if stack.offset is None:
        if any(page is None for page in stack.pages) or len(stack.pages) < math.prod(stack.sizes):
            raise InputError("some of its slices are missing, or are in a file that is")
        files |= {Path(page.parent.filehandle.path) for page in stack.pages}
        check_page(first)
        array = _paged(tiff, stack)
    else:
        dtype = first.dtype.newbyteorder(tiff.byteorder)
        array = packed_array(
            Bare(Path(tiff.filehandle.path), stack.offset, packed_bytes(shape, dtype)), shape, dtype
        )
    imagej = imagej_entries(tiff, tiff.pages.first)
    fields = _ome_geometry(tiff, stack.number) if tiff.is_ome else _geometry(first, imagej)
    if letters[depth_axis] == "T":
        fields["notices"] = (TIME_NOTICE,)
    elif letters[depth_axis] == "C" and shape[depth_axis] <= FEW_CHANNELS:
        fields["notices"] = (*fields.get("notices", ()), "The file calls the third axis channels, not depth.")
    steps = np.diag(fields["affine"])[:3]
    fields |= noted(
        note,
        (shape[depth_axis], *shape[-3:-1]),
        lambda affine: np.allclose(np.linalg.norm(affine[:3, :3], axis=0), steps, rtol=1e-4, atol=0),
    )
    # ImageJ's straight-line calibration, which is also how it stores signed values.
    linear = imagej.get("cf") == 0 and first.dtype.kind == "u" and imagej.get("c1")
    rescale = (float(imagej["c1"]), float(imagej.get("c0", 0))) if linear else NO_RESCALE
    rescale = rescale if math.isfinite(sum(rescale)) else NO_RESCALE
    return volume_in(array, roles, index, rescale=rescale, files=tuple(sorted(files)), **fields)


def _paged(tiff: Any, stack: _Stack) -> StoredArray:
    outer, elsewhere = len(stack.sizes), threading.Lock()
    tiff.filehandle.set_lock(True)

    def checked(page: Any) -> np.ndarray:
        check_page(page)
        return page.asarray(maxworkers=1)

    def decode(page: Any) -> np.ndarray:
        if page.parent is tiff:
            return checked(page)
        with elsewhere, contextlib.closing(page.parent.filehandle) as file:  # An OME set may have thousands.
            file.open()
            return checked(page)

    def parts(selection: Selection) -> Iterator[tuple[Selection, np.ndarray]]:
        check_fits(2 * stack.first.nbytes, "decoding a slice")
        spans, inner = selection[:outer], selection[outer:]
        places = list(itertools.product(*(range(span.start, span.stop) for span in spans)))
        pages = [stack.pages[int(np.ravel_multi_index(at, stack.sizes)) if at else 0] for at in places]
        with in_order(decode, pages) as decoded:
            for at, pixels in zip(places, decoded, strict=True):
                values = pixels.reshape(stack.first.shaped)[inner]
                where = [slice(n - span.start, n - span.start + 1) for n, span in zip(at, spans, strict=True)]
                yield (*where, *map(slice, values.shape)), values[(None,) * outer]

    return StoredArray(stack.shape, stack.first.dtype, parts)


def _geometry(page: Any, imagej: dict[str, Any]) -> dict[str, Any]:
    """A plain TIFF's resolution is a printer's. Without a unit, only the voxels' proportions are kept."""
    across, down = (1 / (positive(count) or 1) for count in page.resolution)
    steps = [across, down, positive(imagej.get("spacing"))]
    units = [millimetres_in(imagej.get(f"{axis}unit", imagej.get("unit"))) for axis in "xyz"]
    if units[0] is None:
        proportions = steps if steps[2] else [1, down / across, 1]
        return grid_of(proportions) | {"calibrated": False}
    # ImageJ leaves out a depth of one unit.
    fields = grid_of([(step or 1) * (unit or units[0]) for step, unit in zip(steps, units, strict=True)])
    origin = np.array([imagej.get(f"{axis}origin", 0) for axis in "xyz"], float)  # In voxels.
    fields["affine"][:3, 3] -= fields["affine"][:3, :3] @ np.nan_to_num(origin, posinf=0, neginf=0)
    return fields


def _ome_geometry(tiff: Any, number: int) -> dict[str, Any]:
    root = ome.parse(tiff.ome_metadata)
    images = [] if root is None else ome.images_in(root)
    if number >= len(images):
        return grid_of(())
    sizes, units = zip(*(ome.physical_size(images[number], axis) for axis in "XYZ"), strict=True)
    if not all(units):
        return grid_of(sizes) | {"calibrated": False, "notices": ()}
    return grid_of([size and unit and size * unit for size, unit in zip(sizes, units, strict=True)])
