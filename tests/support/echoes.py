"""Simulated lines, and a float64 reference for their picture."""

import numpy as np
from scipy import ndimage, signal

GEOMETRIES = {
    "linear": {"depth": 40, "width": 32},
    "convex": {"depth": 40, "radius": 20, "angle": 70},
    "sector": {"depth": 40, "angle": 80},
}
CYCLES = 0.12  # A sample.


def speckle(frames=1, lines=48, samples=800, seed=0):
    """Band-limited RF, as (frames, lines, samples)."""
    noise = np.random.default_rng(seed).normal(size=(frames, lines, samples))
    lags = np.arange(-40, 41)
    pulse = np.exp(-((lags / 9) ** 2)) * np.cos(2 * np.pi * CYCLES * lags)
    return 300 * ndimage.gaussian_filter1d(ndimage.convolve1d(noise, pulse, mode="wrap"), 0.7, axis=1)


def sample_positions(geometry, lines, samples):
    """The x and z of every sample, in mm from the middle of the probe's face."""
    along = np.linspace(geometry.get("start_depth", 0), geometry["depth"], samples, endpoint=False)
    if "width" in geometry:
        across = (np.arange(lines) - (lines - 1) / 2) * geometry["width"] / lines
        return np.meshgrid(across, along, indexing="ij")
    radius = geometry.get("radius", 0)
    angles = np.radians(np.linspace(-0.5, 0.5, lines) * geometry["angle"] + geometry.get("tilt", 0))[:, None]
    return (radius + along) * np.sin(angles), (radius + along) * np.cos(angles) - radius


def point_targets(geometry, points, lines=160, samples=1200):
    """RF of round targets at these (x, z)."""
    x, z = sample_positions(geometry, lines, samples)
    envelope = sum(np.exp(-((x - across) ** 2 + (z - down) ** 2) / 0.5**2) for across, down in points)
    return 1000 * envelope * np.cos(2 * np.pi * CYCLES * np.arange(samples))


def targets_in(picture):
    """The (column, row) of each bright spot, from the top down."""
    labels, count = ndimage.label(picture > 128)
    weights = np.maximum(picture - 128.0, 0)
    return np.array(sorted(ndimage.center_of_mass(weights, labels, range(1, count + 1))))[:, ::-1]


def reference_picture(rf, geometry, grid, white, dynamic_range=60, gain=lambda depths: 0):
    """Hilbert transform, decibels and bilinear sampling, without averaging. NaN outside the lines."""
    lines, samples = rf.shape
    step = geometry["depth"] / samples
    decibels = 20 * np.log10(abs(signal.hilbert(rf)) / white) + gain(np.arange(samples) * step)
    greys = np.clip(255 * (1 + decibels / dynamic_range), 0, 255)
    z, x = np.indices(grid.shape) * np.reshape(grid.spacing, (2, 1, 1)) + np.reshape(grid.origin, (2, 1, 1))
    if "width" in geometry:
        places = (x / geometry["width"] * lines + (lines - 1) / 2, z / step)
    else:
        radius = geometry.get("radius", 0)
        share = np.degrees(np.arctan2(x, z + radius)) / geometry["angle"] + 0.5
        places = (share * (lines - 1), (np.hypot(x, z + radius) - radius) / step)
    picture = ndimage.map_coordinates(greys, places, order=1, cval=np.nan)
    return picture, places[1]
