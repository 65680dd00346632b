"""From settings and a survey to the numbers that the kernels take. Pairs are (y, x)."""

import math
from typing import Any

import numpy as np

from echolume.network import SIZE_MULTIPLE
from echolume.speckle.settings import WIDEST_WINDOW, SpeckleSettings
from echolume.speckle.weights import load_network
from echolume.tissue.analysis import TissueAnalysis
from echolume.tissue.grain import REFERENCE, Grain
from echolume.tissue.marks import PixelMask
from echolume.tissue.scan_region import OUTSIDE

# With a conductance per axis, the share of the other axis's gradient that still counts.
_CROSS_WEIGHT = 0.15
_MOTION_LIMIT = 2.0  # In units of the speckle's contrast.
_SMALLEST_STEP = 1e-12
# The guide to the nulls has a higher threshold, so that only plain edges hold it up.
_GUIDE_ITERATIONS, _GUIDE_THRESHOLDS = 3, 4
_CELL = 32  # The mean lift is gathered over this many pixels a side, at the reference grain.


def window_weights(width: float, smoothing: str) -> np.ndarray:
    """The taps of an average along one axis, summing to one. The width need not be whole."""
    width = min(max(width, 1), WIDEST_WINDOW)
    radius = math.ceil((width - 1) / 2)
    offsets = np.abs(np.arange(-radius, radius + 1))
    weights = np.clip((width + 1) / 2 - offsets, 0, 1)
    if smoothing == "gaussian":
        weights *= np.exp(-0.5 * (offsets / (width / 4)) ** 2)
    return weights / weights.sum()


def _grain(settings: SpeckleSettings, analysis: TissueAnalysis | None) -> Grain:
    return analysis.grain if analysis and settings.scale == "speckle" else REFERENCE


def _blend(settings: SpeckleSettings) -> float:
    return float(settings.blend**settings.strength)


def diffusion_plan(settings: SpeckleSettings, analysis: TissueAnalysis | None) -> dict[str, Any] | None:
    if settings.method != "gradient":
        return None
    grain = _grain(settings, analysis)
    zooms = np.divide(grain.width, REFERENCE.width)
    gains = zooms * REFERENCE.contrast / grain.contrast
    return {
        "iterations": settings.iterations,
        "steps": tuple(np.maximum(settings.step * (settings.strength * zooms) ** 2, _SMALLEST_STEP)),
        "weights": tuple(window_weights(settings.window * zoom, settings.smoothing) for zoom in zooms),
        "gains": tuple(gains),
        "guide_iterations": _GUIDE_ITERATIONS if settings.fill else 0,
        "guide_gains": tuple(gains / _GUIDE_THRESHOLDS),
        "diffusivity": settings.diffusivity,
        "threshold": settings.threshold,
        "cross_weight": _CROSS_WEIGHT if settings.conductance == "per-axis" else 1.0,
    }


def steering_plan(
    settings: SpeckleSettings, analysis: TissueAnalysis | None, shape: tuple[int, ...]
) -> dict[str, Any] | None:
    """Only the `box` around the scan region is worked on. `gain` multiplies every link."""
    if settings.weights is None:
        return None
    box = [slice(0, side) for side in shape[:2]]
    if analysis and settings.mask != "off":
        inside = analysis.region.margin != OUTSIDE
        box = [_span(inside.any(axis)) for axis in (1, 0)]
    return {"network": load_network(settings.weights), "box": tuple(box), "gain": settings.strength**2}


def _span(inside: np.ndarray) -> slice:
    """Its ends lie on the network's grid, so that the result hardly depends on the region's extent."""
    cells = np.flatnonzero(inside) // SIZE_MULTIPLE
    first, last = (int(cells[0]), int(cells[-1])) if len(cells) else (0, 0)
    return slice(first * SIZE_MULTIPLE, min((last + 1) * SIZE_MULTIPLE, len(inside)))


def sharpening_plan(settings: SpeckleSettings, analysis: TissueAnalysis | None) -> dict[str, Any] | None:
    """Described in `echolume.cpu.sharpening`."""
    if not settings.sharpen:
        return None
    reach = tuple(max(1, round(width)) for width in _grain(settings, analysis).width)
    return {"amount": settings.sharpen * min(settings.strength, 1), "reach": reach}


def pixel_levels(
    settings: SpeckleSettings, pixel: np.dtype, value_range: tuple[float, float]
) -> tuple[float, ...]:
    """Described in `echolume.cpu.pixels`."""
    black, white = lowest, highest = value_range
    if pixel.kind != "f":
        limits = np.iinfo(pixel)
        lowest, highest = max(math.ceil(black), limits.min), min(math.floor(white), limits.max)
    scale, blend = 255 / (white - black), _blend(settings)
    # Persistence does the blending itself, since it steadies the blended picture.
    return black, scale, (1 if settings.persistence else 1 - blend) / scale, lowest, highest, blend


def mask_plan(settings: SpeckleSettings, analysis: TissueAnalysis | None) -> dict[str, Any] | None:
    """Described in `echolume.cpu.mask`."""
    if analysis is None or settings.mask == "off":
        return None
    ink = (*analysis.ink.step, *analysis.ink.ridge, analysis.ink.certain_ridge, analysis.ink.gap)
    return {
        "margin": analysis.region.margin,
        "limits": (analysis.region.background, *ink, round(analysis.tint.tolerance)),
        "tint": analysis.tint.curve,
        "find_overlays": not isinstance(settings.mask, PixelMask),
    }


def nulls_plan(
    settings: SpeckleSettings, analysis: TissueAnalysis | None, levels: tuple[float, ...]
) -> dict[str, Any] | None:
    """Described in `echolume.cpu.nulls`."""
    if not (settings.fill and settings.uses("fill")):
        return None
    black, scale, _, lowest, *_ = levels
    zooms = np.divide(_grain(settings, analysis).width, REFERENCE.width)
    cell = tuple(round(_CELL * float(zoom)) for zoom in zooms)
    return {"amount": settings.fill, "lowest": (lowest - black) * scale, "cell": cell}


def persistence_plan(settings: SpeckleSettings, analysis: TissueAnalysis | None) -> dict[str, Any] | None:
    """Described in `echolume.cpu.persistence`."""
    if not settings.persistence:
        return None
    grain = _grain(settings, analysis)
    return {
        "weight": settings.persistence,
        "limit": _MOTION_LIMIT * grain.contrast,
        "reach": tuple(math.ceil(width) for width in grain.width),
    }
