"""A volume in memory, and one that is still in its file."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np

Box = tuple[slice, slice, slice]


@dataclass(frozen=True, kw_only=True, eq=False)
class VolumeHeader:
    """All that is known of a volume but its voxels.

    Attributes
    ----------
    name : the file's name.
    shape : voxels along (k, j, i).
    dtype : the type of the values in real units, in the machine's byte order.
    affine : takes (i, j, k, 1) to RAS millimetres, shear included.
    calibrated : whether the file gave the voxels' size. If not, it counts as 1.
    oriented : whether the file says how it lies in a patient, so that R, A and S mean something.
    stored_dtype, rescale : the file's own type, and the (slope, intercept) that gives real units.
    modality : "CT", "MR" or "US" if the file says so; else "".
    choices : a label for each volume that the file or folder holds, if there are several.
    index : which of those this is.
    notices : what the user should be told about how it was read.
    path, files : what was opened, and every file that it took.
    """

    name: str
    shape: tuple[int, int, int]
    dtype: np.dtype
    affine: np.ndarray = field(default_factory=lambda: np.eye(4))
    calibrated: bool = False
    oriented: bool = False
    stored_dtype: np.dtype | None = None
    rescale: tuple[float, float] = (1.0, 0.0)
    modality: str = ""
    choices: tuple[str, ...] = ()
    index: int = 0
    notices: tuple[str, ...] = ()
    path: Path | None = None
    files: tuple[Path, ...] = ()

    @property
    def spacing(self) -> tuple[float, float, float]:
        """Millimetres between neighbours along (k, j, i), as `smooth_volume` takes them."""
        i, j, k = np.linalg.norm(self.affine[:3, :3], axis=0).tolist()
        return k, j, i


@dataclass(frozen=True, eq=False)
class Volume:
    """`data[k, j, i]` in real units, on the file's own grid. `header` has the rest."""

    data: np.ndarray
    header: VolumeHeader

    @property
    def affine(self) -> np.ndarray:
        return self.header.affine

    @property
    def spacing(self) -> tuple[float, float, float]:
        return self.header.spacing


@dataclass(frozen=True, eq=False)
class VolumeSource:
    """An open file. `read(box)` gives a part of its volume, and takes little more memory than that part."""

    header: VolumeHeader
    read: Callable[[Box], np.ndarray]
    close: Callable[[], object] = lambda: None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
