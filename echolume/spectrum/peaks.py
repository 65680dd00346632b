"""From an unfolding to a table of peaks."""

from collections.abc import Callable

import numpy as np

from echolume.spectrum.candidates import clusters
from echolume.spectrum.line_fit import AREA, POSITION, STRETCH, LineFit, density
from echolume.spectrum.live_range import live_range
from echolume.spectrum.response import Response
from echolume.spectrum.result import Peak
from echolume.spectrum.selection import Selection

WIDTH_SPREAD = 0.04
_WIDEST = 1.8  # Times the model's width. Anything wider is a hump of the continuum.


def gaussian_peaks(
    response: Response,
    counts: np.ndarray,
    offset: np.ndarray,
    amounts: np.ndarray,
    continuum: np.ndarray | None,
    significance: float,
    report: Callable[[], object],
) -> tuple[list[Peak], np.ndarray]:
    """Test and refit the lines that the amounts suggest. Returns them and the continuum under them."""
    found = clusters(response, amounts, np.maximum(counts, 0), 0.4 * significance)
    live = live_range(counts, response.fwhm)
    under = None if continuum is None else continuum[live]
    fit = LineFit(counts[live], offset[live], response.fwhm[live], under, WIDTH_SPREAD)
    positions = np.interp([piece.middle for piece in found], np.arange(len(amounts)), response.positions)
    lines = fit.new_lines([piece.area for piece in found], positions - live.start)
    channels = np.arange(live.stop - live.start)
    fit.lines = lines[(lines[:, POSITION] > -0.5) & (lines[:, POSITION] < len(channels) - 0.5)]
    Selection(fit, significance, report).run()
    fwhms, errors = fit.fwhms(), fit.errors()
    # A line that the end of the range cuts into cannot be told from a turn of the continuum.
    whole = (
        np.minimum(fit.lines[:, POSITION] + 0.5, len(channels) - 0.5 - fit.lines[:, POSITION]) > 0.6 * fwhms
    )
    whole &= fit.lines[:, STRETCH] < np.log(_WIDEST)
    gaps = np.diff(fit.lines[:, POSITION], prepend=-np.inf, append=np.inf)
    paired = np.minimum(gaps[:-1], gaps[1:]) < 1.2 * fwhms
    whole &= paired | (fit.lines[:, AREA] > 0.8 * significance * errors[:, AREA])
    rest = np.maximum(counts - offset, 0)
    rest[live] = fit.continuum_at(channels) + density(fit.lines[~whole], channels)
    peaks = [
        Peak(
            position=float(line[POSITION] + live.start),
            position_error=float(error[POSITION]),
            area=float(line[AREA]),
            area_error=float(error[AREA]),
            fwhm=float(fwhm),
            fwhm_error=float(fwhm * error[STRETCH]),
        )
        for line, error, fwhm in zip(fit.lines[whole], errors[whole], fwhms[whole], strict=True)
    ]
    return peaks, rest
