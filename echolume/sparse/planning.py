"""Choosing the quickest way to pursue a batch, from a rough model of each one's time."""

from typing import NamedTuple

from echolume.backends import Backend, cuda_has_started, get_backend


class Shape(NamedTuple):
    m: int
    n: int
    batch: int
    steps: int
    masked: bool


class _Machine(NamedTuple):
    """Rates are in multiplications a second."""

    single_worker: float  # Of one thread or warp.
    workers: int  # As many of those as add to the speed.
    product: float  # Of a matrix product.
    screening: float  # Of the whole machine on the 8-bit copy.
    step: float  # Seconds that a step of one large signal takes besides.


_MACHINES = {"cpu": _Machine(8e9, 2, 5e10, 3e10, 6e-5), "cuda": _Machine(2e9, 600, 2e13, 2e12, 3e-5)}
_SECONDS_TO_START_CUDA, _SECONDS_TO_CALL, _UPLOAD_RATE = 1.5, 1e-3, 2e9


def seconds(backend: str, shape: Shape, *, has_gram: bool = False) -> dict[str, float]:
    """Estimate the time of each algorithm that can do the work: "direct", "gram" and "single"."""
    m, n, batch, steps, masked = shape
    machine = _MACHINES[backend]
    each = max(batch / machine.workers, 1) / machine.single_worker
    times = {"direct": each * steps * m * (n + steps)}
    if not masked:
        making = 0 if has_gram else n * n * (m + 20) / machine.product
        times["gram"] = making + each * (n * steps**2 / 2 + m * (n if backend == "cpu" else steps))
        times["single"] = batch * (steps + 4) * (machine.step + m * (n + 8 * steps) / machine.screening)
    return times


def nonnegative_seconds(backend: str, shape: Shape) -> float:
    """It tries more atoms than it keeps, and passes over the dictionary twice for each, in float64."""
    return (
        8
        * seconds(backend, shape._replace(steps=shape.steps + 8))["direct"]
        / (4 if backend == "cuda" else 1)
    )


def choose_backend(backend: str, shape: Shape, *, on_device: bool, nonnegative: bool = False) -> Backend:
    """For "auto", take the GPU only where that repays starting it and the transfers."""
    if backend != "auto" or on_device:
        return get_backend(backend)
    start = _SECONDS_TO_CALL if cuda_has_started() else _SECONDS_TO_START_CUDA
    cpu, gpu = (
        nonnegative_seconds(name, shape) if nonnegative else min(seconds(name, shape).values())
        for name in ("cpu", "cuda")
    )
    gpu += start + shape.m * (shape.n + shape.batch) / _UPLOAD_RATE
    return get_backend(backend, prefer_gpu=gpu <= cpu)
