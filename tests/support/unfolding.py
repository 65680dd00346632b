"""The plain iteration as the textbooks give it: dense, in float64."""

import numpy as np
from scipy.special import erf, xlogy


def gaussians(channels, positions, fwhms):
    """A column for each line: the share of its counts in each channel."""
    edges = np.arange(channels + 1)[:, None] - 0.5
    return np.diff(erf((edges - np.asarray(positions)) * 2 * np.sqrt(np.log(2)) / fwhms), axis=0) / 2


def dense_response(fwhm):
    matrix = gaussians(len(fwhm), np.arange(len(fwhm)), fwhm)
    return matrix / matrix.sum(axis=0)


def plain_iteration(matrix, counts, iterations, background=0.0):
    sensitivity = matrix.sum(axis=0)
    lines = np.full(matrix.shape[1], (counts - background).sum() / sensitivity.sum())
    for _ in range(iterations):
        lines *= matrix.T @ (counts / np.maximum(matrix @ lines + background, 1e-300)) / sensitivity
    return lines


def accelerated_iteration(matrix, counts, iterations):
    """With Nesterov's momentum on the lines' growth, which starts again when it leads uphill."""
    lines = ahead = np.full(matrix.shape[1], counts.sum() / matrix.sum())
    age = 0
    for _ in range(iterations):
        updated = ahead * (matrix.T @ (counts / (matrix @ ahead)))
        growth = np.minimum(updated / lines, 2)
        agreement = np.sum((updated - ahead) * (growth - 1))
        lines, ahead = updated, updated * (1 + (np.maximum(growth, 0.5) - 1) * age / (age + 3))
        age = age + 1 if agreement >= 0 else 0
    return lines


def deviance(counts, expected):
    return 2 * np.sum(expected - counts + xlogy(counts, counts) - xlogy(counts, expected), axis=-1)


def rising_widths(channels, first=8.0, last=39.0):
    return np.sqrt(np.linspace(first**2, last**2, channels))


def noisy_lines(fwhm, seed=0, level=20.0):
    """A doublet and a lone line on a flat continuum."""
    size = len(fwhm)
    positions = np.array([0.3 * size, 0.3 * size + fwhm[int(0.3 * size)] * 2 / 3, 0.7 * size])
    expected = level + gaussians(size, positions, fwhm[positions.astype(int)]) @ [5e4, 5e4, 2e4]
    return np.random.default_rng(seed).poisson(expected).astype(float)
