"""The crop box in voxels, and a volume and its segments cut down to it."""

from dataclasses import replace

import numpy as np

from echolume.formats.segmentation import Segmentation
from echolume.formats.volume import Box, Volume, VolumeHeader
from echolume.volume_view.unit_space import Crop


def crop_box(crop: Crop, shape: tuple[int, ...]) -> Box:
    """Return the voxels that a crop keeps, which are at least one along each axis."""
    parts = []
    for (low, high), side in zip(crop[::-1], shape, strict=True):
        start = min(round(low * side), side - 1)
        parts.append(slice(start, max(round(high * side), start + 1)))
    return parts[0], parts[1], parts[2]


def cropped(volume: Volume, box: Box) -> Volume:
    """Return a copy of a part of the volume. Every voxel keeps its place in the world."""
    data = volume.data[box].copy()
    affine = volume.affine.copy()
    affine[:, 3] = volume.affine @ (*(part.start for part in box[::-1]), 1)
    header = replace(
        volume.header, shape=data.shape, affine=affine, choices=(), index=0, notices=(), path=None
    )
    raw = None if volume.raw is None else volume.raw[box].copy()
    return replace(volume, data=data, header=header, raw=raw)


def cropped_segments(segmentation: Segmentation, box: Box, header: VolumeHeader) -> Segmentation:
    return replace(segmentation, labels=segmentation.labels[box].copy(), header=header)


def pasted_segments(
    edited: Segmentation, box: Box, header: VolumeHeader, before: Segmentation | None
) -> Segmentation:
    """Return a cropped volume's segments on the whole one, with the parts of `before` that were cut off."""
    labels = np.zeros(header.shape, np.uint8)
    if before is not None:
        remaining = np.zeros(256, np.uint8)
        for segment in edited.segments:
            remaining[segment.label] = segment.label
        labels = remaining[before.labels]
    labels[box] = edited.labels
    return replace(edited, labels=labels, header=header)
