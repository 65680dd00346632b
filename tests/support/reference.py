"""The speckle filter as docs/method.md states it, in plain float64. It shares no code with the product."""

import numpy as np
from scipy import linalg, ndimage

DIFFUSIVITIES = {
    "rational": lambda q: 1 / (1 + q),
    "coherence": lambda q: 1 / (1 + q**2),
    "exponential": lambda q: np.exp(-q),
    "weickert": lambda q: 1 - np.exp(-3.31488 / np.maximum(q, 1e-50) ** 4),
}


def _solve_rows(u, g, step):
    """All rows as one banded system, with no link from one row to the next."""
    links = np.zeros(u.shape)
    links[:, :-1] = 2 * step * (g[:, :-1] + g[:, 1:]) / 2
    after = links.ravel()
    before = np.roll(after, 1)
    return linalg.solve_banded((1, 1), [-before, 1 + before + after, -after], u.ravel()).reshape(u.shape)


def diffuse(u, iterations=4, step=1.5, threshold=4, window=5, diffusivity="rational", smoothing="box"):
    for _ in range(iterations):
        if smoothing == "box":
            v = ndimage.uniform_filter(u, window, mode="reflect")
        else:
            v = ndimage.gaussian_filter(u, window / 4, radius=window // 2, mode="reflect")
        v = np.pad(v, 1, mode="symmetric")
        dx, dy = np.rint(v[1:-1, 2:] - v[1:-1, :-2]), np.rint(v[2:, 1:-1] - v[:-2, 1:-1])
        g = DIFFUSIVITIES[diffusivity]((dx**2 + dy**2) / 4 / threshold**2)
        u = (_solve_rows(u, g, step) + _solve_rows(u.T, g.T, step).T) / 2
    return u


def reference(frame, value_range=None, blend=0.0, **settings):
    """`classic` with changes, for a grey or RGB frame. Integers come back rounded, floats as float64."""
    if value_range is None:
        value_range = (0, 255) if frame.dtype == np.uint8 else (frame.min(), frame.max())
    low, high = map(float, value_range)
    pixels = frame.astype(np.float64)
    if low == high:
        return frame
    luma = pixels @ [0.299, 0.587, 0.114] if frame.ndim == 3 else pixels
    filtered = diffuse((luma - low) * 255 / (high - low), **settings) * (high - low) / 255 + low
    change = (1 - blend) * (filtered - luma)
    if frame.ndim == 3:
        change = np.clip(change, low - pixels.min(axis=2), high - pixels.max(axis=2))[..., None]
    return pixels + change if frame.dtype.kind == "f" else np.rint(pixels + change).astype(frame.dtype)


def assert_same_pixels(actual, expected):
    """Within one grey level, and 99.9% exactly. A small frame is allowed one pixel."""
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    error = np.abs(actual.astype(np.int64) - expected).reshape(*actual.shape[:2], -1).max(axis=2)
    assert error.max() <= 1
    assert np.count_nonzero(error) <= max(1, error.size // 1000)
