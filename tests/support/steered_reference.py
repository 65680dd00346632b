"""Steered diffusion as docs/reference/steered.md states it, in float64. It shares only the weights."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

NEIGHBOURS = [(0, 1), (1, 0), (1, 1), (1, -1)]


def _convolved(maps, layer):
    rows, columns, _ = maps.shape
    padded, weights = np.pad(maps, ((1, 1), (1, 1), (0, 0))), layer.weights.astype(float)
    return layer.bias + sum(
        padded[y : y + rows, x : x + columns] @ weights[y, x] for y, x in np.ndindex(3, 3)
    )


def _halving(size):
    """The matrix that halves an axis. Twice its transpose doubles one."""
    distance = np.abs(np.arange(size) - 2 * np.arange(size // 2)[:, None] - 0.5)
    return (2 - distance).clip(0) / 4


def _resampled(maps, down, across):
    return np.einsum("ay,bx,yxc->abc", down, across, maps, optimize=True)


def conductances(u, tissue, layers):
    """(rows, columns, set, direction)"""
    height, width = u.shape
    level = u.clip(0, 255)
    centred = level / 64 - 1.5
    features = np.stack([np.ones(u.shape), centred, centred**2 / 2, np.sqrt(level) / 4 - 2], -1)
    features = np.pad(features * tissue[..., None], ((0, -height % 16), (0, -width % 16), (0, 0)))
    maps, skipped = np.concatenate([features[y::2, x::2] for y, x in np.ndindex(2, 2)], -1), []
    for layer in layers:
        if layer.level > len(skipped):
            skipped.append(maps)
            maps = _resampled(maps, *map(_halving, maps.shape[:2]))
        elif layer.level < len(skipped):
            above = skipped.pop()
            maps = above + _resampled(maps, *(2 * _halving(size).T for size in above.shape[:2]))
        maps = _convolved(maps, layer)
        maps = maps if layer is layers[-1] else maps * (maps + 3).clip(0, 6) / 6
    outputs = np.zeros((*features.shape[:2], maps.shape[2] // 4))
    for (y, x), part in zip(np.ndindex(2, 2), np.split(maps, 4, -1), strict=True):
        outputs[y::2, x::2] = part
    power = (1 + outputs[:height, :width] / 16).clip(0.25, 16) ** 16
    return (power / (1 + power / 256)).reshape(height, width, -1, 4)


def system(conductance, tissue, down, across):
    """I − T along one direction, factorised."""
    number = np.arange(tissue.size).reshape(tissue.shape)
    y, x = np.nonzero(tissue)
    joined = np.pad(tissue, 1)[y + 1 + down, x + 1 + across]
    y, x = y[joined], x[joined]
    links = sparse.coo_array(
        (conductance[y, x], (number[y, x], number[y + down, x + across])), (tissue.size,) * 2
    )
    links = links + links.T
    return splu((sparse.diags_array(1 + links.sum(axis=1)) - links).tocsc())


def steer(u, network, mask=None, strength=1.0):
    tissue = np.ones(u.shape, bool) if mask is None else mask
    rows, columns = (np.flatnonzero(tissue.any(axis)) for axis in (1, 0))
    box = tuple(slice(at[0] // 16 * 16, (at[-1] // 16 + 1) * 16) for at in (rows, columns))
    result, part, tissue = u.astype(float), u[box].astype(float), tissue[box]
    for links in np.moveaxis(strength**2 * conductances(part, tissue, network.layers), 2, 0):
        for index, to in enumerate(NEIGHBOURS):
            part = system(links[..., index], tissue, *to).solve(part.ravel()).reshape(part.shape)
    result[box] = part
    return result


def sharpened(u, amount, reach, mask=None):
    tissue = np.ones(u.shape, bool) if mask is None else mask
    padded = np.pad(np.where(tissue, u, np.nan), reach, constant_values=np.nan)
    around = np.array([padded[y * reach :, x * reach :][: len(u), : u.shape[1]] for y, x in np.ndindex(3, 3)])
    around = np.where(np.isnan(around), u, around)
    average = np.average(around, 0, np.outer([1, 2, 1], [1, 2, 1]).ravel())
    return np.where(tissue, (u + amount * (u - average)).clip(around.min(0), around.max(0)), u)


def assert_close_pixels(actual, expected):
    """Within 2 levels on 99.9% of the pixels, and a quarter of a level on average."""
    assert actual.shape == expected.shape
    error = np.abs(actual.astype(float) - expected)
    assert np.count_nonzero(error > 2) <= error.size // 1000
    assert abs(np.mean(actual.astype(float) - expected)) < 0.25 + 1 / error.size
    assert np.median(error) <= 0.5
