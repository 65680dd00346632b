"""Finding peaks: the clusters in an unfolding are the candidates, which are refitted and tested."""

from dataclasses import dataclass

import numpy as np

from echolume.cpu.unfold_shape import AREA, LABEL, LOG_WIDTH, POSITION
from echolume.spectrum.blends import BLENDED, join_blends
from echolume.spectrum.broad_lines import add_broad_lines
from echolume.spectrum.candidates import Estimate, Found, PeakFit, Report, clusters
from echolume.spectrum.close_calls import CloseCall, flip_variances
from echolume.spectrum.editing import Origins, apply_edits
from echolume.spectrum.edits import PeakEdits
from echolume.spectrum.line_fit import LineFit
from echolume.spectrum.measurement import Measurements, drops, measure
from echolume.spectrum.model_free import usable_range
from echolume.spectrum.response import Response
from echolume.spectrum.result import Peak
from echolume.spectrum.selection import LineSelector
from echolume.spectrum.widths import WidthErrors

_WIDTH_SPREAD = 0.04  # Real widths lie about this far from the best smooth model.
_SCATTER_SHARE = 0.5  # Of an estimated model's error. The rest follows the same noise as the lines' widths.
_WIDEST = 1.8  # Times the model's width. Anything wider is a hump of the continuum.
_MODEL_DOUBT = 0.8
_HIDDEN_TAIL = 0.025  # About this share of a line can lie in a tail that passes for continuum.
_PAST_THRESHOLD = 2.0  # FWHM.
_NOISE_CHANNELS = 2  # A peak in the first channels is electronic noise.
_DECIDED = 2.0  # FWHM. This near an edit, the user has decided which lines there are.


def find_lines(
    response: Response, estimate: Estimate, errors: WidthErrors, significance: float, report: Report
) -> Found:
    """Refit the lines that the amounts suggest, and keep the significant ones."""
    counts, offset, amounts, continuum = estimate
    areas, columns = np.reshape(clusters(response, estimate, significance), (-1, 2)).T
    usable = usable_range(counts, response.fwhm)
    under = None if continuum is None else continuum[usable]
    width_errors = errors.scatter[usable]
    excess = errors.excess[usable]
    spread = np.sqrt(_WIDTH_SPREAD**2 + (_SCATTER_SHARE * width_errors) ** 2 + (excess / 2) ** 2)
    fit = LineFit(counts[usable], offset[usable], response.fwhm[usable] * np.exp(excess), under, spread)
    positions = np.interp(columns, np.arange(len(amounts)), response.positions) - usable.start
    fit.lines = fit.new_lines(areas, positions)[(positions > -0.5) & (positions < fit.edges[-1])]
    selector = LineSelector(fit, significance, report)
    selector.run()
    calls = selector.close_calls
    add_broad_lines(fit, significance)
    fit.fix_stiffness()
    fit.refit(keep_widths=True)
    peaks = join_blends(fit, width_errors, significance, calls)
    # A line that is cut by the end of the range cannot be distinguished from a bend in the continuum.
    listed = np.minimum(peaks.positions + 0.5, fit.edges[-1] - peaks.positions) > 0.6 * peaks.fwhms
    listed &= peaks.positions + usable.start > _NOISE_CHANNELS
    listed &= fit.lines[peaks.starts, LOG_WIDTH] < np.log(_WIDEST)
    listed &= peaks.areas >= significance * peaks.own_errors
    if usable.start:
        listed &= ~_threshold_shoulders(fit, peaks)
    # The parts of a doublet are surely lines. A lone bump may be an edge or a hump, so every doubt counts.
    gaps = np.diff(peaks.positions, prepend=-np.inf, append=np.inf)
    paired = np.minimum(gaps[:-1], gaps[1:]) < BLENDED * peaks.fwhms
    doubts = np.maximum(
        peaks.area_errors, _MODEL_DOUBT * np.hypot(peaks.area_errors, peaks.area_model_errors)
    )
    weak = peaks.areas < 2 * significance * doubts
    flips = flip_variances(calls, fit.lines, peaks)
    doubts = np.maximum(doubts, weak * np.sqrt(peaks.area_errors**2 + flips[:, AREA]))
    listed &= paired | (peaks.areas >= significance * doubts)
    return _FoundLines(
        fit=fit,
        peaks=peaks,
        origins=dict.fromkeys(fit.lines[peaks.starts[listed], LABEL].tolist(), "found"),
        close_calls=calls,
        flips=flips,
        width_errors=width_errors,
        significance=significance,
        usable=usable,
        net=np.maximum(counts - offset, 0),
    )


def _threshold_shoulders(fit: LineFit, peaks: Measurements) -> np.ndarray:
    """Mark the peaks just past a cut-off, where the counts are still rising. It can shape them in any way."""
    channels = peaks.positions + np.array([[0], [0.5]]) * peaks.fwhms
    top, beyond = np.interp(channels, fit.middles, fit.model / np.diff(fit.edges))
    return (peaks.positions < _PAST_THRESHOLD * peaks.fwhms) & (beyond > top)


@dataclass(frozen=True, kw_only=True, eq=False)
class _FoundLines:
    """The lines of the channels `usable`. Those whose label has no origin count as continuum."""

    fit: LineFit
    peaks: Measurements
    origins: Origins
    close_calls: list[CloseCall]
    flips: np.ndarray  # The variances that they add to `peaks`.
    width_errors: np.ndarray
    significance: float
    usable: slice
    net: np.ndarray

    def __call__(self, edits: PeakEdits) -> PeakFit:
        fit = self.fit
        peaks = self.peaks
        origins = self.origins
        edits = edits.shifted(-self.usable.start)
        if edits:
            fit = fit.copy()
            origins = apply_edits(fit, origins, edits)
            peaks = measure(fit, self.width_errors)
        listed = np.isin(fit.lines[:, LABEL], list(origins))
        continuum = self.net.copy()
        continuum[self.usable] = fit.continuum_at(np.arange(len(self.width_errors)))
        continuum[self.usable] += fit.counts_of(fit.lines[~listed])
        counts = np.zeros(len(continuum))
        counts[self.usable] = fit.counts_of(fit.lines[listed])
        return PeakFit(self._table(fit, peaks, origins, edits), continuum, counts)

    def _table(self, fit: LineFit, peaks: Measurements, origins: Origins, edits: PeakEdits) -> list[Peak]:
        if not origins:
            return []
        flips = self.flips
        if edits:
            flips = flip_variances(self.close_calls, fit.lines, peaks)
            edited = np.array([channel for step in edits.steps for channel in step.channels])
            decided = np.abs(peaks.positions[:, None] - edited) < _DECIDED * peaks.fwhms[:, None]
            flips[decided.any(axis=1)] = 0
        # Doubt about a peak's width, or about how it is divided, is no doubt that it is there.
        most = np.maximum(peaks.areas / self.significance * (1 - 1e-9), peaks.own_errors)
        area_variances = peaks.area_errors**2 + flips[:, AREA]
        area_errors = np.minimum(np.sqrt(area_variances), most)
        model_variances = peaks.area_model_errors**2 + (_HIDDEN_TAIL * peaks.areas) ** 2
        model_errors = np.sqrt(model_variances + np.maximum(area_variances - area_errors**2, 0))
        position_errors = np.sqrt(peaks.position_errors**2 + flips[:, POSITION])
        falls = drops(fit, peaks)
        return [
            Peak(
                position=float(peaks.positions[at] + self.usable.start),
                position_error=float(position_errors[at]),
                area=float(peaks.areas[at]),
                area_error=float(area_errors[at]),
                area_model_error=float(model_errors[at]),
                fwhm=float(peaks.fwhms[at]),
                fwhm_error=float(peaks.fwhm_errors[at]),
                origin=origins[label],
                width_ratio=float(peaks.width_ratios[at]),
                width_ratio_error=float(peaks.width_ratio_errors[at]),
                drop=float(falls[at]),
            )
            for at, label in enumerate(fit.lines[peaks.starts, LABEL].tolist())
            if label in origins
        ]
