"""A surface that grows from seeds to a structure's edge, one round at a time."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from echolume.array_types import BoolArray
from echolume.backends import Backend
from echolume.errors import InputError
from echolume.formats.volume import Box, Volume
from echolume.segmentation.settings import LevelSetSettings


@dataclass(frozen=True, eq=False)
class Patch:
    """`mask` marks the voxels of `volume.data[box]` that a surface holds."""

    box: Box
    mask: BoolArray


class Growth:
    def __init__(
        self,
        volume: Volume,
        seeds: Sequence[Sequence[int]],
        settings: LevelSetSettings,
        backend: Backend,
        forbidden: np.ndarray | None = None,
    ) -> None:
        self._seed = tuple(seeds[0][::-1])
        if not all(0 <= at < size for at, size in zip(self._seed, volume.shape, strict=True)):
            raise InputError("the seed is outside the volume")
        self._volume = volume
        self._forbidden = forbidden
        self.rounds = 0
        self.outcome = "growing"
        self.notices: tuple[str, ...] = ()
        self.millilitres = 0.0

    def advance(self) -> bool:
        self.rounds += 1
        self.millilitres = self.patch().mask.sum() * np.prod(self._volume.spacing) / 1000
        if self.rounds >= 10:
            self.outcome = "settled"
        return self.outcome == "growing"

    def patch(self) -> Patch:
        from scipy import ndimage

        reach = 3 * self.rounds
        box = tuple(
            slice(max(at - reach, 0), min(at + reach + 1, size))
            for at, size in zip(self._seed, self._volume.shape, strict=True)
        )
        values = ndimage.gaussian_filter(self._volume.data[box].astype(np.float32), 1.5)
        seed = tuple(at - part.start for at, part in zip(self._seed, box, strict=True))
        labels, _ = ndimage.label(np.abs(values - values[seed]) <= np.ptp(values) / 3)
        mask = labels == labels[seed]
        if self._forbidden is not None:
            mask &= self._forbidden[box] == 0
        return Patch(box, mask)
