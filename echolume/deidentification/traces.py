"""Finding ECG and other traces, which are kept although they lie outside the scan."""

import numpy as np

from echolume.tissue.morphology import dilated

_CONTRAST = 32
_SHORTEST = 1 / 12  # Of the frame's width.
_SHORTEST_PIECE = 12  # Pixels.
_SINGLE = 0.8  # The share of its columns that a trace crosses once. Letters cross most of theirs twice.
_LEAST_SWING = 4  # Pixels.


def find_traces(brightness: np.ndarray, text: np.ndarray) -> np.ndarray:
    """The pixels of long, thin, bright lines that have one height in each column, and are not straight."""
    from scipy import ndimage

    height, width = brightness.shape
    reach = max(3, round(height / 200))
    lit = (brightness - _without_lines(brightness, reach) >= _CONTRAST) & ~text
    pieces, _ = ndimage.label(lit, np.ones((3, 3)))
    traces = np.zeros_like(lit)
    short = []
    for number, box in enumerate(ndimage.find_objects(pieces), 1):
        length = box[1].stop - box[1].start
        if length < _SHORTEST_PIECE or box[0].stop - box[0].start > height / 3:
            continue
        piece = pieces[box] == number
        crossings = piece[0] + np.count_nonzero(piece[1:] > piece[:-1], axis=0)
        if np.mean(crossings == 1) < _SINGLE:
            continue
        middles = np.arange(len(piece)) @ piece / piece.sum(axis=0)
        if length >= _SHORTEST * width and np.ptp(middles) >= _LEAST_SWING:
            traces[box] |= piece
        else:
            short.append((box, piece))
    # A sweep leaves a gap in the trace, and compression may leave more.
    beside = ndimage.maximum_filter1d(traces, width // 8 + 1, axis=1) if traces.any() else traces
    for box, piece in short:
        if (beside[box] & piece).any():
            traces[box] |= piece
    return traces


def _without_lines(levels: np.ndarray, reach: int) -> np.ndarray:
    """The picture without its bright parts that are narrower than 2 × `reach` + 1."""
    return dilated(255 - dilated(255 - levels, reach), reach)
