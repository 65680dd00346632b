"""Thomas's algorithm for the diffusion systems, vectorised across lines.

A frame is worked in bands of LANES rows, so that a thread's data stays in its own cache. A column
crosses every band: each band is first condensed onto its last row, the anchor; the short system of
anchors is solved; and then each band is solved between its two anchors. That is exact.

Elimination carries each unknown's `row_sum` and its right-hand side `rhs`, which is measured from
its own value, and yields the change to `u`. No two large numbers are ever subtracted, so single
precision holds at any step, and a flat line stays exactly flat.
"""

from echolume.array_types import FloatArray, Size
from echolume.cpu.compile import kernel
from echolume.cpu.simd import BLOCK, LANES, Vector, flush, larger, load, splat, store, transpose_block

# A disturbance decays geometrically into a black border, and subnormal numbers are very slow.
_TINY = 1e-15

# The rows of a band's summary: its anchor's value, link to the anchor above, row sum and rhs; what the
# band adds to the row sum and rhs of the anchor above; and the anchor's change, once it is solved.
_VALUE, _LINK, _ROW_SUM, _RHS, _ROW_SUM_ABOVE, _RHS_ABOVE, _CHANGE = range(7)
SUMMARY_ROWS = 7


@kernel(inner=True, inline=True)
def _link(step: float, first: Vector, second: Vector) -> Vector:
    return larger(step * (first + second), 0)


@kernel(inner=True, inline=True)
def eliminate(
    row_sum: Vector, rhs: Vector, link: Vector, rise: Vector
) -> tuple[Vector, Vector, Vector, Vector]:
    """Remove an unknown, whose change is `own + share * next`. Return those, and what the next one gains."""
    inverse = 1 / (row_sum + link)
    share = link * inverse
    return (
        rhs * inverse + share * rise,
        share,
        share * row_sum,
        flush(share * (rhs - row_sum * rise), _TINY),
    )


@kernel(inner=True, inline=True)
def _sweep_down(
    u: FloatArray,
    g: FloatArray,
    top: int,
    x: int,
    count: int,
    step: float,
    row_sum: Vector,
    rhs: Vector,
    changes: FloatArray,
    shares: FloatArray,
) -> tuple[Vector, Vector]:
    value, conductance = load(u, top, x), load(g, top, x)
    for index in range(count):
        next_value, next_conductance = load(u, top + index + 1, x), load(g, top + index + 1, x)
        link = _link(step, conductance, next_conductance)
        own, share, gained, rhs = eliminate(row_sum, rhs, link, next_value - value)
        store(changes, index, 0, own)
        store(shares, index, 0, share)
        row_sum, value, conductance = splat(u, 1) + gained, next_value, next_conductance
    return row_sum, rhs


@kernel(inner=True, inline=True)
def sweep_up(count: int, change: Vector, changes: FloatArray, shares: FloatArray) -> None:
    store(changes, count, 0, change)
    for index in range(count - 1, -1, -1):
        change = flush(load(changes, index, 0) + load(shares, index, 0) * change, _TINY)
        store(changes, index, 0, change)


@kernel(inner=True)
def condense_band(
    u: FloatArray, g: FloatArray, top: int, bottom: int, width: int, step: float, summary: FloatArray
) -> None:
    """Eliminate all rows of a band but the last from every column's system."""
    for x in range(0, width, LANES):
        value, conductance = load(u, top, x), load(g, top, x)
        above = load(u, max(top - 1, 0), x)
        anchor_link = _link(step, load(g, top - 1, x), conductance) if top else splat(u, 0)
        row_sum, rhs, row_sum_above, rhs_above = splat(u, 1), splat(u, 0), splat(u, 0), splat(u, 0)
        for y in range(top + 1, bottom):
            next_value, next_conductance = load(u, y, x), load(g, y, x)
            link = _link(step, conductance, next_conductance)
            inverse = 1 / (row_sum + anchor_link + link)
            upward, downward = anchor_link * inverse, link * inverse
            row_sum_above += upward * row_sum
            rhs_above += upward * (rhs + row_sum * (value - above))
            rhs = flush(downward * (rhs - row_sum * (next_value - value)), _TINY)
            row_sum, anchor_link = 1 + downward * row_sum, flush(downward * anchor_link, _TINY)
            value, conductance = next_value, next_conductance
        store(summary, _VALUE, x, value)
        store(summary, _LINK, x, anchor_link)
        store(summary, _ROW_SUM, x, row_sum)
        store(summary, _RHS, x, rhs)
        store(summary, _ROW_SUM_ABOVE, x, row_sum_above)
        store(summary, _RHS_ABOVE, x, rhs_above)


@kernel(inner=True)
def solve_anchors(summaries: FloatArray, width: int) -> None:
    last = len(summaries) - 1
    for x in range(0, width, LANES):
        row_sum, rhs = load(summaries[0], _ROW_SUM, x), load(summaries[0], _RHS, x)
        for band in range(last):
            here, below = summaries[band], summaries[band + 1]
            row_sum, rhs = row_sum + load(below, _ROW_SUM_ABOVE, x), rhs + load(below, _RHS_ABOVE, x)
            rise = load(below, _VALUE, x) - load(here, _VALUE, x)
            own, share, row_sum, rhs = eliminate(row_sum, rhs, load(below, _LINK, x), rise)
            store(here, _CHANGE, x, own)
            store(here, _LINK, x, share)  # The link is no longer needed.
            row_sum, rhs = row_sum + load(below, _ROW_SUM, x), rhs + load(below, _RHS, x)
        change = rhs / row_sum
        store(summaries[last], _CHANGE, x, change)
        for band in range(last - 1, -1, -1):
            here = summaries[band]
            change = flush(load(here, _CHANGE, x) + load(here, _LINK, x) * change, _TINY)
            store(here, _CHANGE, x, change)


@kernel(inner=True, inline=True)
def transpose_band(plane: FloatArray, top: int, width: int, transposed: FloatArray) -> None:
    for x in range(0, width, BLOCK):
        for lane in range(0, LANES, BLOCK):
            transpose_block(plane, top + lane, x, transposed, x, lane)


@kernel(inner=True)
def advance_band(
    u: FloatArray,
    g: FloatArray,
    g_x: FloatArray,
    band: int,
    size: Size,
    steps: tuple[float, ...],
    summaries: FloatArray,
    scratch: FloatArray,
) -> None:
    """Solve a band's rows and its part of every column, and move `u` by the mean of both changes."""
    height, width = size
    step, step_x = steps
    top = band * LANES
    rows = min(LANES, height - top)
    # The sweep overwrites the transposed band with its own factors, one entry behind its reading.
    along_x, shares, along_y, tile = scratch[0], scratch[1], scratch[2], scratch[2, LANES:]
    transpose_band(u, top, width, along_x)
    transpose_band(g_x, top, width, shares)
    row_sum, rhs = _sweep_down(
        along_x, shares, 0, 0, width - 1, step_x, splat(u, 1), splat(u, 0), along_x, shares
    )
    sweep_up(width - 1, rhs / row_sum, along_x, shares)

    for x in range(0, width, LANES):
        row_sum, rhs = splat(u, 1), splat(u, 0)
        if band:
            above = summaries[band - 1]
            anchor_link = _link(step, load(g, top - 1, x), load(g, top, x))
            row_sum += anchor_link
            rhs = anchor_link * (load(above, _VALUE, x) - load(u, top, x) + load(above, _CHANGE, x))
        _sweep_down(u, g, top, x, rows - 1, step, row_sum, rhs, along_y, tile)
        sweep_up(rows - 1, load(summaries[band], _CHANGE, x), along_y, tile)
        for column in range(0, LANES, BLOCK):
            for lane in range(0, LANES, BLOCK):
                transpose_block(along_x, x + column, lane, tile, lane, column)
        for y in range(rows):
            store(u, top + y, x, load(u, top + y, x) + 0.5 * (load(tile, y, 0) + load(along_y, y, 0)))
