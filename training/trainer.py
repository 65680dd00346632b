"""The loss, the optimisers and the training step. On a GPU, the step is a CUDA graph."""

from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional

from echolume.network import Network
from training.model import Diffusion, GpuSolver, UNet, solve_on_cpu

# Each layer's level and outputs. Two CPU cores must run it four times as fast as non-local means.
_LEVELS = (0, 1, 1, 2, 2, 3, 3, 3, 3, 2, 2, 1, 1, 0, 0)
_OUTPUTS = (32, 48, 48, 96, 96, 96, 96, 96, 96, 96, 48, 48, 32, 32, 32)
_WEIGHT_RATE = 5e-3
_BIAS_RATE = 1e-3
_LOSS_SCALE = 4096  # Keeps small gradients within half precision.
_CROPS = 26  # In a batch.
_SHIFTED = 6  # This many of the crops are also filtered after a shift.
_ERROR_FLOOR = 8.0  # Squared grey levels. An error far below this is not worth lowering.
_SHIFT_WEIGHT = 2.5  # How much a change under a shift counts, beside the error itself.
_MARGIN = 16
_MOMENTUM = 0.95
_DECAY = 0.012
_POLYNOMIAL = (3.4445, -4.7750, 2.0315)  # Five rounds of it take all singular values close to 1.


class Muon:
    """The Muon optimiser (Jordan et al., 2024): momentum, made orthogonal before it is applied.

    PyTorch's own takes no convolutions and works on one layer at a time. Here all go through one batch.
    """

    def __init__(self, weights: list[Tensor]) -> None:
        self._weights = weights
        shape = (len(weights), max(map(len, weights)), max(weight[0].numel() for weight in weights))
        self.momentum = torch.zeros(shape)
        self._buffer = torch.zeros(shape)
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


def _shifted(planes: Tensor, down: Tensor, across: Tensor) -> Tensor:
    """Shift each crop of (rows, crops, columns) down and right by its own amount, filling with zeros."""
    rows, _, columns = planes.shape
    planes = functional.pad(planes, (_MARGIN, 0, 0, 0, _MARGIN, 0))
    from_row = torch.arange(rows)[:, None, None] + _MARGIN - down
    planes = planes.gather(0, from_row.expand(rows, -1, columns + _MARGIN))
    return planes.gather(2, (torch.arange(columns) + _MARGIN - across).expand(rows, -1, -1))


def _losses(filter_: Callable[[Tensor, Tensor], Tensor], batch: Tensor) -> tuple[Tensor, Tensor]:
    """Return the mean logarithm of the simulated crops' errors, and their change under a shift."""
    down, across = torch.randint(_MARGIN // 2, (2, _SHIFTED, 1))
    frames, truth, weight = (
        torch.cat([planes, _shifted(planes[:, :_SHIFTED], down, across)], 1)
        for planes in batch.float().permute(1, 2, 0, 3)
    )
    tissue = (weight > 0).float()
    result = filter_(frames, tissue)
    error = (weight * (result - truth) ** 2).sum((0, 2)) / (weight.sum((0, 2)) + 1) + _ERROR_FLOOR
    change = tissue[:, -_SHIFTED:] * (result[:, -_SHIFTED:] - _shifted(result[:, :_SHIFTED], down, across))
    change = change[_MARGIN:-_MARGIN, :, _MARGIN:-_MARGIN].square().mean((0, 2))
    return error.log().mean(), _SHIFT_WEIGHT * (change / error[:_SHIFTED].detach()).mean()


class Trainer:
    """Trains on a `pool` of frames on PyTorch's default device. `rate` scales the learning rates."""

    def __init__(self, pool: Tensor, start: Network | None = None, rate: float = 1) -> None:
        self.network = UNet.from_network(start) if start else UNet(_LEVELS, _OUTPUTS)
        self.steps_done = 0
        self._pool = pool
        self._rate = rate
        side = pool.shape[-1]
        on_gpu = pool.is_cuda
        self._solver = GpuSolver(side, (_CROPS + _SHIFTED) * side) if on_gpu else solve_on_cpu
        self._rate_factor = torch.zeros(())
        self._bias_rate = torch.zeros(())
        self._muon = Muon([layer.weight for layer in self.network.layers])
        biases = [layer.bias for layer in self.network.layers]
        self._adam = torch.optim.Adam(biases, self._bias_rate, (0.9, 0.99), capturable=on_gpu, fused=True)
        self._loss_sums = torch.zeros(2)  # Since the last `advance` began.
        self._run_step = self._captured_step() if on_gpu else self._step
        self._run_step()  # With a rate of 0, this only makes the optimiser's state.

    def _captured_step(self) -> Callable[[], None]:
        stream = torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):  # With a rate of 0, these only let cuDNN choose its kernels.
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
        losses = torch.stack(_losses(self._filter, self._pool[torch.randint(len(self._pool), (_CROPS,))]))
        (_LOSS_SCALE * losses.sum()).backward()
        for parameter in self.network.parameters():
            parameter.grad.nan_to_num_(0, 0, 0)
        torch.nn.utils.clip_grad_norm_(self.network.parameters(), _LOSS_SCALE)
        self._muon.step(_WEIGHT_RATE * self._rate_factor)
        self._bias_rate.copy_(_BIAS_RATE * self._rate_factor)
        self._adam.step()
        self._loss_sums += losses.detach()

    def advance(self, count: int, total: int) -> list[float]:
        """Take `count` of the `total` steps, and return their mean losses. The rates rise, then fall to 0."""
        self._loss_sums.zero_()
        torch.manual_seed(self.steps_done)
        for step in range(self.steps_done, self.steps_done + count):
            self._rate_factor.fill_(self._rate * min((step + 1) / min(300, total / 10), 1 - step / total))
            self._run_step()
        self.steps_done += count
        return (self._loss_sums / count).tolist()

    def _state(self) -> list[Tensor]:
        averages = [value for state in self._adam.state.values() for value in state.values()]
        return [*self.network.parameters(), self._muon.momentum, *averages]

    def save(self, path: Path) -> None:
        partial = path.with_suffix(".partial")
        torch.save({"version": 1, "steps": self.steps_done, "state": self._state()}, partial)
        partial.replace(path)

    @torch.no_grad()
    def restore(self, path: Path) -> None:
        """Load a checkpoint in place, since the graph holds the tensors' addresses."""
        saved = torch.load(path, map_location="cpu")
        self.steps_done = saved["steps"]
        for tensor, value in zip(self._state(), saved["state"], strict=True):
            tensor.copy_(value)
