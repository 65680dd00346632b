"""Named segments of a volume, as one label map on its grid."""

import re
from dataclasses import dataclass

import numpy as np

from echolume.errors import InputError
from echolume.formats.volume import Box, VolumeHeader

MAX_SEGMENTS = 255
COLOURS = ("#e6b45a", "#4fb3d9", "#72c98a", "#f08a8e", "#b392f0", "#f0e36a", "#5fd4c4", "#e58ad4")
_COLOUR = re.compile(r"#[0-9a-fA-F]{6}")


@dataclass(frozen=True)
class Segment:
    """One structure. `label` is its value in the label map, from 1. `colour` is such as "#e6b45a"."""

    label: int
    name: str
    colour: str

    @property
    def is_valid(self) -> bool:
        has_label = isinstance(self.label, int | np.integer) and 1 <= self.label <= MAX_SEGMENTS
        return has_label and isinstance(self.name, str) and bool(_COLOUR.fullmatch(str(self.colour)))


@dataclass(frozen=True, eq=False)
class Segmentation:
    """`labels[k, j, i]` is 0, or the label of the segment that holds that voxel. It is uint8, on the host.

    `header` is the source volume's, and so gives the grid. `notices` are sentences for the user, such as that
    a surface leaked.
    """

    labels: np.ndarray
    segments: tuple[Segment, ...]
    header: VolumeHeader
    notices: tuple[str, ...] = ()

    def segment(self, label: int) -> Segment:
        for segment in self.segments:
            if segment.label == label:
                return segment
        raise InputError(f"there is no segment with the label {label!r}")

    def boxes(self) -> dict[int, Box]:
        """Return the bounding box of each label that has voxels."""
        from scipy import ndimage

        outer = bounding_box(self.labels)
        if outer is None:
            return {}
        found = enumerate(ndimage.find_objects(self.labels[outer]), 1)
        return {label: _within(outer, inner) for label, inner in found if inner}


def default_segment(label: int, name: str = "") -> Segment:
    return Segment(label, name or f"Segment {label}", COLOURS[(label - 1) % len(COLOURS)])


def check_segmentation(segmentation: Segmentation) -> None:
    if not isinstance(segmentation, Segmentation):
        raise InputError(f"a Segmentation is needed, not {type(segmentation).__name__}")
    labels = segmentation.labels
    shape = tuple(segmentation.header.shape)
    if not isinstance(labels, np.ndarray) or labels.dtype != np.uint8 or labels.shape != shape:
        raise InputError(f"the labels must be a uint8 array of the volume's shape, {shape}")
    segments = segmentation.segments
    if not all(one.is_valid for one in segments) or len({one.label for one in segments}) < len(segments):
        raise InputError(
            f"each segment needs its own label from 1 to {MAX_SEGMENTS}, a name, and a colour such as #e6b45a"
        )


def bounding_box(mask: np.ndarray) -> Box | None:
    """Return the smallest box around the voxels that are not zero, or None if there are none."""
    rows = mask.max(axis=2, initial=0) != 0
    if not rows.any():
        return None
    k = _span(rows.any(axis=1))
    j = _span(rows.any(axis=0))
    return k, j, _span(mask[k, j].max(axis=(0, 1)))


def _span(occupied: np.ndarray) -> slice:
    places = np.flatnonzero(occupied)
    return slice(int(places[0]), int(places[-1]) + 1)


def _within(outer: Box, inner: Box) -> Box:
    k, j, i = (slice(a.start + b.start, a.start + b.stop) for a, b in zip(outer, inner, strict=True))
    return k, j, i
