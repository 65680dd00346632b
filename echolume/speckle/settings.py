"""The speckle filter's settings, presets and trained weights."""

import dataclasses
import functools
import json
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from echolume.backends import on_host
from echolume.errors import InputError
from echolume.network import Network, read_network
from echolume.parameters import Choice, Interval, Number, check_fields, parameters_of, setting
from echolume.resources import resource_path, resource_text
from echolume.tissue.user_masks import Mask, Outline, PixelMask, mask_from_json


def weights_names() -> list[str]:
    """Each file is named by its content, so a name in a record never changes meaning."""
    return sorted(path.stem for path in resource_path("weights").glob("*.npz"))


@functools.cache
def newest_weights() -> str:
    return json.loads(resource_text("presets.json"))["weights"]


@functools.cache
def load_network(name: str) -> Network:
    return read_network(resource_path(f"weights/{name}.npz"))


DEFAULT_PRESET = "balanced"
WIDEST_WINDOW = 31
_ONLY_FOR = {
    "gradient": (
        "iterations",
        "step",
        "threshold",
        "window",
        "fill",
        "diffusivity",
        "smoothing",
        "conductance",
    ),
    "steered": ("weights",),
}


class _MaskChoice(Choice):
    """A choice that also takes an outline or an array."""

    def checked(self, name: str, value: Any) -> Any:
        if isinstance(value, str):
            return super().checked(name, value)
        if value is None or isinstance(value, bool):
            return "auto" if value else "off"
        if isinstance(value, Outline | PixelMask):
            return value
        if isinstance(value, dict):
            return mask_from_json(value)
        pixels = on_host(value)
        if not isinstance(pixels, np.ndarray) or pixels.ndim != 2 or pixels.dtype.kind not in "bui":
            raise InputError(
                f'{name} must be "auto", "off", an Outline, or a (rows, columns) array of booleans'
            )
        return PixelMask.of(pixels)


class _WeightsChoice(Choice):
    """A choice that may be None."""

    def checked(self, name: str, value: object) -> Any:
        return None if value is None else super().checked(name, value)


@dataclass(frozen=True, kw_only=True)
class SpeckleSettings:
    """Everything that decides the filter's result. The defaults are the `classic` preset."""

    method: str = setting(
        "gradient",
        Choice(
            label="Method",
            help="What decides where to smooth: a small trained network, which follows fibres and walls "
            "at any angle, or the picture's gradient, which is quicker on a CPU.",
            options={"steered": "Steered", "gradient": "Gradient"},
        ),
    )
    strength: float = setting(
        1.0,
        Number(
            label="Strength",
            help="How far the filter goes, from the original at 0. It scales the step and the blend.",
            limits=(0, 4),
            useful=(0, 2),
            shown_as_percent=True,
        ),
    )
    persistence: float = setting(
        0.0,
        Number(
            label="Persistence",
            help="Averages each frame with the three before it, except where something moves.",
            limits=(0, 1),
            useful=(0, 1),
            shown_as_percent=True,
        ),
    )
    mask: Mask = setting(
        "off",
        _MaskChoice(
            label="Tissue mask",
            help="Finds the scan, and leaves text, calipers, traces and colour Doppler exactly as they are.",
            options={"auto": "Automatic", "off": "Off"},
        ),
    )
    scale: str = setting(
        "fixed",
        Choice(
            label="Scale",
            help="Whether step, threshold, window, sharpening and persistence are used as they stand, or are "
            "fitted to the width and contrast of the picture's speckle.",
            options={"speckle": "Fit the speckle", "fixed": "Fixed"},
        ),
    )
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
            useful=(0.1, 200),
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
            useful=(0.2, 40),
            logarithmic=True,
        ),
    )
    window: int = setting(
        5,
        Number(
            label="Window",
            help="Width of the average in which edges are looked for. Widen it for coarse speckle.",
            unit="px",
            limits=(1, WIDEST_WINDOW),
            useful=(1, WIDEST_WINDOW),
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
    sharpen: float = setting(
        0.0,
        Number(
            label="Sharpen",
            help="Steepens the edges that are left after smoothing, without a halo.",
            limits=(0, 4),
            useful=(0, 3),
            shown_as_percent=True,
        ),
    )
    fill: float = setting(
        0.0,
        Number(
            label="Fill nulls",
            help="Lifts the speckle's dark nulls before smoothing, guided by a first pass. Tissue keeps its "
            "brightness and comes out more even. Dark spots as small as the speckle are lost.",
            limits=(0, 1),
            useful=(0, 1),
            shown_as_percent=True,
        ),
    )
    diffusivity: str = setting(
        "rational",
        Choice(
            label="Diffusivity",
            help="How quickly smoothing falls off at an edge. All but the rational ones can leave lone "
            "bright dots that may pass for calcifications.",
            options={
                "rational": "Rational",
                "squared": "Rational, squared",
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
    conductance: str = setting(
        "shared",
        Choice(
            label="Conductance",
            help="Whether an edge stops smoothing in every direction, or lets it go on along the edge.",
            options={"shared": "Shared", "per-axis": "Per axis"},
        ),
    )
    weights: str | None = setting(
        None,
        _WeightsChoice(
            label="Weights",
            help="The trained weights of the steered method. Unless given, they are the newest.",
            options={name: name for name in weights_names()},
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
        # Named at once, so that whatever records these settings says which weights they mean.
        weights = (self.weights or newest_weights()) if self.method == "steered" else None
        object.__setattr__(self, "weights", weights)

    @classmethod
    def from_preset(
        cls, preset: "str | SpeckleSettings" = DEFAULT_PRESET, **changes: Any
    ) -> "SpeckleSettings":
        """Start from a preset, or from other settings, and change some fields that the method uses."""
        if not isinstance(preset, SpeckleSettings) and preset not in preset_names():
            raise InputError(f"preset must be one of {', '.join(preset_names())}, not {preset!r}")
        start = preset if isinstance(preset, SpeckleSettings) else _preset(preset)
        settings = start.changed(**changes)
        for name, value in changes.items():
            if not settings.uses(name) and value not in (None, getattr(start, name), getattr(cls, name)):
                raise InputError(
                    f"{name} has no effect with the {settings.method} method: "
                    "leave it out, or change the method"
                )
        return settings

    def changed(self, /, **changes: Any) -> Self:
        """Return a copy with some fields changed."""
        if not changes:
            return self
        known = parameters_of(self)
        for name in changes:
            if name not in known:
                raise InputError(f"unknown setting {name!r}; the settings are {', '.join(known)}")
        return dataclasses.replace(self, **changes)

    def uses(self, name: str) -> bool:
        """Tell whether a setting has an effect with this method."""
        return all(name not in names for method, names in _ONLY_FOR.items() if method != self.method)

    @property
    def needs_analysis(self) -> bool:
        """Whether the filter needs a `TissueAnalysis` of the frames."""
        has_sizes = self.method == "gradient" or bool(self.persistence or self.sharpen)
        return self.mask != "off" or (self.scale == "speckle" and has_sizes)

    needs_survey = needs_analysis  # Its name in the first release.

    def suits(self, shape: tuple[int, ...]) -> bool:
        """Tell whether the mask can be used on frames of this shape."""
        return isinstance(self.mask, str) or self.mask.shape == shape[:2]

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


@functools.cache
def _preset(name: str) -> SpeckleSettings:
    return SpeckleSettings(**_presets()[name])


def preset_names() -> list[str]:
    return list(_presets())


def with_preset(settings: SpeckleSettings, preset: str) -> SpeckleSettings:
    """Change to a preset, keeping the user's mask and persistence. `classic` has neither."""
    wanted = SpeckleSettings.from_preset(preset, value_range=settings.value_range)
    if not wanted.needs_analysis:
        return wanted
    keeps_mask = settings.scale == "speckle" or settings.mask != "off"
    return wanted.changed(persistence=settings.persistence, mask=settings.mask if keeps_mask else wanted.mask)


def matching_preset(settings: SpeckleSettings) -> str | None:
    """Name the preset that these settings amount to, if there is one."""
    return next((name for name in preset_names() if with_preset(settings, name) == settings), None)
