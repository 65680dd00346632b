"""Scanners' screens with known tissue, and names burned into them. Nothing here is used in training."""

import functools
import io
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage

from echolume.formats import Clip, Region

SHAPE = (480, 640)
WHITE = (255, 255, 255)


class Screen(NamedTuple):
    """`kept` is true where `pixels` shows tissue, colour or a trace."""

    pixels: np.ndarray
    kept: np.ndarray
    regions: tuple = ()


def clip_of(*frames, **details):
    return Clip("clip", len(frames), frames.__getitem__, **details)


def as_rgb(frame):
    return np.broadcast_to(np.atleast_3d(frame), (*frame.shape[:2], 3)).copy()


def burn(frame, text, place, size=16, colour=WHITE, font=None, outline=0, smooth=True):
    """Return the frame in RGB with this text, and the pixels that its glyphs cover by a quarter or more."""
    face = ImageFont.truetype(font, size) if font else ImageFont.load_default(size)
    picture = Image.fromarray(as_rgb(frame))
    glyphs = Image.new("L", picture.size)
    for canvas, ink, border in ((picture, colour, outline), (glyphs, 255, 0)):
        draw = ImageDraw.Draw(canvas)
        draw.fontmode = "L" if smooth else "1"
        draw.text(place, text, ink, face, stroke_width=border, stroke_fill="black")
    return np.array(picture), np.asarray(glyphs) >= 64


def compressed(frame, quality):
    data = io.BytesIO()
    Image.fromarray(frame).save(data, "JPEG", quality=quality)
    return np.array(Image.open(data))


def speckle(shape=SHAPE, seed=0):
    return _speckle(tuple(shape), seed).copy()


@functools.lru_cache(32)
def _speckle(shape, seed):
    rng = np.random.default_rng(seed)
    real, imaginary = ndimage.gaussian_filter(rng.standard_normal((2, *shape)), (0, 0.9, 2))
    decibels = 20 * np.log10(np.hypot(real, imaginary))
    rows, columns = np.indices(shape)
    decibels += 4 * np.sin(rows / 23 + np.cos(columns / 70)) - np.median(decibels)
    return (95 + 4 * decibels).clip(1, 255).astype(np.uint8)


def fan(apex=(20, 320), radii=(40, 400), angle=0.65):
    rows, columns = np.indices(SHAPE)
    down = rows - apex[0]
    across = columns - apex[1]
    radius = np.hypot(down, across)
    return (radius > radii[0]) & (radius < radii[1]) & (np.abs(np.arctan2(across, down)) < angle)


def rectangle(left, top, right, bottom):
    inside = np.zeros(SHAPE, bool)
    inside[top : bottom + 1, left : right + 1] = True
    return inside


def screen_of(inside, seed=0):
    return Screen(as_rgb(speckle(seed=seed) * inside), inside)


def sector(seed=0):
    """A fan with a cyst, a shadow and a far field that are nearly black."""
    rows, columns = np.indices(SHAPE)
    gain = np.clip((430 - rows) / 150, 0.06, 1)
    gain[np.hypot(rows - 200, columns - 290) < 35] = 0.04
    gain[(rows > 220) & (np.abs(np.arctan2(columns - 320, rows - 20) - 0.3) < 0.07)] = 0.05
    return Screen(as_rgb((speckle(seed=seed) * gain * fan()).astype(np.uint8)), fan())


def dual(seed=0):
    """Two fans side by side, of which one is dimmer."""
    left, right = (fan((60, column), (30, 300), 0.5) for column in (160, 480))
    return Screen(as_rgb(speckle(seed=seed) * left + speckle(seed=seed + 1) // 2 * right), left | right)


def colour_flow(seed=0):
    """A sector with a vessel in red, one in blue, a colour box, and an ECG below."""
    pixels, kept, _ = screen_of(fan(), seed)
    rows, columns = np.indices(SHAPE)
    speed = speckle(seed=seed + 1)[rows // 2, columns // 2] / 160
    for row, colour in ((190, (255, 70, 0)), (250, (0, 90, 255))):
        vessel = (np.abs(rows - row - (columns - 320) / 5) < 9 + 8 * speed) & (np.abs(columns - 320) < 80)
        pixels[vessel] = (speed[vessel, None].clip(0.4, 1) * colour).astype(np.uint8)
    picture = Image.fromarray(pixels)
    draw = ImageDraw.Draw(picture)
    draw.rectangle((238, 150, 402, 300), outline=(0, 220, 220))
    time = np.arange(60, 580)
    phase = (time + 7 * seed) % 130
    waves = ((25, 6, 4), (50, 2, 26), (56, 2, -7), (90, 9, 7))
    ecg = 460 - sum(height * np.exp(-(((phase - at) / width) ** 2)) for at, width, height in waves)
    draw.line(list(zip(time.tolist(), ecg.tolist(), strict=True)), (0, 200, 60), 2)
    pixels = np.array(picture)
    return Screen(pixels, kept | pixels.any(axis=-1))


def _with_strip(strip, layout, seed):
    """A small sector above a strip of 200 × 540 pixels."""
    pixels, kept, _ = screen_of(fan(radii=(20, 200)), seed)
    pixels[250:450, 40:580] = strip[..., None]
    units = ("cm/s" if layout == "spectral" else "cm", "s")
    regions = (
        Region((190, 20, 450, 225), "2d", 1, ("cm", "cm"), (0.05, 0.05), True),
        Region((40, 250, 579, 449), layout, 3 if layout == "spectral" else 1, units, (0.5, 0.01), True),
    )
    return Screen(pixels, kept | pixels.any(axis=-1), regions)


def spectral(seed=0):
    """The short-time Fourier transform of the signal from pulsing flow, and a baseline."""
    rng = np.random.default_rng(seed)
    phase = np.arange(270) % 55 / 55
    peak = 0.08 + 0.27 * np.exp(-(((phase - 0.25) / 0.11) ** 2))
    frequencies = peak[:, None, None] * rng.uniform(0.1, 1, (270, 60, 1)) ** 0.5
    signal = np.exp(2j * np.pi * (frequencies * np.arange(128) + rng.random((270, 60, 1)))).sum(axis=1)
    signal += 0.3 * rng.standard_normal(signal.shape)
    decibels = 20 * np.log10(np.abs(np.fft.fft(signal * np.hanning(128), 400)))
    strip = (5.5 * decibels[:, np.arange(170, -30, -1)] - 80).clip(0, 255)
    strip = strip.T.repeat(2, axis=1).astype(np.uint8)
    strip[170] = 200
    return _with_strip(strip, "spectral", seed)


def m_mode(seed=0):
    """One line of speckle, whose walls move with the heartbeat."""
    rows, columns = np.indices((200, 540))
    depth = rows + 30 + 14 * np.sin(columns / 18) * np.sin(rows / 45)
    lines = ndimage.map_coordinates(speckle((260, 70), seed).astype(float), (depth, columns / 8), order=1)
    gain = np.where(np.abs(depth - 130) < 25, 0.1, 1) + (np.abs(depth - 175) < 4)
    return _with_strip((lines * gain).clip(1, 255).astype(np.uint8), "m-mode", seed)


def page(paper=WHITE, ink=(0, 0, 0)):
    """A report, or in other colours a screen for entering the patient."""
    pixels = np.full((*SHAPE, 3), paper, np.uint8)
    for number, top in enumerate(range(20, 440, 34)):
        pixels[top - 3 : top + 22, 300:600] = np.abs(np.array(paper) - 40)
        pixels = burn(pixels, f"Field {number} of the patient:", (20, top), colour=ink)[0]
        pixels = burn(pixels, "Mustermann, Erika 1964-08-12", (310, top), colour=ink)[0]
    return pixels
