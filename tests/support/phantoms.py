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
