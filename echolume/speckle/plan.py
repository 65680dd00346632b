"""From settings and a tissue analysis to the `FilterPlan` that the kernels take. Pairs are (y, x)."""

import math

import numpy as np

from echolume.array_types import BoolArray, FloatArray
from echolume.contract.speckle import (
    DiffusionPlan,
    FilterPlan,
    MaskLimits,
    MaskPlan,
    NullsPlan,
    PersistencePlan,
    PixelLevels,
    SharpeningPlan,
    SteeringPlan,
)
from echolume.network import SIZE_MULTIPLE
from echolume.speckle.settings import WIDEST_WINDOW, SpeckleSettings, load_network
from echolume.tissue.analysis import TissueAnalysis
from echolume.tissue.grain import REFERENCE, Grain
from echolume.tissue.scan_region import OUTSIDE
from echolume.tissue.user_masks import PixelMask

# With a conductance per axis, the share of the other axis's gradient that still counts.
_CROSS_WEIGHT = 0.15
_MOTION_LIMIT = 2.0  # In units of the speckle's contrast.
_SMALLEST_STEP = 1e-12
# The guide to the nulls has a higher threshold, so that only strong edges stop its smoothing.
_GUIDE_ITERATIONS, _GUIDE_THRESHOLDS = 3, 4
_CELL = 32  # The mean lift is gathered over this many pixels a side, at the reference grain.


def plan_filter(
    settings: SpeckleSettings,
    analysis: TissueAnalysis | None,
    shape: tuple[int, ...],
    pixel: np.dtype,
    value_range: tuple[float, float],
) -> FilterPlan:
    """Work out every stage's numbers, for frames of this shape and pixel type."""
    grain = analysis.grain if analysis and settings.scale == "speckle" else REFERENCE
    levels = _levels(settings, pixel, value_range)
    mask = _mask(settings, analysis) if analysis and settings.mask != "off" else None
    weights = settings.weights
    return FilterPlan(
        levels=levels,
        mask=mask,
        nulls=_nulls(settings, grain, levels) if settings.fill and settings.uses("fill") else None,
        diffusion=_steering(weights, settings.strength, mask, shape)
        if weights
        else _diffusion(settings, grain),
        sharpening=_sharpening(settings, grain) if settings.sharpen else None,
        persistence=_persistence(settings, grain) if settings.persistence else None,
    )


def window_weights(width: float, smoothing: str) -> FloatArray:
    """Return the taps of an average along one axis, summing to one. The width need not be whole."""
    width = min(max(width, 1), WIDEST_WINDOW)
    radius = math.ceil((width - 1) / 2)
    offsets = np.abs(np.arange(-radius, radius + 1))
    weights = np.minimum((width + 1) / 2 - offsets, 1)
    if smoothing == "gaussian":
        weights *= np.exp(-0.5 * (offsets / (width / 4)) ** 2)
    return weights / weights.sum()


def _levels(settings: SpeckleSettings, pixel: np.dtype, value_range: tuple[float, float]) -> PixelLevels:
    black, white = lowest, highest = value_range
    if pixel.kind != "f":
        limits = np.iinfo(pixel)
        lowest, highest = max(math.ceil(black), limits.min), min(math.floor(white), limits.max)
    scale = 255 / (white - black)
    blend = float(settings.blend**settings.strength)
    # Persistence does the blending itself, since it averages the blended picture.
    gain = (1 if settings.persistence else 1 - blend) / scale
    return PixelLevels(black, scale, gain, lowest, highest, blend)


def _mask(settings: SpeckleSettings, analysis: TissueAnalysis) -> MaskPlan:
    region, ink, tint = analysis.region, analysis.ink, analysis.tint
    limits = MaskLimits(
        region.background, *ink.step, *ink.ridge, ink.certain_ridge, ink.gap, round(tint.tolerance)
    )
    find_overlays = analysis.may_have_overlays and not isinstance(settings.mask, PixelMask)
    return MaskPlan(margin=region.margin, limits=limits, tint=tint.curve, find_overlays=find_overlays)


def _nulls(settings: SpeckleSettings, grain: Grain, levels: PixelLevels) -> NullsPlan:
    rows, columns = (round(_CELL * float(zoom)) for zoom in np.divide(grain.width, REFERENCE.width))
    lowest = (levels.lowest - levels.black) * levels.scale
    return NullsPlan(amount=settings.fill, lowest=lowest, cell=(rows, columns))


def _diffusion(settings: SpeckleSettings, grain: Grain) -> DiffusionPlan:
    zooms = np.divide(grain.width, REFERENCE.width)
    gains = zooms * REFERENCE.contrast / grain.contrast
    return DiffusionPlan(
        iterations=settings.iterations,
        steps=np.maximum(settings.step * (settings.strength * zooms) ** 2, _SMALLEST_STEP),
        weights=tuple(window_weights(settings.window * zoom, settings.smoothing) for zoom in zooms),
        gains=gains,
        guide_iterations=_GUIDE_ITERATIONS if settings.fill else 0,
        guide_gains=gains / _GUIDE_THRESHOLDS,
        diffusivity=settings.diffusivity,
        threshold=settings.threshold,
        cross_weight=_CROSS_WEIGHT if settings.conductance == "per-axis" else 1.0,
    )


def _steering(weights: str, strength: float, mask: MaskPlan | None, shape: tuple[int, ...]) -> SteeringPlan:
    box = slice(0, shape[0]), slice(0, shape[1])
    if mask:
        box = _span(mask.margin.min(axis=1) != OUTSIDE), _span(mask.margin.min(axis=0) != OUTSIDE)
    return SteeringPlan(network=load_network(weights), box=box, gain=strength**2)


def _span(inside: BoolArray) -> slice:
    """Cover the true entries, ending on the network's grid so that the result hardly depends on them."""
    cells = inside.nonzero()[0] // SIZE_MULTIPLE
    first, last = (int(cells[0]), int(cells[-1])) if len(cells) else (0, 0)
    return slice(first * SIZE_MULTIPLE, min((last + 1) * SIZE_MULTIPLE, len(inside)))


def _sharpening(settings: SpeckleSettings, grain: Grain) -> SharpeningPlan:
    down, across = (max(1, round(width)) for width in grain.width)
    return SharpeningPlan(amount=settings.sharpen * min(settings.strength, 1), reach=(down, across))


def _persistence(settings: SpeckleSettings, grain: Grain) -> PersistencePlan:
    down, across = map(math.ceil, grain.width)
    limit = _MOTION_LIMIT * grain.contrast
    return PersistencePlan(weight=settings.persistence, limit=limit, reach=(down, across))
