"""Stopping a pursuit where further atoms explain no more than they would explain of pure noise."""

import math
from collections.abc import Callable

import numpy as np

from echolume.backends import on_host
from echolume.contract.omp import CodeRows

_FIRST_LIMIT = 32


def noise_gain(n: int, *, is_complex: bool = False) -> float:
    """The χ² by which the best of `n` atoms improves a fit to pure noise, at most, about 9 times in 10."""
    return 2 * math.log(n) + (5 if is_complex else 2)


def most_atoms(known: np.ndarray) -> np.ndarray:
    """With more atoms than this, too little is left of `known` samples to measure the noise."""
    return np.maximum(2 * known // 3, 1)


def tolerances_after(residuals: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """Tolerances that stop a repeated pursuit after `steps`. `residuals` has a column for each signal."""
    columns = np.arange(len(steps))
    after = residuals[steps, columns]
    before = residuals[np.maximum(steps - 1, 0), columns]
    return np.where(steps > 0, np.sqrt(after.astype(float) * before), 2)


def find_noise_stops(
    pursue: Callable[[int], CodeRows], known: np.ndarray, n: int, limit: int
) -> tuple[int, np.ndarray]:
    """Return the sparsity and tolerances that stop each signal where its atoms have gained most over noise.

    `pursue` finds up to a number of atoms. `known` is each signal's number of samples.
    """
    allowed = most_atoms(known)
    limit = min(limit, int(allowed.max()))
    room = min(_FIRST_LIMIT, limit)
    while True:
        code = pursue(room)
        is_complex = code.values.dtype.kind == "c"
        residuals = on_host(code.residuals).T
        logs = 2 * np.log(np.maximum(residuals, np.finfo(residuals.dtype).eps, dtype=float))
        taken = np.arange(room)[:, None]
        freedom = np.where(taken < allowed, known - taken, 0) * (2 if is_complex else 1)
        evidence = -np.diff(logs, axis=0) * freedom - noise_gain(n, is_complex=is_complex)
        steps = np.cumsum(np.insert(evidence, 0, 0, axis=0), axis=0).argmax(axis=0)
        if room == limit or steps.max() < room / 2:
            return max(int(steps.max()), 1), tolerances_after(residuals, steps)
        room = min(4 * room, limit)
