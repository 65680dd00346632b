"""The network under training, its optimisers, and one step as a CUDA graph."""

from pathlib import Path

import torch
from torch import Tensor

from training.loss import CROPS, SHIFTED, loss_of
from training.model import Diffusion, UNet
from training.muon import Muon
from training.simulator import SIDE
from training.solver import Solver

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
REPEATS = 3
_WEIGHT_RATE, _BIAS_RATE = 5e-3, 1e-3
_LOSS_SCALE = 4096  # Keeps small gradients within half precision.


class Trainer:
    def __init__(self, pool: Tensor) -> None:
        self.network, self.steps_done = UNet(SHAPE), 0
        self._pool, self._solver = pool, Solver(SIDE, (CROPS + SHIFTED) * SIDE)
        self._pace, self._bias_rate = torch.zeros(()), torch.zeros(())
        self._muon = Muon([layer.weight for layer in self.network.layers])
        biases = [layer.bias for layer in self.network.layers]
        self._adam = torch.optim.Adam(biases, self._bias_rate, (0.9, 0.99), capturable=True, fused=True)
        self.losses = torch.zeros(2)  # Running means.
        stream = torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):  # With a pace of 0, these only let cuDNN choose its kernels.
            for _ in range(3):
                self._step()
        self._graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self._graph, stream=stream):
            self._step()

    def _filter(self, frames: Tensor, tissue: Tensor) -> Tensor:
        return Diffusion.apply(frames, self.network(frames, tissue), REPEATS, self._solver)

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
        self.losses.lerp_(losses.detach(), 1e-3)

    def advance(self, count: int, total: int) -> None:
        """Take `count` of the `total` steps. The rates rise briefly, and then fall to zero."""
        torch.manual_seed(self.steps_done)
        for step in range(self.steps_done, self.steps_done + count):
            self._pace.fill_(min((step + 1) / 300, 1 - step / total))
            self._graph.replay()
        self.steps_done += count

    def _state(self) -> list[Tensor]:
        averages = [value for state in self._adam.state.values() for value in state.values()]
        return [*self.network.parameters(), self._muon.momentum, *averages, self.losses]

    def save(self, path: Path) -> None:
        partial = path.with_suffix(".partial")
        torch.save({"version": 1, "steps": self.steps_done, "state": self._state()}, partial)
        partial.replace(path)

    @torch.no_grad()
    def restore(self, path: Path) -> None:
        """In place, since the graph holds the tensors' addresses."""
        saved = torch.load(path)
        self.steps_done = saved["steps"]
        for tensor, value in zip(self._state(), saved["state"], strict=True):
            tensor.copy_(value)
