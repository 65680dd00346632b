"""Synthetic anatomy: how strongly each point scatters, in decibels. Lengths are in the scanner's samples."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from training.draws import RandomDraws, fft_filter, resample, rotate

_REGIONS = 5
_PLAIN_SHARE = 0.05  # Of frames without any structure.
# How much more an error counts there. Without this, the network fades what is faint or small.
_LESION_WEIGHT = 0.5
_SPECK_WEIGHT = 3.5


class Anatomy(NamedTuple):
    decibels: Tensor
    specks: Tensor  # The share of a point's power that is a speck's.
    weight: Tensor  # Of an error, in the loss.


def _fractal(draw: RandomDraws) -> Tensor:
    fy, fx = rotate(draw.fy, draw.fx, draw.angle())
    frequency = torch.hypot(fy, fx * draw.log_uniform(1, 3) ** draw.chance(0.4))
    noise = draw.noise((frequency + draw.log_uniform(0.004, 0.04)) ** -draw.uniform(1, 2.4))
    bent = torch.where(draw.chance(0.5), torch.tanh(noise * draw.log_uniform(1, 5)), noise)
    skewed = draw.sign() * (functional.softplus(2 * noise) - 1)
    return draw.uniform(1, 6) * torch.where(draw.chance(0.3), skewed, bent)


def _fibres(draw: RandomDraws) -> Tensor:
    noise = draw.noise(draw.gaussian(draw.log_uniform(0.7, 4), draw.log_uniform(4, 60), draw.angle()))
    bright = (noise - draw.uniform(-1.5, 1.2)).clamp(min=0)
    return draw.uniform(2, 9) * torch.where(draw.chance(0.8), bright, -bright)


def _folds(draw: RandomDraws) -> Tensor:
    """Winding bands, with thin lines between them."""
    width = draw.log_uniform(1.6, 11)
    spectrum = draw.gaussian(width, width * draw.log_uniform(1, 2.5), draw.angle())
    noise = draw.noise(spectrum * (1 - draw.chance(0.5) * draw.gaussian(2 * width)))
    bands = torch.tanh(draw.log_uniform(1, 6) * (noise - draw.uniform(-0.7, 0.7)))
    lines = torch.exp(-(((noise - draw.uniform(-1, 1)) / draw.log_uniform(0.1, 0.5)) ** 2))
    return draw.uniform(0, 5) * bands + draw.chance(0.65) * draw.uniform(-13, 13) * lines


def _cells(draw: RandomDraws) -> Tensor:
    """Lobules with walls: each belongs to the nearest of some scattered points."""
    size = draw.log_uniform(6, 50)
    y, x = rotate(draw.y, draw.x, draw.angle())
    y, x = y / size, x / (size * draw.log_uniform(1, 5))
    table = torch.rand(3, draw.count, 64 * 64)
    nearest = torch.full_like(y, 9)
    second = torch.full_like(y, 9)
    level = torch.zeros_like(y)
    for index in range(9):
        row, column = y.floor() + index // 3 - 1, x.floor() + index % 3 - 1
        entry = (row % 64 * 64 + column % 64).long().flatten(1)
        down, across, cell_level = (part.gather(1, entry).view_as(y) for part in table)
        distance = torch.hypot(row + down - y, column + across - x)
        level = torch.where(distance < nearest, cell_level - 0.5, level)
        second = torch.minimum(second, torch.maximum(nearest, distance))
        nearest = torch.minimum(nearest, distance)
    walls = torch.exp(-(((second - nearest) * size / draw.log_uniform(1.2, 7)) ** 2))
    return draw.uniform(0, 9) * level + draw.uniform(-7, 13) * walls + draw.uniform(-6, 6) * nearest


def _blobs(draw: RandomDraws) -> Tensor:
    width = draw.log_uniform(1, 6)
    noise = draw.noise(draw.gaussian(width, width * draw.log_uniform(1, 3), draw.angle()))
    contrast = draw.sign() * draw.uniform(3, 14)
    return contrast * torch.sigmoid((noise - draw.uniform(0.5, 2.4)) * draw.log_uniform(2, 10))


def _grains(draw: RandomDraws) -> Tensor:
    """Strong scatterers that are almost too close to tell apart."""
    dots = fft_filter(draw.dots(draw.log_uniform(0.01, 0.12)), draw.gaussian(0.6))
    dots = dots * draw.white().mul(0.5).exp()
    return 10 * torch.log10(1 + draw.log_uniform(10, 200) * dots.clamp(min=0)) - 3


def _textures(draw: RandomDraws, drift: Tensor) -> Tensor:
    kinds = torch.stack([kind(draw) for kind in (_fractal, _fibres, _folds, _cells, _blobs, _grains)])
    chosen = torch.multinomial(torch.tensor([5.0, 8, 4, 1.5, 2, 0.5]), draw.count, replacement=True)
    texture = kinds[chosen, torch.arange(draw.count)]
    texture = texture + draw.chance(0.3) * draw.uniform(0.2, 0.7) * draw.shuffled(texture)
    y, x = (along + draw.log_uniform(2, 18) * draw.shuffled(drift) for along in (draw.y, draw.x))
    size = draw.log_uniform(5, 20)
    ripple = draw.chance(0.4) * draw.uniform(0.1, 0.6) * size * draw.noise(draw.gaussian(size))
    texture = resample(texture, y + ripple, x + ripple.rot90(1, (1, 2)))
    patches = draw.chance(0.3) * torch.sigmoid(draw.uniform(1, 4) * draw.smooth(5, 25))
    fading = (1 + draw.uniform(0, 0.4) * draw.shuffled(drift)).clamp(min=0)
    return torch.lerp(texture, draw.shuffled(texture), patches) * fading


def _outlines(draw: RandomDraws, drift: Tensor) -> Tensor:
    """Return the distance to a boundary, positive inside: of an organ, an ellipse, or a layer."""
    width = draw.log_uniform(5, 35)
    spectrum = draw.gaussian(width, width * draw.log_uniform(1, 3), draw.angle())
    noise = draw.noise(spectrum) - draw.uniform(0, 1.8)
    y, x = rotate(draw.y - draw.uniform(-70, 70), draw.x - draw.uniform(-70, 70), draw.angle())
    ellipse = draw.log_uniform(4, 90) - torch.hypot(y, x * draw.log_uniform(1, 2.2) ** draw.chance(0.7))
    layer = y + draw.uniform(0, 10) * draw.shuffled(drift)
    tube = draw.log_uniform(3, 35) - layer.abs()
    organ = noise / torch.hypot(*torch.gradient(noise, dim=(1, 2))).clamp(min=1e-3)
    shape = torch.where(draw.chance(0.5), ellipse, torch.where(draw.chance(0.5), layer, tube))
    size = draw.log_uniform(2, 12)
    rough = draw.chance(0.5) * draw.uniform(0, 0.5) * size * draw.noise(draw.gaussian(size))
    return torch.where(draw.chance(0.4), organ, shape) + rough


def _lesions(draw: RandomDraws) -> tuple[Tensor, Tensor]:
    """Return small rounded patches that differ a little from their surroundings, and their mask."""
    decibels = torch.zeros(1)
    inside = torch.zeros(1)
    present = draw.chance(0.35) * draw.uniform(0.3, 1)
    for _ in range(6):
        y, x = rotate(draw.y - draw.uniform(-100, 100), draw.x - draw.uniform(-100, 100), draw.angle())
        edge = draw.log_uniform(5, 26) - torch.hypot(y, x * draw.log_uniform(1, 1.6) ** draw.chance(0.6))
        patch = draw.chance(present) * torch.sigmoid(edge / draw.log_uniform(0.2, 1))
        decibels = decibels + draw.sign() * draw.log_uniform(2, 7) * patch
        inside = torch.maximum(inside, patch)
    return decibels, inside


def _specks(draw: RandomDraws) -> tuple[Tensor, Tensor]:
    """Return calcifications and wires, and their mask."""
    dots = draw.dots(draw.chance(0.3) * draw.log_uniform(3e-5, 5e-4))
    width = draw.log_uniform(0.6, 1.5)
    spots = (fft_filter(dots, draw.gaussian(width)) * 2 * torch.pi * width**2 * 1.4).clamp(0, 1)
    spots = torch.where(draw.chance(0.25), dots, torch.sigmoid((spots - 0.5) * 20))
    near = functional.max_pool2d(dots, 3, 1, 1)
    return spots * (draw.uniform(14, 26) + 1.5 * draw.smooth(5, 6)), near


def _beam_effects(draw: RandomDraws, drift: Tensor) -> Tensor:
    """Shadows and enhancement below a point, and gain that varies with depth and from line to line."""
    below = torch.sigmoid((draw.y - draw.uniform(-150, 60)) / draw.log_uniform(1, 15))
    inside = draw.log_uniform(3, 50) - (draw.x - draw.uniform(-90, 90)).abs()
    beside = torch.sigmoid(inside / draw.log_uniform(0.7, 6))
    shadow = draw.chance(0.2) * draw.uniform(-25, 7) * below * beside
    lines = draw.chance(0.12) * draw.uniform(0, 2) * draw.noise(draw.gaussian(60, draw.log_uniform(1, 8)))
    depth = draw.chance(0.4) * draw.uniform(-0.07, 0.03) * draw.y
    return shadow + lines + depth + draw.chance(0.4) * draw.uniform(0, 2) * draw.shuffled(drift)


def random_anatomy(draw: RandomDraws) -> Anatomy:
    drift = draw.smooth(22, 42)  # Slowly varying noise, which many steps reuse.
    fine = draw.chance(0.65) * draw.uniform(0, 3.2) * draw.smooth(1.2, 7)
    mottle = fine + draw.uniform(0, 3) * draw.smooth(6, 30)
    textures = _textures(draw, drift)
    outlines = _outlines(draw, drift)
    # Whole frames are simple or busy, as real ones are.
    textured, mottled, divided = (draw.uniform(-0.2, 1.4) for _ in range(3))

    def tissue() -> Tensor:
        texture = draw.chance(textured + 0.1) * draw.shuffled(textures)
        return texture + draw.chance(mottled + 0.35) * draw.shuffled(mottle)

    decibels = draw.uniform(-14, 6) + tissue()
    for _ in range(_REGIONS):
        edge = draw.shuffled(outlines)
        present = draw.chance(divided + 0.1)
        level = torch.where(draw.chance(0.2), draw.uniform(-40, -18), draw.uniform(-18, 9))
        region = level + tissue()
        decibels = torch.lerp(decibels, region, present * torch.sigmoid(edge / draw.log_uniform(0.15, 2.5)))
        for _ in range(2):  # Walls, membranes and leaflets.
            offset = (edge - draw.chance(0.6) * draw.uniform(-10, 10)).abs()
            line = torch.sigmoid((draw.log_uniform(0.5, 4.5) - offset) * draw.log_uniform(1.2, 5))
            along = draw.uniform(0, 3) * draw.shuffled(drift) + draw.shuffled(mottle)
            wall = torch.where(draw.chance(0.35), draw.uniform(-6, 16), decibels + draw.uniform(-14, 20))
            decibels = torch.lerp(decibels, wall + along, present * draw.chance(0.3) * line)

    lesions, in_lesion = _lesions(draw)
    specks, at_speck = _specks(draw)
    structured = ~draw.chance(_PLAIN_SHARE)
    decibels = decibels + lesions + specks + _beam_effects(draw, drift)
    decibels = torch.where(structured, decibels.clamp(-45, 30), draw.uniform(-14, 6))
    weight = 1 + structured * (_LESION_WEIGHT * in_lesion + _SPECK_WEIGHT * at_speck)
    return Anatomy(decibels, structured * (1 - 10 ** (-specks / 10)), weight)
