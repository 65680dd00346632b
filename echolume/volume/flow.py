"""A volume under mean-curvature flow, step by step."""

import math
from collections.abc import Sequence

import numpy as np

from echolume.array_types import Array
from echolume.backends import Backend
from echolume.contract.volume import Update
from echolume.errors import InputError
from echolume.volume.gaps import Gaps, fill_gaps, finite_extremes
from echolume.volume.settings import FlowSettings, axis_weights
from echolume.volume.spline import Spline, stencil_for

_HEADROOM = 1024


def bytes_needed(shape: Sequence[int], settings: FlowSettings) -> int:
    """The values and their spline; for RK4 also a stage and a sum. A quarter more is for gaps and padding."""
    copies = 2.25 if settings.integrator == "euler" else 4.25
    return math.ceil(copies * math.prod(shape) * np.dtype(settings.precision).itemsize)


def check_room(shape: Sequence[int], settings: FlowSettings, backend: Backend, *, sharers: int = 1) -> None:
    """Raise `InputError` unless `sharers` processes can each smooth a volume of this shape."""
    what = f"smoothing {' × '.join(map(str, reversed(shape)))} voxels"
    if sharers > 1:
        what += f" on each of {sharers} ranks"
    try:
        backend.check_fits(sharers * bytes_needed(shape, settings), what)
    except InputError as error:
        raise InputError(
            f"{error}; Euler steps and float32 each halve that, and mpiexec divides it"
        ) from None


def check_extremes(low: float, high: float, settings: FlowSettings) -> None:
    if low > high:
        raise InputError("every voxel of the volume is NaN or infinite")
    if max(-low, high) > float(np.finfo(settings.precision).max) / _HEADROOM:
        raise InputError(f"values of {max(-low, high):.3g} are too large for {settings.precision}")


class Flow:
    """Takes a copy of a 3D NumPy or CuPy array, and keeps it on the back end's device.

    For one block of a larger volume, give that volume's `extremes` and the block's `spline`.

    Attributes
    ----------
    values : the present state, with the gaps filled. Each step changes it in place.
    """

    def __init__(
        self,
        array: Array,
        spacing: Sequence[float],
        settings: FlowSettings,
        backend: Backend,
        *,
        extremes: tuple[float, float] | None = None,
        spline: Spline | None = None,
    ) -> None:
        self.settings = settings
        self.backend = backend
        weights = axis_weights(spacing)
        dtype = np.dtype(settings.precision)
        if spline is None:
            check_room(array.shape, settings, backend)
        given = array
        array = backend.asarray(array)
        low, high, self.has_gaps = finite_extremes(array)
        low, high = extremes or (low, high)
        check_extremes(low, high, settings)
        self.values = array.astype(dtype, order="C", copy=array is given or not backend.is_gpu)
        del array
        if self.has_gaps:
            self._gaps = Gaps(self.values)
            fill_gaps(self.values, (low + high) / 2, backend)

        # The spline is fitted to values from 1 to 2. Nothing then overflows, and the ripples that an edge
        # sends into an empty region never become denormal numbers, which are slow.
        self._flat = low == high
        exponent = max(math.frexp(high - low)[1], np.finfo(dtype).minexp + 1)
        self._scale = math.ldexp(1.0, -exponent)
        self._offset = float(dtype.type(1 - low * self._scale))
        self._stencil = stencil_for(
            settings.scheme, weights, settings.epsilon * max((high - low) * self._scale, 0.5), dtype
        )
        self._spline = spline or Spline(self.values.shape, dtype, backend)
        if settings.integrator == "rk4":
            self._stage = backend.xp.empty_like(self.values)
            self._sum = backend.xp.empty_like(self.values)

    def step(self, dt: float) -> None:
        """Take one step. On the GPU this returns before the work is done."""
        if self._flat:
            return
        values = self.values
        dt = dt / self._scale
        if self.settings.integrator == "euler":
            self._evaluate(values, Update(values, values, dt))
            return
        stage, total = self._stage, self._sum
        self._evaluate(values, Update(total, values, dt / 6), Update(stage, values, dt / 2))
        self._evaluate(stage, Update(total, total, dt / 3), Update(stage, values, dt / 2))
        self._evaluate(stage, Update(total, total, dt / 3), Update(stage, values, dt))
        self._evaluate(stage, Update(values, total, dt / 6))

    def wait(self) -> None:
        self.backend.synchronize()

    def restore(self, values: Array) -> None:
        """Go back to a copy of earlier `values`, from the host or the device."""
        if self.backend.is_gpu and isinstance(values, np.ndarray):  # Without a second copy on the GPU.
            self.values.set(np.ascontiguousarray(values, self.values.dtype))  # type: ignore[attr-defined]
            self.wait()
        else:
            self.values[...] = self.backend.asarray(values)

    def result(self) -> Array:
        """A copy of the present state, with its gaps."""
        return self._with_gaps(self.values.copy())

    def finish(self) -> Array:
        """The result, without a copy. The flow gives up its memory, and cannot go on."""
        self._spline = self._stage = self._sum = None  # type: ignore[assignment]
        return self._with_gaps(self.values)

    def _with_gaps(self, values: Array) -> Array:
        if self.has_gaps:
            self._gaps.put_back(values)
        return values

    def _evaluate(self, state: Array, *updates: Update) -> None:
        self._spline.fit(state, self._scale, self._offset)
        self._spline.add_curvature(self._stencil, updates)
