"""Finding the echoes along lines, by matching pursuit with positions that are not bound to a grid.

Each new echo is fitted together with its neighbours: amplitudes and phases by least squares, positions by
Gauss–Newton steps. `gpu/kernels/echoes.cu` is the twin of this file and `echo_fit`.
"""

import math

import numpy as np

from echolume.contract.echoes import MIN_GAP, MOST_FITTED, EchoPlan, most_echoes
from echolume.cpu.compile import kernel
from echolume.cpu.echo_fit import Effort, Work, add_echoes, copy_echoes, energy_of, fit_echoes, product
from echolume.cpu.shares import run_shares

# A new echo must explain this share of the energy at its place: half for a slightly wrong pulse, and half
# for what the ridge gains from splitting one echo.
_MISFIT = 1e-3
_POLISHES = 4

_CAREFUL = Effort(MOST_FITTED - 1, 3.0, MIN_GAP, 1e-3, 12, 1e-2)
_QUICK = Effort(3, 2.0, 0.5, 2e-3, 3, 0.3)  # For speckle, whose scatterers cannot be told apart.
_EXACT = Effort(MOST_FITTED, 3.0, MIN_GAP, 1e-8, 30, 1e-5)  # Takes the ridge's bias out at the end.
# The trials at a place: one more echo, the nearest split in two, the same ones, and without the nearest.
_ADD, _SPLIT, _KEEP, _REMOVE = np.arange(4)


def find_echoes(
    lines: np.ndarray, table: np.ndarray, min_gains: np.ndarray, plan: EchoPlan
) -> tuple[np.ndarray, np.ndarray]:
    echoes = np.empty((len(lines), most_echoes(lines.shape[1] // plan.parts, plan), 3))
    counts = np.empty(len(lines), np.int32)

    def search_share(workers: int, worker: int) -> None:
        for index in range(worker, len(lines), workers):
            counts[index] = _search(lines[index], table, min_gains[index], echoes[index], plan)

    run_shares(search_share, (), len(lines))
    return echoes, counts


@kernel()
def _search(line: np.ndarray, table: np.ndarray, min_gain: float, echoes: np.ndarray, plan: EchoPlan) -> int:
    places = (len(line) // plan.parts - 1) // plan.spacing + 1
    unknowns = 3 * MOST_FITTED
    work = Work(
        line,
        table,
        echoes,
        np.array([0, len(echoes)]),
        np.empty(places),
        np.empty(places),
        np.zeros(places),
        np.empty((4, MOST_FITTED, 3)),
        np.empty((unknowns, table.shape[2])),
        np.empty(unknowns, np.int64),
        np.empty((unknowns, unknowns)),
        np.empty(unknowns),
        np.empty(unknowns),
    )
    level = 0.0
    for place in range(places):
        work.first_scores[place] = _score(work, plan, place)
        level = max(level, work.first_scores[place])
    while level > min_gain / 2:  # Strong echoes come first.
        level = max(level / 3, min_gain / 2)
        _sweep(work, plan, level, min_gain)
    for _ in range(_POLISHES):
        added = _sweep(work, plan, min_gain / 2, min_gain)
        if not (plan.pairs and _revisit(work, plan, _CAREFUL, _SPLIT, min_gain)) and not added:
            break
    for _ in range(2):
        _revisit(work, plan, _EXACT, _KEEP, min_gain)
    _move_to(work, math.inf)
    return work.ends[0]


@kernel(inner=True)
def _sweep(work: Work, plan: EchoPlan, level: float, min_gain: float) -> bool:
    """Try an echo at each peak of the scores above `level`. Returns whether any was taken."""
    scores = work.scores
    last = len(scores) - 1
    for place in range(last + 1):
        if scores[place] < 0:
            _score(work, plan, place)
    added = False
    for place in range(last + 1):
        score = scores[place]
        is_peak = score >= scores[max(place - 1, 0)] and score >= scores[min(place + 1, last)]
        if is_peak and score > max(level, 2 * work.refused[place]):
            careful = plan.pairs and not _in_speckle(work, plan, place)
            effort = _CAREFUL if careful else _QUICK
            position = float(place * plan.spacing)
            if _visit(work, plan, effort, position, _ADD, _KEEP if careful else _ADD, min_gain):
                added = True
            else:
                work.refused[place] = score
    return added


@kernel(inner=True)
def _revisit(work: Work, plan: EchoPlan, effort: Effort, first: int, min_gain: float) -> bool:
    """Make the trials from `first` on at each echo. Returns whether their number changed."""
    changed = False
    position = -math.inf
    while True:
        _move_to(work, position + MIN_GAP * plan.width / 2)
        if work.ends[1] == len(work.echoes):
            return changed
        position = work.echoes[work.ends[1], 0]
        if not _in_speckle(work, plan, _place_of(work, plan, position)):
            changed |= _visit(work, plan, effort, position, first, _REMOVE, min_gain)
        elif first == _KEEP:
            changed |= _visit(work, plan, _QUICK, position, first, _REMOVE, min_gain)


@kernel(inner=True)
def _place_of(work: Work, plan: EchoPlan, position: float) -> int:
    return min(max(int(position / plan.spacing + 0.5), 0), len(work.scores) - 1)


@kernel(inner=True)
def _in_speckle(work: Work, plan: EchoPlan, place: int) -> bool:
    """Whether echoes within 20 dB of those here fill most of the line for ten widths on either side."""
    scores = work.first_scores
    width = int(plan.width / plan.spacing)
    level = 0.0
    for other in range(max(place - width, 0), min(place + width + 1, len(scores))):
        level = max(level, scores[other] / 100)
    first = max(min(place - 10 * width, len(scores) - 20 * width), 0)
    loud = 0
    for other in range(first, min(first + 20 * width, len(scores))):
        loud += scores[other] > level
    return loud > 15 * width


@kernel(inner=True)
def _score(work: Work, plan: EchoPlan, place: int) -> float:
    start = (place * plan.spacing - plan.reach) * plan.parts
    one = product(work.line, 0, work.table[0, 0], start)
    other = product(work.line, 0, work.table[0, 1], start)
    work.scores[place] = (one * one + other * other) / plan.energy
    return work.scores[place]


@kernel(inner=True)
def _move_to(work: Work, position: float) -> None:
    """Part the echoes at this position."""
    echoes, ends = work.echoes, work.ends
    while ends[0] > 0 and echoes[ends[0] - 1, 0] > position:
        ends[0] -= 1
        ends[1] -= 1
        copy_echoes(echoes[ends[0] :], echoes[ends[1] :], 1)
    while ends[1] < len(echoes) and echoes[ends[1], 0] <= position:
        copy_echoes(echoes[ends[1] :], echoes[ends[0] :], 1)
        ends[0] += 1
        ends[1] += 1


@kernel(inner=True)
def _visit(
    work: Work, plan: EchoPlan, effort: Effort, position: float, first: int, last: int, min_gain: float
) -> bool:
    """Make these trials on the echoes around a position. Returns whether their number changed."""
    echoes, ends = work.echoes, work.ends
    old, trial, best = work.groups[0], work.groups[1], work.groups[3]
    _move_to(work, position)
    before = 0
    count = 0
    while True:
        left = position - echoes[ends[0] - 1, 0] if ends[0] > 0 else math.inf
        right = echoes[ends[1], 0] - position if ends[1] < len(echoes) else math.inf
        if count == effort.neighbours or min(left, right) > effort.distance * plan.width:
            break
        if left < right:
            ends[0] -= 1
            before += 1
        else:
            ends[1] += 1
        count += 1
    copy_echoes(echoes[ends[0] :], old, before)
    copy_echoes(echoes[ends[1] - count + before :], old[before:], count - before)
    low = max(position - left + MIN_GAP * plan.width, -plan.width / 2)
    high = min(position + right - MIN_GAP * plan.width, len(work.line) / plan.parts - 1 + plan.width / 2)
    nearest = 0
    for index in range(count):
        if abs(old[index, 0] - position) < abs(old[nearest, 0] - position):
            nearest = index

    penalty = min_gain + _MISFIT * work.first_scores[_place_of(work, plan, position)]
    energy = energy_of(plan, old, count)
    best_value = add_echoes(work, plan, old, count, 1.0) - effort.ridge * energy - penalty * count
    best_count = count
    copy_echoes(old, best, count)
    for kind in range(first, last + 1 if count else 1):
        size = _start_trial(work, plan, kind, count, before if kind == _ADD else nearest, position)
        value = fit_echoes(work, plan, effort, size, low, high, min_gain) - penalty * size
        # Without the ridge, a fit that is not sure of its echoes lets them grow.
        grown = first == kind == _KEEP and energy_of(plan, trial, size) > 2 * energy
        if value > best_value and not grown and ends[0] + size <= ends[1]:
            best_value = value
            best_count = size
            copy_echoes(trial, best, size)
    add_echoes(work, plan, best, best_count, -1.0)
    copy_echoes(best, echoes[ends[0] :], best_count)
    ends[0] += best_count
    if best_count != count:
        reach = (effort.distance + 1) * plan.width
        for place in range(
            _place_of(work, plan, position - reach), _place_of(work, plan, position + reach) + 1
        ):
            work.scores[place] = -1.0
    return best_count != count


@kernel(inner=True)
def _start_trial(work: Work, plan: EchoPlan, kind: int, count: int, at: int, position: float) -> int:
    """Set the trial's positions from the old ones, changed at index `at`. Returns how many there are."""
    old, trial = work.groups[0], work.groups[1]
    copy_echoes(old, trial, count)
    if kind == _KEEP:
        return count
    if kind == _REMOVE:
        copy_echoes(old[at + 1 :], trial[at:], count - at - 1)
        return count - 1
    copy_echoes(old[at:], trial[at + 1 :], count - at)
    if kind == _ADD:
        trial[at, 0] = position
    else:
        trial[at, 0] -= plan.width / 4
        trial[at + 1, 0] += plan.width / 4
    return count + 1
