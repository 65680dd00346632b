"""Finding grey text, calipers and lines that were drawn over tissue.

Planes have a border of REACH pixels, and `grey` is negative there, outside the scan and under colour.
"""

import numpy as np

from echolume.array_types import ByteArray, IntArray
from echolume.contract.speckle import MaskLimits
from echolume.cpu.certain_ink import WHITE, is_certain
from echolume.cpu.compile import kernel, threaded

REACH = 2  # Of the window that judges a pixel, and of the border that is kept around an overlay.
CELL = 16  # Likely ink counts if there is certain ink in its square of this size, or in one beside it.
_LETTER, _VOTES = 5, 2  # A doubtful part of a letter needs this many pixels of ink, this near.
_LIGHT, _BRIGHT = 150, 176
_HARD, _FLAT = 1, 2


@kernel(inner=True, inline=True)
def _drop(value: int, other: int) -> np.int16:
    """How far a neighbour lies below a value, or 0 if it is outside the scan."""
    return np.int16(value - other) if other >= 0 else np.int16(0)


@kernel(inner=True, inline=True)
def _is_blurred(drop: np.int16, gap: int) -> np.int16:
    return np.int16((drop != 0) & (abs(drop) < gap))


@kernel(inner=True)
def _screen_row(grey: IntArray, y: int, limits: MaskLimits, candidates: ByteArray) -> None:
    """The quick part of the test: a hard edge, or what may be a flat stroke."""
    _, step_y, step_x, ridge_y, ridge_x, _, gap, _ = limits
    higher, above, row, below, lower = grey[y], grey[y + 1], grey[y + 2], grey[y + 3], grey[y + 4]
    for x in range(len(candidates)):
        value = row[x + 2]
        up, down = _drop(value, above[x + 2]), _drop(value, below[x + 2])
        left, right = _drop(value, row[x + 1]), _drop(value, row[x + 3])
        hard = (max(up, down) >= step_y) | (max(left, right) >= step_x)
        hard |= min(_drop(value, higher[x + 2]), _drop(value, lower[x + 2])) >= ridge_y
        hard |= min(_drop(value, row[x]), _drop(value, row[x + 4])) >= ridge_x
        blurred = (
            _is_blurred(up, gap) + _is_blurred(down, gap) + _is_blurred(left, gap) + _is_blurred(right, gap)
        )
        stands_out = (max(up, down, left, right) >= gap) | (min(up, down, left, right) <= -gap)
        joined = (up == 0) | (down == 0) | (left == 0) | (right == 0) | (value >= WHITE)
        candidates[x] = np.uint8(hard) | np.uint8((value >= 0) & (blurred <= 1) & stands_out & joined) << 1


@kernel(inner=True)
def _is_ink(grey: IntArray, y: int, x: int, signs: int, gap: int) -> bool | np.bool_:
    """Tell whether a pixel stands out from much of its window. Speckle with a hard edge does not."""
    value = grey[y + REACH, x + REACH]
    same = near = darker = brighter = much_brighter = np.intp(0)
    for row in range(y, y + 2 * REACH + 1):
        for column in range(x, x + 2 * REACH + 1):
            drop = _drop(value, grey[row, column])
            same += grey[row, column] == value
            near += _is_blurred(drop, gap)
            darker += drop >= gap
            brighter += drop <= -gap
            much_brighter += drop <= -2 * gap
    # What is not bright must also be thin, or it could be the end of a wall.
    if signs & _HARD and darker >= (10 if value >= _BRIGHT else 15):
        return True
    if not signs & _FLAT:
        return False
    # Echoes clip to white and to black, so being level proves less there.
    if darker >= 6:
        return near + brighter <= ((same - 1) // 3 if value >= WHITE else same - 3)
    return much_brighter >= 14 and same >= 5 and near + darker == 0


@kernel(inner=True)
def _complete_letter(grey: IntArray, y: int, x: int, gap: int, votes: ByteArray, seeds: ByteArray) -> None:
    """Mark the light pixels at a step as ink, where enough ink is near them."""
    rows, columns = grey.shape
    for row in range(max(y - _LETTER, REACH), min(y + _LETTER + 1, rows - REACH)):
        for column in range(max(x - _LETTER, REACH), min(x + _LETTER + 1, columns - REACH)):
            value = grey[row, column]
            votes[row, column] += 1
            if votes[row, column] == _VOTES and value >= _LIGHT and not seeds[row, column]:
                up, down = _drop(value, grey[row - 1, column]), _drop(value, grey[row + 1, column])
                left, right = _drop(value, grey[row, column - 1]), _drop(value, grey[row, column + 1])
                seeds[row, column] = max(up, down, left, right) >= gap


@kernel(inner=True, inline=True)
def _any(values: ByteArray) -> bool:
    found = np.uint8(0)
    for x in range(len(values)):
        found |= values[x]
    return found != 0


@kernel(inner=True, inline=True)
def _any_around(cells: ByteArray, top: int, left: int) -> bool:
    found = False
    for y in range(top, top + 3):
        found |= _any(cells[y, left : left + 3])
    return found


@kernel(inner=True, inline=True)
def _clear(plane: ByteArray) -> None:
    for y in range(len(plane)):
        row = plane[y]
        for x in range(len(row)):
            row[x] = 0


@threaded
@kernel(inner=True)
def find_ink(y: int, grey: IntArray, limits: MaskLimits, inked: ByteArray) -> None:
    """Set row `y` of `inked` to 1 at likely ink."""
    found = inked[y + REACH, REACH : inked.shape[1] - REACH]
    _screen_row(grey, y, limits, found)
    for x in range(len(found) if _any(found) else 0):
        if found[x]:
            found[x] = _is_ink(grey, y, x, found[x], limits.gap)


@kernel(inner=True)
def _find_certain_cells(grey: IntArray, inked: ByteArray, limits: MaskLimits, cells: ByteArray) -> None:
    """Set the cells that hold certain ink. They have a border of one cell."""
    _clear(cells)
    for y in range(len(inked)):
        row, certain = inked[y], cells[(y - REACH) // CELL + 1]
        for x in range(len(row) if _any(row) else 0):
            cell = (x - REACH) // CELL + 1
            if row[x] and not certain[cell]:
                certain[cell] = is_certain(grey, y, x, limits.certain_ridge, limits.gap)


@kernel(inner=True)
def complete_letters(
    grey: IntArray, inked: ByteArray, limits: MaskLimits, cells: ByteArray, votes: ByteArray, seeds: ByteArray
) -> None:
    """Add the ink to `seeds`, with the doubtful ink near it. `cells` and `votes` are scratch."""
    _find_certain_cells(grey, inked, limits, cells)
    _clear(votes)
    for y in range(len(inked)):
        row, top = inked[y], (y - REACH) // CELL
        for x in range(len(row) if _any(row) else 0):
            left = (x - REACH) // CELL
            if row[x] and _any_around(cells, top, left):
                seeds[y, x] = 1
                _complete_letter(grey, y, x, limits.gap, votes, seeds)
