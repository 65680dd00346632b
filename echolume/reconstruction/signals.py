"""Recovering signals from a dictionary and measurements, and mapping how often that succeeds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from echolume.reconstruction.inputs import as_doubles
from echolume.reconstruction.problems import Problem, make_dictionary, make_signals
from echolume.reconstruction.progress import no_progress
from echolume.reconstruction.settings import ProblemSettings, StopSettings
from echolume.sparse.coder import SparseCoder
from echolume.sparse.doubts import Doubt
from echolume.sparse.engine import Progress
from echolume.sparse.inputs import working_type
from echolume.sparse.planning import Shape, choose_backend
from echolume.sparse.sparse_code import SparseCode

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
    atoms: np.ndarray  # The columns of `support`.
    measured: np.ndarray

    def coefficients(self, step: int) -> np.ndarray:
        dense = np.zeros(self.size, self.values.dtype)
        dense[self.support] = self.values[step]
        return dense

    def fitted(self, step: int) -> np.ndarray:
        return self.atoms @ self.values[step]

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
    nonnegative: bool = False
    coder: SparseCoder | None = None  # Kept for `doubts`, unless the problem was generated.

    def steps(self, index: int) -> Steps:
        """Return one signal's steps. One QR factorisation gives the least-squares fit of them all."""
        from scipy.linalg import solve_triangular

        problem = self.problem
        dtype = complex if problem.is_complex else float
        count = self.code.counts[index]
        support = self.code.support[:count, index]
        atoms = problem.dictionary[:, support].astype(dtype)
        measured = problem.signals[:, index].astype(dtype)
        values: np.ndarray = np.zeros((count + 1, count), dtype)
        if count:
            q, r = np.linalg.qr(atoms)
            values[1:] = np.cumsum(solve_triangular(r, np.diag(measured @ q.conj())), axis=1).T
        truth = None if problem.truth is None else as_doubles(problem.truth[:, index])
        residuals = self.code.residuals[: count + 1, index]
        return Steps(support, values, residuals, truth, self.code.size, atoms, measured)

    def doubts(self, signals: Sequence[int]) -> list[Doubt]:
        """Return the atoms of these signals that the data do not tell from others like them."""
        if self.coder is None:
            return []
        code = self.code
        part = SparseCode(
            code.support[:, signals],
            code.values[:, signals],
            code.residuals[:, signals],
            code.counts[signals],
            code.size,
        )
        found = self.coder.doubts(self.problem.signals[:, signals], part, nonnegative=self.nonnegative)
        return [doubt._replace(signal=signals[doubt.signal]) for doubt in found]

    def warning(self, doubts: list[Doubt]) -> str:
        """Word the doubts of one signal."""
        if not doubts:
            return ""
        worst = max(doubts, key=lambda doubt: doubt.likeness)
        atom, rival = (self.problem.atom_name(index) for index in (worst.atom, worst.rival))
        more = f", nor {len(doubts) - 1:,} more from others like them" if len(doubts) > 1 else ""
        text = (
            "The atoms are too alike to trust the choice among them: the data do not tell "
            f"{atom} from {rival} (correlation {worst.likeness:.4f}){more}."
        )
        if not (self.nonnegative or self.problem.is_complex):
            text += " For a mixture, allow no negative coefficients."
        return text


def recover(
    problem: Problem, stop: StopSettings, *, backend: str = "auto", progress: Progress = no_progress
) -> Reconstruction:
    dictionary, signals = problem.dictionary, problem.signals
    m, n = dictionary.shape
    shape = Shape(m, n, signals.shape[1], stop.sparsity or m // 4, masked=False)
    backend = choose_backend(backend, shape, on_device=False, nonnegative=stop.nonnegative).name
    coder = SparseCoder(dictionary, backend=backend, dtype=working_type(dictionary, signals))
    code = coder.encode(
        signals,
        sparsity=stop.sparsity,
        tolerance=stop.tolerance,
        nonnegative=stop.nonnegative,
        until_noise=stop.stops_at_noise,
        progress=progress,
    )
    return Reconstruction(problem, code, backend, stop.nonnegative, coder if problem.files else None)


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
            found = coder.encode(signals, sparsity=k).dense()
            errors = np.linalg.norm(found - truth, axis=0) / np.linalg.norm(truth, axis=0)
            success[row, column] = np.mean(errors <= 1e-3 + 2 * settings.noise)
        yield success.copy()
