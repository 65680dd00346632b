"""A volume under mean-curvature flow, step by step."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from echolume.backends import array_module, backend_module, on_host, resolve_backend
from echolume.errors import InputError
from echolume.formats.memory import check_fits
from echolume.volume.gaps import Gaps, fill_gaps, finite_extremes
from echolume.volume.settings import FlowSettings
from echolume.volume.spline import Spline, stencil_for
from echolume.volume.stability import axis_weights

_HEADROOM = 1024


def bytes_needed(shape: Sequence[int], settings: FlowSettings) -> int:
    """The values and their spline; for RK4 also a stage and a sum. A quarter more is for gaps and padding."""
    copies = 2.25 if settings.integrator == "euler" else 4.25
    return math.ceil(copies * math.prod(shape) * np.dtype(settings.precision).itemsize)


def check_room(shape: Sequence[int], settings: FlowSettings, backend: str, *, sharers: int = 1) -> None:
    """`sharers` processes want as much of the same memory."""
    what = f"smoothing {' × '.join(map(str, reversed(shape)))} voxels"
    what += f" on each of {sharers} ranks" * (sharers > 1)
    needed = sharers * bytes_needed(shape, settings)
    try:
        if backend == "cuda":
            check_fits(needed, what, free=backend_module(backend, "memory").free_bytes(), where="GPU memory")
        else:
            check_fits(needed, what)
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
        array: Any,
        spacing: Sequence[float],
        settings: FlowSettings,
        backend: str = "auto",
        *,
        extremes: tuple[float, float] | None = None,
        spline: Spline | None = None,
    ) -> None:
        self.settings, self.backend = settings, resolve_backend(backend)
        weights, dtype = axis_weights(spacing), np.dtype(settings.precision)
        self._arrays = array_module(self.backend)
        if spline is None:
            check_room(array.shape, settings, self.backend)
        given, array = array, self._here(array)
        low, high, self.has_gaps = finite_extremes(array)
        low, high = extremes or (low, high)
        check_extremes(low, high, settings)
        self.values = array.astype(dtype, order="C", copy=array is given or self.backend == "cpu")
        del array
        if self.has_gaps:
            self._gaps = Gaps(self.values)
            fill_gaps(self.values, (low + high) / 2, self.backend)

        # The spline is fitted to values from 1 to 2. Nothing then overflows, and the ripples that an edge
        # sends into an empty region never become denormal numbers, which are slow.
        self._flat = low == high
        exponent = max(math.frexp(high - low)[1], np.finfo(dtype).minexp + 1)
        self._scale = math.ldexp(1.0, -exponent)
        self._offset = float(dtype.type(1 - low * self._scale))
        self._stencil = stencil_for(
            settings.scheme, weights, settings.epsilon * max((high - low) * self._scale, 0.5), dtype
        )
        self._spline = spline or Spline(self.values.shape, dtype, self.backend)
        if settings.integrator == "rk4":
            self._stage, self._sum = (self._arrays.empty_like(self.values) for _ in range(2))

    def step(self, dt: float) -> None:
        """On the GPU this returns before the work is done."""
        if self._flat:
            return
        values, dt = self.values, dt / self._scale
        if self.settings.integrator == "euler":
            self._evaluate(values, (values, values, dt))
            return
        stage, total = self._stage, self._sum
        self._evaluate(values, (total, values, dt / 6), (stage, values, dt / 2))
        self._evaluate(stage, (total, total, dt / 3), (stage, values, dt / 2))
        self._evaluate(stage, (total, total, dt / 3), (stage, values, dt))
        self._evaluate(stage, (values, total, dt / 6))

    def wait(self) -> None:
        if self.backend == "cuda":
            self._arrays.cuda.get_current_stream().synchronize()

    def restore(self, values: Any) -> None:
        """Go back to a copy of earlier `values`, from the host or the device."""
        if self.backend == "cuda" and isinstance(values, np.ndarray):
            self.values.set(np.ascontiguousarray(values, self.values.dtype))
            self.wait()
        else:
            self.values[...] = self._here(values)

    def result(self) -> Any:
        """A copy of the present state, with its gaps."""
        return self._with_gaps(self.values.copy())

    def finish(self) -> Any:
        """The result, without a copy. The flow gives up its memory, and cannot go on."""
        self._spline = self._stage = self._sum = None  # type: ignore[assignment]
        return self._with_gaps(self.values)

    def _with_gaps(self, values: Any) -> Any:
        if self.has_gaps:
            self._gaps.put_back(values)
        return values

    def _here(self, array: Any) -> Any:
        return self._arrays.asarray(array) if self.backend == "cuda" else on_host(array)

    def _evaluate(self, state: Any, *updates: tuple[Any, Any, float]) -> None:
        self._spline.fit(state, self._scale, self._offset)
        self._spline.add_curvature(self._stencil, updates)
