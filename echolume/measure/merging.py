"""Joining lists of measurements: two windows' edits, or a clip's own and a report's."""

import dataclasses
import itertools
import math
import re
from collections.abc import Collection, Sequence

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
            if each.known_length and any(other.known_length for other in result):
                each = dataclasses.replace(each, known_length=None)
            if each.background and any(other.background for other in result):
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
    result = list(worksheet.measurements)
    unmatched = list(range(len(result)))
    own_names = {each.name for each in result}
    taken = own_names | {each.name for each in reported}
    roles = []
    for new in reported:
        index = next((index for index in unmatched if _coincide(result[index], new)), len(result))
        if index < len(result):
            unmatched.remove(index)
        else:
            name = free_name(new.name, taken) if new.name in own_names else new.name
            taken.add(name)
            result.append(dataclasses.replace(new, name=name, background=False, known_length=None))
        if new.background or new.known_length:
            roles.append((index, new))
    worksheet = worksheet.changed(measurements=result)
    for index, new in roles:
        own = worksheet.measurements[index]
        background = own.background or new.background
        own = dataclasses.replace(
            own, background=background, known_length=new.known_length or own.known_length
        )
        worksheet = worksheet.with_measurement(index, own)
    return worksheet


def _coincide(one: Measurement, other: Measurement) -> bool:
    """Return whether they are one drawing. Either may have been renamed."""
    first, second = one.shape.points, other.shape.points
    return (
        (one.shape.kind, one.frame, len(first)) == (other.shape.kind, other.frame, len(second))
        and all(math.dist(*pair) <= _ROUNDING for pair in zip(first, second, strict=True))
        and one.text.split() == other.text.split()
    )
