"""The cost of lines and a continuum as a model of binned counts, and its normal equations.

`coefficients` are those of the continuum's logarithm.
`lines` has a row for each line, with the columns that unfold_shape.py names.
"""

import math
from typing import NamedTuple

import numpy as np

from echolume.array_types import FloatArray, IntArray
from echolume.cpu.compile import kernel
from echolume.cpu.unfold_shape import (
    ANCHOR,
    AREA,
    LOG_WIDTH,
    POSITION,
    SHAPED,
    SIGMA,
    SKEW,
    SPREAD,
    STEP,
    STEP_CENTRE,
    STEP_SCALE,
    index_of,
    shapes_of,
)

MARGIN = 8  # Fixed coefficients this far outside a window share a pool with its own.
POOL = np.array([1.0, 2.0, 3.0, 2.0, 1.0]) / 9
TETHER = 0.5  # Sigmas. A line that the user placed is about this near its anchor.
_STEP_REACH = 1.65  # Sigmas. With the spline's own smoothing, the step is as wide as the line.
_STEPS_AT_A_KNOT = 6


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
    """What is expected of the continuum and the lines' shapes.

    A bend is a second difference of the coefficients, without that of the lines' steps.

    Attributes
    ----------
    centres : the channel at which each coefficient lies.
    free_bend, roughness : the squared bends about each coefficient are pooled, and the pool costs
        roughness × log(1 + pool / free_bend). So the continuum is stiff, except where it has to turn.
    stiffness : each bend also costs its square times this.
    free_rise, rise_weights : a rise to the next coefficient costs the weight times the square of the excess.
    neighbourhood : lines within about so many sigmas deviate alike from the width model.
    width_limit : a log width also costs the fourth power of its ratio to this.
    skew, skew_spread : the detector's skew, and how far a line's may deviate from it.
    freedom : those deviations follow Student's t with so many degrees of freedom, as a model can be far off.
    """

    centres: np.ndarray
    free_bend: np.ndarray
    roughness: float
    stiffness: np.ndarray
    free_rise: float
    rise_weights: np.ndarray
    neighbourhood: float
    width_limit: float
    skew: float
    skew_spread: float
    freedom: float


@kernel(inner=True, inline=True)
def _add_square(
    system: System, indices: IntArray, slopes: FloatArray, count: int, weight: float, residual: float
) -> None:
    """Add weight × (residual − slopes·step)² to the normal equations. Index -1 is a fixed parameter."""
    normal, right_side, starts = system
    earliest = len(starts)
    for one in range(count):
        if indices[one] >= 0:
            earliest = min(earliest, indices[one])
    for one in range(count):
        index = indices[one]
        if index < 0:
            continue
        weighted = weight * slopes[one]
        right_side[index] += weighted * residual
        starts[index] = min(starts[index], max(earliest, index - normal.shape[1] + 1))
        for other in range(one + 1):
            apart = abs(index - indices[other])
            if indices[other] >= 0 and apart < normal.shape[1]:
                normal[max(index, indices[other]), apart] += weighted * slopes[other]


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
    indices, slopes = np.empty(4 + SHAPED * len(lines), np.int64), np.empty(4 + SHAPED * len(lines))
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
                expected += lines[line, AREA] * shapes[line, at - low[line], AREA]
                if line_places[line] >= 0:
                    for part in range(SHAPED):
                        indices[count] = line_places[line] + part
                        slopes[count] = shapes[line, at - low[line], part]
                        count += 1
        model[at] = expected
        seen = counts[at]
        cost += 2 * weights[at] * (expected - seen + seen * math.log(max(abs(seen), 1e-300) / expected))
        _add_square(system, indices, slopes, count, weights[at] / expected, seen - expected)
    return cost


@kernel()
def bends_of(
    centres: FloatArray, low: int, high: int, coefficients: FloatArray, lines: FloatArray
) -> tuple[FloatArray, IntArray, FloatArray]:
    """The bends at the coefficients from `low` to `high`, the lines whose steps each has, and its slopes."""
    bends = np.empty(high - low)
    for at in range(low, high):
        bends[at - low] = coefficients[at - 1] - 2 * coefficients[at] + coefficients[at + 1]
    members = np.full((high - low, _STEPS_AT_A_KNOT), -1)
    slopes = np.zeros((high - low, _STEPS_AT_A_KNOT))
    for line in range(len(lines)):
        centre = lines[line, STEP_CENTRE]
        reach = _STEP_REACH * lines[line, SIGMA]
        first = max(index_of(centres, centre - reach) - 1, low)
        for at in range(first, min(index_of(centres, centre + reach) + 1, high)):
            slope = 0.0
            for side in range(-1, 2):
                along = min(max((centres[at + side] - centre) / reach, -1.0), 1.0)
                slope += (1 if side else -2) * lines[line, STEP_SCALE] * along * (3 - along * along) / 4
            for slot in range(_STEPS_AT_A_KNOT):
                if members[at - low, slot] < 0:
                    members[at - low, slot] = line
                    slopes[at - low, slot] = slope
                    bends[at - low] += slope * lines[line, STEP]
                    break
    return bends, members, slopes


@kernel()
def continuum_cost(
    prior: Prior, window: Window, coefficients: FloatArray, lines: FloatArray, places: Places, system: System
) -> float:
    first, end = window.first, window.end
    low, high = max(first - MARGIN + 1, 1), min(end + MARGIN - 1, len(coefficients) - 1)
    if high <= low:
        return 0.0
    bends, steps, step_slopes = bends_of(prior.centres, low, high, coefficients, lines)
    stiffness = prior.stiffness[low:high].copy()
    cost, half = 0.0, len(POOL) // 2
    for middle in range(high - low):
        members = range(max(middle - half, 0), min(middle + half + 1, high - low))
        pool = 0.0
        for member in members:
            pool += POOL[member - middle + half] * bends[member] ** 2
        cost += prior.roughness * math.log1p(pool / prior.free_bend[low + middle])
        cost += prior.stiffness[low + middle] * bends[middle] ** 2
        for member in members:
            stiffness[member] += (
                prior.roughness * POOL[member - middle + half] / (prior.free_bend[low + middle] + pool)
            )
    indices = np.empty(3 + _STEPS_AT_A_KNOT, np.int64)
    slopes = np.ones(3 + _STEPS_AT_A_KNOT)
    slopes[1] = -2.0
    rise = np.array([-1.0, 1.0])
    for at in range(low, high):
        for count in range(3):
            indices[count] = places.coefficients[at - 1 - first + MARGIN + count]
        count = 3
        for slot in range(_STEPS_AT_A_KNOT):
            line = steps[at - low, slot]
            if line >= 0 and places.lines[line] >= 0:
                indices[count] = places.lines[line] + STEP
                slopes[count] = step_slopes[at - low, slot]
                count += 1
        _add_square(system, indices, slopes, count, stiffness[at - low], -bends[at - low])
        excess = coefficients[at] - coefficients[at - 1] - prior.free_rise
        if excess > 0:
            cost += prior.rise_weights[at] * excess**2
            _add_square(system, indices, rise, 2, prior.rise_weights[at], -excess)
    return cost


@kernel()
def widths_cost(prior: Prior, lines: FloatArray, places: Places, system: System) -> float:
    indices, slopes, cost = np.empty(2, np.int64), np.array([1.0, -1.0]), 0.0
    for line in range(len(lines)):
        indices[0] = places.lines[line] + LOG_WIDTH if places.lines[line] >= 0 else -1
        variance = lines[line, SPREAD] ** 2
        deviation = lines[line, LOG_WIDTH]
        freedom = prior.freedom
        # Student's t alone would let a line grow so wide that it stands in for the continuum.
        square = (deviation / prior.width_limit) ** 2
        cost += square**2
        if indices[0] >= 0:
            system.normal[indices[0], 0] += 6 * square / prior.width_limit**2
            system.right_side[indices[0]] -= 2 * square * deviation / prior.width_limit**2
        if line:
            # An Ornstein–Uhlenbeck chain: only what a line does not share with the one before costs more.
            distance = max(abs(lines[line, POSITION] - lines[line - 1, POSITION]) / lines[line, SIGMA], 1.0)
            shared = math.exp(-((distance / prior.neighbourhood) ** 2) / 2)
            shared = shared if shared > 0.01 else 0.0
            variance *= 1 - shared**2
            freedom /= 1 - shared**2  # The model may be far off, but not for one of two close lines.
            slopes[1] = -shared
            deviation -= shared * lines[line - 1, LOG_WIDTH]
            linked = places.lines[line - 1] >= 0 and shared > 0
            indices[1] = places.lines[line - 1] + LOG_WIDTH if linked else -1
        rise, weight = _student(deviation, variance, freedom)
        cost += rise
        _add_square(system, indices, slopes, 2 if line else 1, weight, -deviation)
    return cost


@kernel()
def shapes_cost(prior: Prior, lines: FloatArray, places: Places, system: System) -> float:
    """The cost of the lines' skews and steps, and of their distances from where the user put them."""
    cost = 0.0
    for line in range(len(lines)):
        place = places.lines[line]
        skew = lines[line, SKEW] - prior.skew
        step = lines[line, STEP]
        rise, skew_weight = _student(skew, prior.skew_spread**2, prior.freedom)
        distance = lines[line, POSITION] - lines[line, ANCHOR]
        tether = 1 / (TETHER * lines[line, SIGMA]) ** 2
        if math.isnan(distance):  # A line with no area left must not drift away, but this costs nothing.
            distance = 0.0
            tether = 0.25 / lines[line, SIGMA] ** 2
        cost += rise + step**2 + tether * distance**2
        if place >= 0:
            for part, weight, deviation in (
                (SKEW, skew_weight, skew),
                (STEP, 1.0, step),
                (POSITION, tether, distance),
            ):
                system.normal[place + part, 0] += weight
                system.right_side[place + part] -= weight * deviation
    return cost


@kernel(inner=True, inline=True)
def _student(deviation: float, variance: float, freedom: float) -> tuple[float, float]:
    """A deviation's cost under Student's t, and its weight in the normal equations."""
    square = deviation**2 / variance
    return (freedom + 1) * math.log1p(square / freedom), (freedom + 1) / (freedom + square) / variance
