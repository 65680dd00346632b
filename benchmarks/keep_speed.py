"""Times for kept work: identifying a 4 GB cine, saving an edit, and writing and reading reports.

python benchmarks/keep_speed.py
"""

import contextlib
import os
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from echolume import read_clip
from echolume.measure import Distance, Measurement, Worksheet
from echolume.measure.fingerprint import fingerprint_of
from echolume.measure.report import read_measurements, write_report
from echolume.study.database import Work, synchronise


def report(label: str, run: Callable[[], object], repeats: int = 5) -> None:
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        run()
        seconds.append(time.perf_counter() - start)
    print(f"{label}: {1000 * statistics.median(seconds):.0f} ms, the median of {repeats}")


def main(folder: Path) -> None:
    os.environ["ECHOLUME_DATA_DIR"] = str(folder)
    np.lib.format.open_memmap(folder / "long.npy", "w+", np.uint8, (2800, 600, 800, 3)).flush()  # Sparse.
    with read_clip(folder / "long.npy") as clip:
        report("fingerprint of a 4 GB cine", lambda: fingerprint_of(clip))
        fingerprint = fingerprint_of(clip)
        frame = clip[0]
        lines = [Measurement(f"D{y}", Distance((0, y), (99, y)), pixels=frame) for y in range(100)]
        work = Work(tuple(lines))
        kept = synchronise(fingerprint, lambda: contextlib.nullcontext(clip), Work(), work)

        def delete_one() -> None:
            nonlocal kept
            edited = Work(kept.measurements[1:])
            kept = synchronise(fingerprint, lambda: contextlib.nullcontext(clip), kept, edited)

        report("saving an edit among 100 measurements", delete_one, 15)
        report("writing a report of 100", lambda: write_report(folder / "report.dcm", Worksheet(clip, lines)))
        report("reading it", lambda: read_measurements(folder / "report.dcm"))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
