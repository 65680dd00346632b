"""The regular grid that a DICOM series' slices lie on, or are resampled to."""

from dataclasses import dataclass

import numpy as np

from echolume.formats.volumes.dicom_series import Series
from echolume.formats.volumes.stored import LPS_TO_RAS, TIME_NOTICE, spacing_assumed

_ROUNDING = 0.051  # Some scanners write positions with one decimal.
_MOST_GROWTH = 8


@dataclass(frozen=True)
class Grid:
    """`sources` gives each plane of the grid as a slice's number, with a fraction if it lies between two."""

    affine: np.ndarray
    sources: np.ndarray
    notices: list[str]

    @property
    def blends(self) -> bool:
        return bool((self.sources % 1).any())


def grid_for(series: Series) -> Grid:
    planes, first = series.planes, series.planes[0]
    down, across = first.spacing or (first.aspect, 1.0)
    affine = np.eye(4)
    affine[:3, 0], affine[:3, 1] = (
        np.multiply(first.directions[:3], across),
        np.multiply(first.directions[3:], down),
    )
    affine[:3, 3] = first.position or 0
    sources, notices = np.arange(len(planes), dtype=float), list[str]()
    if series.placed and len(planes) > 1:
        offsets = np.array([plane.position for plane in planes]) - affine[:3, 3]
        heights = offsets @ first.normal
        sources, notices = _evenly(heights)
        # Not the normal: with a tilted gantry, the slices advance askew.
        affine[:3, 2] = offsets[-1] / (len(sources) - 1)
        stray = np.linalg.norm(offsets - np.outer(heights / heights[-1], offsets[-1]), axis=1).max()
        if stray > max(min(down, across) / 2, 2 * _ROUNDING):
            notices.append(
                f"The slices do not line up: one lies {stray:.2g} mm to the side of where it is shown."
            )
    else:
        timed = first.timed or (first.position is not None and len(planes) > 1)
        affine[:3, 2] = first.normal * (
            first.thickness if first.spacing and first.thickness and not timed else across
        )
        if timed:
            notices.append(TIME_NOTICE)
        elif len(planes) > 1:
            notices.append("The slices have no positions, so they are in the order of their numbers.")
            notices += [spacing_assumed(across)] * bool(first.spacing and not first.thickness)
    return Grid(LPS_TO_RAS @ affine + 0.0, sources, notices)


def _evenly(heights: np.ndarray) -> tuple[np.ndarray, list[str]]:
    count, gaps = len(heights), np.diff(heights)
    numbers, mean = np.arange(count, dtype=float), gaps.mean()
    if np.abs(heights - numbers * mean).max() <= _tolerance(mean):
        return numbers, []
    # The narrowest usual gap loses no detail. One odd pair of slices must not swell the volume.
    narrowest = gaps[gaps >= np.median(gaps) / 5].min()
    gap = gaps[(gaps >= narrowest) & (gaps <= narrowest + 2 * _tolerance(narrowest))].mean()
    wanted = np.linspace(0, heights[-1], min(round(heights[-1] / gap), _MOST_GROWTH * count) + 1)
    sources = np.interp(wanted, heights, numbers)
    nearest = np.rint(sources)
    on_a_slice = np.abs(heights[nearest.astype(int)] - wanted) <= 0.02 * wanted[1]
    notice = (
        f"The {count} slices are unevenly spaced, {gaps.min():.3g} to {gaps.max():.3g} mm apart. "
        f"They were resampled to {len(wanted)}, {wanted[1]:.3g} mm apart."
    )
    return np.where(on_a_slice, nearest, sources), [notice]


def _tolerance(gap: float) -> float:
    return max(0.02 * gap, min(_ROUNDING, 0.1 * gap))
