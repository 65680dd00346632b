"""Made-up anatomy: how strongly each point scatters, in decibels. Lengths are in the scanner's samples."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from training.draws import RandomDraws, filtered, sampled, turned

_REGIONS = 5
_PLAIN = 0.05  # The share of scenes without any structure.
# How much more an error counts there. Without this, the best guess fades what is faint or small.
_LESION_WEIGHT, _SPECK_WEIGHT = 0.5, 3.5


class Anatomy(NamedTuple):
    decibels: Tensor
    specks: Tensor  # The share of a point's power that is a speck's.
    weight: Tensor


def _fractal(draw: RandomDraws) -> Tensor:
    fy, fx = turned(draw.fy, draw.fx, draw.angle())
    frequency = torch.hypot(fy, fx * draw.scale(1, 3) ** draw.sometimes(0.4))
    noise = draw.noise((frequency + draw.scale(0.004, 0.04)) ** -draw.between(1, 2.4))
    bent = torch.where(draw.sometimes(0.5), torch.tanh(noise * draw.scale(1, 5)), noise)
    skewed = draw.sign() * (functional.softplus(2 * noise) - 1)
    return draw.between(1, 6) * torch.where(draw.sometimes(0.3), skewed, bent)


def _fibres(draw: RandomDraws) -> Tensor:
    noise = draw.noise(draw.gaussian(draw.scale(0.7, 4), draw.scale(4, 60), draw.angle()))
    bright = (noise - draw.between(-1.5, 1.2)).clamp(min=0)
    return draw.between(2, 9) * torch.where(draw.sometimes(0.8), bright, -bright)


def _folds(draw: RandomDraws) -> Tensor:
    """Winding bands, with thin lines between them."""
    width = draw.scale(1.6, 11)
    spectrum = draw.gaussian(width, width * draw.scale(1, 2.5), draw.angle())
    noise = draw.noise(spectrum * (1 - draw.sometimes(0.5) * draw.gaussian(2 * width)))
    bands = torch.tanh(draw.scale(1, 6) * (noise - draw.between(-0.7, 0.7)))
    lines = torch.exp(-(((noise - draw.between(-1, 1)) / draw.scale(0.1, 0.5)) ** 2))
    return draw.between(0, 5) * bands + draw.sometimes(0.65) * draw.between(-13, 13) * lines


def _cells(draw: RandomDraws) -> Tensor:
    """Lobules with walls: each belongs to the nearest of some scattered points."""
    size = draw.scale(6, 50)
    y, x = turned(draw.y, draw.x, draw.angle())
    y, x = y / size, x / (size * draw.scale(1, 5))
    table = torch.rand(3, draw.count, 64 * 64)
    nearest, second, level = torch.full_like(y, 9), torch.full_like(y, 9), torch.zeros_like(y)
    for index in range(9):
        row, column = y.floor() + index // 3 - 1, x.floor() + index % 3 - 1
        entry = (row % 64 * 64 + column % 64).long().flatten(1)
        down, across, own = (part.gather(1, entry).view_as(y) for part in table)
        distance = torch.hypot(row + down - y, column + across - x)
        level = torch.where(distance < nearest, own - 0.5, level)
        second = torch.minimum(second, torch.maximum(nearest, distance))
        nearest = torch.minimum(nearest, distance)
    walls = torch.exp(-(((second - nearest) * size / draw.scale(1.2, 7)) ** 2))
    return draw.between(0, 9) * level + draw.between(-7, 13) * walls + draw.between(-6, 6) * nearest


def _blobs(draw: RandomDraws) -> Tensor:
    width = draw.scale(1, 6)
    noise = draw.noise(draw.gaussian(width, width * draw.scale(1, 3), draw.angle()))
    return (
        draw.sign()
        * draw.between(3, 14)
        * torch.sigmoid((noise - draw.between(0.5, 2.4)) * draw.scale(2, 10))
    )


def _grains(draw: RandomDraws) -> Tensor:
    """Strong scatterers that are almost too close to tell apart."""
    dots = filtered(draw.dots(draw.scale(0.01, 0.12)), draw.gaussian(0.6)) * draw.white().mul(0.5).exp()
    return 10 * torch.log10(1 + draw.scale(10, 200) * dots.clamp(min=0)) - 3


def _textures(draw: RandomDraws, gentle: Tensor) -> Tensor:
    kinds = torch.stack([kind(draw) for kind in (_fractal, _fibres, _folds, _cells, _blobs, _grains)])
    chosen = torch.multinomial(torch.tensor([5.0, 8, 4, 1.5, 2, 0.5]), draw.count, replacement=True)
    texture = kinds[chosen, torch.arange(draw.count)]
    texture = texture + draw.sometimes(0.3) * draw.between(0.2, 0.7) * draw.others(texture)
    y, x = (along + draw.scale(2, 18) * draw.others(gentle) for along in (draw.y, draw.x))
    size = draw.scale(5, 20)
    ripple = draw.sometimes(0.4) * draw.between(0.1, 0.6) * size * draw.noise(draw.gaussian(size))
    texture = sampled(texture, y + ripple, x + ripple.rot90(1, (1, 2)))
    patches = draw.sometimes(0.3) * torch.sigmoid(draw.between(1, 4) * draw.smooth(5, 25))
    fading = (1 + draw.between(0, 0.4) * draw.others(gentle)).clamp(min=0)
    return torch.lerp(texture, draw.others(texture), patches) * fading


def _outlines(draw: RandomDraws, gentle: Tensor) -> Tensor:
    """The distance to a boundary, positive inside: of an organ, an ellipse, or a layer."""
    width = draw.scale(5, 35)
    noise = draw.noise(draw.gaussian(width, width * draw.scale(1, 3), draw.angle())) - draw.between(0, 1.8)
    y, x = turned(draw.y - draw.between(-70, 70), draw.x - draw.between(-70, 70), draw.angle())
    ellipse = draw.scale(4, 90) - torch.hypot(y, x * draw.scale(1, 2.2) ** draw.sometimes(0.7))
    layer = y + draw.between(0, 10) * draw.others(gentle)
    tube = draw.scale(3, 35) - layer.abs()
    organ = noise / torch.hypot(*torch.gradient(noise, dim=(1, 2))).clamp(min=1e-3)
    shape = torch.where(draw.sometimes(0.5), ellipse, torch.where(draw.sometimes(0.5), layer, tube))
    size = draw.scale(2, 12)
    rough = draw.sometimes(0.5) * draw.between(0, 0.5) * size * draw.noise(draw.gaussian(size))
    return torch.where(draw.sometimes(0.4), organ, shape) + rough


def _lesions(draw: RandomDraws) -> tuple[Tensor, Tensor]:
    """Small rounded patches that differ a little from their surroundings, and where they are."""
    decibels = inside = torch.zeros(1)
    present = draw.sometimes(0.35) * draw.between(0.3, 1)
    for _ in range(6):
        y, x = turned(draw.y - draw.between(-100, 100), draw.x - draw.between(-100, 100), draw.angle())
        edge = draw.scale(5, 26) - torch.hypot(y, x * draw.scale(1, 1.6) ** draw.sometimes(0.6))
        patch = draw.sometimes(present) * torch.sigmoid(edge / draw.scale(0.2, 1))
        decibels = decibels + draw.sign() * draw.scale(2, 7) * patch
        inside = torch.maximum(inside, patch)
    return decibels, inside


def _specks(draw: RandomDraws) -> tuple[Tensor, Tensor]:
    """Calcifications and wires, and where they are."""
    dots = draw.dots(draw.sometimes(0.3) * draw.scale(3e-5, 5e-4))
    width = draw.scale(0.6, 1.5)
    spots = (filtered(dots, draw.gaussian(width)) * 2 * torch.pi * width**2 * 1.4).clamp(0, 1)
    spots = torch.where(draw.sometimes(0.25), dots, torch.sigmoid((spots - 0.5) * 20))
    near = functional.max_pool2d(dots, 3, 1, 1)
    return spots * (draw.between(14, 26) + 1.5 * draw.smooth(5, 6)), near


def _beam_effects(draw: RandomDraws, gentle: Tensor) -> Tensor:
    """Shadows and enhancement below a point, and gain that varies with depth and from line to line."""
    below = torch.sigmoid((draw.y - draw.between(-150, 60)) / draw.scale(1, 15))
    beside = torch.sigmoid((draw.scale(3, 50) - (draw.x - draw.between(-90, 90)).abs()) / draw.scale(0.7, 6))
    shadow = draw.sometimes(0.2) * draw.between(-25, 7) * below * beside
    lines = draw.sometimes(0.12) * draw.between(0, 2) * draw.noise(draw.gaussian(60, draw.scale(1, 8)))
    depth = draw.sometimes(0.4) * draw.between(-0.07, 0.03) * draw.y
    return shadow + lines + depth + draw.sometimes(0.4) * draw.between(0, 2) * draw.others(gentle)


def random_anatomy(draw: RandomDraws) -> Anatomy:
    gentle = draw.smooth(22, 42)
    fine = draw.sometimes(0.65) * draw.between(0, 3.2) * draw.smooth(1.2, 7)
    mottle = fine + draw.between(0, 3) * draw.smooth(6, 30)
    textures, outlines = _textures(draw, gentle), _outlines(draw, gentle)
    # Whole scenes are simple or busy, as real ones are.
    textured, mottled, divided = (draw.between(-0.2, 1.4) for _ in range(3))

    def tissue() -> Tensor:
        texture = draw.sometimes(textured + 0.1) * draw.others(textures)
        return texture + draw.sometimes(mottled + 0.35) * draw.others(mottle)

    decibels = draw.between(-14, 6) + tissue()
    for _ in range(_REGIONS):
        edge, present = draw.others(outlines), draw.sometimes(divided + 0.1)
        level = torch.where(draw.sometimes(0.2), draw.between(-40, -18), draw.between(-18, 9))
        decibels = torch.lerp(
            decibels, level + tissue(), present * torch.sigmoid(edge / draw.scale(0.15, 2.5))
        )
        for _ in range(2):  # Walls, membranes and leaflets.
            offset = (edge - draw.sometimes(0.6) * draw.between(-10, 10)).abs()
            line = torch.sigmoid((draw.scale(0.5, 4.5) - offset) * draw.scale(1.2, 5))
            along = draw.between(0, 3) * draw.others(gentle) + draw.others(mottle)
            wall = torch.where(draw.sometimes(0.35), draw.between(-6, 16), decibels + draw.between(-14, 20))
            decibels = torch.lerp(decibels, wall + along, present * draw.sometimes(0.3) * line)

    (lesions, in_lesion), (specks, at_speck) = _lesions(draw), _specks(draw)
    structured = ~draw.sometimes(_PLAIN)
    decibels = decibels + lesions + specks + _beam_effects(draw, gentle)
    decibels = torch.where(structured, decibels.clamp(-45, 30), draw.between(-14, 6))
    weight = 1 + structured * (_LESION_WEIGHT * in_lesion + _SPECK_WEIGHT * at_speck)
    return Anatomy(decibels, structured * (1 - 10 ** (-specks / 10)), weight)
