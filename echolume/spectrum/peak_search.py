"""Finding peaks: the clusters in an unfolding are the candidates, which are refitted and tested."""

from dataclasses import dataclass

import numpy as np

from echolume.cpu.unfold_shape import AREA, LABEL, LOG_WIDTH, POSITION
from echolume.spectrum.candidates import Estimate, Found, PeakFit, Report, clusters
from echolume.spectrum.close_calls import CloseCall, flip_chance, flip_variances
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
_BLENDED = 1.0  # FWHM. Lines this near are one peak, unless the counts determine each one's area.
_MODEL_DOUBT = 0.8
_HIDDEN_TAIL = 0.025  # About this share of a line can lie in a tail that passes for continuum.
_NEARLY_ONE = 0.58  # FWHM.
_NARROW = 0.98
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
    fit.fix_stiffness()
    fit.refit()
    peaks = _join_blends(fit, width_errors, significance, calls)
    # A line that is cut by the end of the range cannot be distinguished from a bend in the continuum.
    listed = np.minimum(peaks.positions + 0.5, fit.edges[-1] - peaks.positions) > 0.6 * peaks.fwhms
    listed &= fit.lines[peaks.starts, LOG_WIDTH] < np.log(_WIDEST)
    listed &= peaks.areas >= significance * peaks.own_errors
    # The parts of a doublet are surely lines. A lone bump may be an edge or a hump, so every doubt counts.
    gaps = np.diff(peaks.positions, prepend=-np.inf, append=np.inf)
    paired = np.minimum(gaps[:-1], gaps[1:]) < _BLENDED * peaks.fwhms
    doubts = np.maximum(
        peaks.area_errors, _MODEL_DOUBT * np.hypot(peaks.area_errors, peaks.area_model_errors)
    )
    weak = peaks.areas < 2 * significance * doubts
    flips = flip_variances(calls, fit.lines, peaks)[:, AREA]
    doubts = np.maximum(doubts, weak * np.sqrt(peaks.area_errors**2 + flips))
    listed &= paired | (peaks.areas >= significance * doubts)
    return _FoundLines(
        fit=fit,
        peaks=peaks,
        origins=dict.fromkeys(fit.lines[peaks.starts[listed], LABEL].tolist(), "found"),
        close_calls=calls,
        width_errors=width_errors,
        significance=significance,
        usable=usable,
        net=np.maximum(counts - offset, 0),
    )


def _join_blends(
    fit: LineFit, width_errors: np.ndarray, significance: float, calls: list[CloseCall]
) -> Measurements:
    """Label the lines so that close ones whose areas are undetermined are one peak. Append to `calls`."""
    lines = fit.lines
    lines[:, LABEL] = np.arange(len(lines))
    while True:
        peaks = measure(fit, width_errors)
        scores = peaks.areas / peaks.own_errors
        gaps = np.diff(peaks.positions) / fit.fwhms()[peaks.starts[1:]]
        weaker = np.minimum(scores[:-1], scores[1:])
        # An estimated width comes from the peak itself, so two narrower lines in its place are not believed.
        widths = fit.fwhm_at(peaks.positions[1:])
        narrow = (np.diff(peaks.positions) < _NEARLY_ONE * widths) & (peaks.fwhms[1:] < _NARROW * widths)
        weaker[narrow & width_errors.any()] = 0
        close = np.flatnonzero(gaps < _BLENDED)
        joined: set[int] = set()
        for left in close[np.argsort(gaps[close])]:
            if weaker[left] < significance and not joined & {left - 1, left + 1}:
                joined.add(left)
        for left in joined or close:
            if chance := flip_chance(weaker[left] - significance):
                calls.append(_blend_call(fit, peaks, int(left), chance))
        if not joined:
            return peaks
        for left in joined:
            lines[peaks.starts[left] : peaks.ends[left + 1], LABEL] = lines[peaks.starts[left], LABEL]


def _blend_call(fit: LineFit, peaks: Measurements, left: int, chance: float) -> CloseCall:
    pair = slice(left, left + 2)
    areas = peaks.areas[pair]
    positions = peaks.positions[pair]
    both = fit.new_lines(areas.sum(), np.average(positions, weights=areas))
    return CloseCall(chance, fit.new_lines(areas, positions), both, as_listed=True)


@dataclass(frozen=True, kw_only=True, eq=False)
class _FoundLines:
    """The lines of the channels `usable`. Those whose label has no origin count as continuum."""

    fit: LineFit
    peaks: Measurements
    origins: Origins
    close_calls: list[CloseCall]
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
        flips = flip_variances(self.close_calls, fit.lines, peaks)
        edited = np.array([channel for step in edits.steps for channel in step.channels])
        flips[(np.abs(peaks.positions[:, None] - edited) < _DECIDED * peaks.fwhms[:, None]).any(axis=1)] = 0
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
