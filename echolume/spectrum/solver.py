"""Running the Richardson–Lucy iteration on either back end, and stopping it."""

from collections.abc import Iterator

import numpy as np

from echolume.backends import Backend, cuda_has_started, get_backend
from echolume.spectrum.band import Band
from echolume.spectrum.result import Convergence

# It stops when doubling the iterations gains less deviance than this, or this share of what is left.
_LEAST_GAIN, _LEAST_SHARE = 0.5, 1e-3
_FEWEST = 64
_MOST = {True: 2048, False: 65_536}  # With and without acceleration.
_CHECKS_PER_DOUBLING = 3
# Multiplications in a tenth of a second, roughly. No longer passes between two chances to cancel.
_WORK_AT_A_TIME = {"cpu": 2e9, "cuda": 1e10}


def choose_backend(
    backend: str, band: Band, spectra: int, iterations: int | None, *, on_device: bool
) -> Backend:
    """For "auto", take the GPU only where that repays starting it and the transfers."""
    work = band.weights.size * spectra * (iterations or 500)
    repaid = work > (8e7 if cuda_has_started() else 3e10)
    return get_backend(backend, prefer_gpu=repaid or on_device)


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
        # Counts that nothing can explain would only add an endless constant to the deviance.
        reached = (band.fold(np.ones(band.shape[1])) > 0) | (offset > 0)
        counts, offset, start = (plane / self._unit for plane in (counts * reached, offset, start))
        self._iteration = backend.unfold().Iteration(
            band, counts, offset, start, gains, accelerate=accelerate
        )
        self._stride = max(int(_WORK_AT_A_TIME[backend.name] / (band.weights.size * len(counts))), 1)
        self._most, self._channels = _MOST[accelerate], counts.shape[1]
        self._checks: list[int] = []
        self._deviances: list[np.ndarray] = []
        self.iterations = np.zeros(len(counts), int)

    def amounts(self) -> np.ndarray:
        return self._iteration.amounts() * self._unit

    def folded(self) -> np.ndarray:
        return self._iteration.folded() * self._unit

    def deviance(self) -> np.ndarray:
        """For each spectrum, and each of its channels."""
        return self._iteration.deviance() * self._unit[:, 0] / self._channels

    def convergence(self) -> Convergence:
        return Convergence(np.array(self._checks), np.stack(self._deviances, axis=1))

    def run(self, iterations: int | None) -> Iterator[int]:
        """Yields the number done, now and then. Given None, each spectrum stops by itself."""
        last = iterations or self._most
        checks = np.round(2 ** np.arange(0, np.log2(last), 1 / _CHECKS_PER_DOUBLING)).astype(int)
        going, done = np.arange(len(self.iterations)), 0
        for check in sorted({*checks.tolist(), last}):
            while done < check:
                count = min(check - done, self._stride)
                self._iteration.run(count, going)
                self.iterations[going] = done = done + count
                yield done
            self._checks.append(done)
            self._deviances.append(self.deviance())
            if iterations is None and done >= _FEWEST:
                before, now = (self._deviances[at][going] for at in (-1 - _CHECKS_PER_DOUBLING, -1))
                going = going[
                    np.abs(before - now) > np.maximum(_LEAST_GAIN / self._channels, _LEAST_SHARE * now)
                ]
                if not len(going):
                    return
