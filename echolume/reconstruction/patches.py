"""Cutting a picture into overlapping patches, and adding them up again. Arrays may be on the GPU."""

from typing import Any, NamedTuple

import numpy as np

from echolume.array_types import Array
from echolume.backends import backend_of, on_host
from echolume.reconstruction.progress import silent, stage
from echolume.sparse.coder import SparseCoder
from echolume.sparse.engine import Progress


def windows(picture: Array, side: int, stride: int) -> Array:
    """A view of the patches, as (down, across, side, side)."""
    counts = [(length - side) // stride + 1 for length in picture.shape]
    steps = (*(stride * step for step in picture.strides), *picture.strides)
    return backend_of(picture).xp.lib.stride_tricks.as_strided(picture, (*counts, side, side), steps)


def add_patches(picture: Array, patches: Array, stride: int) -> None:
    """The reverse, from the top left on. Patches a whole `stride` apart go in together."""
    down, across, side, _ = patches.shape
    for top in range(0, side, stride):
        for left in range(0, side, stride):
            part = patches[:, :, top : top + stride, left : left + stride]
            targets = windows(picture[top:, left:], stride, stride)
            targets[:down, :across, : part.shape[2], : part.shape[3]] += part


_ROUNDS = 8
_MOST_PATCHES = 16_000
_ENERGY_POWER = 0.17


class PatchAtoms(NamedTuple):
    """`atoms` is (side², n), and the first is flat. Without `weights`, OMP fits the gaps with ripples."""

    atoms: np.ndarray
    weights: np.ndarray

    @property
    def side(self) -> int:
        return round(len(self.atoms) ** 0.5)


def dct_atoms(side: int) -> PatchAtoms:
    """With a third more frequencies along each axis than a basis has. Low ones are favoured."""
    frequencies = np.arange(count := round(4 * side / 3)) / count
    waves = np.cos(np.pi * (np.arange(side)[:, None] + 0.5) * frequencies)
    atoms, squares = np.kron(waves, waves), np.add.outer(frequencies**2, frequencies**2).ravel()
    return PatchAtoms(
        (atoms / np.linalg.norm(atoms, axis=0)).astype(np.float32), (1 + squares / 0.2**2) ** -0.4
    )


def textured_patches(pictures: list[Any], side: int, most: int = _MOST_PATCHES, seed: int = 0) -> Any:
    """Random patches that are not flat, as rows of zero mean and unit length. Pictures may be on the GPU."""
    xp, random, parts = backend_of(pictures[0]).xp, np.random.default_rng(seed), []
    for picture in pictures:
        every = windows(picture, side, 1)
        places = xp.asarray(random.integers(0, every.shape[:2], (most // len(pictures), 2)))
        parts.append(every[places[:, 0], places[:, 1]].reshape(-1, side * side))
    patches = xp.concatenate(parts)
    patches -= patches.mean(axis=1, keepdims=True)
    lengths = xp.sqrt((patches * patches).sum(axis=1))
    textured = lengths > 1e-3 * lengths.max()
    return patches[textured] / lengths[textured][:, None]


def weighted_for(dictionary: PatchAtoms, patches: Any) -> PatchAtoms:
    """Favour the atoms that these patches hold much of: speckle has a size, and a direction."""
    if not len(patches):
        return dictionary
    centred = dictionary.atoms - dictionary.atoms.mean(axis=0)
    energies = on_host((patches.dot(backend_of(patches).xp.asarray(centred)) ** 2).sum(axis=0))
    energies /= np.maximum((centred**2).sum(axis=0), 1e-6)
    energies[0] = energies.max()
    return dictionary._replace(weights=energies.astype(float) ** _ENERGY_POWER)


def learn_atoms(
    patches: np.ndarray, start: PatchAtoms, backend: str, progress: Progress = silent
) -> PatchAtoms:
    """K-SVD, with one power iteration for each atom's rank-one fit. `patches` are rows of unit length."""
    atoms, sparsity = start.atoms.T.copy(), max(start.side * start.side // 12, 2)
    for turn in range(_ROUNDS if len(patches) else 0):
        coder = SparseCoder(atoms.T, backend=backend)
        amounts = coder.encode(
            patches.T, sparsity=sparsity, progress=stage(progress, turn / _ROUNDS, 1 / _ROUNDS)
        ).dense()
        rest, amounts = patches - amounts.T @ atoms, np.ascontiguousarray(amounts)
        for index in range(1, len(atoms)):
            users = np.flatnonzero(amounts[index])
            if len(users) < 4:  # Too few to learn from, so it stays.
                continue
            without = rest[users] + np.outer(amounts[index, users], atoms[index])
            atom = np.einsum("i,ij->j", amounts[index, users], without)
            atoms[index] = atom / np.linalg.norm(atom)
            rest[users] = without - np.outer(np.einsum("ij,j->i", without, atoms[index]), atoms[index])
    return weighted_for(PatchAtoms(atoms.T, start.weights), patches)
