"""Orthogonal matching pursuit of complex signals, in array operations that NumPy and CuPy share.

All signals of a batch take each step together, so that their correlations are one matrix product. Each keeps
an orthonormal basis of its chosen atoms, and the triangular factor that makes the basis from them.
This serves masks and few signals. Large batches are quicker by the Gram matrix: see `ComplexBatchPursuit`.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from echolume.array_types import Array
from echolume.backends import Backend
from echolume.contract.omp import Batch, CodeRows

NOISE, LEAST_NEW = 8, 64  # In epsilons: of a residual, and of an atom's part outside the basis.
FAINTEST = 1e-12  # An atom with less of its energy in the known samples is not used.
_CHUNK_BYTES = {"cpu": 1 << 25, "cuda": 1 << 29}


class _State(NamedTuple):
    """A row for each signal that is being pursued. `places` are their rows in the batch."""

    places: Array
    residual: Array
    gains: Array  # Scale each atom's known samples to unit length. No columns without masks.
    basis: Array
    factor: Array
    x: Array
    support: Array
    history: Array
    counts: Array

    def part(self, rows: Array) -> "_State":
        return _State(*(array[rows] for array in self))


class ComplexPursuit:
    """`atoms` are rows of unit length, real or complex."""

    def __init__(self, atoms: Array, backend: Backend) -> None:
        self._xp = backend.xp
        self._chunk_bytes = _CHUNK_BYTES[backend.name]
        self.atoms = atoms.astype(np.result_type(atoms.dtype, np.complex64), copy=False)
        self._epsilon = float(np.finfo(atoms.dtype).eps)

    @functools.cached_property
    def _energies(self) -> Array:
        return self._xp.abs(self.atoms.T) ** 2

    def chunk(self, room: int) -> int:
        """How many signals to pursue together."""
        n, m = self.atoms.shape
        each = (2 * n + room * (m + room)) * self.atoms.itemsize
        return max(max(self._chunk_bytes, self.atoms.nbytes) // each, 1)

    def run(
        self, weights: Array, batch: Batch, code: CodeRows, report: Callable[[int], object] | None
    ) -> None:
        xp = self._xp
        room = code.support.shape[1]
        state = self._begin(batch, room)
        going = xp.ones(len(batch.signals), bool)
        for step in range(room):
            noise = NOISE * self._epsilon * (1 + self._lengths(state.x))
            going &= state.history[:, step] > xp.maximum(batch.tolerances[state.places], noise)
            remaining = int(going.sum())
            if not remaining:
                break
            if 2 * remaining <= len(going):
                self._finish(state.part(~going), batch, code)
                state = state.part(going)
                noise = noise[going]
                going = going[going]
            going = self._add_atom(state, weights, batch.masks, step, going, noise)
            if report:
                report(step + 1)
        self._finish(state, batch, code)

    def _begin(self, batch: Batch, room: int) -> _State:
        xp = self._xp
        count, m = batch.signals.shape
        dtype = self.atoms.dtype
        real = batch.tolerances.dtype
        gains = xp.zeros((count, 0), real)
        if batch.masks is not None:
            energies = batch.masks.astype(real) @ self._energies
            gains = (energies > FAINTEST) / xp.sqrt(xp.maximum(energies, FAINTEST))
        history = xp.zeros((count, room + 1), real)
        history[:, 0] = self._lengths(batch.signals)
        return _State(
            xp.arange(count),
            batch.signals.copy(),
            gains,
            xp.zeros((count, room, m), dtype),
            xp.zeros((count, room, room), dtype),
            xp.zeros((count, room), dtype),
            xp.full((count, room), -1, np.int32),
            history,
            xp.zeros(count, np.int32),
        )

    def _add_atom(
        self, state: _State, weights: Array, masks: Array | None, step: int, going: Array, noise: Array
    ) -> Array:
        """Give an atom to each signal that is `going` and can use one. Returns which those were."""
        xp = self._xp
        rows = xp.arange(len(going))
        scores = xp.abs(state.residual.conj() @ self.atoms.T)
        scores *= weights
        if masks is not None:
            scores *= state.gains
        scores[rows[:, None], state.support[:, :step]] = 0
        best = scores.argmax(axis=1)
        going = going & (scores[rows, best] > noise * weights[best])
        new = self.atoms[best]
        if masks is not None:
            new *= masks[state.places]
        whole = self._lengths(new)
        basis = state.basis[:, :step]
        overlaps = xp.zeros((len(rows), step), new.dtype)
        for _ in range(2 if step else 0):  # The second pass takes out the rounding of the first.
            products = _products(basis, new)
            new -= _combined(products, basis)
            overlaps += products
        length = self._lengths(new)
        going &= length > LEAST_NEW * self._epsilon * whole
        scale = going / xp.where(going, length, 1)
        new *= scale[:, None]
        state.basis[:, step] = new
        if step:
            state.factor[:, step] = _combined(overlaps, state.factor[:, :step]) * -scale[:, None]
        state.factor[:, step, step] = scale
        amount = _products(new[:, None], state.residual)
        state.residual[...] -= amount * new
        state.x[...] += amount * state.factor[:, step]
        state.support[:, step] = xp.where(going, best, -1)
        state.history[:, step + 1] = self._lengths(state.residual)
        state.counts[...] += going
        return going

    def _finish(self, state: _State, batch: Batch, code: CodeRows) -> None:
        """Refine the coefficients against the true residual, and write the signals' rows of `code`."""
        xp = self._xp
        residual = batch.signals[state.places] - _combined(state.x, self.atoms[state.support])
        x = state.x + _combined(_products(state.basis, residual), state.factor)
        steps = xp.minimum(xp.arange(state.history.shape[1]), state.counts[:, None])
        code.support[state.places] = state.support
        code.values[state.places] = x
        code.residuals[state.places] = xp.take_along_axis(state.history, steps, axis=1)
        code.counts[state.places] = state.counts

    def _lengths(self, rows: Array) -> Array:
        parts = rows.view(rows.real.dtype)
        return self._xp.sqrt((parts * parts).sum(axis=1))


def _products(rows: Array, vectors: Array) -> Array:
    """For each signal, its vector's inner products with its rows."""
    return (rows @ vectors.conj()[:, :, None])[:, :, 0].conj()


def _combined(amounts: Array, rows: Array) -> Array:
    """For each signal, the sum of its rows in these amounts."""
    return (amounts[:, None] @ rows)[:, 0]
