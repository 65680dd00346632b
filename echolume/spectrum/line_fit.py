"""A model of one spectrum as lines on a continuum, which can be refitted a window at a time."""

import copy
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from echolume.array_types import Array
from echolume.cpu.unfold_cost import Bins, Prior, Window, bends_of
from echolume.cpu.unfold_fit import descend, variances
from echolume.cpu.unfold_shape import (
    ANCHOR,
    AREA,
    COLUMNS,
    LOG_WIDTH,
    POSITION,
    SIGMA,
    SKEW,
    SPREAD,
    STEP,
    counts_of,
)
from echolume.spectrum.energy_axis import Values
from echolume.spectrum.response import Spline, bin_edges
from echolume.spectrum.widths import FWHM_PER_SIGMA

_BINS_PER_FWHM = 5
# Knots this many FWHM apart can follow any shape that has passed through the detector.
_KNOT_SPACING = 0.5
# The continuum bends freely by this much, plus this fraction of the counting noise at a knot.
_FREE_BEND = 0.0005
_FREE_BEND_NOISE = 0.05
_ROUGHNESS = 0.5
_SHARPEST_BEND = 0.2
# Scattering only takes energy away. A continuum may drop as fast as a peak does, but it climbs slowly.
_FREE_RISE = 0.08
_RISE_SPREAD = 0.1
_EARLY_KNOTS = 6
_EARLY_RISE_SPREAD = 0.5
_FIRST_STEP = 0.5
_NEIGHBOURHOOD = 12.0
_WIDTH_LIMIT = 0.35
_SKEW_SPREAD = 0.015
_CLEAR_SKEW = 100.0  # σ. A line of this strength shows its skew about as well as `_SKEW_SPREAD` says it.
_FREEDOM = 20.0
# For measuring, the continuum may bend as much as it did within so many knots.
_BEND_REACH = 6
# A window that is refitted reaches this many FWHM to each side. Lines are free in the inner part.
_WINDOW = 7.0
_INNER = 4.0
_TRIAL_TOLERANCE = 0.12  # In deviance. The tests that use a trial need gains of about 8 or more.
_EMPTY = 1e-3  # Added to each bin's counts and to its model, so that neither is ever zero.


class Trial(NamedTuple):
    """A refitted window. `lines` replaces those lines of the whole fit for which `replaced` is true."""

    cost: float
    window: Window
    coefficients: np.ndarray
    lines: np.ndarray
    replaced: np.ndarray
    model: np.ndarray


class LineFit:
    """A fit of `counts` as Poisson about `offset` plus lines plus a continuum, which starts as `continuum`.

    With None there is no continuum. Widths may deviate from `fwhm` by about the fraction `spread`, which
    has a value for each channel. `lines` has the columns that cpu/unfold_shape.py names.
    """

    def __init__(
        self, counts: Array, offset: Array, fwhm: Array, continuum: Array | None, spread: Array
    ) -> None:
        self._fwhm = fwhm
        self._channels = np.arange(len(fwhm), dtype=float)
        self._spread = spread
        cuts = bin_edges(fwhm / _BINS_PER_FWHM)
        self.edges = cuts - 0.5
        self.middles = (cuts[:-1] + cuts[1:] - 1) / 2
        self.counts, self.offset = (np.add.reduceat(plane, cuts[:-1]) + _EMPTY for plane in (counts, offset))
        self.weights = np.ones(len(self.counts))
        self.model = self.counts.copy()
        self.spline = Spline(fwhm, _KNOT_SPACING)
        self._firsts, basis = self.spline.basis(self.middles)
        self._bins = Bins(self.edges, self.counts, self.offset, self.weights, self._firsts, basis)
        centres = self.spline.centres
        self.lines = np.zeros((0, COLUMNS))
        self.coefficients = np.zeros(0)
        free_bend = np.zeros(0)
        rises = np.full(len(centres), _RISE_SPREAD**-2)
        if continuum is not None:
            span = _KNOT_SPACING * self.fwhm_at(centres)
            level = np.interp(centres, self._channels, continuum) + 0.05 / span
            self.coefficients = np.log(level)
            total = level + np.interp(centres, self._channels, offset)
            free_bend = _FREE_BEND**2 + _FREE_BEND_NOISE**2 * np.minimum(total / (level**2 * span), 1)
            # Past a soft threshold, the counts do climb fast.
            climbing = np.logical_and.accumulate(np.diff(self.coefficients, prepend=-np.inf) > 0)
            net = np.cumsum(counts - offset)
            begins = np.searchsorted(centres, np.argmax(net > 0.02 * net[-1]))
            rises[: begins + _EARLY_KNOTS] = _EARLY_RISE_SPREAD**-2
            rises[climbing] = 0
        self._prior = Prior(
            centres=centres,
            free_bend=free_bend,
            roughness=_ROUGHNESS,
            stiffness=np.full(len(centres), _SHARPEST_BEND**-2),
            free_rise=_FREE_RISE,
            rise_weights=rises,
            neighbourhood=_NEIGHBOURHOOD,
            width_limit=_WIDTH_LIMIT,
            skew=0.0,
            skew_spread=_SKEW_SPREAD,
            freedom=_FREEDOM,
        )
        self._all = Window(0, len(self.counts), 0, len(self.coefficients))

    def copy(self) -> Self:
        """Return a fit of the same counts, which can be changed without changing this one."""
        other = copy.copy(self)
        other.lines = self.lines.copy()
        other.coefficients = self.coefficients.copy()
        other.model = self.model.copy()
        return other

    def fwhm_at(self, positions: Values) -> Values:
        return np.interp(positions, self._channels, self._fwhm)

    def new_lines(self, areas: ArrayLike, positions: Values, log_width: float = 0.0) -> np.ndarray:
        lines = np.zeros((np.size(positions), COLUMNS))
        lines[:, AREA] = areas
        lines[:, POSITION] = positions
        lines[:, LOG_WIDTH] = log_width
        lines[:, SKEW] = self._prior.skew
        lines[:, STEP] = _FIRST_STEP
        lines[:, ANCHOR] = np.nan
        self._look_up_widths(lines)
        return lines

    def _look_up_widths(self, lines: np.ndarray) -> None:
        lines[:, SIGMA] = self.fwhm_at(lines[:, POSITION]) / FWHM_PER_SIGMA
        lines[:, SPREAD] = np.interp(lines[:, POSITION], self._channels, self._spread)

    def counts_of(self, lines: np.ndarray) -> np.ndarray:
        """Return the counts that these lines give in each channel."""
        return counts_of(np.arange(len(self._channels) + 1) - 0.5, lines)

    def strengths(self) -> np.ndarray:
        """Return each line's area over the noise of all the counts under it."""
        under = np.interp(self.lines[:, POSITION], self.middles, self.model / np.diff(self.edges))
        return self.lines[:, AREA] / np.sqrt(under * 2.5 * self.lines[:, SIGMA])

    def share_skew(self) -> None:
        """Take the median skew of the strong lines for the detector's, so that weak lines have it too."""
        strengths = self.strengths()
        skews = np.append(self.lines[:, SKEW], 0.0)
        weights = np.append(strengths**2 / (strengths**2 + _CLEAR_SKEW**2), 1.0)
        order = np.argsort(skews)
        middles = np.cumsum(weights[order]) - weights[order] / 2
        self._prior = self._prior._replace(skew=float(np.interp(weights.sum() / 2, middles, skews[order])))

    def fix_stiffness(self) -> None:
        """Stop the continuum's stiffness from adapting, so that the fit follows the counts smoothly."""
        prior = self._prior
        size = len(self.coefficients)
        if not size:
            return
        bends = np.pad(bends_of(prior.centres, 1, size - 1, self.coefficients, self.lines)[0], 1)
        bell = np.hanning(2 * _BEND_REACH + 3)[1:-1]
        pooled = np.convolve(np.pad(bends**2, _BEND_REACH), bell / bell.sum(), "valid")
        stiffness = prior.stiffness + prior.roughness / (prior.free_bend + pooled)
        self._prior = prior._replace(roughness=0.0, stiffness=stiffness)

    def stiffen(self, around: float) -> None:
        """Make the continuum under a new line as stiff as it is anywhere near."""
        prior = self._prior
        distances = np.abs(prior.centres - around) / self.fwhm_at(around)
        stiffness = prior.stiffness.copy()
        stiffness[distances < 1.5] = stiffness[distances < _INNER].max(initial=0)
        self._prior = prior._replace(stiffness=stiffness)

    def continuum_at(self, channels: np.ndarray, trial: Trial | None = None) -> np.ndarray:
        if not len(self.coefficients):
            return np.zeros(len(channels))
        return np.exp(self.spline.at((trial or self).coefficients, channels))

    def refit(self, tolerance: float = 0.01, *, keep_widths: bool = False) -> None:
        """Fit everything at once. With `keep_widths`, the lines' expected widths are not looked up again."""
        if not keep_widths:
            self._look_up_widths(self.lines)
        free = np.ones(len(self.lines), bool)
        limit = tolerance * max(len(self.lines) / 5, 1)
        descend(self._bins, self._prior, self._all, self.coefficients, self.lines, free, self.model, limit)
        self.lines = _in_order(self.lines)

    def fwhms(self) -> np.ndarray:
        return FWHM_PER_SIGMA * self.lines[:, SIGMA] * np.exp(self.lines[:, LOG_WIDTH])

    def variances(self, groups: np.ndarray, gradients: np.ndarray) -> np.ndarray:
        """See `echolume.cpu.unfold_fit.variances`."""
        return variances(self._bins, self._prior, self._all, self.coefficients, self.lines, groups, gradients)

    def trial(
        self, around: float, without: Sequence[int] = (), added: Array | None = None, conserve: bool = False
    ) -> Trial:
        """Refit the window `around` a channel with some lines removed, by index, and others added.

        The costs of trials around the same channel can be compared. With `conserve`, the continuum starts
        with the counts of the removed lines added to it, or those of the added lines subtracted.
        """
        width = float(self.fwhm_at(around))
        start, stop = np.searchsorted(self.middles, (around - _WINDOW * width, around + _WINDOW * width))
        start, stop = int(min(start, len(self.middles) - 1)), int(max(stop, start + 1))
        size = len(self.coefficients)
        first = self._firsts[start - 1] + 4 if start and size else 0
        end = max(self._firsts[stop], first) if stop < len(self.middles) and size else size
        window = Window(start, min(stop, len(self.middles)), int(min(first, size)), int(min(end, size)))
        distances = np.abs(self.lines[:, POSITION] - around)
        replaced = distances < _WINDOW * width + 9 * self.lines[:, SIGMA]
        kept = replaced.copy()
        kept[list(without)] = False
        lines = self.lines[kept] if added is None else _in_order(np.concatenate([self.lines[kept], added]))
        coefficients = self.coefficients.copy()
        model = np.empty(len(self.model))
        if conserve and size:
            part = slice(window.first, window.end)
            level = np.exp(coefficients[part])
            if added is None:
                level += _density(self.lines[list(without)], self._prior.centres[part])
            else:
                level = np.maximum(level - _density(added, self._prior.centres[part]), level / 3)
            coefficients[part] = np.log(level)
        free = np.abs(lines[:, POSITION] - around) < _INNER * width
        cost = descend(self._bins, self._prior, window, coefficients, lines, free, model, _TRIAL_TOLERANCE)
        return Trial(cost, window, coefficients, _in_order(lines), replaced, model)

    def accept(self, trial: Trial) -> None:
        self.coefficients = trial.coefficients
        self.lines = _in_order(np.concatenate([self.lines[~trial.replaced], trial.lines]))
        bins = slice(trial.window.start, trial.window.stop)
        self.model[bins] = trial.model[bins]


def _density(lines: np.ndarray, channels: np.ndarray) -> np.ndarray:
    """Return the counts per channel that these lines would give as Gaussians."""
    sigmas = lines[:, SIGMA] * np.exp(lines[:, LOG_WIDTH])
    shapes = np.exp(-0.5 * ((channels[:, None] - lines[:, POSITION]) / sigmas) ** 2)
    return np.sum(shapes * (lines[:, AREA] / (sigmas * np.sqrt(2 * np.pi))), axis=1)


def _in_order(lines: np.ndarray) -> np.ndarray:
    return lines[np.argsort(lines[:, POSITION])]
