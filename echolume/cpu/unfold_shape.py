"""The shape of a line: a Gaussian whose axis is stretched on one side, which gives it an exponential tail."""

import math

import numpy as np

from echolume.array_types import FloatArray, IntArray
from echolume.cpu.compile import kernel

# The columns of an array of lines. The first five are fitted.
AREA = 0
POSITION = 1  # The median.
LOG_WIDTH = 2  # The log of the width over the model's.
SKEW = 3  # Above zero, the tail is on the low side. At 0.1 it has about 4% of the area.
STEP = 4  # The continuum's fall under the line, in units of STEP_SCALE.
SIGMA = 5  # The width model's.
SPREAD = 6  # How far LOG_WIDTH may be from zero.
STEP_CENTRE = 7
STEP_SCALE = 8  # A likely fall, in the continuum's logarithm.
ANCHOR = 9  # The channel at which the user put the line, or NaN.
LABEL = 10  # Lines with the same label are one peak.
COLUMNS = 11
FITTED = 5
SHAPED = 4  # The fitted columns that decide a line's own counts.

_REACH = 4.5  # Sigmas, on the side without a tail.
_KNEE = 0.15  # Below this, skew × z² stretches one side as much as it squeezes the other.


@kernel(inner=True, inline=True)
def _reach(skew: float) -> float:
    """How many sigmas a line reaches on its low side."""
    return _REACH * math.sqrt(1 + 14 * min(max(skew, 0.0), 0.25))


@kernel()
def shapes_of(edges: FloatArray, lines: FloatArray) -> tuple[IntArray, IntArray, FloatArray]:
    """Each line's first bin and end, and in those bins its slopes by area, position, log width and skew."""
    low = np.empty(len(lines), np.int64)
    high = np.empty(len(lines), np.int64)
    longest = 0
    for line in range(len(lines)):
        sigma = lines[line, SIGMA] * math.exp(lines[line, LOG_WIDTH])
        low[line] = max(index_of(edges, lines[line, POSITION] - sigma * _reach(lines[line, SKEW])) - 1, 0)
        end = index_of(edges, lines[line, POSITION] + sigma * _reach(-lines[line, SKEW]))
        high[line] = min(end, len(edges) - 1)
        longest = max(longest, high[line] - low[line])
    shapes = np.empty((len(lines), longest, SHAPED))
    before = np.zeros(SHAPED)
    for line in range(len(lines)):
        area = lines[line, AREA]
        sigma = lines[line, SIGMA] * math.exp(lines[line, LOG_WIDTH])
        for edge in range(low[line], high[line] + 1):
            z = (edges[edge] - lines[line, POSITION]) / sigma
            y = lines[line, SKEW] * z * abs(z)
            root = math.sqrt(_KNEE**2 + y * y)
            stretch = 1 + root - _KNEE - y
            growth = (y / root - 1) / stretch  # Of the stretch's logarithm, with y.
            scale = 1 / math.sqrt(math.sqrt(stretch))
            u = z * scale
            bell = area * math.exp(-u * u / 2) / math.sqrt(2 * math.pi)
            height = bell * scale * (1 - y * growth / 2)
            now = (
                0.5 * math.erf(u / math.sqrt(2)),
                -height / sigma,
                -height * z,
                -bell * u * growth * z * abs(z) / 4,
            )
            for part in range(SHAPED):
                if edge > low[line]:
                    shapes[line, edge - 1 - low[line], part] = now[part] - before[part]
                before[part] = now[part]
    return low, high, shapes


@kernel()
def counts_of(edges: FloatArray, lines: FloatArray) -> FloatArray:
    """The counts that these lines give in each bin."""
    low, high, shapes = shapes_of(edges, lines)
    counts = np.zeros(len(edges) - 1)
    for line in range(len(lines)):
        for at in range(low[line], high[line]):
            counts[at] += lines[line, AREA] * shapes[line, at - low[line], AREA]
    return counts


@kernel(inner=True)
def index_of(ordered: FloatArray, value: float) -> int:
    """The number of entries below the value. It compiles much faster than `np.searchsorted`."""
    low = 0
    high = len(ordered)
    while low < high:
        middle = (low + high) // 2
        if ordered[middle] < value:
            low = middle + 1
        else:
            high = middle
    return low
