"""Packing a volume as a 16-bit texture, with the range of each brick for skipping empty space."""

import numpy as np

from echolume.array_types import FloatArray, IntArray
from echolume.cpu.compile import kernel, read_only, threaded

_SLAB = 1 << 22  # Voxels converted at a time, where the type or the layout is not the kernel's.


@threaded
@kernel()
def _encode(
    row: int, values: FloatArray, factors: tuple[int, ...], zero: float, scale: float, codes: IntArray
) -> None:
    _, height, width = codes.shape
    along_k, along_j, along_i = factors
    k, j = row // height, row % height
    out = codes[k, j]
    if along_k * along_j * along_i == 1:
        line = values[k, j]
        for i in range(width):
            value = np.float64(line[i])
            code = min(max((value - zero) * scale, 1.0), 65535.0) + 0.5
            out[i] = np.int32(code if value - value == 0 else 0.0)
        return
    sums, counts = np.zeros(width), np.zeros(width)
    for plane in values[k * along_k : (k + 1) * along_k]:
        for line in plane[j * along_j : (j + 1) * along_j]:
            for i in range(width):
                for at in range(i * along_i, min((i + 1) * along_i, len(line))):
                    value = np.float64(line[at])
                    if value - value == 0:
                        sums[i] += min(max((value - zero) * scale, 1.0), 65535.0)
                        counts[i] += 1
    for i in range(width):
        out[i] = np.int32(sums[i] / max(counts[i], 1.0) + 0.5)


@threaded
@kernel()
def _find_ranges(row: int, codes: IntArray, side: int, ranges: IntArray) -> None:
    depth, height, width = codes.shape
    k, j = row // ranges.shape[1], row % ranges.shape[1]
    lowest, highest = np.full(width, 65535, np.uint16), np.zeros(width, np.uint16)
    for z in range(max(k * side - 1, 0), min((k + 1) * side + 1, depth)):
        for y in range(max(j * side - 1, 0), min((j + 1) * side + 1, height)):
            line = codes[z, y]
            for x in range(width):
                lowest[x] = min(lowest[x], line[x])
                highest[x] = max(highest[x], line[x])
    for i in range(ranges.shape[2]):
        first, last = max(i * side - 1, 0), (i + 1) * side + 1
        ranges[k, j, i, 0] = lowest[first:last].min()
        ranges[k, j, i, 1] = highest[first:last].max()


def pack_voxels(
    values: np.ndarray, factors: tuple[int, int, int], zero: float, scale: float, brick: int
) -> tuple[np.ndarray, np.ndarray]:
    codes = np.empty(-(-np.array(values.shape) // factors), np.uint16)
    kind = np.dtype(np.float32 if np.can_cast(values.dtype, np.float32) else np.float64)
    ready = values.dtype == kind and values.flags.c_contiguous
    planes = len(codes) if ready else max(1, _SLAB // (values[0].size * factors[0]))
    for first in range(0, len(codes), planes):
        slab = np.ascontiguousarray(values[first * factors[0] : (first + planes) * factors[0]], kind)
        out = codes[first : first + planes]
        _encode(len(out) * out.shape[1], read_only(slab), factors, zero, scale, out)
    ranges = np.empty((*-(-np.array(codes.shape) // brick), 2), np.uint16)
    _find_ranges(len(ranges) * ranges.shape[1], codes, brick, ranges)
    return codes, ranges
