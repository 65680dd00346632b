"""The Segment page's edits on a 512³ volume, and the memory that undoing them takes."""

import functools
import time
from collections.abc import Callable

import numpy as np
from common import backends, median_ms, report

from echolume import Volume
from echolume.backends import get_backend, on_host
from echolume.segmentation.boxes import whole_box
from echolume.segmentation.editing import brush, scissors, scissors_in_view
from echolume.segmentation.patches import patches_adding, toggle_all
from echolume.segmentation.threshold import largest_island, threshold

SIDE = 512
LOW = 300


def noisy_blobs() -> Volume:
    """A sixth of the voxels are above `LOW`, in islands with ragged edges."""
    random = np.random.default_rng(0)
    j, i = np.ogrid[:SIDE, :SIDE]
    plane = 1000 * np.sin(j / 17) * np.sin(i / 23)
    values = np.empty((SIDE,) * 3, np.int16)
    for k in range(SIDE):
        values[k] = plane * np.sin(k / 20) + random.normal(0, 60, plane.shape)
    return Volume.from_array(values, spacing=(1, 1, 1))


def report_once(what: str, work: Callable[[], object]) -> None:
    started = time.perf_counter()
    work()
    report(what, f"{time.perf_counter() - started:.2f} s")


def keep_largest(mask: np.ndarray, backend: str) -> None:
    on_host(largest_island(get_backend(backend).asarray(mask)))


if __name__ == "__main__":
    volume = noisy_blobs()
    mask = threshold(volume, LOW)
    labels = np.zeros(mask.shape, np.uint8)
    patches = patches_adding(labels, 1, whole_box(mask.shape), mask)
    angles = np.linspace(0, 2 * np.pi, 500)
    outline = SIDE / 2 + SIDE / 3 * np.column_stack([np.cos(angles), np.sin(angles)])
    print(f"Editing a segment of {mask.mean():.0%} of {SIDE}³ voxels")
    report_once("threshold", lambda: threshold(volume, LOW))
    report_once("undo or redo it", lambda: toggle_all(labels, patches))
    report("its entry in the history", f"{sum(len(patch.bits) for patch in patches) / 1e6:.1f} MB")
    report_once("scissors on a slice", lambda: scissors(mask, outline, 0))
    report_once("scissors in the 3D view", lambda: scissors_in_view(mask, outline, np.eye(4)))
    stroke = functools.partial(brush, volume.header, (99, 99, 99), (99, 109, 119), 20)
    report("one move of a ball brush, 20 voxels in radius", f"{median_ms(stroke):.1f} ms")
    for backend in backends():
        keep_largest(mask[:9], backend)
        what = f"keep the largest island, on {get_backend(backend).device_name()}"
        report_once(what, functools.partial(keep_largest, mask, backend))
