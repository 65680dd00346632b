"""What a screen shows besides tissue: the scan's edge, text, rulers, traces and colour flow."""

import random
import string

import numpy as np
import torch
from PIL import Image, ImageDraw, ImageFont
from torch import Tensor
from torch.nn import functional

from training.draws import RandomDraws, rotate

_DRAWINGS = 6
_LETTERS = string.ascii_letters + string.ascii_uppercase + 3 * string.digits + "+++   .%/"


def _drawing(side: int) -> np.ndarray:
    """Draw random text and marks, and return how much of each pixel they cover."""
    page = Image.new("L", (side, side))
    pen = ImageDraw.Draw(page)
    pen.fontmode = random.choice(("1", "L"))
    for _ in range(random.randint(1, 3)):
        size = random.randint(9, 26)
        length = random.randint(1, 20)
        lines = ("".join(random.choices(_LETTERS, k=length)) for _ in range(random.choice((1, 1, 2, 6))))
        corner = random.randrange(-20, side), random.randrange(-10, side)
        weight = random.choice((0, 0.02, 0.04)) * size
        pen.text(corner, "\n".join(lines), 255, ImageFont.load_default(size), spacing=0, stroke_width=weight)
    for _ in range(random.randint(0, 2)):
        start, end = ([random.randrange(side) for _ in range(2)] for _ in range(2))
        kind = random.choice(("corner", "line", "dots", "bar"))
        if kind == "dots":
            for x, y in np.linspace(start, end, random.randint(4, 25)).round():
                pen.rectangle((x, y, x + 1, y + 1), 255)
        elif kind == "bar":
            for index in range(16):
                pen.rectangle((*start, start[0] + 14, start[1] + 8 * (16 - index)), 16 * index + 15)
        else:
            bend = (start[0], end[1]) if kind == "corner" else start
            width = random.randint(1, 2)
            # The outlines of two boxes can run side by side.
            offsets = (0, width + random.randint(1, 2))
            for offset in offsets[: random.randint(1, 2)]:
                pen.line([value + offset for value in (*start, *bend, *end)], 255, width)
    return np.asarray(page, np.float32) / 255


def _depth_inside_scan(draw: RandomDraws) -> Tensor:
    """Return each pixel's distance from a straight or curved scan edge, which is often nearly level."""
    level = draw.uniform(-0.2, 0.2) + torch.pi * draw.chance(0.2)
    y, x = rotate(draw.y, draw.x, torch.where(draw.chance(0.35), level, 2 * draw.angle()))
    bend = draw.chance(0.5) * draw.uniform(-0.006, 0.006) * draw.uniform(0, 1)
    depth = (draw.uniform(-40, 90) - y - bend * x**2) / (1 + (2 * bend * x) ** 2).sqrt()
    return torch.where(draw.chance(0.22), depth, draw.side)


def _add_rim(draw: RandomDraws, pictures: Tensor, depth: Tensor) -> Tensor:
    """Add the bright sample with which some scanners end each line, often after dark ones.

    The sample is thinner than a pixel, so scan conversion leaves it as a row of dashes.
    """
    present = draw.chance(0.45)
    width = draw.uniform(0.25, 1.1)
    dark = present * draw.chance(0.65) * (depth < width + draw.uniform(0.5, 1.8))
    pictures = pictures * (1 - dark * (draw.uniform(0.3, 0.7) + 0.15 * draw.white()).clamp(0, 1))
    uneven = (1 - draw.chance(0.5) * draw.uniform(0, 0.5) * draw.white().abs()).clamp(min=0)
    return torch.lerp(pictures, draw.uniform(150, 255), present * (depth < width) * uneven)


def add_overlays(draw: RandomDraws, frame: Tensor, truth: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Return the frame, its truth and a tissue mask. That is often all true, as users can turn it off."""
    depth = _depth_inside_scan(draw)
    masked = draw.chance(0.4)
    along = torch.where(draw.chance(0.5), draw.y, draw.x) * draw.sign()
    outside = (depth < 0) | (draw.chance(0.1) & (along > draw.uniform(30, 92)))
    frame, rimmed = _add_rim(draw, torch.stack([frame, truth]), depth)
    # Only the mask distinguishes a rim from a drawn line, which must stay.
    truth = torch.where(masked, truth, rimmed)
    background = draw.chance(0.2) * draw.uniform(0, 50).round()

    drawings = torch.as_tensor(np.stack([_drawing(draw.side) for _ in range(_DRAWINGS)]), device=frame.device)
    ink = drawings[torch.randint(_DRAWINGS, (draw.count,))]
    ink = ink * draw.chance(torch.where(outside.any(2, True).any(1, True), 0.4, 0.08))
    brightness = draw.uniform(90, 340).clamp(max=255)
    frame = torch.lerp(torch.where(outside, background, frame), brightness, ink)
    truth = torch.lerp(torch.where(outside, background, truth), brightness, ink)

    near_ink = torch.where(draw.chance(0.5), functional.max_pool2d(ink, 3, 1, 1), ink) > 0
    flow = draw.chance(0.1) & (draw.smooth(1.5, 12) > draw.uniform(0.8, 2.5))
    return frame, truth, ~((outside | near_ink | flow) & masked)
