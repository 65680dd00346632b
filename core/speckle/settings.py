"""The speckle filter's settings and presets."""

import dataclasses
import functools
import json
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from echolume.errors import InputError
from echolume.parameters import Choice, Interval, Number, check_fields, parameters_of, setting
from echolume.resources import resource_text

DEFAULT_PRESET = "balanced"


@dataclass(frozen=True, kw_only=True)
class SpeckleSettings:
    """Everything that decides the filter's result. The defaults are the `classic` preset."""

    iterations: int = setting(
        4,
        Number(
            label="Iterations",
            help="How many diffusion steps to take. More of them smooth further and take longer.",
            unit="steps",
            limits=(1, 1000),
            useful=(1, 20),
            whole=True,
        ),
    )
    step: float = setting(
        1.5,
        Number(
            label="Step",
            help="Diffusion time of each iteration. A larger step smooths further at no extra cost.",
            unit="px²",
            limits=(1e-6, 1e9),
            useful=(0.1, 20),
            logarithmic=True,
        ),
    )
    threshold: float = setting(
        4.0,
        Number(
            label="Threshold",
            help="Slope, in grey levels of 255 per pixel, above which a change counts as an edge and is "
            "kept. Lower it to keep faint edges.",
            unit="grey/px",
            limits=(1e-6, 1e9),
            useful=(0.5, 40),
            logarithmic=True,
        ),
    )
    window: int = setting(
        5,
        Number(
            label="Window",
            help="Width of the average in which edges are looked for. Widen it for coarse speckle.",
            unit="px",
            limits=(1, 31),
            useful=(1, 31),
            whole=True,
            odd=True,
        ),
    )
    blend: float = setting(
        0.0,
        Number(
            label="Blend",
            help="Share of the original that is mixed back in, so that tissue keeps some texture.",
            limits=(0, 1),
            useful=(0, 1),
            shown_as_percent=True,
        ),
    )
    diffusivity: str = setting(
        "rational",
        Choice(
            label="Diffusivity",
            help="How quickly smoothing falls off at an edge. All but the rational one can leave lone "
            "bright dots that may pass for calcifications.",
            options={
                "rational": "Rational",
                "coherence": "Local coherence",
                "exponential": "Exponential",
                "weickert": "Weickert",
            },
        ),
    )
    smoothing: str = setting(
        "box",
        Choice(
            label="Window shape",
            help="How the pixels in the window are weighted.",
            options={"box": "Box", "gaussian": "Gaussian"},
        ),
    )
    precision: str = setting(
        "auto",
        Choice(
            label="Precision",
            help="The arithmetic. auto is float32 for 8-bit and float32 data, and float64 for the rest.",
            options={"auto": "Automatic", "float32": "Single", "float64": "Double"},
        ),
    )
    value_range: tuple[float, float] | None = setting(
        None,
        Interval(
            label="Value range",
            help="The values that count as black and white. Unless given, they come from the data.",
        ),
    )

    def __post_init__(self) -> None:
        check_fields(self)

    @classmethod
    def from_preset(
        cls, preset: "str | SpeckleSettings" = DEFAULT_PRESET, **changes: Any
    ) -> "SpeckleSettings":
        """Start from a preset, or from other settings, and change some fields."""
        if isinstance(preset, SpeckleSettings):
            return preset.changed(**changes)
        if preset not in preset_names():
            raise InputError(f"preset must be one of {', '.join(preset_names())}, not {preset!r}")
        return cls(**_presets()[preset]).changed(**changes)

    def changed(self, /, **changes: Any) -> Self:
        """Return a copy with some fields changed."""
        known = parameters_of(self)
        for name in changes:
            if name not in known:
                raise InputError(f"unknown setting {name!r}; the settings are {', '.join(known)}")
        return dataclasses.replace(self, **changes)

    def window_weights(self) -> np.ndarray:
        """The taps of the separable average, summing to one."""
        offsets = np.arange(self.window) - self.window // 2
        sigma = self.window / 4 if self.smoothing == "gaussian" else np.inf
        weights = np.exp(-0.5 * (offsets / sigma) ** 2)
        return weights / weights.sum()

    def arithmetic_for(self, pixel: np.dtype) -> np.dtype:
        """The floating-point type in which pixels of this type are filtered."""
        if self.precision != "auto":
            return np.dtype(self.precision)
        # Single precision cannot round 16-bit pixels right.
        single = pixel.itemsize == 1 or (pixel.kind == "f" and pixel.itemsize <= 4)
        return np.dtype(np.float32 if single else np.float64)


@functools.cache
def _presets() -> dict[str, dict[str, Any]]:
    return json.loads(resource_text("presets.json"))["speckle"]


def preset_names() -> list[str]:
    return list(_presets())


def matching_preset(settings: SpeckleSettings) -> str | None:
    """Name the preset that these settings amount to, if there is one."""
    for name in preset_names():
        if SpeckleSettings.from_preset(name, value_range=settings.value_range) == settings:
            return name
    return None
