"""Random numbers and random pictures, one for each scene of a batch. Pictures are (scenes, rows, columns)."""

import math
from typing import TypeAlias

import torch
from torch import Tensor
from torch.nn import functional

Value: TypeAlias = Tensor | float


class RandomDraws:
    """Draws for `count` square pictures, from PyTorch's own seeded generator."""

    def __init__(self, count: int, side: int) -> None:
        self.count, self.side = count, side
        offsets, frequencies = torch.arange(side) - side // 2, torch.fft.fftfreq(side)
        self.y, self.x = offsets[:, None].float(), offsets[None].float()
        self.fy, self.fx = frequencies[:, None], frequencies[None]

    def between(self, low: Value, high: Value) -> Tensor:
        return low + (high - low) * torch.rand(self.count, 1, 1)

    def scale(self, low: float, high: float) -> Tensor:
        """Uniform in the logarithm."""
        return self.between(math.log(low), math.log(high)).exp()

    def sometimes(self, share: Value) -> Tensor:
        return self.between(0, 1) < share

    def sign(self) -> Tensor:
        return self.between(-1, 1).sign()

    def angle(self) -> Tensor:
        return self.between(0, math.pi)

    def white(self, dtype: torch.dtype = torch.float32) -> Tensor:
        return torch.randn(self.count, self.side, self.side, dtype=dtype)

    def dots(self, density: Value) -> Tensor:
        return (torch.rand(self.count, self.side, self.side) < density).float()

    def others(self, pictures: Tensor) -> Tensor:
        """The same pictures in another order, which is much cheaper than new ones."""
        return pictures[torch.randperm(self.count)]

    def gaussian(self, down: Value, across: Value | None = None, angle: Tensor | None = None) -> Tensor:
        """The spectrum of a blur with these standard deviations."""
        fy, fx = (self.fy, self.fx) if angle is None else turned(self.fy, self.fx, angle)
        return torch.exp(
            -2 * math.pi**2 * ((down * fy) ** 2 + ((down if across is None else across) * fx) ** 2)
        )

    def noise(self, spectrum: Tensor) -> Tensor:
        """With a mean of 0 and a deviation of 1."""
        pictures = filtered(self.white(), spectrum * (self.fy.abs() + self.fx.abs() > 0))
        return pictures / (pictures.square().mean((1, 2), keepdim=True).sqrt() + 1e-12)

    def smooth(self, low: float, high: float) -> Tensor:
        """Noise that varies over a distance between these two."""
        return self.noise(self.gaussian(self.scale(low, high)))


def turned(y: Tensor, x: Tensor, angle: Tensor) -> tuple[Tensor, Tensor]:
    return y * angle.cos() + x * angle.sin(), x * angle.cos() - y * angle.sin()


def filtered(pictures: Tensor, spectrum: Tensor) -> Tensor:
    """For real pictures and an even spectrum. The edges wrap round."""
    side = pictures.shape[-1]
    return torch.fft.irfft2(torch.fft.rfft2(pictures) * spectrum[..., : side // 2 + 1])


def sampled(pictures: Tensor, y: Tensor, x: Tensor) -> Tensor:
    """Bilinear interpolation, at positions counted from the middle pixel."""
    grid = (torch.stack(torch.broadcast_tensors(x, y), -1) + 0.5) / (pictures.shape[-1] / 2)
    return functional.grid_sample(pictures[:, None], grid, padding_mode="reflection", align_corners=False)[
        :, 0
    ]
