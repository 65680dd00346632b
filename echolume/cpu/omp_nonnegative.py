"""Sparse fits without negative coefficients, a signal to a thread, in float64.

Lawson and Hanson's active-set method goes past the wanted number of atoms, which undoes wrong early choices.
Then the least useful atoms are dropped, and atoms are exchanged for others while that improves the fit.
"""

import math

import numpy as np

from echolume.array_types import Array, BoolArray, FloatArray
from echolume.contract.omp import Batch, CodeRows, Goal
from echolume.cpu.compile import kernel
from echolume.cpu.omp_basis import (
    Fit,
    add_atom,
    correlate,
    drop_atom,
    find_residual,
    inverse_row,
    restore_choice,
    save_choice,
    settle,
)
from echolume.cpu.shares import run_shares

# gpu/kernels/omp_nonnegative.cu explains these.
EXACT = 2e-16
FAINTEST = 1e-12
LEAST_CORRELATION = 1e-14
LEAST_GAIN = 1e-9
CHEAP = 10.0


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
    fit = Fit(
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
def _pursue(fit: Fit, goal: Goal, known: int, tolerance: float, rounding: float, width: int) -> int:
    """Return the number of atoms, which is past `width` if the signal needs more room."""
    limit = min(goal.limit, max(2 * known // 3, 1)) if goal.noise_gain else goal.limit
    tolerance = max(tolerance, rounding)
    count = enough = 0
    left = find_residual(fit, count)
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
        earlier = save_choice(fit, count, 0)
        count = settle(fit, drop_atom(fit, count, _least_useful(fit, count)))
        left = find_residual(fit, count)
        if left > tolerance and (count < earlier - 1 or _evidence(left, before, known - count) > CHEAP):
            count, left = _exchange(fit, count, earlier - 1)
        is_noise = goal.noise_gain > 0 and _evidence(left, before, known - count) < goal.noise_gain
        if earlier <= limit and left > tolerance and not is_noise:
            count = restore_choice(fit, count, earlier, 0)
            break
        complete = complete and left <= rounding
    return count if complete else _exchange(fit, count, count)[0]


@kernel(inner=True)
def _evidence(worse: float, better: float, freedom: int) -> float:
    """The χ² between two fits, with the noise taken from their residuals."""
    return 2 * freedom * math.log(max(worse, 1e-17) / max(better, 1e-17))


@kernel(inner=True)
def _improve(fit: Fit, count: int, left: float) -> tuple[int, float]:
    """One step of Lawson and Hanson. Returns the count and |residual|, which is no lower at the optimum."""
    correlate(fit, count)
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
        if add_atom(fit, count, best) > count and fit.basis[count, -1] > 0:
            count = settle(fit, count + 1)
            return count, find_residual(fit, count)
        fit.correlations[best] = 0


@kernel(inner=True)
def _exchange(fit: Fit, count: int, wanted: int) -> tuple[int, float]:
    """Fill up to `wanted` atoms, and exchange one at a time until no exchange improves the fit."""
    left = find_residual(fit, count)
    place = failures = 0
    while True:
        while count < wanted:
            before = left
            count, left = _improve(fit, count, left)
            if not left < before:
                break
        correlate(fit, count)
        rival = -1
        while rival < 0 and failures < count:
            place = (place + 1) % count
            failures += 1
            rival = _best_rival(fit, count, place, left)
        if rival < 0:
            return count, left
        earlier = save_choice(fit, count, 1)
        count = settle(fit, add_atom(fit, drop_atom(fit, count, place), rival))
        now = find_residual(fit, count)
        if now < left * (1 - LEAST_GAIN):
            left = now
            failures = 0
        else:
            count = restore_choice(fit, count, earlier, 1)
            find_residual(fit, count)
            wanted = min(wanted, count)
            place -= 1  # The atom came back at the end, and the next one has its place.


@kernel(inner=True)
def _best_rival(fit: Fit, count: int, place: int, left: float) -> int:
    """The atom that would improve the fit most in the stead of the one at `place`, or -1."""
    n, m = fit.atoms.shape
    scale = 1 / math.sqrt(inverse_row(fit, count, place))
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
def _least_useful(fit: Fit, count: int) -> int:
    least = 0
    lowest = math.inf
    for place in range(count):
        loss = fit.x[place] ** 2 / inverse_row(fit, count, place)
        if loss < lowest:
            lowest = loss
            least = place
    return least


@kernel(inner=True)
def _write(fit: Fit, count: int, code: CodeRows, index: int) -> None:
    width = code.support.shape[1]
    squares = math.inf if count > width else find_residual(fit, count) ** 2
    code.counts[index] = min(count, width)
    code.residuals[index, width] = math.sqrt(squares)
    for at in range(width - 1, -1, -1):
        used = at < count <= width
        squares += fit.basis[at, -1] ** 2 if used else 0
        code.support[index, at] = fit.chosen[at] if used else -1
        code.values[index, at] = fit.x[at] if used else 0
        code.residuals[index, at] = math.sqrt(squares)
