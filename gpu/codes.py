"""The twin of cpu/codes.py."""

from typing import Any

import cupy

_rescale = cupy.ElementwiseKernel(
    "int32 atom, raw float64 signal_lengths, raw float64 atom_lengths, int64 room",
    "T value",
    "if (atom >= 0) value = value * (signal_lengths[i / room] / atom_lengths[atom])",
    "rescale_code",
)
_scatter = cupy.ElementwiseKernel(
    "int32 atom, T value, int64 room, int64 size",
    "raw T dense",
    "if (atom >= 0) dense[i / room * size + atom] = value",
    "scatter_code",
)


def rescale(support: Any, values: Any, signal_lengths: Any, atom_lengths: Any) -> None:
    _rescale(support, signal_lengths, atom_lengths, support.shape[1], values)


def scatter(support: Any, values: Any, size: int) -> Any:
    dense = cupy.zeros((len(support), size), values.dtype)
    _scatter(support, values, support.shape[1], size, dense)
    return dense
