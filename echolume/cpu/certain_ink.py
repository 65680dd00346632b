"""Telling certain ink from a bright echo that has an edge as hard.

`grey` is as in `echolume.cpu.ink`, and `y` and `x` index it. An echo that is thin, slanted or clipped to
white can pass that module's tests. It seldom passes these, and nearly every mark has some pixel that does.
"""

from echolume.array_types import IntArray
from echolume.cpu.compile import kernel

BEYOND, COLOURED = -1, -2  # In `grey`: outside the scan, and under colour.
WHITE = 250
_ARM = 3  # The shortest arm of a caliper, in pixels.
_COMPRESSED = 2  # Compression moves a level by this much.
_DOT = 200  # The least level of a dot.


@kernel(inner=True, inline=True)
def _level(grey: IntArray, y: int, x: int) -> int:
    return grey[y, x] if 0 <= y < grey.shape[0] and 0 <= x < grey.shape[1] else BEYOND


@kernel(inner=True)
def _fall(grey: IntArray, y: int, x: int, down: int, across: int) -> int:
    """How far the pixel at this offset lies below this one, or 0 if it has no level."""
    other = _level(grey, y + down, x + across)
    return grey[y, x] - other if other >= 0 else 0


@kernel(inner=True)
def _cliff(grey: IntArray, y: int, x: int, down: int, across: int) -> int:
    """The steepest fall to either side, less the slope after it. An echo's flank goes on falling."""
    best = 0
    for side in (-1, 1):
        first = _fall(grey, y, x, side * down, side * across)
        best = max(best, first - abs(_fall(grey, y, x, 2 * side * down, 2 * side * across) - first))
    return best


@kernel(inner=True)
def _bar(grey: IntArray, y: int, x: int, down: int, across: int) -> int:
    """How far a straight stroke of 5 pixels stands above both its flanks, less its own unevenness."""
    deepest = shallowest = 0
    flank = 255
    for step in range(-2, 3):
        row, column = y + step * down, x + step * across
        if _level(grey, row, column) < 0:
            return 0
        fall = _fall(grey, y, x, step * down, step * across)
        deepest, shallowest = max(deepest, fall), min(shallowest, fall)
        for side in (-1, 1):
            first = _fall(grey, row, column, side * across, side * down)
            second = _fall(grey, row, column, 2 * side * across, 2 * side * down)
            flank = min(flank, fall + max(first, second))
    return flank - 2 * deepest + shallowest


@kernel(inner=True)
def _brightest_on_ring(grey: IntArray, y: int, x: int, radius: int) -> int:
    brightest = BEYOND
    for step in range(-radius, radius):
        for down, across in ((-radius, step), (step, radius), (radius, -step), (-step, -radius)):
            brightest = max(brightest, _level(grey, y + down, x + across))
    return brightest


@kernel(inner=True, inline=True)
def _is_cross(grey: IntArray, y: int, x: int, slant: int, gap: int) -> bool:
    """Whether four arms meet here, as + if `slant` is 0 and as × if it is 1. They may leave the scan."""
    arms, between, down, across = _level(grey, y, x), 0, 1, slant
    for _ in range(4):
        # Half way round to the next arm.
        row, column = _ARM * (down - across) // (1 + slant), _ARM * (down + across) // (1 + slant)
        between = max(between, _level(grey, y + row, x + column))
        if arms - between < gap:
            return False
        for step in range(1, _ARM + 1):
            level = _level(grey, y + step * down, x + step * across)
            arms = arms if level == BEYOND else min(arms, level)
        down, across = -across, down
    return arms - between >= gap


@kernel(inner=True)
def _is_on_caliper(grey: IntArray, y: int, x: int, gap: int) -> bool:
    for row in range(y - _ARM, y + _ARM + 1):
        for column in range(x - _ARM, x + _ARM + 1):
            if _is_cross(grey, row, column, 0, gap) or _is_cross(grey, row, column, 1, gap):
                return True
    return False


@kernel(inner=True)
def _count(grey: IntArray, y: int, x: int, lowest: int, highest: int) -> int:
    """How many of the 5 × 5 pixels lie in this range."""
    count = 0
    for row in range(y - 2, y + 3):
        for column in range(x - 2, x + 3):
            count += lowest <= grey[row, column] <= highest
    return count


@kernel(inner=True)
def _is_even(grey: IntArray, y: int, x: int, slack: int, gap: int) -> bool:
    """Whether some pixels nearby are within `slack` of this one, and nearly all others are `gap` off."""
    value = grey[y, x]
    same = _count(grey, y, x, max(value - slack, 0), value + slack)
    return same >= 3 and _count(grey, y, x, max(value - gap + 1, 0), value + gap - 1) <= same + 2


@kernel(inner=True)
def _is_thick(grey: IntArray, y: int, x: int) -> bool:
    """Whether the pixel is one of a level square of four."""
    value = grey[y, x]
    for row in (y - 1, y + 1):
        for column in (x - 1, x + 1):
            others = grey[row, x], grey[y, column], grey[row, column]
            if max(max(others) - value, value - min(others)) <= _COMPRESSED:
                return True
    return False


@kernel(inner=True)
def is_certain(grey: IntArray, y: int, x: int, certain_ridge: int, gap: int) -> bool:
    """Tell whether likely ink is certain. With a `certain_ridge` of 0, all likely ink is certain."""
    value, cliff_y, cliff_x = grey[y, x], _cliff(grey, y, x, 1, 0), _cliff(grey, y, x, 0, 1)
    corner = min(cliff_y, cliff_x)
    # Echoes lie across the beam, so an upright stroke proves more than a level one.
    if certain_ridge == 0 or _bar(grey, y, x, 1, 0) >= gap // 2:
        return True
    if cliff_y >= 2 * gap and _bar(grey, y, x, 0, 1) >= 2 * gap:
        return True
    small = corner >= gap and value - _brightest_on_ring(grey, y, x, 4) >= gap
    if small and value >= _DOT and value - _brightest_on_ring(grey, y, x, 2) >= gap:
        return True

    solid = corner >= gap and _is_even(grey, y, x, _COMPRESSED, gap)
    if _count(grey, y, x, BEYOND, BEYOND):
        # The scan's own edge is hard, and may be a bright line. Unlike a tick, that is thin and long.
        proven = solid and (small or _is_thick(grey, y, x))
    else:
        # Only ink has one level, unless that is the white to which echoes are clipped.
        even = value < WHITE and (solid or _is_even(grey, y, x, 0, gap))
        ridge = min(_fall(grey, y, x, 0, -2), _fall(grey, y, x, 0, 2))
        hard = (cliff_x if value >= WHITE else corner) >= 2 * gap
        proven = even or hard or ridge >= certain_ridge
    return proven or _is_on_caliper(grey, y, x, gap)
