"""Compressed sensing of a picture, block by block."""

import numpy as np

from echolume.reconstruction.patch_atoms import PatchAtoms
from echolume.sparse.coder import SparseCoder
from echolume.sparse.engine import Progress


class SensedBlocks:
    """Each block's mean, and its products with random rows that are orthonormal to it and to each other."""

    def __init__(self, picture: np.ndarray, side: int, keep: float, seed: int) -> None:
        self._shape, self._side = picture.shape, side
        rows = np.random.default_rng(seed).standard_normal((side * side, max(round(keep * side * side), 2)))
        rows[:, 0] = 1
        self._matrix = np.linalg.qr(rows)[0].T.astype(np.float32)
        padded = np.pad(picture, [(0, -length % side) for length in picture.shape], mode="symmetric")
        self._grid = len(padded) // side, padded.shape[1] // side
        blocks = padded.reshape(self._grid[0], side, -1, side).swapaxes(1, 2).reshape(-1, side * side)
        self._measured = self._matrix @ blocks.T

    def back_projection(self) -> np.ndarray:
        """The picture of least energy that has these measurements."""
        return self._picture(self._matrix.T @ self._measured)

    def recover(self, dictionary: PatchAtoms, detail: float, backend: str, progress: Progress) -> np.ndarray:
        """What the atoms leave of the measurements is projected back, so the result agrees with them."""
        atoms, matrix = dictionary.atoms[:, 1:], self._matrix[1:]
        coder, sparsity = SparseCoder(matrix @ atoms, backend=backend), max(round(detail * len(matrix)), 1)
        code = coder.encode(
            self._measured[1:], sparsity=sparsity, weights=dictionary.weights[1:], progress=progress
        )
        blocks = atoms @ code.dense()
        return self._picture(blocks + self._matrix.T @ (self._measured - self._matrix @ blocks))

    def _picture(self, blocks: np.ndarray) -> np.ndarray:
        whole = blocks.T.reshape(*self._grid, self._side, self._side).swapaxes(1, 2)
        return whole.reshape(self._grid[0] * self._side, -1)[: self._shape[0], : self._shape[1]].copy()
