"""The Richardson–Lucy iteration. See `echolume.contract.unfold`.

One pass over the columns does a whole iteration. Each is multiplied by the residuals to update its amount,
and while it is still in the cache, it is added to the next refolded spectrum. So the band is stored once.
"""

from typing import NamedTuple

import numpy as np

from echolume.array_types import FloatArray, IntArray
from echolume.contract.unfold import BandMatrix
from echolume.cpu.compile import kernel, thread_count, threaded
from echolume.cpu.simd import LANES, clamp, larger, load, padded, splat, store, total

FLOOR = np.float32(1e-20)
_LEAST_MODEL = np.float32(1e-25)
_FASTEST = np.float32(2)  # The most that momentum may multiply or divide an amount by.
_ONE = np.float32(1)


class _State(NamedTuple):
    """The band, and then arrays with a row for each spectrum. `ahead` is the amounts plus momentum."""

    first: IntArray
    offsets: IntArray
    weights: FloatArray
    counts: FloatArray
    offset: FloatArray
    gains: FloatArray
    amounts: FloatArray
    ahead: FloatArray
    model: FloatArray
    ages: IntArray


class Iteration:
    def __init__(
        self,
        band: BandMatrix,
        counts: FloatArray,
        offset: FloatArray,
        start: FloatArray,
        gains: FloatArray,
        *,
        accelerate: bool,
    ) -> None:
        self._band = band
        self._accelerate = accelerate
        rows, columns = band.shape
        self._state = _State(
            band.first,
            band.offsets,
            band.weights,
            counts=_padded(counts, rows + LANES),
            offset=_padded(offset, rows + LANES),
            gains=_padded(gains, columns),
            amounts=_padded(start, columns),
            ahead=_padded(start, columns),
            model=_padded(offset + fold(band, start), rows + LANES),
            ages=np.zeros(len(counts), np.int32),
        )

    def amounts(self) -> np.ndarray:
        return self._state.amounts[:, : self._band.shape[1]]

    def folded(self) -> np.ndarray:
        return fold(self._band, self._state.amounts)

    def deviance(self) -> np.ndarray:
        return _deviance(self._state.counts, self._state.offset, np.ascontiguousarray(self.folded()))

    def run(self, iterations: int, spectra: np.ndarray) -> None:
        workers = min(thread_count(), len(spectra))
        scratch = _padded(np.zeros((2 * workers, 0)), self._state.counts.shape[1])
        _run_share(workers, self._state, scratch, self._accelerate, iterations, spectra)


def fold(band: BandMatrix, amounts: np.ndarray) -> np.ndarray:
    rows, columns = band.shape
    folded = _padded(np.zeros((len(amounts), 0)), rows + LANES)
    _fold(band.first, band.offsets, band.weights, _padded(amounts, columns), folded)
    return folded[:, :rows]


def _padded(plane: np.ndarray, length: int) -> np.ndarray:
    return padded(plane, length, np.float32)


@kernel(inner=True, inline=True)
def _add_group(
    weights: FloatArray,
    start: int,
    stop: int,
    shift: int,
    amounts: FloatArray,
    row: int,
    column: int,
    model: FloatArray,
) -> None:
    a, b = amounts[row, column], amounts[row, column + 1]
    c, d = amounts[row, column + 2], amounts[row, column + 3]
    for at in range(start, stop, LANES):
        folded = load(weights, 0, at) * a + load(weights, 1, at) * b
        folded = folded + load(weights, 2, at) * c + load(weights, 3, at) * d
        store(model, row, at + shift, load(model, row, at + shift) + folded)


@kernel()
def _fold(
    first: IntArray, offsets: IntArray, weights: FloatArray, amounts: FloatArray, folded: FloatArray
) -> None:
    for row in range(len(amounts)):
        for group in range(len(first)):
            start = offsets[group]
            _add_group(
                weights, start, offsets[group + 1], first[group] - start, amounts, row, 4 * group, folded
            )


@kernel()
def _deviance(counts: FloatArray, offset: FloatArray, folded: FloatArray) -> FloatArray:
    sums = np.zeros(len(folded))
    for row, channel in np.ndindex(folded.shape):
        seen = np.float64(counts[row, channel])
        expected = np.maximum(np.float64(folded[row, channel]) + offset[row, channel], _LEAST_MODEL)
        sums[row] += 2 * (expected - seen + (seen * np.log(seen / expected) if seen > 0 else 0))
    return sums


@kernel(inner=True)
def _step(state: _State, scratch: FloatArray, worker: int, row: int, momentum: float) -> np.float32:
    """Take one step, and return how far the update agrees with the way the amounts are moving."""
    first, offsets, weights, counts, offset, gains, amounts, ahead, model, _ = state
    # Carrying the ratio less one keeps single precision from stalling near convergence.
    for at in range(0, counts.shape[1], LANES):
        expected = larger(load(model, row, at), _LEAST_MODEL)
        store(scratch, worker, at, (load(counts, row, at) - expected) / expected)
        store(model, row, at, load(offset, row, at))
    agreement = np.float32(0)
    # A few groups at a time, so that their sums overlap in the processor's pipeline.
    for leader in range(0, len(first), 8):
        groups = range(leader, min(leader + 8, len(first)))
        sums_row = worker + len(scratch) // 2
        for group in groups:
            shift = first[group] - offsets[group]
            a = b = c = d = splat(weights, 0)
            for at in range(offsets[group], offsets[group + 1], LANES):
                residual = load(scratch, worker, at + shift)
                a, b = a + load(weights, 0, at) * residual, b + load(weights, 1, at) * residual
                c, d = c + load(weights, 2, at) * residual, d + load(weights, 3, at) * residual
            lane = 4 * (group - leader)
            scratch[sums_row, lane], scratch[sums_row, lane + 1] = total(a), total(b)
            scratch[sums_row, lane + 2], scratch[sums_row, lane + 3] = total(c), total(d)
        tried, before = load(ahead, row, 4 * leader), larger(load(amounts, row, 4 * leader), FLOOR)
        updated = larger((tried + tried * load(scratch, sums_row, 0)) * load(gains, row, 4 * leader), FLOOR)
        growth = updated / before
        agreement += total((updated - tried) * (clamp(growth, _FASTEST) - _ONE))
        push = larger(clamp(growth, _FASTEST), _ONE / _FASTEST) - _ONE
        store(amounts, row, 4 * leader, updated)
        store(ahead, row, 4 * leader, updated + updated * push * momentum)
        for group in groups:
            start = offsets[group]
            _add_group(weights, start, offsets[group + 1], first[group] - start, ahead, row, 4 * group, model)
    return agreement


@threaded
@kernel(inner=True)
def _run_share(
    worker: int, state: _State, scratch: FloatArray, accelerate: bool, iterations: int, spectra: IntArray
) -> None:
    for row in spectra[worker :: len(scratch) // 2]:
        age = state.ages[row]
        for _ in range(iterations):
            agreement = _step(state, scratch, worker, row, np.float32(age / (age + 3)))
            # Nesterov's momentum, which restarts when it makes the fit worse.
            age = age + 1 if accelerate and agreement >= 0 else 0
        state.ages[row] = age
