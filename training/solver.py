"""The diffusion's solver on PyTorch's tensors: an implicit step along one direction."""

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

    def __call__(self, u: Tensor, links: Tensor, direction: int) -> Tensor:
        import cupy

        u, links, result = u.contiguous(), links.contiguous(), u.new_empty(u.shape)
        u_at, links_at, result_at = (np.uint64(tensor.data_ptr()) for tensor in (u, links, result))
        with cupy.cuda.Stream.from_external(torch.cuda.current_stream()):
            self._solver.launch(u_at, links_at, direction, result_at)
        return result


@numba.njit(fastmath=True)
def _thomas(u: np.ndarray, links: np.ndarray, apart: int) -> np.ndarray:
    """In the flattened plane, a direction links pixels a fixed distance apart. Lines end at links of 0."""
    x, diagonal = u.copy(), links + np.float32(1)
    for index in range(len(u) - apart):
        share = links[index] / diagonal[index]
        diagonal[index + apart] += links[index] - share * links[index]
        x[index + apart] += share * x[index]
    x[-apart:] /= diagonal[-apart:]
    for index in range(len(u) - apart - 1, -1, -1):
        x[index] = (x[index] + links[index] * x[index + apart]) / diagonal[index]
    return x


def solve_on_cpu(u: Tensor, links: Tensor, direction: int) -> Tensor:
    """The product's CPU kernel needs padded planes, and keeps no result between its steps."""
    down, across = DIRECTIONS[direction]
    u_flat, links_flat = (tensor.flatten().numpy(force=True) for tensor in (u, links))
    return torch.from_numpy(_thomas(u_flat, links_flat, down * u[0].numel() + across)).view_as(u)
