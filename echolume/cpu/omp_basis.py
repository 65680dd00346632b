"""The chosen atoms of a non-negative fit, as an orthonormal basis to which atoms are added and dropped.

Alike atoms are too ill-conditioned for a Gram matrix. Each vector of the basis is followed by its products
with every atom and with the signal. The chosen atoms' columns of those are the triangular factor, and one
rotation of two rows keeps all of it up to date.
"""

import math
from typing import NamedTuple

import numpy as np

from echolume.array_types import FloatArray
from echolume.cpu.compile import kernel

LEAST_NEW = 1e-13  # The share of an atom's length that must lie outside the others' span.


class Fit(NamedTuple):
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


@kernel(inner=True)
def inverse_row(fit: Fit, count: int, place: int) -> float:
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
def settle(fit: Fit, count: int) -> int:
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
        count = drop_atom(fit, count, first)


@kernel(inner=True)
def add_atom(fit: Fit, count: int, atom: int) -> int:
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
def drop_atom(fit: Fit, count: int, place: int) -> int:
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
def save_choice(fit: Fit, count: int, slot: int) -> int:
    for at in range(count):
        fit.saved[slot, at] = fit.chosen[at]
    return count


@kernel(inner=True)
def restore_choice(fit: Fit, count: int, earlier: int, slot: int) -> int:
    """Go back to the `earlier` atoms that were saved."""
    for place in range(count - 1, -1, -1):
        if not _holds(fit.saved[slot], earlier, fit.chosen[place]):
            count = drop_atom(fit, count, place)
    for at in range(earlier):
        if not _holds(fit.chosen, count, fit.saved[slot, at]):
            count = add_atom(fit, count, fit.saved[slot, at])
    return settle(fit, count)


@kernel(inner=True)
def _holds(atoms: np.ndarray, count: int, atom: int) -> bool:
    found = False
    for at in range(count):
        found |= atoms[at] == atom
    return found


@kernel(inner=True)
def correlate(fit: Fit, count: int) -> None:
    for atom in range(len(fit.atoms)):
        fit.correlations[atom] = _dot(fit.atoms[atom], fit.residual)
    for at in range(count):
        fit.correlations[fit.chosen[at]] = 0


@kernel(inner=True)
def find_residual(fit: Fit, count: int) -> float:
    for at in range(len(fit.signal)):
        fit.residual[at] = fit.signal[at]
    return _orthogonalise(fit, count, fit.residual)


@kernel(inner=True)
def _orthogonalise(fit: Fit, count: int, vector: np.ndarray) -> float:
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
