"""Masks of known shapes, and segmentations made of them."""

import numpy as np

from echolume.formats.segmentation import Segment, Segmentation, default_segment
from echolume.formats.volume import Volume

SHEARED = np.array([[0, -0.6, 0.9, 31.5], [0.5, 0, 0, -12.25], [0, 0.48, 0.3, 104], [0, 0, 0, 1]])
NAMED = (
    Segment(1, "Knot é 超声", "#e6b45a"),
    Segment(7, r"a\n := b", "#0080ff"),
    Segment(3, "Empty", "#ffffff"),
)


def segmented(labels, **grid):
    volume = Volume.from_array(np.asarray(labels, np.uint8), **grid)
    segments = tuple(default_segment(label) for label in range(1, max(volume.data.max(), 1) + 1))
    return Segmentation(volume.data, segments, volume.header)


def ball(radius, spacing):
    """Its centre lies between voxels."""
    counts = [int(radius / step) + 2 for step in spacing]
    axes = [(np.arange(-n, n + 1) + 0.27) * step for n, step in zip(counts, spacing, strict=True)]
    return sum(axis**2 for axis in np.meshgrid(*axes, indexing="ij", sparse=True)) <= radius**2


def two_blocks(header):
    """Two unlike blocks and an empty segment, on a grid of at least 9 × 11 × 13."""
    labels = np.zeros(header.shape, np.uint8)
    labels[1:4, 2:7, 3:10] = 1
    labels[5:8, 6:10, 1:3] = 7
    labels[1, 2, 3] = 0
    return Segmentation(labels, NAMED, header)
