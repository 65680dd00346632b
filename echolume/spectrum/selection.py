"""Deciding which lines are real, by likelihood-ratio tests."""

from collections.abc import Callable, Iterator

import numpy as np

from echolume.spectrum.line_fit import AREA, POSITION, SIGMA, STRETCH, LineFit, Trial
from echolume.spectrum.model_free import mean_around, visible_peaks
from echolume.spectrum.widths import FWHM_PER_SIGMA

# Real peaks are not quite Gaussian. A satellite with up to this share of a peak's area, one FWHM away, is
# taken for its skew. The share for the same skew falls as the cube of the distance.
_SKEW = 0.05
_NEIGHBOUR = 1.5  # FWHM. A line this near may take over the counts of one that is removed.
_CLOSEST = 0.53  # FWHM. Anything closer is one line.
# A new line is sought in hundreds of places and a split in one, so a split needs this share of the σ.
_SPLIT = 0.7
_CROWDED = 1.0  # FWHM. Lines this near are parts of one peak.
_COVER = 0.6  # FWHM. A line this near accounts for a visible peak.
_ROUNDS = 3
_OCCAM = 3.0
_EDGE_ODDS, _EDGE_RATIO = 20.0, 0.8


class Selection:
    """Leaves a fit with the lines that improve it by `significance` σ or more."""

    def __init__(self, fit: LineFit, significance: float, report: Callable[[], object]) -> None:
        self._fit, self._significance, self._report = fit, significance, report
        self._visible = np.zeros(0)
        self._tried: list[float] = []

    def run(self) -> None:
        fit = self._fit
        fit.refit(0.5)
        _allow_for_channel_errors(fit)
        self._visible = visible_peaks(
            fit.edges,
            fit.counts - fit.offset,
            np.abs(fit.counts) / fit.weights,
            fit.fwhm_at(fit.middles),
            self._significance,
        )
        self._prune(fit.lines[:, POSITION])
        for _ in range(_ROUNDS):
            added = [idea[0] for idea in self._proposals() if self._add(*idea)]
            if not added:
                break
            self._prune(np.array(added))
        fit.refit()
        while self._merge_a_vague_pair():
            fit.refit()

    def _merge_a_vague_pair(self) -> bool:
        """If the counts cannot say how two lines share a peak, only its width speaks for two."""
        fit = self._fit
        lines = fit.lines
        sureness = lines[:, AREA] / fit.errors()[:, AREA]
        for line in np.argsort(sureness)[: np.count_nonzero(sureness < _SPLIT * self._significance)]:
            distances = _distances(lines, line)
            distances[line] = np.inf
            if distances.min() < _CROWDED:
                pair = [line, int(distances.argmin())]
                fit.accept(fit.attempt(lines[line, POSITION], pair, _merged(fit, pair)))
                return True
        return False

    def _prune(self, changed: np.ndarray) -> None:
        """Test the lines near these channels, the weakest first, and again wherever one is removed."""
        fit = self._fit
        waiting = _near(fit, changed)
        while waiting.any():
            self._report()
            line = int(np.argmin(np.where(waiting, _plain_significance(fit), np.inf)))
            around = fit.lines[line, POSITION]
            waiting[line] = False
            others = fit.lines[waiting, POSITION]
            current = fit.attempt(around)
            fit.accept(current)
            for allowed, trial in self._removals(line, around):
                if trial.cost - current.cost < allowed:
                    fit.accept(trial)
                    waiting = _near(fit, np.array([around])) | _near(fit, others, 0.3)
                    break

    def _removals(self, line: int, around: float) -> Iterator[tuple[float, Trial]]:
        """The ways to do without a line, each with the cost that it may add."""
        fit = self._fit
        lines, distances = fit.lines, _distances(fit.lines, line)
        trials = []
        if not self._hides_a_peak([line]):
            trial = fit.attempt(around, [line], absorb=True)
            trials.append((_gain_needed(lines, line, self._significance) + self._price([line], trial), trial))
        for other in (line - 1, line + 1):
            if 0 <= other < len(lines) and distances[other] < _NEIGHBOUR:
                merged = fit.attempt(around, [line, other], _merged(fit, [line, other]))
                trials.append((_gain_needed(lines, line, self._significance), merged))
        yield from sorted(trials, key=lambda option: option[1].cost - min(option[0], 1e9))
        if not len(fit.coefficients):
            return
        # Lines can prop each other up as a hump or an edge.
        gaps = np.diff(lines[:, POSITION]) / (FWHM_PER_SIGMA * lines[1:, SIGMA])
        groups = np.concatenate([[0], np.cumsum(gaps > _NEIGHBOUR + 0.5)])
        members = np.flatnonzero((groups == groups[line]) & (distances < 3.5))
        for count in range(2, min(len(members), 5) + 1):
            for start in range(max(line - count + 1, members[0]), min(line, members[-1] - count + 1) + 1):
                run = list(range(start, start + count))
                if not self._hides_a_peak(run):
                    trial = fit.attempt(around, run, absorb=True)
                    yield count * self._significance**2 + self._price(run, trial), trial

    def _price(self, removed: list[int], trial: Trial) -> float:
        """What the continuum is forgiven for taking these lines' counts, as far as it does take them."""
        fit = self._fit
        lines = fit.lines[removed]
        taken = (fit.lines[trial.replaced, AREA].sum() - trial.lines[:, AREA].sum()) / lines[:, AREA].sum()
        # A strong line's area and position are picked from many more that could be told apart.
        occam = _OCCAM * np.log(np.maximum(_plain_significance(fit)[removed] / (1.5 * self._significance), 1))
        return min(max(taken, 0), 1) * (occam.sum() + _edge_odds(fit, trial, *lines[[0, -1], POSITION]))

    def _hides_a_peak(self, removed: list[int]) -> bool:
        """Whether a visible peak would be left to the continuum, which can follow anything at some cost."""
        fit = self._fit
        covers = np.abs(fit.lines[:, POSITION, None] - self._visible) < _COVER * fit.fwhm_at(self._visible)
        covers[_plain_significance(fit) < self._significance] = False
        return bool(np.any(covers[removed].any(axis=0) & ~np.delete(covers, removed, axis=0).any(axis=0)))

    def _proposals(self) -> Iterator[tuple[float, bool, float]]:
        """Where a line may be missing: (channel, whether to split the line there, area)."""
        fit = self._fit
        for line, strength in zip(fit.lines.copy(), _plain_significance(fit), strict=True):
            if line[STRETCH] > 0.04 and strength > 2 * self._significance and self._is_new(line[POSITION]):
                yield line[POSITION], True, line[AREA]
        widths = fit.fwhm_at(fit.middles) / np.diff(fit.edges)
        bins = np.arange(len(widths))
        rest = (fit.counts - fit.model) / np.diff(fit.edges) + fit.continuum_at(fit.middles)
        inner, outer = (mean_around(rest, bins, span * widths) for span in (0.8, 2.8))
        areas = (inner - outer) * fit.fwhm_at(fit.middles) * 2
        scores = areas / np.sqrt(3 * widths * mean_around(fit.model / fit.weights, bins, widths) + 1)
        padded = np.pad(scores, 1)
        tops = np.flatnonzero(
            (scores > 0.6 * self._significance) & (scores >= padded[:-2]) & (scores > padded[2:])
        )
        for top in tops[np.argsort(-scores[tops])]:
            if self._is_new(fit.middles[top]):
                yield fit.middles[top], False, areas[top]

    def _is_new(self, channel: float) -> bool:
        if np.abs(np.array(self._tried) - channel).min(initial=np.inf) < 0.35 * self._fit.fwhm_at(channel):
            return False
        self._tried.append(channel)
        return True

    def _add(self, around: float, split: bool, area: float) -> bool:
        fit = self._fit
        self._report()
        current = fit.attempt(around)
        fit.accept(current)
        if split:
            return self._split(around, current.cost)
        trial = fit.attempt(around, added=fit.new_lines(area, [around]), carve=True)
        near = np.flatnonzero(np.abs(trial.lines[:, POSITION] - around) < _NEIGHBOUR * fit.fwhm_at(around))
        needed = max(
            (_gain_needed(trial.lines, int(line), self._significance) for line in near), default=np.inf
        )
        to_line, to_peak = (
            np.abs(places - around).min(initial=np.inf) for places in (fit.lines[:, POSITION], self._visible)
        )
        if to_peak < _COVER * fit.fwhm_at(around) < to_line:
            needed = -(self._significance**2)
        else:
            needed += _edge_odds(fit, current, around, around)
        if current.cost - trial.cost <= needed:
            return False
        fit.accept(trial)
        return True

    def _split(self, around: float, cost: float) -> bool:
        """Neighbours share their width, so two doublets side by side only come apart together."""
        fit = self._fit
        line = int(np.argmin(np.abs(fit.lines[:, POSITION] - around)))
        wide = np.flatnonzero((_distances(fit.lines, line) < 3) & (fit.lines[:, STRETCH] > 0.1)).tolist()
        for chosen in ([line], wide) if len(wide) > 1 else ([line],):
            areas, positions, stretches, sigmas = fit.lines[chosen].T
            halves = sigmas * np.sqrt(np.maximum(np.exp(2 * stretches) - 1, 0.3))
            added = fit.new_lines(
                np.tile(areas / 2, 2), np.concatenate([positions - halves, positions + halves])
            )
            trial = fit.attempt(around, chosen, added)
            weaker = [
                min(
                    np.argsort(np.abs(trial.lines[:, POSITION] - at))[:2],
                    key=lambda one: trial.lines[one, AREA],
                )
                for at in positions
            ]
            if cost - trial.cost > sum(_gain_needed(trial.lines, one, self._significance) for one in weaker):
                fit.accept(trial)
                return True
        return False


def _merged(fit: LineFit, pair: list[int]) -> np.ndarray:
    areas, positions = fit.lines[pair, AREA], fit.lines[pair, POSITION]
    return fit.new_lines(areas.sum(), np.average(positions, weights=areas))


def _allow_for_channel_errors(fit: LineFit) -> None:
    """Channels are not all equally wide. With many counts that outweighs the Poisson noise, so measure it."""
    filled = fit.model > 25
    squares, model = ((fit.counts - fit.model) ** 2 / fit.model)[filled], fit.model[filled]
    if len(model) < 30:
        return
    for error in (0.0, *np.geomspace(1e-4, 0.1, 25)):
        # The sign test: half of all chi-squared values lie above 0.455. The busier bins tell more.
        above = np.where(squares > 0.455 * (1 + error**2 * model), 1.0, -1.0)
        say = np.sqrt(model)
        if np.sum(above * say) <= (1.0 if error else 3.0) * np.sqrt(np.sum(model)):
            break
    fit.weights[:] = 1 / (1 + error**2 * fit.model)


def _edge_odds(fit: LineFit, trial: Trial, first: float, last: float) -> float:
    """The cost that a continuum is forgiven between two channels, if it has a Compton edge's shape there.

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
    return _EDGE_ODDS * min(max((_EDGE_RATIO - rise / fall) / 0.3, 0), 1)


def _gain_needed(lines: np.ndarray, line: int, significance: float) -> float:
    """The gain in deviance that makes a line significant, once its neighbours' shapes are allowed for."""
    distances = np.maximum(_distances(lines, line), 1e-3)
    stronger = lines[:, AREA] > lines[line, AREA]
    doubt = _SKEW * np.sqrt(np.sum((lines[stronger, AREA] / distances[stronger] ** 3) ** 2))
    room = 1 - (doubt / lines[line, AREA]) ** 2
    crowded = (np.delete(distances, line) < _CROWDED).any()
    return (
        (significance * (_SPLIT if crowded else 1)) ** 2 / room
        if room > 0 and not (distances[stronger] < _CLOSEST).any()
        else np.inf
    )


def _plain_significance(fit: LineFit) -> np.ndarray:
    """Each line's area over the noise of all the counts under it."""
    under = np.interp(fit.lines[:, POSITION], fit.middles, fit.model / np.diff(fit.edges))
    return fit.lines[:, AREA] / np.sqrt(under * 2.5 * fit.lines[:, SIGMA])


def _distances(lines: np.ndarray, line: int) -> np.ndarray:
    return np.abs(lines[:, POSITION] - lines[line, POSITION]) / (FWHM_PER_SIGMA * lines[line, SIGMA])


def _near(fit: LineFit, channels: np.ndarray, widths: float = 3.0) -> np.ndarray:
    distances = np.abs(fit.lines[:, POSITION, None] - channels).min(axis=1, initial=np.inf)
    return distances < widths * FWHM_PER_SIGMA * fit.lines[:, SIGMA]
