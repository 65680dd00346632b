"""The values that the plot draws, for each channel."""

import numpy as np

from echolume.app.spectrum.session import Session

_FAINTEST_LINE = 0.004  # Of what it stands on. Below it, the unfolded curve would only hide the continuum.


def curves_of(session: Session) -> dict[str, np.ndarray]:
    """Named as in `look.CURVES`, and "residuals". NaN is where there is nothing to draw."""
    if session.request is None:
        return {}
    curves = {"measured": session.request.spectrum.counts}
    analysis, progress = session.analysis, session.progress
    under_way = progress if progress and progress.lines is not None else None
    result = analysis.unfolding if analysis else None
    if (state := under_way or result) is None:
        return curves
    lines = analysis.lines if analysis and not under_way else state.lines
    background = result.background if result else np.zeros(len(lines))
    floor = state.continuum + background
    inside = state.refolded > 0
    standing = np.convolve(lines > _FAINTEST_LINE * np.maximum(floor, 1), [1, 1, 1], "same") > 0
    curves["unfolded"] = np.where(inside & standing, lines + floor, np.nan)
    curves["refolded"] = np.where(inside, state.refolded, np.nan)
    if state.continuum.any():
        curves["continuum"] = np.where(inside, floor, np.nan)
    if background.any():
        curves["background"] = np.where(inside, background, np.nan)
    if analysis:
        residuals = analysis.residuals_of(state.refolded) if under_way else analysis.unfolding.residuals
        curves["residuals"] = np.where(inside, residuals, np.nan)
    return curves
