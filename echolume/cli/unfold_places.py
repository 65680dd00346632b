"""Places in a spectrum as `echolume unfold` takes them, and the edits and regions at those places."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

from echolume.errors import InputError
from echolume.spectrum.analysis import Analysis, CalibratedPeak, Request
from echolume.spectrum.regions import RegionSum, sum_request_region

_NUMBER = r"(\d+(?:\.\d*)?|\d+,\d\d?|\d+,\d{4,}|0,\d+) ?(kev|mev|ch)?"
_ONE = re.compile(_NUMBER)
_RANGE = re.compile(rf"{_NUMBER} ?(?:[-–:]|\.\.|to) ?{_NUMBER}")


class Place(NamedTuple):
    """A place or a range as it was typed. Its `values` are in `unit`, which is "keV", "channel" or ""."""

    flag: str
    values: tuple[float, ...]
    unit: str

    @classmethod
    def parse(cls, flag: str, text: str, *, is_range: bool = False) -> Self:
        found = (_RANGE if is_range else _ONE).fullmatch(text.strip().lower())
        units = {unit for unit in found.groups()[1::2] if unit} if found else set()
        if not found or len(units) > 1:
            examples = "620-700keV or 310-350ch" if is_range else "662keV or 331ch"
            raise InputError(f"{flag} {text!r} is not written as {examples}")
        scale = 1000 if "mev" in units else 1
        values = tuple(float(number.replace(",", ".")) * scale for number in found.groups()[::2])
        if values[0] > values[-1]:
            raise InputError(f"{flag} {text!r} must start with its lower end")
        return cls(f"{flag} {text}", values, "" if not units else "channel" if "ch" in units else "keV")

    def checked_unit(self, request: Request) -> str:
        if request.axis and not self.unit:
            raise InputError(f"{self.flag} may be in keV or in channels; end it with keV or ch")
        if self.unit == "keV" and not request.axis:
            raise InputError(f"it has no energy calibration, so give {self.flag} in channels, ending in ch")
        return self.unit or "channel"

    def channels(self, request: Request) -> list[float]:
        axis = request.axis if self.checked_unit(request) == "keV" else None
        low, high = axis.edges[[0, -1]] if axis else (0, len(request.spectrum.counts) - 1)
        if self.values[-1] < low or self.values[0] > high:
            raise InputError(f"{self.flag} is outside the spectrum, which spans {low:.0f} to {high:.0f}")
        return [float(axis.channel(value)) if axis else value for value in self.values]

    def peak(self, analysis: Analysis) -> CalibratedPeak:
        (channel,) = self.channels(analysis.request)
        near = [peak for peak in analysis.peaks if abs(peak.position - channel) <= max(peak.fwhm / 2, 1)]
        if not near:
            raise InputError(f"there is no peak for {self.flag}")
        return min(near, key=lambda peak: abs(peak.position - channel))


@dataclass(frozen=True, kw_only=True)
class Places:
    """The places of the flags that edit peaks and sum regions."""

    added: Sequence[Place]
    deleted: Sequence[Place]
    merged: Sequence[Place]
    named: Sequence[tuple[Place, str]]
    regions: Sequence[Place]

    @classmethod
    def parse(
        cls, add: list[str], delete: list[str], merge: list[str], name: list[str], region: list[str]
    ) -> Self:
        names = [text.partition("=") for text in name]
        if not all(text.strip() for _, _, text in names):
            raise InputError("--name-peak needs a place and a name, as in 662keV=Cs-137")
        return cls(
            added=[Place.parse("--add-peak", text) for text in add],
            deleted=[Place.parse("--delete-peak", text) for text in delete],
            merged=[Place.parse("--merge-peaks", text, is_range=True) for text in merge],
            named=[(Place.parse("--name-peak", place), text) for place, _, text in names],
            regions=[Place.parse("--region", text, is_range=True) for text in region],
        )

    def edit(self, analysis: Analysis, analyse_again: Callable[[Request, Analysis], Analysis]) -> Analysis:
        """Delete, merge, add and name peaks, in that order. Each sees the peaks that the last one left."""

        def with_edits(edits: object) -> Analysis:
            return analyse_again(analysis.request.changed(edits=edits), analysis)

        for place in self.deleted:
            analysis = with_edits(analysis.request.edits.delete(place.peak(analysis).position))
        for place in self.merged:
            low, high = place.channels(analysis.request)
            positions = [peak.position for peak in analysis.peaks if low <= peak.position <= high]
            if len(positions) < 2:
                raise InputError(f"there are not two peaks for {place.flag}")
            analysis = with_edits(analysis.request.edits.merge(positions))
        for place in self.added:
            (channel,) = place.channels(analysis.request)
            first, last = analysis.unfolding.channels
            if not first <= channel <= last:
                raise InputError(f"{place.flag} is outside the channels that are unfolded, {first} to {last}")
            analysis = with_edits(analysis.request.edits.add(channel))
        request = analysis.request
        for place, text in self.named:
            request = request.named(place.peak(analysis), text)
        return analyse_again(request, analysis) if self.named else analysis

    def sums(self, analysis: Analysis, side: int | None) -> Iterator[RegionSum]:
        request = analysis.request
        for place in self.regions:
            low, high = place.values
            yield sum_request_region(
                request, low, high, unit=place.checked_unit(request), side=side, analysis=analysis
            )
