"""Checking the voxels that a user gives as seeds."""

import numpy as np
from numpy.typing import ArrayLike

from echolume.errors import InputError

Voxel = tuple[int, ...]  # An index into a volume's data: (k, j, i).


def seed_text(voxel: Voxel) -> str:
    """As users give it: I,J,K."""
    return ",".join(map(str, voxel[::-1]))


def checked_seeds(seeds: ArrayLike, data: np.ndarray, forbidden: np.ndarray | None = None) -> list[Voxel]:
    """Turn one (I, J, K), or several, into indices. A fraction goes to the nearest voxel."""
    problem = InputError(f"a seed is three numbers, I, J and K, not {seeds!r}")
    try:
        points = np.atleast_2d(np.asarray(seeds, float))
    except (TypeError, ValueError, OverflowError):
        raise problem from None
    if points.ndim != 2 or points.shape[1] != 3 or not points.size or not np.isfinite(points).all():
        raise problem
    voxels = [tuple(int(at) for at in np.floor(point[::-1] + 0.5)) for point in points]
    for voxel in voxels:
        seed = f"the seed {seed_text(voxel)}"
        if not all(0 <= at < size for at, size in zip(voxel, data.shape, strict=True)):
            last = seed_text(tuple(size - 1 for size in data.shape))
            raise InputError(f"{seed} is outside the volume, whose I,J,K run from 0,0,0 to {last}")
        if not np.isfinite(data[voxel]):
            raise InputError(f"{seed} is on a voxel that has no value (NaN or infinite)")
        if forbidden is not None and forbidden[voxel]:
            raise InputError(f"{seed} is in another segment")
    return voxels
