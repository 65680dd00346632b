"""Finding chosen atoms that the data cannot tell from others like them."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from echolume.array_types import Array
from echolume.backends import backend_of, on_host
from echolume.sparse.noise import noise_gain

ALIKE, VERY_ALIKE = 0.85, 0.9  # Cosines between two atoms.
_MARGIN = 6.0  # The χ² by which an atom must beat its rivals. Noise reverses that less than once in 100.
_LEAST_OUTSIDE = 1e-20  # Of a rival that lies in the span of the chosen atoms.
_ROUNDING = 8  # Epsilons of a signal's length.
_PROBED_ATOMS, _PROBED_SAMPLES, _MOST_ATOMS = 48, 96, 0.75
_BLOCK = 1 << 22  # Cosines at a time.


class AlikeAtomsWarning(UserWarning):
    """The atoms are too alike, for the noise, to trust which of them were chosen."""


class Doubt(NamedTuple):
    """In this signal, `rival` fits about as well as the chosen `atom`, or better. Indices count from 0."""

    signal: int
    atom: int
    rival: int
    likeness: float  # The cosine between the two.

    def describe(self, names: list[str] | None = None) -> str:
        """A sentence for the user. `names` are those of the dictionary's columns."""
        atom, rival = (names[index] if names else f"atom {index}" for index in (self.atom, self.rival))
        return (
            f"The atoms are too alike to trust the choice among them: in signal {self.signal}, the data do "
            f"not tell {atom} from {rival} (correlation {self.likeness:.4f})."
        )


def looks_alike(atoms: Array) -> bool:
    """Tell from a small part of a dictionary's unit rows whether its fits are worth checking.

    An overcomplete dictionary with only some alike atoms, such as a DCT, serves to represent signals, and
    it does not matter which atoms do that.
    """
    n, m = atoms.shape
    first = max(n - _PROBED_ATOMS, 0) // 2
    part = np.ascontiguousarray(on_host(atoms[first : first + _PROBED_ATOMS, :: -(-m // _PROBED_SAMPLES)]))
    products = np.abs(part @ part.conj().T)
    lengths = np.sqrt(products.diagonal())
    alike = products > (ALIKE if n <= m else VERY_ALIKE) * lengths[:, None] * lengths
    if np.count_nonzero(alike) == np.count_nonzero(lengths):  # Each is only like itself.
        return False
    return n <= m or bool(np.mean(alike.sum(axis=1) > 1) >= _MOST_ATOMS)


def find_doubts(
    atoms: Array,
    usable: np.ndarray,
    signals: np.ndarray,
    known: np.ndarray,
    supports: np.ndarray,
    *,
    nonnegative: bool,
) -> Iterator[list[Doubt]]:
    """Yield the doubts of each signal that has a chosen atom with rivals. All arrays are by rows."""
    rivals = _find_rivals(atoms, usable, np.unique(supports[supports >= 0]))
    xp = backend_of(atoms).xp
    epsilon = float(np.finfo(atoms.dtype).eps)
    wide = np.result_type(atoms.dtype, signals.dtype, float)
    for index in np.flatnonzero(np.isin(supports, list(rivals)).any(axis=1)).tolist():
        support = supports[index][supports[index] >= 0]
        others = np.unique(np.concatenate([rivals[atom] for atom in support if atom in rivals]))
        rows = on_host(atoms[xp.asarray(np.concatenate([support, others]))]).astype(wide)
        chosen, candidates = np.split(rows, [len(support)])
        likeness = np.abs(chosen @ candidates.conj().T)
        samples = known[index]
        signal = signals[index, samples].astype(wide)
        signal /= np.abs(signal).max()
        fit = chosen[:, samples].T, candidates[:, samples].T, signal
        margins = _margins(*fit, epsilon, noise_gain(len(usable)), nonnegative)
        margins[(likeness < ALIKE) | (support[:, None] == others)] = np.inf
        yield [
            Doubt(index, int(support[place]), int(others[rival]), min(float(likeness[place, rival]), 1.0))
            for place, rival in enumerate(margins.argmin(axis=1))
            if margins[place, rival] < _MARGIN
        ]


def _find_rivals(atoms: Array, usable: np.ndarray, chosen: np.ndarray) -> dict[int, np.ndarray]:
    """The usable atoms that are like each chosen one, if there are any."""
    xp = backend_of(atoms).xp
    rivals = {}
    step = max(_BLOCK // len(atoms), 1)
    for first in range(0, len(chosen), step):
        block = chosen[first : first + step]
        alike = on_host(xp.abs(atoms[xp.asarray(block)].conj() @ atoms.T) >= ALIKE) & usable
        alike[np.arange(len(block)), block] = False
        for row in np.flatnonzero(alike.any(axis=1)):
            rivals[int(block[row])] = np.flatnonzero(alike[row])
    return rivals


def _margins(
    chosen: np.ndarray,
    rivals: np.ndarray,
    signal: np.ndarray,
    epsilon: float,
    significant: float,
    nonnegative: bool,
) -> np.ndarray:
    """The χ² that is lost if a chosen atom gives way to a rival, as [atom, rival]. Atoms are columns."""
    basis, triangle = np.linalg.qr(chosen)
    inverse = np.linalg.pinv(triangle, 0)
    amounts = basis.conj().T @ signal
    residual = signal - basis @ amounts
    residual -= basis @ (basis.conj().T @ residual)
    x = inverse @ amounts
    rounding = _ROUNDING * epsilon * np.linalg.norm(signal)
    freedom = max(len(signal) - len(x), 1)
    variance = max(np.linalg.norm(residual) ** 2 / freedom, rounding**2 / significant)

    # Without an atom, the basis loses one direction, and the residual gains the signal's part along it.
    spread = np.linalg.norm(inverse, axis=1)
    inside = basis.conj().T @ rivals
    outside = np.linalg.norm(rivals - basis @ inside, axis=0) ** 2 + _LEAST_OUTSIDE
    along = inverse @ inside / spread[:, None]
    lost = (x / spread)[:, None]
    unexplained = rivals.conj().T @ residual
    correlations = unexplained + along.conj() * lost
    if nonnegative:
        correlations = np.maximum(correlations, 0)
        unexplained = np.maximum(unexplained, 0)
    margins = (np.abs(lost) ** 2 - np.abs(correlations) ** 2 / (outside + np.abs(along) ** 2)) / variance
    # A rival that would explain much of what is left shows that the choice went wrong, or stopped short.
    explained = np.abs(unexplained) ** 2 / outside / variance
    margins[:, explained > max(2 * significant, freedom / 10)] = 0
    margins[np.abs(x) ** 2 < significant * variance] = np.inf  # Such an atom only fits noise.
    return margins
