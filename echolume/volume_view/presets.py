"""Ready-made transfer functions, fitted to a volume."""

import functools
import json
from typing import Any

import numpy as np

from echolume.resources import resource_text
from echolume.volume_view.appearance import Appearance
from echolume.volume_view.summary import VolumeSummary
from echolume.volume_view.transfer import Point, TransferFunction

# The usual intensity levels of a CT, to fit one that has been rescaled: air, skin, soft tissue, dense bone.
_CT_LEVELS = (-1000, -500, 40, 1200)
_UNDERSHOOT = 0.2  # Of the range. Smoothing goes below the least value by nearly this much.


@functools.cache
def _presets() -> dict[str, Any]:
    """Load the presets. Values are Hounsfield units, or index `IntensityLevels`; −1 is below every value."""
    return json.loads(resource_text("volume_presets.json"))["presets"]


def preset_labels() -> dict[str, str]:
    return {name: preset["label"] for name, preset in _presets().items()}


def fit_preset(name: str, summary: VolumeSummary) -> tuple[TransferFunction, float]:
    """Return the preset's transfer function, and its level for an isosurface."""
    preset = _presets()[name]

    def in_volume_units(value: float) -> float:
        if preset["scale"] == "hounsfield" and summary.hounsfield:
            return float(value)
        if preset["scale"] == "hounsfield":
            return float(np.interp(value, _CT_LEVELS, summary.levels))
        low, high = summary.shown_range
        floor = min(low, summary.levels.background) - _UNDERSHOOT * (high - low)
        return float(np.interp(value, range(-1, 4), (floor, *summary.levels)))

    points = []
    for value, opacity, colour in preset["points"]:
        red, green, blue = (byte / 255 for byte in bytes.fromhex(colour[1:]))
        points.append(Point(in_volume_units(value), opacity, (red, green, blue)))
    return TransferFunction(tuple(points)), in_volume_units(preset["level"])


def initial_preset(summary: VolumeSummary) -> str:
    if summary.hounsfield:
        has_bone = summary.histogram[summary.bin_edges[:-1] > 250].sum() > 0.002 * summary.histogram.sum()
        return "ct-bone" if has_bone else "ct-skin"
    if summary.dark_object:
        return "dark"
    otherwise = "translucent" if summary.bright_core else "automatic"
    return {"MR": "mri", "US": "ultrasound"}.get(summary.header.modality, otherwise)


def initial_appearance(summary: VolumeSummary) -> Appearance:
    transfer, level = fit_preset(initial_preset(summary), summary)
    # The maximum along a ray is far above a slice's values, so a slice's window would saturate.
    levels = summary.levels
    white = max(levels.top, summary.peak)
    black = -200.0 if summary.hounsfield and white > 200 else (levels.background + levels.edge) / 2
    return Appearance(transfer=transfer, window=(black, white), level=level)


def matching_preset(appearance: Appearance, summary: VolumeSummary) -> str | None:
    """Return the preset that matches the settings that the current mode uses, if any."""
    for name in _presets():
        transfer, level = fit_preset(name, summary)
        if transfer == appearance.transfer and (level == appearance.level or appearance.mode != "isosurface"):
            return name
    return None
