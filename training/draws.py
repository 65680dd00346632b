"""Random numbers and random pictures, one for each frame of a batch. Pictures are (frames, rows, columns)."""

import math
from typing import TypeAlias

import torch
from torch import Tensor
from torch.nn import functional

Value: TypeAlias = Tensor | float


class RandomDraws:
    """Draws for `count` square pictures, from PyTorch's own seeded generator."""

    def __init__(self, count: int, side: int) -> None:
        self.count = count
        self.side = side
        offsets = torch.arange(side) - side // 2
        frequencies = torch.fft.fftfreq(side)
        self.y, self.x = offsets[:, None].float(), offsets[None].float()
        self.fy, self.fx = frequencies[:, None], frequencies[None]

    def uniform(self, low: Value, high: Value) -> Tensor:
        return low + (high - low) * torch.rand(self.count, 1, 1)

    def log_uniform(self, low: float, high: float) -> Tensor:
        return self.uniform(math.log(low), math.log(high)).exp()

    def chance(self, share: Value) -> Tensor:
        return self.uniform(0, 1) < share

    def sign(self) -> Tensor:
        return self.uniform(-1, 1).sign()

    def angle(self) -> Tensor:
        return self.uniform(0, math.pi)

    def white(self, dtype: torch.dtype = torch.float32) -> Tensor:
        return torch.randn(self.count, self.side, self.side, dtype=dtype)

    def dots(self, density: Value) -> Tensor:
        return (torch.rand(self.count, self.side, self.side) < density).float()

    def shuffled(self, pictures: Tensor) -> Tensor:
        """Return the same pictures in another order, which is much cheaper than new ones."""
        return pictures[torch.randperm(self.count)]

    def gaussian(self, down: Value, across: Value | None = None, angle: Tensor | None = None) -> Tensor:
        """Return the spectrum of a blur with these standard deviations."""
        fy, fx = (self.fy, self.fx) if angle is None else rotate(self.fy, self.fx, angle)
        across = down if across is None else across
        return torch.exp(-2 * math.pi**2 * ((down * fy) ** 2 + (across * fx) ** 2))

    def noise(self, spectrum: Tensor) -> Tensor:
        """Draw noise with this spectrum, a mean of 0 and a standard deviation of 1."""
        pictures = fft_filter(self.white(), spectrum * (self.fy.abs() + self.fx.abs() > 0))
        return pictures / (pictures.square().mean((1, 2), keepdim=True).sqrt() + 1e-12)

    def smooth(self, low: float, high: float) -> Tensor:
        """Draw noise that varies over a distance between these two."""
        return self.noise(self.gaussian(self.log_uniform(low, high)))


def rotate(y: Tensor, x: Tensor, angle: Tensor) -> tuple[Tensor, Tensor]:
    return y * angle.cos() + x * angle.sin(), x * angle.cos() - y * angle.sin()


def fft_filter(pictures: Tensor, spectrum: Tensor) -> Tensor:
    """Filter real pictures with an even spectrum. The edges wrap round."""
    side = pictures.shape[-1]
    return torch.fft.irfft2(torch.fft.rfft2(pictures) * spectrum[..., : side // 2 + 1])


def resample(pictures: Tensor, y: Tensor, x: Tensor) -> Tensor:
    """Interpolate bilinearly, at positions counted from the middle pixel."""
    grid = (torch.stack(torch.broadcast_tensors(x, y), -1) + 0.5) / (pictures.shape[-1] / 2)
    result = functional.grid_sample(pictures[:, None], grid, padding_mode="reflection", align_corners=False)
    return result[:, 0]
