"""Choosing a picture's pixels, and finding where each lies among the lines."""

import math

import numpy as np

from echolume.errors import InputError
from echolume.formats import Region
from echolume.formats.frame_limits import MAX_SIDE
from echolume.formats.lines.geometry import Grid, Scan

_USUAL_SHAPE = (512, 768)  # An automatic picture fits in this.
_ROWS_AT_ONCE = 256
_TISSUE = 1  # A Region Data Type.
_SLACK = 1e-6


def choose_grid(scan: Scan, pixel_size: float | None) -> Grid:
    """Return PLUS's grid if there is one, or else one that just holds the scan and has a row on the skin."""
    if scan.grid and pixel_size is None:
        return scan.grid
    top, bottom, left, right = _edges_of(scan.grid) if scan.grid else _extent(scan)
    size = pixel_size or _usual_pixel_size(scan, bottom - top, right - left)
    first_row = math.ceil(top / size - _SLACK)
    rows = max(math.floor(bottom / size + _SLACK) - first_row + 1, 1)
    columns = max(round((right - left) / size), 1)
    if max(rows, columns) > MAX_SIDE:
        raise InputError(
            f"pixels of {size:g} mm would make a picture of {columns} × {rows}, "
            f"past the limit of {MAX_SIDE} × {MAX_SIDE}"
        )
    return Grid((rows, columns), (size, size), (first_row * size, (left + right - (columns - 1) * size) / 2))


def places_of(grid: Grid, scan: Scan) -> np.ndarray:
    """Return each pixel's line and sample, as float32 (rows, columns, 2). Both are -1 outside the scan."""
    places = np.empty((*grid.shape, 2), np.float32)
    depths, x = (grid.origin[axis] + grid.spacing[axis] * np.arange(grid.shape[axis]) for axis in (0, 1))
    middle_line = (scan.lines - 1) / 2
    middle = scan.first_line + middle_line * scan.line_step
    # A fan ends at its outer lines, as in PLUS. A linear scan is as wide as all its elements.
    reach = middle_line + (_SLACK if scan.is_fan else 0.5)
    for first in range(0, len(places), _ROWS_AT_ONCE):
        some = places[first : first + _ROWS_AT_ONCE]
        along = depths[first : first + _ROWS_AT_ONCE, None]
        across = x - middle
        if scan.is_fan:
            across = (np.arctan2(x, along + scan.radius) - middle + np.pi) % (2 * np.pi) - np.pi
            along = np.hypot(x, along + scan.radius) - scan.radius
        from_middle = across / scan.line_step
        sample = (along - scan.start) / scan.sample_step
        some[..., 0] = np.clip(from_middle + middle_line, 0, scan.lines - 1)
        some[..., 1] = np.clip(sample, 0, scan.samples - 1)
        some[
            (np.abs(from_middle) > reach) | (np.abs(sample - (scan.samples - 1) / 2) > scan.samples / 2)
        ] = -1
    return places


def line_spacing(scan: Scan, depths: np.ndarray) -> np.ndarray:
    """Return the millimetres from line to line, at these distances along the lines."""
    if scan.is_fan:
        return np.maximum(scan.radius + depths, _SLACK) * scan.line_step
    return np.full(len(depths), scan.line_step)


def region_of(grid: Grid) -> Region:
    """Return the DICOM region of the whole picture. Its reference pixel is the middle of the probe's face."""
    row, column = (round(-origin / step) for origin, step in zip(grid.origin, grid.spacing, strict=True))
    return Region(
        box=(0, 0, grid.shape[1] - 1, grid.shape[0] - 1),
        layout="2d",
        data_type=_TISSUE,
        units=("cm", "cm"),
        deltas=(grid.spacing[0] / 10, grid.spacing[1] / 10),
        fits=True,
        reference_pixel=(row, column),
        reference_values=(
            round(grid.origin[0] + row * grid.spacing[0], 9) / 10,
            round(grid.origin[1] + column * grid.spacing[1], 9) / 10,
        ),
    )


def pixels_to_millimetres(grid: Grid) -> np.ndarray:
    """Return the 4 × 4 matrix from (column, row, 0, 1) to (x, z, 0, 1)."""
    matrix = np.diag([grid.spacing[1], grid.spacing[0], 1.0, 1.0])
    matrix[:2, 3] = grid.origin[::-1]
    return matrix


def _edges_of(grid: Grid) -> tuple[float, float, float, float]:
    top, left = (origin - step / 2 for origin, step in zip(grid.origin, grid.spacing, strict=True))
    return top, top + grid.shape[0] * grid.spacing[0], left, left + grid.shape[1] * grid.spacing[1]


def _extent(scan: Scan) -> tuple[float, float, float, float]:
    """Return the scan's top, bottom, left and right. What was recorded before the pulse is left out."""
    near = max(scan.start, 0)
    far = scan.start + (scan.samples - 1) * scan.sample_step
    if far < near:
        raise InputError("its lines end before they reach the probe's face")
    last_line = scan.first_line + (scan.lines - 1) * scan.line_step
    if not scan.is_fan:
        return near, far, scan.first_line - scan.line_step / 2, last_line + scan.line_step / 2
    quarters = np.arange(-4, 5) * np.pi / 2
    angles = np.clip([scan.first_line, last_line, *quarters], scan.first_line, last_line)
    radii = scan.radius + np.array([[near], [far]])
    z = radii * np.cos(angles) - scan.radius
    x = radii * np.sin(angles)
    return float(z.min()), float(z.max()), float(x.min()), float(x.max())


def _usual_pixel_size(scan: Scan, height: float, width: float) -> float:
    """Return a size of two digits. It is no finer than both the samples and the lines."""
    finest = min(scan.sample_step, line_spacing(scan, np.array([height / 2]))[0])
    size = max(height / _USUAL_SHAPE[0], width / _USUAL_SHAPE[1], finest)
    unit = 10.0 ** (math.floor(math.log10(size)) - 1)
    return float(f"{math.ceil(size / unit - _SLACK) * unit:.2g}")
