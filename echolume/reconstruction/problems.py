"""A dictionary and its measurements, generated or from files, and the bases that a signal is sparse in."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from echolume.errors import InputError
from echolume.formats.matrices.arrays import DICTIONARY_NAMES, MEASUREMENT_NAMES, Arrays
from echolume.formats.memory import check_fits
from echolume.formats.tables.axes import Axis, is_axis
from echolume.reconstruction.alignment import Columns, align_rows
from echolume.reconstruction.settings import ProblemSettings

GENERATED_NAME = "Generated problem"
_TRUTH_NAMES = ("truth", "x_true", "xtrue", "x0", "x")
_LOW_PASS = np.array([1 + np.sqrt(3), 3 + np.sqrt(3), 3 - np.sqrt(3), 1 - np.sqrt(3)]) / np.sqrt(32)
_HIGH_PASS = _LOW_PASS[::-1] * [1, -1, 1, -1]
_MIN_WAVELET_LENGTH = 8


@dataclass(frozen=True, kw_only=True, eq=False)
class Problem:
    """A dictionary and the signals to be recovered with it."""

    name: str
    dictionary: np.ndarray  # (m, n)
    signals: np.ndarray  # (m, batch)
    truth: np.ndarray | None = None  # (n, batch), as coefficients in `basis`.
    basis: str = "samples"
    atom_names: tuple[str, ...] = ()  # The files' own, if they have any.
    signal_names: tuple[str, ...] = ()
    axis: Axis | None = None  # Where the m samples lie.
    files: tuple[Path, ...] = ()
    notices: tuple[str, ...] = ()

    @property
    def is_complex(self) -> bool:
        return np.iscomplexobj(self.dictionary) or np.iscomplexobj(self.signals)

    def atom_name(self, atom: int) -> str:
        return (self.atom_names and self.atom_names[atom]) or f"atom {atom}"


def make_problem(settings: ProblemSettings, batch: int = 1) -> Problem:
    dictionary = make_dictionary(settings)
    signals, truth = make_signals(dictionary, settings, batch)
    notices: tuple[str, ...] = ()
    if settings.matrix == settings.basis == "dct":
        notices = ("Each row of the DCT measures only one DCT coefficient, so this cannot be recovered.",)
    return Problem(
        name=GENERATED_NAME,
        dictionary=dictionary,
        signals=signals,
        truth=truth,
        basis=settings.basis,
        notices=notices,
    )


def make_dictionary(settings: ProblemSettings) -> np.ndarray:
    """Return the sensing matrix times the basis."""
    m, n = settings.m, settings.n
    random = np.random.default_rng([settings.seed, 0])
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
    return analyse(matrix, settings.basis)


def make_signals(matrix: np.ndarray, settings: ProblemSettings, batch: int) -> tuple[np.ndarray, np.ndarray]:
    """Return noisy measurements and their truth. A greater k keeps the non-zeros of a smaller one."""
    m, n = matrix.shape
    k = settings.k
    if k > n:
        raise InputError(f"a signal of length {n:,} has no room for {k:,} non-zeros; k must not exceed n")
    random = np.random.default_rng([settings.seed, 1])
    support = random.random((n, batch)).argsort(axis=0)[:k]
    truth = np.zeros((n, batch))
    truth[support, np.arange(batch)] = random.standard_normal((n, batch))[:k]
    clean = matrix @ truth
    noise = settings.noise * np.sqrt(np.mean(clean**2, axis=0)) * random.standard_normal((m, batch))
    return clean + noise, truth


def problem_from(dictionary: Arrays, measurements: Arrays) -> Problem:
    """Build a problem from two files, which may be the same. The second may also hold the truth."""
    unnamed = dictionary.called(DICTIONARY_NAMES) is None or measurements.called(MEASUREMENT_NAMES) is None
    if dictionary is measurements and unnamed:
        raise InputError(
            f"{dictionary.path}: name its arrays 'dictionary' and 'measurements', or give two files"
        )
    notices: list[str] = []
    atoms = Columns.of(dictionary, DICTIONARY_NAMES, "dictionary", notices)
    signals = Columns.of(measurements, MEASUREMENT_NAMES, "measurements", notices)
    shape = signals.values.shape
    if atoms.file.row_names and len(atoms.values) not in shape and atoms.values.shape[1] in shape:
        notices.append("Each named row of the dictionary is taken as an atom.")
        atoms = atoms.turned()
    m, n = atoms.values.shape
    if shape[0] != m and shape[1] == m:
        if shape[0] > 1:
            notices.append("Each row of the measurements is taken as a signal.")
        signals = signals.turned()
    if len(signals.values) != m:
        hint = "; its transpose would fit" if n in shape else ""
        samples = max(shape) if 1 in shape else shape[0]
        raise InputError(
            f"{measurements.path}: its signals have {samples:,} samples, "
            f"and the dictionary in {dictionary.path.name} has {m:,} rows{hint}"
        )
    atoms, signals, axis = align_rows(atoms, signals, notices)
    return Problem(
        name=measurements.path.name,
        dictionary=atoms.values,
        signals=signals.values,
        truth=_find_truth(measurements, (atoms.values.shape[1], signals.values.shape[1])),
        atom_names=atoms.names,
        signal_names=signals.names,
        axis=axis or _find_axis(measurements, m) or _find_axis(dictionary, m),
        files=tuple(dict.fromkeys((measurements.path, dictionary.path))),
        notices=tuple(notices),
    )


def _find_axis(arrays: Arrays, rows: int) -> Axis | None:
    """Return an array beside the others whose name and values are those of an axis."""
    for name, array in arrays.named.items():
        fits = array.size == rows and array.dtype.kind != "c" and np.isfinite(array).all()
        if fits and name.lower() not in _TRUTH_NAMES and is_axis(name, array.ravel(), first=False):
            return Axis(name, array.ravel().astype(float))
    return None


def _find_truth(arrays: Arrays, shape: tuple[int, int]) -> np.ndarray | None:
    truth = arrays.called(_TRUTH_NAMES)
    if truth is None:
        return None
    truth = np.atleast_2d(truth)
    if truth.shape != shape:
        truth = truth.T
    return truth if truth.shape == shape and np.isfinite(truth).all() else None


def analyse(values: np.ndarray, basis: str) -> np.ndarray:
    """Transform samples into coefficients of an orthonormal basis, along the last axis."""
    if basis == "samples":
        return values
    if basis == "dct":
        from scipy.fft import dct

        return dct(values, norm="ortho")
    result = values.copy()
    for length in _wavelet_lengths(values.shape[-1]):
        shifted = [np.roll(result[..., :length], 1 - tap, -1)[..., ::2] for tap in range(4)]
        halves = [sum(taps[tap] * shifted[tap] for tap in range(4)) for taps in (_LOW_PASS, _HIGH_PASS)]
        result[..., :length] = np.concatenate(halves, axis=-1)
    return result


def synthesise(coefficients: np.ndarray, basis: str) -> np.ndarray:
    """Invert `analyse`."""
    if basis == "samples":
        return coefficients
    if basis == "dct":
        from scipy.fft import idct

        return idct(coefficients, norm="ortho")
    result = coefficients.copy()
    for length in reversed(_wavelet_lengths(result.shape[-1])):
        low, high = np.split(result[..., :length].copy(), 2, axis=-1)
        result[..., :length] = 0
        for tap in range(4):
            targets = (np.arange(0, length, 2) + tap - 1) % length
            result[..., targets] += _LOW_PASS[tap] * low + _HIGH_PASS[tap] * high
    return result


def _wavelet_lengths(length: int) -> list[int]:
    """Return how many samples each level of the periodic transform takes. An odd last one stays as it is."""
    return [length - length % 2, *_wavelet_lengths(length // 2)] if length >= _MIN_WAVELET_LENGTH else []
