"""Sorting DICOM frames into volumes, and the regular grid that each lies on or is resampled to."""

import collections
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace

import numpy as np

from echolume.formats.dicom.elements import TISSUE
from echolume.formats.parsers.metadata import LPS_TO_RAS, TIME_NOTICE, spacing_assumed
from echolume.formats.volumes.dicom_planes import Plane

_SAME_PLACE = 0.02  # Of a pixel's height.
_SAME_DIRECTION = 2e-3
_MOST_INTERLEAVED = 64  # Stacks. A rotating projection has a direction for every frame.
_FACINGS = ("sagittal", "coronal", "axial")  # By the axis that the normal is nearest to.
_TRAITS = ("echo", "image type", "b-value", "time point", "time", "phase", "acquisition")
_ROUNDING = 0.051  # Some scanners write positions with one decimal.
_MOST_GROWTH = 8


@dataclass(frozen=True)
class Series:
    """The planes of one volume. If `placed`, they are in order along their normal, one at each place."""

    planes: list[Plane]
    placed: bool
    words: tuple[str, ...] = ()
    repeats: int = 0

    @property
    def is_localiser(self) -> bool:
        return "LOCALIZER" in self.planes[0].image_type

    @property
    def label(self) -> str:
        """A label of numbers and codes alone, because a description may hold a name."""
        first = self.planes[0]
        facing = _FACINGS[int(np.abs(first.normal).argmax())] if first.oriented else ""
        size = f"{first.shape[1]} × {first.shape[0]} × {len(self.planes)}"
        details = ", ".join(filter(None, (first.modality, facing, size, first.data_type, *self.words)))
        return f"Series {first.series_number}: {details}" if first.series_number else details


def group_into_series(planes: Iterable[Plane]) -> list[Series]:
    """Return every volume. The series with the most slices comes first; its own volumes stay in order."""
    ordered = sorted(planes, key=lambda plane: (plane.instance_number, plane.traits.get("time", ())))
    groups = [_volumes_of(group) for group in _parallel_groups(ordered)]
    return [series for volumes in sorted(groups, key=_rank) for series in volumes]


def _rank(volumes: list[Series]) -> tuple[bool, int, int]:
    first = volumes[0].planes[0]
    return first.data_type not in ("", TISSUE), -max(len(one.planes) for one in volumes), first.series_number


def _parallel_groups(planes: list[Plane]) -> list[list[Plane]]:
    groups: dict[Hashable, list[list[Plane]]] = collections.defaultdict(list)
    for plane in planes:
        alone = plane.path if plane.position is None and plane.frames > 1 else None
        kind = (plane.shape, plane.colour, plane.position is None, "LOCALIZER" in plane.image_type)
        alike = groups[plane.study, plane.series, alone, kind]
        recent = reversed(alike[-_MOST_INTERLEAVED:])
        if group := next((group for group in recent if _share_a_grid(group[0], plane)), None):
            group.append(plane)
        else:
            alike.append([plane])
    return [group for alike in groups.values() for group in alike]


def _share_a_grid(one: Plane, other: Plane) -> bool:
    scales = zip(one.spacing or (1, 1), other.spacing or (1, 1), strict=True)
    turns = (abs(a - b) for a, b in zip(one.directions, other.directions, strict=True))
    return all(abs(a / b - 1) < 1e-3 for a, b in scales) and max(turns) < _SAME_DIRECTION


def _volumes_of(planes: list[Plane]) -> list[Series]:
    types = sorted({plane.data_type for plane in planes}, key=lambda name: (name != TISSUE, name))
    if len(types) > 1:
        parts = ([plane for plane in planes if plane.data_type == name] for name in types)
        return [volume for part in parts for volume in _volumes_of(part)]
    # Anonymisers may give every file one UID, so a copy has to match in the rest too.
    keys = ((one.instance, one.instance_number, one.frame, one.position, str(one.traits)) for one in planes)
    distinct = list(dict(zip(keys, planes, strict=True)).values())
    whole = Series(distinct, placed=False, repeats=len(planes) - len(distinct))
    if planes[0].position is None or len(_by_place(distinct)) == 1 < len(distinct):
        return [whole]
    return _split(whole, _TRAITS)


def _by_place(planes: list[Plane]) -> list[list[Plane]]:
    """Return the planes at each place along the normal, still in the order of their instance numbers."""
    heights = np.array([plane.position for plane in planes]) @ planes[0].normal
    order = np.argsort(heights, kind="stable")
    apart = np.diff(heights[order]) > _SAME_PLACE * (planes[0].spacing or (1,))[0]
    return [[planes[n] for n in sorted(place)] for place in np.split(order, np.flatnonzero(apart) + 1)]


def _split(series: Series, traits: tuple[str, ...]) -> list[Series]:
    """Where positions repeat, split the planes by the first trait that explains it, or else by order."""
    places = _by_place(series.planes)
    most = max(map(len, places))
    for n, trait in enumerate(traits if most > 1 else ()):
        parts = collections.defaultdict(list)
        for plane in series.planes:
            parts[plane.traits.get(trait, ())].append(plane)
        if 1 < len(parts) <= most:
            named = (
                replace(series, planes=parts[value], words=(*series.words, f"{trait} {number}"))
                for number, value in enumerate(sorted(parts), 1)
            )
            return [volume for part in named for volume in _split(part, traits[n + 1 :])]
    rounds = [[place[n] for place in places if n < len(place)] for n in range(most)]
    full = [planes for planes in rounds if 2 * len(planes) > len(places)]
    repeats = series.repeats + sum(map(len, rounds[len(full) :]))
    if len(full) == 1:
        return [Series(full[0], True, series.words, repeats)]
    return [Series(planes, True, (*series.words, f"repeat {n}"), repeats) for n, planes in enumerate(full, 1)]


@dataclass(frozen=True)
class Grid:
    """A regular grid. `sources` gives each plane as a slice's number, with a fraction between two."""

    affine: np.ndarray
    sources: np.ndarray
    notices: list[str]

    @property
    def blends(self) -> bool:
        return bool((self.sources % 1).any())


def grid_for(series: Series) -> Grid:
    planes = series.planes
    first = planes[0]
    down, across = first.spacing or (first.aspect, 1.0)
    affine = np.eye(4)
    affine[:3, 0] = np.multiply(first.directions[:3], across)
    affine[:3, 1] = np.multiply(first.directions[3:], down)
    affine[:3, 3] = first.position or 0
    sources = np.arange(len(planes), dtype=float)
    notices: list[str] = []
    if series.placed and len(planes) > 1:
        offsets = np.array([plane.position for plane in planes]) - affine[:3, 3]
        heights = offsets @ first.normal
        sources, notices = _even_positions(heights)
        # Not the normal: with a tilted gantry, the slices advance askew.
        affine[:3, 2] = offsets[-1] / (len(sources) - 1)
        drift = np.linalg.norm(offsets - np.outer(heights / heights[-1], offsets[-1]), axis=1).max()
        if drift > max(min(down, across) / 2, 2 * _ROUNDING):
            notices.append(
                f"The slices do not line up: one lies {drift:.2g} mm to the side of where it is shown."
            )
    else:
        timed = first.timed or (first.position is not None and len(planes) > 1)
        step = first.thickness if first.spacing and first.thickness and not timed else across
        affine[:3, 2] = first.normal * step
        if timed:
            notices.append(TIME_NOTICE)
        elif len(planes) > 1:
            notices.append("The slices have no positions, so they are in the order of their numbers.")
            if first.spacing and not first.thickness:
                notices.append(spacing_assumed(across))
    return Grid(LPS_TO_RAS @ affine + 0.0, sources, notices)


def _even_positions(heights: np.ndarray) -> tuple[np.ndarray, list[str]]:
    count = len(heights)
    gaps = np.diff(heights)
    numbers = np.arange(count, dtype=float)
    mean = gaps.mean()
    if np.abs(heights - numbers * mean).max() <= _tolerance(mean):
        return numbers, []
    # The narrowest usual gap loses no detail. One odd pair of slices must not enlarge the volume.
    narrowest = gaps[gaps >= np.median(gaps) / 5].min()
    gap = gaps[(gaps >= narrowest) & (gaps <= narrowest + 2 * _tolerance(narrowest))].mean()
    wanted = np.linspace(0, heights[-1], min(round(heights[-1] / gap), _MOST_GROWTH * count) + 1)
    sources = np.interp(wanted, heights, numbers)
    nearest = np.rint(sources)
    on_a_slice = np.abs(heights[nearest.astype(int)] - wanted) <= 0.02 * wanted[1]
    notice = (
        f"The {count} slices are unevenly spaced, {gaps.min():.3g} to {gaps.max():.3g} mm apart. "
        f"They were resampled to {len(wanted)}, {wanted[1]:.3g} mm apart."
    )
    return np.where(on_a_slice, nearest, sources), [notice]


def _tolerance(gap: float) -> float:
    return max(0.02 * gap, min(_ROUNDING, 0.1 * gap))
