"""Mean-curvature flow: the time of a step, the memory of a large run, and the error, beside SimpleITK."""

import functools
import time
import tracemalloc
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

import numpy as np
from common import backends, median_ms, report

from echolume import smooth_volume
from echolume.backends import get_backend
from echolume.volume.flow import Flow
from echolume.volume.settings import FlowSettings

STEPS = 10
LARGE = (999, 512, 512)


def noise(shape: tuple[int, ...], backend: str) -> Any:
    return get_backend(backend).xp.random.default_rng(0).random(shape)


def step_ms(values: Any, backend: str, **settings: Any) -> float:
    flow = Flow(values, (1, 1, 1), FlowSettings(**settings), get_backend(backend))

    def steps() -> None:
        for _ in range(STEPS):
            flow.step(1e-3)
        flow.wait()

    return median_ms(steps, 0.5 if backend == "cuda" else 1.5) / STEPS


def smoothed(values: Any, backend: str, **settings: Any) -> None:
    float(smooth_volume(values, backend=backend, **settings)[0, 0, 0])  # Reading a voxel waits for the GPU.


def itk_flow(values: np.ndarray, duration: float, steps: int) -> np.ndarray:
    import SimpleITK

    image = SimpleITK.CurvatureFlow(SimpleITK.GetImageFromArray(values), duration / steps, steps)
    return SimpleITK.GetArrayFromImage(image)


def steps(backend: str, side: int) -> None:
    values = noise((side,) * 3, backend)
    for precision in ("float64", "float32"):
        for integrator in ("euler", "rk4"):
            figure = step_ms(values, backend, integrator=integrator, precision=precision)
            report(f"{side}³, {precision}, one step of {integrator}", f"{figure:.3f} ms")
    call = functools.partial(smoothed, values, backend, integrator="euler", time=STEPS * 0.05, dt=0.05)
    ours = median_ms(call) / STEPS
    report(f"{side}³, a call of {STEPS} Euler steps, for each", f"{ours:.3f} ms")
    report(f"{side}³, a call with the defaults", f"{median_ms(lambda: smoothed(values, backend)):.1f} ms")
    if backend == "cpu" and find_spec("SimpleITK"):
        peer = median_ms(lambda: itk_flow(values, STEPS * 0.05, STEPS)) / STEPS
        report(
            "SimpleITK's CurvatureFlow, the same call, for each",
            f"{peer:.1f} ms: {peer / ours:.1f} times ours",
        )


def large(backend: str, shape: tuple[int, int, int]) -> None:
    values = noise(shape, backend)
    for integrator in ("euler", "rk4"):
        work = functools.partial(smoothed, values, backend, integrator=integrator)
        copies = 1 + (peak_on_gpu if backend == "cuda" else peak_on_host)(work) / values.nbytes
        started = time.perf_counter()
        work()
        seconds, name = time.perf_counter() - started, " × ".join(map(str, shape[::-1]))
        report(
            f"{name}, {integrator}, the default time", f"{seconds:.3f} s; {copies:.2f} copies, with the input"
        )
    if backend == "cuda":
        report(f"{name}, one step of euler", f"{step_ms(values, backend, integrator='euler'):.1f} ms")


def peak_on_gpu(work: Callable[[], None]) -> int:
    pool = get_backend("cuda").xp.get_default_memory_pool()
    pool.free_all_blocks()
    before = pool.total_bytes()
    work()
    return pool.total_bytes() - before  # The pool keeps all that it has ever taken.


def peak_on_host(work: Callable[[], None]) -> int:
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def sphere(side: int = 64) -> None:
    radius = np.sqrt(sum(axis**2 for axis in np.ix_(*[np.arange(side) - (side - 1) / 2] * 3)))
    duration, shell = 0.004 * side**2, abs(radius / side - 0.25) < 0.03
    methods = {
        "the defaults": lambda: smooth_volume(radius, time=duration),
        "cubic": lambda: smooth_volume(radius, time=duration, scheme="cubic"),
    }
    if find_spec("SimpleITK"):
        methods["SimpleITK"] = lambda: itk_flow(radius, duration, round(duration / 0.05))
    print(f"A shrinking sphere at {side}³: the RMS error of its radius")
    for name, run in methods.items():
        error = (run() - np.sqrt(radius**2 + 4 * duration))[shell]
        report(name, f"{np.sqrt(np.mean(error**2)):.1e} voxels")


if __name__ == "__main__":
    for where in backends():
        print(f"Smoothing on {get_backend(where).device_name()}")
        steps(where, 256 if where == "cuda" else 128)
        large(where, LARGE)
    sphere()
