"""The values of the plot's curves."""

import numpy as np

from echolume.app.spectrum.session import Session
from echolume.app.spectrum.view import View
from echolume.spectrum.analysis import Analysis
from echolume.spectrum.result import Progress, Unfolding

_FAINTEST_LINE = 0.004  # Of the continuum. Below this, the unfolded curve would only hide the continuum.
_AVERAGED = 0.5  # Of the FWHM. It widens a peak of the background by 6%.
_SMOOTH_ENOUGH = 7  # Channels.


def curve_values(view: View) -> dict[str, np.ndarray]:
    """Return each channel's value for the `CURVES`, "net" and "residuals". NaN means nothing to draw.

    "fitted" is "refolded" without the averaging of the background.
    """
    curves = _model_values(view.session)
    if view.shows_net and (net := view.results.net):
        deviations = net.counts / np.sqrt(np.maximum(net.variance, 1))
        return {"measured": curves["measured"], "net": net.counts, "residuals": deviations}
    if overlay := view.results.less_overlay:
        counted = np.flatnonzero(overlay.subtracted)
        channels = np.arange(len(overlay.subtracted))
        covered = (channels >= counted.min(initial=len(channels))) & (channels <= counted.max(initial=0))
        curves["overlay"] = np.where(covered, overlay.subtracted, np.nan)
    return curves


def model_is_noisy(analysis: Analysis | None) -> bool:
    """Return whether the peaks are so narrow that averaging leaves a background's noise in the model."""
    if analysis is None or not analysis.unfolding.background.any():
        return False
    return bool(2 * np.median(_reaches(analysis)) + 1 < _SMOOTH_ENOUGH)


def _reaches(analysis: Analysis) -> np.ndarray:
    """Return how many channels on each side of a channel the background is averaged over."""
    channels = np.arange(len(analysis.unfolding.background))
    if analysis.widths is None:
        return np.zeros_like(channels)
    first, last = analysis.unfolding.channels
    room = np.minimum(channels - first, last - channels).clip(min=0)
    return np.minimum(analysis.widths.at(channels) * _AVERAGED / 2, room).astype(int)


def _averaged(counts: np.ndarray, reaches: np.ndarray) -> np.ndarray:
    channels = np.arange(len(counts))
    below = np.r_[0, np.cumsum(counts)]
    return (below[channels + reaches + 1] - below[channels - reaches]) / (2 * reaches + 1)


def _model_values(session: Session) -> dict[str, np.ndarray]:
    if session.request is None:
        return {}
    curves = {"measured": session.request.spectrum.counts}
    analysis = session.analysis
    state: Progress | Unfolding
    if session.progress and session.progress.lines is not None:
        state = session.progress
        lines = session.progress.lines
    elif analysis:
        state = analysis.unfolding
        lines = analysis.lines
    else:
        return curves
    assert state.continuum is not None and state.refolded is not None
    background = analysis.unfolding.background if analysis else np.zeros(len(lines))
    inside = state.refolded > 0
    # With the background's own noise in them, the model's curves would hide the counts.
    smooth = _averaged(background, _reaches(analysis)) if analysis and background.any() else background
    floor = state.continuum + smooth
    visible = np.convolve(lines > _FAINTEST_LINE * np.maximum(floor, 1), [1, 1, 1], "same") > 0
    curves["unfolded"] = np.where(inside & visible, lines + floor, np.nan)
    curves["refolded"] = np.where(inside, state.refolded - background + smooth, np.nan)
    curves["fitted"] = np.where(inside, state.refolded, np.nan)
    if state.continuum.any():
        curves["continuum"] = np.where(inside, floor, np.nan)
    if background.any():
        curves["background"] = np.where(inside, background, np.nan)
    if analysis:
        curves["residuals"] = np.where(inside, analysis.residuals_of(state.refolded), np.nan)
    return curves
