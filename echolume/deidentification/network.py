"""A small convolutional network that says where a picture has text, and where it has echoes.

It reads nothing. `training/text/` trains it, on simulated pictures only.
"""

import functools
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from echolume.resources import resource_path

CELL = 4  # The side of the square of pixels that each score stands for.
_BAND = 1 << 19  # The number of values that are gathered for one matrix product.


class Layer(NamedTuple):
    channels: int
    size: int = 3
    stride: int = 1
    dilation: int = 1
    residual: bool = False

    @property
    def padding(self) -> int:
        return (self.size - 1) // 2 * self.dilation


LAYERS = (
    Layer(16, size=4, stride=2),
    Layer(16),
    Layer(32, size=4, stride=2),
    Layer(32, residual=True),
    Layer(32, dilation=2, residual=True),
    Layer(32, dilation=4, residual=True),
    Layer(32, residual=True),
)


class Scores(NamedTuple):
    """For each cell, from 0 to 1: that it lies within a line of text, and that it shows echoes."""

    text: np.ndarray
    echo: np.ndarray


def inputs_of(pixels: np.ndarray) -> np.ndarray:
    """Luma and two colour differences, from 8 bits of grey or RGB."""
    values = np.atleast_3d(pixels) * np.float32(1 / 64)
    if values.shape[-1] == 1:
        return values * np.array([1, 0, 0], np.float32)
    return values @ np.array([[0.299, 0.5, 0], [0.587, -0.5, -0.5], [0.114, 0, 0.5]], np.float32)


def scores_of(pixels: np.ndarray) -> Scores:
    """Score a picture of 8 bits. Cells at the right and the bottom may reach past it."""
    weights = _weights()
    rows, columns = pixels.shape[:2]
    values = inputs_of(
        np.pad(np.atleast_3d(pixels), ((0, -rows % CELL), (0, -columns % CELL), (0, 0)), "edge")
    )
    for number, layer in enumerate(LAYERS):
        result = _convolved(values, layer, weights[f"weights{number}"])
        result += weights[f"bias{number}"]
        np.maximum(result, 0, out=result)
        if layer.residual:
            result += values
        values = result
    chances = 0.5 + 0.5 * np.tanh((values @ weights["head"] + weights["head_bias"]) / 2)
    return Scores(chances[..., 0], chances[..., 1])


@functools.cache
def _weights() -> dict[str, np.ndarray]:
    with np.load(resource_path("text_finder.npz")) as file:
        return {name: np.ascontiguousarray(file[name]) for name in file}


def _convolved(values: np.ndarray, layer: Layer, weights: np.ndarray) -> np.ndarray:
    """`values` is (rows, columns, inputs), and `weights` is (size, size, inputs, outputs)."""
    span = (layer.size - 1) * layer.dilation + 1
    padded = np.pad(values, ((layer.padding,) * 2, (layer.padding,) * 2, (0, 0)))
    windows = sliding_window_view(padded, (span, span), (0, 1)).transpose(0, 1, 3, 4, 2)
    windows = windows[:: layer.stride, :: layer.stride, :: layer.dilation, :: layer.dilation]
    matrix = weights.reshape(-1, layer.channels)
    result = np.empty((*windows.shape[:2], layer.channels), np.float32)
    rows = max(1, _BAND // windows[0].size)
    for top in range(0, len(result), rows):
        band = np.s_[top : top + rows]
        np.matmul(
            windows[band].reshape(-1, len(matrix)), matrix, out=result[band].reshape(-1, layer.channels)
        )
    return result
