"""The diffusion's solver on PyTorch's tensors: each direction's solution, and their mean."""

import numba
import numpy as np
import torch
from torch import Tensor

from echolume.network import DIRECTIONS


class GpuSolver:
    """The product's own kernel."""

    def __init__(self, rows: int, columns: int) -> None:
        from echolume.gpu.lines import DirectionSolver  # It needs CuPy.

        self._solver = DirectionSolver(rows, columns, columns, np.dtype(np.float32))

    def __call__(self, u: Tensor, links: Tensor) -> tuple[Tensor, Tensor]:
        import cupy

        tensors = u.contiguous(), links.contiguous(), links.new_empty(links.shape), u.new_empty(u.shape)
        with cupy.cuda.Stream.from_external(torch.cuda.current_stream()):
            self._solver.launch(*(np.uint64(tensor.data_ptr()) for tensor in tensors))
        return tensors[2], tensors[3]


@numba.njit(parallel=True, fastmath=True)
def _thomas(u: np.ndarray, links: np.ndarray, distances: np.ndarray) -> np.ndarray:
    """In the flattened plane, a direction links pixels a fixed distance apart. Lines end at links of 0."""
    solutions = np.empty_like(links)
    for direction in numba.prange(len(distances)):
        link, x, apart = links[direction], solutions[direction], distances[direction]
        x[:] = u
        diagonal = link + np.float32(1)
        for index in range(len(u) - apart):
            share = link[index] / diagonal[index]
            diagonal[index + apart] += link[index] - share * link[index]
            x[index + apart] += share * x[index]
        x[-apart:] /= diagonal[-apart:]
        for index in range(len(u) - apart - 1, -1, -1):
            x[index] = (x[index] + link[index] * x[index + apart]) / diagonal[index]
    return solutions


def solve_on_cpu(u: Tensor, links: Tensor) -> tuple[Tensor, Tensor]:
    """The product's CPU kernel keeps only the mean, and the gradient needs each direction."""
    distances = np.array([down * u[0].numel() + across for down, across in DIRECTIONS])
    flat = _thomas(u.flatten().numpy(force=True), links.flatten(1).numpy(force=True), distances)
    solutions = torch.from_numpy(flat).view_as(links)
    return solutions, solutions.mean(0)
