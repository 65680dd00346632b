"""Recovering signals from a dictionary and measurements."""

import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from echolume.reconstruction.problems import Problem, make_dictionary, measure
from echolume.reconstruction.progress import silent
from echolume.reconstruction.settings import ProblemSettings, StopSettings
from echolume.sparse.coder import SparseCode, SparseCoder
from echolume.sparse.engine import Progress
from echolume.sparse.inputs import working_type
from echolume.sparse.planning import Shape, choose_backend

_FIRST_TRY = 32


def cut_at(
    coder: SparseCoder, signals: np.ndarray, code: SparseCode, steps: np.ndarray, progress: Progress | None
) -> SparseCode:
    """The same pursuits again, each stopped after its number of `steps`."""
    columns = np.arange(len(steps))
    reached, before = code.residuals[steps, columns], code.residuals[np.maximum(steps - 1, 0), columns]
    tolerances = np.where(steps > 0, np.sqrt(reached.astype(float) * before), 2)
    return coder.encode(signals, sparsity=max(int(steps.max()), 1), tolerance=tolerances, progress=progress)


def encode_while_telling(coder: SparseCoder, signals: np.ndarray, progress: Progress | None) -> SparseCode:
    """Stop where the atoms so far have gained most over what the best of n would gain on noise."""
    m, n = coder.shape
    most = max(min(2 * m // 3, n), 1)
    limit = min(_FIRST_TRY, most)
    while True:
        code = coder.encode(signals, sparsity=limit, progress=progress)
        logs = 2 * np.log(np.maximum(code.residuals, np.finfo(code.residuals.dtype).eps, dtype=float))
        evidence = -np.diff(logs, axis=0) * (m - np.arange(limit))[:, None] - (2 * np.log(n) + 2)
        steps = np.cumsum(np.insert(evidence, 0, 0, axis=0), axis=0).argmax(axis=0)
        if limit == most or steps.max() < limit / 2:
            return cut_at(coder, signals, code, steps, progress)
        limit = min(4 * limit, most)


@dataclass(frozen=True, eq=False)
class Steps:
    """One signal's pursuit. Row s of `values` is the coefficients of `support` after s steps."""

    support: np.ndarray
    values: np.ndarray
    residuals: np.ndarray
    truth: np.ndarray | None
    size: int

    def coefficients(self, step: int) -> np.ndarray:
        dense = np.zeros(self.size)
        dense[self.support] = self.values[step]
        return dense

    def error(self, step: int) -> float | None:
        """|coefficients − truth| / |truth|."""
        if self.truth is None or not self.truth.any():
            return None
        return float(np.linalg.norm(self.coefficients(step) - self.truth) / np.linalg.norm(self.truth))


@dataclass(frozen=True, eq=False)
class Reconstruction:
    problem: Problem
    code: SparseCode
    backend: str

    def steps(self, index: int) -> Steps:
        """The atoms come one at a time, so one QR factorisation holds every step's least squares."""
        from scipy.linalg import solve_triangular

        problem, count = self.problem, self.code.counts[index]
        support, values = self.code.support[:count, index], np.zeros((count + 1, count))
        if count:
            q, r = np.linalg.qr(problem.dictionary[:, support].astype(float))
            values[1:] = np.cumsum(solve_triangular(r, np.diag(problem.signals[:, index] @ q)), axis=1).T
        truth = None if problem.truth is None else problem.truth[:, index].astype(float)
        return Steps(support, values, self.code.residuals[: count + 1, index], truth, self.code.size)


def recover(
    problem: Problem, stop: StopSettings, *, backend: str = "auto", progress: Progress = silent
) -> Reconstruction:
    dictionary, signals = problem.dictionary, problem.signals
    m, n = dictionary.shape
    shape = Shape(m, n, signals.shape[1], stop.sparsity or m // 4, masked=False)
    backend = choose_backend(backend, shape, on_device=False).name
    coder = SparseCoder(dictionary, backend=backend, dtype=working_type(dictionary, signals))
    if stop == StopSettings():
        code = encode_while_telling(coder, signals, progress)
    else:
        code = coder.encode(signals, sparsity=stop.sparsity, tolerance=stop.tolerance, progress=progress)
    return Reconstruction(problem, code, backend)


CELLS, TRIALS, LENGTH = 20, 32, 256
SHARES = (np.arange(CELLS) + 0.5) / CELLS  # The middles of the cells, along both axes.


def map_settings(settings: ProblemSettings) -> ProblemSettings:
    """Just what the map depends on."""
    return dataclasses.replace(settings, m=1, n=LENGTH, k=1)


def draw_map(settings: ProblemSettings, backend: str = "auto") -> Iterator[np.ndarray]:
    """Yields the share of successes, as [k/m, m/n], after each column. The rest is NaN until then.

    OMP takes k steps. It succeeds if the coefficients' error is at most 0.1% plus twice the noise.
    """
    success = np.full((CELLS, CELLS), np.nan)
    backend = choose_backend(
        backend, Shape(LENGTH // 2, LENGTH, TRIALS, LENGTH // 4, False), on_device=False
    ).name
    for column, m in enumerate(np.round(SHARES * LENGTH).astype(int).tolist()):
        own = dataclasses.replace(map_settings(settings), m=m, seed=(CELLS * settings.seed + column) % 2**31)
        dictionary = make_dictionary(own)
        coder = SparseCoder(dictionary, backend=backend)
        for row, share in enumerate(SHARES):
            k = max(round(share * m), 1)
            signals, truth = measure(dictionary, dataclasses.replace(own, k=k), TRIALS)
            errors = np.linalg.norm(coder(signals, sparsity=k) - truth, axis=0) / np.linalg.norm(
                truth, axis=0
            )
            success[row, column] = np.mean(errors <= 1e-3 + 2 * settings.noise)
        yield success.copy()
