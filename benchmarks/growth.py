"""How time and memory grow at ten times the usual size, on the best device there is."""

import functools
import gc
import tracemalloc

from common import backends, median_ms, report
from jobs import Job, frame_job, pursuit_job, spectrum_job, volume_job

JOBS = {
    "classic, 512² pixels": lambda times: frame_job(times * 512**2),
    "balanced, 512² pixels": lambda times: frame_job(times * 512**2, "balanced"),
    "a volume of 128³ voxels": lambda times: volume_job(times * 128**3),
    "1,024 channels, 5,000 iterations": lambda times: spectrum_job(times * 1024, 5000),
    "100 spectra, 200 iterations": lambda times: spectrum_job(1024, 200, times * 100),
    "OMP, 2,048 atoms of 1,024, k 64": lambda times: pursuit_job(1024, times * 2048, 64, 1),
    "OMP, 20,000 signals": lambda times: pursuit_job(64, 256, 8, times * 20_000),
}


def peak_megabytes(job: Job, backend: str) -> float:
    """What one call takes on its device, the result included. NumPy and Numba report to tracemalloc."""
    frame_job(1)(backend=backend)  # Otherwise `despeckle` would have its buffers from the last call.
    gc.collect()
    if backend == "cuda":
        import cupy

        pool = cupy.cuda.MemoryPool()
        with cupy.cuda.using_allocator(pool.malloc):
            job()
        return pool.total_bytes() / 1e6
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def main() -> None:
    backend = backends()[-1]
    for name, make in JOBS.items():
        jobs = [functools.partial(make(times), backend=backend) for times in (1, 10)]
        usual, large = (median_ms(job, 0.2) for job in jobs)
        small, big = (peak_megabytes(job, backend) for job in jobs)
        time = f"{usual:.3g} to {large:.4g} ms, {large / usual:.1f}×"
        report(f"{backend}: {name}", f"{time}; {small:.3g} to {big:.4g} MB, {big / small:.1f}×")


if __name__ == "__main__":
    main()
