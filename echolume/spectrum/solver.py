"""Driving a back end's Richardson–Lucy kernels until they converge."""

from collections.abc import Iterator

import numpy as np

from echolume.backends import Backend
from echolume.spectrum.band import Band

# The solver stops when doubling the iterations gains less deviance than this, or this fraction of the rest.
_LEAST_GAIN = 0.5
_LEAST_SHARE = 1e-3
_MIN_ITERATIONS = 64
_MAX_ITERATIONS = 65_536
_MAX_ACCELERATED_ITERATIONS = 2048
_CHECKS_PER_DOUBLING = 3
# Multiplications in about a tenth of a second, the longest wait for a chance to cancel.
_WORK_AT_A_TIME = {"cpu": 2e9, "cuda": 1e10}


class Solver:
    """Finds amounts such that `band.fold(amounts) + offset` is likely to have given the counts.

    Every array has a row for each spectrum. For `gains`, see `echolume.contract.unfold`.
    """

    def __init__(
        self,
        backend: Backend,
        band: Band,
        counts: np.ndarray,
        offset: np.ndarray,
        start: np.ndarray,
        gains: np.ndarray,
        *,
        accelerate: bool,
    ) -> None:
        # The kernels see a mean count of one, so that their floors mean the same at any scale.
        self._unit = np.maximum(counts.mean(axis=1, keepdims=True), 1e-300)
        # Counts that nothing can explain would only add an infinite constant to the deviance.
        reached = (band.fold(np.ones(band.shape[1])) > 0) | (offset > 0)
        counts, offset, start = (plane / self._unit for plane in (counts * reached, offset, start))
        kernels = backend.unfold()
        self._iteration = kernels.Iteration(band, counts, offset, start, gains, accelerate=accelerate)
        self._stride = max(int(_WORK_AT_A_TIME[backend.name] / (band.weights.size * len(counts))), 1)
        self._max_iterations = _MAX_ACCELERATED_ITERATIONS if accelerate else _MAX_ITERATIONS
        self._channels = counts.shape[1]
        self.checks: list[int] = []  # The iterations after which `deviances` were recorded.
        self.deviances: list[np.ndarray] = []
        self.iterations = np.zeros(len(counts), int)

    def amounts(self) -> np.ndarray:
        return self._iteration.amounts() * self._unit

    def folded(self) -> np.ndarray:
        return self._iteration.folded() * self._unit

    def deviance(self) -> np.ndarray:
        """Return each spectrum's deviance per channel."""
        return self._iteration.deviance() * self._unit[:, 0] / self._channels

    def run(self, iterations: int | None) -> Iterator[int]:
        """Iterate, and yield the number done at intervals. With None, each spectrum stops on convergence."""
        last = iterations or self._max_iterations
        checks = np.round(2 ** np.arange(0, np.log2(last), 1 / _CHECKS_PER_DOUBLING)).astype(int)
        active = np.arange(len(self.iterations))
        done = 0
        for check in sorted({*checks.tolist(), last}):
            while done < check:
                count = min(check - done, self._stride)
                self._iteration.run(count, active)
                done += count
                self.iterations[active] = done
                yield done
            self.checks.append(done)
            self.deviances.append(self.deviance())
            if iterations is None and done >= _MIN_ITERATIONS:
                before, now = (self.deviances[at][active] for at in (-1 - _CHECKS_PER_DOUBLING, -1))
                least_gain = np.maximum(_LEAST_GAIN / self._channels, _LEAST_SHARE * now)
                active = active[np.abs(before - now) > least_gain]
                if not len(active):
                    return
