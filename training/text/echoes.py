"""Simulated pictures without text: B-mode, M-mode, spectra, Doppler colour, and things that are no scan."""

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage

SIDE = 256
_SHAPE = (SIDE, SIDE)
ROWS, COLUMNS = np.indices(_SHAPE, np.float32)
Random = np.random.Generator


def log_uniform(rng: Random, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def field(rng: Random, height: float, width: float, blocky: bool = False) -> np.ndarray:
    """Noise of about unit variance, whose patches have this size."""
    coarse = rng.standard_normal((int(SIDE / height) + 2, int(SIDE / width) + 2), np.float32)
    method = Image.Resampling.NEAREST if blocky else Image.Resampling.BICUBIC
    return np.asarray(Image.fromarray(coarse).resize(_SHAPE, method))


def _speckle(rng: Random, power: np.ndarray, widths: tuple[float, float], looks: int) -> np.ndarray:
    """Decibels of the echo from scatterers of this power."""
    total = np.zeros(_SHAPE, np.float32)
    for _ in range(2 * looks):
        total += ndimage.gaussian_filter(rng.standard_normal(_SHAPE, np.float32) * power**0.5, widths) ** 2
    return 10 * np.log10(total + 1e-12)


def _displayed(rng: Random, decibels: np.ndarray) -> np.ndarray:
    levels = (decibels - np.median(decibels)) * 255 / rng.uniform(28, 80) + rng.uniform(-15, 150)
    return 255 * (levels.clip(0, 255) / 255) ** rng.uniform(0.85, 1.6)


def _warped(rng: Random, values: np.ndarray) -> np.ndarray:
    """The picture as a part of a fan, or turned, with its beams at up to 70 degrees from the vertical."""
    angle = rng.uniform(-1.2, 1.2) * rng.random()
    radius = log_uniform(rng, 130, 900)
    down = ROWS - SIDE / 2 + radius * np.cos(angle)
    across = COLUMNS - SIDE / 2 + radius * np.sin(angle)
    places = (np.hypot(down, across) - radius, (np.arctan2(across, down) - angle) * radius)
    return ndimage.map_coordinates(
        values, np.add(places, SIDE / 2), order=int(rng.random() < 0.8), mode="mirror"
    )


def b_mode(rng: Random) -> np.ndarray:
    anatomy = rng.uniform(0, 9) * field(rng, 60, 80) + rng.uniform(0, 4) * field(rng, 12, 20)
    if rng.random() < 0.6:  # Fibres and fascia.
        fibres = field(rng, rng.uniform(2, 9), rng.uniform(10, 90))
        anatomy += rng.uniform(2, 10) * np.maximum(fibres, rng.uniform(-1, 1))
    if rng.random() < 0.5:  # Cysts and vessels.
        size = log_uniform(rng, 10, 80)
        anatomy -= rng.uniform(10, 45) * (field(rng, size, size * 1.3) > rng.uniform(-0.5, 1.3))
    if rng.random() < 0.5:  # The walls of organs.
        anatomy += rng.uniform(8, 30) * (np.abs(field(rng, 50, 120)) < rng.uniform(0.02, 0.1))
    if rng.random() < 0.3:  # Shadows, and streaks along the beam.
        anatomy += rng.uniform(2, 7) * field(rng, 150, rng.uniform(3, 25))
    if rng.random() < 0.4:  # Wires and calcifications, some in a row.
        rows, columns = rng.integers(0, SIDE, (2, rng.integers(3, 40)))
        rows[: len(rows) // 3] = rows[0]
        anatomy[rows, columns] += rng.uniform(20, 50)
    axial = log_uniform(rng, 0.35, 2.2)
    widths = (axial, max(axial * log_uniform(rng, 1, 4.5), 0.55))
    decibels = _speckle(rng, 10 ** (anatomy / 10), widths, rng.choice([1, 1, 1, 2, 4]))
    if rng.random() < 0.5:
        decibels = ndimage.gaussian_filter(decibels, log_uniform(rng, 0.4, 1.8))
    if rng.random() < 0.3:
        decibels += rng.uniform(0.3, 1.5) * (decibels - ndimage.gaussian_filter(decibels, rng.uniform(1, 3)))
    if rng.random() < 0.55:
        decibels = _warped(rng, decibels)
    if rng.random() < 0.15:  # Enlarged for a large screen, and perhaps with little contrast.
        part = int(SIDE / rng.uniform(1.5, 4))
        decibels = np.asarray(
            Image.fromarray(decibels[:part, :part]).resize(_SHAPE, Image.Resampling.BICUBIC)
        )
        decibels = decibels * rng.uniform(0.3, 1)
    return _displayed(rng, decibels)


def _heartbeat(rng: Random) -> np.ndarray:
    """A periodic curve between 0 and 1, with a value for each column."""
    phase = 2 * np.pi * COLUMNS[0] / log_uniform(rng, 18, 220)
    if rng.random() < 0.35:
        return ((1 + np.sin(phase + rng.uniform(0, 7))) / 2) ** log_uniform(rng, 1, 10)
    curve = sum(
        rng.normal() / k * np.sin(k * phase + rng.uniform(0, 7)) for k in range(1, rng.integers(3, 7))
    )
    return ((curve - np.min(curve)) / np.ptp(curve)) ** rng.uniform(1, 3)


def m_mode(rng: Random) -> np.ndarray:
    layers = 8 * field(rng, rng.uniform(5, 30), 400)
    decibels = _speckle(rng, 10 ** (layers / 10), (rng.uniform(0.5, 1.5), log_uniform(rng, 1, 14)), 1)
    rows = ROWS + rng.uniform(3, 30) * _heartbeat(rng) * field(rng, 70, 900)
    decibels = ndimage.map_coordinates(decibels, (rows, COLUMNS), order=1, mode="mirror")
    return _displayed(rng, decibels + rng.uniform(0, 2) * field(rng, 2, 1.5))


def spectrum(rng: Random) -> np.ndarray:
    baseline = rng.uniform(60, 230)
    peaks = log_uniform(rng, 15, 190) * (_heartbeat(rng) + rng.uniform(-0.3, 0.3))
    peaks += rng.uniform(0, 7) * field(rng, 300, rng.uniform(1, 4))[0]
    share = (baseline - ROWS) / np.where(np.abs(peaks) < 1, 1, peaks)
    flow = (share > 0) * np.clip((1 - share) * rng.uniform(4, 20), 0, 1) * np.abs(share) ** rng.uniform(0, 3)
    flow *= np.abs(baseline - ROWS) > rng.uniform(0, 8)
    if rng.random() < 0.4:  # Laminar flow leaves a window under the envelope.
        flow *= share > rng.uniform(0.2, 0.6)
    grain = (log_uniform(rng, 1, 6), log_uniform(rng, 1, 4), rng.random() < 0.4)
    noise = field(rng, *grain) ** 2 + field(rng, *grain) ** 2
    noise += rng.choice([0, 0, 3]) * (flow > 0)
    decibels = 10 * np.log10((flow + log_uniform(rng, 1e-4, 2e-2)) * noise + 1e-9)
    levels = (rng.uniform(110, 260) + decibels * rng.uniform(5, 12)).clip(0, 255)
    return levels[::-1] if rng.random() < 0.4 else levels


_MAPS = (
    [(0, 255, 255), (0, 80, 255), (0, 0, 110), (110, 0, 0), (255, 30, 0), (255, 255, 0)],
    [(150, 200, 255), (0, 0, 255), (0, 0, 70), (70, 0, 0), (255, 0, 0), (255, 200, 150)],
    [(0, 230, 120), (40, 170, 255), (10, 40, 190), (190, 20, 20), (250, 140, 30), (180, 240, 60)],
    [(90, 0, 0), (200, 30, 0), (255, 120, 0), (255, 200, 0), (255, 255, 0), (255, 255, 60)],
    [(70, 0, 60), (170, 40, 30), (230, 120, 30), (255, 190, 90), (255, 230, 170), (255, 250, 220)],
    [(0, 0, 200), (0, 200, 255), (0, 220, 0), (255, 255, 0), (255, 120, 0), (220, 0, 0)],
)


def add_flow(rng: Random, picture: np.ndarray) -> None:
    """Paint colour flow, power Doppler or a stiffness map over an RGB picture."""
    size = log_uniform(rng, 3.5, 45)
    strength = field(rng, size, size * rng.uniform(0.6, 2)) + rng.uniform(0, 0.6) * field(rng, 3, 4)
    strength += field(rng, 90, 90) * rng.uniform(0, 1) - rng.uniform(0.2, 1.6)
    kind = rng.choice(len(_MAPS), p=[0.2, 0.12, 0.2, 0.3, 0.12, 0.06])
    if rng.random() < 0.4:  # Small vessels that branch.
        size = log_uniform(rng, 6, 24)
        strength = rng.uniform(0.2, 1.5) - rng.uniform(2, 4) * np.abs(
            field(rng, size, size * rng.uniform(0.6, 1.5))
        )
        strength += 0.7 * field(rng, 6, 6) + 0.7 * field(rng, 25, 25)
    if rng.random() < 0.5:  # Flow in a band, as high as a line of text.
        strength -= 3 * (np.abs(field(rng, rng.uniform(25, 90), 250)) > rng.uniform(0.4, 0.9))
    if kind in (3, 4):
        value = strength * rng.uniform(0.4, 1.8)
    else:
        grain = (rng.uniform(1.5, 6), rng.uniform(2, 7), rng.random() < 0.5)
        value = (
            0.5
            + rng.uniform(0.1, 0.5) * field(rng, 40, 40)
            + log_uniform(rng, 0.02, 0.5) * field(rng, *grain)
        )
        value %= 1
    if rng.random() < 0.4:  # Flow is measured on a coarser grid than the tissue.
        down, across = rng.integers(1, 5, 2)
        cells = np.ix_(np.arange(SIDE) // down * down, np.arange(SIDE) // across * across)
        strength = strength[cells]
        value = value[cells]
    if rng.random() < 0.4:
        strength, value = (
            _warped(np.random.default_rng(int(size * 1e6)), part) for part in (strength, value)
        )
    colours = np.stack(
        [np.interp(value, np.linspace(0, 1, 6), part) for part in np.transpose(_MAPS[kind])], -1
    )
    cover = (strength * rng.choice([3, 1000, 1000])).clip(0, 1) * (rng.uniform(0.3, 0.7) if kind == 5 else 1)
    picture += cover[..., None] * (colours - picture)


def photograph(rng: Random) -> np.ndarray:
    """Shaded shapes that hide one another, which have the statistics of a photograph."""
    canvas = Image.new("RGB", (2 * SIDE, 2 * SIDE), (int(rng.integers(256)),) * 3)
    draw = ImageDraw.Draw(canvas)
    vividness = rng.choice([0, 0, 12, 40])
    cast = rng.normal(0, vividness, 3)
    smallest = log_uniform(rng, 3, 60)
    for size in smallest / rng.uniform(0.002, 1, int(min(9000 / smallest**1.5, 700))) ** 0.6:
        colour = tuple((rng.uniform(0, 255) + cast + rng.normal(0, vividness, 3)).astype(int).tolist())
        centre = rng.uniform(0, 2 * SIDE, 2)
        if rng.random() < 0.4:
            draw.ellipse([*centre, *(centre + size * rng.uniform(0.4, 2, 2))], colour)
        else:
            draw.polygon((centre + rng.normal(0, size, (rng.integers(3, 6), 2))).ravel().tolist(), colour)
    picture = np.asarray(canvas.reduce(2), np.float32)
    texture = sum(field(rng, size, size) * size ** rng.uniform(0.1, 0.6) for size in (1.2, 3, 8, 25, 70))
    picture = (
        picture * rng.uniform(0.3, 1) + rng.uniform(0, 60) + log_uniform(rng, 0.5, 6) * np.atleast_3d(texture)
    )
    blur = log_uniform(rng, 0.3, 2)
    return ndimage.gaussian_filter(picture, (blur, blur, 0))
