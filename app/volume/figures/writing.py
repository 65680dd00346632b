"""Finishing a figure with its 3D view, and writing it or a turning movie. This runs off the GUI thread."""

import contextlib
import math
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PySide6.QtGui import QImage, QOffscreenSurface

from echolume.app.threads import Task
from echolume.app.volume.figures.canvas import Canvas
from echolume.app.volume.figures.options import FRAME_RATE, ViewOptions
from echolume.app.volume.figures.scene import Check, Scene, rendering
from echolume.app.volume.slices.model import Comparison
from echolume.app.widgets.screenshot import SOFTWARE, rgb_of, write_picture
from echolume.batch.export import Saved
from echolume.formats import Clip
from echolume.formats.clip_output import Excerpt, Record
from echolume.formats.clips.writing import write_frames
from echolume.volume_view.slices import content_labels


class Figure(NamedTuple):
    options: ViewOptions
    canvas: Canvas
    scene: Scene


def frames(
    figure: Figure, count: int, surface: QOffscreenSurface, check: Check
) -> Generator[np.ndarray, None, None]:
    """Yield a whole turn in RGB, all in one array. The frame after the last would be the first again."""
    pixels = rgb_of(figure.canvas.image)
    if (cell := figure.canvas.cell) is None:
        yield pixels
        return
    size = cell.width(), cell.height()
    annotated = figure.options.annotations
    with rendering(figure.scene, surface, size, figure.canvas.scale, annotated, check) as renderer:
        for number in range(count):
            view = renderer.draw(math.tau * number / count)
            pixels[cell.top() : cell.bottom() + 1, cell.left() : cell.right() + 1] = view
            yield pixels


def preview(figure: Figure, surface: QOffscreenSurface, task: Task) -> QImage:
    (pixels,) = frames(figure, 1, surface, task.check)
    height, width, _ = pixels.shape
    return QImage(pixels.data, width, height, 3 * width, QImage.Format.Format_RGB888).copy()


def write_figure(figure: Figure, surface: QOffscreenSurface, target: Path, task: Task) -> Saved:
    """Write the picture or the movie, whole or not at all."""
    options = figure.options
    count = options.frames
    if not options.is_movie:
        (pixels,) = frames(figure, count, surface, task.check)
        task.check()
        write_picture(pixels, target, _record(figure), tiff=options.format == "tiff")
        return Saved([target], [])

    def reported() -> Iterator[np.ndarray]:
        for done, frame in enumerate(turn, 1):
            task.progress(done, count)
            yield frame

    width, height = options.pixels
    times = np.arange(count) / FRAME_RATE
    movie = Clip(target.name, count, lambda _: np.zeros((height, width, 3), np.uint8), times=times)
    excerpt = Excerpt(movie, range(count), (0, 0, width - 1, height - 1), (0, 255))
    with contextlib.closing(frames(figure, count, surface, task.check)) as turn:  # On the context's thread.
        return Saved([target], write_frames(reported(), target, excerpt, _record(figure)))


def _record(figure: Figure) -> Record:
    """Say whether the volume was processed, as the picture has no caption. Say nothing of its source."""
    scene = figure.scene
    original, processed = content_labels(scene.volume, smoothed=bool(scene.snapshot.step))
    shown = [original if part is Comparison.ORIGINAL else processed for part in scene.comparison.contents]
    summary = f"A volume, drawn by {SOFTWARE}. Shown: {'; '.join(dict.fromkeys(shown)).lower()}."
    if scene.snapshot.step:
        summary += f" It was smoothed to time {scene.snapshot.time:.4g}."
    return Record(SOFTWARE, summary)
