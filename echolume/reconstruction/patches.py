"""Square patches of a picture, and dictionaries for them. Pictures may be on the GPU."""

from typing import NamedTuple

import numpy as np

from echolume.array_types import Array
from echolume.backends import backend_of, on_host
from echolume.reconstruction.learning import improve_atoms
from echolume.reconstruction.progress import no_progress, stage_progress
from echolume.sparse.engine import Progress

_ROUNDS = 8
_MAX_PATCHES = 16_000
_ENERGY_POWER = 0.17


class PatchAtoms(NamedTuple):
    """A dictionary of square patches."""

    atoms: np.ndarray  # (side², n). The first is flat.
    weights: np.ndarray  # How strongly each is favoured. Without them, OMP fills the gaps with ripples.

    @property
    def side(self) -> int:
        return round(len(self.atoms) ** 0.5)


def patch_view(picture: Array, side: int, stride: int) -> Array:
    """Return a view of the overlapping patches, as (down, across, side, side)."""
    counts = [(length - side) // stride + 1 for length in picture.shape]
    steps = (*(stride * step for step in picture.strides), *picture.strides)
    return backend_of(picture).xp.lib.stride_tricks.as_strided(picture, (*counts, side, side), steps)


def textured_patches(pictures: list[Array], side: int, count: int = _MAX_PATCHES) -> Array:
    """Pick `count` random patches, and return those that are not flat, as unit rows of zero mean."""
    xp = backend_of(pictures[0]).xp
    random = np.random.default_rng(0)
    parts = []
    for picture in pictures:
        view = patch_view(picture, side, 1)
        corners = xp.asarray(random.integers(0, view.shape[:2], (count // len(pictures), 2)))
        parts.append(view[corners[:, 0], corners[:, 1]].reshape(-1, side * side))
    patches = xp.concatenate(parts)
    patches -= patches.mean(axis=1, keepdims=True)
    norms = xp.sqrt((patches * patches).sum(axis=1))
    textured = norms > 1e-3 * norms.max()
    return patches[textured] / norms[textured][:, None]


def dct_atoms(side: int) -> PatchAtoms:
    """Return a DCT with a third more frequencies along each axis than a basis has. Low ones are favoured."""
    count = round(4 * side / 3)
    frequencies = np.arange(count) / count
    waves = np.cos(np.pi * (np.arange(side)[:, None] + 0.5) * frequencies)
    atoms = np.kron(waves, waves)
    weights = (1 + np.add.outer(frequencies**2, frequencies**2).ravel() / 0.2**2) ** -0.4
    return PatchAtoms((atoms / np.linalg.norm(atoms, axis=0)).astype(np.float32), weights)


def reweight(dictionary: PatchAtoms, patches: Array) -> PatchAtoms:
    """Favour the atoms that are strong in these patches, since speckle has a size and a direction."""
    if not len(patches):
        return dictionary
    centred = dictionary.atoms - dictionary.atoms.mean(axis=0)
    energies = on_host((patches.dot(backend_of(patches).xp.asarray(centred)) ** 2).sum(axis=0))
    energies /= np.maximum((centred**2).sum(axis=0), 1e-6)
    energies[0] = energies.max()
    return dictionary._replace(weights=energies.astype(float) ** _ENERGY_POWER)


def learn_atoms(
    patches: np.ndarray, start: PatchAtoms, backend: str, progress: Progress = no_progress
) -> PatchAtoms:
    """Learn atoms by K-SVD. The flat one stays. `patches` are unit rows."""
    atoms = start.atoms.T.copy()
    sparsity = max(start.side * start.side // 12, 2)
    for done in range(_ROUNDS if len(patches) else 0):
        report = stage_progress(progress, done / _ROUNDS, 1 / _ROUNDS)
        improve_atoms(atoms, patches, sparsity, backend, report, first=1)
    return reweight(PatchAtoms(atoms.T, start.weights), patches)
