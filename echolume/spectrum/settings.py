"""The settings of an unfolding."""

import dataclasses
from dataclasses import dataclass
from typing import Any, Self

from echolume.errors import InputError
from echolume.parameters import Interval, Number, Switch, check_fields, parameters_of, setting


@dataclass(frozen=True, kw_only=True)
class UnfoldSettings:
    """The settings that decide the result, besides the response. Each is a keyword of `unfold`."""

    iterations: int | None = setting(
        None,
        Number(
            label="Iterations",
            help="More make the lines sharper. Unless given, they stop when the fit no longer improves.",
            limits=(1, 10_000_000),
            useful=(1, 10_000),
            whole=True,
            logarithmic=True,
            optional=True,
        ),
    )
    width_scale: float = setting(
        1.0,
        Number(
            label="Width",
            help="Scales the peak widths. Too narrow splits lines, and too wide merges them.",
            limits=(0.1, 10),
            useful=(0.7, 1.3),
            shown_as_percent=True,
        ),
    )
    significance: float = setting(
        4.0,
        Number(
            label="Significance",
            help="How far a peak must stand out to be listed. Lower it to find weak peaks, and false ones.",
            unit="σ",
            limits=(1, 100),
            useful=(2, 10),
        ),
    )
    accelerate: bool = setting(
        True,
        Switch(label="Accelerate", help="Extrapolates each step, so that far fewer iterations are needed."),
    )
    continuum: bool = setting(
        True,
        Switch(label="Continuum", help="Fits a smooth continuum under the lines, and keeps it out of them."),
    )
    channels: tuple[float, float] | None = setting(
        None,
        Interval(label="Channels", help="The first and last channel to unfold. Unless given, all of them."),
    )

    def __post_init__(self) -> None:
        check_fields(self)

    def changed(self, /, **changes: Any) -> Self:
        """Return a copy with some fields changed."""
        known = parameters_of(self)
        for name in changes:
            if name not in known:
                raise InputError(f"unknown setting {name!r}; the settings are {', '.join(known)}")
        return dataclasses.replace(self, **changes)
