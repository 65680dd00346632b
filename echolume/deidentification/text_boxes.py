"""From the network's scores to boxes round lines of text."""

import numpy as np

from echolume.deidentification.network import CELL, Scores, scores_of
from echolume.tissue.morphology import components_of, connected_to, dilated, eroded

POSSIBLE = 0.3  # A line that has been found goes on through cells of this score.
_FEWEST_CELLS = 3
_SMALLEST_SIDE = 140  # Text large enough to need more shrinking would fill the picture.
_USUAL_SIDE = 350
_SMALL_FRAME = 400  # A frame this small has been shrunk, and its text with it.
_DOUBT = 4  # Scores of a shrunk picture are raised to this power, since its speckle is sharper.
_LONGEST_EXTENSION = 6  # Cells.


def scores_at_all_sizes(pixels: np.ndarray, frame_shape: tuple[int, ...]) -> Scores:
    """Score a picture, and its half and quarter, in which large text has the size that the network knows.

    The picture may be a part of the frame. In a small frame, tiny text is looked for too.
    """
    from PIL import Image

    text, echo = scores_of(pixels)
    picture = Image.fromarray(pixels)
    if max(frame_shape[:2]) < _SMALL_FRAME:
        size = (2 * CELL * text.shape[1], 2 * CELL * len(text))
        larger = picture.resize((2 * picture.width, 2 * picture.height), Image.Resampling.BICUBIC)
        fine = scores_of(np.asarray(larger.crop((0, 0, *size)))).text
        np.maximum(text, fine.reshape(len(text), 2, -1, 2).max(axis=(1, 3)), out=text)
    for factor in (2, 4):
        if min(frame_shape[:2]) >= factor * _SMALLEST_SIDE:
            coarse = scores_of(np.asarray(picture.reduce(factor)))
            # Small text is outlined more closely at its own size.
            found = dilated(text >= 0.5, factor)
            np.maximum(text, enlarged(coarse.text**_DOUBT, factor, text.shape) * ~found, out=text)
            if (
                min(frame_shape[:2]) >= factor * _USUAL_SIDE
            ):  # An enlarged scan is too smooth to look like one.
                np.maximum(
                    echo, enlarged(coarse.echo, factor, echo.shape) * (dilated(text, 2) < 0.1), out=echo
                )
    return Scores(text, echo)


def enlarged(cells: np.ndarray, factor: int, shape: tuple[int, ...]) -> np.ndarray:
    return cells.repeat(factor, 0).repeat(factor, 1)[: shape[0], : shape[1]]


def lines_of_text(scores: np.ndarray, certain: float) -> np.ndarray:
    """The cells of the lines in which a few cells score at least `certain`."""
    from scipy import ndimage

    seeds = scores >= certain
    if np.count_nonzero(seeds) < _FEWEST_CELLS:
        return np.zeros_like(seeds)
    possible = scores >= POSSIBLE
    lines, count = ndimage.label(ndimage.maximum_filter1d(possible, 5, axis=1))  # Across spaces.
    return (np.bincount(lines[seeds], minlength=count + 1) >= _FEWEST_CELLS)[lines] & possible


def boxes_round(cells: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The pixels of boxes round these lines, with room for accents, halos and a faint last letter."""
    from scipy import ndimage

    boxes = np.zeros_like(cells)
    for (rows, columns), piece in components_of(ndimage.maximum_filter1d(cells, 3, axis=1)):
        # Lines that touch keep their own lengths, since one box round them all might cut into the scan.
        spread = ndimage.maximum_filter1d(piece, 7, axis=0)
        extension = min(len(piece) // 2, _LONGEST_EXTENSION)
        lefts = np.maximum(columns.start + spread.argmax(axis=1) - extension, 0)
        rights = columns.stop - spread[:, ::-1].argmax(axis=1) + extension
        for row, left, right in zip(range(rows.start, rows.stop), lefts, rights, strict=True):
            boxes[row, left:right] = True
    return dilated(enlarged(boxes, CELL, shape), CELL)


def boxes_over(area: np.ndarray, lines: np.ndarray, echoes: np.ndarray) -> np.ndarray:
    """The pixels of the boxes round `lines`, but the box of a label beside the scan takes no echoes."""
    within = connected_to(lines, eroded(area, CELL + 1))
    over = boxes_round(within[::CELL, ::CELL], area.shape)
    return over | boxes_round(lines[::CELL, ::CELL], area.shape) & (~echoes | dilated(lines, 1))
