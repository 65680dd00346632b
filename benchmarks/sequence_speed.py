"""Reading and writing long tracked sequences."""

import tempfile
import time
from pathlib import Path

import numpy as np
from common import report

from echolume import SpeckleSettings, read_clip
from echolume.batch.export import JobControl, export
from echolume.batch.recipe import Recipe
from echolume.formats import Clip


def save_sweep(path: Path, count: int, shape: tuple[int, int]) -> float:
    """Write a compressed sweep of speckle in a black border. Return the seconds that it took."""
    frames = np.zeros((8, *shape), np.uint8)
    scan = frames[:, :, shape[1] // 5 : -shape[1] // 5]
    scan[:] = np.random.default_rng(0).rayleigh(30, scan.shape)
    poses = np.tile(np.diag([0.08, 0.08, 1, 1]), (count, 1, 1))
    poses[:, 2, 3] = np.arange(count) * 0.1
    clip = Clip("sweep", count, lambda index: frames[index % 8], times=np.arange(count) / 30, poses=poses)
    start = time.perf_counter()
    export(clip, path, Recipe(SpeckleSettings.from_preset("classic"), "cpu", filtered=False), JobControl())
    return time.perf_counter() - start


def main() -> None:
    print("Tracked sequences, compressed .igs.mha")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "sweep.igs.mha")
        report("writing 820 × 616", f"{300 / save_sweep(path, 300, (616, 820)):.0f} frames/s")
        with read_clip(path) as clip:
            start = time.perf_counter()
            count = sum(1 for _ in clip)
            report("reading 820 × 616 in order", f"{count / (time.perf_counter() - start):.0f} frames/s")
        for count in (10_000, 100_000):
            save_sweep(path, count, (8, 10))
            start = time.perf_counter()
            read_clip(path).close()
            report(f"opening {count:,} frames with one transform", f"{time.perf_counter() - start:.2f} s")


if __name__ == "__main__":
    main()
