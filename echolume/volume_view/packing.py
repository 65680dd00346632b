"""Packing a volume into 16-bit arrays for a 3D texture."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from echolume.array_types import Array
from echolume.backends import Backend, backend_of, on_host
from echolume.volume_view.summary import VolumeSummary

BRICK = 8  # Voxels along a side of the boxes that a ray can skip.
MAX_TEXELS = 1 << 29  # A gibibyte. There are two textures while the original is compared.
_HEADROOM = 0.25  # Of the range, at each end: smoothing overshoots.


@dataclass(frozen=True, eq=False)
class PackedVolume:
    """Two uint16 arrays, both on the host or both on the GPU.

    Attributes
    ----------
    codes : the voxels. 0 is empty.
    ranges : (k, j, i, 2), the least and greatest code in and around each brick.
    coded_range : the values that the codes 0 and 65535 represent.
    factors : how many of the volume's voxels make one code, along (k, j, i).
    """

    codes: Array
    ranges: Array
    coded_range: tuple[float, float]
    factors: tuple[int, int, int]


class TextureRequest(NamedTuple):
    """What the 3D view can accept. A `max_side` of 0 means that nothing should be packed."""

    max_side: int = 0
    on_host: bool = False


class Packer:
    """Packs a volume, and its smoothed versions, all on the scale of its summary."""

    def __init__(self, summary: VolumeSummary, backend: Backend, max_side: int) -> None:
        low, high = summary.shown_range
        self._coded_range = low - _HEADROOM * (high - low), high + _HEADROOM * (high - low)
        self._on_device = backend.is_gpu
        shape = np.array(summary.header.shape)
        factors = -(-shape // max_side)
        cause = f"exceeds this graphics driver's limit of {max_side:,} voxels a side"
        while (reduced := -(-shape // factors)).prod() > MAX_TEXELS:
            factors[np.where(reduced > 1, factors * summary.header.spacing, np.inf).argmin()] += 1
            cause = "is too large for graphics memory"
        self._factors = tuple(factors.tolist())
        self.notice = ""
        if factors.max() > 1:
            self.notice = (
                f"The volume {cause}, so the 3D view shows it reduced to "
                f"{' × '.join(map(str, reduced[::-1]))}. Slices, smoothing and saving use every voxel."
            )

    def pack(self, values: Array) -> PackedVolume:
        """Pack an array on its own device. The result is complete, and shares no memory with `values`."""
        zero, full = self._coded_range
        kernels = backend_of(values).voxels()
        codes, ranges = kernels.pack_voxels(values, self._factors, zero, 65535 / (full - zero), BRICK)
        if not self._on_device:
            codes, ranges = on_host(codes), on_host(ranges)
        return PackedVolume(codes, ranges, self._coded_range, self._factors)

    def deliver_on_host(self) -> None:
        """Download all later results, because CUDA cannot write to the texture."""
        self._on_device = False
