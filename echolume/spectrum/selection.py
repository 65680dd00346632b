"""Deciding which lines are real, by likelihood-ratio tests."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from echolume.cpu.unfold_shape import AREA, LOG_WIDTH, POSITION, SIGMA
from echolume.spectrum.close_calls import CloseCall, flip_chance
from echolume.spectrum.line_fit import LineFit, Trial
from echolume.spectrum.model_free import mean_around, visible_peaks
from echolume.spectrum.widths import FWHM_PER_SIGMA

# No shape is exact. A satellite with up to this fraction of a peak's area, one FWHM away, is taken for part
# of that peak. The fraction falls as the cube of the distance.
_SKEW_BELOW = 0.05
_SKEW_ABOVE = 0.03
_NEIGHBOUR = 1.5  # FWHM. A line this near may take over the counts of one that is removed.
_CLOSEST = 0.53  # FWHM. Anything closer is one line.
# A new line is sought in hundreds of places and a shoulder in one, so that needs this fraction of the σ.
# An even split needs all of it: it mostly explains a peak's width, which the model may have wrong.
_SPLIT = 0.7
_CROWDED = 1.0  # FWHM. Lines this near are parts of one peak.
_WITNESS = 2.0  # FWHM. A stronger line this near shows the true width, so an even split is as safe.
_COVER = 0.6  # FWHM. A line this near accounts for a visible peak.
_ROUNDS = 3
_OCCAM = 3.0
_EDGE_ALLOWANCE = 20.0
_EDGE_RATIO = 0.8


class _Proposal(NamedTuple):
    """A place where a line may be missing, and whether to `split` the line that is there."""

    channel: float
    area: float
    split: bool


@dataclass
class LineSelector:
    """Leaves a fit with the lines that improve it by `significance` σ or more.

    `close_calls` are the decisions that another measurement might reverse.
    """

    fit: LineFit
    significance: float
    report: Callable[[], object]
    close_calls: list[CloseCall] = field(default_factory=list)
    _visible: np.ndarray = field(init=False)  # The channels of the visible peaks.
    _tried: list[float] = field(default_factory=list)

    def run(self) -> None:
        fit = self.fit
        fit.refit(0.5)
        _allow_for_channel_errors(fit)
        net = fit.counts - fit.offset
        variances = np.abs(fit.counts) / fit.weights
        self._visible = visible_peaks(fit.edges, net, variances, fit.fwhm_at(fit.middles), self.significance)
        self._prune(fit.lines[:, POSITION])
        fit.share_skew()
        for _ in range(_ROUNDS):
            added = [proposal.channel for proposal in self._proposals() if self._add(*proposal)]
            if not added:
                break
            self._prune(np.array(added))
        fit.share_skew()
        fit.refit(0.1)

    def _passes(self, more: Trial, fewer: Trial, needed: float) -> bool:
        """Return whether the trial with more lines gains what is needed, and note it if it is close."""
        gain = fewer.cost - more.cost
        passes = gain > needed
        margin = np.sqrt(max(gain, 0)) - np.sqrt(needed) if needed > 0 else np.inf
        # A split that only just passed would still be listed as one peak.
        if (chance := flip_chance(margin)) and (passes or _crowding(more.lines) <= _crowding(fewer.lines)):
            self.close_calls.append(CloseCall(chance, more.lines, fewer.lines))
        return passes

    def _prune(self, changed: np.ndarray) -> None:
        """Test the lines near these channels, the weakest first, and again wherever one is removed."""
        fit = self.fit
        waiting = _near(fit, changed)
        while waiting.any():
            self.report()
            line = int(np.argmin(np.where(waiting, fit.strengths(), np.inf)))
            around = fit.lines[line, POSITION]
            waiting[line] = False
            others = fit.lines[waiting, POSITION]
            current = fit.trial(around)
            fit.accept(current)
            for allowed, trial in self._removals(line, around):
                if not self._passes(current, trial, allowed):
                    fit.accept(trial)
                    waiting = _near(fit, np.array([around])) | _near(fit, others, 0.3)
                    break

    def _removals(self, line: int, around: float) -> Iterator[tuple[float, Trial]]:
        """Yield the trials that remove a line, each after the rise in cost that is acceptable for it."""
        fit = self.fit
        lines = fit.lines
        distances = _distances(lines, line)
        needed = _gain_needed(lines, line, self.significance)
        trials = []
        if not self._hides_peak([line]):
            trial = fit.trial(around, [line], conserve=True)
            trials.append((needed + self._allowance([line], trial), trial))
        for other in (line - 1, line + 1):
            if 0 <= other < len(lines) and distances[other] < _NEIGHBOUR:
                merged = fit.trial(around, [line, other], _merged(fit, [line, other]))
                trials.append((needed, merged))
        yield from sorted(trials, key=lambda option: option[1].cost - min(option[0], 1e9))
        if not len(fit.coefficients):
            return
        # Several lines can together imitate a hump or an edge, so try to remove them together.
        gaps = np.diff(lines[:, POSITION]) / (FWHM_PER_SIGMA * lines[1:, SIGMA])
        groups = np.concatenate([[0], np.cumsum(gaps > _NEIGHBOUR + 0.5)])
        members = np.flatnonzero((groups == groups[line]) & (distances < 3.5))
        for count in range(2, min(len(members), 5) + 1):
            for start in range(max(line - count + 1, members[0]), min(line, members[-1] - count + 1) + 1):
                run = list(range(start, start + count))
                if not self._hides_peak(run):
                    trial = fit.trial(around, run, conserve=True)
                    yield count * self.significance**2 + self._allowance(run, trial), trial

    def _allowance(self, removed: list[int], trial: Trial) -> float:
        """Return the extra cost allowed to the continuum, in proportion to the counts that it takes over."""
        fit = self.fit
        lines = fit.lines[removed]
        taken = (fit.lines[trial.replaced, AREA].sum() - trial.lines[:, AREA].sum()) / lines[:, AREA].sum()
        # An Occam penalty: a strong line's area and position have many more distinguishable values.
        occam = _OCCAM * np.log(np.maximum(fit.strengths()[removed] / (1.5 * self.significance), 1))
        # Counts within a visible peak are likelier to be a line than a bend in the continuum.
        apart = np.abs(lines[:, POSITION, None] - self._visible).min(axis=1, initial=np.inf)
        occam[apart < _CROWDED * fit.fwhm_at(lines[:, POSITION])] = 0
        return min(max(taken, 0), 1) * (occam.sum() + _edge_allowance(fit, trial, *lines[[0, -1], POSITION]))

    def _hides_peak(self, removed: list[int]) -> bool:
        """Return whether a visible peak would be left to the continuum, which can follow any shape."""
        fit = self.fit
        covers = np.abs(fit.lines[:, POSITION, None] - self._visible) < _COVER * fit.fwhm_at(self._visible)
        covers[fit.strengths() < self.significance] = False
        return bool(np.any(covers[removed].any(axis=0) & ~np.delete(covers, removed, axis=0).any(axis=0)))

    def _proposals(self) -> Iterator[_Proposal]:
        fit = self.fit
        for line, strength in zip(fit.lines.copy(), fit.strengths(), strict=True):
            if line[LOG_WIDTH] > 0.04 and strength > 2 * self.significance and self._is_new(line[POSITION]):
                yield _Proposal(line[POSITION], line[AREA], split=True)
        widths = fit.fwhm_at(fit.middles) / np.diff(fit.edges)
        bins = np.arange(len(widths))
        rest = (fit.counts - fit.model) / np.diff(fit.edges) + fit.continuum_at(fit.middles)
        inner, outer = (mean_around(rest, bins, span * widths) for span in (0.8, 2.8))
        areas = (inner - outer) * fit.fwhm_at(fit.middles) * 2
        scores = areas / np.sqrt(3 * widths * mean_around(fit.model / fit.weights, bins, widths) + 1)
        padded = np.pad(scores, 1)
        maxima = (scores >= padded[:-2]) & (scores > padded[2:])
        tops = np.flatnonzero(maxima & (scores > 0.6 * self.significance))
        for top in tops[np.argsort(-scores[tops])]:
            if self._is_new(fit.middles[top]):
                yield _Proposal(fit.middles[top], areas[top], split=False)

    def _is_new(self, channel: float) -> bool:
        if np.abs(np.array(self._tried) - channel).min(initial=np.inf) < 0.35 * self.fit.fwhm_at(channel):
            return False
        self._tried.append(channel)
        return True

    def _add(self, around: float, area: float, split: bool) -> bool:
        fit = self.fit
        self.report()
        current = fit.trial(around)
        fit.accept(current)
        if split:
            return self._split(around, current)
        trial = fit.trial(around, added=fit.new_lines(area, around), conserve=True)
        reach = _NEIGHBOUR * fit.fwhm_at(around)
        near = np.flatnonzero(np.abs(trial.lines[:, POSITION] - around) < reach).tolist()
        needed = max((_gain_needed(trial.lines, line, self.significance) for line in near), default=np.inf)
        to_line = np.abs(fit.lines[:, POSITION] - around).min(initial=np.inf)
        to_peak = np.abs(self._visible - around).min(initial=np.inf)
        if to_peak < _COVER * fit.fwhm_at(around) < to_line:
            needed = -(self.significance**2)
        else:
            needed += _edge_allowance(fit, current, around, around)
        if not self._passes(trial, current, needed):
            return False
        fit.accept(trial)
        return True

    def _split(self, around: float, current: Trial) -> bool:
        """Try to split a line, and then all wide lines near it at once, since neighbours share a width."""
        fit = self.fit
        line = int(np.argmin(np.abs(fit.lines[:, POSITION] - around)))
        wide = np.flatnonzero((_distances(fit.lines, line) < 3) & (fit.lines[:, LOG_WIDTH] > 0.1)).tolist()
        for chosen in ([line], wide) if len(wide) > 1 else ([line],):
            areas, positions, log_widths, sigmas = fit.lines[chosen].T[[AREA, POSITION, LOG_WIDTH, SIGMA]]
            halves = sigmas * np.sqrt(np.maximum(np.exp(2 * log_widths) - 1, 0.3))
            parts = np.concatenate([positions - halves, positions + halves])
            trial = fit.trial(around, chosen, fit.new_lines(np.tile(areas / 2, 2), parts))
            pairs = [np.argsort(np.abs(trial.lines[:, POSITION] - position))[:2] for position in positions]
            weaker = [pair[trial.lines[pair, AREA].argmin()] for pair in pairs]
            needed = sum(_gain_needed(trial.lines, one, self.significance) for one in weaker)
            if self._passes(trial, current, needed):
                fit.accept(trial)
                return True
        return False


def _merged(fit: LineFit, pair: list[int]) -> np.ndarray:
    areas = fit.lines[pair, AREA]
    positions = fit.lines[pair, POSITION]
    return fit.new_lines(areas.sum(), np.average(positions, weights=areas))


def _allow_for_channel_errors(fit: LineFit) -> None:
    """Weight the bins for unequal channel widths, which outweigh the Poisson noise at high counts."""
    filled = fit.model > 25
    squares = ((fit.counts - fit.model) ** 2 / fit.model)[filled]
    model = fit.model[filled]
    if len(model) < 30:
        return
    for error in (0.0, *np.geomspace(1e-4, 0.1, 25)):
        # The sign test: half of all chi-squared values lie above 0.455. Bins with more counts weigh more.
        above = np.where(squares > 0.455 * (1 + error**2 * model), 1.0, -1.0)
        if np.sum(above * np.sqrt(model)) <= (1.0 if error else 3.0) * np.sqrt(np.sum(model)):
            break
    fit.weights[:] = 1 / (1 + error**2 * fit.model)


def _edge_allowance(fit: LineFit, trial: Trial, first: float, last: float) -> float:
    """Return the extra cost allowed to a continuum that looks like a Compton edge between two channels.

    Against the trend on its left, a line rises as far as it falls. An edge falls much further.
    """
    if not len(fit.coefficients):
        return 0.0
    width = fit.fwhm_at(first)
    channels = np.array([first - 4 * width, first - 1.5 * width, first, last, last + 1.5 * width])
    levels = np.maximum(fit.continuum_at(channels, trial), 1e-100)
    trend = min(np.log(levels[1] / levels[0]) / (2.5 * width), 0)
    _, left, *tops, right = levels * np.exp(-trend * (channels - first))
    rise, fall = max(tops) - left, max(tops) - right
    if fall < 0.15 * max(tops):
        return 0.0
    return _EDGE_ALLOWANCE * min(max((_EDGE_RATIO - rise / fall) / 0.3, 0), 1)


def _gain_needed(lines: np.ndarray, line: int, significance: float) -> float:
    """Return the gain in deviance that makes a line significant, allowing for its neighbours' skew."""
    distances = np.maximum(_distances(lines, line), 1e-3)
    stronger = lines[:, AREA] > lines[line, AREA]
    shares = np.where(lines[stronger, POSITION] > lines[line, POSITION], _SKEW_BELOW, _SKEW_ABOVE)
    skew = np.sqrt(np.sum((shares * lines[stronger, AREA] / distances[stronger] ** 3) ** 2))
    room = 1 - (skew / lines[line, AREA]) ** 2
    if not room > 0 or (distances[stronger] < _CLOSEST).any():
        return np.inf
    crowded = distances < _CROWDED
    crowded[line] = False
    areas = lines[line, AREA], lines[crowded, AREA].max(initial=0)
    evenness = min(areas) / max(areas) if crowded.any() else 1
    if crowded.any() and (stronger & ~crowded & (distances < _WITNESS)).any():
        evenness = 0
    return (significance * (_SPLIT + (1 - _SPLIT) * evenness)) ** 2 / room


def _crowding(lines: np.ndarray) -> int:
    return int(np.sum(np.diff(lines[:, POSITION]) < _CROWDED * FWHM_PER_SIGMA * lines[1:, SIGMA]))


def _distances(lines: np.ndarray, line: int) -> np.ndarray:
    return np.abs(lines[:, POSITION] - lines[line, POSITION]) / (FWHM_PER_SIGMA * lines[line, SIGMA])


def _near(fit: LineFit, channels: np.ndarray, widths: float = 3.0) -> np.ndarray:
    distances = np.abs(fit.lines[:, POSITION, None] - channels).min(axis=1, initial=np.inf)
    return distances < widths * FWHM_PER_SIGMA * fit.lines[:, SIGMA]
