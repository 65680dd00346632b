"""The user's changes to a list of peaks."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple, Self

from echolume.errors import InputError

MAX_EDITS = 1000
REACH = 0.5  # FWHM. Deleting and merging apply to peaks this near.
PINNED = 0.15  # FWHM. Adding a peak this near another keeps that one, and adds none.


class Edit(NamedTuple):
    """One change. Adding and deleting have one channel, and merging has two or more."""

    action: Literal["add", "delete", "merge"]
    channels: tuple[float, ...]


@dataclass(frozen=True)
class PeakEdits:
    """Changes to the peaks that `unfold` finds, made in order. Each method returns a new value.

    Positions are in channels of the whole spectrum. To delete or merge, give the peaks' own positions.

    Examples
    --------
    >>> edits = PeakEdits().add(120).delete(301.5).merge([410.2, 418.9])
    >>> [step.action for step in edits.steps]
    ['add', 'delete', 'merge']
    """

    steps: tuple[Edit, ...] = ()

    def __post_init__(self) -> None:
        try:
            steps = tuple(Edit(action, tuple(map(float, channels))) for action, channels in self.steps)
        except (TypeError, ValueError, OverflowError):
            raise InputError("an edit must be an action and its channels, which are numbers") from None
        if len(steps) > MAX_EDITS:
            raise InputError(f"there can be at most {MAX_EDITS:,} edits, not {len(steps):,}")
        for action, channels in steps:
            if action not in ("add", "delete", "merge"):
                raise InputError(f"an edit's action must be add, delete or merge, not {action!r}")
            if action == "merge" and len(channels) < 2:
                raise InputError("merging needs two or more peaks")
            if action != "merge" and len(channels) != 1:
                raise InputError(f"to {action} a peak, give one channel")
            if not all(map(math.isfinite, channels)):
                raise InputError("an edit's channels must be finite")
        vars(self)["steps"] = steps

    def __bool__(self) -> bool:
        return bool(self.steps)

    def shifted(self, by: float) -> Self:
        """Return the same edits with a number added to every channel."""
        steps = (Edit(action, tuple(channel + by for channel in channels)) for action, channels in self.steps)
        return type(self)(tuple(steps))

    def add(self, channel: float) -> Self:
        """Add a peak near a channel. It stays in the list however weak it is."""
        return type(self)((*self.steps, Edit("add", (channel,))))

    def delete(self, channel: float) -> Self:
        """Delete the peak nearest to a channel, if it is within half a FWHM."""
        return type(self)((*self.steps, Edit("delete", (channel,))))

    def merge(self, channels: Iterable[float]) -> Self:
        """Make one peak of those from the lowest of these channels to the highest."""
        return type(self)((*self.steps, Edit("merge", tuple(channels))))
