"""A simulated convex-array scanner. Its speckle is the interference of a pulse's echoes from scatterers."""

import math
from typing import NamedTuple

import numpy as np
from scipy import ndimage, sparse

from echolume.formats import Clip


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


FRAME_RATE = 25
_FRAMES = 300  # Three breaths and fifteen heartbeats, so that the loop has no seam.
_BREATHS = 3
_HEARTBEATS = 15

_SHAPE = (600, 800)
_MM_PER_PIXEL = 0.27
_TOP_MM = -12.0
_PROBE_RADIUS_MM = 50.0
_DEPTH_MM = 145.0
_HALF_ANGLE = np.radians(32)
_SAMPLES, _BEAMS = 500, 256
_WAVELENGTH_MM = 0.44  # 3.5 MHz
_PULSE_ORDER = 6  # The envelope and the beam are binomial, close to a Gaussian of 1.2 cells.
_SCATTERERS = 120_000
_MARGIN = 24  # Scatterers also fill this many cells around the grid, from where they move in.
_NOISE = 0.025
_PADDED = (_SAMPLES + _PULSE_ORDER + 2, _BEAMS + _PULSE_ORDER + 2)
_DYNAMIC_RANGE_DB = 52.0
_WHITE_DB = 25.0


def _to_grid(x: np.ndarray, depth: np.ndarray) -> np.ndarray:
    """Return the (sample, beam) coordinates of points in the body."""
    below_skin = np.hypot(x, depth + _PROBE_RADIUS_MM) - _PROBE_RADIUS_MM
    angle = np.arctan2(x, depth + _PROBE_RADIUS_MM)
    return np.array([below_skin / _DEPTH_MM * (_SAMPLES - 1), (angle / _HALF_ANGLE + 1) / 2 * (_BEAMS - 1)])


def _to_body(sample: np.ndarray, beam: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the x, depth and distance below the skin of points on the grid."""
    below_skin = sample / (_SAMPLES - 1) * _DEPTH_MM
    angle = (2 * beam / (_BEAMS - 1) - 1) * _HALF_ANGLE
    radius = below_skin + _PROBE_RADIUS_MM
    return radius * np.sin(angle), radius * np.cos(angle) - _PROBE_RADIUS_MM, below_skin


def pixel_of(x: float, depth: float) -> tuple[int, int]:
    """Return the (row, column) at which a place in the body appears in the first frame."""
    return round((depth - _TOP_MM) / _MM_PER_PIXEL), round(x / _MM_PER_PIXEL + (_SHAPE[1] - 1) / 2)


def _scan_converter() -> sparse.csr_array:
    """Return the bilinear map from the grid of beams to the fan on the screen."""
    rows, columns = np.indices(_SHAPE).reshape(2, -1)
    sample, beam = _to_grid((columns - (_SHAPE[1] - 1) / 2) * _MM_PER_PIXEL, rows * _MM_PER_PIXEL + _TOP_MM)
    inside = (sample >= 0) & (sample < _SAMPLES - 1) & (beam >= 0) & (beam < _BEAMS - 1)
    down, top = np.modf(sample[inside])
    across, left = np.modf(beam[inside])
    weights = np.array([(1 - down) * (1 - across), (1 - down) * across, down * (1 - across), down * across])
    cells = (top * _BEAMS + left).astype(np.int32)[:, None] + np.array([0, 1, _BEAMS, _BEAMS + 1], np.int32)
    starts = np.concatenate([[0], 4 * np.cumsum(inside)]).astype(np.int32)
    entries = (weights.T.astype(np.float32).ravel(), cells.ravel(), starts)
    return sparse.csr_array(entries, shape=(len(inside), _SAMPLES * _BEAMS))


def _with_pulse(echoes: np.ndarray) -> np.ndarray:
    for _ in range(_PULSE_ORDER):
        echoes = echoes[1:] + echoes[:-1]
        echoes = echoes[:, 1:] + echoes[:, :-1]
    return echoes


class _Scanner:
    def __init__(self, seed: int) -> None:
        self._seed = seed
        random = np.random.default_rng(seed)
        # In the grid's order, so that their echoes are added up in the order of memory.
        sample = np.sort(random.uniform(0, _SAMPLES + _MARGIN, _SCATTERERS)).astype(np.float32)
        beam = random.uniform(-_MARGIN, _BEAMS + _MARGIN, _SCATTERERS).astype(np.float32)
        x, depth, below_skin = _to_body(sample, beam)
        amplitude = echo_strength(x, depth, below_skin) * self._transmission(sample, beam)

        targets = np.array(POINT_TARGETS).T
        x, depth = np.concatenate([x, targets[0]]), np.concatenate([depth, targets[1]])
        self._amplitude = np.concatenate([amplitude, np.full(targets.shape[1], 110)]).astype(np.float32)
        rest = _to_grid(x, depth)
        shifts = breathing_shift(_to_body(*rest)[2]), pulse_shift(x, depth)
        moves = [(_to_grid(x + dx, depth + dz) - rest).astype(np.float32) for dx, dz in shifts]
        self._breath, self._pulse = moves
        self._rest = rest.astype(np.float32)
        self._converter = _scan_converter()
        self._noise = _NOISE * random.standard_normal(4 * math.prod(_PADDED), np.float32)
        # The level of liver's echoes after the pulse has summed them.
        density = _SCATTERERS / ((_SAMPLES + _MARGIN) * (_BEAMS + 2 * _MARGIN))
        self._liver_power = density * math.comb(2 * _PULSE_ORDER, _PULSE_ORDER) ** 2

    @staticmethod
    def _transmission(sample: np.ndarray, beam: np.ndarray) -> np.ndarray:
        """Return the gain at each point: tissue behind fluid is bright, and deep tissue fades a little."""
        x, depth, below_skin = _to_body(*np.indices((_SAMPLES, _BEAMS), np.float32))
        fluid_mm = np.cumsum(is_fluid(x, depth), axis=0) * _DEPTH_MM / _SAMPLES
        decibels = 0.2 * fluid_mm - 5 * (below_skin / _DEPTH_MM) ** 2
        return 10 ** (ndimage.map_coordinates(decibels, [sample, beam], order=0, mode="nearest") / 20)

    def scan(self, index: int) -> np.ndarray:
        turn = 2 * np.pi * index / _FRAMES
        breath = float(np.sin(_BREATHS * turn))
        pulse = float(np.sin(_HEARTBEATS * turn / 2) ** 6)
        sample, beam = self._rest + breath * self._breath + pulse * self._pulse
        phase = sample * np.float32(4 * np.pi / _WAVELENGTH_MM * _DEPTH_MM / (_SAMPLES - 1))
        # The pulse needs some cells around the grid. Scatterers beyond fall on a rim that is cut away.
        inset = _PULSE_ORDER // 2 + 1.5
        rows, columns = np.clip(sample + inset, 0, _PADDED[0] - 1), np.clip(beam + inset, 0, _PADDED[1] - 1)
        cells = (rows.astype(np.int32) * _PADDED[1] + columns.astype(np.int32)).astype(np.intp)
        size = math.prod(_PADDED)
        power = np.zeros((_SAMPLES, _BEAMS), np.float32)
        noise_starts = np.random.default_rng([self._seed, index]).integers(len(self._noise) - size, size=2)
        for wave, start in zip((np.cos, np.sin), noise_starts, strict=True):
            echoes = self._noise[start : start + size].copy()
            np.add.at(echoes, cells, self._amplitude * wave(phase))
            power += _with_pulse(echoes.reshape(_PADDED)[1:-1, 1:-1]) ** 2
        decibels = 10 * np.log10(power / np.float32(self._liver_power) + 1e-12)
        grey = 255 * np.clip(1 + (decibels - _WHITE_DB) / _DYNAMIC_RANGE_DB, 0, 1) ** 1.35
        return (self._converter @ grey.ravel() + 0.5).astype(np.uint8).reshape(_SHAPE)


def simulated_clip(seed: int = 0) -> Clip:
    """Return twelve seconds of a breathing abdomen. Each frame is simulated when it is asked for."""
    times = np.arange(_FRAMES) / FRAME_RATE
    return Clip("Simulated scanner", _FRAMES, _Scanner(seed).scan, times=times, spacing=(_MM_PER_PIXEL,) * 2)
