"""Coherent imaging of a scene: the echoes' level with speckle, and the level of their expected power."""

import math
import random
from typing import NamedTuple

import torch
from torch import Tensor

from training.anatomy import Anatomy
from training.draws import RandomDraws, filtered, turned


class Echoes(NamedTuple):
    level: Tensor  # In decibels, as is the next.
    expected: Tensor
    specks: Tensor  # Their share of the expected power.
    lateral: Tensor  # The pulse's width.


def _pulse(
    draw: RandomDraws, axial: Tensor, lateral: Tensor, shape: Tensor, defocus: Tensor, angle: Tensor
) -> Tensor:
    """The spectrum of the point spread function, with unit power. A `shape` above 1 gives side lobes."""
    fy, fx = turned(draw.fy, draw.fx, angle)
    down, across = 2 * (math.pi * axial * fy) ** 2, 2 * (math.pi * lateral * fx) ** 2
    spectrum = torch.polar(torch.exp(-down - across**shape), defocus * across)
    return spectrum / spectrum.abs().square().mean((1, 2), keepdim=True).sqrt()


def _clumping(draw: RandomDraws) -> Tensor:
    """Few, uneven scatterers give brighter grains than Rayleigh's law. They are speckle too, not anatomy."""
    spread = draw.sometimes(0.12) * draw.between(0.15, 0.6)
    return torch.exp(spread * draw.white() - spread**2)


def echoes(draw: RandomDraws, scene: Anatomy) -> Echoes:
    """A batch shares its number of looks."""
    looks = 1 if random.random() < 0.58 else random.choice((2, 3, 3, 4, 5, 6, 7, 9))
    axial = draw.scale(0.45, 2.4)
    lateral = axial * torch.where(draw.sometimes(0.9), draw.between(1, 3.2), draw.scale(0.4, 4.5))
    shape = torch.where(draw.sometimes(0.2), draw.scale(0.7, 3), 1)
    defocus = draw.sometimes(0.07) * draw.between(0, 1.5)
    steering = draw.sometimes(0.25) * draw.between(0, 0.35)
    noise_power = draw.sometimes(0.22) * 10 ** ((draw.between(-32, -6) + draw.between(0, 0.06) * draw.y) / 10)
    noise_pulse = draw.gaussian(axial * draw.scale(0.4, 1), lateral * draw.scale(0.1, 0.8))
    noise_pulse = noise_pulse / noise_pulse.square().mean((1, 2), keepdim=True).sqrt()
    # Looks are averaged as powers, as amplitudes, or nearly as levels.
    exponent = random.choice((1, 1, 1, 0.5, 0.1))

    power = 10 ** (scene.decibels / 10)
    amplitude = power.sqrt() * _clumping(draw)
    total = spread = torch.zeros(1)
    for look in range(looks):
        pulse = _pulse(draw, axial, lateral, shape, defocus, steering * (2 * look + 1 - looks) / looks)
        echo = torch.fft.ifft2(torch.fft.fft2(amplitude * draw.white(torch.cfloat)) * pulse)
        echo = echo + noise_power.sqrt() * torch.fft.ifft2(
            draw.white(torch.cfloat) * noise_pulse, norm="ortho"
        )
        total = total + echo.abs() ** (2 * exponent) / looks
        spread = spread + torch.fft.ifft2(pulse).abs().square() / looks
    # In single precision, the transform's rounding would swamp a dark region beside a bright one.
    powers = torch.stack([power, power * scene.specks]).double()
    expected, specks = filtered(powers, torch.fft.fft2(spread.double()).real).float()
    expected = (expected + noise_power).clamp(min=1e-6)
    level = 10 / exponent * total.clamp(min=1e-12).log10()
    return Echoes(level, 10 * expected.log10(), (specks / expected).clamp(0, 1), lateral)
