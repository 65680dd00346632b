"""Recovering signals from a dictionary and measurements."""

from dataclasses import dataclass

import numpy as np

from echolume.reconstruction.problems import Problem
from echolume.reconstruction.settings import StopSettings
from echolume.reconstruction.stages import silent
from echolume.reconstruction.stopping import encode_while_telling
from echolume.sparse.coder import SparseCode, SparseCoder
from echolume.sparse.engine import Progress
from echolume.sparse.inputs import working_type
from echolume.sparse.planning import Shape, choose_backend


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
