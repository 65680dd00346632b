"""Finding lines that are broader than the detector's resolution, such as 511 keV in germanium."""

import numpy as np

from echolume.cpu.unfold_shape import LOG_WIDTH, POSITION, SIGMA, SPREAD, counts_of
from echolume.spectrum.line_fit import LineFit
from echolume.spectrum.model_free import visible_peaks

_BROAD = 2.0  # Times the model's width.
_BROADEST = 2.5  # The backscatter of a low-energy line is little broader than this.
_SPREAD = 0.2
_FINE = 0.01  # FWHM over channel. At this resolution, backscatter humps are far broader than any line.


def add_broad_lines(fit: LineFit, significance: float) -> None:
    """Fit a broad line wherever the continuum has taken the shape of one."""
    fwhms = fit.fwhm_at(fit.middles)
    if not len(fit.coefficients) or not np.any(fwhms < _FINE * fit.middles):
        return
    rest = fit.counts - fit.offset - counts_of(fit.edges, fit.lines)
    variances = np.abs(fit.counts) / fit.weights
    for channel in visible_peaks(fit.edges, rest, variances, _BROAD * fwhms, significance):
        fwhm = fit.fwhm_at(channel)
        width = _BROAD * fwhm
        if fwhm > _FINE * channel or np.any(np.abs(fit.lines[:, POSITION] - channel) < 1.2 * width):
            continue
        left, top, right = fit.continuum_at(channel + width * np.array([-1.2, 0, 1.2]))
        area = (top - (left + right) / 2) * width
        if area <= 0:
            continue
        line = fit.new_lines(area, channel)
        line[:, SIGMA] *= _BROAD
        line[:, SPREAD] = _SPREAD
        trial = fit.trial(channel, added=line, conserve=True)
        fitted = trial.lines[np.abs(trial.lines[:, POSITION] - channel).argmin()]
        is_line = _BROAD * np.exp(fitted[LOG_WIDTH]) < _BROADEST
        if is_line and fit.trial(channel).cost - trial.cost > significance**2:
            fit.accept(trial)
