"""Finding chosen atoms that the data cannot tell from others like them."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from echolume.array_types import Array
from echolume.backends import backend_of, on_host
from echolume.sparse.noise import noise_gain

ALIKE, VERY_ALIKE = 0.85, 0.9  # Cosines between two atoms.
_MARGIN = 6.0  # The χ² by which an atom must beat its rivals. Noise reverses that less than once in 100.
_SLIGHT = 0.05  # Of the largest coefficient.
_LEAST_OUTSIDE = 1e-20  # Of a rival that lies in the span of the chosen atoms.
_ROUNDING = 8  # Epsilons of a signal's length.
_PROBED_ATOMS, _MOST_ATOMS = 48, 0.75
_PROBED_SAMPLES = np.sort(np.arange(96) * 0.618034 % 1)  # Even steps would make different waves look alike.
_PAIRED_ATOMS, _PAIRED_RIVALS = 24, 6  # The most atoms to exchange two at a time, and the rivals of each.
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


def probe(atoms: Array) -> np.ndarray:
    """Copy a few samples of the middle rows to the host."""
    n, m = atoms.shape
    first = max(n - _PROBED_ATOMS, 0) // 2
    part = atoms[first : first + _PROBED_ATOMS]
    if m <= len(_PROBED_SAMPLES):
        return np.array(on_host(part))
    return on_host(part[:, backend_of(atoms).asarray((m * _PROBED_SAMPLES).astype(int))])


def looks_alike(part: np.ndarray, m: int, n: int) -> bool:
    """Tell from the `probe` of a dictionary whether its fits are worth checking.

    An overcomplete dictionary with only some alike atoms, such as a DCT, serves to represent signals, and
    it does not matter which atoms do that.
    """
    part = part / np.maximum(np.abs(part).max(axis=1, keepdims=True), np.float64(1e-300))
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
        ranks = np.where(np.isin(others, support), 1, -likeness).argsort(axis=1)
        nearest = ranks[:, : min(_PAIRED_RIVALS, len(np.setdiff1d(others, support)))]
        margins = _margins(*fit, nearest, epsilon, noise_gain(len(usable)), nonnegative)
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
    nearest: np.ndarray,
    epsilon: float,
    significant: float,
    nonnegative: bool,
) -> np.ndarray:
    """The χ² that is lost if a chosen atom gives way to a rival, as [atom, rival]. Atoms are columns.

    `nearest` names a few rivals for each atom, with which it is also exchanged together with a second atom.
    """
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
    beyond = rivals - basis @ inside
    outside = np.linalg.norm(beyond, axis=0) ** 2 + _LEAST_OUTSIDE
    along = inverse @ inside / spread[:, None]
    lost = (x / spread)[:, None]
    unexplained = rivals.conj().T @ residual
    correlations = unexplained + along.conj() * lost
    paired = np.full(along.shape, np.inf)
    if 1 < len(x) <= _PAIRED_ATOMS and nearest.size:
        directions = inverse / spread[:, None]
        pair = directions, amounts, inside, beyond.conj().T @ beyond, unexplained
        losses = _losses_in_pairs(*pair, nearest, np.abs(x) ** 2 >= significant * variance, nonnegative)
        np.put_along_axis(paired, nearest, losses, axis=1)
    if nonnegative:
        correlations = np.maximum(correlations, 0)
        unexplained = np.maximum(unexplained, 0)
    alone = np.abs(lost) ** 2 - np.abs(correlations) ** 2 / (outside + np.abs(along) ** 2)
    margins = np.minimum(alone, paired) / variance
    # A rival that would explain much of what is left shows that the choice went wrong, or stopped short.
    explained = np.abs(unexplained) ** 2 / outside / variance
    margins[:, explained > max(2 * significant, freedom / 10)] = 0
    margins[np.abs(x) ** 2 < significant * variance] = np.inf  # Such an atom only fits noise.
    # So does a slight one that its neighbours can do without, as a fit without a limit has many of.
    slight = np.abs(x) < _SLIGHT * np.abs(x).max()
    margins[slight & (np.abs(lost[:, 0]) ** 2 < significant * variance)] = np.inf
    return margins


def _losses_in_pairs(
    directions: np.ndarray,
    amounts: np.ndarray,
    inside: np.ndarray,
    outside: np.ndarray,
    unexplained: np.ndarray,
    nearest: np.ndarray,
    strong: np.ndarray,
    nonnegative: bool,
) -> np.ndarray:
    """The least rise of the squared residual if an atom and any second one give way to their `nearest`.

    Neighbours can each be wrong by a step and make up for one another, which no single exchange shows.
    `outside` is the Gram matrix of the rivals' parts outside the basis.
    """
    one, other = np.triu_indices(len(directions), 1)
    planes = np.linalg.qr(np.stack([directions[one], directions[other]], axis=2))[0].swapaxes(1, 2)
    rivals = np.hstack([nearest[one], nearest[other]])
    lost = planes @ amounts
    along = np.take_along_axis(planes @ inside, rivals[:, None], axis=2)
    turned = along.conj().swapaxes(1, 2)
    gram = outside[rivals[:, :, None], rivals[:, None]] + turned @ along
    correlations = unexplained[rivals] + (turned @ lost[:, :, None])[:, :, 0]

    # Solve each pair of rivals' two normal equations. The axes are the pair of atoms, and each one's rivals.
    count = nearest.shape[1]
    energies = gram.diagonal(axis1=1, axis2=2).real
    first, second = np.s_[:, :count, None], np.s_[:, None, count:]
    cross = gram[:, :count, count:]
    determinant = energies[first] * energies[second] - np.abs(cross) ** 2
    possible = determinant > 1e-9 * energies[first] * energies[second] + _LEAST_OUTSIDE**2
    possible &= (energies[first] > _LEAST_OUTSIDE) & (energies[second] > _LEAST_OUTSIDE)
    possible &= (strong[one] & strong[other])[:, None, None]
    determinant[~possible] = 1
    a = (energies[second] * correlations[first] - cross * correlations[second]) / determinant
    b = (energies[first] * correlations[second] - cross.conj() * correlations[first]) / determinant
    if nonnegative:
        possible &= (a > 0) & (b > 0)
    gains = (correlations[first].conj() * a + correlations[second].conj() * b).real
    rises = np.where(possible, (np.abs(lost) ** 2).sum(axis=1)[:, None, None] - gains, np.inf)
    losses = np.full(nearest.shape, np.inf)
    np.minimum.at(losses, one, rises.min(axis=2))
    np.minimum.at(losses, other, rises.min(axis=1))
    return losses
