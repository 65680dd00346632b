"""Orthogonal matching pursuit of one signal in a large dictionary. See omp_batch.py for the factor.

Reading the dictionary is nearly all of the time. So each step reads an 8-bit copy, whose error in a
correlation is at most the atom's `slack` times the residual's length. Only the atoms that could be the best
are then taken exactly. All else is in float64.
"""

import math
from collections.abc import Callable
from typing import Any

import numba
import numpy as np

from echolume.cpu.compile import kernel, threaded_kernel

NOISE = 8  # Epsilons of the dictionary's type.
LEAST_PIVOT, SUM_ERROR = 1e-14, 2e-5


class SinglePursuit:
    """`atoms` are rows of unit length."""

    def __init__(self, atoms: np.ndarray) -> None:
        self._atoms, self._codes = atoms, np.empty(atoms.shape, np.int8)
        self._steps, self._slack = np.empty((2, len(atoms)), np.float32)
        _quantise(atoms, self._codes, self._steps, self._slack)

    def run(
        self, weights: Any, signal: Any, tolerance: Any, code: Any, report: Callable[[int], object] | None
    ) -> None:
        """`signal`, `tolerance` and `code` are a batch's first row. `report` gets the steps done."""
        atoms, (support, values, residuals, counts) = self._atoms, code
        limit, epsilon = support.shape[1], float(np.finfo(atoms.dtype).eps)
        signal, favour = signal[0].astype(np.float64), weights.astype(np.float64)
        residual, chosen, x = signal.copy(), np.zeros(limit, np.intp), np.zeros(limit)
        factor, rough = np.empty(limit * (limit + 1) // 2), np.empty(len(atoms), np.float32)
        left = residuals[0, 0] = np.linalg.norm(signal)
        count, noise = 0, NOISE * epsilon
        while count < limit and left > max(tolerance[0], noise):
            _screen(self._codes, self._steps, (residual / left).astype(np.float32), rough)
            best, correlation = _recheck(atoms, rough, self._slack, favour, residual)
            if abs(correlation) <= noise:
                break
            chosen[count], favour[best], before = best, 0, x.copy()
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


@threaded_kernel
def _quantise(atoms: Any, codes: Any, steps: Any, slack: Any) -> None:
    for atom in numba.prange(len(atoms)):
        steps[atom], slack[atom] = _quantise_row(atoms[atom], codes[atom])


@kernel(sums=True)
def _quantise_row(atom: Any, codes: Any) -> tuple[Any, Any]:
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


@threaded_kernel
def _screen(codes: Any, steps: Any, residual: Any, rough: Any) -> None:
    for atom in numba.prange(len(codes)):
        rough[atom] = abs(_coded_dot(codes[atom], residual) * steps[atom])


@kernel(sums=True)
def _coded_dot(codes: Any, residual: Any) -> Any:
    total = np.float32(0)
    for at in range(len(codes)):
        total += np.float32(codes[at]) * residual[at]
    return total


@kernel()
def _recheck(atoms: Any, rough: Any, slack: Any, favour: Any, residual: Any) -> tuple[int, float]:
    assured, highest, best, correlation = 0.0, 0.0, 0, 0.0
    for atom in range(len(atoms)):
        assured = max(assured, (rough[atom] - slack[atom]) * favour[atom])
    for atom in range(len(atoms)):
        if favour[atom] > 0 and (rough[atom] + slack[atom]) * favour[atom] >= assured:
            exact = _dot(atoms[atom], residual, len(residual))
            if abs(exact) * favour[atom] > highest:
                highest, best, correlation = abs(exact) * favour[atom], atom, exact
    return best, correlation


@kernel()
def _refit(
    atoms: Any, chosen: Any, count: int, correlation: float, factor: Any, signal: Any, residual: Any, x: Any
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
def _residual(atoms: Any, chosen: Any, count: int, signal: Any, residual: Any, x: Any) -> float:
    for at in range(len(signal)):
        residual[at] = signal[at]
    for at in range(count):
        _add_scaled(residual, atoms[chosen[at]], -x[at], len(signal))
    return math.sqrt(_dot(residual, residual, len(signal)))


@kernel(inner=True, inline=True, sums=True)
def _dot(one: Any, other: Any, count: int) -> Any:
    total = 0.0
    for at in range(count):
        total += one[at] * other[at]
    return total


@kernel(inner=True, inline=True)
def _add_scaled(target: Any, source: Any, factor: Any, count: int) -> None:
    for at in range(count):
        target[at] += factor * source[at]


@kernel(inner=True, inline=True)
def _row_start(row: int) -> int:
    """A lower triangle is packed by rows, so that it grows at its end."""
    return row * (row + 1) // 2


@kernel(inner=True, inline=True)
def _times_factor(factor: Any, vector: Any, product: Any, count: int) -> None:
    for row in range(count):
        product[row] = _dot(factor[_row_start(row) :], vector, row + 1)


@kernel(inner=True, inline=True)
def _add_times_transpose(factor: Any, vector: Any, target: Any, count: int) -> None:
    for row in range(count):
        _add_scaled(target, factor[_row_start(row) :], vector[row], row + 1)
