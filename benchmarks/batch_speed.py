"""`echolume despeckle`: speed and peak memory for each format, and what overlapping and compression give.

Name a folder to measure compression on its files, in place of the simulated scanner's frames.
"""

import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from common import backends, report

from echolume import Despeckler, despeckle_file, despeckle_files, read_clip
from echolume.batch.plan import plan_batch
from echolume.formats.clip_output import Excerpt, Record
from echolume.formats.clips.writing import FORMATS, write_frames
from echolume.live.simulator import simulated_clip

SHORT, LONG = 100, 1000
# A small process starts the command: a child's peak counts what its parent held when it was forked.
PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, capture_output=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024))
"""


def make_clip(path: Path, count: int) -> Path:
    scanner = simulated_clip()
    frames = [scanner[index] for index in range(20)]
    clip = np.lib.format.open_memmap(path, "w+", np.uint8, (count, *scanner.shape))
    for index in range(count):
        clip[index] = frames[index % len(frames)]
    clip.flush()
    return path


def run_command(source: Path, file_format: str, backend: str) -> tuple[float, float]:
    """Seconds from start to end, and the peak of resident memory in MB."""
    with tempfile.TemporaryDirectory() as output:
        options = ["-o", output, "--format", file_format, "--backend", backend]
        command = [
            sys.executable,
            "-c",
            PEAK,
            sys.executable,
            "-m",
            "echolume",
            "despeckle",
            source,
            *options,
        ]
        started = time.perf_counter()
        peak = subprocess.run(command, check=True, capture_output=True).stdout
        return time.perf_counter() - started, int(peak) / 1e6


def one_stage_at_a_time(source: Path, target: Path, backend: str) -> None:
    with read_clip(source) as clip:
        whole = Excerpt(
            clip, range(len(clip)), (0, 0, clip.shape[1] - 1, clip.shape[0] - 1), clip.value_range
        )
        write_frames(Despeckler(backend=backend).filter_clip(clip), target, whole, Record("Echolume"))


def rate(work: Callable[..., object], *arguments: object, **options: object) -> float:
    seconds = []
    for _ in range(3):
        started = time.perf_counter()
        work(*arguments, **options)
        seconds.append(time.perf_counter() - started)
    return SHORT / statistics.median(seconds)


def planning_seconds(folder: Path, count: int) -> float:
    """Scanners give every patient's files the same names."""
    inputs = [folder / str(patient) / "US" / "IM1.png" for patient in range(count)]
    started = time.perf_counter()
    plan_batch(inputs, folder / "planned")
    return time.perf_counter() - started


def report_compression(source: Path) -> None:
    """Processor time is given too, because on a busy machine it varies less than the time on the clock."""
    with tempfile.TemporaryDirectory() as output:
        despeckle_files(source, output, format="npy")  # Compiling is not measured.
    for file_format in (None, "dicom", "tiff"):
        for compress in (False, True):
            with tempfile.TemporaryDirectory() as output:
                started = time.perf_counter()
                used = time.process_time()
                outcomes = despeckle_files(source, output, format=file_format, compress=compress)
                times = (
                    f"{time.perf_counter() - started:.1f} s, {time.process_time() - used:.1f} s of processor"
                )
            size = sum(outcome.bytes_written for outcome in outcomes) / 1e6
            report(
                f"{file_format or 'default formats'}, {'compressed' if compress else 'plain'}",
                f"{size:.1f} MB, {times}",
            )


def main() -> None:
    if sys.argv[1:]:
        report_compression(Path(sys.argv[1]))
        return
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for count in (5000, 20_000):
            report(f"planning {count:,} inputs of one name", f"{planning_seconds(folder, count):.2f} s")
        short, long = (make_clip(folder / f"{count}.npy", count) for count in (SHORT, LONG))
        report_compression(short)
        rows, columns = simulated_clip().shape
        for backend in backends():
            print(f"{backend}: {columns} × {rows} grey frames, the default preset")
            (frames, *_), _ = despeckle_file(short, folder / "frames" / "f.png", backend=backend)
            for file_format in FORMATS:
                (_, little), (seconds, much) = (
                    run_command(clip, file_format, backend) for clip in (short, long)
                )
                report(f"{file_format}, {LONG} frames, start-up included", f"{LONG / seconds:.0f} frames/s")
                report(
                    f"{file_format}, peak memory at {SHORT} and {LONG} frames",
                    f"{little:.0f} and {much:.0f} MB",
                )
            paths = (frames.parent, folder / "again" / "f.png")
            report(
                "PNG to PNG, one stage at a time",
                f"{rate(one_stage_at_a_time, *paths, backend):.0f} frames/s",
            )
            report("PNG to PNG, overlapped", f"{rate(despeckle_file, *paths, backend=backend):.0f} frames/s")


if __name__ == "__main__":
    main()
