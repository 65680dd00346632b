"""Settings fields that describe themselves, so that checks, flags and sliders share one source."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np

from echolume.errors import InputError


@dataclass(frozen=True, kw_only=True)
class Number:
    """A numeric setting. `limits` is what is accepted, `useful` what a slider spans.

    An `optional` one may be None, which leaves the choice to the program.
    """

    label: str
    help: str
    unit: str = ""
    limits: tuple[float, float]
    useful: tuple[float, float]
    whole: bool = False
    odd: bool = False
    logarithmic: bool = False
    shown_as_percent: bool = False
    optional: bool = False

    def checked(self, name: str, value: Any) -> float | None:
        if value is None and self.optional:
            return None
        low, high = self.limits
        right_type = isinstance(value, Integral if self.whole else Real) and not isinstance(value, bool)
        if not (right_type and low <= value <= high and (not self.odd or value % 2)):
            kind = "a whole number" if self.whole else "a number"
            if self.odd:
                kind = "an odd whole number"
            raise InputError(f"{name} must be {kind} from {low:.10g} to {high:.10g}, not {value!r}")
        return int(value) if self.whole else float(value)


@dataclass(frozen=True, kw_only=True)
class Choice:
    """A setting with a few named values. `options` maps each to its label."""

    label: str
    help: str
    options: Mapping[str, str]

    def checked(self, name: str, value: object) -> str:
        if not isinstance(value, str) or value not in self.options:
            raise InputError(f"{name} must be one of {', '.join(self.options)}, not {value!r}")
        return value


@dataclass(frozen=True, kw_only=True)
class Interval:
    """An optional pair of finite numbers, the lower first."""

    label: str
    help: str

    def checked(self, name: str, value: Any) -> tuple[float, float] | None:
        if value is None:
            return None
        problem = InputError(f"{name} must be two finite numbers, the lower first, not {value!r}")
        try:
            low, high = (float(end) for end in value)
        except (TypeError, ValueError):
            raise problem from None
        if not 0 < high - low < float("inf"):
            raise problem
        return low, high


@dataclass(frozen=True, kw_only=True)
class Switch:
    """A setting that is on or off."""

    label: str
    help: str

    def checked(self, name: str, value: object) -> bool:
        if not isinstance(value, bool | np.bool_):
            raise InputError(f"{name} must be True or False, not {value!r}")
        return bool(value)


Parameter = Number | Choice | Interval | Switch


def setting(default: object, parameter: Parameter) -> Any:
    """Declare a field of a settings dataclass."""
    return dataclasses.field(default=default, metadata={"parameter": parameter})


def parameters_of(settings: Any) -> dict[str, Parameter]:
    """Describe each field of a settings class or instance, by name."""
    return {field.name: field.metadata["parameter"] for field in dataclasses.fields(settings)}


def check_fields(settings: object) -> None:
    """Check a frozen settings instance, and store its values as plain Python types."""
    for name, parameter in parameters_of(settings).items():
        object.__setattr__(settings, name, parameter.checked(name, getattr(settings, name)))
