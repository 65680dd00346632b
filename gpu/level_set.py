"""Moving a level set on the GPU, block by block. See `echolume.contract.level_set`."""

import math

import cupy
import numpy as np

from echolume.array_types import FloatArray, IntArray
from echolume.contract.level_set import BLOCK, SUM_COUNT, Field, Motion
from echolume.gpu.launch import load_kernel

_BLUR_THREADS = 256


def _kernel(name: str) -> cupy.RawKernel:
    return load_kernel("level_set", name, REAL=np.dtype(np.float64))


def blur(values: cupy.ndarray, weights: FloatArray, axis: int) -> cupy.ndarray:
    result = cupy.empty_like(values)
    length = values.shape[axis]
    sources = np.pad(np.arange(length, dtype=np.int64), len(weights) // 2, "symmetric")
    line = np.int64(values.size), np.int32(length), np.int64(math.prod(values.shape[axis + 1 :]))
    taps = cupy.asarray(weights), np.int32(len(weights)), cupy.asarray(sources)
    _kernel("blur_axis")(
        (-(-values.size // _BLUR_THREADS),), (_BLUR_THREADS,), (values, *line, *taps, result)
    )
    return result


def move(field: Field, blocks: IntArray, motion: Motion, pairs: int) -> None:
    step = _kernel("step_surface")
    rest = field.blurred, field.passable, *_layout(field, blocks, motion)
    for _ in range(pairs):
        step((len(blocks),), (BLOCK**3,), (field.distance, field.spare, *rest))
        step((len(blocks),), (BLOCK**3,), (field.spare, field.distance, *rest))


def measure(field: Field, blocks: IntArray, motion: Motion) -> FloatArray:
    sums = cupy.empty((len(blocks), SUM_COUNT), np.float64)
    arrays = field.distance, field.spare, field.values, field.blurred
    _kernel("measure_surface")((len(blocks),), (BLOCK**3,), (*arrays, *_layout(field, blocks, motion), sums))
    return sums.get()


def _layout(field: Field, blocks: IntArray, motion: Motion) -> tuple[object, ...]:
    return *np.array(field.distance.shape, np.int32), cupy.asarray(blocks), cupy.asarray(motion.numbers())
