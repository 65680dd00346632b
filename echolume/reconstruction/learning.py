"""Learning a dictionary from examples, by K-SVD. The pursuits run on either back end."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from echolume.array_types import Array
from echolume.backends import backend_of, is_device_array
from echolume.errors import InputError
from echolume.formats.memory import check_fits
from echolume.gpu_memory_errors import explains_full_gpu
from echolume.parameters import Number
from echolume.reconstruction.inputs import finite_array
from echolume.reconstruction.progress import no_progress, stage_progress
from echolume.sparse.coder import SparseCoder
from echolume.sparse.engine import Progress
from echolume.sparse.inputs import working_type
from echolume.sparse.planning import Shape, choose_backend

_FEWEST_USERS = 4  # Of an atom, to learn from.
_STALLED = 0.95  # The share of the error that a round leaves, above which an atom is replaced.
_SAME_ATOM = 0.99  # A cosine.
_SPLIT = 0.5  # How far the halves of a split atom start from it.


class Round(NamedTuple):
    code: np.ndarray  # (n, signals), from before the atoms were improved.
    residuals: np.ndarray  # (signals, m), from after.


@explains_full_gpu
def learn_dictionary(
    signals: ArrayLike,
    atoms: int | ArrayLike,
    *,
    sparsity: int,
    iterations: int = 50,
    seed: int = 0,
    backend: str = "auto",
    progress: Progress = no_progress,
) -> Array:
    """Learn atoms of which each signal needs only a few, by K-SVD.

    Parameters
    ----------
    signals : NumPy or CuPy array, (m, batch), real or complex, with a signal in each column, as for `omp`.
        They are neither centred nor scaled. Some dozens for each atom are needed.
    atoms : how many to learn; or a dictionary to start from, (m, n).
    sparsity : the atoms that each signal gets.
    iterations : rounds of a pursuit and an update of every atom.
    seed : chooses the signals that the atoms start from.
    backend : "auto", "cpu" or "cuda".

    Returns
    -------
    The dictionary of the round that fitted best, (m, n), in the signals' kind of array and precision. Its
    columns have unit length. Their order and signs mean nothing.

    Examples
    --------
    >>> random = np.random.default_rng(0)
    >>> planted = np.linalg.qr(random.standard_normal((16, 8)))[0]
    >>> amounts = random.standard_normal((8, 400)) * (random.random((8, 400)).argsort(axis=0) < 2)
    >>> learnt = learn_dictionary(planted @ amounts, 8, sparsity=2)
    >>> bool(np.abs(planted.T @ learnt).max(axis=1).min() > 0.999)
    True
    """
    given = finite_array(signals, "signals")
    if given.ndim != 2 or not given.size:
        raise InputError(
            f"the signals must have the shape (m, batch), a signal to a column, not {given.shape}"
        )
    m = len(given)
    sparsity = _whole_number(sparsity, "sparsity", 1, m)
    iterations = _whole_number(iterations, "iterations", 1, 100_000)
    random = np.random.default_rng(_whole_number(seed, "seed", 0, 2**32 - 1))
    check_fits(6 * given.size * working_type(given).itemsize, "learning from these signals")
    rows = np.ascontiguousarray(given.T[given.any(axis=0)], working_type(given))
    if not len(rows):
        raise InputError("every signal is zero")
    rows /= np.abs(rows).max()
    current = _first_atoms(rows, atoms, random)
    n = len(current)
    if sparsity > n:
        raise InputError(f"sparsity must not exceed the {n:,} atoms")
    check_fits(2 * n * (len(rows) + n) * rows.itemsize, f"learning {n:,} atoms from {len(rows):,} signals")
    shape = Shape(m, n, iterations * len(rows), sparsity, masked=False)
    backend = choose_backend(backend, shape, on_device=is_device_array(signals)).name
    best = current
    least_error = last_error = np.inf
    for done in range(iterations):
        report = stage_progress(progress, done / iterations, 1 / iterations)
        fit = improve_atoms(current, rows, sparsity, backend, report)
        error = float(np.linalg.norm(fit.residuals)) ** 2
        if error < least_error:
            best = current.copy()
            least_error = error
        replaced = _replace_atoms(
            current, fit, stalled=_STALLED * last_error < error and done < 0.8 * iterations
        )
        last_error = np.inf if replaced else error
    return backend_of(signals).asarray(np.ascontiguousarray(best.T))


def improve_atoms(
    atoms: np.ndarray, signals: np.ndarray, sparsity: int, backend: str, progress: Progress, first: int = 0
) -> Round:
    """Change the atoms from `first` on, with one power iteration for each rank-one fit. Both are rows."""
    coder = SparseCoder(atoms.T, backend=backend)
    code = coder.encode(signals.T, sparsity=sparsity, progress=progress).dense()
    residuals = signals - code.T @ atoms
    code = np.ascontiguousarray(code)
    for index in range(first, len(atoms)):
        users = np.flatnonzero(code[index])
        if len(users) < _FEWEST_USERS:
            continue
        targets = residuals[users] + np.outer(code[index, users], atoms[index])
        atom = np.einsum("i,ij->j", code[index, users].conj(), targets)
        atoms[index] = atom / np.linalg.norm(atom)
        amounts = np.einsum("ij,j->i", targets, atoms[index].conj())
        residuals[users] = targets - np.outer(amounts, atoms[index])
    return Round(code, residuals)


def _whole_number(value: object, name: str, low: int, high: int) -> int:
    limits = low, high
    return int(
        Number(label=name, help="", limits=limits, useful=limits, whole=True).checked(name, value) or 0
    )


def _first_atoms(signals: np.ndarray, atoms: int | ArrayLike, random: np.random.Generator) -> np.ndarray:
    count, m = signals.shape
    if np.isscalar(atoms):
        n = _whole_number(atoms, "atoms", 1, 1 << 24)
        if n > count:
            raise InputError(
                f"{count:,} signals of {m:,} samples are too few for {n:,} atoms; is each signal a column?"
            )
        rows = signals[random.choice(count, n, replace=False)]
    else:
        rows = finite_array(atoms, "atoms").T
        if rows.ndim != 2 or rows.shape[1] != m or not rows.size:
            raise InputError(f"the atoms to start from must have the shape ({m}, n), not {rows.T.shape}")
        if rows.dtype.kind == "c" and signals.dtype.kind != "c":
            raise InputError("the signals are real, so the atoms to start from must be real too")
        if not rows.any(axis=1).all():
            raise InputError("an atom to start from is zero")
    rows = rows / np.abs(rows).max(axis=1, keepdims=True).astype(float)
    return np.ascontiguousarray(rows / np.linalg.norm(rows, axis=1, keepdims=True), signals.dtype)


def _replace_atoms(atoms: np.ndarray, fit: Round, *, stalled: bool) -> bool:
    """Replace unused and repeated atoms, and when `stalled` the least useful. Returns whether there were any.

    K-SVD is left stuck where one atom stands for two. So the atoms whose signals fit worst are split.
    """
    used = fit.code != 0
    cosines = np.abs(atoms @ atoms.conj().T)
    np.fill_diagonal(cosines, 0)
    repeated = (np.triu(cosines) > _SAME_ATOM).any(axis=0)
    spare = np.flatnonzero(repeated | (used.sum(axis=1) < _FEWEST_USERS))
    if stalled and not len(spare):  # What would be lost if the likest atom took its place.
        losses = np.linalg.norm(fit.code, axis=1) ** 2 * (1 - cosines.max(axis=1) ** 2)
        spare = np.argmin(losses, keepdims=True)
    errors = used @ np.linalg.norm(fit.residuals, axis=1) ** 2
    errors[spare] = 0
    worst = np.argsort(-errors)[: np.count_nonzero(errors)]
    for target, source in zip(spare, worst, strict=False):
        left = fit.residuals[used[source]]
        direction = left[np.linalg.norm(left, axis=1).argmax()]
        for _ in range(5):  # Towards what is most often left.
            direction = (left @ (direction / np.linalg.norm(direction)).conj()).conj() @ left
        direction *= _SPLIT / np.linalg.norm(direction)
        halves = atoms[source] + np.outer([1, -1], direction)
        atoms[[source, target]] = halves / np.linalg.norm(halves, axis=1, keepdims=True)
    return bool(len(spare))
