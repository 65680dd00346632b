"""Minimising the cost in unfold_cost.py, which names the arguments.

`free` marks the lines to fit.
"""

import math

import numpy as np

from echolume.array_types import BoolArray, FloatArray, IntArray
from echolume.cpu.compile import kernel
from echolume.cpu.unfold_cost import (
    MARGIN,
    TETHER,
    Bins,
    Places,
    Prior,
    System,
    Window,
    continuum_cost,
    counts_cost,
    shapes_cost,
    widths_cost,
)
from echolume.cpu.unfold_shape import (
    ANCHOR,
    AREA,
    FITTED,
    LOG_WIDTH,
    POSITION,
    SIGMA,
    SKEW,
    STEP,
    STEP_CENTRE,
    STEP_SCALE,
    index_of,
)

# Parameters further apart than this in order of position have no counts in common to speak of.
_BAND = 80
_NEAR = 250  # A line's estimate does not depend on parameters further from its own than this.
_WIDEST = math.log(2.5)
_MOST_SKEW = 0.4
_LIKELY_STEP = 0.03  # Of a line's height.


@kernel()
def descend(
    bins: Bins,
    prior: Prior,
    window: Window,
    coefficients: FloatArray,
    lines: FloatArray,
    free: BoolArray,
    model: FloatArray,
    tolerance: float,
) -> float:
    """Levenberg–Marquardt, in place. Returns the cost."""
    first, end = window.first, window.end
    places, size = _lay_out(prior.centres, window, lines, free)
    _place_steps(prior.centres, coefficients, lines, free)
    cost, system = _evaluate(bins, prior, window, coefficients, lines, places, size, model)
    tried_model = model.copy()
    damping = 1e-6
    for _ in range(60):
        normal, right_side, starts = system
        diagonal = _damping(normal, right_side, lines, places, damping)
        step = right_side.copy()
        _solve(_factorise(normal, starts, diagonal), starts, step, np.int64(0), size)
        if np.sum(step * right_side) < tolerance:
            break
        kept_coefficients, kept_lines = coefficients[first:end].copy(), lines.copy()
        _move(bins.edges, window, coefficients, lines, places, step)
        tried_cost, tried = _evaluate(bins, prior, window, coefficients, lines, places, size, tried_model)
        if tried_cost <= cost:
            cost, system, damping = tried_cost, tried, damping / 8
            _copy(tried_model[window.start : window.stop], model[window.start : window.stop])
        else:
            _copy(kept_coefficients, coefficients[first:end])
            _copy(kept_lines.ravel(), lines.ravel())
            damping = max(16 * damping, 1e-3)
    return cost


@kernel()
def variances(
    bins: Bins,
    prior: Prior,
    window: Window,
    coefficients: FloatArray,
    lines: FloatArray,
    groups: IntArray,
    gradients: FloatArray,
) -> FloatArray:
    """The variances of quantities that belong to groups of lines, whatever the other parameters are.

    `groups` has each group's first line and end. `gradients[line, quantity]` are the slopes by the line's
    fitted columns. For each group and quantity, the result has the whole variance, and the parts that are
    due to counting, to the prior of the widths, and to that of the skews and steps.
    """
    places, size = _lay_out(prior.centres, window, lines, np.ones(len(lines), np.bool_))
    model = np.empty(len(bins.counts))
    normal, _, starts = _evaluate(bins, prior, window, coefficients, lines, places, size, model)[1]
    factor = _factorise(normal, starts, np.zeros(size))
    of_counts = _empty_system(size)
    poisson = Bins(bins.edges, bins.counts, bins.offset, bins.weights**2, bins.firsts, bins.basis)
    counts_cost(poisson, window, coefficients, lines, places, of_counts, model)
    of_widths = _empty_system(size)
    widths_cost(prior, lines, places, of_widths)
    of_shapes = _empty_system(size)
    shapes_cost(prior, lines, places, of_shapes)
    found = np.zeros((len(groups), gradients.shape[1], 4))
    for group in range(len(groups)):
        first, end = groups[group, 0], groups[group, 1]
        low = max(places.lines[first] - _NEAR, 0)
        high = min(places.lines[end - 1] + _NEAR, size)
        for quantity in range(gradients.shape[1]):
            gradient = np.zeros(size)
            for line in range(first, end):
                _copy(gradients[line, quantity], gradient[places.lines[line] :])
            answer = gradient.copy()
            _solve(factor, starts, answer, low, high)
            found[group, quantity, 0] = np.sum(answer[low:high] * gradient[low:high])
            found[group, quantity, 1] = _quadratic_form(of_counts, answer, low, high)
            found[group, quantity, 2] = _quadratic_form(of_widths, answer, low, high)
            found[group, quantity, 3] = _quadratic_form(of_shapes, answer, low, high)
    return found


@kernel(inner=True)
def _quadratic_form(system: System, vector: FloatArray, low: int, high: int) -> float:
    total = 0.0
    for row in range(low, high):
        value = system.normal[row, 0] * vector[row]
        for column in range(system.starts[row], row):
            value += 2 * system.normal[row, row - column] * vector[column]
        total += value * vector[row]
    return total


@kernel()
def _empty_system(size: int) -> System:
    return System(np.zeros((size, min(size, _BAND))), np.zeros(size), np.arange(size))


@kernel(inner=True)
def _place_steps(centres: FloatArray, coefficients: FloatArray, lines: FloatArray, free: BoolArray) -> None:
    """Put each free line's step under it, and scale the step to the line's height over the continuum."""
    for line in range(len(lines)):
        if free[line] and len(coefficients):
            level = math.exp(coefficients[min(index_of(centres, lines[line, POSITION]), len(centres) - 1)])
            height = lines[line, AREA] / (math.sqrt(2 * math.pi) * lines[line, SIGMA])
            lines[line, STEP_CENTRE] = lines[line, POSITION]
            lines[line, STEP_SCALE] = min(math.log1p(_LIKELY_STEP * height / (level + 1e-100)), 1.0)


@kernel()
def _evaluate(
    bins: Bins,
    prior: Prior,
    window: Window,
    coefficients: FloatArray,
    lines: FloatArray,
    places: Places,
    size: int,
    model: FloatArray,
) -> tuple[float, System]:
    system = _empty_system(size)
    cost = counts_cost(bins, window, coefficients, lines, places, system, model)
    cost += continuum_cost(prior, window, coefficients, lines, places, system)
    cost += widths_cost(prior, lines, places, system)
    cost += shapes_cost(prior, lines, places, system)
    return cost, system


@kernel()
def _lay_out(centres: FloatArray, window: Window, lines: FloatArray, free: BoolArray) -> tuple[Places, int]:
    """Number the parameters by position, so that the normal equations are banded."""
    first, end = window.first, window.end
    coefficient_places, line_places = np.full(end - first + 2 * MARGIN, -1), np.full(len(lines), -1)
    size, line = 0, 0
    for at in range(first, end + 1):
        while line < len(lines) and (at == end or lines[line, POSITION] < centres[at]):
            if free[line]:
                line_places[line] = size
                size += FITTED
            line += 1
        if at < end:
            coefficient_places[at - first + MARGIN] = size
            size += 1
    return Places(coefficient_places, line_places), size


@kernel(inner=True)
def _limits(lines: FloatArray, line: int, part: int) -> tuple[float, float]:
    if part == AREA:
        return 1e-6, math.inf
    if part == LOG_WIDTH:
        return -_WIDEST, _WIDEST
    if part == STEP:
        return 0.0, math.inf
    if part == SKEW:
        return -_MOST_SKEW, _MOST_SKEW
    if part == POSITION and not math.isnan(lines[line, ANCHOR]):
        reach = 2 * TETHER * lines[line, SIGMA]
        return lines[line, ANCHOR] - reach, lines[line, ANCHOR] + reach
    return -math.inf, math.inf


@kernel()
def _damping(
    normal: FloatArray, right_side: FloatArray, lines: FloatArray, places: Places, damping: float
) -> FloatArray:
    """What to add to the diagonal. A parameter that is pushed towards a limit slows as it gets near."""
    diagonal = np.empty(len(right_side))
    for row in range(len(diagonal)):
        diagonal[row] = damping * normal[row, 0]
    for line in range(len(lines)):
        for part in range(FITTED if places.lines[line] >= 0 else 0):
            row = places.lines[line] + part
            least, most = _limits(lines, line, part)
            room = most - lines[line, part] if right_side[row] > 0 else lines[line, part] - least
            diagonal[row] += abs(right_side[row]) / max(room, 1e-9)
    return diagonal


@kernel(inner=True)
def _move(
    edges: FloatArray,
    window: Window,
    coefficients: FloatArray,
    lines: FloatArray,
    places: Places,
    step: FloatArray,
) -> None:
    """Take the step, as far as the model is roughly linear."""
    start, stop, first, end = window
    for at in range(first, end):
        coefficients[at] += _within(step[places.coefficients[at - first + MARGIN]], 1.5)
    for line in range(len(lines)):
        place = places.lines[line]
        if place >= 0:
            lines[line, AREA] = max(lines[line, AREA] + step[place], lines[line, AREA] / 10)
            position = lines[line, POSITION] + _within(step[place + POSITION], lines[line, SIGMA])
            lines[line, POSITION] = min(max(position, edges[start]), edges[stop])
            lines[line, LOG_WIDTH] += _within(step[place + LOG_WIDTH], 0.2)
            lines[line, SKEW] += _within(step[place + SKEW], 0.1)
            lines[line, STEP] += step[place + STEP]
            for part in range(FITTED):
                least, most = _limits(lines, line, part)
                lines[line, part] = min(max(lines[line, part], least), most)


@kernel(inner=True, inline=True)
def _within(value: float, limit: float) -> float:
    return min(max(value, -limit), limit)


@kernel(inner=True)
def _copy(source: FloatArray, target: FloatArray) -> None:
    for at in range(len(source)):  # Assigning a slice takes seconds to compile.
        target[at] = source[at]


@kernel()
def _factorise(normal: FloatArray, starts: IntArray, damping: FloatArray) -> FloatArray:
    """The Cholesky factor. Row i holds its diagonal's reciprocal, and then goes left to `starts[i]`."""
    factor = np.empty_like(normal)
    for row in range(len(starts)):
        for column in range(starts[row], row + 1):
            value = normal[row, row - column]
            for inner in range(max(starts[row], starts[column]), column):
                value -= factor[row, row - inner] * factor[column, column - inner]
            if column < row:
                factor[row, row - column] = value * factor[column, 0]
            else:
                least = 1e-12 * normal[row, 0] + 1e-100
                factor[row, 0] = 1 / math.sqrt(max(value + damping[row], least))
    return factor


@kernel(inner=True)
def _solve(factor: FloatArray, starts: IntArray, vector: FloatArray, low: int, high: int) -> None:
    """Replace a right side by its solution, in the rows from `low` to `high`."""
    for row in range(low, high):
        value = vector[row]
        for column in range(starts[row], row):
            value -= factor[row, row - column] * vector[column]
        vector[row] = value * factor[row, 0]
    for row in range(high - 1, low - 1, -1):
        vector[row] *= factor[row, 0]
        for column in range(max(starts[row], low), row):
            vector[column] -= factor[row, row - column] * vector[row]
