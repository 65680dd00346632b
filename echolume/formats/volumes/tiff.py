"""TIFF stacks: plain, ImageJ's and OME's. Values are as stored, whatever palette goes with them."""

import contextlib
import itertools
import math
import struct
import threading
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import tifffile
from tifffile import TiffFile, TiffFrame, TiffPage

from echolume.errors import InputError
from echolume.formats.file_errors import check_length, closed_on_error
from echolume.formats.header_fields import millimetres_in, positive
from echolume.formats.memory import check_fits
from echolume.formats.parsers import ome, stored_array
from echolume.formats.parsers.metadata import Metadata, json_only_notice, same_grid, to_json, upright_grid
from echolume.formats.parsers.stored_array import COLOUR, NO_RESCALE, Selection, StoredArray
from echolume.formats.parsers.tiff import FEW_CHANNELS, check_chain, check_page, imagej_entries, needs_bigtiff
from echolume.formats.staging import open_output
from echolume.formats.volume import upright_affine
from echolume.formats.volumes.output import Output
from echolume.formats.volumes.parallel import map_in_threads
from echolume.formats.volumes.stored import NotAVolume, StoredVolume, check_index, volume_from_array

METADATA_TAG = 65372  # From the range that is free for private use.
_DESCRIPTION_TAG = 270
_ROLES = {"T": stored_array.TIME_POINT, "C": "Channel", "S": "Channel"}
_THIRD_AXES = "ZIQTCS"  # Those that can serve as depth, best first.
_COLOURED = (tifffile.PHOTOMETRIC.RGB, tifffile.PHOTOMETRIC.YCBCR)
_IMAGEJ_TYPES = ("uint8", "uint16", "int16", "float32")
_MOST_STEP = 2**31  # A resolution is a ratio of two 32-bit numbers.


@dataclass(frozen=True)
class _Stack:
    """Pages, with the sizes and letters of the axes that they run through. Raw ones have an `offset`."""

    number: int
    pages: Sequence[Any]
    first: TiffPage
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
        ranks = {letter: rank for rank, letter in enumerate(_THIRD_AXES)}
        return min(axes[::-1], key=lambda axis: ranks.get(letters[axis], len(ranks)), default=None)


def open_stored(path: Path, index: int) -> StoredVolume:
    tiff = TiffFile(path)
    with closed_on_error(tiff.close):
        _check_directories(tiff)
        if tiff.is_ome:
            ome.parse(tiff.ome_metadata or "")  # Before tifffile acts on its counts.
        saved_json = tiff.pages.first.tags.valueof(METADATA_TAG, "")
        stacks = [stack for stack in _stacks(tiff) if saved_json or stack.depth_axis is not None]
        if not stacks:
            raise NotAVolume
        labels = [_volume(tiff, stack, 0, saved_json).header.choices or ("",) for stack in stacks]
        choices = [(n, within) for n in range(len(stacks)) for within in range(len(labels[n]))]
        check_index(index, len(choices))
        stored = _volume(tiff, stacks[choices[index][0]], choices[index][1], saved_json)
        if len(stacks) > 1:
            names = tuple(f"Image {n + 1}, {labels[n][m].lower()}".rstrip(", ") for n, m in choices)
            stored = replace(stored, header=replace(stored.header, choices=names), is_series=False)
    return replace(stored, close=tiff.close)


def _check_directories(tiff: TiffFile) -> None:
    """Raise if the file ends early. tifffile takes one that lost OME's description for a plain stack."""
    file = tiff.filehandle
    form = tiff.tiff
    first = tiff.pages.first
    following = check_chain(tiff) + form.tagnosize
    check_length(file.size, max(following, (tiff.pages.next_page_offset or 0) + form.offsetsize))
    file.seek(first.offset)
    (count,) = struct.unpack(form.tagnoformat, file.read(form.tagnosize))
    codes = [struct.unpack_from(f"{tiff.byteorder}H", file.read(form.tagsize))[0] for _ in range(count)]
    if _DESCRIPTION_TAG in codes and _DESCRIPTION_TAG not in first.tags:
        raise InputError("the file is cut short: it ends before its description")


def _stacks(tiff: TiffFile) -> list[_Stack]:
    found = [(n, one) for n, one in enumerate(tiff.series) if not one.keyframe.is_reduced]
    alike = {(one.keyframe.shaped, one.dtype, one.size // one.keyframe.size) for _, one in found}
    if len(found) > 1 and len(alike) == 1 and alike.pop()[2] == 1 and not tiff.is_ome:  # Saved page by page.
        return [_Stack(0, [one.keyframe for _, one in found], found[0][1].keyframe, (len(found),), "I")]
    stacks = []
    for number, series in found:
        pages = series.size // series.keyframe.size
        outer = next(n for n in range(series.ndim + 1) if math.prod(series.shape[:n]) >= pages)
        sizes = series.shape[:outer]
        letters = series.axes[:outer]
        if math.prod(sizes) != pages:
            sizes = (pages,)
            letters = "I"
        stated = int((tiff.imagej_metadata or {}).get("images", 0)) if series.kind != "ome" else 0
        if pages * series.keyframe.shaped[0] < stated:
            raise InputError(f"the file is cut short: it has {pages} of its {stated} slices")
        offset = None if series.is_multifile else series.dataoffset
        stacks.append(_Stack(number, series, series.keyframe, tuple(sizes), letters, offset))
    return stacks


def _volume(tiff: TiffFile, stack: _Stack, index: int, saved_json: str) -> StoredVolume:
    first = stack.first
    shape = stack.shape
    letters = stack.letters + "SZ"
    stored_array.check_shape(shape)
    if first.dtype is None or (first.photometric > 3 and first.compression != tifffile.COMPRESSION.JPEG):
        raise InputError("its kind of pixel is not supported; save it as grey or RGB")
    depth_axis = len(letters) - 1 if stack.depth_axis is None else stack.depth_axis
    roles = [_ROLES.get(letter, stored_array.VOLUME_INDEX) for letter in letters]
    roles[depth_axis] = "k"
    roles += ["j", "i", COLOUR if first.photometric in _COLOURED else "Channel"]
    files = {Path(tiff.filehandle.path)}
    if stack.offset is None:
        if any(page is None for page in stack.pages) or len(stack.pages) < math.prod(stack.sizes):
            raise InputError("some of its slices are missing, or are in a file that is")
        files |= {Path(page.parent.filehandle.path) for page in stack.pages}
        check_page(first)
        array = _paged(tiff, stack, first.dtype)
    else:
        dtype = first.dtype.newbyteorder(tiff.byteorder)
        array = stored_array.raw_array(Path(tiff.filehandle.path), stack.offset, shape, dtype)
    imagej = imagej_entries(tiff, tiff.pages.first)
    grid = _ome_geometry(tiff, stack.number) if tiff.is_ome else _geometry(first, imagej)
    if letters[depth_axis] == "T":
        grid = grid.timed()
    elif letters[depth_axis] == "C" and shape[depth_axis] <= FEW_CHANNELS:
        grid = grid.with_notices(after=["The file calls the third axis channels, not depth."])

    def agrees(affine: np.ndarray) -> bool:
        steps = np.linalg.norm(affine[:3, :3], axis=0)
        return np.allclose(steps, np.diag(grid.affine)[:3], rtol=1e-4, atol=0)

    metadata = grid.or_saved(saved_json, (shape[depth_axis], *shape[-3:-1]), agrees)
    # ImageJ's straight-line calibration, which is also how it stores signed values.
    linear = imagej.get("cf") == 0 and first.dtype.kind == "u" and imagej.get("c1")
    rescale = (float(imagej["c1"]), float(imagej.get("c0", 0))) if linear else NO_RESCALE
    rescale = rescale if math.isfinite(sum(rescale)) else NO_RESCALE
    return volume_from_array(array, roles, index, metadata, rescale, sorted(files))


def _paged(tiff: TiffFile, stack: _Stack, dtype: np.dtype) -> StoredArray:
    outer = len(stack.sizes)
    other_file_lock = threading.Lock()
    tiff.filehandle.set_lock(True)

    def checked(page: TiffPage | TiffFrame) -> np.ndarray:
        check_page(page)
        return page.asarray(maxworkers=1)

    def decode(page: TiffPage | TiffFrame) -> np.ndarray:
        if page.parent is tiff:
            return checked(page)
        # An OME set may have thousands of files, so each is closed again.
        with other_file_lock, contextlib.closing(page.parent.filehandle) as file:
            file.open()
            return checked(page)

    def parts(selection: Selection) -> Iterator[tuple[Selection, np.ndarray]]:
        check_fits(2 * stack.first.nbytes, "decoding a slice")
        spans = selection[:outer]
        inner = selection[outer:]
        places = list(itertools.product(*(range(span.start, span.stop) for span in spans)))
        pages = [stack.pages[int(np.ravel_multi_index(at, stack.sizes)) if at else 0] for at in places]
        with map_in_threads(decode, pages) as decoded:
            for at, pixels in zip(places, decoded, strict=True):
                values = pixels.reshape(stack.first.shaped)[inner]
                where = [slice(n - span.start, n - span.start + 1) for n, span in zip(at, spans, strict=True)]
                yield (*where, *map(slice, values.shape)), values[(None,) * outer]

    return StoredArray(stack.shape, dtype, parts)


def _geometry(page: TiffPage, imagej: Mapping[str, object]) -> Metadata:
    """Return the grid. Without ImageJ's unit the resolution is a printer's, and gives only proportions."""
    across, down = (1 / (positive(count) or 1) for count in page.resolution)
    steps = [across, down, positive(imagej.get("spacing"))]
    units = [millimetres_in(imagej.get(f"{axis}unit", imagej.get("unit"))) for axis in "xyz"]
    if units[0] is None:
        proportions = steps if steps[2] else [1, down / across, 1]
        return replace(upright_grid(proportions), calibrated=False)
    # ImageJ leaves out a depth of one unit.
    grid = upright_grid([(step or 1) * (unit or units[0]) for step, unit in zip(steps, units, strict=True)])
    origin = np.array([imagej.get(f"{axis}origin", 0) for axis in "xyz"], float)  # In voxels.
    grid.affine[:3, 3] -= grid.affine[:3, :3] @ np.nan_to_num(origin, posinf=0, neginf=0)
    return grid


def _ome_geometry(tiff: TiffFile, number: int) -> Metadata:
    root = ome.parse(tiff.ome_metadata or "")
    images = [] if root is None else ome.images_in(root)
    if number >= len(images):
        return Metadata()
    sizes, units = zip(*(ome.physical_size(images[number], axis) for axis in "XYZ"), strict=True)
    if not all(units):
        return Metadata(affine=upright_grid(sizes).affine)
    return upright_grid([size * unit if size else None for size, unit in zip(sizes, units, strict=True)])


class _Unit(NamedTuple):
    imagej: str
    ome: str
    millimetres: float


_UNITS = (_Unit("mm", "mm", 1.0), _Unit("um", "µm", 1e-3), _Unit("nm", "nm", 1e-6))


def save_volume(output: Output) -> list[str]:
    """Save a stack in ImageJ's flavour where that holds the type and size, and in OME's otherwise."""
    volume = output.header
    big = needs_bigtiff(math.prod(volume.shape) * output.dtype.itemsize, volume.shape[0])
    # tifffile drops a last axis of 1 from ImageJ's flavour.
    is_ome = big or output.dtype.name not in _IMAGEJ_TYPES or ".ome." in output.name or volume.shape[2] == 1
    finest = min(volume.spacing) if volume.calibrated else 1.0
    unit = next((unit for unit in _UNITS if finest >= unit.millimetres / 100), _UNITS[-1])
    steps = [step / unit.millimetres for step in volume.spacing[::-1]]
    if not all(1 / _MOST_STEP < step < _MOST_STEP for step in steps[:2]):
        size = " × ".join(f"{step:.3g}" for step in volume.spacing[::-1])
        raise InputError(f"{volume.name}: TIFF cannot hold voxels of {size} mm; write .nrrd")
    metadata: dict[str, object] = {"axes": "ZYX"}
    kept = upright_affine(volume.spacing)
    if not is_ome:
        origin = -volume.affine[:3, 3] / volume.spacing[::-1]
        metadata["spacing"] = steps[2]
        if volume.calibrated:
            metadata["unit"] = unit.imagej
        if volume.calibrated and same_grid(kept[:3, :3], volume.affine[:3, :3]):
            metadata |= {f"{axis}origin": float(at) for axis, at in zip("xyz", origin, strict=True) if at}
            kept[:3, 3] = volume.affine[:3, 3]
    elif volume.calibrated or not np.allclose(steps, 1):
        for axis, step in zip("XYZ", steps, strict=True):
            metadata[f"PhysicalSize{axis}"] = step
            metadata[f"PhysicalSize{axis}Unit"] = unit.ome if volume.calibrated else "pixel"
    with (
        open_output(output.paths[0]) as file,
        tifffile.TiffWriter(file, bigtiff=big, byteorder="<", imagej=not is_ome, ome=is_ome) as tiff,
    ):
        tiff.write(
            (plane for slab in output.slabs for plane in slab),
            shape=volume.shape,
            dtype=output.dtype,
            photometric="minisblack",
            resolution=(1 / steps[0], 1 / steps[1]),
            resolutionunit="none",
            metadata=metadata,
            software="Echolume",
            extratags=[(METADATA_TAG, "s", 0, to_json(volume, output.record), True)],
        )
    if same_grid(kept, volume.affine):
        return []
    return [json_only_notice("TIFF", "this grid's position and direction")]
