"""Simulated ultrasound frames with their truth, which are all that the network learns from.

The truth is the frame's expected value: the mean of all the frames that the same anatomy could give. Only a
speck that happens to be brighter than that counts as it is, since diffusion cannot brighten the others.
Each step from the echoes to the screen treats a frame and its truth alike.
"""

import math
import random
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from training.anatomy import Anatomy, random_anatomy
from training.draws import RandomDraws, fft_filter, resample, rotate
from training.overlays import add_overlays

SIDE = 192
_BEAM_SIDE = 256
_BORDER = 8  # Filters wrap round the edges, so these are cut off.
_QUANTILES = 15
_JPEG_BLOCK = 8

Transform = Callable[[Tensor], Tensor]


class Planes(NamedTuple):
    frame: Tensor
    truth: Tensor
    weight: Tensor  # Of an error.


class Echoes(NamedTuple):
    level: Tensor  # In decibels, with speckle.
    expected: Tensor  # The expected power, in decibels.
    specks: Tensor  # Their share of the expected power.
    lateral: Tensor  # The pulse's width.


def _pulse(
    draw: RandomDraws, axial: Tensor, lateral: Tensor, shape: Tensor, defocus: Tensor, angle: Tensor
) -> Tensor:
    """Return the point spread function's spectrum, with unit power. A `shape` above 1 gives side lobes."""
    fy, fx = rotate(draw.fy, draw.fx, angle)
    down, across = 2 * (math.pi * axial * fy) ** 2, 2 * (math.pi * lateral * fx) ** 2
    spectrum = torch.polar(torch.exp(-down - across**shape), defocus * across)
    return spectrum / spectrum.abs().square().mean((1, 2), keepdim=True).sqrt()


def _clumping(draw: RandomDraws) -> Tensor:
    """Return gains for sparse scatterers, which give brighter speckle than Rayleigh's law."""
    spread = draw.chance(0.12) * draw.uniform(0.15, 0.6)
    return torch.exp(spread * draw.white() - spread**2)


def _form_echoes(draw: RandomDraws, anatomy: Anatomy) -> Echoes:
    """Image the anatomy coherently, and compound the looks. A batch shares their number."""
    looks = 1 if random.random() < 0.58 else random.choice((2, 3, 3, 4, 5, 6, 7, 9))
    axial = draw.log_uniform(0.45, 2.4)
    lateral = axial * torch.where(draw.chance(0.9), draw.uniform(1, 3.2), draw.log_uniform(0.4, 4.5))
    shape = torch.where(draw.chance(0.2), draw.log_uniform(0.7, 3), 1)
    defocus = draw.chance(0.07) * draw.uniform(0, 1.5)
    steering = draw.chance(0.25) * draw.uniform(0, 0.35)
    noise_power = draw.chance(0.22) * 10 ** ((draw.uniform(-32, -6) + draw.uniform(0, 0.06) * draw.y) / 10)
    noise_pulse = draw.gaussian(axial * draw.log_uniform(0.4, 1), lateral * draw.log_uniform(0.1, 0.8))
    noise_pulse = noise_pulse / noise_pulse.square().mean((1, 2), keepdim=True).sqrt()
    # Looks are averaged as powers, as amplitudes, or nearly as levels.
    exponent = random.choice((1, 1, 1, 0.5, 0.1))

    power = 10 ** (anatomy.decibels / 10)
    amplitude = power.sqrt() * _clumping(draw)
    total = torch.zeros(1)
    spread = torch.zeros(1)
    for look in range(looks):
        pulse = _pulse(draw, axial, lateral, shape, defocus, steering * (2 * look + 1 - looks) / looks)
        echo = torch.fft.ifft2(torch.fft.fft2(amplitude * draw.white(torch.cfloat)) * pulse)
        noise = torch.fft.ifft2(draw.white(torch.cfloat) * noise_pulse, norm="ortho")
        echo = echo + noise_power.sqrt() * noise
        total = total + echo.abs() ** (2 * exponent) / looks
        spread = spread + torch.fft.ifft2(pulse).abs().square() / looks
    # In single precision, the transform's rounding would swamp a dark region beside a bright one.
    powers = torch.stack([power, power * anatomy.specks]).double()
    expected, specks = fft_filter(powers, torch.fft.fft2(spread.double()).real).float()
    expected = (expected + noise_power).clamp(min=1e-6)
    level = 10 / exponent * total.clamp(min=1e-12).log10()
    return Echoes(level, 10 * expected.log10(), (specks / expected).clamp(0, 1), lateral)


def _compression(draw: RandomDraws) -> Transform:
    """Draw a map from decibels to a brightness of 0 to 1: a logarithm under a grey curve, or a root."""
    span = torch.where(draw.chance(0.9), draw.uniform(38, 78), draw.uniform(78, 120))
    floor = span * draw.uniform(0.35, 0.72)
    gamma = torch.where(draw.chance(0.3), 1, draw.log_uniform(0.75, 2))
    s_curve = draw.chance(0.1) * draw.uniform(0, 1)
    by_root = draw.chance(0.13)
    root = draw.log_uniform(0.2, 0.9)
    top = draw.uniform(2, 22)

    def compress(level: Tensor) -> Tensor:
        grey = ((level + floor) / span).clamp(0, 1) ** gamma
        grey = torch.lerp(grey, grey * grey * (3 - 2 * grey), s_curve)
        return torch.where(by_root, 10 ** ((level - top).clamp(max=0) * root / 20), grey)

    return compress


def _compress_pair(compress: Transform, level: Tensor, expected: Tensor) -> tuple[Tensor, Tensor]:
    """Return the frame and its truth. Speckle's offsets have the same distribution all over a frame."""
    ordered = (level - expected).flatten(1).sort().values
    # Quantiles at even steps of a normal variable reach far into both tails.
    normal = torch.linspace(-3.5, 3.5, _QUANTILES)
    amounts = ordered[:, (torch.special.ndtr(normal) * ordered.shape[1]).long()]
    truth = torch.zeros_like(level)
    for share, amount in zip(torch.softmax(-(normal**2) / 2, 0), amounts.T, strict=True):
        truth += share * compress(expected + amount[:, None, None])
    return compress(level), truth


def _scan_conversion(draw: RandomDraws, lateral: Tensor) -> Transform:
    """Draw a zoom, a rotation and a fan, from lines that may be far apart."""
    step = torch.where(draw.chance(0.62), draw.log_uniform(0.6, 1.15), draw.log_uniform(0.2, 0.6))
    angle = draw.chance(0.5) * draw.uniform(-0.8, 0.8) + draw.chance(0.05) * torch.pi / 2
    y, x = rotate(draw.y * step, draw.x * step * draw.log_uniform(0.6, 1.2) ** draw.chance(0.15), angle)
    x = x * (1 - draw.chance(0.6) * draw.uniform(0, 0.004) * y)
    moved = draw.chance(0.68)
    y, x = torch.where(moved, y, draw.y), torch.where(moved, x, draw.x)
    apart = torch.where(draw.chance(0.14), (lateral * draw.uniform(0.8, 2.5)).round().clamp(1, 6), 1)
    left = (x / apart).floor() * apart
    share = (x - left) / apart
    nearest = draw.chance(0.015)
    y = torch.where(nearest, y.round(), y)
    share = torch.where(nearest, share.round(), share)
    return lambda lines: torch.lerp(resample(lines, y, left), resample(lines, y, left + apart), share)


def _scanner_smoothing(draw: RandomDraws, level: Tensor) -> Tensor:
    """Fill the speckle's nulls, or smooth it a little, as many scanners do."""
    around = fft_filter(level, draw.gaussian(draw.log_uniform(0.8, 3)))
    filled = torch.maximum(level, around - draw.uniform(0, 6))
    return torch.where(draw.chance(0.06), torch.lerp(filled, around, draw.uniform(0, 0.5)), level)


def _jpeg(draw: RandomDraws, frames: Tensor) -> Tensor:
    """Round the cosine transform of each block, more coarsely at higher frequencies."""
    index = torch.arange(_JPEG_BLOCK).float()
    cosines = torch.cos((2 * index + 1) * index[:, None] * torch.pi / (2 * _JPEG_BLOCK))
    cosines = cosines / cosines.norm(dim=1, keepdim=True)
    steps = (10 + 1.2 * (index + index[:, None]) ** 1.75).clamp(max=110)
    steps = steps * draw.log_uniform(0.08, 0.8)[..., None, None]
    offset = (random.randrange(_JPEG_BLOCK), random.randrange(_JPEG_BLOCK))
    across = draw.side // _JPEG_BLOCK
    blocks = frames.roll(offset, (1, 2)).view(-1, across, _JPEG_BLOCK, across, _JPEG_BLOCK).transpose(2, 3)
    blocks = cosines.T @ (((cosines @ blocks @ cosines.T) / steps).round() * steps) @ cosines
    return blocks.transpose(2, 3).reshape(frames.shape).roll((-offset[0], -offset[1]), (1, 2))


def _display(beams: RandomDraws, screen: RandomDraws, echoes: Echoes, weight: Tensor) -> Planes:
    """Convert the echoes into grey levels on the screen, and `weight` to the same pixels."""
    compress = _compression(beams)
    convert = _scan_conversion(screen, echoes.lateral)
    level = _scanner_smoothing(beams, echoes.level)
    if random.random() < 0.5:
        frame, truth = map(convert, _compress_pair(compress, level, echoes.expected))
    else:
        frame, truth = _compress_pair(compress, convert(level), convert(echoes.expected))
    truth = torch.lerp(truth, truth.maximum(frame), convert(echoes.specks))

    persistence = torch.where(screen.chance(0.04), screen.uniform(0.3, 1), 1)
    frame = torch.lerp(truth, frame, persistence)
    blur = screen.gaussian(screen.chance(0.17) * screen.uniform(0.3, 1.2))
    sharpening = screen.chance(0.06) * screen.uniform(0.2, 1.2)
    unsharp = 1 + sharpening * (1 - screen.gaussian(screen.log_uniform(0.8, 3)))
    black = screen.chance(0.1) * screen.uniform(0, 30)
    white = torch.where(screen.chance(0.1), screen.uniform(120, 255), 255)
    frame, truth = (black + (white - black) * fft_filter(part, blur * unsharp) for part in (frame, truth))
    return Planes(frame, truth.clamp(0, 255), convert(weight))


def _degrade(draw: RandomDraws, frames: Tensor) -> Tensor:
    """Add video noise, compression and rounding."""
    frames = (frames + draw.chance(0.12) * draw.uniform(0, 3) * draw.white()).clamp(0, 255)
    return torch.where(draw.chance(0.1), _jpeg(draw, frames), frames).round().clamp(0, 255)


def simulate(count: int, seed: int) -> Tensor:
    """Return the `Planes` of `count` frames, as (count, 3, SIDE, SIDE) on PyTorch's default device.

    The weight is 0 at the pixels that the mask leaves out.
    """
    random.seed(seed)
    torch.manual_seed(seed)
    beams = RandomDraws(count, _BEAM_SIDE)
    screen = RandomDraws(count, SIDE + 2 * _BORDER)
    anatomy = random_anatomy(beams)
    frame, truth, weight = _display(beams, screen, _form_echoes(beams, anatomy), anatomy.weight)
    frame, truth, tissue = add_overlays(screen, frame, truth)
    planes = torch.stack([_degrade(screen, frame), truth, weight * tissue], 1)
    return planes[..., _BORDER:-_BORDER, _BORDER:-_BORDER]
