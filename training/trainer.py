"""The network under training, its optimisers, and one step. On a GPU, the step is a CUDA graph."""

from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional

from echolume.network import Network
from training.model import Diffusion, GpuSolver, UNet, solve_on_cpu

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


CROPS, SHIFTED = 26, 6  # In a batch. The first few are also filtered after a shift.
_FLOOR = 8.0  # Squared grey levels. An error far below this is not worth lowering.
_STEADINESS = 2.5  # How much a change under a shift counts, beside the error itself.
_MARGIN = 16


def _shifted(planes: Tensor, down: Tensor, across: Tensor) -> Tensor:
    """Each crop of (rows, crops, columns) moves down and right by its own amount. Zeros come in."""
    rows, _, columns = planes.shape
    planes = functional.pad(planes, (_MARGIN, 0, 0, 0, _MARGIN, 0))
    from_row = torch.arange(rows)[:, None, None] + _MARGIN - down
    planes = planes.gather(0, from_row.expand(rows, -1, columns + _MARGIN))
    return planes.gather(2, (torch.arange(columns) + _MARGIN - across).expand(rows, -1, -1))


def loss_of(filter_: Callable[[Tensor, Tensor], Tensor], batch: Tensor) -> tuple[Tensor, Tensor]:
    """For a batch from the simulator: the logarithm of each crop's error, and the change under a shift."""
    down, across = torch.randint(_MARGIN // 2, (2, SHIFTED, 1))
    frames, truth, weight = (
        torch.cat([planes, _shifted(planes[:, :SHIFTED], down, across)], 1)
        for planes in batch.float().permute(1, 2, 0, 3)
    )
    tissue = (weight > 0).float()
    result = filter_(frames, tissue)
    error = (weight * (result - truth) ** 2).sum((0, 2)) / (weight.sum((0, 2)) + 1) + _FLOOR
    change = tissue[:, -SHIFTED:] * (result[:, -SHIFTED:] - _shifted(result[:, :SHIFTED], down, across))
    change = change[_MARGIN:-_MARGIN, :, _MARGIN:-_MARGIN].square().mean((0, 2))
    return error.log().mean(), _STEADINESS * (change / error[:SHIFTED].detach()).mean()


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
