"""Pieces of a scanner's screen, with the truth about where their text and their echoes are."""

import io

import numpy as np
from PIL import Image, ImageDraw, ImageFilter
from scipy import ndimage

from training.text import echoes
from training.text.echoes import COLUMNS, ROWS, SIDE, Random, log_uniform
from training.text.lettering import line_of_text

_LUMA = np.array([0.299, 0.587, 0.114], np.float32)
_INKS = (
    (255, 255, 0),
    (0, 255, 255),
    (0, 255, 0),
    (255, 170, 0),
    (120, 190, 255),
    (240, 230, 140),
    (255, 40, 40),
)
_LEAST_CONTRAST = 35


def _ink(rng: Random) -> np.ndarray:
    kind = rng.random()
    if kind < 0.55:
        return np.full(3, 255 if kind < 0.18 else rng.uniform(60, 255))
    if kind < 0.67:
        return np.full(3, rng.uniform(0, 30))
    if kind < 0.94:
        return (np.array(_INKS[rng.integers(len(_INKS))]) * rng.uniform(0.7, 1) + rng.uniform(0, 50, 3)).clip(
            0, 255
        )
    return rng.uniform(0, 255, 3)


def _scan(rng: Random) -> np.ndarray:
    kind = rng.choice(3, p=[0.72, 0.1, 0.18])
    grey = (echoes.b_mode, echoes.m_mode, echoes.spectrum)[kind](rng).astype(np.float32)
    picture = np.dstack([grey] * 3)
    if rng.random() < 0.2:
        tint = rng.uniform(0.1, 0.5) * rng.choice([1, 1, -1])
        picture = 255 * (picture / 255) ** np.array([1 - tint / 2, 1, 1 + 2 * tint if tint > 0 else 1 + tint])
    if kind < 2 and rng.random() < 0.4:
        echoes.add_flow(rng, picture)
    if rng.random() < 0.15:  # Shrunk, as in the search for large text.
        half = picture.reshape(SIDE // 2, 2, SIDE // 2, 2, 3).mean(axis=(1, 3))
        picture = np.tile(half, (2, 2, 1))
    return picture


def _add_surround(rng: Random, picture: np.ndarray, is_echo: np.ndarray) -> None:
    """Cover a part of the picture with a background, banners and grey bars."""
    if rng.random() < 0.45:
        angle = rng.choice([rng.uniform(0, 7), rng.integers(4) * np.pi / 2])
        outside = (ROWS - SIDE / 2) * np.cos(angle) + (COLUMNS - SIDE / 2) * np.sin(angle) > rng.uniform(
            -130, 90
        )
        picture[outside] = rng.choice([0, 0, 0, rng.uniform(0, 50)])
        is_echo[outside] = False
    for _ in range(rng.choice([0, 0, 0, 0, 1, 1, 2, 6])):
        top, left = rng.integers(-40, SIDE, 2).clip(0)
        height, width = rng.permutation([rng.integers(8, 70), rng.integers(20, 400)])
        box = np.s_[top : top + height, left : left + width]
        colour = rng.uniform(10, 240) + rng.normal(0, 25, 3) * (rng.random() < 0.5)
        ramp = ((ROWS if rng.random() < 0.7 else COLUMNS)[box] - top)[..., None] * rng.normal(0, 1.5)
        step = rng.choice([1, 1, 16])
        picture[box] = (colour + ramp // step * step * (rng.random() < 0.5)).clip(0, 255)
        is_echo[box] = False


def _add_graphics(rng: Random, picture: np.ndarray) -> None:
    """Draw what is to be kept: boxes, cursors, calipers, ticks and traces."""
    zoom = int(rng.choice([1, 2]))
    layer = Image.new("L", (SIDE * zoom, SIDE * zoom))
    draw = ImageDraw.Draw(layer)
    width = int(rng.integers(zoom, 2 * zoom + 1))

    def line(*points: np.ndarray) -> None:
        draw.line((np.concatenate([np.ravel(point) for point in points]) * zoom).tolist(), 255, width)

    start, end = rng.uniform(0, SIDE, (2, 2)).round()
    kind = rng.choice([0, 1, 2, 3, 3, 4, 4, 5])
    if kind == 0:
        lean = np.array([rng.choice([0, rng.uniform(-50, 50)]), 0])
        line(start, np.array([end[0], start[1]]), end + lean, np.array([start[0], end[1]]) + lean, start)
    elif kind in (1, 2, 3):
        if kind == 1:
            axis = rng.integers(2)
            end[axis] = start[axis]
        dash = rng.uniform(1, 6, 2) * (rng.integers(2, size=2) if kind == 1 else 0.3) + 0.5
        for point in np.linspace(start, end, int(np.hypot(*(end - start)) / log_uniform(rng, 4, 25)) + 1):
            line(point.round(), point.round() + dash)
        if rng.random() < 0.4:
            line(start, end)
        arms = rng.uniform(3, 8) * np.array([[1, 0], [0, 1]] if rng.random() < 0.7 else [[1, 1], [1, -1]])
        for point in (start, end) if kind > 1 else ():
            for arm in arms.round():
                line(point - arm, point + arm)
    elif kind == 4:  # An ECG, or the envelope of a spectrum.
        phase = (COLUMNS[0] + start[0]) % rng.uniform(35, 160)
        waves = ((10, 3, 4), (20, 1.5, rng.uniform(-30, 45)), (24, 1.5, -8), (45, rng.uniform(4, 14), 9))
        curve = sum(height * np.exp(-(((phase - at) / spread) ** 2)) for at, spread, height in waves)
        line(np.column_stack([COLUMNS[0], start[1] - curve + rng.normal(0, rng.choice([0, 0.5, 1.5]), SIDE)]))
    else:
        draw.ellipse(
            ((np.array([start, start + rng.uniform(25, 200, 2)])) * zoom).ravel().tolist(), None, 255, width
        )
    picture += np.asarray(layer.reduce(zoom))[..., None] / np.float32(255) * (_ink(rng) - picture)


def _add_text(rng: Random, picture: np.ndarray, is_text: np.ndarray, is_echo: np.ndarray) -> None:
    cover = np.pad(line_of_text(rng)[: SIDE - 8, : SIDE - 8], 2)
    top, left = (rng.integers(0, SIDE - side + 1) for side in cover.shape)
    box = np.s_[top : top + cover.shape[0], left : left + cover.shape[1]]
    if is_text[box].any():
        return
    under = picture[box]
    ink = _ink(rng)
    style = rng.random()
    opposite = 0 if ink @ _LUMA > 100 else 255
    if style < 0.05:
        under[:] = opposite + rng.uniform(0, 50) * (-1 if opposite else 1)
        is_echo[box] = False
    elif style < 0.2:
        halo = ndimage.maximum_filter(cover, 3) if style < 0.13 else np.roll(cover, (1, 1), (0, 1))
        under += halo[..., None] * (opposite - under)
    else:
        difference = ink - under[cover > 0.4]
        contrast = np.abs(difference @ _LUMA) + 0.25 * np.ptp(difference, axis=-1)
        if not contrast.size or np.percentile(contrast, 25) < _LEAST_CONTRAST:
            return
    under += cover[..., None] * rng.choice([1, 1, 1, 0.8]) * (ink - under)
    is_text[box][1:-1, 1:-1] = True
    if rng.random() < 0.08:  # A line of the same colour runs under or through the text.
        row = top + rng.integers(len(cover) // 2, len(cover))
        picture[row : row + rng.integers(1, 3), max(left - rng.integers(80), 0) : left + 200] = ink


def _degraded(rng: Random, picture: np.ndarray) -> np.ndarray:
    if rng.random() < 0.12:
        picture = picture + rng.uniform(0.5, 4) * rng.standard_normal((SIDE, SIDE, rng.choice([1, 3])))
    image = Image.fromarray(picture.clip(0, 255).round().astype(np.uint8))
    if rng.random() < 0.25:
        image = image.filter(ImageFilter.GaussianBlur(rng.uniform(0.3, 0.9)))
    if rng.random() < 0.15:
        image = image.convert("L").convert("RGB")
    if rng.random() < 0.45:
        data = io.BytesIO()
        image.save(data, "JPEG", quality=int(rng.integers(25, 96)), subsampling=int(rng.integers(3)))
        image = Image.open(data)
    return np.asarray(image)


def scene(rng: Random) -> np.ndarray:
    """(rows, columns, 5) in 8 bits: RGB; 1 within a line of text; 1 where there are echoes."""
    is_scan = rng.random() < 0.87
    picture = (_scan(rng) if is_scan else echoes.photograph(rng)).astype(np.float32).clip(0, 255)
    is_echo = np.full((SIDE, SIDE), is_scan)
    _add_surround(rng, picture, is_echo)
    is_echo &= ndimage.maximum_filter(picture.max(axis=-1) > 6, 5)
    for _ in range(rng.choice([0, 1, 2, 3, 5])):
        _add_graphics(rng, picture)
    is_text = np.zeros((SIDE, SIDE), bool)
    for _ in range(rng.choice([0, 3, 6, 10])):
        _add_text(rng, picture, is_text, is_echo)
    return np.dstack([_degraded(rng, picture), is_text, is_echo])
