"""Minimising the cost in unfold_cost.py, which names the arguments.

`free` marks the lines to fit.
"""

import math

import numpy as np

from echolume.array_types import BoolArray, FloatArray, IntArray
from echolume.cpu.compile import kernel
from echolume.cpu.unfold_cost import (
    MARGIN,
    Bins,
    Places,
    Prior,
    System,
    Window,
    continuum_cost,
    counts_cost,
    widths_cost,
)

# Parameters further apart than this in order of position have no counts in common to speak of.
_BAND = 64
_WIDEST = math.log(2.5)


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
    cost, system = _evaluate(bins, prior, window, coefficients, lines, places, size, model)
    damping = 1e-6
    for _ in range(60):
        normal, right_side, starts = system
        step = _solve(_factorise(normal, starts, damping), starts, right_side)
        if np.sum(step * right_side) < tolerance:
            break
        kept_coefficients, kept_lines = coefficients[first:end].copy(), lines.copy()
        _move(bins.edges, window, coefficients, lines, places, step)
        tried_cost, tried = _evaluate(bins, prior, window, coefficients, lines, places, size, model)
        if tried_cost <= cost:
            cost, system, damping = tried_cost, tried, damping / 8
        else:
            _copy(kept_coefficients, coefficients[first:end])
            _copy(kept_lines.ravel(), lines.ravel())
            damping = max(16 * damping, 1e-3)
    return _evaluate(bins, prior, window, coefficients, lines, places, size, model)[0]


@kernel()
def variances(
    bins: Bins,
    prior: Prior,
    window: Window,
    coefficients: FloatArray,
    lines: FloatArray,
    free: BoolArray,
    model: FloatArray,
) -> FloatArray:
    """The variance of each line's area, position and log width, whatever the other parameters are.

    Area and position get the scatter that repeated measurements would show. The widths' prior stabilises the
    fit but does not scatter, so its share is taken out.
    """
    places, size = _lay_out(prior.centres, window, lines, free)
    normal, _, starts = _evaluate(bins, prior, window, coefficients, lines, places, size, model)[1]
    factor = _factorise(normal, starts, 0.0)
    of_prior = System(np.zeros_like(normal), np.zeros(size), np.arange(size))
    widths_cost(prior, lines, places, of_prior)
    found = np.zeros((len(lines), 3))
    for line, part in np.ndindex(found.shape):
        unit = np.zeros(size)
        unit[places.lines[line] + part] = 1
        answer = _solve(factor, starts, unit)
        whole, share = answer[places.lines[line] + part], 0.0
        for row in places.lines + 2 if part < 2 else places.lines[:0]:
            for column in range(of_prior.starts[row], row + 1):
                share += (
                    (1 + (column < row)) * of_prior.normal[row, row - column] * answer[row] * answer[column]
                )
        found[line, part] = max(whole - share, 0.01 * whole)
    return found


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
    system = System(np.zeros((size, min(size, _BAND))), np.zeros(size), np.arange(size))
    cost = counts_cost(bins, window, coefficients, lines, places, system, model)
    cost += continuum_cost(prior, window, coefficients, places, system)
    cost += widths_cost(prior, lines, places, system)
    for line in range(len(lines)):
        if places.lines[line] >= 0:  # A line with no area left must not drift away.
            system.normal[places.lines[line] + 1, 0] += 0.25 / lines[line, 3] ** 2
    return cost, system


@kernel()
def _lay_out(centres: FloatArray, window: Window, lines: FloatArray, free: BoolArray) -> tuple[Places, int]:
    """Number the parameters by position, so that the normal equations are banded."""
    first, end = window.first, window.end
    coefficient_places, line_places = np.full(end - first + 2 * MARGIN, -1), np.full(len(lines), -1)
    size, line = 0, 0
    for at in range(first, end + 1):
        while line < len(lines) and (at == end or lines[line, 1] < centres[at]):
            if free[line]:
                line_places[line] = size
                size += 3
            line += 1
        if at < end:
            coefficient_places[at - first + MARGIN] = size
            size += 1
    return Places(coefficient_places, line_places), size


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
            lines[line, 0] = max(lines[line, 0] + step[place], lines[line, 0] / 10, 1e-6)
            position = lines[line, 1] + _within(step[place + 1], lines[line, 3])
            lines[line, 1] = min(max(position, edges[start]), edges[stop])
            lines[line, 2] = _within(lines[line, 2] + _within(step[place + 2], 0.2), _WIDEST)


@kernel(inner=True, inline=True)
def _within(value: float, limit: float) -> float:
    return min(max(value, -limit), limit)


@kernel(inner=True)
def _copy(source: FloatArray, target: FloatArray) -> None:
    for at in range(len(source)):  # Assigning a slice takes seconds to compile.
        target[at] = source[at]


@kernel()
def _factorise(normal: FloatArray, starts: IntArray, damping: float) -> FloatArray:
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
                factor[row, 0] = 1 / math.sqrt(max(value + damping * normal[row, 0], least))
    return factor


@kernel()
def _solve(factor: FloatArray, starts: IntArray, right: FloatArray) -> FloatArray:
    answer = right.copy()
    for row in range(len(starts)):
        value = answer[row]
        for column in range(starts[row], row):
            value -= factor[row, row - column] * answer[column]
        answer[row] = value * factor[row, 0]
    for row in range(len(starts) - 1, -1, -1):
        answer[row] *= factor[row, 0]
        for column in range(starts[row], row):
            answer[column] -= factor[row, row - column] * answer[row]
    return answer
