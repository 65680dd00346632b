"""One pass over every frame of a clip, which gathers what blanking needs in the memory of a few frames."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from echolume.deidentification.network import CELL, Scores
from echolume.deidentification.text_boxes import boxes_round, enlarged, lines_of_text, scores_at_all_sizes
from echolume.deidentification.traces import find_traces
from echolume.formats import Clip
from echolume.tissue.analysis import analysed_indices
from echolume.tissue.levels import distance, levels_of
from echolume.tissue.morphology import dilated

# The scores that make text certain. One frame among many has more chances to be wrong, so it needs more.
_CERTAIN_THROUGHOUT = 0.7
_CERTAIN_ONCE = 0.92
_DOUBTFUL = 0.25
_SMALL_FRAME = 400  # Pixels. A frame this small has been shrunk, and its text with it.
_UNCHANGED = 8  # Levels.
_ALIGNMENT = 4 * CELL
_CONTEXT = 3 * _ALIGNMENT
_LIT = 32


@dataclass(frozen=True, eq=False)
class Survey:
    """What the frames hold. Each array has a value for each pixel.

    Attributes
    ----------
    greys : the grey levels of a few frames.
    brightest : the highest grey level in any frame.
    lines, traces : true where any frame has a line of text, or a trace.
    text : boxes round the lines.
    doubtful : true near anything that might be text.
    echo : the network's highest score for echoes, in any frame.
    odd_frame : the index of the frame with the most that is bright, and neither text nor echoes.
    odd_parts, odd_echoes : those parts of that frame, and its echoes.
    """

    greys: list[np.ndarray]
    brightest: np.ndarray
    lines: np.ndarray
    text: np.ndarray
    doubtful: np.ndarray
    traces: np.ndarray
    echo: np.ndarray
    odd_frame: int
    odd_parts: np.ndarray
    odd_echoes: np.ndarray


class _Scorer:
    """Scores one frame after another, leaving out the border that has not changed."""

    def __init__(self, first: np.ndarray) -> None:
        self._seen = first.copy()
        self._small = max(first.shape[:2]) < _SMALL_FRAME
        self.scores = scores_at_all_sizes(first, self._small)

    def update(self, pixels: np.ndarray) -> None:
        changed = (distance(pixels, self._seen) > _UNCHANGED).reshape(len(pixels), -1)
        rows = np.flatnonzero(changed.any(axis=1))
        if not len(rows):
            return
        columns = np.flatnonzero(changed.any(axis=0).reshape(pixels.shape[1], -1).any(axis=1))
        scored = tuple(_span(places, _CONTEXT) for places in (rows, columns))
        used = tuple(_span(places, _ALIGNMENT) for places in (rows, columns))
        self._seen[used] = pixels[used]
        for scores, part in zip(self.scores, scores_at_all_sizes(pixels[scored], self._small), strict=True):
            fresh = np.zeros_like(scores)
            fresh[_cells(scored)] = part
            scores[_cells(used)] = fresh[_cells(used)]


def _span(places: np.ndarray, margin: int) -> slice:
    start = max(places[0] - margin, 0) // _ALIGNMENT
    stop = (places[-1] + margin) // _ALIGNMENT + 1
    return slice(start * _ALIGNMENT, stop * _ALIGNMENT)


def _cells(spans: tuple[slice, ...]) -> tuple[slice, ...]:
    return tuple(slice(span.start // CELL, span.stop // CELL) for span in spans)


def survey_clip(clip: Clip, progress: Callable[[int, int], object]) -> Survey:
    shape = clip.shape[:2]
    sampled = analysed_indices(len(clip), shape)
    greys = []
    brightest = np.zeros(shape, np.uint8)
    traces = np.zeros(shape, bool)
    lines = np.zeros_like(traces[::CELL, ::CELL])
    totals = Scores(np.zeros(lines.shape), np.zeros(lines.shape, np.float32))
    odd = (-1, 0, lines, lines)
    for index in range(len(clip)):
        progress(index, len(clip))
        grey, colour = levels_of(np.atleast_3d(clip[index]), clip.value_range)
        pixels = grey if colour is None else colour
        if index == 0:
            scorer = _Scorer(pixels)
        scorer.update(pixels)
        text, echo = scorer.scores
        found = lines_of_text(text, _CERTAIN_ONCE)
        lines = lines | found
        np.add(totals.text, text, out=totals.text)
        np.maximum(totals.echo, echo, out=totals.echo)
        np.maximum(brightest, grey, out=brightest)
        strongest = grey if colour is None else np.maximum.reduce([colour[..., n] for n in range(3)])
        traces |= find_traces(strongest, enlarged(found, CELL, shape))
        lit = (grey[::CELL, ::CELL] >= _LIT) & ~dilated(found, 1)
        parts = lit & (echo < 0.5)
        if np.count_nonzero(parts) > odd[0]:
            odd = (int(np.count_nonzero(parts)), index, parts, lit & ~parts)
        if index in sampled:
            greys.append(grey)
    progress(len(clip), len(clip))
    usual = totals.text / len(clip)
    lines |= lines_of_text(usual, _CERTAIN_THROUGHOUT)
    return Survey(
        greys,
        brightest,
        enlarged(lines, CELL, shape),
        boxes_round(lines, shape),
        enlarged(dilated(usual >= _DOUBTFUL, 2), CELL, shape),
        traces,
        enlarged(totals.echo, CELL, shape),
        odd[1],
        enlarged(odd[2], CELL, shape),
        enlarged(odd[3], CELL, shape),
    )
