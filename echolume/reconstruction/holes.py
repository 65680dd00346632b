"""Holes that are too wide for a patch to bridge. Arrays may be on the GPU."""

from typing import Any

import numpy as np

from echolume.backends import backend_of

_SWEEPS = 30


def anchor_holes(picture: Any, known: Any, reach: int) -> tuple[Any, Any]:
    """Give the pixels that have no known one within `reach` a smooth value, and count them as known."""
    xp, side = backend_of(picture).xp, 2 * reach + 1
    sums = xp.pad(known, ((reach + 1, reach),) * 2).cumsum(0, np.int32).cumsum(1, np.int32)
    deep = sums[side:, side:] + sums[:-side, :-side] == sums[side:, :-side] + sums[:-side, side:]
    return (
        (xp.where(deep, _membrane(picture, known), picture), known | deep) if deep.any() else (picture, known)
    )


def _membrane(picture: Any, known: Any) -> Any:
    """About the harmonic function through the known pixels, from coarse to fine. The others hold 0."""
    if known.all():
        return picture
    xp, (rows, columns) = backend_of(picture).xp, picture.shape
    sums, counts = (
        xp.pad(plane, ((0, rows % 2), (0, columns % 2)))
        .reshape(-(-rows // 2), 2, -1, 2)
        .sum((1, 3), np.float32)
        for plane in (picture, known)
    )
    coarse = _membrane(sums / xp.maximum(counts, 1), counts > 0)
    filled = xp.where(known, picture, coarse.repeat(2, 0).repeat(2, 1)[:rows, :columns])
    for _ in range(_SWEEPS):
        wide = xp.pad(filled, 1, mode="edge")
        filled = xp.where(
            known, picture, (filled + wide[:-2, 1:-1] + wide[2:, 1:-1] + wide[1:-1, :-2] + wide[1:-1, 2:]) / 5
        )
    return filled
