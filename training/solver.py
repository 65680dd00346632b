"""The product's own GPU solver, on PyTorch's tensors."""

import cupy
import numpy as np
import torch
from torch import Tensor

from echolume.gpu.lines import DirectionSolver


class Solver:
    def __init__(self, rows: int, columns: int) -> None:
        self._solver = DirectionSolver(rows, columns, columns, np.dtype(np.float32))

    def __call__(self, u: Tensor, links: Tensor) -> tuple[Tensor, Tensor]:
        tensors = u.contiguous(), links.contiguous(), links.new_empty(links.shape), u.new_empty(u.shape)
        with cupy.cuda.Stream.from_external(torch.cuda.current_stream()):
            self._solver.launch(*(np.uint64(tensor.data_ptr()) for tensor in tensors))
        return tensors[2], tensors[3]
