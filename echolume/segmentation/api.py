"""Segmenting a structure from a seed in one call."""

import warnings
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from echolume.backends import cuda_has_started, get_backend
from echolume.errors import InputError
from echolume.formats.segmentation import Segmentation, default_segment
from echolume.formats.volume import Volume
from echolume.gpu_memory_errors import explains_full_gpu, with_cpu_fallback
from echolume.segmentation import threshold as islands
from echolume.segmentation.growth import Growth
from echolume.segmentation.seeds import checked_seeds, seed_text
from echolume.segmentation.settings import LevelSetSettings

_LEAST_GPU_VOXELS = 1 << 24  # In a smaller volume, the CPU has finished before CuPy has loaded.


@explains_full_gpu
def segment(
    volume: Volume | ArrayLike,
    seed: ArrayLike,
    *,
    spacing: Sequence[float] | None = None,
    threshold: tuple[float | None, float | None] | None = None,
    smoothness: float = LevelSetSettings.smoothness,
    tolerance: float = LevelSetSettings.tolerance,
    max_volume: float | None = None,
    name: str = "",
    backend: str = "auto",
    progress: Callable[[float], object] | None = None,
) -> Segmentation:
    """Grow a surface from a seed to the edge of a structure that is darker or brighter than its surroundings.

    Parameters
    ----------
    volume : a `Volume`, or a 3D NumPy or CuPy array
        It is not changed. NaN voxels belong to no segment.
    seed : (I, J, K), or several of them
        As in `Volume.affine`, so the seed's value is `data[K, J, I]`. Several seeds make one segment.
    spacing : three floats, optional
        For an array: the voxel's size in mm along its axes, (k, j, i).
    threshold : (low, high), optional
        Take the seed's island of the values in this range, and grow no surface. None is an open end.
    smoothness : float
        The weight of curvature, as a multiple of what the noise calls for.
    tolerance : float
        Where the edge lies between the structure's level (0) and that of its surroundings (1).
    max_volume : float, optional
        The mL at which a surface has leaked, and stops. By default, half of the volume.
    name : str
        The segment's name.
    backend : {"auto", "cpu", "cuda"}
    progress : callable, optional
        Called after each round with the mL held. An exception from it stops the work.

    Returns
    -------
    Segmentation
        Its `labels` are 1 in the segment. If the surface leaked, found no edge, collapsed or did not settle,
        its `notices` say so, and each is also a warning.

    Examples
    --------
    >>> data = np.zeros((20, 20, 20))
    >>> data[5:15, 5:15, 4:10] = 1
    >>> int(segment(data, (7, 10, 10)).labels.sum())
    600
    """
    settings = LevelSetSettings(smoothness=smoothness, tolerance=tolerance, max_volume=max_volume)
    source = _as_volume(volume, spacing)
    if threshold is None:
        result = grow_segment(source, seed, settings, name, backend, progress)
    else:
        get_backend(backend, prefer_gpu=False)
        result = threshold_segment(source, seed, threshold, settings, name)
    for notice in result.notices:
        warnings.warn(notice, stacklevel=3)
    return result


def grow_segment(
    volume: Volume,
    seeds: ArrayLike,
    settings: LevelSetSettings,
    name: str,
    backend: str,
    progress: Callable[[float], object] | None,
) -> Segmentation:
    """`segment` by a level set, without its warnings."""

    def grow(device: str) -> Growth:
        prefer_gpu = cuda_has_started() or volume.data.size >= _LEAST_GPU_VOXELS
        growth = Growth(volume, seeds, settings, get_backend(device, prefer_gpu=prefer_gpu))
        while growth.advance():
            if progress is not None:
                progress(growth.millilitres)
        return growth

    notices: list[str] = []
    growth = with_cpu_fallback(grow, backend, notices.append)
    patch = growth.patch()
    labels = np.zeros(volume.shape, np.uint8)
    labels[patch.box] = patch.mask
    return Segmentation(labels, (default_segment(1, name),), volume.header, (*notices, *growth.notices))


def threshold_segment(
    volume: Volume,
    seeds: ArrayLike,
    ends: tuple[float | None, float | None],
    settings: LevelSetSettings,
    name: str,
) -> Segmentation:
    """`segment` by a threshold."""
    if settings != LevelSetSettings():
        raise InputError(
            "smoothness, tolerance and the largest volume apply to a surface, not to a threshold"
        )
    try:
        low, high = (None if end is None else float(end) for end in ends)
    except (TypeError, ValueError):
        raise InputError(f"a threshold is two numbers, the lower first, not {ends!r}") from None
    voxels = checked_seeds(seeds, volume.data)
    within = islands.threshold(volume, low, high)
    mask = np.zeros(volume.shape, bool)
    for voxel in voxels:
        if not within[voxel]:
            value = float(volume.data[voxel])
            raise InputError(
                f"the seed {seed_text(voxel)} has the value {value:g}, which is outside the threshold"
            )
        if not mask[voxel]:
            mask |= islands.island_at(within, voxel)
    return Segmentation(mask.view(np.uint8), (default_segment(1, name),), volume.header)


def _as_volume(volume: Volume | ArrayLike, spacing: Sequence[float] | None) -> Volume:
    if isinstance(volume, Volume):
        if spacing is not None:
            raise InputError("a Volume has its own spacing; give `spacing` only with an array")
        return volume
    if isinstance(volume, np.ma.MaskedArray):
        volume = np.ma.filled(volume.astype(np.float32), np.nan)
    return Volume.from_array(volume, spacing=spacing)
