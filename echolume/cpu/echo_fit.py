"""Fitting a few neighbouring echoes to a line. See `echolume.cpu.echoes`."""

import math
from typing import NamedTuple

import numpy as np

from echolume.contract.echoes import DELAYS, EchoPlan
from echolume.cpu.compile import kernel

_MOST_CANCELLED = 20.0  # The energy of a group's echoes, over that of their sum.
_PULSES, _SLOPES = np.array([0, 2])  # Their first rows in the table.


class Effort(NamedTuple):
    """Lengths are in pulse widths."""

    neighbours: int  # The most that are fitted with a new echo.
    distance: float  # How far away they may be.
    gap: float
    ridge: float  # Holds down echoes that cancel each other.
    steps: int
    tolerance: float  # A step that gains less than this share of an echo's least gain is not taken.


class Work(NamedTuple):
    line: np.ndarray  # What the echoes leave of it.
    table: np.ndarray
    echoes: np.ndarray  # Those before the place being visited are at its start, and the rest at its end.
    ends: np.ndarray  # Where the first part ends, and where the second starts.
    first_scores: np.ndarray  # The line's energy that one echo at each place would explain.
    scores: np.ndarray  # The same of the residual; negative where that has changed since.
    refused: np.ndarray  # The score at which a place last gave no echo.
    groups: np.ndarray  # The echoes being fitted: as they were, a trial, its next step, and the best trial.
    columns: np.ndarray
    starts: np.ndarray  # Each column's first index in the line.
    factor: np.ndarray  # Cholesky's, of the columns' products.
    projected: np.ndarray
    solution: np.ndarray


@kernel(inner=True, sums=True, inline=True)
def product(one: np.ndarray, one_start: int, other: np.ndarray, other_start: int) -> float:
    """The inner product of two arrays that start at these indices of the line."""
    first = max(one_start, other_start)
    count = min(one_start + len(one), other_start + len(other)) - first
    one = one[first - one_start :]
    other = other[first - other_start :]
    total = 0.0
    for index in range(count):
        total += one[index] * other[index]
    return total


@kernel(inner=True)
def copy_echoes(source: np.ndarray, target: np.ndarray, count: int) -> None:
    for row in range(count):
        for column in range(3):
            target[row, column] = source[row, column]


@kernel(inner=True)
def energy_of(plan: EchoPlan, group: np.ndarray, count: int) -> float:
    total = 0.0
    for index in range(count):
        total += group[index, 1] ** 2 + group[index, 2] ** 2
    return total * plan.energy


@kernel(inner=True)
def add_echoes(work: Work, plan: EchoPlan, group: np.ndarray, count: int, sign: float) -> float:
    """Add echoes to the residual, or take them from it. Returns what its energy gains."""
    gain = 0.0
    for index in range(count):
        _set_column(
            work, plan, index, group[index, 0], _PULSES, sign * group[index, 1], sign * group[index, 2]
        )
        column, start = work.columns[index], work.starts[index]
        for at in range(max(start, 0), min(start + len(column), len(work.line))):
            gain += column[at - start] * (2 * work.line[at] + column[at - start])
            work.line[at] += column[at - start]
    return gain


@kernel(inner=True)
def _set_column(
    work: Work, plan: EchoPlan, index: int, position: float, row: int, one: float, other: float
) -> None:
    """Make a column from two rows of the table, in these amounts. It is 0 beyond the line's ends."""
    sample = math.floor(position)
    delay = min(int((position - sample) * DELAYS), DELAYS - 1)
    share = (position - sample) * DELAYS - delay
    early, late = work.table[delay], work.table[delay + 1]
    column = work.columns[index]
    for tap in range(len(column)):
        first = one * early[row, tap] + other * early[row + 1, tap]
        second = one * late[row, tap] + other * late[row + 1, tap]
        column[tap] = first + share * (second - first)
    start = (sample - plan.reach) * plan.parts
    for tap in range(min(-start, len(column))):
        column[tap] = 0
    for tap in range(max(len(work.line) - start, 0), len(column)):
        column[tap] = 0
    work.starts[index] = start


@kernel(inner=True)
def fit_echoes(
    work: Work, plan: EchoPlan, effort: Effort, count: int, low: float, high: float, min_gain: float
) -> float:
    """Fit the trial's echoes from its positions, between `low` and `high`. Returns the energy explained."""
    trial, moved = work.groups[1], work.groups[2]
    gap = effort.gap * plan.width
    if count and (count - 1) * gap > high - low:
        return -math.inf
    copy_echoes(trial, moved, count)
    best = -math.inf
    for step in range(effort.steps + 1):
        _keep_apart(moved, count, low, high, gap)
        for index in range(count):
            _set_column(work, plan, 2 * index, moved[index, 0], _PULSES, 1.0, 0.0)
            _set_column(work, plan, 2 * index + 1, moved[index, 0], _PULSES, 0.0, 1.0)
        gain = _solve(work, 0, 2 * count, effort.ridge * plan.energy)
        for index in range(count):
            moved[index, 1] = work.solution[2 * index]
            moved[index, 2] = work.solution[2 * index + 1]
        if gain <= best or energy_of(plan, moved, count) > _MOST_CANCELLED * gain:
            if step == 0 or gain > best - effort.tolerance * min_gain:
                break
            for index in range(count):
                moved[index, 0] = 0.7 * trial[index, 0] + 0.3 * moved[index, 0]
            continue
        settled = gain < best + effort.tolerance * min_gain
        best = gain
        copy_echoes(moved, trial, count)
        if settled or step == effort.steps:
            break
        for index in range(count):
            _set_column(
                work, plan, 2 * count + index, moved[index, 0], _SLOPES, moved[index, 1], moved[index, 2]
            )
        if _solve(work, 2 * count, 3 * count, 0.1 * min_gain / plan.width**2) < effort.tolerance * min_gain:
            break
        longest = plan.width / 3
        for index in range(count):
            longest = max(longest, abs(work.solution[2 * count + index]))
        for index in range(count):
            moved[index, 0] += work.solution[2 * count + index] * plan.width / (3 * longest)
    return best


@kernel(inner=True)
def _keep_apart(group: np.ndarray, count: int, low: float, high: float, gap: float) -> None:
    for index in range(1, count):
        lack = group[index - 1, 0] + gap - group[index, 0]
        if lack > 0:
            group[index - 1, 0] -= lack / 2
            group[index, 0] += lack / 2
    for index in range(count):
        group[index, 0] = min(max(group[index, 0], low), high - (count - 1 - index) * gap)
        low = group[index, 0] + gap


@kernel(inner=True)
def _solve(work: Work, first: int, count: int, ridge: float) -> float:
    """Extend the least-squares fit from `first` columns to `count`. Returns what the new ones explain."""
    columns, starts, factor = work.columns, work.starts, work.factor
    gain = 0.0
    for row in range(first, count):
        for column in range(row + 1):
            total = product(columns[row], starts[row], columns[column], starts[column])
            for index in range(column):
                total -= factor[row, index] * factor[column, index]
            if column < row:
                factor[row, column] = total * factor[column, column]
            else:  # The diagonal holds reciprocals.
                factor[row, row] = 1 / math.sqrt(max(total, 0.0) + ridge)
        total = product(work.line, 0, columns[row], starts[row])
        for index in range(row):
            total -= factor[row, index] * work.projected[index]
        work.projected[row] = total * factor[row, row]
        gain += work.projected[row] ** 2
    for row in range(count - 1, first - 1, -1):
        total = work.projected[row]
        for index in range(row + 1, count):
            total -= factor[index, row] * work.solution[index]
        work.solution[row] = total * factor[row, row]
    return gain
