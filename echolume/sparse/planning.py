"""Choosing the quickest way to pursue a batch, from a rough model of each one's time."""

from typing import NamedTuple

from echolume.backends import cuda_has_started, resolve_backend


class Shape(NamedTuple):
    m: int
    n: int
    batch: int
    steps: int
    masked: bool


class _Machine(NamedTuple):
    """Rates are in multiplications a second."""

    lone: float  # Of one thread or warp.
    workers: int  # As many of those as add to the speed.
    product: float  # Of a matrix product.
    screening: float  # Of the whole machine on the 8-bit copy.
    step: float  # Seconds that a step of one large signal takes besides.


_MACHINES = {"cpu": _Machine(8e9, 2, 5e10, 3e10, 6e-5), "cuda": _Machine(2e9, 600, 2e13, 2e12, 3e-5)}
_SECONDS_TO_START_CUDA, _SECONDS_TO_CALL, _UPLOAD_RATE = 1.5, 1e-3, 2e9


def seconds(backend: str, shape: Shape, *, has_gram: bool = False) -> dict[str, float]:
    """For "direct", "gram" and "single", as far as they can do the work."""
    (m, n, batch, steps, masked), machine = shape, _MACHINES[backend]
    each = max(batch / machine.workers, 1) / machine.lone
    times = {"direct": each * steps * m * (n + steps)}
    if not masked:
        making = 0 if has_gram else n * n * (m + 20) / machine.product
        times["gram"] = making + each * (n * steps**2 / 2 + m * (n if backend == "cpu" else steps))
        times["single"] = batch * (steps + 4) * (machine.step + m * (n + 8 * steps) / machine.screening)
    return times


def choose_backend(backend: str, shape: Shape, *, on_device: bool) -> str:
    """For "auto", take the GPU only where that repays starting it and the transfers."""
    if backend == "auto" and not on_device:
        start = _SECONDS_TO_CALL if cuda_has_started() else _SECONDS_TO_START_CUDA
        gpu = start + shape.m * (shape.n + shape.batch) / _UPLOAD_RATE + min(seconds("cuda", shape).values())
        if min(seconds("cpu", shape).values()) < gpu:
            return "cpu"
    return resolve_backend(backend)
