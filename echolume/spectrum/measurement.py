"""From fitted lines to peaks and their errors. A peak is a run of lines with the same label."""

from dataclasses import dataclass

import numpy as np

from echolume.cpu.unfold_shape import AREA, FITTED, LABEL, LOG_WIDTH, POSITION, SIGMA, SPREAD
from echolume.spectrum.line_fit import LineFit
from echolume.spectrum.model_free import mean_around
from echolume.spectrum.widths import FWHM_PER_SIGMA

# The continuum's stiffness comes from the counts, so this share of its prior's variance scatters too.
_ADAPTED = 0.3


@dataclass(frozen=True, kw_only=True)
class Measurements:
    """An entry for each peak, which is the lines from its start to its end. See `Peak` for the rest."""

    starts: np.ndarray
    ends: np.ndarray
    areas: np.ndarray
    area_errors: np.ndarray
    own_errors: np.ndarray  # Of the areas, if the width model were exact.
    area_model_errors: np.ndarray
    positions: np.ndarray
    position_errors: np.ndarray
    fwhms: np.ndarray
    fwhm_errors: np.ndarray
    width_ratios: np.ndarray
    width_ratio_errors: np.ndarray


def measure(fit: LineFit, width_errors: np.ndarray) -> Measurements:
    """Measure the peaks. `width_errors` is the width model's relative error at each channel."""
    lines = fit.lines
    first = np.diff(lines[:, LABEL], prepend=np.nan) != 0
    starts = np.flatnonzero(first)
    ends = np.append(starts[1:], len(lines))[: len(starts)]
    owners = np.cumsum(first) - 1

    def summed(values: np.ndarray) -> np.ndarray:
        return np.bincount(owners, values, len(starts))

    areas = summed(lines[:, AREA])
    shares = lines[:, AREA] / areas[owners]
    positions = summed(shares * lines[:, POSITION])
    offsets = lines[:, POSITION] - positions[owners]
    own_squares = fit.fwhms() ** 2
    squares = own_squares + (FWHM_PER_SIGMA * offsets) ** 2
    fwhms = np.sqrt(summed(shares * squares))
    whole_squares = fwhms[owners] ** 2
    gradients = np.zeros((len(lines), 3, FITTED))
    gradients[:, AREA, AREA] = 1
    gradients[:, POSITION, AREA] = offsets / areas[owners]
    gradients[:, POSITION, POSITION] = shares
    gradients[:, LOG_WIDTH, AREA] = (squares / whole_squares - 1) / (2 * areas[owners])
    gradients[:, LOG_WIDTH, POSITION] = shares * FWHM_PER_SIGMA**2 * offsets / whole_squares
    gradients[:, LOG_WIDTH, LOG_WIDTH] = shares * own_squares / whole_squares
    parts = fit.variances(np.column_stack([starts, ends]), gradients)
    whole, counting, of_widths, of_shapes = np.maximum(parts.T, 0)
    whole = np.maximum(whole, counting + of_widths + of_shapes) + 1e-300
    of_continuum = whole - counting - of_widths - of_shapes

    # Where a line has no counts, its position is only as certain as the prior makes it.
    own = np.maximum(counting + _ADAPTED * of_continuum, 0.05 * whole)
    # An estimated width model scatters from one measurement to the next. A given one does not.
    estimated = np.interp(positions, np.arange(len(width_errors)), width_errors) / lines[starts, SPREAD]
    scatter = own + estimated**2 * of_widths
    # The widths' prior pulls each width towards the model's, by its share of the variance.
    from_counts = np.maximum(1 - of_widths[LOG_WIDTH] / whole[LOG_WIDTH], 0.05)
    expected = FWHM_PER_SIGMA * summed(shares * lines[:, SIGMA])
    ratios = (fwhms / expected) ** (1 / from_counts) * expected / fit.fwhm_at(positions)
    return Measurements(
        starts=starts,
        ends=ends,
        areas=areas,
        area_errors=np.sqrt(scatter[AREA]),
        own_errors=np.sqrt(own[AREA]),
        area_model_errors=np.sqrt(
            np.maximum(whole[AREA] * _misfit(fit, positions, fwhms) - scatter[AREA], 0)
        ),
        positions=positions,
        position_errors=np.sqrt(scatter[POSITION]),
        fwhms=fwhms,
        fwhm_errors=fwhms * np.sqrt(whole[LOG_WIDTH]),
        width_ratios=np.minimum(ratios, 10),
        width_ratio_errors=np.sqrt(whole[LOG_WIDTH] / from_counts),
    )


def _misfit(fit: LineFit, positions: np.ndarray, fwhms: np.ndarray) -> np.ndarray:
    """Return the mean squared residual around each peak, less what chance explains, and at least one."""
    squares = fit.weights * (fit.counts - fit.model) ** 2 / np.maximum(fit.model, 1)
    centres = np.interp(positions, fit.middles, np.arange(len(squares)))
    bins = 3 * fwhms / np.diff(fit.edges)[centres.astype(int)]
    return np.maximum(mean_around(squares, centres, bins) - np.sqrt(2 / bins), 1)


def drops(fit: LineFit, peaks: Measurements) -> np.ndarray:
    """Return how far the continuum falls across each peak, beyond its trend, over the peak's height."""
    channels = peaks.positions + np.array([-3.5, -1.2, 1.2, 3.5])[:, None] * peaks.fwhms
    levels = np.maximum(fit.continuum_at(channels.ravel()), 1e-100).reshape(4, -1)
    far_left, left, right, far_right = np.log(levels)
    # An edge falls faster than the continuum does on either side of it.
    trend = np.maximum(np.minimum(far_left - left, right - far_right), 0) * 2.4 / 2.3
    fall = levels[1] * np.exp(-trend / 2) - levels[2] * np.exp(np.minimum(trend / 2, 50))
    return np.clip(fall * peaks.fwhms / (0.94 * peaks.areas), -10, 10)
