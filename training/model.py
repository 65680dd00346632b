"""The network and the diffusion in PyTorch. Planes are (rows, crops, columns), solved as one frame."""

import itertools
from collections.abc import Callable, Sequence

import numba
import numpy as np
import torch
from torch import Tensor, nn
from torch.autograd.function import FunctionCtx
from torch.nn import functional

from echolume.network import DIRECTIONS, HIGHEST_CONDUCTANCE, INPUT_CHANNELS, Layer, Network

Solver = Callable[[Tensor, Tensor, int], Tensor]


class UNet(nn.Module):
    """The network that sets the diffusion's links. Each layer has a level and a number of outputs."""

    def __init__(self, levels: Sequence[int], outputs: Sequence[int]) -> None:
        super().__init__()
        self.levels = levels
        widths = [INPUT_CHANNELS, *outputs]
        self.layers = nn.ModuleList(nn.Conv2d(*pair, 3, padding=1) for pair in itertools.pairwise(widths))
        for layer in self.layers:
            nn.init.orthogonal_(layer.weight, 0.1 if layer is self.layers[-1] else 1.2)
            nn.init.zeros_(layer.bias)
        self.to(memory_format=torch.channels_last)
        # Resampling as a dense convolution, which is quicker than one for each channel.
        taps = torch.tensor([1, 3, 3, 1]) / 8
        kernels = {width: torch.eye(width)[..., None, None] * taps * taps[:, None] for width in widths}
        self._halving = {width: kernels[width].to(memory_format=torch.channels_last) for width in kernels}

    def forward(self, frames: Tensor, tissue: Tensor) -> Tensor:
        """Return the links, as (sets, directions, rows, crops, columns)."""
        rows, crops, columns = frames.shape
        centred = frames / 64 - 1.5
        features = torch.stack([torch.ones_like(frames), centred, centred**2 / 2, frames.sqrt() / 4 - 2], -1)
        features = (features * tissue[..., None]).view(rows // 2, 2, crops, columns // 2, 2, 4)
        maps = features.permute(2, 0, 3, 1, 4, 5).flatten(3).permute(0, 3, 1, 2)
        skipped: list[Tensor] = []
        with torch.autocast("cuda", torch.float16, enabled=frames.is_cuda, cache_enabled=False):
            for level, layer in zip(self.levels, self.layers, strict=True):
                halving = self._halving[maps.shape[1]]
                if level > len(skipped):
                    skipped.append(maps)
                    maps = functional.conv2d(maps, halving, stride=2, padding=1)
                elif level < len(skipped):
                    maps = skipped.pop() + functional.conv_transpose2d(maps, 4 * halving, stride=2, padding=1)
                maps = layer(maps) if layer is self.layers[-1] else functional.hardswish(layer(maps))
        outputs = maps.unflatten(1, (2, 2, -1, len(DIRECTIONS))).permute(3, 4, 5, 1, 0, 6, 2)
        outputs = outputs.reshape(-1, len(DIRECTIONS), rows, crops, columns).float()
        resistance = (1 + outputs / 16).clamp(0.25, 16) ** -16 + 1 / HIGHEST_CONDUCTANCE
        beyond = functional.pad(tissue, (1, 1, 0, 0, 0, 1))
        joined = [
            beyond[down : down + rows, :, 1 + across : 1 + across + columns] for down, across in DIRECTIONS
        ]
        return (tissue * torch.stack(joined) / resistance).contiguous()

    @classmethod
    def from_network(cls, network: Network) -> "UNet":
        result = cls([layer.level for layer in network.layers], [len(layer.bias) for layer in network.layers])
        for convolution, layer in zip(result.layers, network.layers, strict=True):
            weights = torch.tensor(layer.weights).permute(3, 2, 0, 1)
            convolution.load_state_dict({"weight": weights, "bias": torch.tensor(layer.bias)})
        return result

    def to_network(self) -> Network:
        layers = (
            Layer(level, layer.weight.permute(2, 3, 1, 0).numpy(force=True), layer.bias.numpy(force=True))
            for level, layer in zip(self.levels, self.layers, strict=True)
        )
        return Network(tuple(layers))


class Diffusion(torch.autograd.Function):
    """Differentiable diffusion. `solve(u, links, direction)` takes an implicit step along one direction.

    The systems are symmetric, so the backward pass is the same solve. With its result λ and the forward
    solution x, the gradient of the link from i to j is −(λi − λj)(xi − xj).
    """

    @staticmethod
    def forward(context: FunctionCtx, u: Tensor, links: Tensor, solve: Solver) -> Tensor:
        context.links = links
        context.solve = solve
        context.steps = []
        for index, direction in itertools.product(*map(range, links.shape[:2])):
            u = solve(u, links[index, direction], direction)
            context.steps.append((index, direction, u.flatten()))
        return u.clone()  # If the context held the result, neither would ever be freed.

    @staticmethod
    def backward(context: FunctionCtx, gradient: Tensor) -> tuple[Tensor | None, ...]:
        result = torch.zeros_like(context.links)
        row = gradient[0].numel()
        for index, direction, x in reversed(context.steps):
            gradient = context.solve(gradient, context.links[index, direction], direction)
            down, across = DIRECTIONS[direction]
            apart = down * row + across
            adjoint = gradient.flatten()
            target = result[index, direction].flatten()[:-apart]
            torch.mul(x[apart:] - x[:-apart], adjoint[:-apart] - adjoint[apart:], out=target)
        return None, result, None


class GpuSolver:
    """A `Solver` that runs Echolume's own GPU kernel."""

    def __init__(self, rows: int, columns: int) -> None:
        from echolume.gpu.lines import DirectionSolver  # It needs CuPy.

        self._solver = DirectionSolver(rows, columns, columns, np.dtype(np.float32))

    def __call__(self, u: Tensor, links: Tensor, direction: int) -> Tensor:
        import cupy

        u, links = u.contiguous(), links.contiguous()
        result = u.new_empty(u.shape)
        u_at, links_at, result_at = (np.uint64(tensor.data_ptr()) for tensor in (u, links, result))
        with cupy.cuda.Stream.from_external(torch.cuda.current_stream()):
            self._solver.launch(u_at, links_at, direction, result_at)
        return result


@numba.njit(fastmath=True)
def _thomas(u: np.ndarray, links: np.ndarray, apart: int) -> np.ndarray:
    """Solve a flattened plane whose pixels are linked `apart` places on. Lines end at links of 0."""
    x = u.copy()
    diagonal = links + np.float32(1)
    for index in range(len(u) - apart):
        share = links[index] / diagonal[index]
        diagonal[index + apart] += links[index] - share * links[index]
        x[index + apart] += share * x[index]
    x[-apart:] /= diagonal[-apart:]
    for index in range(len(u) - apart - 1, -1, -1):
        x[index] = (x[index] + links[index] * x[index + apart]) / diagonal[index]
    return x


def solve_on_cpu(u: Tensor, links: Tensor, direction: int) -> Tensor:
    """A `Solver`. Echolume's own CPU kernel needs padded planes, and keeps no result between steps."""
    down, across = DIRECTIONS[direction]
    u_flat, links_flat = (tensor.flatten().numpy(force=True) for tensor in (u, links))
    return torch.from_numpy(_thomas(u_flat, links_flat, down * u[0].numel() + across)).view_as(u)
