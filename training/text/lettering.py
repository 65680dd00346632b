"""Random lines of text, in installed fonts and in invented ones."""

import functools
import string
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from training.text.echoes import Random, log_uniform

_FONTS = Path("/usr/share/fonts/truetype/dejavu")
_SCRIPTS = ((0x410, 0x450), (0x3B1, 0x3CA), (0x5D0, 0x5EB), (0x627, 0x63B), (0xFE91, 0xFEF4), (0xE0, 0xF7))


@functools.cache
def _font_files() -> list[Path]:
    files = sorted(_FONTS.glob("DejaVuS*.ttf"))
    if not files:
        raise SystemExit(f"The DejaVu fonts are not in {_FONTS}")
    plain = [file for file in files if not any(word in file.name for word in ("Serif", "Oblique"))]
    return files + 2 * plain


@functools.cache
def _font(file: Path | None, size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    if file is None:
        return ImageFont.load_default(size)
    return ImageFont.truetype(file, size, layout_engine=ImageFont.Layout.BASIC)


def _word(rng: Random) -> str:
    length = rng.integers(2, 9)
    kind = rng.random()
    if kind < 0.25:
        return "".join(rng.choice(list(string.digits * 3 + "/.-:"), length))
    letters = "".join(rng.choice(list(string.ascii_lowercase + "aeiloi"), length))
    return letters.upper() if kind < 0.65 else letters.title() + rng.choice(["", "", ",", "^", ":"])


def _typeset(rng: Random, size: int) -> Image.Image:
    text = " ".join(_word(rng) for _ in range(rng.integers(1, 4)))
    file: Path | None = _font_files()[rng.integers(len(_font_files()))]
    kind = rng.random()
    if kind < 0.12:
        text = "".join(map(chr, rng.integers(*_SCRIPTS[rng.integers(len(_SCRIPTS))], len(text))))
        file = _FONTS / rng.choice(["DejaVuSans.ttf", "DejaVuSans-Bold.ttf"])
    elif kind < 0.24:
        file = None
    elif kind < 0.28:
        text = rng.choice(list("ABDEFGHKMNPRSW2345689"))
    font = ImageFont.load_default_imagefont() if 0.2 < kind < 0.24 else _font(file, size)
    canvas = Image.new("L", (int(1.6 * max(size, 11) * (len(text) + 1)), 2 * size + 8))
    draw = ImageDraw.Draw(canvas)
    draw.fontmode = "1" if rng.random() < 0.3 else "L"
    if rng.random() < 0.2:
        pitch = size * rng.uniform(0.75, 1.15)
        for number, letter in enumerate(text):
            draw.text((2 + round(number * pitch), 2), letter, 255, font)
    else:
        draw.text((2, 2), text, 255, font)
    return canvas


def _invented(rng: Random, size: int) -> Image.Image:
    """Glyphs of strokes on a grid. With few they are like an old scanner's, and with many like Chinese."""
    count = rng.integers(2, 8)
    dense = size > 11 and rng.random() < 0.6
    zoom = rng.choice([1, 3])
    grid = 6 if dense else 2
    cell = np.array([1 if dense else rng.uniform(0.45, 0.7), 1 if dense else 0.8]) * size * zoom * 0.9
    pitch = cell[0] + size * zoom * rng.uniform(0.15, 0.35)
    canvas = Image.new("L", (int(count * pitch) + 8 * zoom, (size + 8) * zoom))
    draw = ImageDraw.Draw(canvas)
    width = max(zoom, round(size * zoom * rng.uniform(0.04, 0.09 if dense else 0.15)))
    for number in range(count):
        for stroke in range(rng.integers(5, 11) if dense else rng.integers(3, 6)):
            ends = np.stack([rng.choice(grid + 1, 2, replace=False) for _ in range(2)], 1)
            if stroke == 0:
                ends[:, 1] = 0, grid
            if rng.random() < 0.75:
                axis = rng.integers(2) if stroke else 0
                ends[1, axis] = ends[0, axis]
            points = ends / grid * cell + (number * pitch + 3 * zoom, 3 * zoom)
            draw.line(points.round().ravel().tolist(), 255, width)
    return canvas.reduce(int(zoom))


def line_of_text(rng: Random) -> np.ndarray:
    """How much of each pixel the ink covers, from 0 to 1, cut close to the ink."""
    size = round(log_uniform(rng, 9, 24) if rng.random() < 0.8 else rng.uniform(24, 48))
    canvas = _invented(rng, size) if rng.random() < 0.18 else _typeset(rng, size)
    canvas = canvas.crop(canvas.getbbox())
    kind = rng.random()
    if kind < 0.07 and size < 15:
        canvas = canvas.resize(
            (canvas.width * 2, canvas.height * int(rng.integers(1, 3))), Image.Resampling.NEAREST
        )
    elif kind < 0.3:
        canvas = canvas.resize((int(canvas.width * rng.uniform(0.7, 1.3)) + 1, canvas.height))
    cover = np.asarray(canvas, np.float32) / 255
    cover /= max(cover.max(), 0.1)
    return np.rot90(cover, rng.choice([1, 3])) if rng.random() < 0.05 else cover
