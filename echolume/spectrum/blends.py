"""Deciding which close lines are listed as one peak. They stay in the fit, and give that peak its shape."""

import numpy as np

from echolume.cpu.unfold_shape import AREA, LABEL, POSITION, SPREAD
from echolume.spectrum.close_calls import CloseCall, flip_chance
from echolume.spectrum.line_fit import LineFit
from echolume.spectrum.measurement import Measurements, measure

BLENDED = 1.0  # FWHM. Lines this near are one peak, unless the counts determine each one's area.
_FLAT_TOP = 0.6  # FWHM. A drifting gain gives one line the shape of two that are up to this far apart.
_WIDE = 1.03  # Times the model's width.
_WING = 0.2  # Of a peak's area.
_ALIKE = 0.6
_WITNESS = 2.2  # FWHM. A stronger line this near to a pair's middle shows the true width.
_WIDTH_DOUBT = 1.5  # Times an estimated model's scatter. A model is also biased where peaks are crowded.


def join_blends(
    fit: LineFit, width_errors: np.ndarray, significance: float, calls: list[CloseCall]
) -> Measurements:
    """Label the lines so that close ones whose areas are undetermined are one peak. Append to `calls`."""
    lines = fit.lines
    lines[:, LABEL] = np.arange(len(lines))
    evidence: dict[range, float] = {}
    while True:
        peaks = measure(fit, width_errors)
        scores = peaks.areas / peaks.own_errors
        gaps = np.diff(peaks.positions) / fit.fwhms()[peaks.starts[1:]]
        weaker = np.minimum(scores[:-1], scores[1:])
        wings = _wings(peaks.areas, gaps)
        weaker[wings] = 0
        close = np.flatnonzero(gaps < BLENDED)
        if width_errors.any():
            # Two lines that are each wider than the model are too wide to be one, whatever its shape.
            wide = peaks.fwhms[1:] > _WIDE * fit.fwhm_at(peaks.positions[1:])
            weaker[(gaps < _FLAT_TOP) & ~wide] = 0
            for left in close[weaker[close] >= significance]:
                pair = range(peaks.starts[left], peaks.ends[left + 1])
                if pair not in evidence:
                    evidence[pair] = _against_one_line(fit, pair, width_errors)
                weaker[left] = min(weaker[left], evidence[pair])
        joined = set(wings.tolist())
        for left in close[np.argsort(gaps[close])]:
            if weaker[left] < significance and not joined & {left - 1, left + 1}:
                joined.add(left)
        for left in joined or close:
            if chance := flip_chance(weaker[left] - significance):
                calls.append(_blend_call(fit, peaks, int(left), chance))
        if not joined:
            return peaks
        for left in sorted(joined):
            lines[peaks.starts[left] : peaks.ends[left + 1], LABEL] = lines[peaks.starts[left], LABEL]


def _wings(areas: np.ndarray, gaps: np.ndarray) -> np.ndarray:
    """Return the gaps between a peak and two like satellites, one on each side, which are its own tails."""
    left, middle, right = areas[:-2], areas[1:-1], areas[2:]
    larger = np.maximum(left, right)
    alike = (np.minimum(left, right) > _ALIKE * larger) & (larger < _WING * middle)
    firsts = np.flatnonzero(alike & (np.maximum(gaps[:-1], gaps[1:]) < BLENDED))
    return np.concatenate([firsts, firsts + 1])


def _against_one_line(fit: LineFit, members: range, width_errors: np.ndarray) -> float:
    """Return by how many σ these lines beat a single one, whose width is as uncertain as the model's."""
    areas, positions = fit.lines[members].T[[AREA, POSITION]]
    middle = float(np.average(positions, weights=areas))
    near = np.abs(fit.lines[:, POSITION] - middle) < _WITNESS * fit.fwhm_at(middle)
    if np.any(fit.lines[near, AREA] > areas.sum()):
        return np.inf
    one = fit.new_lines(areas.sum(), middle, log_width=0.15)
    doubt = _WIDTH_DOUBT * np.interp(middle, np.arange(len(width_errors)), width_errors)
    one[:, SPREAD] = np.hypot(one[:, SPREAD], doubt)
    return float(np.sqrt(max(fit.trial(middle, members, one).cost - fit.trial(middle).cost, 0)))


def _blend_call(fit: LineFit, peaks: Measurements, left: int, chance: float) -> CloseCall:
    pair = slice(left, left + 2)
    areas = peaks.areas[pair]
    positions = peaks.positions[pair]
    both = fit.new_lines(areas.sum(), np.average(positions, weights=areas))
    return CloseCall(chance, fit.new_lines(areas, positions), both, as_listed=True)
