"""The scan that the RfProcessing element of a PLUS configuration describes."""

import math
from collections.abc import Mapping

from echolume.errors import InputError
from echolume.formats.lines.geometry import Geometry, Grid
from echolume.formats.plus.config import PlusConfig, numbers_of

_DEFAULT_BRIGHTNESS_SCALE = 10.0  # PLUS's own.


def plus_geometry(config: PlusConfig, lines: int) -> tuple[Geometry, bool] | None:
    """Return the geometry, and whether its lines run from right to left; None if it describes no scan."""
    element = _only(config, "ScanConversion")
    if element is None:
        return None
    shape = element.get("transducergeometry", "").strip().upper()
    if shape == "LINEAR":
        (depth,) = _required(element, "ImagingDepthMm")
        (width,) = _required(element, "TransducerWidthMm")
        # PLUS puts line number `lines // 2` under the transducer's centre, and not the middle of the lines.
        shift = (lines // 2 - (lines - 1) / 2) * width / lines
        grid = _grid(element, top=0.0, shift_mm=shift, shift_pixels=0.0)
        return Geometry(scan="linear", depth=depth, width=width, grid=grid), False
    if shape != "CURVILINEAR":
        raise InputError(f"its TransducerGeometry must be LINEAR or CURVILINEAR, not {shape[:40]!r}")
    names = ("RadiusStartMm", "RadiusStopMm", "ThetaStartDeg", "ThetaStopDeg")
    near, far, first, last = (_required(element, name)[0] for name in names)
    if far <= near:
        raise InputError("its RadiusStopMm must be more than its RadiusStartMm")
    # Older configurations place the first row by its distance from the centre of the fan.
    corner = min(near * math.cos(math.radians(max(abs(first), abs(last)))), near)
    (top,) = _numbers(element, "OutputImageStartDepthMm", 1) or [corner]
    geometry = Geometry(
        scan="convex" if near else "sector",
        radius=near,
        depth=far - near,
        angle=abs(last - first),
        tilt=(first + last) / 2,
        grid=_grid(element, top=top - near, shift_mm=0.0, shift_pixels=0.5),
    )
    return geometry, last < first


def brightness_scale(config: PlusConfig) -> float | None:
    """Return what PLUS multiplies the envelope's fourth root by; None if it does not process RF."""
    if not config.elements("RfProcessing") and not config.elements("RfToBrightnessConversion"):
        return None
    element = _only(config, "RfToBrightnessConversion") or {}
    (scale,) = _numbers(element, "BrightnessScale", 1) or [_DEFAULT_BRIGHTNESS_SCALE]
    if scale <= 0:
        raise InputError("its BrightnessScale must be more than 0")
    return scale


def _only(config: PlusConfig, name: str) -> dict[str, str] | None:
    elements = config.elements(name)
    if any(element != elements[0] for element in elements):
        raise InputError(
            f"it has {len(elements)} {name} elements that differ; keep only the one for these lines"
        )
    return elements[0] if elements else None


def _grid(element: Mapping[str, str], *, top: float, shift_mm: float, shift_pixels: float) -> Grid | None:
    size = _numbers(element, "OutputImageSizePixel", 2)
    steps = _numbers(element, "OutputImageSpacingMmPerPixel", 2)
    if not size and not steps:
        return None
    columns, rows = _required(element, "OutputImageSizePixel", 2)
    across, down = _required(element, "OutputImageSpacingMmPerPixel", 2)
    if not 1e-4 <= min(across, down) <= max(across, down) <= 100:
        raise InputError("its OutputImageSpacingMmPerPixel must be from 0.0001 to 100")
    column, row = _numbers(element, "TransducerCenterPixel", 2) or (columns / 2, -top / down)
    origin = (-row * down, (shift_pixels - column) * across + shift_mm)
    return Grid((int(rows), int(columns)), (down, across), origin)


def _required(element: Mapping[str, str], name: str, count: int = 1) -> list[float]:
    if numbers := _numbers(element, name, count):
        return numbers
    raise InputError(f"its ScanConversion has no {name}")


def _numbers(element: Mapping[str, str], name: str, count: int) -> list[float]:
    return numbers_of(element, name, count, spare=count - 1)  # A pair may have a third number, for z.
