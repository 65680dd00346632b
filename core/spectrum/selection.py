"""Deciding which lines are real, by likelihood-ratio tests."""

from collections.abc import Callable, Iterator

import numpy as np

from echolume.spectrum.line_fit import AREA, POSITION, SIGMA, STRETCH, LineFit, Trial
from echolume.spectrum.widths import FWHM_PER_SIGMA

# Real peaks are not quite Gaussian. A satellite with this share of a peak's area, one FWHM away, gives the
# skew that they typically have. The share for the same skew falls as the cube of the distance.
_SKEW = 0.02
_NEIGHBOUR = 1.5  # FWHM. A line this near may take over the counts of one that is removed.
_ROUNDS = 3


def select(fit: LineFit, significance: float, report: Callable[[], object]) -> None:
    """Leave the fit with the lines that improve it by `significance` σ or more."""
    fit.refit(0.5)
    _allow_for_channel_errors(fit)
    _prune(fit, fit.lines[:, POSITION], significance, report)
    tried: list[float] = []
    for _ in range(_ROUNDS):
        added = [idea[0] for idea in _proposals(fit, significance, tried) if _add(fit, *idea, significance)]
        if not added:
            break
        _prune(fit, np.array(added), significance, report)
    fit.refit()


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


def _prune(fit: LineFit, changed: np.ndarray, significance: float, report: Callable[[], object]) -> None:
    """Test the lines near these channels, the weakest first, and again wherever one is removed."""
    waiting = _near(fit, changed)
    while waiting.any():
        report()
        line = int(np.argmin(np.where(waiting, _plain_significance(fit), np.inf)))
        around = fit.lines[line, POSITION]
        waiting[line] = False
        others = fit.lines[waiting, POSITION]
        current = fit.attempt(around)
        fit.accept(current)
        line = int(np.argmin(np.abs(fit.lines[:, POSITION] - around))) if line >= len(fit.lines) else line
        needed = _gain_needed(fit.lines, line, significance)
        removals = _removals(fit, line, around, needed, significance)
        margin, best = min(
            ((trial.cost - current.cost - due, trial) for due, trial in removals), key=lambda x: x[0]
        )
        if margin < 0:
            fit.accept(best)
            waiting = _near(fit, np.array([around])) | _near(fit, others, 0.3)


def _removals(
    fit: LineFit, line: int, around: float, needed: float, significance: float
) -> Iterator[tuple[float, Trial]]:
    """The ways to do without a line, each with the cost that it may add."""
    lines = fit.lines
    yield needed, fit.attempt(around, [line], absorb=True)
    for other in (line - 1, line + 1):
        if 0 <= other < len(lines) and _distances(lines, line)[other] < _NEIGHBOUR:
            pair = lines[[line, other]]
            merged = fit.new_lines(pair[:, AREA].sum(), np.average(pair[:, POSITION], weights=pair[:, AREA]))
            yield needed, fit.attempt(around, [line, other], merged)
            if len(fit.coefficients):  # Two lines can prop each other up as a hump or an edge.
                yield 2 * significance**2, fit.attempt(around, [line, other], absorb=True)


def _gain_needed(lines: np.ndarray, line: int, significance: float) -> float:
    """The gain in deviance that makes a line significant, once its neighbours' shapes are allowed for."""
    distances = np.maximum(_distances(lines, line), 1e-3)
    stronger = lines[:, AREA] > lines[line, AREA]
    doubt = _SKEW * np.sqrt(np.sum((lines[stronger, AREA] / distances[stronger] ** 3) ** 2))
    room = 1 / significance**2 - (doubt / lines[line, AREA]) ** 2
    return 1 / room if room > 0 else np.inf


def _proposals(fit: LineFit, significance: float, tried: list[float]) -> Iterator[tuple[float, bool, float]]:
    """Where a line may be missing: (channel, whether to split the line there, area)."""
    errors = _plain_significance(fit)
    for line, strength in zip(fit.lines.copy(), errors, strict=True):
        if line[STRETCH] > 0.04 and strength > 2 * significance and _is_new(fit, line[POSITION], tried):
            yield line[POSITION], True, line[AREA]
    from echolume.spectrum.candidates import mean_around

    widths = fit.fwhm_at(fit.middles) / np.diff(fit.edges)
    bins = np.arange(len(widths))
    rest = (fit.counts - fit.model) / np.diff(fit.edges) + fit.continuum_at(fit.middles)
    inner, outer = (mean_around(rest, bins, span * widths) for span in (0.8, 2.8))
    areas = (inner - outer) * fit.fwhm_at(fit.middles) * 2
    scores = areas / np.sqrt(3 * widths * mean_around(fit.model / fit.weights, bins, widths) + 1)
    padded = np.pad(scores, 1)
    tops = np.flatnonzero((scores > 0.6 * significance) & (scores >= padded[:-2]) & (scores > padded[2:]))
    for top in tops[np.argsort(-scores[tops])]:
        if _is_new(fit, fit.middles[top], tried):
            yield fit.middles[top], False, areas[top]


def _is_new(fit: LineFit, channel: float, tried: list[float]) -> bool:
    if tried and np.abs(np.array(tried) - channel).min() < 0.35 * fit.fwhm_at(channel):
        return False
    tried.append(channel)
    return True


def _add(fit: LineFit, around: float, split: bool, area: float, significance: float) -> bool:
    current = fit.attempt(around)
    fit.accept(current)
    if split:
        line = int(np.argmin(np.abs(fit.lines[:, POSITION] - around)))
        half = fit.lines[line, SIGMA] * np.sqrt(max(np.exp(2 * fit.lines[line, STRETCH]) - 1, 0.3))
        trial = fit.attempt(around, [line], fit.new_lines(area / 2, around + np.array([-half, half])))
    else:
        trial = fit.attempt(around, added=fit.new_lines(area, [around]))
    near = np.flatnonzero(np.abs(trial.lines[:, POSITION] - around) < _NEIGHBOUR * fit.fwhm_at(around))
    needed = max((_gain_needed(trial.lines, int(line), significance) for line in near), default=np.inf)
    if current.cost - trial.cost <= needed:
        return False
    fit.accept(trial)
    return True


def _plain_significance(fit: LineFit) -> np.ndarray:
    """Each line's area over the counting noise under it: more than any test can give."""
    under = np.interp(fit.lines[:, POSITION], fit.middles, fit.model / np.diff(fit.edges))
    return fit.lines[:, AREA] / np.sqrt(under * 2.5 * fit.lines[:, SIGMA])


def _distances(lines: np.ndarray, line: int) -> np.ndarray:
    return np.abs(lines[:, POSITION] - lines[line, POSITION]) / (FWHM_PER_SIGMA * lines[line, SIGMA])


def _near(fit: LineFit, channels: np.ndarray, widths: float = 3.0) -> np.ndarray:
    distances = np.abs(fit.lines[:, POSITION, None] - channels).min(axis=1, initial=np.inf)
    return distances < widths * FWHM_PER_SIGMA * fit.lines[:, SIGMA]
