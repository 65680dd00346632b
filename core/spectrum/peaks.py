"""From an unfolding to a table of peaks."""

from collections.abc import Callable

import numpy as np

from echolume.spectrum.candidates import clusters, mean_around
from echolume.spectrum.line_fit import AREA, POSITION, SIGMA, STRETCH, LineFit
from echolume.spectrum.response import Response
from echolume.spectrum.result import Peak
from echolume.spectrum.selection import select
from echolume.spectrum.widths import FWHM_PER_SIGMA

WIDTH_SPREAD = 0.04


def gaussian_peaks(
    response: Response,
    counts: np.ndarray,
    offset: np.ndarray,
    amounts: np.ndarray,
    continuum: np.ndarray | None,
    significance: float,
    report: Callable[[], object],
    spread: float = WIDTH_SPREAD,
) -> tuple[list[Peak], np.ndarray]:
    """Test and refit the lines that the amounts suggest. Returns them and the continuum under them."""
    found = clusters(response, amounts, np.maximum(counts, 0), 0.4 * significance)
    fit = LineFit(counts, offset, response.fwhm, continuum, spread)
    positions = np.interp([piece.middle for piece in found], np.arange(len(amounts)), response.positions)
    fit.lines = fit.new_lines([piece.area for piece in found], positions)
    select(fit, significance, report)
    fwhms = FWHM_PER_SIGMA * fit.lines[:, SIGMA] * np.exp(fit.lines[:, STRETCH])
    errors = fit.errors() * _misfit(fit, fwhms)[:, None]
    peaks = [
        Peak(
            position=float(line[POSITION]),
            position_error=float(error[POSITION]),
            area=float(line[AREA]),
            area_error=float(error[AREA]),
            fwhm=float(fwhm),
            fwhm_error=float(fwhm * error[STRETCH]),
        )
        for line, error, fwhm in zip(fit.lines, errors, fwhms, strict=True)
    ]
    return peaks, fit.continuum_at(np.arange(len(counts)))


def _misfit(fit: LineFit, fwhms: np.ndarray) -> np.ndarray:
    """The Birge ratio around each line, less what chance would give: it widens the errors of a poor fit."""
    squares = fit.weights * (fit.counts - fit.model) ** 2 / np.maximum(fit.model, 1)
    centres = np.interp(fit.lines[:, POSITION], fit.middles, np.arange(len(squares)))
    bins = 3 * fwhms / np.diff(fit.edges)[centres.astype(int)]
    return np.sqrt(np.maximum(mean_around(squares, centres, bins) - np.sqrt(2 / bins), 1))
