"""Orthogonal matching pursuit of many signals, each on one thread.

Atoms and signals are rows of unit length. The inverse of the chosen atoms' Gram matrix is kept as FᵀF, with F
lower triangular. An atom adds one row f to F, which is the rank-one update ffᵀ of the inverse.

F also makes the chosen atoms orthonormal. With the Gram matrix, every atom's products with that basis are
kept, and a step changes the correlations by the newest of them. Without it, they come from the residual.
"""

import functools
from typing import NamedTuple

import numpy as np

from echolume.array_types import Array, BoolArray, FloatArray
from echolume.contract.omp import Batch, CodeRows
from echolume.cpu.compile import kernel, thread_count, threaded
from echolume.cpu.products import RUN, multiply, multiply_rows, panels_of_transpose
from echolume.cpu.simd import (
    LANES,
    Vector,
    aligned_zeros,
    first_reaching,
    greatest,
    larger,
    load,
    magnitude,
    padded,
    splat,
    store,
    total,
)

# gpu/kernels/omp_batch.cu explains these. The first three are in units of the type's epsilon.
NOISE, PIVOT_NOISE, DOUBT = 8, 4, 64
FAINTEST, ILL_CONDITIONED, MOST_REJECTIONS = 1e-12, 100, 8
_LARGE_PRODUCT = 2e9

X, G, W, GAIN = range(4)  # The rows of `_Work.short`,
SIGNAL, RESIDUAL, KNOWN, NEW = range(4)  # of `samples`,
WEIGHT, ATOM_GAIN = range(2)  # and of `long`.


class _Work(NamedTuple):
    """One thread's arrays. A gain scales an atom's known samples to unit length. `basis` is in panels."""

    factor: np.ndarray
    basis: np.ndarray
    correlations: np.ndarray
    short: np.ndarray
    samples: np.ndarray
    long: np.ndarray
    chosen: np.ndarray
    known: np.ndarray


class _Problem(NamedTuple):
    """`gram` and `masks` have no rows if they are not used."""

    atoms: FloatArray
    panels: FloatArray
    gram: FloatArray
    weights: FloatArray
    signals: FloatArray
    masks: BoolArray
    tolerances: FloatArray


class BatchPursuit:
    def __init__(self, atoms: np.ndarray) -> None:
        self._atoms = atoms
        self.gram: Array | None = None

    @functools.cached_property
    def _layouts(self) -> tuple[np.ndarray, np.ndarray]:
        atoms, m = self._atoms, self._atoms.shape[1]
        return padded(atoms, m, atoms.dtype) if m % LANES else atoms, panels_of_transpose(atoms)

    def run(self, weights: Array, batch: Batch, code: CodeRows, *, by_gram: bool) -> None:
        atoms, panels = self._layouts
        if by_gram and self.gram is None:
            gram = padded(atoms[:, :0], len(atoms), atoms.dtype)
            if len(atoms) * atoms.size > _LARGE_PRODUCT:
                np.matmul(atoms, atoms.T, gram)
            else:
                multiply(self._atoms, panels, gram)
            self.gram = gram
        gram = self.gram if by_gram and self.gram is not None else atoms[:0]
        masks = np.zeros((0, 0), bool) if batch.masks is None else batch.masks
        problem = _Problem(atoms, panels, gram, weights[None], batch.signals, masks, batch.tolerances)
        workers = max(min(thread_count(), len(batch.signals)), 1)
        works = _new_works(problem, code, workers)
        _run_share(workers, problem, code, works, np.finfo(atoms.dtype).eps)


def _new_works(problem: _Problem, code: CodeRows, workers: int) -> _Work:
    """Every thread's arrays, along a first axis."""
    (n, m), real = problem.atoms.shape, problem.atoms.dtype
    batch, limit = code.support.shape
    wide, run = -(-limit // LANES) * LANES, max(min(batch // (4 * workers), RUN), 1)
    shapes = (
        (limit, wide),
        (n // LANES, limit * LANES if len(problem.gram) else 0),
        (run, n),
        (4, wide),
        (4, m),
        (2, n),
    )
    memory = aligned_zeros((workers * sum(rows * columns for rows, columns in shapes),), real)
    reals = []
    for rows, columns in shapes:  # Each has whole vectors, so the next is aligned too.
        size = workers * rows * columns
        reals.append(memory[:size].reshape(workers, rows, columns))
        memory = memory[size:]
    return _Work._make([*reals, np.zeros((workers, wide), np.intp), np.zeros((workers, m), np.intp)])


@threaded
@kernel(inner=True)
def _run_share(worker: int, problem: _Problem, code: CodeRows, works: _Work, epsilon: float) -> None:
    work = _Work(
        works.factor[worker],
        works.basis[worker],
        works.correlations[worker],
        works.short[worker],
        works.samples[worker],
        works.long[worker],
        works.chosen[worker],
        works.known[worker],
    )
    batch, workers, run = len(code.support), len(works.factor), len(work.correlations)
    for first in range(worker * run, batch, workers * run):  # Neighbours are alike in cost, so take turns.
        if len(problem.gram):
            multiply_rows(problem.signals[first : first + run], problem.panels, work.correlations)
        for index in range(first, min(first + run, batch)):
            _pursue(problem, code, work, index, index - first, epsilon)


@kernel(inner=True)
def _pursue(problem: _Problem, code: CodeRows, work: _Work, index: int, row: int, epsilon: float) -> None:
    """Pursue signal `index`, whose correlations are in this `row` of the work arrays."""
    atoms, panels, gram = problem.atoms, problem.panels, problem.gram
    support, values, residuals, counts = code
    short, long = work.short, work.long
    tolerance = problem.tolerances[index]
    by_gram = len(gram) > 0
    known = _begin(problem, work, index)
    count = rejections = 0
    left = residuals[index, 0] = _residual(atoms, work, count)
    noise, growth, limit = NOISE * epsilon, 0.0, min(support.shape[1], known)
    highest = _highest(work, row) if by_gram else _correlate(panels, work, row, known)
    while left > max(tolerance, noise) and highest > 0 and rejections < MOST_REJECTIONS:
        best = _first_with(work, row, highest)
        gain = long[ATOM_GAIN, best]
        correlation = work.correlations[row, best] * gain
        if abs(correlation) <= noise:
            break
        long[WEIGHT, best], work.chosen[count], short[GAIN, count] = 0, best, gain
        if by_gram:
            products = work.basis[best // np.uintp(LANES), best % np.uintp(LANES) :]
            for at in range(count):
                short[W, at] = products[np.uintp(at * LANES)]
        else:
            for at in range(0, atoms.shape[1], LANES):
                store(work.samples, NEW, at, load(atoms, best, at) * load(work.samples, KNOWN, at) * gain)
            _project(atoms, work, NEW, count)
        scale, length = _extend_factor(work, count, epsilon)
        if not length:
            rejections, highest = rejections + 1, _highest(work, row)
            continue
        step, size = correlation * scale, splat(short, 0)
        if by_gram and count + 1 < limit:
            highest = _update(gram, work, row, count, scale, step)
        for at in range(0, count + 1, LANES):
            x = load(short, X, at) + load(work.factor, count, at) * step
            store(short, X, at, x)
            size += x * x
        count, growth, noise = count + 1, max(growth, length), NOISE * epsilon * (1 + np.sqrt(total(size)))
        squared = left * left - step * step
        sure = by_gram and squared > tolerance * tolerance + DOUBT * epsilon
        left = residuals[index, count] = np.sqrt(squared) if sure else _residual(atoms, work, count)
        if count == limit:
            break
        if not by_gram and left > tolerance:
            highest = _correlate(panels, work, row, known)
    for _ in range(3 if growth > ILL_CONDITIONED else 1):
        left = _refine(atoms, work, count)
    counts[index], residuals[index, count] = count, left
    for at in range(support.shape[1]):
        support[index, at] = work.chosen[at] if at < count else -1
        values[index, at] = short[X, at] * short[GAIN, at] if at < count else 0
        residuals[index, at + 1] = residuals[index, at + 1] if at < count else left


@kernel(inner=True, inline=True)
def _begin(problem: _Problem, work: _Work, index: int) -> int:
    """Set up the work arrays for a signal, and return the number of known samples."""
    atoms, panels, gram, weights, signals, masks, _ = problem
    samples, long, signal = work.samples, work.long, signals[index]
    m, real = len(signal), atoms.dtype.type
    for at in range(m):
        samples[SIGNAL, at], samples[KNOWN, at] = signal[at], 1
    for at in range(0, work.factor.shape[1], LANES):
        store(work.short, X, at, splat(atoms, 0))
    known = m if len(gram) else 0
    for at in range(m - known):
        is_known = masks[index, at] if len(masks) else True
        samples[KNOWN, at], work.known[np.uintp(known)] = is_known, at
        known += is_known
    for panel in range(len(atoms) // LANES):
        energies = splat(atoms, not len(masks))
        for sample in range(known if len(masks) else 0):
            values = load(panels, panel, work.known[sample] * LANES)
            energies += values * values
        store(long, ATOM_GAIN, panel * LANES, energies)
    gains = long[ATOM_GAIN]
    for at in range(len(gains) if len(masks) else 0):
        gains[at] = real(1) / np.sqrt(gains[at]) if gains[at] > real(FAINTEST) else real(0)
    for at in range(0, len(atoms), LANES):
        store(long, WEIGHT, at, load(weights, 0, at) * load(long, ATOM_GAIN, at))
    return known


@kernel(inner=True, inline=True)
def _score(work: _Work, correlations: Vector, at: int) -> Vector:
    return magnitude(correlations) * load(work.long, WEIGHT, at)


@kernel(inner=True, inline=True)
def _highest(work: _Work, row: int) -> float:
    top = splat(work.long, 0)
    for at in range(0, work.long.shape[1], LANES):
        top = larger(top, _score(work, load(work.correlations, row, at), at))
    return greatest(top)


@kernel(inner=True, inline=True)
def _first_with(work: _Work, row: int, score: float) -> np.uintp:
    for at in range(0, work.long.shape[1], LANES):
        lane = first_reaching(_score(work, load(work.correlations, row, at), at), score)
        if lane < LANES:
            return np.uintp(at + lane)
    return np.uintp(0)


@kernel(inner=True)
def _correlate(panels: FloatArray, work: _Work, row: int, known: int) -> float:
    """Correlate the residual with every atom, and return the highest score. Two panels go at once."""
    residual, last = work.samples[RESIDUAL], len(panels) - 1
    for one in range(0, last + 1, 2):
        other, a, b = min(one + 1, last), splat(panels, 0), splat(panels, 0)
        for sample in work.known[:known]:
            amount = residual[np.uintp(sample)]
            a, b = (
                a + load(panels, one, sample * LANES) * amount,
                b + load(panels, other, sample * LANES) * amount,
            )
        store(work.correlations, row, one * LANES, a)
        store(work.correlations, row, other * LANES, b)
    return _highest(work, row)


@kernel(inner=True, inline=True)
def _update(gram: FloatArray, work: _Work, row: int, count: int, scale: float, step: float) -> float:
    """Add the newest atom to the basis, and take it out of the correlations. Returns the highest score."""
    w, basis, best, top = work.short[W], work.basis, work.chosen[count], splat(gram, 0)
    for panel in range(len(basis)):
        at = panel * LANES
        products = load(gram, best, at)
        for term in range(count):
            products = products - load(basis, panel, term * LANES) * w[term]
        scaled = products * splat(gram, scale)
        store(basis, panel, count * LANES, scaled)
        correlations = load(work.correlations, row, at) - scaled * splat(gram, step)
        store(work.correlations, row, at, correlations)
        top = larger(top, _score(work, correlations, at))
    return greatest(top)


@kernel(inner=True, inline=True)
def _transpose_times_w(work: _Work, count: int, at: int) -> Vector:
    sums, w = splat(work.factor, 0), work.short[W]
    for term in range(at, count):
        sums += load(work.factor, term, at) * w[np.uintp(term)]
    return sums


@kernel(inner=True, inline=True)
def _extend_factor(work: _Work, count: int, epsilon: float) -> tuple[float, float]:
    """Add the row for an atom whose products with the basis are W. Returns its last entry and squared length.

    The length is 0 if the atom lies in the others' span, as far as rounding can tell.
    """
    factor, w, real = work.factor, work.short[W], work.factor.dtype.type
    pivot, squares = real(1), splat(factor, 0)
    for at in range(count):
        pivot -= w[at] * w[at]
    scale = real(1) / np.sqrt(max(pivot, epsilon))
    for at in range(0, count + 1, LANES):
        row = _transpose_times_w(work, count, at)
        store(factor, count, at, row * -scale)
        squares += row * row
    factor[count, count], spread = scale, real(1) + total(squares)
    return scale, spread * scale * scale if pivot > real(PIVOT_NOISE) * epsilon * spread else real(0)


@kernel(inner=True, inline=True)
def _residual(atoms: FloatArray, work: _Work, count: int) -> float:
    samples, short, squares = work.samples, work.short, splat(atoms, 0)
    for at in range(0, samples.shape[1], LANES):
        rest = load(samples, SIGNAL, at)
        for term in range(count):
            rest = rest - load(atoms, work.chosen[term], at) * (short[X, term] * short[GAIN, term])
        rest = rest * load(samples, KNOWN, at)
        store(samples, RESIDUAL, at, rest)
        squares += rest * rest
    return np.sqrt(total(squares))


@kernel(inner=True, inline=True)
def _dot(one: FloatArray, row: int, other: FloatArray, other_row: int, length: int) -> float:
    sums = splat(one, 0)
    for at in range(0, length, LANES):
        sums += load(one, row, at) * load(other, other_row, at)
    return total(sums)


@kernel(inner=True, inline=True)
def _project(atoms: FloatArray, work: _Work, vector: int, count: int) -> None:
    """W = the products of a row of `samples` with the basis."""
    short = work.short
    for at in range(count):
        short[G, at] = _dot(atoms, work.chosen[at], work.samples, vector, atoms.shape[1]) * short[GAIN, at]
    for at in range(count):
        short[W, at] = _dot(work.factor, at, short, G, at + 1)


@kernel(inner=True, inline=True)
def _refine(atoms: FloatArray, work: _Work, count: int) -> float:
    """Fit what the coefficients have left of the signal, and add that. Returns how much was left."""
    left = _residual(atoms, work, count)
    _project(atoms, work, RESIDUAL, count)
    for at in range(0, count, LANES):
        store(work.short, X, at, load(work.short, X, at) + _transpose_times_w(work, count, at))
    return left
