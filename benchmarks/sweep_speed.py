"""Frames a second into a volume, and the memory that a sweep takes: `python benchmarks/sweep_speed.py`.

The frames are 820 × 616 pixels of 0.08 mm, swept over 150 mm with some wobble, into voxels of 0.5 mm.
Each figure covers a whole call: finding the scan, placing, filling holes, and fetching the volume.
"""

import tempfile
import time
import tracemalloc
import zlib
from pathlib import Path

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from echolume import Clip
from echolume.backends import get_backend
from echolume.freehand.api import sweep
from echolume.gpu.device import probe_gpu

SHAPE = (616, 820)
PIXEL, LENGTH = 0.08, 150.0
FRAMES = 1000
DISTINCT = 64  # More than a processor's cache holds.


def speckle_frames() -> np.ndarray:
    noise = np.random.default_rng(0).normal(size=(2, SHAPE[0] + DISTINCT * 8, SHAPE[1]))
    envelope = np.hypot(*ndimage.gaussian_filter(noise, (0, 1, 2.5)))
    picture = np.clip(110 + 45 * np.log(envelope / envelope.mean()), 1, 255).astype(np.uint8)
    frames = np.zeros((DISTINCT, *SHAPE), np.uint8)
    for n, frame in enumerate(frames):
        frame[10:-10, 20:-20] = picture[8 * n : 8 * n + SHAPE[0]][10:-10, 20:-20]
    return frames


def wobbling_poses(count: int) -> np.ndarray:
    along = np.linspace(0, 1, count)
    angles = np.column_stack([12 + 6 * np.sin(9 * along), 8 * np.cos(5 * along), 10 + 3 * np.sin(7 * along)])
    poses = np.tile(np.eye(4), (count, 1, 1))
    poses[:, :3, :3] = Rotation.from_euler("xyz", angles, degrees=True).as_matrix() * PIXEL
    poses[:, :3, 3] = np.column_stack([4 * np.sin(6 * along), 2 * np.sin(11 * along), LENGTH * along])
    return poses


def clip_of(frames: np.ndarray, count: int) -> Clip:
    return Clip("sweep", count, lambda index: frames[index % len(frames)], poses=wobbling_poses(count))


def write_sequence(path: Path, clip: Clip, *, compressed: bool) -> None:
    """Write a sequence as PLUS does."""
    assert clip.poses is not None
    lines = ["ObjectType = Image", "NDims = 3", f"DimSize = {SHAPE[1]} {SHAPE[0]} {len(clip)}"]
    lines += ["ElementType = MET_UCHAR", f"CompressedData = {compressed}"]
    for n, pose in enumerate(clip.poses):
        lines.append(f"Seq_Frame{n:04}_ImageToReferenceTransform = {' '.join(map(str, pose.ravel()))}")
    data = b"".join(frame.data for frame in clip)
    if compressed:
        data = zlib.compress(data, 1)
        lines.append(f"CompressedDataSize = {len(data)}")
    with path.open("wb") as file:
        file.writelines(["\n".join([*lines, "ElementDataFile = LOCAL", ""]).encode(), data])


def rate(source: Clip | Path, count: int, backend: str, *, despeckle: bool = False) -> str:
    seconds = []
    for _ in range(3):
        started = time.perf_counter()
        sweep(source, backend=backend, despeckle=despeckle)
        seconds.append(time.perf_counter() - started)
    return f"{count / min(seconds):8,.0f} frames/s"


def main() -> None:
    frames = speckle_frames()
    with tempfile.TemporaryDirectory() as folder:
        plain, packed = Path(folder, "plain.igs.mha"), Path(folder, "packed.igs.mha")
        write_sequence(plain, clip_of(frames, FRAMES), compressed=False)
        write_sequence(packed, clip_of(frames, 200), compressed=True)
        for backend in ["cpu", "cuda"] if probe_gpu().works else ["cpu"]:
            print(get_backend(backend).device_name())
            print("  1,000 frames in memory    ", rate(clip_of(frames, FRAMES), FRAMES, backend))
            print("  150 frames, 1 mm apart    ", rate(clip_of(frames, 150), 150, backend))
            print("  1,000 frames from a file  ", rate(plain, FRAMES, backend))
            print("  200 from a compressed file", rate(packed, 200, backend))
            print("  300 frames, despeckled    ", rate(clip_of(frames, 300), 300, backend, despeckle=True))
    for count in (300, 3000):
        clip = clip_of(frames, count)
        tracemalloc.start()
        volume = sweep(clip, backend="cpu")
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        print(f"{count:,} frames into {volume.data.size / 1e6:.1f} M voxels: at most {peak / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
