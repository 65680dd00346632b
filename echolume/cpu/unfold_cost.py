"""The cost of Gaussian lines and a continuum as a model of binned counts, and its normal equations.

`coefficients` are those of the continuum's logarithm.
`lines` has a row of (area, position, log of the width over the model's, the model's sigma) for each line.
"""

import math
from typing import NamedTuple

import numpy as np

from echolume.array_types import FloatArray, IntArray
from echolume.cpu.compile import kernel

REACH = 4.5  # Sigmas.
MARGIN = 8  # Fixed coefficients this far outside a window share a pool with its own.
POOL = np.array([1.0, 2.0, 3.0, 2.0, 1.0]) / 9
NEIGHBOURHOOD = 10.0  # Sigmas. Lines further apart have widths of their own.


class Bins(NamedTuple):
    """The data. `firsts` is the first of the four splines that reach each bin, and `basis` their values."""

    edges: FloatArray
    counts: FloatArray
    offset: FloatArray
    weights: FloatArray
    firsts: IntArray
    basis: FloatArray


class Window(NamedTuple):
    """The bins from `start` to `stop`, and the coefficients from `first` to `end`. Only these are fitted."""

    start: int
    stop: int
    first: int
    end: int


class Places(NamedTuple):
    """The index of each coefficient and line among the parameters, or -1 for one that is held fixed."""

    coefficients: IntArray
    lines: IntArray


class System(NamedTuple):
    """Banded normal equations. Row i of `normal` goes left from the diagonal, as far as `starts[i]`."""

    normal: FloatArray
    right_side: FloatArray
    starts: IntArray


class Prior(NamedTuple):
    """What is expected of the continuum and the widths. A bend is a second difference of the coefficients.

    Attributes
    ----------
    centres : the channel at which each coefficient lies.
    free_bend, roughness : the squared bends about each coefficient are pooled, and the pool costs
        roughness × log(1 + pool / free_bend). So the continuum is stiff, except where it has to turn.
    sharpest : each bend also costs its square over this one's.
    free_rise, rise_weights : a rise to the next coefficient costs the weight times the square of the excess.
    spread, drift : how far a line's log width may deviate from the model's, and from its neighbour's for
        each sigma between them.
    freedom : those deviations follow Student's t with so many degrees of freedom, as a model can be far off.
    """

    centres: np.ndarray
    free_bend: np.ndarray
    roughness: float
    sharpest: float
    free_rise: float
    rise_weights: np.ndarray
    spread: float
    drift: float
    freedom: float


@kernel(inner=True, inline=True)
def _add_square(
    system: System, indices: IntArray, slopes: FloatArray, count: int, weight: float, residual: float
) -> None:
    """Add weight × (residual − slopes·step)² to the normal equations. Index -1 is a fixed parameter."""
    normal, right_side, starts = system
    for one in range(count):
        row = indices[one]
        if row < 0:
            continue
        weighted = weight * slopes[one]
        right_side[row] += weighted * residual
        for other in range(count):
            column = indices[other]
            if column >= 0 and 0 <= row - column < normal.shape[1]:
                normal[row, row - column] += weighted * slopes[other]
                starts[row] = min(starts[row], column)


@kernel()
def shapes_of(edges: FloatArray, lines: FloatArray) -> tuple[IntArray, IntArray, FloatArray]:
    """Each line's first bin and end, and in those bins its slopes by area, position and log width."""
    low = np.maximum(np.searchsorted(edges, lines[:, 1] - REACH * lines[:, 3] * np.exp(lines[:, 2])) - 1, 0)
    high = np.searchsorted(edges[:-1], lines[:, 1] + REACH * lines[:, 3] * np.exp(lines[:, 2]))
    longest = 0
    for line in range(len(lines)):
        longest = max(longest, high[line] - low[line])
    shapes = np.empty((len(lines), longest, 3))
    for line in range(len(lines)):
        area, position, sigma = lines[line, 0], lines[line, 1], lines[line, 3] * math.exp(lines[line, 2])
        below = density = moment = 0.0
        for edge in range(low[line], high[line] + 1):
            z = (edges[edge] - position) / sigma
            share, height = 0.5 * math.erf(z / math.sqrt(2)), math.exp(-z * z / 2) / math.sqrt(2 * math.pi)
            if edge > low[line]:
                at = edge - 1 - low[line]
                shapes[line, at, 0] = share - below
                shapes[line, at, 1] = area * (density - height) / sigma
                shapes[line, at, 2] = area * (moment - z * height)
            below, density, moment = share, height, z * height
    return low, high, shapes


@kernel()
def counts_cost(
    bins: Bins,
    window: Window,
    coefficients: FloatArray,
    lines: FloatArray,
    places: Places,
    system: System,
    model: FloatArray,
) -> float:
    """The weighted deviance of the window's bins. Their expected counts go to `model`."""
    edges, counts, offset, weights, firsts, basis = bins
    start, stop, first, _ = window
    coefficient_places, line_places = places
    low, high, shapes = shapes_of(edges, lines)
    indices, slopes = np.empty(4 + 3 * len(lines), np.int64), np.empty(4 + 3 * len(lines))
    cost, earliest = 0.0, 0
    for at in range(start, stop):
        count, level = 0, 0.0
        if len(coefficients):
            for count in range(4):
                level += basis[at, count] * coefficients[firsts[at] + count]
            level = math.exp(min(level, 50.0)) * (edges[at + 1] - edges[at])
            for count in range(4):
                indices[count] = coefficient_places[firsts[at] + count - first + MARGIN]
                slopes[count] = level * basis[at, count]
            count = 4
        expected = level + offset[at]
        while earliest < len(lines) and high[earliest] <= at:
            earliest += 1
        for line in range(earliest, len(lines)):
            if low[line] > at + shapes.shape[1]:
                break
            if low[line] <= at < high[line]:
                expected += lines[line, 0] * shapes[line, at - low[line], 0]
                if line_places[line] >= 0:
                    for part in range(3):
                        indices[count] = line_places[line] + part
                        slopes[count] = shapes[line, at - low[line], part]
                        count += 1
        model[at] = expected
        seen = counts[at]
        cost += 2 * weights[at] * (expected - seen + seen * math.log(max(abs(seen), 1e-300) / expected))
        _add_square(system, indices, slopes, count, weights[at] / expected, seen - expected)
    return cost


@kernel()
def continuum_cost(
    prior: Prior, window: Window, coefficients: FloatArray, places: Places, system: System
) -> float:
    first, end = window.first, window.end
    low, high = max(first - MARGIN + 1, 1), min(end + MARGIN - 1, len(coefficients) - 1)
    if high <= low:
        return 0.0
    bends = np.empty(high - low)
    for at in range(low, high):
        bends[at - low] = coefficients[at - 1] - 2 * coefficients[at] + coefficients[at + 1]
    stiffness = np.full(high - low, 1 / prior.sharpest**2)
    cost, half = 0.0, len(POOL) // 2
    for middle in range(high - low):
        members = range(max(middle - half, 0), min(middle + half + 1, high - low))
        pool = 0.0
        for member in members:
            pool += POOL[member - middle + half] * bends[member] ** 2
        cost += (
            prior.roughness * math.log1p(pool / prior.free_bend[low + middle])
            + (bends[middle] / prior.sharpest) ** 2
        )
        for member in members:
            stiffness[member] += (
                prior.roughness * POOL[member - middle + half] / (prior.free_bend[low + middle] + pool)
            )
    bend, step = np.array([1.0, -2.0, 1.0]), np.array([-1.0, 1.0])
    for at in range(low, high):
        indices = places.coefficients[at - 1 - first + MARGIN :]
        _add_square(system, indices, bend, 3, stiffness[at - low], -bends[at - low])
        excess = coefficients[at] - coefficients[at - 1] - prior.free_rise
        if excess > 0:
            cost += prior.rise_weights[at] * excess**2
            _add_square(system, indices, step, 2, prior.rise_weights[at], -excess)
    return cost


@kernel()
def widths_cost(prior: Prior, lines: FloatArray, places: Places, system: System) -> float:
    indices, slopes, cost = np.empty(2, np.int64), np.array([1.0, -1.0]), 0.0
    for line in range(len(lines)):
        indices[0] = places.lines[line] + 2 if places.lines[line] >= 0 else -1
        weight, deviation = 1 / prior.spread**2, lines[line, 2]
        if line:
            # An Ornstein–Uhlenbeck chain: only what a line does not share with the one before costs more.
            distance = max(abs(lines[line, 1] - lines[line - 1, 1]) / lines[line, 3], 1.0)
            shared = max(1 - (distance / NEIGHBOURHOOD) ** 4, 0.0)
            weight = 1 / (prior.spread**2 * (1 - shared) ** 2 + (prior.drift * distance * shared) ** 2)
            slopes[1] = -shared
            deviation -= shared * lines[line - 1, 2]
            indices[1] = places.lines[line - 1] + 2 if places.lines[line - 1] >= 0 and shared > 0 else -1
        square, freedom = weight * deviation**2, prior.freedom
        cost += (freedom + 1) * math.log1p(square / freedom)
        _add_square(
            system, indices, slopes, 2 if line else 1, weight * (freedom + 1) / (freedom + square), -deviation
        )
    return cost
