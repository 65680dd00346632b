"""Segmenting a nodule in speckle: time and Dice, beside SimpleITK's level set at its quickest.

SimpleITK is given what a user would have to find by trial: the two true levels, a box around the nodule, and
the blur, curvature weight and number of iterations that reach each Dice soonest.
"""

import functools
import itertools
import sys
import time
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from common import backends, median_ms, report

from echolume.formats.segmentation import bounding_box
from echolume.segmentation.api import segment

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.support.nodules import Nodule, dice, nodule

SPACING = (0.5, 0.3, 0.3)
CASES = {"128³, radius 7 mm": ((128,) * 3, 7.0), "256³, radius 15 mm": ((256,) * 3, 15.0)}
NEARLY = 0.005  # A Dice this close to ours counts as equal.


def ours(case: Nodule, backend: str) -> np.ndarray:
    return segment(case.data, case.seed, spacing=case.spacing, backend=backend).labels > 0


def itk(case: Nodule, blur: float, curvature: float, iterations: int) -> np.ndarray:
    """ThresholdSegmentationLevelSet, which is driven by regions and works on a sparse band."""
    import SimpleITK as sitk

    box = tuple(slice(max(side.start - 10, 0), side.stop + 10) for side in bounding_box(case.truth) or ())
    image = sitk.GetImageFromArray(case.data[box])
    image.SetSpacing(case.spacing[::-1])
    image = sitk.SmoothingRecursiveGaussian(image, blur)
    inside, outside = case.data[box][case.truth[box]].mean(), case.data[box][~case.truth[box]].mean()
    image = (image - float(inside)) * float(2 / (outside - inside))
    grids = zip(np.ogrid[box], case.seed[::-1], case.spacing, strict=True)
    ball = np.sqrt(sum(((grid - at) * length) ** 2 for grid, at, length in grids)) - 1.5
    start = sitk.GetImageFromArray(ball.astype(np.float32))
    start.CopyInformation(image)
    level_set = sitk.ThresholdSegmentationLevelSet(start, image, -1.0, 1.0, 0.0, 1.0, curvature, iterations)
    mask = np.zeros(case.truth.shape, bool)
    mask[box] = sitk.GetArrayViewFromImage(level_set) < 0
    return mask


def timed(work: Callable[[], np.ndarray], truth: np.ndarray) -> tuple[float, float]:
    started = time.perf_counter()
    mask = work()
    return time.perf_counter() - started, dice(mask, truth)


def itk_trials(case: Nodule, radius: float, wanted: float) -> Iterator[tuple[float, float, str]]:
    for blur, curvature in itertools.product((0.4, 0.6), (0.02, 0.1)):
        last = 0.0
        iterations = int(20 * radius)
        while True:
            seconds, score = timed(functools.partial(itk, case, blur, curvature, iterations), case.truth)
            yield seconds, score, f"blur {blur} mm, curvature {curvature}, {iterations} iterations"
            if score >= wanted or score < last + 0.002:
                break
            last = score
            iterations = int(1.2 * iterations)


def main() -> None:
    for name, (shape, radius) in CASES.items():
        print(name)
        case = nodule(shape, SPACING, (radius, 1.1 * radius, 0.9 * radius), seed_at=(0.2, -0.3, 0.1))
        seconds = {}
        for backend in backends():
            mask = ours(case, backend)
            seconds[backend] = median_ms(functools.partial(ours, case, backend)) / 1000
            score = dice(mask, case.truth)
            error = mask.sum() / case.truth.sum() - 1
            report(
                f"{backend}, host to host", f"{seconds[backend]:.3f} s, Dice {score:.3f}, volume {error:+.1%}"
            )
        if not find_spec("SimpleITK"):
            continue
        trials = list(itk_trials(case, radius, score - NEARLY))
        best = max(trial[1] for trial in trials)
        for wanted in (0.95, min(score, best) - NEARLY):
            if reached := [trial for trial in trials if trial[1] >= wanted]:
                took, reached_score, settings = min(reached)
                ratio = took / seconds["cpu"]
                report(
                    f"SimpleITK: {settings}",
                    f"{took:.3f} s, Dice {reached_score:.3f}, {ratio:.1f} times as long",
                )


if __name__ == "__main__":
    main()
