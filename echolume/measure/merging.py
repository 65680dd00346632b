"""Joining lists of measurements: two windows' edits, or a clip's own and a report's."""

import dataclasses
import itertools
import re
from collections.abc import Collection, Sequence

import numpy as np

from echolume.measure.worksheet import Measurement, Worksheet

Measurements = tuple[Measurement, ...]
_ROUNDING = 1e-3  # A table's points have three decimals.


def merged(
    base: Sequence[Measurement], ours: Sequence[Measurement], theirs: Sequence[Measurement]
) -> Measurements:
    """Return our list with what they have added to `base` or removed from it since.

    If both changed one measurement, both versions stay. Our calibration and background outrank theirs.
    """
    removed = set(base) - set(theirs)
    result = [each for each in ours if each not in removed]
    known = {*base, *ours}
    for each in theirs:
        if each not in known:
            if any(other.known_length for other in result):
                each = dataclasses.replace(each, known_length=None)
            if any(other.background for other in result):
                each = dataclasses.replace(each, background=False)
            result.append(each)
    return tuple(result)


def free_name(name: str, taken: Collection[str]) -> str:
    """Return the name if it is free. Otherwise "D1" becomes "D2", and "Liver" becomes "Liver (2)"."""
    if numbered := re.fullmatch(r"([A-Z]{1,3})\d+", name):
        others = (f"{numbered[1]}{number}" for number in itertools.count(1))
    else:
        others = (f"{name} ({number})" for number in itertools.count(2))
    return next(each for each in itertools.chain([name], others) if each not in taken)


def with_reported(worksheet: Worksheet, reported: Sequence[Measurement]) -> Worksheet:
    """Add those of a report's measurements that the worksheet lacks, under names that are free.

    The report's calibration and background take over, so that its values come back as it states them.
    """
    unmatched = list(range(len(worksheet.measurements)))
    own_names = {each.name for each in worksheet.measurements}
    taken = own_names | {each.name for each in reported}
    for new in reported:
        index = next((index for index in unmatched if _coincide(worksheet.measurements[index], new)), None)
        if index is None:
            index = len(worksheet.measurements)
            if new.name in own_names:
                new = dataclasses.replace(new, name=free_name(new.name, taken))
                taken.add(new.name)
        else:
            unmatched.remove(index)
            own = worksheet.measurements[index]
            known_length = new.known_length or own.known_length
            new = dataclasses.replace(
                own, background=own.background or new.background, known_length=known_length
            )
        worksheet = worksheet.with_measurement(index, new)
    return worksheet


def _coincide(one: Measurement, other: Measurement) -> bool:
    """Return whether they are one drawing. Either may have been renamed."""
    kinds = [
        (each.shape.kind, len(each.shape.points), each.frame, each.text.split()) for each in (one, other)
    ]
    return kinds[0] == kinds[1] and np.allclose(one.shape.points, other.shape.points, rtol=0, atol=_ROUNDING)
