"""The AOS iterations, shared among threads. Each thread keeps the same bands of rows throughout."""

from typing import Any

import numpy as np
from numba import prange

from echolume.cpu.compile import kernel
from echolume.cpu.conductance import conductance_rows
from echolume.cpu.simd import LANES
from echolume.cpu.tridiagonal import advance_band, condense_band, solve_anchors


@kernel(inner=True)
def _pass(advancing: bool, part: int, size: Any, setup: Any, buffers: Any) -> None:
    height, width = size
    step, weights, table = setup
    u, g, summaries, averages, scratch = buffers
    first, stop = len(summaries) * part // len(scratch), len(summaries) * (part + 1) // len(scratch)
    for band in range(first, stop):
        if advancing:
            advance_band(u, g, band, height, width, step, summaries, scratch[part])
            continue
        top, bottom = band * LANES, min((band + 1) * LANES, height)
        # The row above a thread's first band is its neighbour's. Both write the same values there.
        start = max(top - 1, 0) if band == first else top
        conductance_rows(u, g, start, bottom, height, width, weights, table, averages[part])
        condense_band(u, g, top, bottom, width, step, summaries[band])


@kernel(parallel=True)
def _threaded_pass(advancing: bool, size: Any, setup: Any, buffers: Any) -> None:
    for part in prange(len(buffers[4])):
        _pass(advancing, np.intp(part), size, setup, buffers)


@kernel()
def diffuse(iterations: int, threaded: bool, size: Any, setup: Any, buffers: Any) -> None:
    """Advance `u` in place.

    `setup` is (step, weights, table), and `buffers` is (u, g, summaries, averages, scratch). The last two
    have an entry for each part of the work.
    """
    for index in range(2 * iterations):
        advancing = index % 2 == 1
        if advancing:
            solve_anchors(buffers[2], size[1])
        if threaded:
            _threaded_pass(advancing, size, setup, buffers)
        else:
            for part in range(len(buffers[4])):
                _pass(advancing, part, size, setup, buffers)
