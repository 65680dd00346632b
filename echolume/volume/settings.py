"""The settings of the mean-curvature flow."""

from dataclasses import dataclass

from echolume.parameters import Choice, Number, check_fields, setting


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
