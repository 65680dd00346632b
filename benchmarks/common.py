"""The frames and the stopwatch that the benchmarks share."""

import functools
import statistics
import time
from collections.abc import Callable

import numpy as np

from echolume.gpu.device import probe_gpu
from echolume.live.simulator import simulated_clip


def backends() -> list[str]:
    return ["cpu", "cuda"] if probe_gpu().works else ["cpu"]


@functools.cache
def tissue(side: int, index: int = 0) -> np.ndarray:
    """A square of simulated tissue, speckle throughout."""
    middle = simulated_clip()[index][200:456, 272:528]
    return np.pad(middle, (0, side - 256), mode="symmetric")


def colour_1080p(index: int) -> np.ndarray:
    """The same tissue as a frame grabber gives it: 1920 × 1080, RGB."""
    return np.dstack([tissue(1920, index)[:1080]] * 3)


def median_ms(work: Callable[[], object], seconds: float = 0.6) -> float:
    """Wall-clock time of one call, after three to warm up."""
    for _ in range(3):
        work()
    times: list[float] = []
    deadline = time.perf_counter() + seconds
    while len(times) < 5 or time.perf_counter() < deadline:
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return 1000 * statistics.median(times)


def report(what: str, figure: str) -> None:
    print(f"  {what:<60}{figure}", flush=True)
