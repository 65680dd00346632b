"""Filtering one clip into one output. Decoding, filtering and writing each have a thread."""

import collections
import contextlib
import itertools
import math
import operator
import threading
from collections.abc import Callable, Generator, Iterable, Iterator, Set
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from echolume.batch.deidentified import Prepared, prepared
from echolume.batch.recipe import Recipe
from echolume.compiling import inherit_cancellation
from echolume.errors import Cancelled, InputError
from echolume.formats import Clip
from echolume.formats.clip import ClipSlice
from echolume.formats.clip_output import Excerpt
from echolume.formats.clips.writing import FORMATS, format_of, output_paths, write_frames
from echolume.formats.rf_evidence import RAW_ADVICE
from echolume.formats.tracking import Tracking
from echolume.speckle.despeckler import Despeckler
from echolume.speckle.engine import REMEMBERED_FRAMES
from echolume.tissue.analysis import TissueAnalysis, analyse_clip
from echolume.tissue.scan_region import OUTSIDE

Frames = Generator[np.ndarray, None, None]
_QUEUE_FRAMES = 4
_QUEUE_BYTES = 32 << 20
Identity = tuple[int, int]  # A file's device and inode.


@contextlib.contextmanager
def prefetched(frames: Frames, name: str, depth: int) -> Iterator[Frames]:
    """Produce frames on another thread, at most `depth` ahead of the consumer.

    An error is raised in place of the frame that failed. Leaving the block joins the thread.
    """
    with ThreadPoolExecutor(1, f"echolume-{name}", inherit_cancellation()) as thread:
        pending = collections.deque(thread.submit(next, frames, None) for _ in range(depth))

        def in_order() -> Frames:
            while (frame := pending.popleft().result()) is not None:
                pending.append(thread.submit(next, frames, None))
                yield frame

        try:
            yield in_order()
        finally:
            for future in pending:
                future.cancel()
            thread.submit(frames.close)


class Saved(NamedTuple):
    """The files that were written, and notices on anything that could not be carried over."""

    paths: list[Path]
    notices: list[str]


@dataclass(frozen=True)
class JobControl:
    """Progress and cancellation. `progress` gets the frames written and their total, on the writer thread."""

    progress: Callable[[int, int], object] = lambda done, total: None
    cancel: threading.Event = field(default_factory=threading.Event)

    def check(self) -> None:
        if self.cancel.is_set():
            raise Cancelled("it was cancelled")


@dataclass(frozen=True)
class BatchContext:
    """What an export needs to know about its batch. It holds `turn` while it is filtering."""

    batch: str = ""  # Empty unless the output is a folder, where a file's name comes from its input.
    fingerprint: str = ""
    inputs: Set[Identity] = frozenset()
    turn: contextlib.AbstractContextManager[object] = field(default_factory=contextlib.nullcontext)


_NO_BATCH = BatchContext()


def export(
    clip: Clip,
    target: Path,
    recipe: Recipe,
    control: JobControl,
    *,
    frame: int | None = None,
    context: BatchContext = _NO_BATCH,
) -> Saved:
    """Write every frame, or one. The target's extension decides the format."""
    indices = _indices(clip, frame)
    tracking = _tracking_of(clip, indices, anonymous=recipe.key is not None)
    if isinstance(clip, ClipSlice):
        indices = clip.indices[indices.start : indices.stop]
        clip = _whole_of(clip)
    paths = output_paths(target, len(indices))
    check_not_inputs(paths, clip, context.inputs)
    value_range = recipe.settings.value_range or clip.value_range
    analysis = analyse_clip(clip, value_range, recipe.settings.mask) if recipe.crop else None
    box = (scan_box(analysis) if analysis else None) or (0, 0, clip.shape[1] - 1, clip.shape[0] - 1)
    excerpt = Excerpt(clip, indices, box, value_range, context.batch, recipe.compress, tracking=tracking)
    lost = _check_tracking(excerpt, target)
    as_dicom = format_of(target) is FORMATS["dicom"]
    with _advising_on_lines(clip), prepared(excerpt, recipe, control.check, as_dicom=as_dicom) as work:
        notices = _write(work, target, recipe, control, context, analysis)
    return Saved(paths, [*clip.notices, *work.notices, *notices, *lost])


@contextlib.contextmanager
def _advising_on_lines(clip: Clip) -> Iterator[None]:
    """Few formats can hold RF, and a refusal would hide the notice that it is not a picture."""
    try:
        yield
    except InputError as error:
        if any(RAW_ADVICE in notice for notice in clip.notices):
            raise type(error)(f"{error}; but it seems to hold raw lines, so {RAW_ADVICE}") from None
        raise


def _whole_of(part: ClipSlice) -> Clip:
    """Return all the frames, with the slice's scale. A DICOM output refers to its source's by number."""
    whole = part.whole[:]
    whole.path = part.whole.path
    whole.spacing = part.spacing
    whole.aspect = part.aspect
    whole.notices = part.notices
    return whole


def _tracking_of(clip: Clip, indices: range, *, anonymous: bool) -> Tracking | None:
    tracking = clip.tracking
    if clip.poses is not None and not (tracking and tracking.reference):
        tracking = Tracking.from_poses(clip.poses)
    if tracking is None:
        return None
    tracking = tracking.self_contained()[indices.start : indices.stop]
    return tracking.only_statuses() if anonymous else tracking


def _check_tracking(excerpt: Excerpt, target: Path) -> list[str]:
    """Raise if the output would have wrong poses. Return a notice if it will have none."""
    file_format = format_of(target)
    if not (excerpt.tracking and excerpt.tracking.is_tracked):
        return []
    if not file_format.holds_tracking:
        return [f"{file_format.label} cannot hold the poses, so they are lost; .igs.mha and .seq.nrrd can."]
    if excerpt.is_cropped:
        raise InputError(
            f"{target}: a tracked sequence cannot be cropped, because the probe's calibration is for "
            "the whole frame; save it without cropping"
        )
    return []


def _write(
    work: Prepared,
    target: Path,
    recipe: Recipe,
    control: JobControl,
    context: BatchContext,
    analysis: TissueAnalysis | None,
) -> list[str]:
    excerpt = work.excerpt
    clip = excerpt.source
    indices = excerpt.indices
    depth = max(1, min(_QUEUE_FRAMES, _QUEUE_BYTES // (math.prod(clip.shape) * clip.dtype.itemsize)))
    earlier = range(indices.start)[-REMEMBERED_FRAMES:]  # For persistence.
    lead_in = earlier if recipe.filtered and (indices.step == 1 or len(indices) == 1) else range(0)

    def filtered() -> Frames:
        # Text is blanked before filtering too, or the filter could spread it beyond the blanked pixels.
        decoded = (work.blank(clip[index]) for index in itertools.chain(lead_in, indices))
        with prefetched(decoded, "decode", depth) as frames, context.turn:
            control.check()
            results: Iterable[np.ndarray] = frames
            if recipe.filtered:
                despeckler = Despeckler(recipe.settings, backend=recipe.backend)
                reused = analysis if recipe.settings.needs_analysis else None
                results = map(work.blank, despeckler.filter_clip(clip, frames, found=reused))
            yield from map(excerpt.cut, itertools.islice(results, len(lead_in), None))

    def with_progress(frames: Frames) -> Frames:
        for done, result in enumerate(frames, 1):
            control.progress(done, len(excerpt))
            control.check()
            yield result

    with prefetched(filtered(), "export", depth) as results:
        record = recipe.record(excerpt, context.fingerprint)
        return write_frames(with_progress(results), target, excerpt, record, bool(context.batch))


def identities(paths: Iterable[Path]) -> set[Identity]:
    """Return the identities of the paths that exist. All names and links of a file have the same one."""
    found = set()
    for path in paths:
        with contextlib.suppress(OSError):
            status = path.stat()
            found.add((status.st_dev, status.st_ino))
    return found


def check_not_inputs(paths: list[Path], clip: Clip, others: Set[Identity] = frozenset()) -> None:
    """Raise `InputError` if writing to these paths would change an input."""
    first = paths[0]
    if clip.path and identities([clip.path]) & identities([first.parent]) and clip.path.is_dir():
        raise InputError(f"{first}: it would land among the frames of an input folder; choose another output")
    own = identities(clip.files)
    for path in paths:
        if any(identity in own or identity in others for identity in identities([path])):
            raise InputError(f"{path}: it is an input, and is never written over; choose another output")


def _indices(clip: Clip, frame: int | None) -> range:
    if frame is None:
        return range(len(clip))
    try:
        index = range(len(clip))[operator.index(frame)]
    except (IndexError, TypeError):
        raise InputError(f"{clip.name}: frame must be from 0 to {len(clip) - 1}, not {frame!r}") from None
    return range(index, index + 1)


def scan_box(analysis: TissueAnalysis) -> tuple[int, int, int, int] | None:
    """Return the box around the scan, if there is one."""
    scan = analysis.region.margin != OUTSIDE
    rows, columns = (np.flatnonzero(scan.any(axis=axis)).tolist() for axis in (1, 0))
    return (columns[0], rows[0], columns[-1], rows[-1]) if rows else None
