"""The settings of a surface that grows from a seed."""

from dataclasses import dataclass

from echolume.parameters import Number, check_fields, setting


@dataclass(frozen=True, kw_only=True)
class LevelSetSettings:
    """The defaults need no tuning: the contrast and the noise are estimated from the data."""

    smoothness: float = setting(
        1.0,
        Number(
            label="Smoothness",
            help="The weight of curvature, as a multiple of what the noise calls for. "
            "More closes narrow leaks; less follows finer detail.",
            limits=(0.1, 10),
            useful=(0.25, 4),
            logarithmic=True,
        ),
    )
    tolerance: float = setting(
        0.5,
        Number(
            label="Tolerance",
            help="Where the edge lies between the structure's level (0) and that of its surroundings (1). "
            "Less gives a tighter segment, which leaks less.",
            limits=(0.1, 0.9),
            useful=(0.1, 0.9),
            shown_as_percent=True,
        ),
    )
    max_volume: float | None = setting(
        None,
        Number(
            label="Limit",
            help="A surface that grows past this has leaked, and stops. "
            "By default, half of the whole volume.",
            unit="mL",
            limits=(1e-12, 1e9),
            useful=(0.01, 5000),
            logarithmic=True,
            optional=True,
        ),
    )

    def __post_init__(self) -> None:
        check_fields(self)
