"""Sparse coding by orthogonal matching pursuit."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from echolume.array_types import Array
from echolume.backends import backend_of, get_backend, is_device_array
from echolume.contract.omp import Batch, CodeRows
from echolume.formats.memory import check_fits
from echolume.formats.missing_values import masked_entries
from echolume.gpu_memory_errors import explains_full_gpu
from echolume.sparse import inputs
from echolume.sparse.engine import Engine, Progress
from echolume.sparse.planning import Shape, choose_backend


@dataclass(frozen=True, eq=False)
class SparseCode:
    """The atoms that were chosen. For a batch, each array has a column for each signal.

    Attributes
    ----------
    support : (k,) or (k, batch): the atoms' indices, in the order of choice. A shorter column ends in -1s.
    values : their coefficients, and 0 beside a -1.
    residuals : (k + 1,) or (k + 1, batch): |residual| / |signal| before each step and after the last.
    counts : how many atoms each signal has.
    size : the number of atoms in the dictionary.
    """

    support: Array
    values: Array
    residuals: Array
    counts: Array
    size: int

    def dense(self) -> Array:
        """A coefficient for every atom: (n,) or (n, batch)."""
        scatter = backend_of(self.values).omp().scatter
        if self.values.ndim == 1:
            return scatter(self.support[None], self.values[None], self.size)[0]
        return scatter(self.support.T, self.values.T, self.size).T


_USUAL_STEPS = 32  # To plan by, when a tolerance decides.


def omp(
    dictionary: ArrayLike,
    signals: ArrayLike,
    *,
    sparsity: int | None = None,
    tolerance: ArrayLike | None = None,
    backend: str = "auto",
    mask: ArrayLike | None = None,
    weights: ArrayLike | None = None,
) -> Array:
    """Write each signal as a sum of a few atoms, by orthogonal matching pursuit.

    A signal stops at `sparsity`, at `tolerance`, or when only rounding is left, whichever comes first.

    Parameters
    ----------
    dictionary : NumPy or CuPy array, (m, n), with an atom of any length in each column.
    signals : (m,) or (m, batch). The masked samples of a masked array are ignored.
    sparsity : the most atoms for a signal.
    tolerance : |residual| / |signal| that is small enough: one number, or one for each signal.
    backend : "auto", "cpu" or "cuda".
    mask : the signals' shape, or (m,): true where a sample is known. The others are ignored, NaN or not.
    weights : (n,): each atom's score is multiplied by its weight when the next is chosen.

    Returns
    -------
    The coefficients, (n,) or (n, batch), in the signals' kind of array. They are float32 if the inputs are.

    Examples
    --------
    >>> dictionary = np.random.default_rng(0).standard_normal((32, 100))
    >>> found = omp(dictionary, 2 * dictionary[:, 7] - dictionary[:, 40], sparsity=5)
    >>> np.flatnonzero(found).tolist(), found[[7, 40]].round(9).tolist()
    ([7, 40], [2.0, -1.0])
    """
    dictionary = inputs.checked_dictionary(dictionary)
    given = inputs.checked_signals(signals, len(dictionary))
    steps = inputs.checked_sparsity(sparsity or _USUAL_STEPS, min(dictionary.shape))
    m, n = dictionary.shape
    masked = mask is not None or masked_entries(signals) is not None
    shape = Shape(m, n, math.prod(given.shape[1:]), steps, masked)
    device = choose_backend(backend, shape, on_device=is_device_array(dictionary) or is_device_array(given))
    coder = SparseCoder(dictionary, backend=device.name, dtype=inputs.working_type(dictionary, given))
    return coder(signals, sparsity=sparsity, tolerance=tolerance, mask=mask, weights=weights)


class SparseCoder:
    """Keeps a copy of a dictionary on its device, and the Gram matrix once a batch has needed it.

    It works in float32 if the dictionary is, or in `dtype`. Calling it is `omp`; `encode` gives the supports
    and values without the dense array. "auto" takes the GPU if one works.
    """

    @explains_full_gpu
    def __init__(
        self, dictionary: ArrayLike, *, backend: str = "auto", dtype: DTypeLike | None = None
    ) -> None:
        dictionary = inputs.checked_dictionary(dictionary)
        self.dtype = inputs.working_type(
            dictionary if dtype is None else inputs.real_array(np.zeros(0, dtype), "dtype")
        )
        self.shape = dictionary.shape
        self._engine = Engine(dictionary, self.dtype, get_backend(backend))
        self.backend = self._engine.backend.name

    @explains_full_gpu
    def __call__(self, signals: ArrayLike, **options: Any) -> Array:
        given = inputs.checked_signals(signals, self.shape[0])
        needed = self.shape[1] * math.prod(given.shape[1:]) * self.dtype.itemsize
        check = self._engine.check_room if is_device_array(signals) else check_fits
        check(needed, "the dense result, which SparseCoder.encode does without,")
        return self.encode(signals, **options).dense()

    @explains_full_gpu
    def encode(
        self,
        signals: ArrayLike,
        *,
        sparsity: int | None = None,
        tolerance: ArrayLike | None = None,
        mask: ArrayLike | None = None,
        weights: ArrayLike | None = None,
        progress: Progress | None = None,
    ) -> SparseCode:
        """See `omp`. `progress` gets the work done and its total now and then, and may raise `Cancelled`."""
        engine = self._engine
        xp = self._engine.xp
        m, n = self.shape
        given = inputs.checked_signals(signals, m)
        batch = math.prod(given.shape[1:])
        limit = inputs.checked_sparsity(sparsity, min(m, n))
        tolerances = self._tolerances(tolerance, batch)
        engine.check_room(3 * given.size * self.dtype.itemsize, f"a batch of {batch:,} signals")
        columns = engine.take(given, self.dtype).reshape(m, batch)
        masks = None
        if (known := self._known(mask, masked_entries(signals), given.shape)) is not None:
            columns = xp.where(known, columns, 0)
            masks = xp.broadcast_to(known, (m, batch)).T.copy()
        factors = self._atom_weights(weights)
        if batch:
            rows, lengths = engine.unit_rows(columns, "signal")
            likely = sparsity is not None and (tolerance is None or batch == 1)
            code = engine.pursue(
                Batch(rows, masks, tolerances), factors, limit, likely=likely, progress=progress
            )
            engine.kernels.rescale(code, lengths, engine.lengths)
        else:
            code = engine.new_rows(0, 0)
        code = CodeRows(*map(backend_of(given).asarray, code))
        if given.ndim == 2:
            return SparseCode(code.support.T, code.values.T, code.residuals.T, code.counts, n)
        count = int(code.counts[0])
        return SparseCode(
            code.support[0, :count],
            code.values[0, :count],
            code.residuals[0, : count + 1],
            code.counts.reshape(()),
            n,
        )

    def _known(
        self, mask: ArrayLike | None, hidden: np.ndarray | None, shape: tuple[int, ...]
    ) -> Array | None:
        """The samples that `mask` names and the signals' own mask does not hide; None for all."""
        known = None
        if mask is not None:
            known = self._engine.take(inputs.checked_mask(mask, shape), bool).reshape(shape[0], -1)
        if hidden is not None:
            shown = self._engine.take(~hidden, bool).reshape(shape[0], -1)
            known = shown if known is None else known & shown
        return known

    def _tolerances(self, tolerance: ArrayLike | None, batch: int) -> Array:
        xp = self._engine.xp
        if tolerance is None:
            return xp.zeros(batch, self.dtype)
        allowed = inputs.checked_amounts(tolerance, "tolerance", batch, "signal")
        if allowed.ndim:
            return xp.ascontiguousarray(self._engine.take(allowed, self.dtype))
        return xp.full(batch, min(allowed.item(), 2), self.dtype)

    def _atom_weights(self, weights: ArrayLike | None) -> Array:
        """The weights on the device, with zero for the atoms that are never to be chosen."""
        engine = self._engine
        n = self.shape[1]
        factors = engine.usable
        if weights is not None:
            factors = factors.copy()
            given = np.broadcast_to(inputs.checked_amounts(weights, "weights", n, "atom"), n)
            factors[:n] *= engine.take(given / (given.max() or 1), self.dtype)
        return factors
