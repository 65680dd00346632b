"""Unfolding: the plain iteration against dense NumPy and CuPy, batches, and the samples at the defaults."""

import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from common import backends, report

from echolume import read_spectrum, unfold
from echolume.spectrum.response import gaussian_band

FWHM = np.sqrt(np.linspace(8**2, 39**2, 1024))
PLAIN: dict[str, Any] = {"accelerate": False, "continuum": False}


def spectra(count: int, fwhm: np.ndarray = FWHM) -> np.ndarray:
    """Five lines on a falling continuum."""
    size = len(fwhm)
    positions = size * np.array([0.1, 0.3, 0.315, 0.6, 0.85])
    lines = gaussian_band(size, positions, fwhm[positions.astype(int)]).fold(np.full(5, 5e4))
    return np.random.default_rng(0).poisson(lines + np.linspace(300, 20, size), (count, size)).astype(float)


def seconds(work: Callable[..., object], *arguments: Any, **options: Any) -> float:
    """The best of a few calls, the first of which compiles."""
    times: list[float] = []
    while len(times) < 2 or (sum(times[1:]) < 0.5 and len(times) < 4):
        started = time.perf_counter()
        work(*arguments, **options)
        times.append(time.perf_counter() - started)
    return min(times)


def dense_iteration(xp: Any, matrix: Any, counts: Any, iterations: int) -> float:
    lines = xp.full(len(counts), 100, np.float32)
    for _ in range(iterations):
        lines *= (counts / (matrix @ lines)) @ matrix
        xp.maximum(lines, 1e-20, out=lines)
    return float(lines[0])


def plain(backend: str) -> None:
    counts, iterations = spectra(1)[0], 100_000 if backend == "cuda" else 20_000
    xp = __import__("cupy") if backend == "cuda" else np
    matrix = np.ascontiguousarray(gaussian_band(1024, np.arange(1024.0), FWHM).fold(np.eye(1024)).T)
    peer = seconds(dense_iteration, xp, xp.asarray(matrix), xp.asarray(counts, np.float32), 2000) / 2000
    own = seconds(unfold, counts, fwhm=FWHM, iterations=iterations, backend=backend, **PLAIN)
    report(
        f"{iterations:,} plain iterations, the whole call",
        f"{own:.3f} s, {1e6 * own / iterations:.2f} µs each",
    )
    report(
        f"dense float32 {xp.__name__}",
        f"{1e6 * peer:.1f} µs each, {peer * iterations / own:.1f} times as long",
    )
    wide = np.sqrt(np.linspace(60**2, 400**2, 16_384))
    iterations = 5000 if backend == "cuda" else 100
    result = unfold(spectra(1, wide)[0], fwhm=wide, iterations=1, backend=backend, **PLAIN)
    own = seconds(result.after, iterations) / iterations
    report("16,384 channels, FWHM 60 to 400", f"{1e6 * own:,.0f} µs an iteration")


def batches(backend: str) -> None:
    batch = spectra(1000)
    own = seconds(unfold, batch, fwhm=FWHM, iterations=200, backend=backend, **PLAIN)
    report("a batch of 1,000, with 200 plain iterations each", f"{1000 / own:,.0f} spectra/s")
    own = seconds(unfold, batch[:50], fwhm=FWHM, backend=backend)
    report("a batch of 50 at the defaults, with peaks", f"{50 / own:,.0f} spectra/s")


def samples() -> None:
    folder = Path(os.environ.get("ECHOLUME_SAMPLES", ""), "spectra")
    for path in sorted(folder.glob("*")):
        if path.name != "MANIFEST.tsv":
            counts = read_spectrum(path).counts
            report(path.name, f"{1000 * seconds(unfold, counts):.0f} ms")


if __name__ == "__main__":
    for name in reversed(backends()):
        print(f"{name}: 1,024 channels, FWHM 8 to 39")
        plain(name)
        batches(name)
    print("the defaults, with the widths estimated")
    samples()
