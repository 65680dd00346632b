"""Writing a figure or a movie, one frame at a time."""

import dataclasses
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from echolume.app.ultrasound.figures.painting import paint_figure
from echolume.app.ultrasound.figures.plan import FigurePlan, plan_figure
from echolume.app.ultrasound.figures.source import Progress, Request
from echolume.app.ultrasound.image_view import Tone
from echolume.app.widgets.screenshot import write_picture
from echolume.batch.export import Saved, check_not_inputs
from echolume.batch.recipe import Recipe
from echolume.errors import InputError
from echolume.formats import Clip
from echolume.formats.clip_output import Excerpt, Record
from echolume.formats.clips.reading import reopen
from echolume.formats.clips.writing import write_frames
from echolume.gpu_memory_errors import with_cpu_fallback


def write_figure(request: Request, target: Path, backend: str, progress: Progress) -> Saved:
    """Write a picture of one frame or a movie of several, whole or not at all. `progress` may cancel."""
    source, options, _, indices = request
    check_not_inputs([target], source.clip)
    notices: list[str] = []
    with reopen(source.clip) as own:
        plan = plan_figure(request, own, progress)
        if plan.refusal:
            raise InputError(f"{target.name}: it was not written. {plan.refusal}")
        record = _record(plan, indices)

        def painted(backend: str) -> Iterator[np.ndarray]:
            for done, frame in enumerate(source.frames(own, indices, backend, filtered=plan.filters), 1):
                figure = paint_figure(plan, frame)
                progress(done, len(indices))
                yield figure

        def write(backend: str) -> list[str]:
            if options.is_movie:
                return write_frames(painted(backend), target, _movie_excerpt(plan, indices), record)
            (figure,) = painted(backend)
            write_picture(figure, target, record, tiff=options.format == "tiff", dpi=options.dpi)
            return []

        notices.extend(with_cpu_fallback(write, backend, notices.append))
    return Saved([target], notices)


def _record(plan: FigurePlan, indices: range) -> Record:
    """Say how the figure was made, and nothing of where it came from."""
    source = plan.source
    excerpt = Excerpt(source.clip, indices, plan.layout.box, source.value_range)
    record = Recipe(source.settings, filtered=plan.filters).record(excerpt, "")
    sentences = [record.summary]
    if source.tone != Tone():
        tone = dataclasses.asdict(source.tone)
        sentences.append(f"Shown with {', '.join(f'{name}={value:g}' for name, value in tone.items())}.")
    if plan.blanking is not None:
        sentences.append("Parts of the frame are blanked, to hide text.")
    return dataclasses.replace(record, summary=" ".join(sentences))


def _movie_excerpt(plan: FigurePlan, indices: range) -> Excerpt:
    """Describe the movie to the video writer: the figure's size, with the clip's timing."""
    clip = plan.source.clip
    width = plan.layout.width
    height = plan.layout.height
    movie = Clip(clip.name, len(clip), lambda _: np.zeros((height, width, 3), np.uint8), times=clip.times)
    return Excerpt(movie, indices, (0, 0, width - 1, height - 1), (0, 255))
