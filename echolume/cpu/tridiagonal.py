"""Thomas's algorithm for the diffusion systems, vectorised across lines.

A frame is worked in bands of LANES rows, so that a thread's data stays in its own cache. A column
crosses every band: each band is first condensed onto its last row, the anchor; the short system of
anchors is solved; and then each band is solved between its two anchors. That is exact.

Elimination carries each unknown's `mass` (its row sum) and `pull` (its right-hand side, measured from
its own value), and yields the change to `u`. No two large numbers are ever subtracted, so single
precision holds at any step, and a flat line stays exactly flat.
"""

from typing import Any

from echolume.cpu.compile import kernel
from echolume.cpu.simd import BLOCK, LANES, flush, larger, load, splat, store, transpose_block

# A disturbance decays geometrically into a black border, and subnormal numbers are very slow.
_TINY = 1e-15

# The rows of a band's summary: its anchor's value, link to the anchor above, mass and pull; what the
# band adds to the mass and pull of the anchor above; and the anchor's change, once it is solved.
_VALUE, _LINK, _MASS, _PULL, _MASS_ABOVE, _PULL_ABOVE, _CHANGE = range(7)
SUMMARY_ROWS = 7


@kernel(inner=True, inline=True)
def _link(step: Any, first: Any, second: Any) -> Any:
    return larger(step * (first + second), 0)


@kernel(inner=True, inline=True)
def eliminate(mass: Any, pull: Any, link: Any, rise: Any) -> tuple[Any, Any, Any, Any]:
    """Remove an unknown. Its change is `own + share * the next one's`; the next gains a mass and a pull."""
    inverse = 1 / (mass + link)
    share = link * inverse
    return pull * inverse + share * rise, share, share * mass, flush(share * (pull - mass * rise), _TINY)


@kernel(inner=True, inline=True)
def _sweep_down(
    u: Any, g: Any, top: int, x: int, count: int, step: Any, mass: Any, pull: Any, changes: Any, shares: Any
) -> tuple[Any, Any]:
    value, conductance = load(u, top, x), load(g, top, x)
    for index in range(count):
        next_value, next_conductance = load(u, top + index + 1, x), load(g, top + index + 1, x)
        link = _link(step, conductance, next_conductance)
        own, share, gained, pull = eliminate(mass, pull, link, next_value - value)
        store(changes, index, 0, own)
        store(shares, index, 0, share)
        mass, value, conductance = 1 + gained, next_value, next_conductance
    return mass, pull


@kernel(inner=True, inline=True)
def sweep_up(count: int, change: Any, changes: Any, shares: Any) -> None:
    store(changes, count, 0, change)
    for index in range(count - 1, -1, -1):
        change = flush(load(changes, index, 0) + load(shares, index, 0) * change, _TINY)
        store(changes, index, 0, change)


@kernel(inner=True)
def condense_band(u: Any, g: Any, top: int, bottom: int, width: int, step: Any, summary: Any) -> None:
    """Eliminate all rows of a band but the last from every column's system."""
    for x in range(0, width, LANES):
        value, conductance = load(u, top, x), load(g, top, x)
        above = load(u, max(top - 1, 0), x)
        tie = _link(step, load(g, top - 1, x), conductance) if top else splat(u, 0)
        mass, pull, mass_above, pull_above = splat(u, 1), splat(u, 0), splat(u, 0), splat(u, 0)
        for y in range(top + 1, bottom):
            next_value, next_conductance = load(u, y, x), load(g, y, x)
            link = _link(step, conductance, next_conductance)
            inverse = 1 / (mass + tie + link)
            upward, downward = tie * inverse, link * inverse
            mass_above += upward * mass
            pull_above += upward * (pull + mass * (value - above))
            pull = flush(downward * (pull - mass * (next_value - value)), _TINY)
            mass, tie = 1 + downward * mass, flush(downward * tie, _TINY)
            value, conductance = next_value, next_conductance
        store(summary, _VALUE, x, value)
        store(summary, _LINK, x, tie)
        store(summary, _MASS, x, mass)
        store(summary, _PULL, x, pull)
        store(summary, _MASS_ABOVE, x, mass_above)
        store(summary, _PULL_ABOVE, x, pull_above)


@kernel(inner=True)
def solve_anchors(summaries: Any, width: int) -> None:
    last = len(summaries) - 1
    for x in range(0, width, LANES):
        mass, pull = load(summaries[0], _MASS, x), load(summaries[0], _PULL, x)
        for band in range(last):
            here, below = summaries[band], summaries[band + 1]
            mass, pull = mass + load(below, _MASS_ABOVE, x), pull + load(below, _PULL_ABOVE, x)
            rise = load(below, _VALUE, x) - load(here, _VALUE, x)
            own, share, mass, pull = eliminate(mass, pull, load(below, _LINK, x), rise)
            store(here, _CHANGE, x, own)
            store(here, _LINK, x, share)  # Its link is spent.
            mass, pull = mass + load(below, _MASS, x), pull + load(below, _PULL, x)
        change = pull / mass
        store(summaries[last], _CHANGE, x, change)
        for band in range(last - 1, -1, -1):
            here = summaries[band]
            change = flush(load(here, _CHANGE, x) + load(here, _LINK, x) * change, _TINY)
            store(here, _CHANGE, x, change)


@kernel(inner=True, inline=True)
def turn_band(plane: Any, top: int, width: int, turned: Any) -> None:
    for x in range(0, width, BLOCK):
        for lane in range(0, LANES, BLOCK):
            transpose_block(plane, top + lane, x, turned, x, lane)


@kernel(inner=True)
def advance_band(planes: Any, band: int, size: Any, steps: Any, summaries: Any, scratch: Any) -> None:
    """Solve a band's rows and its part of every column, and move `u` by the mean of both changes."""
    (u, g, g_x, _), (height, width), (step, step_x) = planes, size, steps
    top = band * LANES
    rows = min(LANES, height - top)
    # The sweep overwrites the turned band with its own factors, one entry behind its reading.
    along_x, shares, along_y, tile = scratch[0], scratch[1], scratch[2], scratch[2, LANES:]
    turn_band(u, top, width, along_x)
    turn_band(g_x, top, width, shares)
    mass, pull = _sweep_down(
        along_x, shares, 0, 0, width - 1, step_x, splat(u, 1), splat(u, 0), along_x, shares
    )
    sweep_up(width - 1, pull / mass, along_x, shares)

    for x in range(0, width, LANES):
        mass, pull = splat(u, 1), splat(u, 0)
        if band:
            above = summaries[band - 1]
            tie = _link(step, load(g, top - 1, x), load(g, top, x))
            mass += tie
            pull = tie * (load(above, _VALUE, x) - load(u, top, x) + load(above, _CHANGE, x))
        _sweep_down(u, g, top, x, rows - 1, step, mass, pull, along_y, tile)
        sweep_up(rows - 1, load(summaries[band], _CHANGE, x), along_y, tile)
        for column in range(0, LANES, BLOCK):
            for lane in range(0, LANES, BLOCK):
                transpose_block(along_x, x + column, lane, tile, lane, column)
        for y in range(rows):
            store(u, top + y, x, load(u, top + y, x) + 0.5 * (load(tile, y, 0) + load(along_y, y, 0)))
