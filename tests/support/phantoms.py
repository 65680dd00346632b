"""Simulated B-mode pictures whose truth is known, and things to draw on them."""

from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage

GREY_PER_DB = 255 / 60


class Phantom(NamedTuple):
    noisy: np.ndarray
    truth: np.ndarray
    points: np.ndarray


def speckle_over(decibels, width, seed=0):
    """Echoes of random scatterers under a Gaussian pulse of this (y, x) width, and their expected level."""
    random = np.random.default_rng(seed)
    amplitude = 10 ** (decibels / 20)
    field = amplitude * (random.normal(size=amplitude.shape) + 1j * random.normal(size=amplitude.shape))
    pulse = ndimage.gaussian_filter(np.pad([[1.0]], 40), width)
    power = np.abs(ndimage.gaussian_filter(field, width)) ** 2 / (2 * (pulse**2).sum())
    expected = ndimage.gaussian_filter(amplitude**2, np.divide(width, np.sqrt(2)))
    # The logarithm of an exponential variable falls short of its mean's by Euler's constant.
    noisy, truth = (128 + GREY_PER_DB * 10 * np.log10(p) for p in (power * np.exp(np.euler_gamma), expected))
    return np.rint(noisy).clip(0, 255).astype(np.uint8), truth.clip(0, 255)


def phantom(width, seed=0, shading=0.0, side=512):
    """Discs, a vessel, a membrane and point targets, laid out afresh for each seed."""
    random = np.random.default_rng([seed, 1])
    y, x = np.indices((side, side)) * 512 / side
    decibels = shading * (np.sin(x / 90 + seed) * np.cos(y / 120) - y / 512 + 0.5)
    for row, radius in ((70, 30), (160, 17), (230, 8)):
        for column, level in zip(range(56, 512, 100), random.permutation([-25, -12, -6, 6, 12]), strict=True):
            centre = np.add((row, column), random.uniform(-12, 12, 2))
            decibels[np.hypot(y - centre[0], x - centre[1]) < radius] += level
    across = np.abs(y - 390 - random.uniform(-0.1, 0.1) * (x - 256))
    decibels[across < 21] += 9
    decibels[across < 18] = -25
    decibels[np.abs(y - 470 - 10 * np.sin(x / 70 + seed)) < 2.5] += 13
    points = (np.c_[random.integers(285, 320, 8), np.arange(50, 500, 58)] * side / 512).astype(int)
    return _with_points(decibels, points, width, seed)


def layers(width, seed=0):
    """Wavy layers that fade with depth, slanted fibres, a cyst with its bright tail, and a shadow."""
    random = np.random.default_rng([seed, 2])
    y, x = np.indices((512, 512)).astype(float)
    decibels = 5 - 12 * y / 512
    for depth, level in zip((50, 120, 250, 400), random.permutation([-7, -4, 4, 7]), strict=True):
        below = y - depth - 14 * np.sin(x / random.uniform(50, 130) + random.uniform(0, 6))
        decibels += level * (below > 0) + 9 * (np.abs(below) < 2)
    decibels += 6 * ((y > 145) & (y < 225) & ((y + random.uniform(0.2, 0.5) * x) % 45 < 4))
    for column, level, behind in zip(random.permutation([130, 370]), (-24, 12), (5, -12), strict=True):
        decibels += behind * ndimage.gaussian_filter(1.0 * ((y > 320) & (np.abs(x - column) < 40)), 6)
        decibels[np.hypot((y - 315) / 30, (x - column) / 44) < 1] = level
    return _with_points(decibels, np.c_[random.integers(75, 98, 8), np.arange(50, 500, 58)], width, seed)


def organs(width, seed=0):
    """Gradual shading throughout, with soft lesions and tilted ellipses of any contrast."""
    random = np.random.default_rng([seed, 3])
    y, x = np.indices((512, 512))
    shading = ndimage.gaussian_filter(random.normal(size=(512, 512)), 45)
    decibels = 4 * (shading - shading.mean()) / shading.std()
    for index in range(14):
        offset = (x - random.uniform(20, 490) + 1j * (y - random.uniform(90, 490))) * 1j ** random.uniform(
            0, 2
        )
        radius = np.hypot(offset.real / random.uniform(15, 70), offset.imag / random.uniform(10, 35))
        decibels += (
            random.uniform(3, 12) * (-1) ** (index // 2) * (radius < 1 if index % 2 else np.exp(-(radius**2)))
        )
    return _with_points(decibels, np.c_[random.integers(20, 50, 8), np.arange(50, 500, 58)], width, seed)


def neck(width, seed=0):
    """Muscle with oblique fibres, over a walled artery and a gland with a nodule and specks."""
    random = np.random.default_rng([seed, 4])
    y, x = np.indices((384, 384)).astype(float)

    def noise(*blur):
        field = ndimage.gaussian_filter(random.normal(size=(768, 768)), blur, mode="wrap")
        return field / field.std()

    def fibres(slope):
        places = [y + slope * x + 0.0005 * x**2, x]
        return 6 * ndimage.map_coordinates(noise(1.7, 32), places, order=1, mode="wrap").clip(-0.4) - 9

    wave, mottle = (noise(blur, blur)[:384, :384] for blur in (45, 7))
    decibels = fibres(0) + 4
    for depth, below in ((38, fibres(0.3)), (150 - 0.07 * x, mottle - 1), (338, fibres(-0.15) - 2)):
        decibels = np.where(y + 5 * wave > depth, below, decibels)
        decibels[np.abs(y + 5 * wave - depth) < 2.5] = 9
    decibels[np.hypot((y - 222) / 24, (x - 272) / 33) + 0.04 * mottle < 1] -= 6
    for radius, level in ((64, 8), (59, -10), (55, 2), (52, -26)):
        decibels[np.hypot(1.08 * (y - 240), x - 105) < radius] = level
    return _with_points(decibels, np.array([(285, 230), (296, 262), (280, 320)]), width, seed)


def _with_points(decibels, points, width, seed):
    for row, column in points:
        decibels[row - 1 : row + 2, column - 1 : column + 2] += 23
    return Phantom(*speckle_over(decibels, width, seed), points)


def psnr(picture, truth):
    return 10 * np.log10(255**2 / np.mean((picture - truth.astype(float)) ** 2))


def point_contrast(picture, truth, points):
    """The share of the point targets' height over the median that is kept."""
    kept, whole = (np.mean(image[*points.T]) - np.median(image) for image in (picture, truth))
    return kept / whole


def scan_shape(kind, shape=(300, 400)):
    y, x = np.indices(shape)
    x = x - shape[1] / 2
    if kind == "rectangle":
        return (abs(x) < 120) & (y > 40) & (y < 260)
    if kind == "trapezoid":
        return (abs(x) < 70 + y / 4) & (y > 40) & (y < 260)
    apex, nearest = {"sector": (30, 0), "convex": (-30, 90)}[kind]
    radius = np.hypot(y - apex, x)
    return (abs(x) < 0.62 * (y - apex)) & (radius > nearest) & (radius < 262 - apex)


def lettering(shape, places, *, size=13, smooth=False):
    """How much ink lies on each pixel, from 0 to 1: a label, a caliper and a dotted line at each (x, y)."""
    image = Image.new("L", shape[::-1])
    draw = ImageDraw.Draw(image)
    draw.fontmode = "L" if smooth else "1"
    for x, y in places:
        draw.text((x, y), "LT 2.3 cm", 255, ImageFont.load_default(size))
        x, y = x + 10, y + size + 14
        draw.line((x - 6, y, x + 6, y), 255)
        draw.line((x, y - 6, x, y + 6), 255)
        draw.point([(x + 5 * step, y + step) for step in range(3, 8)], 255)
    return np.array(image) / 255
