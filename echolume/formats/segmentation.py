"""Named segments of a volume, as one label map on its grid."""

from dataclasses import dataclass

import numpy as np

from echolume.formats.volume import VolumeHeader

MAX_SEGMENTS = 255


@dataclass(frozen=True)
class Segment:
    """One structure. `label` is its value in the label map, from 1. `colour` is such as "#e6b45a"."""

    label: int
    name: str
    colour: str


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
