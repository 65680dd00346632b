"""DICOM volumes: a series of files, or the frames of one."""

import contextlib
import functools
import math
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np

from echolume.errors import InputError
from echolume.formats.dicom.colour import Presentation
from echolume.formats.dicom.elements import TISSUE
from echolume.formats.dicom.pixels import find_pixels
from echolume.formats.dicom.reader import open_pixels, read_image_header
from echolume.formats.file_errors import counted, errors_prefixed
from echolume.formats.listing import dicom_files, is_dicomdir
from echolume.formats.luma import to_grey
from echolume.formats.parsers.stored_array import NO_RESCALE, Selection, real_type, rescaled
from echolume.formats.streams import RawStream, read_at
from echolume.formats.volume import VolumeHeader, spans_space
from echolume.formats.volumes.dicom_planes import Plane, read_planes
from echolume.formats.volumes.dicom_series import Grid, Series, grid_for, group_into_series
from echolume.formats.volumes.parallel import map_in_threads
from echolume.formats.volumes.stored import COLOUR_NOTICE, NotAVolume, StoredVolume, check_index

_Job = tuple[Plane, Callable[[], np.ndarray]]
_MIXED_SCALES = "Its frames differ in pixel size. Each size is a volume of its own."
_MIXED_STUDIES = "The folder holds different patients or studies. No volume mixes them."


def series_parts(
    planes: list[Plane], grid: Grid, dtype: np.dtype, box: Selection
) -> Iterator[tuple[Selection, np.ndarray]]:
    """Yield a box of the grid, a plane at a time. `dtype` holds the real values before any blending."""
    sources = grid.sources[box[0]].tolist()
    numbers = sorted({bound(source) for source in sources for bound in (math.floor, math.ceil)})
    needed = [planes[number] for number in numbers]

    def values_of(job: _Job) -> np.ndarray:
        plane, read = job
        with _errors_named_for(plane):
            return rescaled(read().reshape(plane.shape)[box[1:]], plane.rescale, dtype)

    with contextlib.ExitStack() as stack:
        jobs = _jobs(needed, stack.enter_context(contextlib.ExitStack()))
        all_raw = all(plane.raw_offset for plane in needed)
        decoded = map(values_of, jobs) if all_raw else stack.enter_context(map_in_threads(values_of, jobs))
        upcoming = zip(numbers, decoded, strict=True)
        held: dict[int, np.ndarray] = {}
        for k, source in enumerate(sources):
            below = math.floor(source)
            above = math.ceil(source)
            weight = source % 1
            while above not in held:
                held = {number: values for number, values in held.items() if number >= below}
                held.update([next(upcoming)])
            values = held[below] * (1 - weight) + held[above] * weight if weight else held[below]
            yield (slice(k, k + 1),), values


def _errors_named_for(plane: Plane) -> contextlib.AbstractContextManager[None]:
    return errors_prefixed(plane.path.name if plane.frames == 1 else f"frame {plane.frame + 1}")


def _jobs(planes: list[Plane], opened: contextlib.ExitStack) -> Iterator[_Job]:
    decoder = functools.lru_cache(16)(functools.partial(_decoder, opened))
    for plane in planes:
        if plane.raw_offset:
            yield plane, functools.partial(_read_raw, plane, plane.raw_offset)
            continue
        with _errors_named_for(plane):
            decode = decoder(plane.path, plane.colour)
        yield plane, functools.partial(decode, plane.frame)


def _decoder(opened: contextlib.ExitStack, path: Path, colour: bool) -> Callable[[int], np.ndarray]:
    frames = open_pixels(path, *read_image_header(path))
    if frames.keyframes:  # Only a video holds anything open.
        opened.callback(frames.close)
    if not colour:
        return lambda frame: frames.decode(frame)[0]
    presentation = Presentation(frames.header)
    return lambda frame: to_grey(presentation.apply(*frames.decode(frame)))


def _read_raw(plane: Plane, element: int) -> np.ndarray:
    """Read a plane's uncompressed values without parsing the header a second time."""
    with plane.path.open("rb") as file:
        start = find_pixels(read_at(file, element, 12), element).start
    size = math.prod(plane.shape) * plane.dtype.itemsize
    data = RawStream(plane.path, start + plane.frame * size, size).read(0, size)
    values = np.frombuffer(data, plane.dtype.newbyteorder("<"))
    unused = 8 * plane.dtype.itemsize - plane.bits
    return values << unused >> unused if unused else values  # The spare bits may hold an overlay.


def open_stored(path: Path, index: int) -> StoredVolume:
    """Open a file's volume. A single slice opens its whole folder, with its own volume first."""
    if is_dicomdir(path):
        return open_files(dicom_files(path.parent, deep=True), index, path.parent)
    own = read_planes(path)
    if len(own) > 1:
        volumes = group_into_series(own)
        scales = {tuple(np.round(series.planes[0].spacing or (), 6)) for series in volumes}
        return _open(volumes, index, path.name, [_MIXED_SCALES] if len(scales) > 1 else [], ())
    if own[0].position is None and own[0].modality == "US":
        raise NotAVolume
    beside = (file for file in dicom_files(path.parent, deep=False) if file != path)
    return open_files(beside, index, path.parent, own[0])


def open_files(files: Iterable[Path], index: int, folder: Path, opened: Plane | None = None) -> StoredVolume:
    planes = []
    failures = []
    seen = []
    for file in files:
        seen.append(file)
        try:
            with errors_prefixed(file.name):
                planes += read_planes(file)
        except InputError as error:
            failures.append(error)
    if opened:  # It goes last, because the last of several copies is kept.
        planes.append(opened)
    if not planes:
        raise failures[0] if failures else InputError("the folder holds no DICOM images")
    found = group_into_series(planes)
    volumes = [series for series in found if len(series.planes) > 1 and not series.is_localiser] or found
    if own := [series for series in found if any(plane is opened for plane in series.planes)]:
        volumes = own + [series for series in volumes if series is not own[0] and len(series.planes) > 1]
    notices = [_MIXED_STUDIES] if len({plane.study for plane in planes}) > 1 else []
    if others := sum(len(series.planes) for series in found) - sum(len(series.planes) for series in volumes):
        notices.append(f"Left out as localisers or single pictures: {counted(others, 'image')}.")
    if failures:
        damaged = counted(len(failures), "DICOM file")
        notices.append(f"Left out as damaged, or as holding no image: {damaged}.")
    return _open(volumes, index, folder.name, notices, tuple(seen))


def _open(
    volumes: list[Series], index: int, name: str, notices: list[str], files: tuple[Path, ...]
) -> StoredVolume:
    check_index(index, len(volumes))
    series = volumes[index]
    planes = series.planes
    first = planes[0]
    if len(planes) == 1 and first.position is None:
        raise NotAVolume
    grid = grid_for(series)
    if not spans_space(grid.affine):
        raise InputError("its slices' positions and directions do not make a volume")
    rescales = sorted({plane.rescale for plane in planes})
    kinds = {(plane.dtype, plane.bits) for plane in planes}
    dtype = np.result_type(*(real_type(stored, rescales, bits) for stored, bits in kinds))
    uniform = len(rescales) == 1 and len({stored for stored, _ in kinds}) == 1
    of_files = dict.fromkeys(notice for plane in planes for notice in plane.notices)
    notices = [*grid.notices, *of_files, *notices]
    if first.colour:
        notices.append(COLOUR_NOTICE)
    if first.data_type not in ("", TISSUE):
        notices.append(f"This is {first.data_type}, in stored values and not in real units.")
    if series.repeats:
        notices.append(f"Left out as duplicates: {counted(series.repeats, 'slice')}.")
    if "MOSAIC" in first.image_type:
        notices.append("These are mosaics of slices, which are not unpacked; convert them to NIfTI first.")
    header = VolumeHeader(
        name=name,
        shape=(len(grid.sources), *first.shape),
        dtype=np.promote_types(dtype, np.float32) if grid.blends else dtype,
        affine=grid.affine,
        calibrated=first.spacing is not None,
        oriented=first.oriented and series.placed,
        stored_dtype=first.dtype if uniform else dtype,
        rescale=rescales[0] if uniform else NO_RESCALE,
        modality=first.modality if first.modality in ("CT", "MR", "US") else "",
        choices=tuple(volume.label for volume in volumes) if len(volumes) > 1 else (),
        notices=tuple(notices),
        files=files,
    )
    return StoredVolume(header, functools.partial(series_parts, planes, grid, dtype))
