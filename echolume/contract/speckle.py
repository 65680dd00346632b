"""The speckle filter's kernels, and the plan that configures them. Pairs are (y, x)."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from echolume.array_types import Array, ByteArray, FloatArray
from echolume.network import Network


class PixelLevels(NamedTuple):
    """How pixel values map to luma from 0 to 255, and back. It is a tuple so that Numba can take it."""

    black: float
    scale: float  # From pixel values to luma.
    gain: float  # From a change in luma back to pixel values.
    lowest: float  # The pixel values to which colours are clipped.
    highest: float
    blend: float  # The share of the original that is mixed back in.


class MaskLimits(NamedTuple):
    """In whole grey levels, and in the order of the CUDA kernel's arguments. See also `InkLimits`."""

    background: int
    step_y: int
    step_x: int
    ridge_y: int
    ridge_x: int
    certain_ridge: int
    gap: int
    tint_tolerance: int  # How far a colour may lie from the tint curve.


@dataclass(frozen=True, kw_only=True)
class MaskPlan:
    margin: ByteArray  # The scan region: see `echolume.tissue.scan_region`.
    limits: MaskLimits
    tint: FloatArray  # Red and blue, less green, at each grey level.
    find_overlays: bool


@dataclass(frozen=True, kw_only=True)
class DiffusionPlan:
    """The gradient method. The guide is a first pass, from which the nulls are filled."""

    iterations: int
    steps: FloatArray
    weights: tuple[FloatArray, ...]  # The taps of the window average.
    gains: FloatArray  # They multiply the gradient.
    guide_iterations: int
    guide_gains: FloatArray
    diffusivity: str
    threshold: float
    cross_weight: float  # The share of the other axis's gradient that counts.


@dataclass(frozen=True, kw_only=True)
class SteeringPlan:
    network: Network
    box: tuple[slice, slice]  # Only these rows and columns are filtered.
    gain: float  # It multiplies every link.

    def fits_buffers_of(self, other: "SteeringPlan") -> bool:
        return self.network is other.network and self.box == other.box


@dataclass(frozen=True, kw_only=True)
class NullsPlan:
    amount: float
    lowest: float  # The luma of the lowest pixel value.
    cell: tuple[int, int]


@dataclass(frozen=True, kw_only=True)
class SharpeningPlan:
    amount: float
    reach: tuple[int, int]


@dataclass(frozen=True, kw_only=True)
class PersistencePlan:
    weight: float
    limit: float
    reach: tuple[int, int]


@dataclass(frozen=True, kw_only=True)
class FilterPlan:
    """The stages in order, with None for one that is off. Their modules in `echolume.cpu` describe them."""

    levels: PixelLevels
    mask: MaskPlan | None
    nulls: NullsPlan | None
    diffusion: DiffusionPlan | SteeringPlan
    sharpening: SharpeningPlan | None
    persistence: PersistencePlan | None


class FrameJob(Protocol):
    """A submitted frame. Read its arrays after `wait`, and before three more frames are submitted."""

    result: Array
    mask: Array | None  # Each pixel's kind (see `echolume.cpu.mask`), if the frame was masked.

    def done(self) -> bool: ...

    def wait(self) -> None: ...

    def seconds(self) -> float:
        """The filter's time, for a finished job that was submitted as `timed`."""

    def pack_layers(self, value_range: tuple[float, float], layers: Array) -> None:
        """Fill `layers` for display, as part of the job: the original, the result and perhaps the mask.

        Bytes are copied. Other types become floats from 0 (black) to 1 (white). The first channel of a
        third layer is black where the mask keeps the original, and white elsewhere.
        """


class FrameFilter(Protocol):
    """The buffers for frames of one shape and type. Call `configure` first."""

    def configure(self, plan: FilterPlan) -> None: ...

    def forget_frames(self) -> None:
        """Keep the frames so far from persisting into the next."""

    def submit(self, frame: Array, *, timed: bool = False) -> FrameJob:
        """Start filtering a frame. The result stays in the job."""

    def submit_into(self, frame: Array, out: Array | None = None) -> tuple[FrameJob, Array]:
        """Start filtering a frame into `out`, a contiguous array of its kind, or into a new array."""


class SpeckleKernels(Protocol):
    def FrameFilter(self, shape: tuple[int, int, int], pixel: np.dtype, real: np.dtype) -> FrameFilter:
        """`shape` is (rows, columns, channels), and `real` is the type of the arithmetic."""

    def new_layers(self, shape: tuple[int, ...], texel: np.dtype) -> Array: ...
