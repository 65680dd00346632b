"""What a figure is made from: the window's state when the dialog opened, and the frames of its clip."""

import collections
import contextlib
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from echolume.app.ultrasound.figures.options import FigureOptions
from echolume.app.ultrasound.image_view import Tone
from echolume.batch.export import scan_box
from echolume.deidentification.blanking import Blanking, Box, find_blanking
from echolume.errors import InputError
from echolume.formats import Clip
from echolume.formats.clips.writing import read_record
from echolume.live.cine import Cine
from echolume.measure import Measurement, Worksheet
from echolume.speckle.despeckler import Despeckler
from echolume.speckle.engine import REMEMBERED_FRAMES
from echolume.speckle.settings import SpeckleSettings
from echolume.tissue.analysis import TissueAnalysis, analyse_clip

Progress = Callable[[int, int], object]
_KEPT_BLANKINGS = 8


class SourceFrame(NamedTuple):
    number: int  # From 0.
    original: np.ndarray
    filtered: np.ndarray | None


@dataclass(eq=False)
class Source:
    """The preview and the writer share it, so that the clip is analysed once.

    `clip` is the player's, and may be closed at any time. Methods that read frames take a reopened one.
    """

    clip: Clip
    settings: SpeckleSettings
    tone: Tone
    worksheet: Worksheet
    selected: int | None = None
    _analysis: TissueAnalysis | None = field(default=None, init=False)
    _blankings: dict[range, Blanking | str] = field(default_factory=dict, init=False)
    _lock: threading.Lock = field(default_factory=threading.Lock, init=False)

    @property
    def value_range(self) -> tuple[float, float]:
        return self.settings.value_range or self.clip.value_range

    def blanking(self, own: Clip, indices: range, progress: Progress) -> Blanking | str:
        """Return what to blank in these frames, or the reason why that cannot be found.

        The search is slow, so it reads no other frames, and its last results are kept.
        """
        read = self._with_lead_in(indices)
        with self._lock:
            if read not in self._blankings:
                try:
                    self._blankings[read] = find_blanking(_part_of(own, read), progress=progress)
                except InputError as error:
                    self._blankings[read] = str(error)
                if len(self._blankings) > _KEPT_BLANKINGS:
                    quickest = min(list(self._blankings)[:-1], key=len)
                    del self._blankings[quickest]
            return self._blankings[read]

    def scan_box(self, own: Clip) -> Box | None:
        """Return the box that Save crops to, if there is a scan."""
        return scan_box(self._analysed(own))

    def was_filtered_before(self) -> bool:
        """Return whether the file itself is one that Echolume filtered."""
        with contextlib.suppress(InputError):
            if self.clip.path and self.clip.path.is_file():
                record = read_record(self.clip.path)
                return record is not None and record.settings is not None
        return False

    def frames(self, own: Clip, indices: range, backend: str, *, filtered: bool) -> Iterator[SourceFrame]:
        """Yield these frames, filtered as Save filters them."""
        if not filtered:
            yield from (SourceFrame(index, own[index], None) for index in indices)
            return
        read = self._with_lead_in(indices)
        waiting: collections.deque[np.ndarray] = collections.deque()  # The GPU reads one frame ahead.

        def decoded() -> Iterator[np.ndarray]:
            for index in read:
                waiting.append(own[index])
                yield waiting[-1]

        found = self._analysed(own) if self.settings.needs_analysis else None
        results = Despeckler(self.settings, backend=backend).filter_clip(own, decoded(), found=found)
        for index, result in zip(read, results, strict=True):
            original = waiting.popleft()
            if index in indices:
                yield SourceFrame(index, original, result)

    def is_made_on(self, measurement: Measurement, frame: SourceFrame) -> bool:
        if isinstance(self.clip, Cine) and measurement.pixels is not None:  # Each freeze numbers frames anew.
            return np.array_equal(measurement.pixels, frame.original)
        return measurement.frame == frame.number

    def _analysed(self, own: Clip) -> TissueAnalysis:
        with self._lock:
            if self._analysis is None:
                self._analysis = analyse_clip(own, self.value_range, self.settings.mask)
            return self._analysis

    def _with_lead_in(self, indices: range) -> range:
        """Add the earlier frames that persistence mixes into these."""
        lead_in = min(indices.start, REMEMBERED_FRAMES) if self.settings.persistence else 0
        return range(indices.start - lead_in, indices.stop)


def _part_of(clip: Clip, indices: range) -> Clip:
    if len(indices) == len(clip):
        return clip
    details = {name: getattr(clip, name) for name in ("spacing", "aspect", "regions", "value_range", "lossy")}
    return Clip(clip.name, len(indices), lambda index: clip[indices[index]], **details)


class Request(NamedTuple):
    """What the dialog asks for. `boxes` are the user's, to blank, and `indices` are the frames to write."""

    source: Source
    options: FigureOptions
    boxes: Sequence[Box]
    indices: range
