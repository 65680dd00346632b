"""A volume's B-spline coefficients, curvature and gaps. See `echolume.contract.volume`."""

from collections.abc import Sequence

import cupy
import numpy as np

from echolume.array_types import Array, FloatArray
from echolume.contract.volume import SplineBlock, SweepEnds, Update
from echolume.gpu.launch import grid_over, load_kernel

_WARP = _CHUNK = 32
_TILE, _THREADS = (32, 16), 128  # As in curvature.cu.
_BLOCKS_WANTED = 512
_GROW_THREADS = 256


def prepare_pivots(pivots: np.ndarray) -> cupy.ndarray:
    """Upload the pivots, padded because the kernels read up to two chunks past the end."""
    return cupy.asarray(np.pad(pivots, (0, 2 * _CHUNK), constant_values=-1))


def solve_rows(
    values: Array, block: SplineBlock, pivots: Array, scale: float, offset: float, ends: SweepEnds
) -> None:
    depth, rows, columns = values.shape
    real = values.dtype.type
    address, (plane_stride, row_stride) = _located(block)
    sizes = (np.int64(depth * rows), np.int32(rows), plane_stride, row_stride, np.int32(columns))
    arguments = (values, address, *sizes, real(scale), real(offset), pivots, *ends)
    _launch("solve_rows", values.dtype, depth * rows, arguments)


def solve_across(block: SplineBlock, axis: int, pivots: Array, ends: SweepEnds) -> None:
    address, strides = _located(block)
    shape = block.shape
    lines = shape[1 - axis] * shape[2]
    sizes = (np.int64(lines), np.int32(shape[2]), strides[1 - axis], strides[axis], np.int32(shape[axis]))
    _launch("solve_across", block.storage.dtype, lines, (address, *sizes, pivots, *ends))


def _located(block: SplineBlock) -> tuple[np.uintp, list[np.int64]]:
    """The address of the block's corner, and the elements from plane to plane and from row to row."""
    storage: cupy.ndarray = block.storage
    offset = sum(index * stride for index, stride in zip(block.corner, storage.strides, strict=True))
    strides = [np.int64(stride // storage.itemsize) for stride in storage.strides[:2]]
    return np.uintp(storage.data.ptr + offset), strides


def _launch(name: str, real: np.dtype, lines: int, arguments: tuple[object, ...]) -> None:
    arguments = tuple(np.uintp(0) if argument is None else argument for argument in arguments)
    load_kernel("spline", name, REAL=real)((-(-lines // _WARP),), (_WARP,), arguments)


def add_curvature(block: SplineBlock, stencil: FloatArray, updates: Sequence[Update]) -> None:
    storage, extent, corner, shape = block
    real = storage.dtype
    kernel = load_kernel("curvature", "add_curvature", REAL=real, UPDATES=len(updates))
    across, down = grid_over(shape[2], shape[1], _TILE)
    # A block reads four planes more than it writes, so it takes as many as leave the GPU enough blocks.
    planes = min(max(across * down * shape[0] // _BLOCKS_WANTED, 8), 64)
    arguments = [storage, np.int64(storage.shape[1] * storage.shape[2])]
    arguments += [_struct(np.array(triple[::-1], np.int32)) for triple in (extent, corner, shape)]
    arguments += [np.int32(planes), _struct(stencil)]
    for target, base, weight in (updates[0], updates[-1]):
        arguments += [target, base, real.type(weight)]
    kernel((across * down * -(-shape[0] // planes),), (_THREADS,), tuple(arguments))


def _struct(fields: np.ndarray) -> np.ndarray:
    """CuPy passes a host array of one element by value."""
    return fields.view(f"V{fields.nbytes}")


def grow(source: cupy.ndarray, target: cupy.ndarray) -> None:
    kernel = load_kernel("gaps", "grow", REAL=source.dtype)
    kernel(
        (-(-source.size // _GROW_THREADS),), (_GROW_THREADS,), (source, target, *map(np.int64, source.shape))
    )
