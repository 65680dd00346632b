"""An invented upper abdomen for the simulated scanner. Lengths are in mm, from the middle of the probe."""

from typing import NamedTuple

import numpy as np


# The anatomy is an invented upper abdomen. Lengths are in mm, from the middle of the probe.
class Oval(NamedTuple):
    x: float
    depth: float
    half_width: float
    half_height: float
    tilt: float = 0.0

    def radius(self, x: np.ndarray, depth: np.ndarray) -> np.ndarray:
        """Return 0 at the centre and 1 on the outline."""
        rotated = ((x - self.x) + 1j * (depth - self.depth)) * np.exp(-1j * np.radians(self.tilt))
        return np.hypot(rotated.real / self.half_width, rotated.imag / self.half_height)

    def wall(self, x: np.ndarray, depth: np.ndarray, thickness: float) -> np.ndarray:
        outside = (self.radius(x, depth) - 1) * min(self.half_width, self.half_height)
        return np.exp(-((outside / thickness - 1) ** 2))


CYSTS = (Oval(-27, 44, 7.5, 7), Oval(-8, 36, 3.5, 3.5), Oval(-47, 62, 4.5, 4.5))
ARTERY = Oval(-2, 112, 10, 9.5)
POINT_TARGETS = tuple((4.0, depth) for depth in (30.0, 44.0, 58.0, 72.0, 86.0))
_GALLBLADDER = Oval(30, 47, 17, 8.5, -28)
_VEINS = (Oval(-20, 76, 15, 3.6, 18), Oval(-45, 88, 5, 3.2, -40))
_KIDNEY = Oval(45, 93, 31, 18, -32)
_SINUS = Oval(46, 95, 18, 6.5, -32)
_LESION = Oval(-28, 98, 7, 6)
_DIAPHRAGM = Oval(8, 45, 98, 90)
_FLUID = (*CYSTS, ARTERY, _GALLBLADDER, *_VEINS)


def echo_strength(x: np.ndarray, depth: np.ndarray, below_skin: np.ndarray) -> np.ndarray:
    """Return scattering amplitude, with liver at 1."""
    strength = 1 + 0.12 * np.sin(x / 5 + 2 * np.sin(depth / 7)) * np.sin(depth / 4 + x / 11)
    strength[_DIAPHRAGM.radius(x, depth) > 1] = 0.4
    diaphragm = _DIAPHRAGM.wall(x, depth, 1.3)
    strength += 7 * diaphragm * np.clip((depth - 60) / 40, 0, 1) * np.clip(1 - x / 45, 0, 1)
    strength[_LESION.radius(x, depth) < 1] = 2.3
    strength[_KIDNEY.radius(x, depth) < 1] = 0.5
    strength += 2.8 * _KIDNEY.wall(x, depth, 0.8)
    strength[_SINUS.radius(x, depth) < 1 + 0.18 * np.sin(x / 1.9) * np.cos(depth / 2.3)] = 3
    for vessel in (ARTERY, _GALLBLADDER, *_VEINS):
        strength += 2.8 * vessel.wall(x, depth, 0.7)
    for pocket in _FLUID:
        strength[pocket.radius(x, depth) < 1] = 0.035

    wall_depth = below_skin + 0.7 * np.sin(x / 9) * below_skin / 15
    fibres = 0.55 + 1.1 * np.sin(2.1 * wall_depth + x / 6) ** 8
    strength = np.where(wall_depth < 18, np.where(wall_depth < 8, 0.55, fibres), strength)
    for fascia, brightness in ((0.8, 5.0), (8.0, 3.0), (18.0, 4.5)):
        strength += brightness * np.exp(-(((wall_depth - fascia) / 0.7) ** 2))
    return strength


def is_fluid(x: np.ndarray, depth: np.ndarray) -> np.ndarray:
    return np.any([pocket.radius(x, depth) < 1 for pocket in _FLUID], axis=0)


def breathing_shift(below_skin: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the (x, depth) displacement at a full breath. The organs slide under the abdominal wall."""
    free = np.clip((below_skin - 18) / 5, 0, 1)
    return 5.0 * free, 3.0 * np.clip((below_skin - 10) / 70, 0, 1)


def pulse_shift(x: np.ndarray, depth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the (x, depth) displacement at systole, when the artery pushes its surroundings aside."""
    swelling = 0.12 / np.maximum(ARTERY.radius(x, depth), 1) ** 2
    return swelling * (x - ARTERY.x), swelling * (depth - ARTERY.depth)
