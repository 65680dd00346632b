"""What a scanner does between its echoes and its screen. Each step treats a frame and its truth alike.

The truth is the frame's expected value: the mean of all the frames that the same scene could give. Only a
speck that happens to be brighter than that counts as it is, since diffusion cannot brighten the others.
"""

import math
import random
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from training.anatomy import Anatomy, random_anatomy
from training.draws import RandomDraws, filtered, sampled, turned
from training.overlays import overlaid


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


Mapping = Callable[[Tensor], Tensor]
_QUANTILES = 15
_JPEG_BLOCK = 8


def _compression(draw: RandomDraws) -> Mapping:
    """From decibels to a brightness between 0 and 1: a logarithm under a grey curve, or a root."""
    span = torch.where(draw.sometimes(0.9), draw.between(38, 78), draw.between(78, 120))
    floor, gamma = span * draw.between(0.35, 0.72), torch.where(draw.sometimes(0.3), 1, draw.scale(0.75, 2))
    s_curve = draw.sometimes(0.1) * draw.between(0, 1)
    by_root, root, top = draw.sometimes(0.13), draw.scale(0.2, 0.9), draw.between(2, 22)

    def compress(level: Tensor) -> Tensor:
        grey = ((level + floor) / span).clamp(0, 1) ** gamma
        grey = torch.lerp(grey, grey * grey * (3 - 2 * grey), s_curve)
        return torch.where(by_root, 10 ** ((level - top).clamp(max=0) * root / 20), grey)

    return compress


def _compressed(compress: Mapping, level: Tensor, expected: Tensor) -> tuple[Tensor, Tensor]:
    """Speckle moves the level by an amount whose distribution is the same all over a frame."""
    ordered = (level - expected).flatten(1).sort().values
    # Quantiles at even steps of a normal variable reach far into both tails.
    normal = torch.linspace(-3.5, 3.5, _QUANTILES)
    amounts = ordered[:, (torch.special.ndtr(normal) * ordered.shape[1]).long()]
    truth = torch.zeros_like(level)
    for share, amount in zip(torch.softmax(-(normal**2) / 2, 0), amounts.T, strict=True):
        truth += share * compress(expected + amount[:, None, None])
    return compress(level), truth


def _scan_conversion(draw: RandomDraws, lateral: Tensor) -> Mapping:
    """Zoom, rotation and a fan, from lines that may be far apart."""
    step = torch.where(draw.sometimes(0.62), draw.scale(0.6, 1.15), draw.scale(0.2, 0.6))
    angle = draw.sometimes(0.5) * draw.between(-0.8, 0.8) + draw.sometimes(0.05) * torch.pi / 2
    y, x = turned(draw.y * step, draw.x * step * draw.scale(0.6, 1.2) ** draw.sometimes(0.15), angle)
    x = x * (1 - draw.sometimes(0.6) * draw.between(0, 0.004) * y)
    moved = draw.sometimes(0.68)
    y, x = torch.where(moved, y, draw.y), torch.where(moved, x, draw.x)
    apart = torch.where(draw.sometimes(0.14), (lateral * draw.between(0.8, 2.5)).round().clamp(1, 6), 1)
    left = (x / apart).floor() * apart
    share = (x - left) / apart
    nearest = draw.sometimes(0.015)
    y, share = torch.where(nearest, y.round(), y), torch.where(nearest, share.round(), share)
    return lambda lines: torch.lerp(sampled(lines, y, left), sampled(lines, y, left + apart), share)


def _own_smoothing(draw: RandomDraws, level: Tensor) -> Tensor:
    """Many scanners fill the speckle's nulls, or smooth it a little, before anyone sees it."""
    around = filtered(level, draw.gaussian(draw.scale(0.8, 3)))
    filled = torch.maximum(level, around - draw.between(0, 6))
    return torch.where(draw.sometimes(0.06), torch.lerp(filled, around, draw.between(0, 0.5)), level)


def _jpeg(draw: RandomDraws, frames: Tensor) -> Tensor:
    """Rounds the cosine transform of each block, more coarsely at higher frequencies."""
    index = torch.arange(_JPEG_BLOCK).float()
    cosines = torch.cos((2 * index + 1) * index[:, None] * torch.pi / (2 * _JPEG_BLOCK))
    cosines = cosines / cosines.norm(dim=1, keepdim=True)
    steps = (10 + 1.2 * (index + index[:, None]) ** 1.75).clamp(max=110) * draw.scale(0.08, 0.8)[
        ..., None, None
    ]
    offset = (random.randrange(_JPEG_BLOCK), random.randrange(_JPEG_BLOCK))
    across = draw.side // _JPEG_BLOCK
    blocks = frames.roll(offset, (1, 2)).view(-1, across, _JPEG_BLOCK, across, _JPEG_BLOCK).transpose(2, 3)
    blocks = cosines.T @ (((cosines @ blocks @ cosines.T) / steps).round() * steps) @ cosines
    return blocks.transpose(2, 3).reshape(frames.shape).roll((-offset[0], -offset[1]), (1, 2))


def displayed(
    beams: RandomDraws, screen: RandomDraws, echoes: Echoes, weight: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """The frame and its truth in grey levels, and `weight` at the same pixels."""
    compress, convert = _compression(beams), _scan_conversion(screen, echoes.lateral)
    level, expected = _own_smoothing(beams, echoes.level), echoes.expected
    if random.random() < 0.5:
        frame, truth = map(convert, _compressed(compress, level, expected))
    else:
        frame, truth = _compressed(compress, convert(level), convert(expected))
    truth = torch.lerp(truth, truth.maximum(frame), convert(echoes.specks))

    draw = screen
    frame = torch.lerp(
        truth, frame, torch.where(draw.sometimes(0.04), draw.between(0.3, 1), 1)
    )  # Persistence.
    blur = draw.gaussian(draw.sometimes(0.17) * draw.between(0.3, 1.2))
    unsharp = 1 + draw.sometimes(0.06) * draw.between(0.2, 1.2) * (1 - draw.gaussian(draw.scale(0.8, 3)))
    black = draw.sometimes(0.1) * draw.between(0, 30)
    white = torch.where(draw.sometimes(0.1), draw.between(120, 255), 255)
    frame, truth = (black + (white - black) * filtered(part, blur * unsharp) for part in (frame, truth))
    return frame, truth.clamp(0, 255), convert(weight)


def stored(draw: RandomDraws, frames: Tensor) -> Tensor:
    """Video noise, compression and rounding."""
    frames = (frames + draw.sometimes(0.12) * draw.between(0, 3) * draw.white()).clamp(0, 255)
    return torch.where(draw.sometimes(0.1), _jpeg(draw, frames), frames).round().clamp(0, 255)


SIDE = 192
_BEAM_SIDE = 256
_BORDER = 8  # Filters wrap round the edges, so these are cut off.


def simulate(count: int, seed: int) -> Tensor:
    """(count, 3, SIDE, SIDE) on PyTorch's default device: the frame, its truth, and the weight of an error.

    The weight is 0 at the pixels that the mask leaves out.
    """
    random.seed(seed)
    torch.manual_seed(seed)
    beams, screen = RandomDraws(count, _BEAM_SIDE), RandomDraws(count, SIDE + 2 * _BORDER)
    scene = random_anatomy(beams)
    frame, truth, weight = displayed(beams, screen, echoes(beams, scene), scene.weight)
    frame, truth, tissue = overlaid(screen, frame, truth)
    return torch.stack([stored(screen, frame), truth, weight * tissue], 1)[
        ..., _BORDER:-_BORDER, _BORDER:-_BORDER
    ]
