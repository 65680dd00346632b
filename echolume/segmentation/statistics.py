"""The size of a segment, the statistics of its voxels, and a table of them."""

import math
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from echolume.array_types import Array
from echolume.backends import on_host
from echolume.errors import InputError
from echolume.formats.file_errors import check_is_path
from echolume.formats.segmentation import Segment, Segmentation, check_segmentation
from echolume.formats.staging import check_target
from echolume.formats.tables.spreadsheet import write_rows
from echolume.formats.volume import Box, Progress, Volume, VolumeHeader
from echolume.segmentation.surface import mask_surface

_CHUNK = 1 << 20
_COLUMNS = (
    *("file", "segment", "label", "voxels", "volume_ml", "surface_area", "longest_diameter", "length_unit"),
    *("mean", "sd", "median", "min", "max", "missing_voxels", "centroid_r", "centroid_a", "centroid_s"),
    "smoothing_time",
)


@dataclass(frozen=True, kw_only=True)
class SegmentStatistics:
    """The figures of one segment. NaN stands for one that does not exist.

    Attributes
    ----------
    millilitres : the volume of the voxels. NaN if the volume is not calibrated.
    unit : of the lengths, "mm" or else "voxel".
    area, diameter : of the smooth surface, and the longest distance between two of its points.
    centroid : in RAS.
    mean, sd, median, minimum, maximum : of the values that are finite. `sd` divides by n - 1.
    missing : how many values are NaN or infinite.
    """

    segment: Segment
    unit: str
    voxels: int = 0
    millilitres: float = math.nan
    area: float = math.nan
    diameter: float = math.nan
    centroid: tuple[float, float, float] = (math.nan, math.nan, math.nan)
    mean: float = math.nan
    sd: float = math.nan
    median: float = math.nan
    minimum: float = math.nan
    maximum: float = math.nan
    missing: int = 0


def segment_statistics(
    segmentation: Segmentation,
    volume: Volume | Array,
    labels: Iterable[int] | None = None,
    *,
    surface: bool = True,
    progress: Progress | None = None,
) -> tuple[SegmentStatistics, ...]:
    """Measure segments, and the values of a volume inside them.

    Parameters
    ----------
    volume : Volume or array
        The values, on the segments' grid.
    labels : several int, optional
        Which segments; all by default.
    surface : bool
        False leaves out the area and the diameter, which take most of the time.
    progress : callable, optional
        Called with (steps done, steps). What it raises stops the work.
    """
    check_segmentation(segmentation)
    values = volume.data if isinstance(volume, Volume) else volume
    if getattr(values, "shape", None) != segmentation.labels.shape:
        raise InputError(f"the values must have the segments' shape, {segmentation.labels.shape}")
    segments = segmentation.segments if labels is None else [*map(segmentation.segment, labels)]
    header = segmentation.header
    unit = "mm" if header.calibrated else "voxel"
    boxes = segmentation.boxes()
    table: list[SegmentStatistics] = []

    def report(done: int, total: int) -> None:
        if progress:
            progress(100 * len(table) + 100 * done // total, 100 * len(segments))

    for segment in segments:
        report(0, 1)
        one = SegmentStatistics(
            segment=segment, unit=unit, millilitres=0.0 if header.calibrated else math.nan
        )
        if box := boxes.get(segment.label):
            mask = segmentation.labels[box] == segment.label
            one = _with_values(_with_size(one, mask, box, header), on_host(values[box])[mask])
            if surface:
                mesh = mask_surface(mask, box, header.affine, report)
                one = replace(one, area=mesh.area, diameter=_longest_distance(mesh.vertices))
        table.append(one)
    return tuple(table)


def _with_size(one: SegmentStatistics, mask: np.ndarray, box: Box, header: VolumeHeader) -> SegmentStatistics:
    counts = [mask.sum(axis=others) for others in ((1, 2), (0, 2), (0, 1))]
    voxels = int(counts[0].sum())
    k, j, i = (
        np.arange(span.start, span.stop) @ count / voxels for span, count in zip(box, counts, strict=True)
    )
    return replace(
        one,
        voxels=voxels,
        millilitres=voxels * header.voxel_millilitres if header.calibrated else math.nan,
        centroid=tuple((header.affine[:3] @ (i, j, k, 1)).tolist()),
    )


def _with_values(one: SegmentStatistics, values: np.ndarray) -> SegmentStatistics:
    """`values` is reordered."""
    known = values[np.isfinite(values)] if values.dtype.kind == "f" else values
    count = known.size
    if not count:
        return replace(one, missing=values.size)
    mean = float(known.mean(dtype=float))
    chunks = (known[first : first + _CHUNK].astype(float) for first in range(0, count, _CHUNK))
    squares = sum(float(np.square(chunk - mean).sum()) for chunk in chunks)
    middle = [(count - 1) // 2, count // 2]
    known.partition(middle)
    return replace(
        one,
        mean=mean,
        sd=math.sqrt(squares / (count - 1)) if count > 1 else math.nan,
        median=float(known[middle].mean(dtype=float)),
        minimum=float(known.min()),
        maximum=float(known.max()),
        missing=values.size - count,
    )


def _longest_distance(points: np.ndarray) -> float:
    """Search the hull's corners without trying every pair, of which a large ball has billions.

    |p - q|² = 2|p|² + 2|q|² - |p + q|². So the q furthest from p is the one nearest to -p, once a fourth
    coordinate has made up for the differences in |q|².
    """
    from scipy.spatial import ConvexHull, KDTree

    points = points - points.mean(axis=0)
    corners = points[ConvexHull(points / np.ptp(points, axis=0)).vertices]
    squares = np.square(corners).sum(axis=1)
    tree = KDTree(np.column_stack([corners, np.sqrt(2 * (squares.max() - squares))]))
    _, furthest = tree.query(np.pad(-corners, ((0, 0), (0, 1))))
    return float(np.linalg.norm(corners - corners[furthest], axis=1).max())


def write_statistics(
    path: str | os.PathLike[str],
    statistics: Sequence[SegmentStatistics],
    header: VolumeHeader,
    *,
    smoothing_time: float = 0.0,
) -> None:
    """Save a CSV table with a row for each segment. `header` is that of the volume that was measured.

    `smoothing_time` records how far its values had been smoothed.
    """
    check_is_path(path)
    check_target(Path(path), (".csv",), (header.path, *header.files))
    rows = []
    for one in statistics:
        size = (one.voxels, one.millilitres, one.area, one.diameter, one.unit)
        spread = (one.mean, one.sd, one.median, one.minimum, one.maximum, one.missing)
        cells = (
            header.name,
            one.segment.name,
            one.segment.label,
            *size,
            *spread,
            *one.centroid,
            smoothing_time,
        )
        rows.append(dict(zip(_COLUMNS, cells, strict=True)))
    write_rows(Path(path), _COLUMNS, rows)
