"""Placing a mask on its volume's grid, where that takes no resampling."""

import itertools
from dataclasses import replace

import numpy as np

from echolume.errors import InputError
from echolume.formats.file_errors import counted
from echolume.formats.segmentation import Segmentation
from echolume.formats.volume import VolumeHeader

_TOLERANCE = 0.05  # Voxels. Headers round their numbers.
_BY_INDEX = "The mask and the volume do not both state their position, so they are matched voxel by voxel."


def on_grid(mask: Segmentation, header: VolumeHeader) -> Segmentation:
    """Return the segments on a volume's grid. Theirs may differ from it by axis order, flips and a crop."""
    own = mask.header
    same_shape = tuple(own.shape) == tuple(header.shape)
    mapping = _whole_mapping(own, header)
    if same_shape and mapping is not None and np.array_equal(mapping, np.eye(3, 4)):
        return replace(mask, header=header)
    if same_shape and _has_no_position(own, header):
        return replace(mask, header=header, notices=(*mask.notices, _BY_INDEX))
    if mapping is None or own.calibrated != header.calibrated:
        raise InputError(
            f"its grid ({_describe(own)}) is not the volume's ({_describe(header)}), or lies elsewhere; "
            "open the volume that it was made on, or resample it to this one"
        )
    labels = _placed(mask.labels, mapping, header.shape)
    total = np.count_nonzero(mask.labels)
    outside = int(total - np.count_nonzero(labels))
    if outside and outside == total:
        raise InputError("its segments lie wholly outside the volume; open the volume that it was made on")
    notices = [f"Left out, as outside the volume: {counted(outside, 'voxel')}."] if outside else []
    return Segmentation(labels, mask.segments, header, (*mask.notices, *notices))


def _has_no_position(one: VolumeHeader, other: VolumeHeader) -> bool:
    """Whether either has no geometry at all, or only the voxel size that the other has."""
    if not (one.calibrated and other.calibrated):
        return True
    only_spacing = any(not each.oriented and not each.affine[:3, 3].any() for each in (one, other))
    return only_spacing and np.allclose(one.spacing, other.spacing, rtol=1e-3, atol=0)


def _whole_mapping(own: VolumeHeader, header: VolumeHeader) -> np.ndarray | None:
    """Return the matrix from the mask's (k, j, i, 1) to the volume's (k, j, i), if voxels fall on voxels."""
    exact = np.linalg.solve(header.affine, own.affine)[np.ix_([2, 1, 0], [2, 1, 0, 3])]
    whole = np.rint(exact)
    corners = np.array(list(itertools.product(*((0, size) for size in own.shape), [1])))
    turn = whole[:, :3]
    fits = np.array_equal(turn @ turn.T, np.eye(3)) and np.abs(corners @ (exact - whole).T).max() < _TOLERANCE
    return whole if fits else None


def _placed(labels: np.ndarray, mapping: np.ndarray, shape: tuple[int, int, int]) -> np.ndarray:
    axes = np.abs(mapping[:, :3]).argmax(axis=1)
    turned = labels.transpose(axes)
    source = []
    target = []
    for axis, size in enumerate(turned.shape):
        start = int(mapping[axis, 3])
        if mapping[axis, axes[axis]] < 0:
            turned = np.flip(turned, axis)
            start -= size - 1
        first = max(start, 0)
        stop = max(min(start + size, shape[axis]), first)
        source.append(slice(first - start, stop - start))
        target.append(slice(first, stop))
    placed = np.zeros(shape, np.uint8)
    placed[tuple(target)] = turned[tuple(source)]
    return placed


def _describe(header: VolumeHeader) -> str:
    size = " × ".join(map(str, header.shape[::-1]))
    spacing = " × ".join(f"{step:.4g}" for step in header.spacing[::-1])
    return f"{size} voxels of {spacing} mm" if header.calibrated else f"{size} voxels of no stated size"
