"""Recovering signals from a dictionary and measurements, and mapping how often that succeeds."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from echolume.reconstruction.problems import Problem, make_dictionary, make_signals
from echolume.reconstruction.progress import no_progress
from echolume.reconstruction.settings import ProblemSettings, StopSettings
from echolume.sparse.coder import SparseCode, SparseCoder
from echolume.sparse.engine import Progress
from echolume.sparse.inputs import working_type
from echolume.sparse.planning import Shape, choose_backend

_FIRST_STEP_LIMIT = 32
_MAP_TRIALS = 32
_MAP_LENGTH = 256
MAP_CELLS = 20
MAP_AXIS = (np.arange(MAP_CELLS) + 0.5) / MAP_CELLS  # The centres of the cells, along both axes.


@dataclass(frozen=True, eq=False)
class Steps:
    """The steps of one signal's pursuit."""

    support: np.ndarray
    values: np.ndarray  # Row s holds the coefficients of `support` after s steps.
    residuals: np.ndarray
    truth: np.ndarray | None
    size: int

    def coefficients(self, step: int) -> np.ndarray:
        dense = np.zeros(self.size)
        dense[self.support] = self.values[step]
        return dense

    def error(self, step: int) -> float | None:
        """Return |coefficients − truth| / |truth|."""
        if self.truth is None or not self.truth.any():
            return None
        return float(np.linalg.norm(self.coefficients(step) - self.truth) / np.linalg.norm(self.truth))


@dataclass(frozen=True, eq=False)
class Reconstruction:
    problem: Problem
    code: SparseCode
    backend: str

    def steps(self, index: int) -> Steps:
        """Return one signal's steps. One QR factorisation gives the least-squares fit of them all."""
        from scipy.linalg import solve_triangular

        count = self.code.counts[index]
        support = self.code.support[:count, index]
        values = np.zeros((count + 1, count))
        if count:
            q, r = np.linalg.qr(self.problem.dictionary[:, support].astype(float))
            values[1:] = np.cumsum(solve_triangular(r, np.diag(self.problem.signals[:, index] @ q)), axis=1).T
        truth = None if self.problem.truth is None else self.problem.truth[:, index].astype(float)
        return Steps(support, values, self.code.residuals[: count + 1, index], truth, self.code.size)


def recover(
    problem: Problem, stop: StopSettings, *, backend: str = "auto", progress: Progress = no_progress
) -> Reconstruction:
    dictionary, signals = problem.dictionary, problem.signals
    m, n = dictionary.shape
    shape = Shape(m, n, signals.shape[1], stop.sparsity or m // 4, masked=False)
    backend = choose_backend(backend, shape, on_device=False).name
    coder = SparseCoder(dictionary, backend=backend, dtype=working_type(dictionary, signals))
    if stop == StopSettings():
        code = _encode_until_noise(coder, signals, progress)
    else:
        code = coder.encode(signals, sparsity=stop.sparsity, tolerance=stop.tolerance, progress=progress)
    return Reconstruction(problem, code, backend)


def _encode_until_noise(coder: SparseCoder, signals: np.ndarray, progress: Progress) -> SparseCode:
    """Stop each signal where its atoms have gained most over what the best of n would gain on noise."""
    m, n = coder.shape
    max_steps = max(min(2 * m // 3, n), 1)
    limit = min(_FIRST_STEP_LIMIT, max_steps)
    while True:
        code = coder.encode(signals, sparsity=limit, progress=progress)
        logs = 2 * np.log(np.maximum(code.residuals, np.finfo(code.residuals.dtype).eps, dtype=float))
        evidence = -np.diff(logs, axis=0) * (m - np.arange(limit))[:, None] - (2 * np.log(n) + 2)
        steps = np.cumsum(np.insert(evidence, 0, 0, axis=0), axis=0).argmax(axis=0)
        if limit == max_steps or steps.max() < limit / 2:
            return truncate_code(coder, signals, code, steps, progress)
        limit = min(4 * limit, max_steps)


def truncate_code(
    coder: SparseCoder, signals: np.ndarray, code: SparseCode, steps: np.ndarray, progress: Progress
) -> SparseCode:
    """Repeat the pursuits that gave `code`, and stop each after its number of `steps`."""
    columns = np.arange(len(steps))
    after = code.residuals[steps, columns]
    before = code.residuals[np.maximum(steps - 1, 0), columns]
    tolerances = np.where(steps > 0, np.sqrt(after.astype(float) * before), 2)
    return coder.encode(signals, sparsity=max(int(steps.max()), 1), tolerance=tolerances, progress=progress)


def map_settings(settings: ProblemSettings) -> ProblemSettings:
    """Reset the settings that the phase map does not depend on."""
    return replace(settings, m=1, n=_MAP_LENGTH, k=1)


def phase_map(settings: ProblemSettings, backend: str = "auto") -> Iterator[np.ndarray]:
    """Yield OMP's success rates, as [k/m, m/n], after each column. Later columns are NaN until then.

    OMP takes k steps. It succeeds if the coefficients' error is at most 0.1% plus twice the noise.
    """
    success = np.full((MAP_CELLS, MAP_CELLS), np.nan)
    shape = Shape(_MAP_LENGTH // 2, _MAP_LENGTH, _MAP_TRIALS, _MAP_LENGTH // 4, masked=False)
    backend = choose_backend(backend, shape, on_device=False).name
    for column, m in enumerate(np.round(MAP_AXIS * _MAP_LENGTH).astype(int).tolist()):
        trial = replace(map_settings(settings), m=m, seed=(MAP_CELLS * settings.seed + column) % 2**31)
        dictionary = make_dictionary(trial)
        coder = SparseCoder(dictionary, backend=backend)
        for row, k_over_m in enumerate(MAP_AXIS):
            k = max(round(k_over_m * m), 1)
            signals, truth = make_signals(dictionary, replace(trial, k=k), _MAP_TRIALS)
            found = coder(signals, sparsity=k)
            errors = np.linalg.norm(found - truth, axis=0) / np.linalg.norm(truth, axis=0)
            success[row, column] = np.mean(errors <= 1e-3 + 2 * settings.noise)
        yield success.copy()
