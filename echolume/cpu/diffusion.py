"""The AOS iterations, shared among threads. Each thread keeps the same bands of rows throughout."""

from typing import Any

import numpy as np
from numba import prange

from echolume.cpu.compile import kernel, threaded_kernel
from echolume.cpu.conductance import conductance_rows, cover_rows
from echolume.cpu.simd import LANES
from echolume.cpu.tridiagonal import advance_band, condense_band, solve_anchors

_COVER, _CONDENSE, _ADVANCE = range(3)


@kernel(inner=True)
def _pass(stage: int, part: int, size: Any, setup: Any, planes: Any, buffers: Any) -> None:
    (height, width), (u, g_y, g_x, cover), (summaries, averages, scratch) = size, planes, buffers
    steps, weights = setup[0], setup[1]
    first, stop = len(summaries) * part // len(scratch), len(summaries) * (part + 1) // len(scratch)
    for band in range(first, stop):
        top, bottom = band * LANES, min((band + 1) * LANES, height)
        if stage == _COVER:
            cover_rows(g_x, cover, top, bottom, size, weights, averages[part])
        elif stage == _ADVANCE:
            advance_band(planes, band, size, steps, summaries, scratch[part])
        else:
            # The row above a thread's first band is its neighbour's. Both write the same values there.
            start = max(top - 1, 0) if band == first else top
            conductance_rows(planes, start, bottom, size, setup, averages[part])
            condense_band(u, g_y, top, bottom, width, steps[0], summaries[band])


@threaded_kernel
def diffuse(iterations: int, size: Any, setup: Any, planes: Any, buffers: Any) -> None:
    """Advance `u` in place.

    `setup` is (steps, weights, gains, table, per_axis), and `planes` is (u, g_y, g_x, cover). Under a mask,
    `g_x` arrives as 1 in tissue and 0 elsewhere. `buffers` is (summaries, averages, scratch); the last two
    have an entry for each part of the work.
    """
    steps, (down, across), gains, table, per_axis = setup  # A parallel loop takes no nested tuples.
    for index in range(-1 if len(planes[3]) else 0, 2 * iterations):
        stage = _COVER if index < 0 else _CONDENSE + index % 2
        if stage == _ADVANCE:
            solve_anchors(buffers[0], size[1])
        for part in prange(len(buffers[2])):
            _pass(
                stage, np.intp(part), size, (steps, (down, across), gains, table, per_axis), planes, buffers
            )
