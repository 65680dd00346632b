"""Finding ECG and other traces, which are kept although they lie outside the scan."""

from typing import NamedTuple

import numpy as np

from echolume.deidentification.network import CELL
from echolume.tissue.morphology import cell_sums, dilated, labelled

_CONTRAST = 32
_SHORTEST = 1 / 8  # Of the frame's width.
_SHORTEST_PIECE = 12  # Pixels.
_SINGLE = 0.8  # The share of its columns that a trace crosses once. Letters cross most of theirs twice.
_LEAST_SWING = 4  # Pixels.
_MOST_OTHER_INK = 0.25  # For each pixel of plain trace.


class Traces(NamedTuple):
    """Masks: the traces; the parts of long ones that are a single line; all other thin, bright strokes."""

    pixels: np.ndarray
    plain: np.ndarray
    other: np.ndarray

    def explain(self, cells: np.ndarray) -> np.ndarray:
        """The groups of these cells that hold a trace and little else. Its peaks look like letters."""
        if not self.plain.any() or not cells.any():
            return np.zeros_like(cells)
        groups = labelled(cells)
        whole = groups[: len(self.plain) // CELL, : self.plain.shape[1] // CELL].ravel()
        plain, other = (
            np.bincount(whole, cell_sums(part, CELL).ravel(), groups.max() + 1)
            for part in (self.plain, self.other)
        )
        return (other < _MOST_OTHER_INK * plain)[groups] & cells


def find_traces(brightness: np.ndarray) -> Traces:
    """Find long, thin, bright lines that have one height in each column, and are not straight."""
    from scipy import ndimage

    height, width = brightness.shape
    reach = max(3, round(height / 200))
    lit = brightness - dilated(255 - dilated(255 - brightness, reach), reach) >= _CONTRAST
    pieces, _ = ndimage.label(lit, np.ones((3, 3)))
    traces = np.zeros_like(lit)
    plain = np.zeros_like(lit)
    short = []
    for number, box in enumerate(ndimage.find_objects(pieces), 1):
        length = box[1].stop - box[1].start
        if length < _SHORTEST_PIECE or box[0].stop - box[0].start > height / 3:
            continue
        piece = pieces[box] == number
        single = piece[0] + np.count_nonzero(piece[1:] > piece[:-1], axis=0) == 1
        if np.mean(single) < _SINGLE:
            continue
        if length < _SHORTEST * width:
            short.append((box, piece))
        elif np.ptp(np.arange(len(piece)) @ piece / piece.sum(axis=0)) >= _LEAST_SWING:
            traces[box] |= piece
            plain[box] |= piece & single
    # A sweep leaves a gap in the trace, and compression may leave more.
    beside = ndimage.maximum_filter1d(traces, width // 8 + 1, axis=1) if traces.any() else traces
    for box, piece in short:
        if (beside[box] & piece).any():
            traces[box] |= piece
    return Traces(traces, plain, lit & ~plain)
