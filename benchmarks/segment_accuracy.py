"""Print the table in docs/reference/level-set.md: simulated nodules, 10 dB darker than their speckle."""

import sys
import warnings
from pathlib import Path

import numpy as np

from echolume import segment

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.nodules import dice, nodule

_RADII = (8, 12, 16, 24)  # In voxels, as the mean over the axes.
_PULSES = ((0, 0), (0.5, 1), (1, 1.6))  # The range of the Gaussian's width, in voxels.
_SPACINGS = ((0.6, 0.3, 0.3), (0.8, 0.4, 0.3), (1.0, 0.5, 0.3))
_VARIANTS = (
    {},
    {"sharp": True},
    {"scale": "log"},
    {"scale": "log", "sharp": True},
    {"scale": "intensity"},
    {"lobes": 0.12},
    {"scale": "log", "attenuation": 12},
    {"sharp": True, "seed_at": (0, 0.5, 0.5)},
)


def _cell(radius: float, pulses: tuple[float, float], generator: np.random.Generator) -> str:
    met = noticed = 0
    dices, errors = [], []
    for variant in _VARIANTS:
        spacing = generator.choice(_SPACINGS)
        radii = radius * np.cbrt(spacing.prod()) * generator.uniform(0.87, 1.15, 3)
        shape = tuple(int(side) for side in np.maximum(3 * radii / spacing + 16, 40))
        pulse = generator.uniform(*pulses, 3)
        case = nodule(shape, tuple(spacing), radii, pulse=pulse, random=generator, **variant)
        result = segment(case.data, case.seed, spacing=case.spacing)
        mask = result.labels > 0
        dices.append(dice(mask, case.truth))
        errors.append(abs(mask.sum() / case.truth.sum() - 1))
        met += dices[-1] >= 0.95 and errors[-1] <= 0.05
        noticed += bool(result.notices)
    return f"{met}, {min(dices):.2f}, {max(errors):.0%}, {noticed}"


def main() -> None:
    warnings.simplefilter("ignore")
    generator = np.random.default_rng(0)
    for radius in _RADII:
        print(f"| {radius} | {' | '.join(_cell(radius, pulses, generator) for pulses in _PULSES)} |")


if __name__ == "__main__":
    main()
