"""What a scanner does between its echoes and its screen. Each step treats a frame and its truth alike.

The truth is the frame's expected value: the mean of all the frames that the same scene could give. Only a
speck that happens to be brighter than that counts as it is, since diffusion cannot brighten the others.
"""

import random
from collections.abc import Callable

import torch
from torch import Tensor

from training.draws import RandomDraws, filtered, sampled, turned
from training.echoes import Echoes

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
