"""Sorting DICOM frames into the volumes that they make."""

import collections
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from echolume.formats.dicom.elements import TISSUE
from echolume.formats.volumes.dicom_planes import Plane

_SAME_PLACE = 0.02  # Of a pixel's height.
_SAME_DIRECTION = 2e-3
_MOST_INTERLEAVED = 64  # Stacks. A rotating projection has a direction for every frame.
_TRAITS = ("echo", "image type", "b-value", "time point", "time", "phase", "acquisition")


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
        """Made of numbers and codes alone, because a description may hold a name."""
        first = self.planes[0]
        facing = ("sagittal", "coronal", "axial")[int(np.abs(first.normal).argmax())] * first.oriented
        size = f"{first.shape[1]} × {first.shape[0]} × {len(self.planes)}"
        details = ", ".join(filter(None, (first.modality, facing, size, first.data_type, *self.words)))
        return f"Series {first.series_number}: {details}" if first.series_number else details


def series_among(planes: Iterable[Plane]) -> list[Series]:
    """Every volume. The series with the most slices comes first, and a series' own volumes stay in order."""
    ordered = sorted(planes, key=lambda plane: (plane.instance_number, plane.traits.get("time", ())))
    groups = [_volumes_of(group) for group in _parallel_groups(ordered)]
    return [series for volumes in sorted(groups, key=_rank) for series in volumes]


def _rank(volumes: list[Series]) -> tuple[bool, int, int]:
    first = volumes[0].planes[0]
    return first.data_type not in ("", TISSUE), -max(len(one.planes) for one in volumes), first.series_number


def _parallel_groups(planes: list[Plane]) -> list[list[Plane]]:
    groups: dict[Any, list[list[Plane]]] = collections.defaultdict(list)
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
    turns = zip(one.directions, other.directions, strict=True)
    return all(abs(a / b - 1) < 1e-3 for a, b in scales) and all(
        abs(a - b) < _SAME_DIRECTION for a, b in turns
    )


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
    """The planes at each place along the normal, still in the order of their instance numbers."""
    heights = np.array([plane.position for plane in planes]) @ planes[0].normal
    order = np.argsort(heights, kind="stable")
    apart = np.diff(heights[order]) > _SAME_PLACE * (planes[0].spacing or (1,))[0]
    return [[planes[n] for n in sorted(place)] for place in np.split(order, np.flatnonzero(apart) + 1)]


def _split(series: Series, traits: tuple[str, ...]) -> list[Series]:
    """Where places repeat, part the planes by the first trait that explains it, or else by their order."""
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
    return [
        Series(planes, True, (*series.words, *[f"repeat {n}"] * (len(full) > 1)), repeats)
        for n, planes in enumerate(full, 1)
    ]
