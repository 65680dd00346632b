"""The values of a DICOM series, a plane at a time."""

import contextlib
import functools
import math
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from echolume.formats.clip import errors_prefixed
from echolume.formats.dicom.colour import Presentation
from echolume.formats.dicom.frames import open_pixels
from echolume.formats.dicom.pixels import find_pixels, read_at
from echolume.formats.dicom.reader import read_image_header
from echolume.formats.luma import to_grey
from echolume.formats.streams import Bare
from echolume.formats.volume import Box
from echolume.formats.volumes.dicom_grid import Grid
from echolume.formats.volumes.dicom_planes import Plane
from echolume.formats.volumes.parallel import in_order
from echolume.formats.volumes.stored import Selection, rescaled

_Job = tuple[Plane, Callable[[], np.ndarray]]


def series_parts(
    planes: list[Plane], grid: Grid, dtype: np.dtype, box: Box
) -> Iterator[tuple[Selection, np.ndarray]]:
    """`dtype` holds the planes' real values, before any are blended."""
    sources = grid.sources[box[0]].tolist()
    numbers = sorted({bound(source) for source in sources for bound in (math.floor, math.ceil)})
    needed = [planes[number] for number in numbers]

    def values_of(job: _Job) -> np.ndarray:
        plane, read = job
        with _blamed(plane):
            return rescaled(read().reshape(plane.shape)[box[1:]], plane.rescale, dtype)

    with contextlib.ExitStack() as stack:
        jobs = _jobs(needed, stack.enter_context(contextlib.ExitStack()))
        all_bare = all(plane.bare_at for plane in needed)
        decoded = map(values_of, jobs) if all_bare else stack.enter_context(in_order(values_of, jobs))
        coming, held = zip(numbers, decoded, strict=True), dict[int, np.ndarray]()
        for k, source in enumerate(sources):
            below, above, weight = math.floor(source), math.ceil(source), source % 1
            while above not in held:
                held = {number: values for number, values in held.items() if number >= below}
                held.update([next(coming)])
            values = held[below] * (1 - weight) + held[above] * weight if weight else held[below]
            yield (slice(k, k + 1),), values


def _blamed(plane: Plane) -> contextlib.AbstractContextManager[None]:
    return errors_prefixed(plane.path.name if plane.frames == 1 else f"frame {plane.frame + 1}")


def _jobs(planes: list[Plane], opened: contextlib.ExitStack) -> Iterator[_Job]:
    decoder = functools.lru_cache(16)(functools.partial(_decoder, opened))
    for plane in planes:
        if plane.bare_at:
            yield plane, functools.partial(_read_bare, plane, plane.bare_at)
            continue
        with _blamed(plane):
            decode = decoder(plane.path, plane.colour)
        yield plane, functools.partial(decode, plane.frame)


def _decoder(opened: contextlib.ExitStack, path: Path, colour: bool) -> Callable[[int], np.ndarray]:
    header, element, count = read_image_header(path)
    frames = open_pixels(path, header, element, count)
    if frames.keyframes:  # Only a video holds anything open.
        opened.callback(frames.close)
    if not colour:
        return lambda frame: frames.decode(frame)[0]
    presentation = Presentation(header)
    return lambda frame: to_grey(presentation.apply(*frames.decode(frame)))


def _read_bare(plane: Plane, element: int) -> np.ndarray:
    """Spares parsing the header a second time."""
    with plane.path.open("rb") as file:
        start = find_pixels(read_at(file, element, 12), element).start
    size = math.prod(plane.shape) * plane.dtype.itemsize
    data = Bare(plane.path, start + plane.frame * size, size).read(0, size)
    values, unused = np.frombuffer(data, plane.dtype.newbyteorder("<")), 8 * plane.dtype.itemsize - plane.bits
    return values << unused >> unused if unused else values  # The spare bits may hold an overlay.
