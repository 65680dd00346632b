"""The Richardson–Lucy iteration. `band` is a `Band`: see echolume/spectrum/band.py.

One pass over the columns does a whole iteration. Each is multiplied by the residuals to update its amount,
and while it is still in the cache, it is added to the next refolded spectrum. So the band is stored once.
"""

from typing import Any

import numba
import numpy as np

from echolume.cpu.compile import kernel, thread_count, threaded_kernel
from echolume.cpu.simd import LANES, clamp, larger, load, padded, splat, store, total

FLOOR = np.float32(1e-20)
_LEAST_MODEL = np.float32(1e-25)
_FASTEST = np.float32(2)  # The most that momentum may multiply or divide an amount by.
_ONE = np.float32(1)


class Iteration:
    """Unfolds each row of `counts`, over a known `offset`, from the amounts `start`.

    Each step also multiplies the amounts by `gains`: 1 is the plain iteration, less penalises, 0 excludes.
    """

    def __init__(
        self, band: Any, counts: Any, offset: Any, start: Any, gains: Any, *, accelerate: bool
    ) -> None:
        self._band, self._accelerate = band, accelerate
        rows, columns = band.shape
        self._counts, self._offset = (_padded(plane, rows + LANES) for plane in (counts, offset))
        self._gains, self._amounts, self._ahead = (_padded(plane, columns) for plane in (gains, start, start))
        self._model = _padded(offset + fold(band, start), rows + LANES)
        self._ages = np.zeros(len(counts), np.int32)

    def amounts(self) -> np.ndarray:
        return self._amounts[:, : self._band.shape[1]]

    def folded(self) -> np.ndarray:
        """The amounts folded with the band, without the offset."""
        return fold(self._band, self._amounts)

    def deviance(self) -> np.ndarray:
        """Twice the log-likelihood by which each spectrum falls short of a perfect fit."""
        return _deviance(self._counts, self._offset, np.ascontiguousarray(self.folded()))

    def run(self, iterations: int, spectra: np.ndarray) -> None:
        """Go on with these rows of the batch."""
        band = self._band
        workers = min(thread_count(), len(spectra))
        scratch = _padded(np.zeros((2 * workers, 0)), self._counts.shape[1])
        state = (self._counts, self._offset, self._gains, self._amounts, self._ahead, self._model, self._ages)
        arguments = (band.first, band.offsets, band.weights, state, scratch, self._accelerate, iterations)
        if workers > 1:
            _run_batch(*arguments, spectra)
        else:
            _run_share(*arguments, spectra, 0)


def fold(band: Any, amounts: np.ndarray) -> np.ndarray:
    rows, columns = band.shape
    folded = _padded(np.zeros((len(amounts), 0)), rows + LANES)
    _fold(band.first, band.offsets, band.weights, _padded(amounts, columns), folded)
    return folded[:, :rows]


def _padded(plane: np.ndarray, length: int) -> np.ndarray:
    return padded(plane, length, np.float32)


@kernel(inner=True, inline=True)
def _add_group(
    weights: Any, start: int, stop: int, shift: int, amounts: Any, row: int, column: int, model: Any
) -> None:
    a, b = amounts[row, column], amounts[row, column + 1]
    c, d = amounts[row, column + 2], amounts[row, column + 3]
    for at in range(start, stop, LANES):
        folded = load(weights, 0, at) * a + load(weights, 1, at) * b
        folded = folded + load(weights, 2, at) * c + load(weights, 3, at) * d
        store(model, row, at + shift, load(model, row, at + shift) + folded)


@kernel()
def _fold(first: Any, offsets: Any, weights: Any, amounts: Any, folded: Any) -> None:
    for row in range(len(amounts)):
        for group in range(len(first)):
            start = offsets[group]
            _add_group(
                weights, start, offsets[group + 1], first[group] - start, amounts, row, 4 * group, folded
            )


@kernel()
def _deviance(counts: Any, offset: Any, folded: Any) -> Any:
    sums = np.zeros(len(folded))
    for row, channel in np.ndindex(folded.shape):
        seen = np.float64(counts[row, channel])
        expected = max(np.float64(folded[row, channel]) + offset[row, channel], _LEAST_MODEL)
        sums[row] += 2 * (expected - seen + (seen * np.log(seen / expected) if seen > 0 else 0))
    return sums


@kernel(inner=True)
def _step(
    first: Any, offsets: Any, weights: Any, state: Any, scratch: Any, worker: int, row: int, momentum: Any
) -> Any:
    """Returns how far the update agrees with the way the amounts are moving."""
    counts, offset, gains, amounts, ahead, model, _ = state
    # Carrying the ratio less one keeps single precision from stalling near convergence.
    for at in range(0, counts.shape[1], LANES):
        expected = larger(load(model, row, at), _LEAST_MODEL)
        store(scratch, worker, at, (load(counts, row, at) - expected) / expected)
        store(model, row, at, load(offset, row, at))
    agreement = np.float32(0)
    # A few groups at a time, so that their sums overlap in the processor's pipeline.
    for leader in range(0, len(first), 8):
        groups = range(leader, min(leader + 8, len(first)))
        pulls = worker + len(scratch) // 2
        for group in groups:
            shift = first[group] - offsets[group]
            a = b = c = d = splat(weights, 0)
            for at in range(offsets[group], offsets[group + 1], LANES):
                residual = load(scratch, worker, at + shift)
                a, b = a + load(weights, 0, at) * residual, b + load(weights, 1, at) * residual
                c, d = c + load(weights, 2, at) * residual, d + load(weights, 3, at) * residual
            lane = 4 * (group - leader)
            scratch[pulls, lane], scratch[pulls, lane + 1] = total(a), total(b)
            scratch[pulls, lane + 2], scratch[pulls, lane + 3] = total(c), total(d)
        tried, before = load(ahead, row, 4 * leader), larger(load(amounts, row, 4 * leader), FLOOR)
        updated = larger((tried + tried * load(scratch, pulls, 0)) * load(gains, row, 4 * leader), FLOOR)
        growth = updated / before
        agreement += total((updated - tried) * (clamp(growth, _FASTEST) - _ONE))
        push = larger(clamp(growth, _FASTEST), _ONE / _FASTEST) - _ONE
        store(amounts, row, 4 * leader, updated)
        store(ahead, row, 4 * leader, updated + updated * push * momentum)
        for group in groups:
            start = offsets[group]
            _add_group(weights, start, offsets[group + 1], first[group] - start, ahead, row, 4 * group, model)
    return agreement


@kernel()
def _run_share(
    first: Any,
    offsets: Any,
    weights: Any,
    state: Any,
    scratch: Any,
    accelerate: bool,
    iterations: int,
    spectra: Any,
    worker: int,
) -> None:
    ages = state[-1]
    for row in spectra[worker :: len(scratch) // 2]:
        age = ages[row]
        for _ in range(iterations):
            agreement = _step(
                first, offsets, weights, state, scratch, worker, row, np.float32(age / (age + 3))
            )
            # Nesterov's momentum, which starts again when it carries the amounts uphill.
            age = age + 1 if accelerate and agreement >= 0 else 0
        ages[row] = age


@threaded_kernel
def _run_batch(
    first: Any,
    offsets: Any,
    weights: Any,
    state: Any,
    scratch: Any,
    accelerate: bool,
    iterations: int,
    spectra: Any,
) -> None:
    for worker in numba.prange(len(scratch) // 2):
        _run_share(first, offsets, weights, state, scratch, accelerate, iterations, spectra, np.intp(worker))
