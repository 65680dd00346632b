"""One pass over every frame of a clip, which gathers what blanking needs in the memory of a few frames."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from echolume.deidentification.network import CELL
from echolume.deidentification.text_boxes import (
    POSSIBLE,
    boxes_round,
    enlarged,
    lines_of_text,
    scores_at_all_sizes,
)
from echolume.deidentification.traces import find_traces
from echolume.formats import Clip
from echolume.formats.memory import check_fits
from echolume.tissue.analysis import analysed_indices
from echolume.tissue.levels import distance, levels_of
from echolume.tissue.morphology import dilated

# The scores that make text certain. One frame among many has more chances to be wrong, so it needs more.
_CERTAIN_THROUGHOUT = 0.7
_CERTAIN_ONCE = 0.92
_CLEAR_ECHO = 0.75
_UNCHANGED = 8  # Levels.
_ALIGNMENT = 4 * CELL
_CONTEXT = 3 * _ALIGNMENT
_BYTES_PER_PIXEL = 100
_LIT = 32
_BRIGHT = 96
_LEVEL = 3
_LEAST_INK = 8


class FrameContent(NamedTuple):
    """The lit cells of one frame, apart from text: clear echoes, other detail, and bright, level parts."""

    frame: int
    echoes: np.ndarray
    odd: np.ndarray
    level: np.ndarray


@dataclass(frozen=True, eq=False)
class ClipContent:
    """What the frames hold. Each array has a value for each pixel.

    Attributes
    ----------
    greys : the grey levels of a few frames.
    brightest : the highest grey level in any frame.
    lines, traces : true where any frame has a line of text, or a trace.
    text : boxes round the lines.
    likely : true where a line is more likely text than not, which includes lines that are not certain.
    doubtful : true near anything that might be text.
    echo : the network's highest score for echoes, in any frame.
    oddest : the content of the frame that has the most that is odd.
    """

    greys: list[np.ndarray]
    brightest: np.ndarray
    lines: np.ndarray
    traces: np.ndarray
    text: np.ndarray
    likely: np.ndarray
    doubtful: np.ndarray
    echo: np.ndarray
    oddest: FrameContent


class _Scorer:
    """Scores one frame after another, leaving out the border that has not changed."""

    def __init__(self, first: np.ndarray) -> None:
        self._seen = first.copy()
        self.scores = scores_at_all_sizes(first, first.shape)

    def update(self, pixels: np.ndarray) -> None:
        changed = (distance(pixels, self._seen) > _UNCHANGED).reshape(len(pixels), -1)
        rows = np.flatnonzero(changed.any(axis=1))
        if not len(rows):
            return
        columns = np.flatnonzero(changed.any(axis=0).reshape(pixels.shape[1], -1).any(axis=1))
        scored = tuple(_span(places, _CONTEXT) for places in (rows, columns))
        used = tuple(_span(places, _ALIGNMENT) for places in (rows, columns))
        self._seen[used] = pixels[used]
        for scores, part in zip(self.scores, scores_at_all_sizes(pixels[scored], pixels.shape), strict=True):
            fresh = np.zeros_like(scores)
            fresh[_cells(scored)] = part
            scores[_cells(used)] = fresh[_cells(used)]


def _span(places: np.ndarray, margin: int) -> slice:
    start = max(places[0] - margin, 0) // _ALIGNMENT
    stop = (places[-1] + margin) // _ALIGNMENT + 1
    return slice(start * _ALIGNMENT, stop * _ALIGNMENT)


def _cells(spans: tuple[slice, ...]) -> tuple[slice, ...]:
    return tuple(slice(span.start // CELL, span.stop // CELL) for span in spans)


def _contrast(levels: np.ndarray) -> np.ndarray:
    """The span of the levels around each cell."""
    lightest = dilated(levels, 3)[::CELL, ::CELL]
    darkest = 255 - dilated(255 - levels, 3)[::CELL, ::CELL]
    return lightest - darkest


def _content(frame: int, grey: np.ndarray, contrast: np.ndarray, echo: np.ndarray) -> FrameContent:
    detail = (grey >= _LIT) & (contrast > _LEVEL)
    clear = echo >= _CLEAR_ECHO
    return FrameContent(frame, detail & clear, detail & ~clear, (grey >= _BRIGHT) & ~detail & ~clear)


def examine_clip(clip: Clip, progress: Callable[[int, int], object]) -> ClipContent:
    shape = clip.shape[:2]
    check_fits(_BYTES_PER_PIXEL * shape[0] * shape[1], "the search for text")
    sampled = analysed_indices(len(clip), shape)
    greys = []
    brightest = np.zeros(shape, np.uint8)
    traces = np.zeros(shape, bool)
    lines = np.zeros_like(traces[::CELL, ::CELL])
    text_total = np.zeros(lines.shape)
    best_echo = np.zeros(lines.shape, np.float32)
    oddest = FrameContent(0, lines, lines, lines)
    for index in range(len(clip)):
        progress(index, len(clip))
        grey, colour = levels_of(np.atleast_3d(clip[index]), clip.value_range)
        pixels = grey if colour is None else colour
        if index == 0:
            scorer = _Scorer(pixels)
        scorer.update(pixels)
        text, echo = scorer.scores
        strongest = grey if colour is None else functools.reduce(np.maximum, colour.transpose(2, 0, 1))
        drawn = find_traces(strongest)
        contrast = _contrast(grey)
        text = text * (dilated(np.maximum(contrast, _contrast(strongest)), 1) >= _LEAST_INK)
        text *= ~drawn.explain(text >= POSSIBLE)
        found = lines_of_text(text, _CERTAIN_ONCE)
        lines = lines | found
        traces |= drawn.pixels
        text_total += text
        np.maximum(best_echo, echo, out=best_echo)
        np.maximum(brightest, grey, out=brightest)
        content = _content(index, grey[::CELL, ::CELL] * ~dilated(found, 1), contrast, echo)
        oddest = max(content, oddest, key=lambda content: content.odd.sum())
        if index in sampled:
            greys.append(grey)
    progress(len(clip), len(clip))
    usual = text_total / len(clip)
    lines |= lines_of_text(usual, _CERTAIN_THROUGHOUT)
    return ClipContent(
        greys=greys,
        brightest=brightest,
        lines=enlarged(lines, CELL, shape),
        traces=traces,
        text=boxes_round(lines, shape),
        likely=enlarged(lines_of_text(usual, 0.5), CELL, shape),
        doubtful=enlarged(dilated(usual >= POSSIBLE, 2), CELL, shape),
        echo=enlarged(best_echo, CELL, shape),
        oddest=oddest,
    )
