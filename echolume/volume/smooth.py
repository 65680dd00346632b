"""Smoothing a volume in one call."""

import contextlib
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from echolume.array_types import Array
from echolume.backends import backend_of, get_backend, is_device_array
from echolume.errors import InputError
from echolume.gpu_memory_errors import explains_full_gpu
from echolume.volume.flow import Flow
from echolume.volume.settings import FlowSettings, plan_steps

_LEAST_GPU_VOXELS = 35_000  # The CPU has stepped fewer before a GPU's launches are over.


@explains_full_gpu
def smooth_volume(
    array: ArrayLike,
    *,
    time: float = FlowSettings.time,
    spacing: Sequence[float] = (1, 1, 1),
    scheme: str = FlowSettings.scheme,
    integrator: str = FlowSettings.integrator,
    dt: float | None = None,
    epsilon: float = FlowSettings.epsilon,
    precision: str = FlowSettings.precision,
    backend: str = "auto",
    progress: Callable[[int, int], object] | None = None,
) -> Array:
    """Move every level set of a volume by its mean curvature. Noise goes, and flat edges stay.

    Parameters
    ----------
    array : NumPy or CuPy array
        Three axes of integers or floats. It is not changed. NaN and infinite voxels stay as they are.
    time : float
        How long the flow runs, in the smallest spacing squared. Noise is best removed near 0.2 to 0.45.
    spacing : three floats
        The voxel's size along the array's axes, in any unit.
    scheme : {"fourth-order", "cubic"}
    integrator : {"rk4", "euler"}
    dt : float, optional
        The longest step; the time is split evenly. By default a stable one. An unstable one is refused.
    epsilon : float
        Where the slope per voxel is below this share of the range, the volume diffuses evenly.
    precision : {"float64", "float32"}
        The arithmetic.
    backend : {"auto", "cpu", "cuda"}
        "auto" takes the faster device for the volume's size.
    progress : callable, optional
        Called after each step with the steps done and their total. An exception from it stops the work.

    Returns
    -------
    The same kind of array, in the same units. It is float32 if the input or `precision` is, else float64.
    Beside sharp edges it can overshoot the input's range, so clip it before making integers of it.

    Examples
    --------
    >>> noisy = np.random.default_rng(0).normal(size=(16, 16, 16))
    >>> bool(smooth_volume(noisy).std() < noisy.std() / 2)
    True
    """
    settings = FlowSettings(
        time=time, scheme=scheme, integrator=integrator, dt=dt, epsilon=epsilon, precision=precision
    )
    count, length = plan_steps(settings, spacing)
    on_device = is_device_array(array)
    array = _checked(array)
    with array.device if on_device else contextlib.nullcontext():  # type: ignore[union-attr]
        device = get_backend(backend, prefer_gpu=on_device or array.size > _LEAST_GPU_VOXELS)
        flow = Flow(array, spacing, settings, device)
        for done in range(1, count + 1):
            flow.step(length)
            if progress is not None:
                flow.wait()
                progress(done, count)
        result = flow.finish()
        if array.dtype.kind == "f" and array.dtype.itemsize <= 4:
            result = result.astype(np.float32, copy=False)
        return backend_of(array).asarray(result)


def _checked(array: Any) -> Array:
    if isinstance(array, np.ma.MaskedArray):
        raise InputError("a masked array cannot be smoothed; fill it with NaN, which is left as it is")
    if not is_device_array(array):
        try:
            array = np.asarray(array)
        except (TypeError, ValueError) as error:
            raise InputError(f"the volume is not an array ({error})") from None
    if array.dtype.kind not in "buif" or array.dtype.itemsize > 8:
        raise InputError(f"a volume holds integers or floats of up to 64 bits, not {array.dtype}")
    if array.ndim != 3 or not array.size:
        raise InputError(f"a volume has three axes, none of them empty; this has the shape {array.shape}")
    return array
