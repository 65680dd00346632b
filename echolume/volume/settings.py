"""The settings of the mean-curvature flow, and the stable time steps that follow from them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from echolume.errors import InputError
from echolume.parameters import Choice, Number, check_fields, setting

MAX_STEPS = 10_000_000
_SAFETY = 0.75
_LARGEST_AT_UNIT_SPACING = {
    ("cubic", "euler"): 1 / 12,
    ("cubic", "rk4"): 0.116,
    ("fourth-order", "euler"): 0.120,
    ("fourth-order", "rk4"): 0.167,
}


@dataclass(frozen=True, kw_only=True)
class FlowSettings:
    """`time` and `dt` count in the smallest voxel spacing, squared."""

    time: float = setting(
        0.35,
        Number(
            label="Time",
            help="How long the flow runs. Noise is best removed near 0.2 to 0.45; after that, shapes shrink. "
            "A sphere's radius in voxels follows r² = r₀² − 4·time.",
            limits=(0, 1e6),
            useful=(0.05, 20),
            logarithmic=True,
        ),
    )
    scheme: str = setting(
        "fourth-order",
        Choice(
            label="Scheme",
            help="The second derivatives. cubic takes the spline's own, and is of second order.",
            options={"fourth-order": "Fourth order", "cubic": "Cubic"},
        ),
    )
    integrator: str = setting(
        "rk4",
        Choice(
            label="Integrator",
            help="Euler steps take a quarter of the work and half the memory, and are less exact.",
            options={"rk4": "Runge–Kutta 4", "euler": "Euler"},
        ),
    )
    dt: float | None = setting(
        None,
        Number(
            label="Time step",
            help="The longest step. By default, three quarters of the largest stable one.",
            limits=(1e-9, 1e6),
            useful=(0.005, 0.33),
            optional=True,
        ),
    )
    epsilon: float = setting(
        1e-4,
        Number(
            label="Epsilon",
            help="Where the slope per voxel is below this share of the range, the volume diffuses evenly.",
            limits=(1e-12, 1),
            useful=(1e-6, 0.1),
            logarithmic=True,
        ),
    )
    precision: str = setting(
        "float64",
        Choice(
            label="Precision",
            help="The arithmetic. float32 takes half the memory, and is much faster on most graphics cards.",
            options={"float64": "Double", "float32": "Single"},
        ),
    )

    def __post_init__(self) -> None:
        check_fields(self)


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
