"""A volume's B-spline coefficients, and the filling of its gaps. See `echolume.contract.volume`."""

import numpy as np

from echolume.array_types import Array, FloatArray
from echolume.contract.volume import SplineBlock, SweepEnds
from echolume.cpu.compile import kernel, threaded
from echolume.cpu.curvature import add_curvature

__all__ = ["add_curvature", "grow", "prepare_pivots", "solve_across", "solve_rows"]


def prepare_pivots(pivots: np.ndarray) -> np.ndarray:
    return pivots


def solve_rows(
    values: Array, block: SplineBlock, pivots: Array, scale: float, offset: float, ends: SweepEnds
) -> None:
    real = values.dtype.type
    entering, leaving = (np.zeros(values.shape[:2], real) if end is None else end for end in ends)
    tasks = len(values) * -(-values.shape[1] // 4)
    _solve_rows(
        tasks, values, block.storage, block.corner, pivots, real(scale), real(offset), entering, leaving
    )


def solve_across(block: SplineBlock, axis: int, pivots: Array, ends: SweepEnds) -> None:
    storage, plane = block.storage, (block.shape[1 - axis], block.shape[2])
    strides = [stride // storage.itemsize for stride in storage.strides]
    first = sum(index * stride for index, stride in zip(block.corner, strides, strict=True))
    entering, leaving = (np.zeros(plane, storage.dtype) if end is None else end for end in ends)
    flat = storage.reshape(-1)[first:]
    _solve_across(len(entering), flat, strides[axis], strides[1 - axis], pivots, entering, leaving)


@threaded
@kernel(inner=True)
def _solve_rows(
    task: int,
    values: FloatArray,
    storage: FloatArray,
    corner: tuple[int, ...],
    pivots: FloatArray,
    scale: float,
    offset: float,
    entering: FloatArray,
    leaving: FloatArray,
) -> None:
    """Each sweep is a chain of dependent steps, so four rows go together. The last row may go repeatedly."""
    _, rows, columns = values.shape
    front, top, left = corner
    groups = (rows + 3) // 4
    k, ja = task // groups, task % groups * 4
    jb, jc, jd = min(ja + 1, rows - 1), min(ja + 2, rows - 1), min(ja + 3, rows - 1)
    source, target = values[k], storage[front + k, top:]
    in_a, in_b, in_c, in_d = source[ja], source[jb], source[jc], source[jd]
    out_a, out_b = target[ja, left:], target[jb, left:]
    out_c, out_d = target[jc, left:], target[jd, left:]
    a, b, c, d = entering[k, ja], entering[k, jb], entering[k, jc], entering[k, jd]
    for i in range(columns):
        p = pivots[i]
        a, b = _forward(in_a[i] * scale + offset, a, p), _forward(in_b[i] * scale + offset, b, p)
        c, d = _forward(in_c[i] * scale + offset, c, p), _forward(in_d[i] * scale + offset, d, p)
        out_a[i], out_b[i], out_c[i], out_d[i] = a, b, c, d
    a, b, c, d = leaving[k, ja], leaving[k, jb], leaving[k, jc], leaving[k, jd]
    for done in range(columns):
        at = np.uintp(columns - 1 - done)  # An unsigned index is not checked for wrapping around.
        p = pivots[at]
        a, b, c, d = out_a[at] - p * a, out_b[at] - p * b, out_c[at] - p * c, out_d[at] - p * d
        out_a[at], out_b[at], out_c[at], out_d[at] = a, b, c, d


@kernel(inner=True, inline=True)
def _forward(value: float, earlier: float, pivot: float) -> float:
    return (value - earlier) * pivot


@threaded
@kernel(inner=True)
def _solve_across(
    plane: int,
    flat: FloatArray,
    step: int,
    apart: int,
    pivots: FloatArray,
    entering: FloatArray,
    leaving: FloatArray,
) -> None:
    columns = entering.shape[1]
    start = plane * apart
    other = entering[plane]
    for n in range(len(pivots)):
        row, p = flat[start + n * step :], pivots[n]
        for i in range(columns):
            row[i] = _forward(row[i], other[i], p)
        other = row
    other = leaving[plane]
    for n in range(len(pivots) - 1, -1, -1):
        row, p = flat[start + n * step :], pivots[n]
        for i in range(columns):
            row[i] -= p * other[i]
        other = row


_FACES = ((-1, 0, 0), (1, 0, 0), (0, -1, 0), (0, 1, 0), (0, 0, -1), (0, 0, 1))


def grow(source: Array, target: Array) -> None:
    _grow_line(source.shape[0] * source.shape[1], source, target)


@threaded
@kernel(inner=True)
def _grow_line(line: int, source: Array, target: Array) -> None:
    depth, rows, columns = source.shape
    k, j = line // rows, line % rows
    for i in range(columns):
        target[k, j, i] = source[k, j, i]
        if np.isfinite(source[k, j, i]):
            continue
        total, count = 0.0, 0
        for dk, dj, di in _FACES:
            if 0 <= k + dk < depth and 0 <= j + dj < rows and 0 <= i + di < columns:
                neighbour = source[k + dk, j + dj, i + di]
                if np.isfinite(neighbour):
                    total, count = total + neighbour, count + 1
        if count:
            target[k, j, i] = total / count
