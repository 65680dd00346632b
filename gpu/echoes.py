"""Finding the echoes along lines on the GPU, with a warp for each line. See `echolume.contract.echoes`."""

import cupy
import numpy as np

from echolume.contract.echoes import MOST_FITTED, EchoPlan, most_echoes
from echolume.gpu.launch import load_kernel


def find_echoes(
    lines: cupy.ndarray, table: cupy.ndarray, min_gains: cupy.ndarray, plan: EchoPlan
) -> tuple[cupy.ndarray, cupy.ndarray]:
    count, length = lines.shape
    samples = length // plan.parts
    places = (samples - 1) // plan.spacing + 1
    taps = table.shape[2]
    echoes = cupy.empty((count, most_echoes(samples, plan), 3))
    counts = cupy.empty(count, np.int32)
    scratch = cupy.zeros((count, 3 * places + 3 * MOST_FITTED * taps))
    sizes = [length, taps, places, echoes.shape[1], plan.parts, plan.reach, plan.spacing, plan.pairs]
    numbers = *np.array(sizes, np.int32), np.float64(plan.width), np.float64(plan.energy)
    kernel = load_kernel("echoes", "search_lines", REAL=np.dtype(np.float64))
    kernel((count,), (32,), (lines, table, min_gains, scratch, echoes, counts, *numbers))
    return echoes, counts
