"""One transform's recent values, and its value at the moment of an image."""

import bisect
from dataclasses import dataclass

import numpy as np

from echolume.formats.igtl.transform import Transform

_KEPT = 1024
_EXACT = 1e-6  # Timestamps near 2e9 s have about this precision.
_SAME_MOMENT = 0.005
_NEAR = 0.02
_LONGEST_GAP = 0.11  # A tracker of 10 Hz is interpolated.
_JUMP_MM = 50.0
_PAIRED_IN_A_ROW = 3


@dataclass
class _Sample:
    transform: Transform
    is_used: bool = False


def _timestamp(sample: _Sample) -> float:
    return sample.transform.timestamp


class History:
    def __init__(self) -> None:
        self._samples: list[_Sample] = []
        self._distance = 0.0  # From the origin, when it was last valid.

    def __len__(self) -> int:
        return len(self._samples)

    @property
    def newest(self) -> Transform:
        return self._samples[-1].transform

    def add(self, transform: Transform) -> None:
        # Header version 1 has no status, and PLUS sends the identity for a tool that it has lost.
        is_lost = self._distance > _JUMP_MM and np.array_equal(transform.matrix, np.eye(4))
        status = transform.status or ("INVALID" if is_lost else "OK")
        if status == "OK":
            self._distance = float(np.linalg.norm(transform.matrix[:3, 3]))
        if self._samples and transform.timestamp < self.newest.timestamp - _LONGEST_GAP:  # A new clock.
            self._samples.clear()
        bisect.insort(self._samples, _Sample(transform._replace(status=status)), key=_timestamp)
        del self._samples[:-_KEPT]

    def reaches(self, moment: float) -> bool:
        """Whether waiting for more values would not change the one for this moment."""
        return self.newest.timestamp > moment or self._simultaneous(moment) is not None

    def is_paired(self, moment: float) -> bool:
        """Whether each of the last values came with an image, as PLUS sends them."""
        end = self._after(moment)
        return end > 0 and all(it.is_used for it in self._samples[max(end - _PAIRED_IN_A_ROW, 0) : end])

    def last_before(self, moment: float) -> Transform:
        return self._samples[max(self._after(moment) - 1, 0)].transform

    def take(self, moment: float) -> Transform | None:
        """Return the value for an image of this moment, or None if there is only a stale one."""
        if sample := self._simultaneous(moment):
            sample.is_used = True
            return sample.transform
        if self.is_paired(moment):  # This image's own is missing.
            return None
        nearest = self._nearest(moment)
        distance = abs(_timestamp(nearest) - moment)
        nearest.is_used |= distance <= _SAME_MOMENT
        end = self._after(moment)
        around = [sample.transform for sample in self._samples[max(end - 1, 0) : end + 1]]
        if len(around) == 2 and around[1].timestamp - around[0].timestamp <= _LONGEST_GAP:
            return _between(around[0], around[1], moment)
        return nearest.transform if distance <= _NEAR else None

    def _after(self, moment: float) -> int:
        return bisect.bisect_right(self._samples, moment + _EXACT, key=_timestamp)

    def _nearest(self, moment: float) -> _Sample:
        end = self._after(moment)
        return min(self._samples[max(end - 1, 0) : end + 1], key=lambda it: abs(_timestamp(it) - moment))

    def _simultaneous(self, moment: float) -> _Sample | None:
        """Return the value that came with this image. Some senders stamp each message as they send it."""
        sample = self._nearest(moment)
        earlier = _timestamp(sample) - 2 * _EXACT
        may_be_its_own = not sample.is_used and (self.is_paired(earlier) or not self._after(earlier))
        return (
            sample
            if abs(_timestamp(sample) - moment) <= (_SAME_MOMENT if may_be_its_own else _EXACT)
            else None
        )


def _between(before: Transform, after: Transform, moment: float) -> Transform:
    for transform in (before, after):
        if transform.status != "OK":
            return transform
    share = (moment - before.timestamp) / (after.timestamp - before.timestamp)
    with np.errstate(invalid="ignore", divide="ignore"):
        matrix = before.matrix + share * (after.matrix - before.matrix)
        # Blending two rotations shortens their axes.
        lengths = np.linalg.norm(before.matrix[:3, :3], axis=0)
        matrix[:3, :3] *= np.nan_to_num(lengths / np.linalg.norm(matrix[:3, :3], axis=0))
    return Transform(before.name, matrix, moment, "OK")
