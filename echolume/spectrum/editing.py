"""Making the user's edits to a fit of lines."""

from typing import Literal

import numpy as np

from echolume.cpu.unfold_shape import ANCHOR, AREA, LABEL, POSITION
from echolume.spectrum.edits import PINNED, REACH, PeakEdits
from echolume.spectrum.line_fit import LineFit

Origins = dict[float, Literal["found", "added", "merged"]]  # Of each listed peak, by its lines' label.

_SATELLITE = 1.0  # FWHM. A stronger peak this near takes over the counts of one that is deleted.


def apply_edits(fit: LineFit, origins: Origins, edits: PeakEdits) -> Origins:
    """Change the fit, and return the peaks that are then listed."""
    origins = dict(origins)
    for label, (action, channels) in enumerate(edits.steps, len(fit.lines)):
        if action == "add":
            _add(fit, origins, channels[0], label)
        elif action == "delete":
            _delete(fit, origins, channels[0])
        else:
            _merge(fit, origins, min(channels), max(channels), label)
    return origins


def _add(fit: LineFit, origins: Origins, channel: float, label: int) -> None:
    if not fit.edges[0] <= channel <= fit.edges[-1]:
        return
    lines = fit.lines
    fwhm = float(fit.fwhm_at(channel))
    distances = np.abs(lines[:, POSITION] - channel) / fwhm
    if distances.min(initial=np.inf) < REACH:
        nearest = distances.argmin()
        blend = np.count_nonzero(lines[:, LABEL] == lines[nearest, LABEL]) > 1
        # The fit may have this line already: unlisted, or as part of a blend.
        if blend or distances[nearest] < PINNED or lines[nearest, LABEL] not in origins:
            lines[nearest, LABEL] = label
            origins[label] = "added"
            _separate(fit, origins)
            return
    left, middle, right = fit.continuum_at(channel + fwhm * np.array([-1.5, 0, 1.5]))
    area = max((middle - (left + right) / 2) * fwhm, np.sqrt(middle * fwhm), 1)
    added = fit.new_lines(area, channel)
    added[:, ANCHOR] = channel
    added[:, LABEL] = label
    origins[label] = "added"
    fit.stiffen(channel)
    _refit(fit, origins, channel, [], added)


def _delete(fit: LineFit, origins: Origins, channel: float) -> None:
    """Give a peak's counts to the stronger peak that it is part of, or else to the continuum."""
    labels, areas, positions = _peaks(fit, origins)
    if not len(labels):
        return
    nearest = np.abs(positions - channel).argmin()
    members = np.flatnonzero(fit.lines[:, LABEL] == labels[nearest])
    fwhm = fit.fwhms()[members].max()
    if abs(positions[nearest] - channel) > REACH * (fwhm + np.ptp(fit.lines[members, POSITION])):
        return
    del origins[labels[nearest]]
    if np.any((np.abs(positions - positions[nearest]) < _SATELLITE * fwhm) & (areas > areas[nearest])):
        _refit(fit, origins, positions[nearest], members.tolist(), None)


def _merge(fit: LineFit, origins: Origins, low: float, high: float, label: int) -> None:
    labels, _, positions = _peaks(fit, origins)
    if not len(labels):
        return
    # Each end is the nearest peak, so that a close neighbour of it is left out.
    ends = np.array([low, high])
    nearest = positions[np.abs(positions[:, None] - ends).argmin(axis=0)]
    low, high = np.where(np.abs(nearest - ends) < REACH * fit.fwhm_at(ends), nearest, ends)
    chosen = labels[(positions >= low) & (positions <= high)]
    if len(chosen) < 2:
        return
    members = np.flatnonzero(np.isin(fit.lines[:, LABEL], chosen))
    fit.lines[members[0] : members[-1] + 1, LABEL] = label
    origins[label] = "merged"


def _refit(
    fit: LineFit, origins: Origins, around: float, without: list[int], added: np.ndarray | None
) -> None:
    """Refit around a change. The lines near it are anchored, so that none moves into another's place."""
    lines = fit.lines
    near = np.isnan(lines[:, ANCHOR]) & (np.abs(lines[:, POSITION] - around) < 2 * fit.fwhm_at(around))
    lines[near, ANCHOR] = lines[near, POSITION]
    fit.accept(fit.trial(around, without, added))
    fit.accept(fit.trial(around))
    _separate(fit, origins)


def _separate(fit: LineFit, origins: Origins) -> None:
    """Give a label of their own to the parts of a peak that another line has come between."""
    labels = fit.lines[:, LABEL]
    seen: set[float] = set()
    for run in np.split(labels, np.flatnonzero(np.diff(labels)) + 1):
        if len(run) and run[0] in seen:
            label = min(labels.min(), *origins, 0) - 1
            if run[0] in origins:
                origins[label] = origins[run[0]]
            run[:] = label
        seen.update(run)


def _peaks(fit: LineFit, origins: Origins) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the labels, areas and positions of the listed peaks."""
    lines = fit.lines[np.isin(fit.lines[:, LABEL], list(origins))]
    labels, owners = np.unique(lines[:, LABEL], return_inverse=True)
    areas = np.bincount(owners, lines[:, AREA])
    return labels, areas, np.bincount(owners, lines[:, AREA] * lines[:, POSITION]) / areas
