"""One unfolding of a batch, from checked arrays to the result."""

import dataclasses
import functools
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from echolume.backends import CUDA, Backend
from echolume.spectrum.model_free import mean_around
from echolume.spectrum.peak_search import gaussian_peaks, matrix_peaks, separate
from echolume.spectrum.response import Response
from echolume.spectrum.result import Convergence, Peak, Progress, Unfolding
from echolume.spectrum.settings import UnfoldSettings
from echolume.spectrum.solver import Solver, choose_backend
from echolume.spectrum.widths import WidthModel

Listener = Callable[[Progress], object] | None

_AROUND_A_PEAK = 0.75  # FWHM. Once the peaks are known, the lines start out flat this far to each side.


@dataclass(kw_only=True, eq=False)
class Job:
    """Arrays have a row for each spectrum, and hold the channels `part` of all `size`.

    `background` is scaled, by `background_scales`. `single` and `on_device` say what the caller gave.
    """

    counts: np.ndarray
    background: np.ndarray
    background_scales: np.ndarray
    live_times: np.ndarray | None
    response: Response
    fwhm: np.ndarray
    widths: WidthModel | None
    part: slice
    size: int
    single: bool
    on_device: bool
    backend: str
    settings: UnfoldSettings
    _found: tuple[list[list[Peak]], np.ndarray] | None = None

    def run(self, iterations: int | None, progress: Listener) -> Unfolding:
        settings, band = self.settings.changed(iterations=iterations), self.response.band
        gains = np.broadcast_to(band.sums > 0, (len(self.counts), band.shape[1])).astype(float)
        continuum = np.zeros(self.counts.shape)
        if settings.continuum:
            self._found = self._found or self._search(iterations, progress)
            peaks, continuum = self._found
            if self.response.gaussian:
                gains = np.array([self._near(row) for row in peaks], float)
        offset = continuum + self.background
        backend = self._backend_for(settings.iterations)
        start = self._start(gains, offset)
        solver = Solver(backend, band, self.counts, offset, start, gains, accelerate=settings.accelerate)
        for done in solver.run(settings.iterations):
            if progress:
                curves = self._curves(solver.amounts(), solver.folded() + offset, continuum)
                deviance = self._as_given(solver.deviance())
                progress(Progress(iteration=done, planned=settings.iterations, deviance=deviance, **curves))
        amounts, refolded, history = solver.amounts(), solver.folded() + offset, solver.convergence()
        return Unfolding(
            **self._curves(amounts, refolded, continuum),
            background=self._curve(self.background),
            residuals=self._curve(self._residuals(refolded)),
            iterations=self._as_given(solver.iterations),
            convergence=Convergence(history.iterations, self._as_given(history.deviance)),
            fwhm=self.fwhm,
            widths=self.widths,
            channels=(self.part.start, self.part.stop - 1),
            backend=backend.name,
            _find_peaks=functools.partial(self._peaks, amounts),
            _iterate=self.run,
        )

    def _backend_for(self, iterations: int | None) -> Backend:
        band, spectra = self.response.band, len(self.counts)
        return choose_backend(self.backend, band, spectra, iterations, on_device=self.on_device)

    def _start(self, gains: np.ndarray, offset: np.ndarray) -> np.ndarray:
        """Flat lines, with about as many counts as there are to explain."""
        response = self.response
        shape = gains * (response.steps if response.hats else 1)
        shape = shape if response.gaussian else shape * response.band.sums
        total = self.counts.sum(axis=1, keepdims=True)
        net = np.maximum(total - offset.sum(axis=1, keepdims=True), 1e-3 * total)
        return shape * net / np.maximum(shape.sum(axis=1, keepdims=True), 1e-300)

    def _near(self, peaks: list[Peak]) -> np.ndarray:
        near = np.zeros(len(self.response.positions), bool)
        for peak in peaks:
            near |= np.abs(self.response.positions - peak.position) <= max(_AROUND_A_PEAK * peak.fwhm, 1)
        return near

    def _search(self, planned: int | None, progress: Listener) -> tuple[list[list[Peak]], np.ndarray]:
        due = 0.0

        def report() -> None:
            nonlocal due
            if progress and time.monotonic() >= due:
                progress(Progress(iteration=0, planned=planned))
                due = time.monotonic() + 0.05

        counts, offset = self._without_background_noise()
        amounts, continua = separate(
            self._backend_for(None), self.response, np.maximum(counts, 0), offset, report
        )
        found = [self._fit(*rows, report) for rows in zip(counts, offset, amounts, continua, strict=True)]
        return [peaks for peaks, _ in found], np.array([continuum for _, continuum in found])

    def _fit(
        self,
        counts: np.ndarray,
        offset: np.ndarray,
        amounts: np.ndarray,
        continuum: np.ndarray | None = None,
        report: Callable[[], object] = lambda: None,
    ) -> tuple[list[Peak], np.ndarray]:
        find = gaussian_peaks if self.response.gaussian else matrix_peaks
        return find(self.response, counts, offset, amounts, continuum, self.settings.significance, report)

    def _without_background_noise(self) -> tuple[np.ndarray, np.ndarray]:
        """The net counts, raised by a smooth offset until their mean is their variance, and that offset."""
        if not self.background.any():
            return self.counts, self.background
        smooth = mean_around(self.background, np.arange(self.counts.shape[1]), self.response.fwhm)
        variance = (1 + self.background_scales[:, None]) * smooth
        return self.counts - self.background + variance, variance

    def _peaks(self, amounts: np.ndarray) -> list[Any]:
        if self._found:
            found = self._found[0]
        else:
            found = [
                self._fit(*rows)[0] for rows in zip(*self._without_background_noise(), amounts, strict=True)
            ]
        shift = self.part.start if self.response.gaussian else 0
        times = [None] * len(found) if self.live_times is None else self.live_times.tolist()
        tables = [
            [_placed(peak, shift, time) for peak in row] for row, time in zip(found, times, strict=True)
        ]
        return tables[0] if self.single else tables

    def _residuals(self, refolded: np.ndarray) -> np.ndarray:
        variance = refolded + self.background_scales[:, None] * self.background
        # Below one count a standard deviation means little, and a lone count would tower over the plot.
        return (self.counts - refolded) / np.sqrt(np.maximum(variance, 1))

    def _curves(self, amounts: np.ndarray, refolded: np.ndarray, continuum: np.ndarray) -> dict[str, Any]:
        lines = self._curve(self.response.lines(amounts), whole=not self.response.gaussian)
        return {"lines": lines, "continuum": self._curve(continuum), "refolded": self._curve(refolded)}

    def _curve(self, rows: np.ndarray, *, whole: bool = False) -> Any:
        margins = (0, 0) if whole else (self.part.start, self.size - self.part.stop)
        curve = self._as_given(np.pad(rows.astype(np.float64, copy=False), ((0, 0), margins)))
        return CUDA.asarray(curve) if self.on_device else curve

    def _as_given(self, rows: np.ndarray) -> Any:
        return rows if not self.single else rows[0] if rows.ndim > 1 else rows[0].item()


def _placed(peak: Peak, shift: int, live_time: float | None) -> Peak:
    rate, error = (peak.area / live_time, peak.area_error / live_time) if live_time else (None, None)
    return dataclasses.replace(peak, position=peak.position + shift, rate=rate, rate_error=error)
