"""Running the Richardson–Lucy iteration on either back end, from checked arrays to the result."""

import dataclasses
import functools
import time
from dataclasses import dataclass
from typing import Any

import numpy as np

from echolume.array_types import Array
from echolume.backends import CUDA, Backend, cuda_has_started, get_backend
from echolume.spectrum.candidates import KNOT_SPACING, Estimate, Found, PeakFit, Report
from echolume.spectrum.column_fit import find_columns
from echolume.spectrum.edits import PeakEdits
from echolume.spectrum.inputs import checked_edits
from echolume.spectrum.model_free import mean_around, usable_range
from echolume.spectrum.peak_search import find_lines
from echolume.spectrum.response import Response, Spline
from echolume.spectrum.result import Convergence, Listener, Peak, Progress, Unfolding
from echolume.spectrum.settings import UnfoldSettings
from echolume.spectrum.solver import Solver
from echolume.spectrum.widths import WidthErrors, WidthModel

_AROUND_A_PEAK = 0.75  # FWHM. Once the peaks are known, the lines start out flat this far to each side.
_SPREAD_PENALTY = 1.0  # For a count one FWHM from its peak. Without it, noise would split single lines.
_LEAST_COUNTS = 1e-9
_SEARCH_ITERATIONS = 400
_LEAST_PENALTY = 0.002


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
    width_errors: WidthErrors
    widths: WidthModel | None
    part: slice
    single: bool
    on_device: bool
    backend: str
    settings: UnfoldSettings
    edits: PeakEdits
    _found: list[Found] | None = None
    _fits: list[PeakFit] | None = None

    def run(self, iterations: int | None, progress: Listener) -> Unfolding:
        settings = self.settings.changed(iterations=iterations)
        band = self.response.band
        gains = np.broadcast_to(band.sums > 0, (len(self.counts), band.shape[1])).astype(float)
        continuum = np.zeros(self.counts.shape)
        as_gaussian = np.ones((len(self.counts), 1))
        if settings.continuum:
            self._found = self._found or self._search_peaks(iterations, progress)
            self._fits = self._fits or self._edited(self._found)
            continuum = np.array([fit.continuum for fit in self._fits])
        offset = continuum + self.background
        if self._fits and self.response.gaussian:
            gains = np.array([self._gains(fit.peaks) for fit in self._fits])
            as_gaussian = np.array(list(map(self._as_gaussian, self._fits, offset)))
        backend = self._backend_for(settings.iterations)
        start = self._initial_amounts(gains > 0, offset)
        counts = self.counts * as_gaussian
        solver = Solver(backend, band, counts, offset, start, gains, accelerate=settings.accelerate)
        for done in solver.run(settings.iterations):
            if progress:
                curves = self._curves(solver.amounts(), (solver.folded() + offset) / as_gaussian, continuum)
                deviance = self._as_given(solver.deviance())
                progress(Progress(iteration=done, planned=settings.iterations, deviance=deviance, **curves))
        amounts = solver.amounts()
        refolded = (solver.folded() + offset) / as_gaussian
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
        return dataclasses.replace(self, edits=checked_edits(edits), _fits=None).run(iterations, progress)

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

    def _gains(self, peaks: list[Peak]) -> np.ndarray:
        """Allow lines near the peaks only, and penalise all but the two nearest to each."""
        positions = self.response.positions
        steps = self.response.steps
        gains = np.zeros(len(positions))
        for peak in peaks:
            distances = np.abs(positions - peak.position)
            near = distances <= np.maximum(_AROUND_A_PEAK * peak.fwhm, steps)
            beyond = np.maximum(distances[near] - steps[near], 0) / self.response.spans[near]
            gains[near] = np.maximum(gains[near], 1 / (1 + _SPREAD_PENALTY * beyond**2))
        return gains

    def _as_gaussian(self, fit: PeakFit, offset: np.ndarray) -> np.ndarray:
        """Return the factors that turn each peak's fitted shape into the response's, for the iteration."""
        positions = self.response.positions
        amounts = np.zeros(len(positions) + 1)
        for peak in fit.peaks:
            column, share = divmod(np.interp(peak.position, positions, np.arange(len(positions))), 1)
            amounts[int(column) : int(column) + 2] += peak.area * np.array([1 - share, share])
        band = self.response.band
        gaussians = band.fold(amounts[:-1] * band.sums)
        return (gaussians + offset + _LEAST_COUNTS) / (fit.counts + offset + _LEAST_COUNTS)

    def _edited(self, found: list[Found]) -> list[PeakFit]:
        edits = self.edits.shifted(-self.part.start)
        return [fit_with(edits) for fit_with in found]

    def _find(self, estimate: Estimate, report: Report = lambda: None) -> Found:
        if self.response.gaussian:
            return find_lines(self.response, estimate, self.width_errors, self.settings.significance, report)
        return find_columns(self.response, estimate, self.settings.significance, report)

    def _search_peaks(self, planned: int | None, progress: Listener) -> list[Found]:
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
        return [self._find(each, report) for each in estimates]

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
            fits = self._edited(list(map(self._find, estimates)))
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
