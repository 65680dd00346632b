"""The speckle filter as docs/reference/method.md states it, in float64, with none of the product's code."""

import numpy as np
from scipy import linalg, ndimage

DIFFUSIVITIES = {
    "rational": lambda q: 1 / (1 + q),
    "squared": lambda q: (1 + q) ** -2,
    "coherence": lambda q: 1 / (1 + q**2),
    "exponential": lambda q: np.exp(-q),
    "weickert": lambda q: 1 - np.exp(-3.31488 / np.maximum(q, 1e-50) ** 4),
}


def _solve_rows(u, g, step, tissue):
    """All rows as one banded system, with no link from one row to the next."""
    links = np.zeros(u.shape)
    links[:, :-1] = 2 * step * (g[:, :-1] + g[:, 1:]) / 2 * (tissue[:, :-1] & tissue[:, 1:])
    after = links.ravel()
    before = np.roll(after, 1)
    return linalg.solve_banded((1, 1), [-before, 1 + before + after, -after], u.ravel()).reshape(u.shape)


def _average(u, widths, smoothing):
    for axis, width in enumerate(np.clip(widths, 1, 31)):
        reach = int(np.ceil(width / 2))
        offsets = np.arange(-reach, reach + 1)
        # Each pixel counts as far as the window overlaps it.
        taps = (np.minimum(offsets + 0.5, width / 2) - np.maximum(offsets - 0.5, -width / 2)).clip(0)
        if smoothing == "gaussian":
            taps *= np.exp(-8 * (offsets / width) ** 2)
        padded = np.pad(u, [(reach * (axis == other),) * 2 for other in range(2)], mode="symmetric")
        u = ndimage.correlate1d(padded, taps / taps.sum(), axis).take(reach + np.arange(u.shape[axis]), axis)
    return u


def _filled(u, guide, tissue, amount, cell):
    lift = (guide - u).clip(0) * tissue
    weights = []
    for size, side in zip(u.shape, cell, strict=True):
        owners = np.arange(size) // side == np.arange(-(-size // side))[:, None]
        centres = (np.arange(len(owners)) + 0.5) * side - 0.5
        shares = np.array([np.interp(np.arange(size), centres, one) for one in np.eye(len(owners))])
        weights.append(shares.T @ owners)
    total, count = (weights[0] @ plane @ weights[1].T for plane in (lift, tissue))
    return np.where(tissue, np.maximum(u + amount * (lift - total / count.clip(1e-9)), u.clip(None, 0)), u)


def diffuse(
    u,
    iterations=4,
    step=1.5,
    threshold=4,
    window=5,
    diffusivity="rational",
    smoothing="box",
    conductance="shared",
    mask=None,
    grain=((2, 2), 16),
    fill=0,
):
    tissue = np.ones(u.shape, bool) if mask is None else mask
    zoom, fade = np.divide(grain[0], 2), 16 / grain[1]
    if fill:
        guide = diffuse(
            u, 3, step, threshold, window, diffusivity, smoothing, conductance, mask, (grain[0], 4 * grain[1])
        )
        u = _filled(u, guide, tissue, fill, np.rint(32 * zoom).astype(int))
    cross = 0.15 if conductance == "per-axis" else 1
    share = np.maximum(_average(tissue.astype(float), window * zoom, smoothing), 1e-6)
    for _ in range(iterations):
        v = np.pad(_average(u * tissue, window * zoom, smoothing) / share, 1, mode="symmetric")
        dy = np.rint(fade * zoom[0] * (v[2:, 1:-1] - v[:-2, 1:-1])).clip(-255, 255)
        dx = np.rint(fade * zoom[1] * (v[1:-1, 2:] - v[1:-1, :-2])).clip(-255, 255)
        g_y, g_x = (
            DIFFUSIVITIES[diffusivity]((along**2 + cross * across**2) / 4 / threshold**2)
            for along, across in ((dy, dx), (dx, dy))
        )
        step_y, step_x = step * zoom**2
        u = (_solve_rows(u, g_x, step_x, tissue) + _solve_rows(u.T, g_y.T, step_y, tissue.T).T) / 2
    return u


def persist(frames, weight, blend=0.0, limit=32, reach=2):
    """`classic` with persistence, for float frames from 0 to 255."""
    guides = np.array([diffuse(frame) for frame in frames])
    pictures = guides + blend * (frames - guides)
    cross = np.zeros((2 * reach + 1,) * 2, bool)
    cross[reach, ::reach] = cross[::reach, reach] = True
    results = []
    for now in range(len(frames)):
        then = range(max(now - 3, 0), now + 1)
        motion = [
            ndimage.maximum_filter(abs(guides[now] - guides[t]), footprint=cross, mode="nearest")
            for t in then
        ]
        weights = [
            weight ** (now - t) * (1 - (m / limit) ** 2).clip(0) ** 2
            for t, m in zip(then, motion, strict=True)
        ]
        results.append(np.average(pictures[then], 0, np.array(weights)))
    return np.array(results)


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
