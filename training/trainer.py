"""The network under training, its optimisers, and one step. On a GPU, the step is a CUDA graph."""

from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor

from echolume.network import Network
from training.loss import CROPS, SHIFTED, loss_of
from training.model import Diffusion, UNet
from training.muon import Muon
from training.solver import GpuSolver, solve_on_cpu

# Each layer's level and outputs. Two CPU cores must run it four times as fast as non-local means.
SHAPE = [
    (0, 32),
    (1, 48),
    (1, 48),
    (2, 96),
    (2, 96),
    *[(3, 96)] * 4,
    (2, 96),
    (2, 48),
    (1, 48),
    (1, 32),
    (0, 32),
    (0, 32),
]
_WEIGHT_RATE, _BIAS_RATE = 5e-3, 1e-3
_LOSS_SCALE = 4096  # Keeps small gradients within half precision.


class Trainer:
    """`pool` is on PyTorch's default device. `rate` scales the learning rates."""

    def __init__(self, pool: Tensor, start: Network | None = None, rate: float = 1) -> None:
        self.network, self.steps_done = UNet.imported(start) if start else UNet(SHAPE), 0
        self._pool, self._rate, side, on_gpu = pool, rate, pool.shape[-1], pool.is_cuda
        self._solver = GpuSolver(side, (CROPS + SHIFTED) * side) if on_gpu else solve_on_cpu
        self._pace, self._bias_rate = torch.zeros(()), torch.zeros(())
        self._muon = Muon([layer.weight for layer in self.network.layers])
        biases = [layer.bias for layer in self.network.layers]
        self._adam = torch.optim.Adam(biases, self._bias_rate, (0.9, 0.99), capturable=on_gpu, fused=True)
        self._losses = torch.zeros(2)  # Sums since the last `advance` began.
        self._run_step = self._captured_step() if on_gpu else self._step
        self._run_step()  # With a pace of 0, this only makes the optimiser's state.

    def _captured_step(self) -> Callable[[], None]:
        stream = torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):  # With a pace of 0, these only let cuDNN choose its kernels.
            for _ in range(3):
                self._step()
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, stream=stream):
            self._step()
        return graph.replay

    def _filter(self, frames: Tensor, tissue: Tensor) -> Tensor:
        return Diffusion.apply(frames, self.network(frames, tissue), self._solver)

    def _step(self) -> None:
        self.network.zero_grad()
        losses = torch.stack(loss_of(self._filter, self._pool[torch.randint(len(self._pool), (CROPS,))]))
        (_LOSS_SCALE * losses.sum()).backward()
        for parameter in self.network.parameters():
            parameter.grad.nan_to_num_(0, 0, 0)
        torch.nn.utils.clip_grad_norm_(self.network.parameters(), _LOSS_SCALE)
        self._muon.step(_WEIGHT_RATE * self._pace)
        self._bias_rate.copy_(_BIAS_RATE * self._pace)
        self._adam.step()
        self._losses += losses.detach()

    def advance(self, count: int, total: int) -> list[float]:
        """Take `count` of the `total` steps, and give their mean losses. The rates rise, then fall to 0."""
        self._losses.zero_()
        torch.manual_seed(self.steps_done)
        for step in range(self.steps_done, self.steps_done + count):
            self._pace.fill_(self._rate * min((step + 1) / min(300, total / 10), 1 - step / total))
            self._run_step()
        self.steps_done += count
        return (self._losses / count).tolist()

    def _state(self) -> list[Tensor]:
        averages = [value for state in self._adam.state.values() for value in state.values()]
        return [*self.network.parameters(), self._muon.momentum, *averages]

    def save(self, path: Path) -> None:
        partial = path.with_suffix(".partial")
        torch.save({"version": 1, "steps": self.steps_done, "state": self._state()}, partial)
        partial.replace(path)

    @torch.no_grad()
    def restore(self, path: Path) -> None:
        """In place, since the graph holds the tensors' addresses."""
        saved = torch.load(path, map_location="cpu")
        self.steps_done = saved["steps"]
        for tensor, value in zip(self._state(), saved["state"], strict=True):
            tensor.copy_(value)
