"""Nodules in simulated speckle, with their true masks."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage


@dataclass(frozen=True)
class Nodule:
    data: np.ndarray
    truth: np.ndarray
    spacing: tuple
    seed: tuple  # I, J, K


def dice(mask, truth):
    return 2 * np.count_nonzero(mask & truth) / (np.count_nonzero(mask) + np.count_nonzero(truth))


def nodule(
    shape=(48, 80, 80),
    spacing=(0.6, 0.3, 0.3),
    radii=(6.0, 6.0, 6.0),
    *,
    pulse=(0.8, 0.8, 1.2),
    decibels=-10.0,
    scale="envelope",
    sharp=False,
    lobes=0.0,
    attenuation=0.0,
    offset=(0, 0, 0),
    seed_at=(0, 0, 0),
    random=0,
):
    """Scatterers are blurred by a Gaussian `pulse`, in voxels. A `sharp` contrast is applied after that.

    `radii` and the centre's `offset` are in mm, `seed_at` is in radii, and `attenuation` in dB over the rows.
    """
    generator = np.random.default_rng(random)
    centre = (np.array(shape) - 1) / 2 + np.divide(offset, spacing) + generator.uniform(-0.5, 0.5, 3)
    z, y, x = (
        ((grid - middle) * length / radius).astype(np.float32)
        for grid, middle, length, radius in zip(
            np.ogrid[tuple(map(slice, shape))], centre, spacing, radii, strict=True
        )
    )
    distance = np.sqrt(z * z + y * y + x * x) + 1e-9
    bumps = np.cos(4 * np.arctan2(y, x)) * (x * x + y * y) / distance**2 + 0.6 * np.sin(4 * z / distance)
    truth = distance < 1 + lobes * bumps
    strength = np.where(truth, np.float32(10 ** (decibels / 20)), np.float32(1))
    parts = generator.standard_normal((2, *shape), np.float32)
    parts = ndimage.gaussian_filter(parts if sharp else parts * strength, (0, *pulse), mode="wrap")
    data = np.hypot(*parts) * (strength if sharp else 1)
    data *= 10 ** (-attenuation / 20 * np.linspace(0, 1, shape[1], dtype=np.float32))[:, None]
    if scale == "intensity":
        data = data**2
    elif scale == "log":
        data = (
            np.clip(255 + 255 / 55 * 20 * np.log10(data / data.max() + 1e-9), 0, 255).round().astype(np.uint8)
        )
    seed = np.rint(centre + np.multiply(seed_at, radii) / spacing).astype(int)
    return Nodule(data, truth, spacing, tuple(seed[::-1].tolist()))
