"""Placing frames in a volume, and filling its holes. See `echolume.contract.freehand`."""

import math

import numpy as np

from echolume.array_types import Array, ByteArray, FloatArray, IntArray
from echolume.contract.freehand import (
    BORDER,
    BORDER_WEIGHT,
    IGNORED,
    LEAST_BORDER,
    LEAST_WEIGHT,
    LINE_SLACK,
    LINES,
    TISSUE,
)
from echolume.cpu.compile import kernel, read_only, threaded

_LINE_COUNT = len(LINES)
_PLACED, _HOLE = 1, 2  # A hole is an empty voxel that will be filled.


@kernel()
def _sum_cells(
    frame: Array, mask: ByteArray, least: np.float32, down: int, across: int, cells: FloatArray
) -> None:
    """A cell gets its tissue's sum and count, and its border's count. A row's channels lie side by side."""
    rows, columns = mask.shape
    channels = frame.shape[1] // columns
    values = np.empty(columns, np.float32)
    sums = np.zeros(cells.shape[1] * across, np.float32)
    counts = np.zeros_like(sums)
    borders = np.zeros_like(sums)
    for row in range(len(cells)):
        sums[:] = 0
        counts[:] = 0
        borders[:] = 0
        for y in range(row * down, min((row + 1) * down, rows)):
            line = frame[y]
            wanted = mask[y]
            if channels == 1:
                for x in range(columns):
                    values[x] = line[x]
            else:
                for x in range(columns):
                    green = np.float32(line[channels * x + 1])
                    red = np.float32(line[channels * x]) - green
                    blue = np.float32(line[channels * x + 2]) - green
                    values[x] = green + np.float32(0.299) * red + np.float32(0.114) * blue
            for x in range(columns):
                value = values[x]
                counted = (wanted[x] == TISSUE) & (value >= least) & (value - value == 0)
                sums[x] += value if counted else np.float32(0)
                counts[x] += np.float32(counted)
                borders[x] += np.float32(wanted[x] == BORDER)
        for column in range(cells.shape[1]):
            total = count = border = np.float32(0)
            for x in range(np.uintp(column * across), np.uintp((column + 1) * across)):
                total += sums[x]
                count += counts[x]
                border += borders[x]
            cells[row, column, 0] = total
            cells[row, column, 1] = count
            cells[row, column, 2] = border


@kernel(inner=True, inline=True)
def _sample(cells: FloatArray, row: float, column: float, down: float, across: float) -> tuple[float, ...]:
    """The weighted sums of the cells within `down` rows and `across` columns."""
    left = max(math.floor(column - across) + 1, 0)
    right = min(math.ceil(column + across), cells.shape[1])
    per_row = 1 / down
    per_column = 1 / across
    total = count = border = 0.0
    for y in range(max(math.floor(row - down) + 1, 0), min(math.ceil(row + down), len(cells))):
        row_weight = 1 - abs(y - row) * per_row
        for x in range(left, right):
            weight = row_weight * (1 - abs(x - column) * per_column)
            total += weight * cells[np.uintp(y), np.uintp(x), 0]
            count += weight * cells[np.uintp(y), np.uintp(x), 1]
            border += weight * cells[np.uintp(y), np.uintp(x), 2]
    return total, count, border


@threaded
@kernel(inner=True)
def _place(
    index: int, cells: FloatArray, mask: ByteArray, black: float, placements: Array, state: FloatArray
) -> None:
    matrix = placements[0].matrix
    down, across = placements[0].reach[0], placements[0].reach[1]
    strides = placements[0].strides
    start = placements[0].start
    stop = placements[0].stop
    cell = placements[0].cell
    per_pixel = 1 / (down * across * cell[0] * cell[1])
    thickness = 1 / abs(matrix[2, 2])
    a = start[0] + index
    for b in range(start[1], stop[1]):
        crossing = -(matrix[2, 0] * a + matrix[2, 1] * b + matrix[2, 3]) / matrix[2, 2]
        first = max(math.ceil(crossing - thickness), start[2])
        for c in range(first, min(math.floor(crossing + thickness) + 1, stop[2])):
            row = matrix[0, 0] * a + matrix[0, 1] * b + matrix[0, 2] * c + matrix[0, 3]
            column = matrix[1, 0] * a + matrix[1, 1] * b + matrix[1, 2] * c + matrix[1, 3]
            y = min(max(int((row + 0.5) * cell[0]), 0), mask.shape[0] - 1)
            x = min(max(int((column + 0.5) * cell[1]), 0), mask.shape[1] - 1)
            if mask[y, x] == IGNORED:
                continue
            total, count, border = _sample(cells, row, column, down, across)
            weight = (1 - abs(c - crossing) / thickness) * count * per_pixel
            if weight < LEAST_WEIGHT:
                continue
            value = total / count
            if border > LEAST_BORDER * count:
                value = (total + black * border) / (count + border)
                weight *= BORDER_WEIGHT
            at = a * strides[0] + b * strides[1] + c * strides[2]
            summed = state[at, 1] + weight
            state[at, 0] += (value - state[at, 0]) * weight / summed
            state[at, 1] = summed


class Placer:
    def __init__(self, shape: tuple[int, int, int], pixel: np.dtype) -> None:
        self._cells = np.empty(shape[0] * shape[1] * 3, np.float32)

    def upload(self, frame: Array) -> Array:
        return frame

    def place(
        self, frame: Array, mask: Array, least: float, black: float, placement: np.void, state: Array
    ) -> None:
        down, across = placement["cell"].tolist()
        rows = -(-mask.shape[0] // down)
        columns = -(-mask.shape[1] // across)
        cells = self._cells[: rows * columns * 3].reshape(rows, columns, 3)
        lines = read_only(frame).reshape(len(frame), -1)
        mask = read_only(mask)
        _sum_cells(lines, mask, np.float32(least), down, across, cells)
        slabs = max(int(placement["stop"][0] - placement["start"][0]), 0)
        _place(slabs, cells, mask, float(black), np.asarray(placement)[None], state.reshape(-1, 2))


@kernel(inner=True, inline=True)
def _steps_to_placed(kinds: ByteArray, k: int, j: int, i: int, line: IntArray, sign: int, most: int) -> int:
    """0 if there is no placed voxel within `most` steps."""
    depth, height, width = kinds.shape
    for steps in range(1, most + 1):
        k += sign * line[0]
        j += sign * line[1]
        i += sign * line[2]
        if not (0 <= k < depth and 0 <= j < height and 0 <= i < width):
            break
        if kinds[np.uintp(k), np.uintp(j), np.uintp(i)] == _PLACED:
            return steps
    return 0


@kernel(inner=True)
def _interpolate(
    state: FloatArray,
    kinds: ByteArray,
    k: int,
    j: int,
    i: int,
    lengths: FloatArray,
    most_steps: IntArray,
    found: FloatArray,
) -> float:
    """`found` has room for each line's length and value."""
    count = 0
    longest = np.inf
    for n in range(_LINE_COUNT):
        line = LINES[n]
        most = int(min(most_steps[n], longest / lengths[n]))
        ahead = _steps_to_placed(kinds, k, j, i, line, 1, most - 1)
        behind = _steps_to_placed(kinds, k, j, i, line, -1, most - ahead) if ahead else 0
        if behind:
            one = state[k + ahead * line[0], j + ahead * line[1], i + ahead * line[2], 0]
            other = state[k - behind * line[0], j - behind * line[1], i - behind * line[2], 0]
            found[count, 0] = (ahead + behind) * lengths[n]
            found[count, 1] = (one * behind + other * ahead) / (ahead + behind)
            longest = min(longest, found[count, 0] * LINE_SLACK)
            count += 1
    total = weight = 0.0
    for n in range(count):
        if found[n, 0] <= longest:
            total += found[n, 1] / found[n, 0]
            weight += 1 / found[n, 0]
    return total / weight if count else np.nan


@threaded
@kernel(inner=True)
def _mark_holes(row: int, kinds: ByteArray, most_steps: IntArray) -> None:
    """It is quicker to search from the placed voxels than from the empty ones, which mostly lie outside."""
    depth, height, width = kinds.shape
    k, j = row // height, row % height
    own = kinds[k, j]
    for n in range(_LINE_COUNT):
        line = LINES[n]
        if not (k + line[0] < depth and 0 <= j + line[1] < height):
            continue
        ahead = kinds[k + line[0], j + line[1]]
        shift = line[2]
        for i in range(max(-shift, 0), width - max(shift, 0)):
            if (own[np.uintp(i)] == _PLACED) & (ahead[np.uintp(i + shift)] != _PLACED):
                for steps in range(1, _steps_to_placed(kinds, k, j, i, line, 1, most_steps[n])):
                    kinds[k + steps * line[0], j + steps * line[1], i + steps * shift] = _HOLE


@threaded
@kernel()
def _fill(
    row: int, state: FloatArray, kinds: ByteArray, lengths: FloatArray, most_steps: IntArray, out: FloatArray
) -> None:
    _, height, width = out.shape
    k, j = row // height, row % height
    found = np.empty((_LINE_COUNT, 2))
    for i in range(width):
        if kinds[k, j, i] == _HOLE:
            out[k, j, i] = _interpolate(state, kinds, k, j, i, lengths, most_steps, found)
        else:
            out[k, j, i] = state[k, j, i, 0] if kinds[k, j, i] == _PLACED else np.nan


def fill_holes(state: Array, lengths: np.ndarray, most_steps: np.ndarray) -> Array:
    out = np.empty(state.shape[:3], np.float32)
    kinds = (state[..., 1] > 0).view(np.uint8)
    rows = state.shape[0] * state.shape[1]
    if most_steps.max() > 1:
        _mark_holes(rows, kinds, most_steps)
    _fill(rows, state, kinds, lengths, most_steps, out)
    return out
