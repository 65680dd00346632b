"""Orthogonal matching pursuit of one signal in a large dictionary. See omp_batch.py for the factor.

Reading the dictionary is nearly all of the time. So each step reads an 8-bit copy, whose error in a
correlation is at most the atom's `slack` times the residual's length. Only the atoms that could be the best
are then taken exactly. All else is in float64.
"""

import math
from collections.abc import Callable

import numpy as np

from echolume.array_types import Array, FloatArray, IntArray
from echolume.contract.omp import Batch, CodeRows
from echolume.cpu.compile import kernel, threaded

NOISE = 8  # Epsilons of the dictionary's type.
LEAST_PIVOT, SUM_ERROR = 1e-14, 2e-5


class SinglePursuit:
    def __init__(self, atoms: np.ndarray) -> None:
        self._atoms = atoms
        self._codes = np.empty(atoms.shape, np.int8)
        self._steps = np.empty(len(atoms), np.float32)
        self._slack = np.empty_like(self._steps)
        _quantise(len(atoms), atoms, self._codes, self._steps, self._slack)

    def run(
        self, weights: Array, batch: Batch, code: CodeRows, report: Callable[[int], object] | None
    ) -> None:
        atoms = self._atoms
        support, values, residuals, counts = code
        limit, epsilon = support.shape[1], float(np.finfo(atoms.dtype).eps)
        signal, weights = batch.signals[0].astype(np.float64), weights.astype(np.float64)
        residual, chosen, x = signal.copy(), np.zeros(limit, np.intp), np.zeros(limit)
        factor, rough = np.empty(limit * (limit + 1) // 2), np.empty(len(atoms), np.float32)
        left = residuals[0, 0] = float(np.linalg.norm(signal))
        count, noise = 0, NOISE * epsilon
        while count < limit and left > max(batch.tolerances[0], noise):
            _screen(len(atoms), self._codes, self._steps, (residual / left).astype(np.float32), rough)
            best, correlation = _recheck(atoms, rough, self._slack, weights, residual)
            if abs(correlation) <= noise:
                break
            chosen[count] = best
            weights[best] = 0
            before = x.copy()
            now = _refit(atoms, chosen, count, correlation, factor, signal, residual, x)
            if not now < left * (1 + 1e-9):  # The atom is too near the others' span to be of use.
                x = before
                _residual(atoms, chosen, count, signal, residual, x)
                break
            count, left, noise = count + 1, now, NOISE * epsilon * (1 + np.linalg.norm(x))
            residuals[0, count] = left
            if report:
                report(count)
        residuals[0, count:] = _refit(atoms, chosen, count, 0.0, factor, signal, residual, x)
        support[0], values[0], counts[0] = np.where(np.arange(limit) < count, chosen, -1), x, count


@threaded
@kernel(inner=True)
def _quantise(atom: int, atoms: FloatArray, codes: IntArray, steps: FloatArray, slack: FloatArray) -> None:
    steps[atom], slack[atom] = _quantise_row(atoms[atom], codes[atom])


@kernel(inner=True, sums=True)
def _quantise_row(atom: FloatArray, codes: IntArray) -> tuple[np.float32, float]:
    highest = np.int32(1)  # In millionths, since the greatest of integers vectorises.
    for at in range(len(atom)):
        highest = max(highest, np.int32(abs(np.float32(atom[at])) * np.float32(1e6)))
    step, errors = np.float32((highest + 1) / 127e6), np.float32(0)
    inverse = np.float32(1) / step
    for at in range(len(atom)):
        code = np.rint(np.float32(atom[at]) * inverse)
        codes[at] = np.int32(code)
        errors += (np.float32(atom[at]) - code * step) ** 2
    return step, math.sqrt(errors) + SUM_ERROR


@threaded
@kernel(inner=True)
def _screen(atom: int, codes: IntArray, steps: FloatArray, residual: FloatArray, rough: FloatArray) -> None:
    rough[atom] = abs(_coded_dot(codes[atom], residual) * steps[atom])


@kernel(inner=True, sums=True)
def _coded_dot(codes: IntArray, residual: FloatArray) -> np.float32:
    total = np.float32(0)
    for at in range(len(codes)):
        total += np.float32(codes[at]) * residual[at]
    return total


@kernel()
def _recheck(
    atoms: FloatArray, rough: FloatArray, slack: FloatArray, weights: FloatArray, residual: FloatArray
) -> tuple[int, float]:
    certain, highest, best, correlation = 0.0, 0.0, 0, 0.0
    for atom in range(len(atoms)):
        certain = max(certain, (rough[atom] - slack[atom]) * weights[atom])
    for atom in range(len(atoms)):
        if weights[atom] > 0 and (rough[atom] + slack[atom]) * weights[atom] >= certain:
            exact = _dot(atoms[atom], residual, len(residual))
            if abs(exact) * weights[atom] > highest:
                highest, best, correlation = abs(exact) * weights[atom], atom, exact
    return best, correlation


@kernel()
def _refit(
    atoms: FloatArray,
    chosen: IntArray,
    count: int,
    correlation: float,
    factor: FloatArray,
    signal: FloatArray,
    residual: FloatArray,
    x: FloatArray,
) -> float:
    """Refine `count` coefficients and, given a `correlation`, add the next atom. Returns |residual|."""
    products, new, v, w = np.empty(count), np.empty(len(signal)), np.empty(count), np.empty(count)
    for at in range(count):
        products[at] = _dot(atoms[chosen[at]], residual, len(signal))
    _times_factor(factor, products, v, count)
    _add_times_transpose(factor, v, x, count)
    if correlation:
        for at in range(len(new)):
            new[at] = atoms[chosen[count], at]
        for at in range(count):
            products[at] = _dot(atoms[chosen[at]], new, len(new))
        _times_factor(factor, products, w, count)
        pivot = _dot(new, new, len(new)) - _dot(w, w, count)
        if pivot <= LEAST_PIVOT:
            return math.inf
        row, scale = factor[_row_start(count) :], 1 / math.sqrt(pivot)
        for at in range(count):
            row[at] = 0
        _add_times_transpose(factor, w, row, count)
        row[count] = -1
        for at in range(count + 1):
            row[at] *= -scale
        _add_scaled(x, row, (correlation - _dot(w, v, count)) * scale, count + 1)
    return _residual(atoms, chosen, count + (correlation != 0), signal, residual, x)


@kernel()
def _residual(
    atoms: FloatArray, chosen: IntArray, count: int, signal: FloatArray, residual: FloatArray, x: FloatArray
) -> float:
    for at in range(len(signal)):
        residual[at] = signal[at]
    for at in range(count):
        _add_scaled(residual, atoms[chosen[at]], -x[at], len(signal))
    return math.sqrt(_dot(residual, residual, len(signal)))


@kernel(inner=True, inline=True, sums=True)
def _dot(one: FloatArray, other: FloatArray, count: int) -> float:
    total = 0.0
    for at in range(count):
        total += one[at] * other[at]
    return total


@kernel(inner=True, inline=True)
def _add_scaled(target: FloatArray, source: FloatArray, factor: float, count: int) -> None:
    for at in range(count):
        target[at] += factor * source[at]


@kernel(inner=True, inline=True)
def _row_start(row: int) -> int:
    """A lower triangle is packed by rows, so that it grows at its end."""
    return row * (row + 1) // 2


@kernel(inner=True, inline=True)
def _times_factor(factor: FloatArray, vector: FloatArray, product: FloatArray, count: int) -> None:
    for row in range(count):
        product[row] = _dot(factor[_row_start(row) :], vector, row + 1)


@kernel(inner=True, inline=True)
def _add_times_transpose(factor: FloatArray, vector: FloatArray, target: FloatArray, count: int) -> None:
    for row in range(count):
        _add_scaled(target, factor[_row_start(row) :], vector[row], row + 1)
