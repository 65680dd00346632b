"""The speckle filter for frames of one shape and type, on the CPU. See `echolume.contract.speckle`."""

import functools
import time
from dataclasses import dataclass

import numpy as np

from echolume.array_types import Array, ByteArray
from echolume.contract.speckle import FilterPlan, PixelLevels, SteeringPlan
from echolume.cpu.compile import kernel, read_only, thread_count
from echolume.cpu.diffusion import GradientDiffusion
from echolume.cpu.mask import KEPT, Masker
from echolume.cpu.nulls import NullFiller
from echolume.cpu.persistence import Persistence
from echolume.cpu.pixels import load_luma, store_result
from echolume.cpu.second_process import helped_to_compile
from echolume.cpu.sharpening import Sharpener
from echolume.cpu.simd import LANES
from echolume.cpu.steered import SteeredDiffusion

_PIXELS_PER_THREAD = 16_384  # Below this, waking a thread costs more than it saves.
_MOST_HELPED = 1 << 24  # Values. The process that helps to compile makes buffers of its own.
_NO_MASK = np.zeros((0, 0), np.uint8)


@dataclass
class Job:
    """A filtered frame. On the CPU the work is over by the time a job exists."""

    source: Array
    result: Array
    mask: ByteArray | None
    elapsed: float

    def done(self) -> bool:
        return True

    def wait(self) -> None:
        pass

    def seconds(self) -> float:
        return self.elapsed

    def pack_layers(self, value_range: tuple[float, float], layers: Array) -> None:
        if len(layers) > 2:
            layers[2, ..., 0] = (self.mask != KEPT) * layers.dtype.type(
                255 if layers.dtype == np.uint8 else 1
            )
        black, white = value_range
        for pixels, layer in zip((self.source, self.result), layers[:2], strict=True):
            if layer.dtype != np.uint8:
                pixels = ((pixels.astype(np.float64) - black) / (white - black)).astype(layer.dtype)
            if pixels.shape[2] == 3:  # NumPy is slow at copying three values at a time.
                _copy_rgb_to_rgba(read_only(pixels).ravel(), layer.ravel())
            else:
                layer[...] = pixels


@kernel(allocates=False)
def _copy_rgb_to_rgba(pixels: Array, texels: Array) -> None:
    for index in range(len(texels) // 4):
        for channel in range(3):
            texels[4 * index + channel] = pixels[3 * index + channel]


def new_layers(shape: tuple[int, ...], texel: np.dtype) -> Array:
    return np.zeros(shape, texel)


class FrameFilter:
    def __init__(self, shape: tuple[int, int, int], pixel: np.dtype, real: np.dtype) -> None:
        self._shape = shape
        self._pixel = pixel
        self._real = real
        height, width, channels = shape
        self._channels = tuple(range(channels))
        self._parts = max(1, min(thread_count(), -(-height // LANES), height * width // _PIXELS_PER_THREAD))
        self._gradient = GradientDiffusion(height, width, real, self._parts)  # It owns the luma plane.
        self._lines = np.zeros((self._parts, 3, width), real)
        self._masker: Masker | None = None
        self._steered: SteeredDiffusion | None = None
        self._persistence: Persistence | None = None

    def configure(self, plan: FilterPlan) -> None:
        height, width, _ = self._shape
        real = self._real
        self._plan = plan
        self._levels = PixelLevels(*np.array(plan.levels, real))
        if plan.mask:
            self._masker = self._masker or Masker(self._parts, (height, width))
            self._masker.configure(plan.mask)
        else:
            self._masker = None
        self._filler = NullFiller(height, width, real, plan.nulls) if plan.nulls else None
        if isinstance(plan.diffusion, SteeringPlan):
            if not (self._steered and plan.diffusion.fits_buffers_of(self._steered.plan)):
                self._steered = None  # Free the old buffers first.
                self._steered = SteeredDiffusion(plan.diffusion, real, self._parts)
            self._steered.plan = plan.diffusion
        else:
            self._steered = None
            self._gradient.configure(plan.diffusion, masked=bool(plan.mask))
        self._sharpener = Sharpener(height, width, real, plan.sharpening) if plan.sharpening else None
        if plan.persistence:
            self._persistence = self._persistence or Persistence(height, width, real)
            self._persistence.configure(plan.persistence, plan.levels.blend)
        else:
            self._persistence = None

    def forget_frames(self) -> None:
        if self._persistence:
            self._persistence.forget()

    def submit(self, frame: Array, *, timed: bool = False) -> Job:
        return self.submit_into(frame)[0]

    def submit_into(self, frame: Array, out: Array | None = None) -> tuple[Job, Array]:
        if self._masker and self._masker.is_first_use() and thread_count() > 1 and frame.size < _MOST_HELPED:
            with helped_to_compile(
                functools.partial(filter_blank, self._shape, self._pixel, self._real, self._plan)
            ):
                return self._run(frame, out)
        return self._run(frame, out)

    def _run(self, frame: Array, out: Array | None) -> tuple[Job, Array]:
        started = time.perf_counter()
        height, channels = self._shape[0], self._channels
        result = np.empty(self._shape, self._pixel) if out is None else out
        rows = read_only(frame).reshape(height, -1)
        luma = self._gradient.luma
        load_luma(rows, channels, self._levels, luma)
        mask, tint = _NO_MASK, None
        if self._masker:
            mask, tint = self._masker.find(rows, channels, self._levels), self._masker.tint
            self._gradient.apply_mask(mask)
            if np.may_share_memory(rows, result):  # The kept pixels are copied back after the store.
                rows = read_only(rows.copy())
        if self._persistence:
            self._persistence.save_original(luma)
        if self._filler:
            self._filler.save_original(luma)
            self._gradient.make_guide()
            self._filler.apply(luma, mask)
            self._gradient.apply_mask(mask)
        if self._steered:
            self._steered.apply(luma, mask)
        else:
            self._gradient.apply()
        if self._sharpener:
            self._sharpener.apply(luma, mask)
        if self._persistence:
            self._persistence.apply(luma)
        whole = self._pixel.kind != "f"
        out_rows = result.reshape(height, -1)
        store_result(
            self._parts, rows, channels, self._levels, luma, mask, tint, whole, self._lines, out_rows
        )
        return Job(frame, result, mask if self._masker else None, time.perf_counter() - started), result


def filter_blank(shape: tuple[int, int, int], pixel: np.dtype, real: np.dtype, plan: FilterPlan) -> None:
    blank = FrameFilter(shape, pixel, real)
    blank.configure(plan)
    blank._run(np.zeros(shape, pixel), None)
