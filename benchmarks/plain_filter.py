"""`classic` as it would first be written: compiled loops on one thread, a line at a time."""

import numba
import numpy as np

_RADIUS, _ITERATIONS, _STEP, _THRESHOLD = 2, 4, 1.5, 4.0
_SLOPES = np.arange(-255, 256) ** 2
_TABLE = (1 / (1 + (_SLOPES + _SLOPES[:, None]) / 4 / _THRESHOLD**2)).astype(np.float32)


@numba.njit
def _mirror(index: int, size: int) -> int:
    return -1 - index if index < 0 else 2 * size - 1 - index if index >= size else index


@numba.njit
def _average_rows(source: np.ndarray, target: np.ndarray) -> None:
    height, width = source.shape
    for y in range(height):
        for x in range(width):
            total = np.float32(0)
            for offset in range(-_RADIUS, _RADIUS + 1):
                total += source[y, _mirror(x + offset, width)]
            target[y, x] = total / np.float32(2 * _RADIUS + 1)


@numba.njit
def _solve_rows(u: np.ndarray, g: np.ndarray, solved: np.ndarray) -> None:
    """Thomas's algorithm."""
    height, width = u.shape
    ratios, step, one = np.empty(width, np.float32), np.float32(_STEP), np.float32(1)
    for y in range(height):
        left = ratio = value = np.float32(0)
        for x in range(width):
            right = step * (g[y, x] + g[y, x + 1]) if x + 1 < width else np.float32(0)
            pivot = one + left + right - left * ratio
            ratios[x] = ratio = right / pivot
            solved[y, x] = value = (u[y, x] + left * value) / pivot
            left = right
        for x in range(width - 2, -1, -1):
            solved[y, x] += ratios[x] * solved[y, x + 1]


@numba.njit
def _filter(frame: np.ndarray, table: np.ndarray) -> np.ndarray:
    height, width = frame.shape
    u = frame.astype(np.float32)
    v, g, first, second = np.empty((4, height, width), np.float32)
    for _ in range(_ITERATIONS):
        _average_rows(u, first)
        _average_rows(first.T, v.T)
        for y in range(height):
            for x in range(width):
                dx = round(v[y, _mirror(x + 1, width)] - v[y, _mirror(x - 1, width)])
                dy = round(v[_mirror(y + 1, height), x] - v[_mirror(y - 1, height), x])
                g[y, x] = table[dy + 255, dx + 255]
        _solve_rows(u, g, first)
        _solve_rows(u.T, g.T, second.T)
        u = (first + second) * np.float32(0.5)
    return np.rint(u).astype(np.uint8)


def plain_classic(frame: np.ndarray) -> np.ndarray:
    return _filter(frame, _TABLE)
