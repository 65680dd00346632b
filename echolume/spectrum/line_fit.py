"""A model of one spectrum as Gaussian lines on a continuum, which can be refitted a stretch at a time."""

from typing import Any, NamedTuple

import numpy as np

from echolume.cpu.unfold_cost import Bins, Prior, Window
from echolume.cpu.unfold_fit import descend, variances
from echolume.spectrum.model_free import mean_around
from echolume.spectrum.response import Spline, bin_edges
from echolume.spectrum.widths import FWHM_PER_SIGMA

AREA, POSITION, STRETCH, SIGMA = range(4)  # The columns of `LineFit.lines`: see cpu/unfold_cost.py.

_BINS_PER_FWHM = 5
# Knots this many FWHM apart can follow any shape that has passed through the detector.
_KNOT_SPACING = 0.5
# The continuum bends freely by this much, plus this share of the counting noise at a knot.
_CALM_BEND, _CALM_NOISE = 0.0005, 0.05
_ROUGHNESS, _SHARPEST_BEND = 0.5, 0.2
# Scattering only takes energy away. A continuum may drop as fast as a peak does, but it climbs slowly.
_FREE_RISE, _RISE_SPREAD = 0.08, 0.5
_WIDTH_DRIFT, _WIDTH_FREEDOM = 0.005, 6.0
# A stretch that is refitted reaches this many FWHM to each side. Lines are free in the inner part.
_WINDOW, _INNER = 7.0, 4.0
_EMPTY = 1e-3  # Added to each bin's counts and to its model, so that neither is ever zero.


class Trial(NamedTuple):
    """A stretch as refitted. `lines` stands in for those of the whole fit that `replaced` marks."""

    cost: float
    window: Window
    coefficients: np.ndarray
    lines: np.ndarray
    replaced: np.ndarray
    model: np.ndarray


class LineFit:
    """`counts` are Poisson about `offset` plus the lines plus the continuum, which starts as `continuum`.

    With None for that there is no continuum. Widths may stray from `fwhm` by about the share `spread`.
    """

    def __init__(
        self,
        counts: np.ndarray,
        offset: np.ndarray,
        fwhm: np.ndarray,
        continuum: np.ndarray | None,
        spread: float,
    ) -> None:
        self._fwhm, self._channels = fwhm, np.arange(len(fwhm))
        cuts = bin_edges(fwhm / _BINS_PER_FWHM)
        self.edges, self.middles = cuts - 0.5, (cuts[:-1] + cuts[1:] - 1) / 2
        self.counts, self.offset = (np.add.reduceat(plane, cuts[:-1]) + _EMPTY for plane in (counts, offset))
        self.weights, self.model = np.ones(len(self.counts)), self.counts.copy()
        self.spline = Spline(fwhm, _KNOT_SPACING)
        self._firsts, basis = self.spline.basis(self.middles)
        self._bins = Bins(self.edges, self.counts, self.offset, self.weights, self._firsts, basis)
        centres = self.spline.centres
        self.lines, self.coefficients, calm = np.zeros((0, 4)), np.zeros(0), np.zeros(0)
        if continuum is not None:
            span = _KNOT_SPACING * self.fwhm_at(centres)
            level = np.interp(centres, self._channels, continuum) + 0.05 / span
            self.coefficients = np.log(level)
            seen = level + np.interp(centres, self._channels, offset)
            calm = _CALM_BEND**2 + _CALM_NOISE**2 * np.minimum(seen / (level**2 * span), 1)
        rises = np.full(len(centres), _RISE_SPREAD**-2)
        if len(calm):  # Past a soft threshold, the counts do climb fast.
            climbing = np.logical_and.accumulate(np.diff(self.coefficients, prepend=-np.inf) > 0)
            rises[climbing] = 0
        self._prior = Prior(
            centres, calm, _ROUGHNESS, _SHARPEST_BEND, _FREE_RISE, rises, spread, _WIDTH_DRIFT, _WIDTH_FREEDOM
        )

    def fwhm_at(self, positions: Any) -> Any:
        return np.interp(positions, self._channels, self._fwhm)

    def new_lines(self, areas: Any, positions: Any, stretch: float = 0.0) -> np.ndarray:
        columns = np.broadcast_arrays(areas, positions, stretch, self.fwhm_at(positions) / FWHM_PER_SIGMA)
        return np.column_stack(columns).astype(np.float64)

    def continuum_at(self, channels: np.ndarray, trial: Trial | None = None) -> np.ndarray:
        if not len(self.coefficients):
            return np.zeros(len(channels))
        return np.exp(self.spline.at((trial or self).coefficients, channels))

    def refit(self, tolerance: float = 0.01) -> None:
        """Fit everything at once."""
        self.lines[:, SIGMA] = self.fwhm_at(self.lines[:, POSITION]) / FWHM_PER_SIGMA
        descend(*self._everything(), tolerance * max(len(self.lines) / 5, 1))
        self.lines = _in_order(self.lines)

    def fwhms(self) -> np.ndarray:
        return FWHM_PER_SIGMA * self.lines[:, SIGMA] * np.exp(self.lines[:, STRETCH])

    def errors(self) -> np.ndarray:
        """Of each line's area, position and stretch. A poor fit widens them, by the Birge ratio around it."""
        plain = variances(*self._everything())
        squares = self.weights * (self.counts - self.model) ** 2 / np.maximum(self.model, 1)
        centres = np.interp(self.lines[:, POSITION], self.middles, np.arange(len(squares)))
        bins = 3 * self.fwhms() / np.diff(self.edges)[centres.astype(int)]
        beyond_chance = mean_around(squares, centres, bins) - np.sqrt(2 / bins)
        return np.sqrt(plain * np.maximum(beyond_chance, 1)[:, None])

    def attempt(
        self,
        around: float,
        without: Any = (),
        added: np.ndarray | None = None,
        absorb: bool = False,
        carve: bool = False,
    ) -> Trial:
        """Refit the stretch `around` a channel with some lines taken out, by index, and others added.

        The costs of trials around the same channel can be compared. With `absorb`, the continuum starts
        out with the counts of the lines taken out; with `carve`, without those of the lines added.
        """
        width = float(self.fwhm_at(around))
        start, stop = np.searchsorted(self.middles, (around - _WINDOW * width, around + _WINDOW * width))
        start, stop = int(min(start, len(self.middles) - 1)), int(max(stop, start + 1))
        size = len(self.coefficients)
        first = self._firsts[start - 1] + 4 if start and size else 0
        end = max(self._firsts[stop], first) if stop < len(self.middles) and size else size
        window = Window(start, min(stop, len(self.middles)), int(min(first, size)), int(min(end, size)))
        distances = np.abs(self.lines[:, POSITION] - around)
        replaced = distances < _WINDOW * width + 7 * self.lines[:, SIGMA]
        kept = replaced.copy()
        kept[list(without)] = False
        lines = self.lines[kept] if added is None else _in_order(np.concatenate([self.lines[kept], added]))
        coefficients, model = self.coefficients.copy(), np.empty(len(self.model))
        if absorb and size:
            part = slice(window.first, window.end)
            taken = density(self.lines[list(without)], self._prior.centres[part])
            coefficients[part] = np.log(np.exp(coefficients[part]) + taken)
        if carve and size and added is not None:
            part = slice(window.first, window.end)
            level = np.exp(coefficients[part])
            coefficients[part] = np.log(
                np.maximum(level - density(added, self._prior.centres[part]), level / 3)
            )
        free = np.abs(lines[:, POSITION] - around) < _INNER * width
        cost = descend(self._bins, self._prior, window, coefficients, lines, free, model, 0.03)
        return Trial(cost, window, coefficients, _in_order(lines), replaced, model)

    def accept(self, trial: Trial) -> None:
        self.coefficients = trial.coefficients
        self.lines = _in_order(np.concatenate([self.lines[~trial.replaced], trial.lines]))
        bins = slice(trial.window.start, trial.window.stop)
        self.model[bins] = trial.model[bins]

    def _everything(self) -> tuple[object, ...]:
        window = Window(0, len(self.counts), 0, len(self.coefficients))
        free = np.ones(len(self.lines), bool)
        return self._bins, self._prior, window, self.coefficients, self.lines, free, self.model


def density(lines: np.ndarray, channels: np.ndarray) -> np.ndarray:
    """The counts that these lines give for each channel."""
    sigmas = lines[:, SIGMA] * np.exp(lines[:, STRETCH])
    shapes = np.exp(-0.5 * ((channels[:, None] - lines[:, POSITION]) / sigmas) ** 2)
    return np.sum(shapes * (lines[:, AREA] / (sigmas * np.sqrt(2 * np.pi))), axis=1)


def _in_order(lines: np.ndarray) -> np.ndarray:
    return lines[np.argsort(lines[:, POSITION])]
