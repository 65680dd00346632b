"""Running the Richardson–Lucy iteration on either back end, from checked arrays to the result."""

import dataclasses
import functools
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from echolume.array_types import Array
from echolume.backends import CUDA, Backend, cuda_has_started, get_backend
from echolume.spectrum.band import Band
from echolume.spectrum.edits import PeakEdits
from echolume.spectrum.model_free import mean_around, usable_range
from echolume.spectrum.peak_search import KNOT_SPACING, Estimate, PeakFit, Report, fit_peaks
from echolume.spectrum.response import Response, Spline
from echolume.spectrum.result import Convergence, Listener, Peak, Progress, Unfolding
from echolume.spectrum.settings import UnfoldSettings
from echolume.spectrum.widths import WidthModel

_AROUND_A_PEAK = 0.75  # FWHM. Once the peaks are known, the lines start out flat this far to each side.
_SEARCH_ITERATIONS = 400
_LEAST_PENALTY = 0.002
# The solver stops when doubling the iterations gains less deviance than this, or this fraction of the rest.
_LEAST_GAIN = 0.5
_LEAST_SHARE = 1e-3
_MIN_ITERATIONS = 64
_MAX_ITERATIONS = 65_536
_MAX_ACCELERATED_ITERATIONS = 2048
_CHECKS_PER_DOUBLING = 3
# Multiplications in about a tenth of a second, the longest wait for a chance to cancel.
_WORK_AT_A_TIME = {"cpu": 2e9, "cuda": 1e10}


@dataclass(kw_only=True, eq=False)
class Unfolder:
    """Unfolds a batch. Its arrays have a row for each spectrum, and hold only the channels `part`.

    `fwhm` covers all channels. `background` is already scaled. `single` and `on_device` describe the input.
    """

    counts: np.ndarray
    background: np.ndarray
    background_scales: np.ndarray
    live_times: np.ndarray | None
    response: Response
    fwhm: np.ndarray
    widths: WidthModel | None
    part: slice
    single: bool
    on_device: bool
    backend: str
    settings: UnfoldSettings
    edits: PeakEdits
    _fits: list[PeakFit] | None = None

    def run(self, iterations: int | None, progress: Listener) -> Unfolding:
        settings = self.settings.changed(iterations=iterations)
        band = self.response.band
        gains = np.broadcast_to(band.sums > 0, (len(self.counts), band.shape[1])).astype(float)
        continuum = np.zeros(self.counts.shape)
        if settings.continuum:
            self._fits = self._fits or self._search_peaks(iterations, progress)
            continuum = np.array([fit.continuum for fit in self._fits])
            if self.response.gaussian:
                gains = np.array([self._columns_near(fit.peaks) for fit in self._fits], float)
        offset = continuum + self.background
        backend = self._backend_for(settings.iterations)
        start = self._initial_amounts(gains, offset)
        solver = Solver(backend, band, self.counts, offset, start, gains, accelerate=settings.accelerate)
        for done in solver.run(settings.iterations):
            if progress:
                curves = self._curves(solver.amounts(), solver.folded() + offset, continuum)
                deviance = self._as_given(solver.deviance())
                progress(Progress(iteration=done, planned=settings.iterations, deviance=deviance, **curves))
        amounts = solver.amounts()
        refolded = solver.folded() + offset
        deviances = self._as_given(np.column_stack(solver.deviances))
        return Unfolding(
            **self._curves(amounts, refolded, continuum),
            background=self._curve(self.background),
            residuals=self._curve(self._residuals(refolded)),
            iterations=self._as_given(solver.iterations),
            convergence=Convergence(np.array(solver.checks), deviances),
            fwhm=self.fwhm,
            widths=self.widths,
            channels=(self.part.start, self.part.stop - 1),
            backend=backend.name,
            _find_peaks=functools.partial(self._peaks, amounts),
            _iterate=self.run,
            edits=self.edits,
            _edit=functools.partial(self._run_edited, iterations),
        )

    def _run_edited(self, iterations: int | None, edits: PeakEdits, progress: Listener) -> Unfolding:
        return dataclasses.replace(self, edits=edits).run(iterations, progress)

    def _backend_for(self, iterations: int | None) -> Backend:
        """For "auto", choose the GPU only if the work outweighs starting it and the transfers."""
        work = self.response.band.weights.size * len(self.counts) * (iterations or 500)
        worthwhile = work > (8e7 if cuda_has_started() else 3e10)
        return get_backend(self.backend, prefer_gpu=worthwhile or self.on_device)

    def _initial_amounts(self, gains: np.ndarray, offset: np.ndarray) -> np.ndarray:
        """Return flat lines, with about as many counts as there are to explain."""
        response = self.response
        shape = gains * (response.steps if response.hats else 1)
        shape = shape if response.gaussian else shape * response.band.sums
        total = self.counts.sum(axis=1, keepdims=True)
        net = np.maximum(total - offset.sum(axis=1, keepdims=True), 1e-3 * total)
        return shape * net / np.maximum(shape.sum(axis=1, keepdims=True), 1e-300)

    def _columns_near(self, peaks: list[Peak]) -> np.ndarray:
        near = np.zeros(len(self.response.positions), bool)
        for peak in peaks:
            near |= np.abs(self.response.positions - peak.position) <= max(_AROUND_A_PEAK * peak.fwhm, 1)
        return near

    def _search_peaks(self, planned: int | None, progress: Listener) -> list[PeakFit]:
        due = 0.0

        def report() -> None:
            nonlocal due
            if progress and time.monotonic() >= due:
                progress(Progress(iteration=0, planned=planned))
                due = time.monotonic() + 0.05

        counts, offset = self._without_background_noise()
        backend = self._backend_for(None)
        amounts, continua = _unfold_with_spline(backend, self.response, np.maximum(counts, 0), offset, report)
        estimates = map(Estimate, counts, offset, amounts, continua)
        return [fit_peaks(self.response, each, self.settings.significance, report) for each in estimates]

    def _without_background_noise(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the net counts plus a smooth offset that makes their mean their variance, and the offset."""
        if not self.background.any():
            return self.counts, self.background
        smooth = mean_around(self.background, np.arange(self.counts.shape[1]), self.response.fwhm)
        variance = (1 + self.background_scales[:, None]) * smooth
        return self.counts - self.background + variance, variance

    def _peaks(self, amounts: np.ndarray) -> list[Peak] | list[list[Peak]]:
        fits = self._fits
        if fits is None:
            estimates = map(Estimate, *self._without_background_noise(), amounts)
            fits = [fit_peaks(self.response, each, self.settings.significance) for each in estimates]
        tables = [[self._finished(peak, row) for peak in fit.peaks] for row, fit in enumerate(fits)]
        return tables[0] if self.single else tables

    def _finished(self, peak: Peak, row: int) -> Peak:
        """Return the peak with its position in the whole spectrum, and its count rate."""
        if self.response.gaussian:
            peak = dataclasses.replace(peak, position=peak.position + self.part.start)
        if self.live_times is None:
            return peak
        seconds = float(self.live_times[row])
        return dataclasses.replace(peak, rate=peak.area / seconds, rate_error=peak.area_error / seconds)

    def _residuals(self, refolded: np.ndarray) -> np.ndarray:
        variance = refolded + self.background_scales[:, None] * self.background
        # Below one count a standard deviation means little, and a single count would dominate the plot.
        return (self.counts - refolded) / np.sqrt(np.maximum(variance, 1))

    def _curves(self, amounts: np.ndarray, refolded: np.ndarray, continuum: np.ndarray) -> dict[str, Array]:
        lines = self._curve(self.response.lines(amounts), whole=not self.response.gaussian)
        return {"lines": lines, "continuum": self._curve(continuum), "refolded": self._curve(refolded)}

    def _curve(self, rows: np.ndarray, *, whole: bool = False) -> Array:
        margins = (0, 0) if whole else (self.part.start, len(self.fwhm) - self.part.stop)
        curve = self._as_given(np.pad(rows.astype(np.float64, copy=False), ((0, 0), margins)))
        return CUDA.asarray(curve) if self.on_device else curve

    def _as_given(self, rows: np.ndarray) -> Any:
        """Drop the batch axis if the caller gave a single spectrum."""
        if not self.single:
            return rows
        return rows[0] if rows.ndim > 1 else rows[0].item()


def _unfold_with_spline(
    backend: Backend, response: Response, counts: np.ndarray, offset: np.ndarray, report: Report
) -> tuple[np.ndarray, np.ndarray]:
    """Unfold a batch with a stiff spline in the model. Return the lines' amounts and the continuum.

    Lines could make up the continuum too, so each of their counts has a penalty of 1σ of the noise under it.
    """
    counts = np.array([_extended(row, response.fwhm) for row in counts])
    splines = Spline(response.fwhm, KNOT_SPACING).band()
    band, places = response.band.joined(splines)
    lines, knots = np.split(places, [response.band.shape[1]])
    level = mean_around(counts, response.centres, response.spans)
    start, gains = np.ones((2, len(counts), len(places)))
    gains[:, lines] = 1 / (1 + _LEAST_PENALTY + (1.5 * response.spans * level + 1) ** -0.5)
    start[:, lines] = 0.1 * (level + 1e-3 * counts.mean(axis=1, keepdims=True)) * counts.shape[1] / len(lines)
    middles, lengths = (splines.low + splines.high) / 2, splines.high - splines.low
    start[:, knots] = splines.sums * mean_around(counts, middles, lengths / 2)
    solver = Solver(backend, band, counts, offset, start, gains, accelerate=True)
    for _ in solver.run(_SEARCH_ITERATIONS):
        report()
    amounts = solver.amounts()
    return amounts[:, lines], splines.fold(amounts[:, knots]).astype(np.float64)


def _extended(counts: np.ndarray, fwhm: np.ndarray) -> np.ndarray:
    """Extend the counts over the unusable channels, since a stiff spline cannot follow a cut-off."""
    usable = usable_range(counts, fwhm)
    return np.pad(counts[usable], (usable.start, len(counts) - usable.stop), mode="mean", stat_length=3)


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
