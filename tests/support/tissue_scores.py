"""Scores of filtered pictures on the tissue samples."""

import numpy as np
from scipy import ndimage


def scan_psnr(picture, sample):
    error = (picture.astype(float) - sample["truth"])[sample["scan"].astype(bool)]
    return 10 * np.log10(255**2 / np.mean(error**2))


def look_error(picture, other):
    """Two real looks have independent speckle, so the better filter brings one closer to the other."""
    return np.mean((picture.astype(float) - other)[8:-8, 8:-8] ** 2)


def contrast_kept(picture, sample, kind):
    """Of the "nodules", without their rims, or of the "specks": the share of the truth's contrast."""
    targets = sample[kind].astype(bool)
    background = ~ndimage.binary_dilation(sample["nodules"] | sample["specks"], iterations=8)
    if kind == "nodules":
        targets = ndimage.binary_erosion(targets, iterations=3)
    found, true = (part[targets].mean() - part[background].mean() for part in (picture, sample["truth"]))
    return found / true


def shift_change(filter_, frame):
    """The greater RMS change, in levels, when the frame moves diagonally by 1 or by 3 pixels."""
    still = filter_(frame).astype(float)
    changes = (still[shift:, shift:] - filter_(frame[shift:, shift:].copy()) for shift in (1, 3))
    return max(np.sqrt(np.mean(change[16:-16, 16:-16] ** 2)) for change in changes)
