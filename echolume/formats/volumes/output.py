"""What a format's module is given to write."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from echolume.formats.volume import VolumeHeader


@dataclass(frozen=True)
class Output:
    """A volume on its way to a file.

    Attributes
    ----------
    name : the final name, in lower case.
    paths : the temporary files to write: the volume's, then any sidecar's.
    dtype, rescale : how it is stored.
    slabs : consecutive (planes, j, i) arrays of that type, contiguous.
    """

    name: str
    paths: list[Path]
    header: VolumeHeader
    dtype: np.dtype
    rescale: tuple[float, float]
    record: dict[str, Any] | None
    slabs: Iterator[np.ndarray]

    def write_after(self, head: bytes) -> None:
        with self.paths[0].open("wb") as file:
            file.write(head)
            for slab in self.slabs:
                file.write(slab.data)
