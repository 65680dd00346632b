"""A dictionary and its measurements, generated or from files."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from echolume.errors import InputError
from echolume.formats.matrices.arrays import DICTIONARY_NAMES, MEASUREMENT_NAMES, Arrays
from echolume.formats.memory import check_fits
from echolume.reconstruction.alignment import aligned
from echolume.reconstruction.settings import ProblemSettings

_ROOT = np.sqrt(3)
_LOW = np.array([1 + _ROOT, 3 + _ROOT, 3 - _ROOT, 1 - _ROOT]) / np.sqrt(32)
_HIGH = _LOW[::-1] * [1, -1, 1, -1]
_SHORTEST = 8


def analyse(values: np.ndarray, basis: str) -> np.ndarray:
    """From samples to coefficients."""
    if basis == "dct":
        from scipy.fft import dct

        return dct(values, norm="ortho")
    result = values.copy()
    for length in _levels(values.shape[-1]) if basis == "wavelet" else ():
        shifted = [np.roll(result[..., :length], 1 - tap, -1)[..., ::2] for tap in range(4)]
        halves = [
            sum(weight * part for weight, part in zip(taps, shifted, strict=True)) for taps in (_LOW, _HIGH)
        ]
        result[..., :length] = np.concatenate(halves, axis=-1)
    return result


def synthesise(coefficients: np.ndarray, basis: str) -> np.ndarray:
    if basis == "dct":
        from scipy.fft import idct

        return idct(coefficients, norm="ortho")
    result = coefficients.copy()
    for length in _levels(result.shape[-1])[::-1] if basis == "wavelet" else ():
        low, high = np.split(result[..., :length].copy(), 2, axis=-1)
        result[..., :length] = 0
        for tap in range(4):
            result[..., (np.arange(0, length, 2) + tap - 1) % length] += _LOW[tap] * low + _HIGH[tap] * high
    return result


def _levels(length: int) -> list[int]:
    """The transform is periodic. At each level, an odd last sample stays as it is."""
    return [length - length % 2, *_levels(length // 2)] if length >= _SHORTEST else []


_TRUTH_NAMES = ("truth", "x_true", "xtrue", "x0", "x")


@dataclass(frozen=True, kw_only=True, eq=False)
class Problem:
    """`signals` is (m, batch). `truth` is (n, batch) if it is known, in the coefficients of `basis`."""

    name: str
    dictionary: np.ndarray
    signals: np.ndarray
    truth: np.ndarray | None = None
    basis: str = "samples"
    files: tuple[Path, ...] = ()
    notices: tuple[str, ...] = ()


def make_problem(settings: ProblemSettings, batch: int = 1) -> Problem:
    dictionary = make_dictionary(settings)
    signals, truth = measure(dictionary, settings, batch)
    doomed = settings.matrix == settings.basis == "dct"
    notices = ("Rows of the DCT see only their own coefficients, so this cannot be recovered.",) * doomed
    return Problem(
        name="Generated problem",
        dictionary=dictionary,
        signals=signals,
        truth=truth,
        basis=settings.basis,
        notices=notices,
    )


def make_dictionary(settings: ProblemSettings) -> np.ndarray:
    """The sensing matrix times the basis."""
    m, n, random = settings.m, settings.n, np.random.default_rng([settings.seed, 0])
    check_fits(5 * 8 * m * n, f"a matrix of {m:,} × {n:,}")
    if settings.matrix == "gaussian":
        matrix = random.standard_normal((m, n)) / np.sqrt(m)
    elif settings.matrix == "bernoulli":
        matrix = (2.0 * random.integers(0, 2, (m, n), np.int8) - 1) / np.sqrt(m)
    elif m > n:
        raise InputError(f"a DCT of length {n:,} has no {m:,} rows; m must not exceed n")
    else:
        rows = np.sort(random.permutation(n)[:m])[:, None]
        matrix = np.cos(np.pi / n * rows * (np.arange(n) + 0.5)) * np.sqrt(np.where(rows, 2, 1) / m)
    return matrix if settings.basis == "samples" else analyse(matrix, settings.basis)


def measure(dictionary: np.ndarray, settings: ProblemSettings, batch: int) -> tuple[np.ndarray, np.ndarray]:
    """Noisy measurements, and their truth. A greater k adds to the non-zeros of a smaller one."""
    (m, n), k = dictionary.shape, settings.k
    if k > n:
        raise InputError(f"a signal of length {n:,} has no room for {k:,} non-zeros; k must not exceed n")
    random, truth = np.random.default_rng([settings.seed, 1]), np.zeros((n, batch))
    places, values = random.random((n, batch)).argsort(axis=0), random.standard_normal((n, batch))
    truth[places[:k], np.arange(batch)] = values[:k]
    clean = dictionary @ truth
    return clean + settings.noise * np.sqrt(np.mean(clean**2, axis=0)) * random.standard_normal(
        (m, batch)
    ), truth


def problem_from(dictionary: Arrays, measurements: Arrays) -> Problem:
    """The two may be one file. A truth is taken from beside the measurements, if it fits."""
    if dictionary is measurements and any(
        measurements.called(it) is None for it in (DICTIONARY_NAMES, MEASUREMENT_NAMES)
    ):
        raise InputError(
            f"{dictionary.path}: name its arrays 'dictionary' and 'measurements', or give two files"
        )
    matrix, signals = (
        dictionary.only(DICTIONARY_NAMES, "dictionary"),
        measurements.only(MEASUREMENT_NAMES, "measurements"),
    )
    notices = [f"{it.path.name}: {notice}" for it in (dictionary, measurements) for notice in it.notices]
    (m, n), files = matrix.shape, tuple(dict.fromkeys((measurements.path, dictionary.path)))
    if len(signals) != m == signals.shape[1]:
        if len(signals) > 1:
            notices.append("Each row of the measurements is taken as a signal.")
        signals = signals.T
    if len(signals) != m:
        turned = "; its transpose would fit" * (n in signals.shape)
        samples = max(signals.shape) if 1 in signals.shape else len(signals)
        raise InputError(
            f"{measurements.path}: its signals have {samples:,} samples, "
            f"and the dictionary in {dictionary.path.name} has {m:,} rows{turned}"
        )
    matrix, signals = aligned(matrix, signals, dictionary, measurements, notices)
    truth, shape = measurements.called(_TRUTH_NAMES), (matrix.shape[1], signals.shape[1])
    if truth is not None:
        truth = np.atleast_2d(truth)
        truth = truth if truth.shape == shape else truth.T
        truth = (
            truth if truth.shape == shape and truth.dtype.kind != "c" and np.isfinite(truth).all() else None
        )
    return Problem(
        name=measurements.path.name,
        dictionary=matrix,
        signals=signals,
        truth=truth,
        files=files,
        notices=tuple(notices),
    )
