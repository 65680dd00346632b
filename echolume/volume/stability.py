"""Choosing time steps that are stable."""

import math
from collections.abc import Sequence

from echolume.errors import InputError
from echolume.volume.settings import FlowSettings

MAX_STEPS = 10_000_000
_SAFETY = 0.75
_LARGEST_AT_UNIT_SPACING = {
    ("cubic", "euler"): 1 / 12,
    ("cubic", "rk4"): 0.116,
    ("fourth-order", "euler"): 0.120,
    ("fourth-order", "rk4"): 0.167,
}


def axis_weights(spacing: Sequence[float]) -> list[float]:
    """1/h² for each axis, where h is its spacing over the smallest."""
    problem = InputError(f"spacing must be three finite numbers above zero, not {spacing!r}")
    try:
        lengths = [float(length) for length in spacing]
    except (TypeError, ValueError):
        raise problem from None
    if len(lengths) != 3 or not all(0 < length < math.inf for length in lengths):
        raise problem
    return [(min(lengths) / length) ** 2 for length in lengths]


def largest_step(settings: FlowSettings, spacing: Sequence[float]) -> float:
    """The flow diffuses along a level set, which has two directions. The two finest axes are the worst."""
    two_finest = sorted(axis_weights(spacing))[1:]
    return _LARGEST_AT_UNIT_SPACING[settings.scheme, settings.integrator] * 2 / sum(two_finest)


def plan_steps(settings: FlowSettings, spacing: Sequence[float]) -> tuple[int, float]:
    """The number and length of the equal steps that fill the time. None is longer than `dt`."""
    largest = largest_step(settings, spacing)
    longest = settings.dt or _SAFETY * largest
    if longest > largest:
        raise InputError(
            f"dt = {longest:g} is unstable: with {settings.scheme}, {settings.integrator} and this spacing "
            f"it can be at most {math.floor(largest * 1e4 + 1e-9) / 1e4:g}"
        )
    count = math.ceil(settings.time / longest * (1 - 1e-12))  # 0.3 / 0.1 is three steps, however it rounds.
    if count > MAX_STEPS:
        raise InputError(f"{count:,} steps of {longest:g} are past the limit of {MAX_STEPS:,}")
    return count, settings.time / count if count else longest
