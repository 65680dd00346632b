"""The speckle filter for frames of one shape and type, on the CPU."""

import time
from dataclasses import dataclass
from typing import Any

import numpy as np

from echolume.cpu.compile import kernel, read_only, thread_count
from echolume.cpu.conductance import MARGIN, diffusivity_table
from echolume.cpu.diffusion import diffuse
from echolume.cpu.mask import KEPT, Masker
from echolume.cpu.nulls import NullFiller
from echolume.cpu.persistence import Persistence
from echolume.cpu.pixels import clear_beyond_tissue, load_luma, store_result
from echolume.cpu.sharpening import Sharpener
from echolume.cpu.simd import CACHE_LINE, LANES, aligned_zeros
from echolume.cpu.steered import SteeredDiffusion
from echolume.cpu.tridiagonal import SUMMARY_ROWS
from echolume.network import Network

_PIXELS_PER_THREAD = 16_384  # Below this, waking a thread costs more than it saves.
_NO_MASK, _NO_TINT = np.zeros((0, 0), np.uint8), read_only(np.zeros((0, 2), np.float32))


@dataclass(frozen=True)
class Job:
    """A frame that has been filtered. On the CPU the work is over by the time a job exists."""

    source: np.ndarray
    result: np.ndarray
    mask: np.ndarray | None
    elapsed: float

    def done(self) -> bool:
        return True

    def wait(self) -> None:
        pass

    def seconds(self) -> float:
        return self.elapsed


class FrameFilter:
    """Holds the buffers for (rows, columns, channels) frames. Call `configure`, then `submit`."""

    def __init__(self, shape: tuple[int, int, int], pixel: np.dtype, real: np.dtype) -> None:
        self._shape, self._pixel, self._real = shape, pixel, real
        height, width, _ = shape
        bands, padded_width = -(-height // LANES), -(-width // LANES) * LANES
        # An odd number of cache lines per row keeps a column from falling into a few cache sets.
        pitch = padded_width + CACHE_LINE // real.itemsize
        self._parts = max(1, min(thread_count(), bands, height * width // _PIXELS_PER_THREAD))
        shapes = (
            (bands, SUMMARY_ROWS, pitch),
            (self._parts, 4, padded_width + 2 * MARGIN),
            (self._parts, 3, max(padded_width, 2 * LANES), LANES),
        )
        self._buffers = tuple(aligned_zeros(shape, real) for shape in shapes)
        # A plane that goes unused is never touched, so it takes no memory.
        self._all_planes = tuple(aligned_zeros((bands * LANES, pitch), real) for _ in range(4))
        self._lines = np.zeros((self._parts, 3, width), real)
        self._steered: SteeredDiffusion | None = None
        self._persistence: Persistence | None = None

    def configure(
        self,
        *,
        levels: tuple[float, ...],
        diffusion: dict[str, Any] | None,
        steering: dict[str, Any] | None,
        mask: dict[str, Any] | None,
        nulls: dict[str, Any] | None,
        sharpening: dict[str, Any] | None,
        persistence: dict[str, Any] | None,
    ) -> None:
        """Set the filter up. `echolume.speckle.plan` makes the arguments."""
        self._levels = np.array(levels, self._real)
        self._masker = Masker(self._parts, **mask) if mask else None
        self._tint = self._masker.tint if self._masker else _NO_TINT
        self._filler = NullFiller(*self._shape[:2], self._real, **nulls) if nulls else None
        if diffusion:
            self._steered = None
            self._configure_diffusion(**diffusion)
        if steering:
            self._configure_steering(**steering)
        self._sharpener = Sharpener(*self._shape[:2], self._real, **sharpening) if sharpening else None
        if persistence:
            self._persistence = self._persistence or Persistence(*self._shape[:2], self._real)
            self._persistence.configure(levels[5], **persistence)
        else:
            self._persistence = None

    def _configure_diffusion(
        self,
        *,
        iterations: int,
        steps: tuple[float, float],
        weights: tuple[np.ndarray, np.ndarray],
        gains: tuple[float, float],
        diffusivity: str,
        threshold: float,
        cross_weight: float,
        guide_iterations: int,
        guide_gains: tuple[float, float],
    ) -> None:
        real, per_axis = self._real, cross_weight != 1
        table = diffusivity_table(diffusivity, threshold, cross_weight, real)
        taps = tuple(along.astype(real) for along in weights)
        self._iterations, self._guide_iterations = iterations, guide_iterations
        self._setup, self._guide_setup = (
            (tuple(map(real.type, steps)), taps, tuple(map(real.type, pair)), table, per_axis)
            for pair in (gains, guide_gains)
        )
        u, g_y, g_x, cover = self._all_planes
        self._planes = (u, g_y if per_axis else g_x, g_x, cover if self._masker else cover[:0])

    def _configure_steering(self, *, network: Network, box: tuple[slice, slice], gain: float) -> None:
        if not self._steered or (self._steered.network, self._steered.box) != (network, box):
            self._steered = None  # Free the old buffers first.
            self._steered = SteeredDiffusion(network, box, self._real, self._parts)
        self._gain = gain

    def forget_frames(self) -> None:
        if self._persistence:
            self._persistence.forget()

    def submit(self, frame: np.ndarray, *, timed: bool = False) -> Job:
        return self.deliver(frame)[0]

    def deliver(self, frame: np.ndarray, out: np.ndarray | None = None) -> tuple[Job, np.ndarray]:
        """Filter a frame into `out`, which must be contiguous, or else into a new array."""
        started = time.perf_counter()
        height, width, channels = self._shape
        result = np.empty(self._shape, self._pixel) if out is None else out
        rows, luma, mask = read_only(frame).reshape(height, -1), self._all_planes[0], _NO_MASK
        load_luma(rows, channels, self._levels, luma)
        if self._masker:
            mask = self._masker.find(rows, self._levels)
            clear_beyond_tissue(mask, luma, self._all_planes[2])
            if np.may_share_memory(rows, result):  # The kept pixels are copied back after the store.
                rows = read_only(rows.copy())
        if self._persistence:
            self._persistence.note_original(luma)
        if self._filler:
            self._filler.note_original(luma)
            diffuse(self._guide_iterations, (height, width), self._guide_setup, self._planes, self._buffers)
            self._filler.apply(luma, mask)
            if self._masker:
                clear_beyond_tissue(mask, luma, self._planes[2])
        if self._steered:
            self._steered.apply(luma, mask, self._gain)
        else:
            diffuse(self._iterations, (height, width), self._setup, self._planes, self._buffers)
        if self._sharpener:
            self._sharpener.apply(luma, mask)
        if self._persistence:
            self._persistence.apply(luma)
        whole = self._pixel.kind != "f"
        masking, target = (mask, self._tint), result.reshape(height, -1)
        store_result(rows, self._levels, luma, masking, whole, self._lines, target)
        return Job(frame, result, mask if self._masker else None, time.perf_counter() - started), result


def new_layers(shape: tuple[int, ...], texel: np.dtype) -> np.ndarray:
    return np.zeros(shape, texel)


@kernel()
def _spread_colour(pixels: Any, texels: Any) -> None:
    for index in range(len(texels) // 4):
        for channel in range(3):
            texels[4 * index + channel] = pixels[3 * index + channel]


def pack_picture(job: Job, value_range: tuple[float, float], layers: np.ndarray) -> None:
    """Fill the layers. Bytes are copied; anything else becomes a float from 0 (black) to 1 (white).

    A third layer is black in its first channel where the mask keeps the original, and white elsewhere.
    """
    if len(layers) > 2:
        layers[2, ..., 0] = (job.mask != KEPT) * layers.dtype.type(255 if layers.dtype == np.uint8 else 1)
    black, white = value_range
    for pixels, layer in zip((job.source, job.result), layers[:2], strict=True):
        if layer.dtype != np.uint8:
            pixels = ((pixels.astype(np.float64) - black) / (white - black)).astype(layer.dtype)
        if pixels.shape[2] == 3:  # NumPy is slow at copying three values at a time.
            _spread_colour(read_only(pixels).ravel(), layer.ravel())
        else:
            layer[...] = pixels
