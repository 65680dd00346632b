"""Packing a volume as a 16-bit texture, without leaving the GPU."""

import cupy
import numpy as np

from echolume.gpu.launch import PIXEL_BLOCK, grid_over, load_kernel

_READABLE = ("uint8", "uint16", "int16", "float32", "float64")
_BRICKS_PER_BLOCK = 8


def pack_voxels(
    values: cupy.ndarray, factors: tuple[int, int, int], zero: float, scale: float, brick: int
) -> tuple[cupy.ndarray, cupy.ndarray]:
    """See `echolume.contract.volume`. It runs on the current stream."""
    with values.device:
        if values.dtype.name not in _READABLE:
            values = values.astype(np.float64)
        shape = tuple(-(-length // factor) for length, factor in zip(values.shape, factors, strict=True))
        bricks = tuple(-(-length // brick) for length in shape)
        codes = cupy.empty(shape, np.uint16)
        ranges = cupy.empty((*bricks, 2), np.uint16)
        types = {"REAL": np.dtype(np.float64), "PIXEL": values.dtype}
        strides = np.array(values.strides, np.int64) // np.int64(values.itemsize)
        sizes = np.array([*values.shape, *factors], np.int32)
        load_kernel("voxels", "encode_voxels", **types)(
            (*grid_over(shape[2], shape[1]), shape[0]),
            PIXEL_BLOCK,
            (values, *strides, *sizes, np.float64(zero), np.float64(scale), codes),
        )
        load_kernel("voxels", "find_ranges", **types)(
            (-(-bricks[2] // _BRICKS_PER_BLOCK), bricks[1], bricks[0]),
            (32, _BRICKS_PER_BLOCK),
            (codes, *np.array([*shape, brick], np.int32), ranges),
        )
        cupy.cuda.get_current_stream().synchronize()
    return codes, ranges
