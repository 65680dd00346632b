"""Muon (Jordan et al., 2024): momentum, made orthogonal before it is applied.

PyTorch's own takes no convolutions and works on one layer at a time. Here all go through one batch.
"""

import torch
from torch import Tensor

_MOMENTUM, _DECAY = 0.95, 0.012
_POLYNOMIAL = (3.4445, -4.7750, 2.0315)  # Five rounds of it take all singular values close to 1.


class Muon:
    def __init__(self, weights: list[Tensor]) -> None:
        self._weights = weights
        shape = (len(weights), max(map(len, weights)), max(weight[0].numel() for weight in weights))
        self.momentum, self._buffer = torch.zeros(shape), torch.zeros(shape)
        self._views = [
            matrix[: len(weight), : weight[0].numel()].unflatten(1, weight.shape[1:])
            for matrix, weight in zip(self._buffer, weights, strict=True)
        ]

    @torch.no_grad()
    def step(self, rate: Tensor) -> None:
        for view, weight in zip(self._views, self._weights, strict=True):
            view.copy_(weight.grad)
        self.momentum.lerp_(self._buffer, 1 - _MOMENTUM)
        x = self._buffer.lerp(self.momentum, _MOMENTUM)
        x = x / (x.norm(dim=(1, 2), keepdim=True) + 1e-20)
        x = x.bfloat16() if x.is_cuda else x  # Most CPUs are slow at it.
        linear, cubic, quintic = _POLYNOMIAL
        for _ in range(5):
            gram = x @ x.mT
            x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=cubic, alpha=quintic), x, beta=linear)
        torch.mul(x.float(), rate, out=self._buffer)
        kept = 1 - _DECAY * rate
        for view, weight in zip(self._views, self._weights, strict=True):
            weight.mul_(kept).sub_(view)
