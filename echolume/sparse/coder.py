"""Sparse coding by orthogonal matching pursuit."""

import functools
import itertools
import math
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from echolume.array_types import Array
from echolume.backends import CPU, backend_of, get_backend, is_device_array, on_host
from echolume.contract.omp import Batch, CodeRows
from echolume.errors import InputError
from echolume.formats.memory import check_fits
from echolume.formats.missing_values import masked_entries
from echolume.gpu_memory_errors import explains_full_gpu
from echolume.sparse import inputs
from echolume.sparse.doubts import AlikeAtomsWarning, Doubt, find_doubts, looks_alike, probe
from echolume.sparse.engine import SMALL_LIBRARY, UNCHECKED_BYTES, Engine, Progress
from echolume.sparse.noise import find_noise_stops, noise_gain
from echolume.sparse.planning import Shape, choose_backend
from echolume.sparse.sparse_code import SparseCode

_USUAL_STEPS = 32  # To plan by, when a tolerance decides.
_CHECKED_SIGNALS = 64  # For the warning: of those whose atoms have rivals.
_LIBRARY_VALUES = 1 << 22  # The largest float32 library of which an exact copy is kept.


def omp(
    dictionary: ArrayLike,
    signals: ArrayLike,
    *,
    sparsity: int | None = None,
    tolerance: ArrayLike | None = None,
    backend: str = "auto",
    mask: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    nonnegative: bool = False,
    until_noise: bool = False,
) -> Array:
    """Write each signal as a sum of a few atoms, by orthogonal matching pursuit.

    A signal stops at `sparsity`, at `tolerance`, or when only rounding is left, whichever comes first.

    Parameters
    ----------
    dictionary : NumPy or CuPy array, (m, n), real or complex, with an atom of any length in each column.
    signals : (m,) or (m, batch). The masked samples of a masked array are ignored.
    sparsity : the most atoms for a signal.
    tolerance : |residual| / |signal| that is small enough: one number, or one for each signal.
    backend : "auto", "cpu" or "cuda".
    mask : the signals' shape, or (m,): true where a sample is known. The others are ignored, NaN or not.
    weights : (n,): each atom's score is multiplied by its weight when the next is chosen.
    nonnegative : allow no negative coefficient. Atoms are then also dropped and exchanged, which gets
        mixtures of alike atoms right. Without a limit, the result is the non-negative least-squares fit.
    until_noise : also stop where further atoms explain no more than they would explain of pure noise.

    Returns
    -------
    The coefficients, (n,) or (n, batch), in the signals' kind of array. They are in single precision if the
    inputs are, and complex if either is.

    Warns
    -----
    AlikeAtomsWarning : if an atom like a chosen one would fit about as well, given the noise.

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
    on_device = is_device_array(dictionary) or is_device_array(given)
    device = choose_backend(backend, shape, on_device=on_device, nonnegative=nonnegative is True)
    coder = SparseCoder(dictionary, backend=device.name, dtype=inputs.working_type(dictionary, given))
    coder._warning_level += 1
    return coder(
        signals,
        sparsity=sparsity,
        tolerance=tolerance,
        mask=mask,
        weights=weights,
        nonnegative=nonnegative,
        until_noise=until_noise,
    )


class SparseCoder:
    """Keeps a copy of a dictionary on its device, and the Gram matrix once a batch has needed it.

    It works in single precision if the dictionary is, or in that of `dtype`, and in complex numbers if the
    dictionary or the signals are. Calling it is `omp`; `encode` gives the supports and values without the
    dense array. "auto" takes the GPU if one works.
    """

    _warning_level = 3  # The caller, past the decorator.

    @explains_full_gpu
    def __init__(
        self, dictionary: ArrayLike, *, backend: str = "auto", dtype: DTypeLike | None = None
    ) -> None:
        dictionary = inputs.checked_dictionary(dictionary)
        self.dtype = inputs.working_type(
            dictionary if dtype is None else inputs.number_array(np.zeros(0, dtype), "dtype")
        )
        self.dtype = self._type_for(dictionary)
        self.shape = dictionary.shape
        self._engine = Engine(dictionary, self.dtype, get_backend(backend))
        self.backend = self._engine.backend.name
        # From the GPU, this would take a noticeable part of a small call.
        self._probe = None if is_device_array(dictionary) else probe(dictionary.T)
        is_library = self.shape[1] <= SMALL_LIBRARY and dictionary.size <= _LIBRARY_VALUES
        self._library = dictionary.copy() if is_library and self.dtype == np.float32 else None

    @explains_full_gpu
    def __call__(self, signals: ArrayLike, **options: Any) -> Array:
        engine = self._engine
        n = self.shape[1]
        given = inputs.checked_signals(signals, self.shape[0])
        needed = n * math.prod(given.shape[1:]) * self._type_for(given).itemsize
        if needed > UNCHECKED_BYTES:
            check = engine.check_room if is_device_array(signals) else check_fits
            check(needed, "the dense result, which SparseCoder.encode does without,")
        code = self._encode(signals, given, **options)
        # The host decides this while a GPU still works. A plain pursuit of device arrays returns without
        # waiting for the GPU, so it cannot be checked.
        checked = options.get("nonnegative") or (not is_device_array(given) and self._looks_alike)
        dense: Array | None
        if is_device_array(given):
            target = backend_of(given)
            dense = target.omp().scatter(target.asarray(code.support), target.asarray(code.values), n)
        elif (dense := engine.kernels.dense_on_host(code.support, code.values, n)) is None:
            dense = CPU.omp().scatter(on_host(code.support), on_host(code.values), n)
        if checked:
            found = self._doubts(signals, code.support, **options)
            if doubts := next(filter(None, itertools.islice(found, _CHECKED_SIGNALS)), None):
                warnings.warn(doubts[0].describe(), AlikeAtomsWarning, stacklevel=self._warning_level)
        return dense.T if given.ndim == 2 else dense[0]

    @explains_full_gpu
    def encode(
        self,
        signals: ArrayLike,
        *,
        sparsity: int | None = None,
        tolerance: ArrayLike | None = None,
        mask: ArrayLike | None = None,
        weights: ArrayLike | None = None,
        nonnegative: bool = False,
        until_noise: bool = False,
        progress: Progress | None = None,
    ) -> SparseCode:
        """See `omp`. `progress` gets the work done and its total now and then, and may raise `Cancelled`.

        It gives no warning of alike atoms: ask `doubts`.
        """
        m, n = self.shape
        given = inputs.checked_signals(signals, m)
        code = self._encode(
            signals, given, sparsity, tolerance, mask, weights, nonnegative, until_noise, progress
        )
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

    @explains_full_gpu
    def doubts(
        self,
        signals: ArrayLike,
        code: SparseCode,
        *,
        mask: ArrayLike | None = None,
        weights: ArrayLike | None = None,
        nonnegative: bool = False,
    ) -> list[Doubt]:
        """The atoms of `code` that the signals, with their noise, do not tell from others like them.

        Give the signals and options that `encode` had.
        """
        given = inputs.checked_signals(signals, self.shape[0])
        if code.size != self.shape[1] or code.support.shape[1:] != given.shape[1:]:
            raise InputError("the code is not of these signals and this dictionary")
        supports = code.support.T if given.ndim == 2 else code.support[None]
        found = self._doubts(signals, supports, mask=mask, weights=weights, nonnegative=nonnegative)
        return list(itertools.chain.from_iterable(found))

    def _encode(
        self,
        signals: ArrayLike,
        given: Array,
        sparsity: int | None = None,
        tolerance: ArrayLike | None = None,
        mask: ArrayLike | None = None,
        weights: ArrayLike | None = None,
        nonnegative: bool = False,
        until_noise: bool = False,
        progress: Progress | None = None,
    ) -> CodeRows:
        """`given` is the signals as a plain array. The code stays on the coder's device."""
        engine = self._engine
        xp = self._engine.xp
        m, n = self.shape
        dtype = self._type_for(given)
        inputs.check_switch(nonnegative, "nonnegative")
        inputs.check_switch(until_noise, "until_noise")
        if nonnegative and dtype.kind == "c":
            raise InputError(
                "nonnegative needs a real dictionary and real signals: complex numbers have no sign"
            )
        count = math.prod(given.shape[1:])
        limit = inputs.checked_sparsity(sparsity, min(m, n))
        tolerances = self._tolerances(tolerance, count)
        if nonnegative and self._library is not None:
            # Among alike atoms, rounding them again to unit length is enough to change which are chosen.
            tolerances = xp.maximum(tolerances, np.finfo(dtype).eps)
            code = self._in_doubles._encode(
                signals, given, sparsity, tolerances, mask, weights, nonnegative, until_noise, progress
            )
            return code._replace(values=code.values.astype(dtype), residuals=code.residuals.astype(dtype))
        engine.check_room(3 * given.size * dtype.itemsize, f"a batch of {count:,} signals")
        columns = engine.take(given, dtype).reshape(m, count)
        masks = None
        if (known := self._known(mask, masked_entries(signals), given.shape)) is not None:
            columns = xp.where(known, columns, 0)
            masks = xp.broadcast_to(known, (m, count)).T.copy()
        factors = self._atom_weights(weights)
        if not count:
            return engine.new_rows(0, 0, dtype)
        rows, lengths = engine.unit_rows(columns, dtype, "signal")
        batch = Batch(rows, masks, tolerances)
        if nonnegative:
            gain = noise_gain(n) if until_noise else 0.0
            code = engine.pursue_nonnegative(batch, factors, limit, gain, progress)
        else:
            likely = sparsity is not None and (tolerance is None or count == 1)
            if until_noise:
                batch, limit = self._stopped_at_noise(batch, factors, limit, progress)
                likely = count == 1
            code = engine.pursue(batch, factors, limit, likely=likely, progress=progress)
        engine.kernels.rescale(code, lengths, engine.lengths)
        return code

    def _stopped_at_noise(
        self, batch: Batch, weights: Array, limit: int, progress: Progress | None
    ) -> tuple[Batch, int]:
        """The batch, with the tolerances and the sparsity that stop it at the noise."""
        engine = self._engine
        m, n = self.shape
        known = np.full(len(batch.signals), m) if batch.masks is None else on_host(batch.masks.sum(axis=1))
        pursue = functools.partial(engine.pursue, batch, weights, likely=True, progress=progress)
        limit, tolerances = find_noise_stops(pursue, known, n, limit)
        tolerances = engine.xp.maximum(batch.tolerances, engine.take(tolerances, engine.real))
        return batch._replace(tolerances=tolerances), limit

    def _doubts(self, signals: ArrayLike, supports: Array, **options: Any) -> Iterator[list[Doubt]]:
        m, n = self.shape
        given = inputs.checked_signals(signals, m)
        columns = on_host(given).reshape(m, len(supports))
        known = self._known(options.get("mask"), masked_entries(signals), given.shape)
        return find_doubts(
            self._engine.atoms[:n],
            on_host(self._atom_weights(options.get("weights")))[:n] > 0,
            columns.T,
            np.broadcast_to(True if known is None else on_host(known), columns.shape).T,
            on_host(supports),
            nonnegative=options.get("nonnegative", False),
        )

    @functools.cached_property
    def _in_doubles(self) -> "SparseCoder":
        assert self._library is not None
        return SparseCoder(self._library, backend=self.backend, dtype=float)

    @functools.cached_property
    def _looks_alike(self) -> bool:
        m, n = self.shape
        return looks_alike(probe(self._engine.atoms[:n]) if self._probe is None else self._probe, m, n)

    def _type_for(self, signals: Array) -> np.dtype:
        """The coder's type, made complex for complex signals."""
        return np.result_type(self.dtype, np.complex64) if signals.dtype.kind == "c" else self.dtype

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
            return xp.zeros(batch, self._engine.real)
        allowed = inputs.checked_amounts(tolerance, "tolerance", batch, "signal")
        if allowed.ndim:
            return xp.ascontiguousarray(self._engine.take(allowed, self._engine.real))
        return xp.full(batch, min(allowed.item(), 2), self._engine.real)

    def _atom_weights(self, weights: ArrayLike | None) -> Array:
        """The weights on the device, with zero for the atoms that are never to be chosen."""
        engine = self._engine
        n = self.shape[1]
        factors = engine.usable
        if weights is not None:
            factors = factors.copy()
            given = np.broadcast_to(inputs.checked_amounts(weights, "weights", n, "atom"), n)
            factors[:n] *= engine.take(given / (given.max() or 1), engine.real)
        return factors
