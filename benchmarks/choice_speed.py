"""Whether `backend="auto"` takes the faster device, from tiny problems up. Both devices are warm."""

import functools

from common import backends, median_ms, report
from jobs import frame_job, pursuit_job, spectrum_job, volume_job

JOBS = {
    **{f"classic, {side}²": (frame_job, side**2) for side in (8, 24, 48, 64, 128, 512)},
    **{f"a volume, {side}³": (volume_job, side**3) for side in (8, 16, 24, 32, 48, 64)},
    **{
        f"unfolding {count} × {channels} channels, {iterations} times": (
            spectrum_job,
            channels,
            iterations,
            count,
        )
        for channels, iterations, count in [
            (256, 50, 1),
            (1024, 200, 1),
            (1024, 1000, 1),
            (1024, 5000, 1),
            (4096, 500, 1),
            (1024, 200, 30),
        ]
    },
    **{
        "OMP {} × {}, k {}, {} signals".format(*sizes): (pursuit_job, *sizes)
        for sizes in [
            (32, 64, 4, 1),
            (256, 1024, 32, 1),
            (1024, 4096, 64, 1),
            (2048, 8192, 256, 1),
            (64, 256, 8, 200),
            (64, 256, 8, 2000),
            (256, 1024, 32, 1000),
        ]
    },
}


def main() -> None:
    if "cuda" not in backends():
        print("there is no GPU to choose")
        return
    for name, (make, *sizes) in JOBS.items():
        job = make(*sizes)
        cpu, cuda, auto = (
            median_ms(functools.partial(job, backend=backend), 0.05) for backend in ("cpu", "cuda", "auto")
        )
        report(
            name,
            f"CPU {cpu:.3f}, GPU {cuda:.3f}, auto {auto:.3f} ms: {auto / min(cpu, cuda):.2f} of the best",
        )


if __name__ == "__main__":
    main()
