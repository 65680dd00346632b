"""Sparse fits without negative coefficients, a signal to a thread, in float64.

Lawson and Hanson's active-set method goes past the wanted number of atoms, which undoes wrong early choices.
Then the least useful atoms are dropped, and atoms are exchanged for others while that improves the fit.

Alike atoms are too ill-conditioned for a Gram matrix, so the chosen ones are kept as an orthonormal basis.
Each vector of the basis is followed by its products with every atom and with the signal. The chosen atoms'
columns of those are the triangular factor, and one rotation of two rows keeps all of it up to date.
"""

import math
from typing import NamedTuple

import numpy as np

from echolume.array_types import Array, BoolArray, FloatArray
from echolume.contract.omp import Batch, CodeRows, Goal
from echolume.cpu.compile import kernel
from echolume.cpu.omp_batch import plain_int
from echolume.cpu.shares import run_shares

# gpu/kernels/omp_nonnegative.cu explains these.
EXACT, FAINTEST, LEAST_CORRELATION, LEAST_NEW, LEAST_GAIN, CHEAP = 2e-16, 1e-12, 1e-14, 1e-13, 1e-9, 10.0


class _Fit(NamedTuple):
    """One thread's arrays, for the signal that it is fitting."""

    atoms: FloatArray
    weights: np.ndarray  # Zero for the atoms that this signal cannot use.
    energies: np.ndarray  # Of the atoms' known samples.
    known: np.ndarray
    signal: np.ndarray
    residual: np.ndarray
    basis: np.ndarray
    correlations: np.ndarray
    along: np.ndarray
    outside: np.ndarray
    chosen: np.ndarray
    saved: np.ndarray  # Two earlier choices: before a drop, and before an exchange.
    x: np.ndarray
    trial: np.ndarray


def pursue_nonnegative(atoms: Array, weights: Array, goal: Goal, batch: Batch, code: CodeRows) -> None:
    masks = np.zeros((0, 0), bool) if batch.masks is None else batch.masks
    arguments = atoms, weights, batch.signals, masks, batch.tolerances, goal, code
    run_shares(_run_share, arguments, len(batch.signals))


@kernel()
def _run_share(
    atoms: FloatArray,
    weights: FloatArray,
    signals: FloatArray,
    masks: BoolArray,
    tolerances: FloatArray,
    goal: Goal,
    code: CodeRows,
    workers: int,
    worker: int,
) -> None:
    n, m = atoms.shape
    rows = goal.capacity + 1  # An exchange adds before it drops.
    fit = _Fit(
        atoms,
        np.empty(n),
        np.empty(n),
        np.empty(m),
        np.empty(m),
        np.empty(m),
        np.empty((rows, m + n + 1)),
        np.empty(n),
        np.empty(n),
        np.empty(n),
        np.empty(rows, np.intp),
        np.empty((2, rows), np.intp),
        np.empty(rows),
        np.empty(rows),
    )
    rounding = np.finfo(atoms.dtype).eps + 8 * EXACT
    for index in range(worker, len(signals), workers):
        known = 0
        for at in range(m):
            fit.signal[at] = signals[index, at]
            fit.known[at] = masks[index, at] if len(masks) else True
            known += fit.known[at] > 0
        for atom in range(n):
            energy = 0.0 if len(masks) else 1.0
            for at in range(m if len(masks) else 0):
                energy += fit.known[at] * atoms[atom, at] * atoms[atom, at]
            fit.energies[atom] = energy
            fit.weights[atom] = weights[atom] / math.sqrt(energy) if energy > FAINTEST else 0
        count = _pursue(fit, goal, known, tolerances[index], rounding, code.support.shape[1])
        _write(fit, count, code, index)


@kernel(inner=True)
def _pursue(fit: _Fit, goal: Goal, known: int, tolerance: float, rounding: float, width: int) -> int:
    """Return the number of atoms, which is past `width` if the signal needs more room."""
    limit = min(goal.limit, max(2 * known // 3, 1)) if goal.noise_gain else goal.limit
    tolerance = max(tolerance, rounding)
    count = enough = plain_int(0)
    left = _find_residual(fit, count)
    if left <= tolerance:
        return count
    evidence = most_evidence = 0.0
    reached = complete = False
    while count < min(goal.capacity, known, 2 * enough + goal.spare):
        before = left
        earlier = count
        count, left = _improve(fit, count, left)
        complete = not left < before or left <= EXACT
        evidence += _evidence(before, left, known - earlier) - goal.noise_gain * (count - earlier)
        if not reached and (evidence > most_evidence or not goal.noise_gain):
            most_evidence = evidence
            enough = min(count, limit)
            reached = left <= tolerance
        if complete:
            break
    if limit > width and (enough > width or (count == goal.capacity < known and not complete)):
        return width + 1
    if goal.noise_gain:
        limit = enough
    while count and (count > limit or goal.noise_gain > 0 or left <= tolerance):
        before = left
        earlier = _save(fit, count, plain_int(0))
        count = _settle(fit, _remove(fit, count, _least_useful(fit, count)))
        left = _find_residual(fit, count)
        if left > tolerance and (count < earlier - 1 or _evidence(left, before, known - count) > CHEAP):
            count, left = _exchange(fit, count, earlier - 1)
        is_noise = goal.noise_gain > 0 and _evidence(left, before, known - count) < goal.noise_gain
        if earlier <= limit and left > tolerance and not is_noise:
            count = _restore(fit, count, earlier, plain_int(0))
            break
        complete = complete and left <= rounding
    return count if complete else _exchange(fit, count, count)[0]


@kernel(inner=True)
def _evidence(worse: float, better: float, freedom: int) -> float:
    """The χ² between two fits, with the noise taken from their residuals."""
    return 2 * freedom * math.log(max(worse, 1e-17) / max(better, 1e-17))


@kernel(inner=True)
def _improve(fit: _Fit, count: int, left: float) -> tuple[int, float]:
    """One step of Lawson and Hanson. Returns the count and |residual|, which is no lower at the optimum."""
    _correlate(fit, count)
    while True:
        best = -1
        highest = 0.0
        for atom in range(len(fit.atoms)):
            correlation = fit.correlations[atom]
            if correlation > LEAST_CORRELATION * left and correlation * fit.weights[atom] > highest:
                highest = correlation * fit.weights[atom]
                best = atom
        if best < 0:
            return count, left
        if _append(fit, count, best) > count and fit.basis[count, -1] > 0:
            count = _settle(fit, count + 1)
            return count, _find_residual(fit, count)
        fit.correlations[best] = 0


@kernel(inner=True)
def _exchange(fit: _Fit, count: int, wanted: int) -> tuple[int, float]:
    """Fill up to `wanted` atoms, and exchange one at a time until no exchange improves the fit."""
    left = _find_residual(fit, count)
    place = failures = plain_int(0)
    while True:
        while count < wanted:
            before = left
            count, left = _improve(fit, count, left)
            if not left < before:
                break
        _correlate(fit, count)
        rival = -1
        while rival < 0 and failures < count:
            place = (place + 1) % count
            failures += 1
            rival = _best_rival(fit, count, place, left)
        if rival < 0:
            return count, left
        earlier = _save(fit, count, plain_int(1))
        count = _settle(fit, _append(fit, _remove(fit, count, place), rival))
        now = _find_residual(fit, count)
        if now < left * (1 - LEAST_GAIN):
            left = now
            failures = plain_int(0)
        else:
            count = _restore(fit, count, earlier, plain_int(1))
            _find_residual(fit, count)
            wanted = min(wanted, count)
            place -= 1  # The atom came back at the end, and the next one has its place.


@kernel(inner=True)
def _best_rival(fit: _Fit, count: int, place: int, left: float) -> int:
    """The atom that would improve the fit most in the stead of the one at `place`, or -1."""
    n, m = fit.atoms.shape
    scale = 1 / math.sqrt(_inverse_row(fit, count, place))
    lost = fit.x[place] * scale
    for atom in range(n):
        fit.along[atom] = 0
        fit.outside[atom] = fit.energies[atom]
    for row in range(count):
        products = fit.basis[row, m:]
        amount = fit.trial[row] * scale
        for atom in range(n):
            fit.along[atom] += amount * products[atom]
            fit.outside[atom] -= products[atom] * products[atom]
    for at in range(count):
        fit.outside[fit.chosen[at]] = math.inf
    best = -1
    highest = lost * lost + 2 * LEAST_GAIN * left * left
    for atom in range(n):
        correlation = fit.correlations[atom] + lost * fit.along[atom]
        gain = correlation**2 / (max(fit.outside[atom], LEAST_CORRELATION) + fit.along[atom] ** 2)
        if gain > highest and correlation > 0 and fit.weights[atom] > 0:
            highest = gain
            best = atom
    return best


@kernel(inner=True)
def _least_useful(fit: _Fit, count: int) -> int:
    least = 0
    lowest = math.inf
    for place in range(count):
        loss = fit.x[place] ** 2 / _inverse_row(fit, count, place)
        if loss < lowest:
            lowest = loss
            least = place
    return least


@kernel(inner=True)
def _inverse_row(fit: _Fit, count: int, place: int) -> float:
    """Put a row of the triangular factor's inverse in `trial`, and return its squared length."""
    squares = 0.0
    for column in range(count):
        at = len(fit.signal) + fit.chosen[column]
        value = 1.0 if column == place else 0.0
        for row in range(place, column):
            value -= fit.trial[row] * fit.basis[row, at]
        fit.trial[column] = value / fit.basis[column, at]
        squares += fit.trial[column] ** 2
    return squares


@kernel(inner=True)
def _settle(fit: _Fit, count: int) -> int:
    """Move the coefficients towards the least-squares fit, and drop each atom whose own reaches zero."""
    m = len(fit.signal)
    while True:
        first = -1
        share = 2.0
        for row in range(count - 1, -1, -1):
            value = fit.basis[row, -1]
            for column in range(row + 1, count):
                value -= fit.basis[row, m + fit.chosen[column]] * fit.trial[column]
            value /= fit.basis[row, m + fit.chosen[row]]
            fit.trial[row] = value
            reach = fit.x[row] / (fit.x[row] - value) if fit.x[row] > 0 else 0.0
            if value <= 0 and reach < share:
                share = reach
                first = row
        for row in range(count):
            fit.x[row] = fit.trial[row] if first < 0 else fit.x[row] + share * (fit.trial[row] - fit.x[row])
        if first < 0:
            return count
        count = _remove(fit, count, first)


@kernel(inner=True)
def _append(fit: _Fit, count: int, atom: int) -> int:
    """Add an atom with a coefficient of zero, unless it lies in the others' span. Returns the count."""
    n, m = fit.atoms.shape
    row = fit.basis[count]
    new = row[:m]
    for at in range(m):
        new[at] = fit.atoms[atom, at] * fit.known[at]
    length = _orthogonalise(fit, count, new)
    if length <= LEAST_NEW * math.sqrt(fit.energies[atom]):
        return count
    for at in range(m):
        new[at] /= length
    for other in range(n):
        row[m + other] = _dot(fit.atoms[other], new)
    row[m + atom] = length
    row[-1] = _dot(fit.signal, new)
    fit.chosen[count] = atom
    fit.x[count] = 0
    return count + 1


@kernel(inner=True)
def _remove(fit: _Fit, count: int, place: int) -> int:
    for row in range(place, count - 1):
        fit.chosen[row] = fit.chosen[row + 1]
        fit.x[row] = fit.x[row + 1]
        upper = fit.basis[row]
        lower = fit.basis[row + 1]
        column = len(fit.signal) + fit.chosen[row]
        length = math.sqrt(upper[column] ** 2 + lower[column] ** 2)
        cosine = upper[column] / length
        sine = lower[column] / length
        for at in range(len(upper)):
            value = upper[at]
            upper[at] = cosine * value + sine * lower[at]
            lower[at] = cosine * lower[at] - sine * value
    return count - 1


@kernel(inner=True)
def _save(fit: _Fit, count: int, slot: int) -> int:
    for at in range(count):
        fit.saved[slot, at] = fit.chosen[at]
    return count


@kernel(inner=True)
def _restore(fit: _Fit, count: int, earlier: int, slot: int) -> int:
    """Go back to the `earlier` atoms that were saved."""
    for place in range(count - 1, -1, -1):
        if not _holds(fit.saved[slot], earlier, fit.chosen[place]):
            count = _remove(fit, count, place)
    for at in range(earlier):
        if not _holds(fit.chosen, count, fit.saved[slot, at]):
            count = _append(fit, count, fit.saved[slot, at])
    return _settle(fit, count)


@kernel(inner=True)
def _holds(atoms: np.ndarray, count: int, atom: int) -> bool:
    found = False
    for at in range(count):
        found |= atoms[at] == atom
    return found


@kernel(inner=True)
def _correlate(fit: _Fit, count: int) -> None:
    for atom in range(len(fit.atoms)):
        fit.correlations[atom] = _dot(fit.atoms[atom], fit.residual)
    for at in range(count):
        fit.correlations[fit.chosen[at]] = 0


@kernel(inner=True)
def _find_residual(fit: _Fit, count: int) -> float:
    for at in range(len(fit.signal)):
        fit.residual[at] = fit.signal[at]
    return _orthogonalise(fit, count, fit.residual)


@kernel(inner=True)
def _orthogonalise(fit: _Fit, count: int, vector: np.ndarray) -> float:
    """Take the basis out of a vector, and return the length that is left."""
    for _ in range(2):  # The second pass takes out the rounding of the first.
        for row in range(count):
            unit = fit.basis[row]
            amount = _dot(unit, vector)
            for at in range(len(vector)):
                vector[at] -= amount * unit[at]
    return math.sqrt(_dot(vector, vector))


@kernel(inner=True, sums=True)
def _dot(one: FloatArray, other: FloatArray) -> float:
    total = 0.0
    for at in range(len(other)):
        total += one[at] * other[at]
    return total


@kernel(inner=True)
def _write(fit: _Fit, count: int, code: CodeRows, index: int) -> None:
    width = code.support.shape[1]
    squares = math.inf if count > width else _find_residual(fit, count) ** 2
    code.counts[index] = min(count, width)
    code.residuals[index, width] = math.sqrt(squares)
    for at in range(width - 1, -1, -1):
        used = at < count <= width
        squares += fit.basis[at, -1] ** 2 if used else 0
        code.support[index, at] = fit.chosen[at] if used else -1
        code.values[index, at] = fit.x[at] if used else 0
        code.residuals[index, at] = math.sqrt(squares)
