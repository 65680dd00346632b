"""Orthogonal matching pursuit of many complex signals by the Gram matrix. See omp_batch.py for the factor.

The Gram matrix and the correlations keep their real and imaginary parts in separate rows, which vectorises.
"""

import math
from typing import NamedTuple

import numpy as np

from echolume.array_types import Array, FloatArray
from echolume.contract.omp import Batch, CodeRows
from echolume.cpu.compile import kernel
from echolume.cpu.omp_batch import ILL_CONDITIONED, MOST_REJECTIONS, NOISE, PIVOT_NOISE
from echolume.cpu.shares import run_shares

_SMALLEST_SHARE = 32  # Fewer signals do not repay starting a thread.


class _Work(NamedTuple):
    """One thread's arrays."""

    factor: np.ndarray
    x: np.ndarray
    g: np.ndarray
    w: np.ndarray
    residual: np.ndarray
    correlations: np.ndarray
    weights: np.ndarray
    chosen: np.ndarray


class ComplexBatchPursuit:
    def __init__(self, atoms: np.ndarray) -> None:
        self._atoms = atoms
        # A complex row, seen as reals, times this gives its products' real parts and then their imaginary.
        self._parts = np.concatenate([atoms, 1j * atoms]).view(atoms.real.dtype).T
        self._gram = self._products(atoms)

    def run(self, weights: Array, batch: Batch, code: CodeRows) -> None:
        starts = self._products(batch.signals)
        arguments = self._atoms, self._gram, starts, weights, batch.signals, batch.tolerances, code
        run_shares(_run_share, arguments, len(starts) // _SMALLEST_SHARE)

    def _products(self, rows: np.ndarray) -> np.ndarray:
        return (rows.view(self._parts.dtype) @ self._parts).reshape(len(rows), 2, -1)


@kernel()
def _run_share(
    atoms: np.ndarray,
    gram: FloatArray,
    starts: FloatArray,
    weights: FloatArray,
    signals: np.ndarray,
    tolerances: FloatArray,
    code: CodeRows,
    workers: int,
    worker: int,
) -> None:
    n, m = atoms.shape
    limit = code.support.shape[1]
    work = _Work(
        np.empty((limit, limit), atoms.dtype),
        np.empty(limit, atoms.dtype),
        np.empty(limit, atoms.dtype),
        np.empty(limit, atoms.dtype),
        np.empty(m, atoms.dtype),
        np.empty((2, n), gram.dtype),
        np.empty(n, gram.dtype),
        np.empty(limit, np.intp),
    )
    epsilon = np.finfo(gram.dtype).eps
    for index in range(worker, len(signals), workers):
        for atom in range(n):
            work.weights[atom] = weights[atom] * weights[atom]
        count = rejections = 0
        noise = NOISE * epsilon
        growth = 0.0
        left = _find_residual(atoms, signals[index], work, count)
        while count < limit and left > max(tolerances[index], noise) and rejections < MOST_REJECTIONS:
            code.residuals[index, count] = left
            best = _choose(gram, starts[index], work, count)
            correlation = complex(work.correlations[0, best], work.correlations[1, best])
            if not work.weights[best] or abs(correlation) <= noise:
                break
            work.weights[best] = 0
            work.chosen[count] = best
            length = _add_atom(gram[best], work, count, correlation, epsilon)
            if not length:
                rejections += 1
                continue
            count += 1
            growth = max(growth, length)
            noise = NOISE * epsilon * (1 + math.sqrt(_squares(work.x[:count])))
            left = _find_residual(atoms, signals[index], work, count)
        for _ in range(3 if growth > ILL_CONDITIONED else 1):
            _refine(atoms, work, count)
            left = _find_residual(atoms, signals[index], work, count)
        code.counts[index] = count
        for at in range(limit):
            code.support[index, at] = work.chosen[at] if at < count else -1
            code.values[index, at] = work.x[at] if at < count else 0
        for at in range(count, limit + 1):
            code.residuals[index, at] = left


@kernel(inner=True)
def _choose(gram: FloatArray, start: FloatArray, work: _Work, count: int) -> int:
    """Find the residual's correlations, and return the atom with the highest score."""
    real = work.correlations[0]
    imaginary = work.correlations[1]
    for atom in range(len(real)):
        real[atom] = start[0, atom]
        imaginary[atom] = start[1, atom]
    for term in range(count):
        x = work.x[term]
        row = gram[work.chosen[term]]
        for atom in range(len(real)):
            a = row[0, atom]
            b = row[1, atom]
            real[atom] -= x.real * a - x.imag * b
            imaginary[atom] -= x.real * b + x.imag * a
    best = 0
    highest = real.dtype.type(0)
    for atom in range(len(real)):
        score = (real[atom] * real[atom] + imaginary[atom] * imaginary[atom]) * work.weights[atom]
        if score > highest:
            highest = score
            best = atom
    return best


@kernel(inner=True)
def _add_atom(products: FloatArray, work: _Work, count: int, correlation: complex, epsilon: float) -> float:
    """Extend the factor and the coefficients. Returns the new row's squared length, or 0 if it cannot be."""
    for at in range(count):
        work.g[at] = complex(products[0, work.chosen[at]], products[1, work.chosen[at]])
    row = work.factor[count, : count + 1]
    for at in range(count):
        row[at] = 0
    _add_solution(work, count, row)
    row[count] = -1
    pivot = 1 - _squares(work.w[:count])
    spread = _squares(row)
    if pivot <= PIVOT_NOISE * epsilon * spread:
        return 0.0
    scale = 1 / math.sqrt(pivot)
    work.x[count] = 0
    for at in range(count + 1):
        row[at] *= -scale
        work.x[at] += correlation * scale * row[at]
    return spread / pivot


@kernel(inner=True)
def _add_solution(work: _Work, count: int, target: np.ndarray) -> None:
    """Add the coefficients of a vector whose products with the chosen atoms are `g`."""
    for term in range(count):
        row = work.factor[term, : term + 1]
        amount = _dot(row, work.g)
        work.w[term] = amount
        for at in range(len(row)):
            target[at] += amount * row[at]


@kernel(inner=True)
def _refine(atoms: np.ndarray, work: _Work, count: int) -> None:
    for at in range(count):
        work.g[at] = _dot(atoms[work.chosen[at]], work.residual)
    _add_solution(work, count, work.x)


@kernel(inner=True)
def _find_residual(atoms: np.ndarray, signal: np.ndarray, work: _Work, count: int) -> float:
    residual = work.residual
    for at in range(len(signal)):
        residual[at] = signal[at]
    for term in range(count):
        x = work.x[term]
        atom = atoms[work.chosen[term]]
        for at in range(len(signal)):
            residual[at] -= x * atom[at]
    return math.sqrt(_squares(residual))


@kernel(inner=True, sums=True)
def _dot(one: np.ndarray, other: np.ndarray) -> np.complexfloating:
    total = one.dtype.type(0)
    for at in range(len(one)):
        total += one[at].conjugate() * other[at]
    return total


@kernel(inner=True, sums=True)
def _squares(vector: np.ndarray) -> float:
    total = 0.0
    for at in range(len(vector)):
        total += vector[at].real * vector[at].real + vector[at].imag * vector[at].imag
    return total
