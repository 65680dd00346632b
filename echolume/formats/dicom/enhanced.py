"""The frames of an enhanced multi-frame file as a clip. They differ in data type, scale, time or place."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from pydicom import Dataset

from echolume.formats.dicom.elements import TISSUE, data_type, decimals, grouped, merged
from echolume.formats.dicom.geometry import agreed


@dataclass(frozen=True)
class Arrangement:
    """`frames` are those of the file that make the clip, in order. The rest is None unless they state it."""

    frames: Sequence[int]
    times: np.ndarray | None = None
    spacings: list[tuple[float, ...]] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)

    @property
    def spacing(self) -> tuple[float, float] | None:
        return agreed(self.spacings)


def slices_notice(volumes: int) -> str:
    whole = "a volume" if volumes == 1 else f"{volumes:,} volumes"
    return (
        f"These frames are the slices of {whole}, and not moments in time. Open it as a volume to see that."
    )


def arrange(header: Dataset, count: int) -> Arrangement:
    groups = header.get("PerFrameFunctionalGroupsSequence") or []
    if len(groups) != count:
        return Arrangement(range(count))
    items = [merged(*grouped(group)) for group in groups]
    types, notices = [data_type(item) for item in items], []
    kept = TISSUE if TISSUE in types else types[0]
    frames = [number for number in range(count) if types[number] == kept]
    if len(frames) < count:
        others = ", ".join(sorted({name or "no stated type" for name in types if name != kept}))
        notices.append(f"Only its frames of {kept or 'no stated type'} are read. Left out: {others}.")

    places = {decimals(items[number], 3, "ImagePositionPatient", "ImagePositionVolume") for number in frames}
    offsets = {n: time[0] for n in frames if (time := decimals(items[n], 1, "TemporalPositionTimeOffset"))}
    # A sweep passes each place at a time of its own. Slices that share a time are a volume.
    is_timed = len(set(offsets.values())) == len(frames) > 1
    times = None
    if is_timed:
        frames.sort(key=offsets.__getitem__)
        times = np.array([offsets[number] for number in frames])
    elif len(places) > 1:
        notices.append(slices_notice(len(frames) // len(places)))

    spacings = [pair for number in frames if (pair := decimals(items[number], 2, "PixelSpacing"))]
    arrangement = Arrangement(frames, times, spacings, notices)
    if spacings and not arrangement.spacing:
        notices.append("Its frames differ in scale, so the clip has none.")
    return arrangement
