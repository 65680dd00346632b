"""A volume in memory, and one that is still in its file."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from echolume.errors import InputError

Box = tuple[slice, slice, slice]
Progress = Callable[[int, int], object]
SWEEP_KEY = "sweep"  # In a record: how the volume was made from ultrasound frames.


def upright_affine(spacing: Sequence[float]) -> np.ndarray:
    """Return the affine of an upright grid with this spacing along (k, j, i)."""
    return np.diag([*map(float, spacing[::-1]), 1.0])


def assumed_length_notice(length: float) -> str:
    return (
        f"A straight, steady sweep of {length:g} mm is assumed. "
        "Lengths along it, and volumes, are only as good as that."
    )


def _on_host(data: Any) -> np.ndarray:
    return np.asarray(data.get() if hasattr(data, "__cuda_array_interface__") else data)


def spans_space(affine: np.ndarray) -> bool:
    """Whether an affine is finite and gives voxels some volume, at whatever scale."""
    if affine.shape != (4, 4) or not np.isfinite(affine).all() or np.abs(affine).max() > 1e30:
        return False
    lengths = np.linalg.norm(affine[:3, :3], axis=0)
    return bool(lengths.min() > 1e-30 and abs(np.linalg.det(affine[:3, :3] / lengths)) > 1e-4)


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
    oriented : whether the file states how it lies in a patient, so that R, A and S mean something.
    stored_dtype, rescale : the file's own type, and the (slope, intercept) that gives real units.
    modality : "CT", "MR" or "US" if the file states it; else "".
    choices : a label for each volume that the file or folder holds, if there are several.
    index : which of those this is.
    notices : sentences for the user on how it was read.
    path, files : what was opened, and every file that it took.
    record : the settings that Echolume saved with it, or None.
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
    record: dict[str, Any] | None = None

    @property
    def spacing(self) -> tuple[float, float, float]:
        """Millimetres between neighbours along (k, j, i), as `smooth_volume` takes them."""
        i, j, k = np.linalg.norm(self.affine[:3, :3], axis=0).tolist()
        return k, j, i

    @property
    def voxel_millilitres(self) -> float:
        """Without a voxel size, this is 0.001."""
        return abs(float(np.linalg.det(self.affine[:3, :3]))) / 1000

    @property
    def sweep_record(self) -> dict[str, Any]:
        """How it was made from a sweep. Empty for any other volume."""
        found = (self.record or {}).get(SWEEP_KEY)
        return found if isinstance(found, dict) else {}

    @property
    def probe_axes(self) -> np.ndarray | None:
        """For a sweep, a rotation whose rows point to the frames' right, into them, and up to the skin.

        They are in the affine's coordinates. A volume that is `oriented` has no need of them.
        """
        if self.oriented:
            return None
        try:
            beam, across = np.array([self.sweep_record[key] for key in ("beam", "across")], float)
            axes = np.array([across, np.cross(across, beam), -beam]).reshape(3, 3)
        except (KeyError, TypeError, ValueError, OverflowError):
            return None
        return axes if np.allclose(axes @ axes.T, np.eye(3), atol=1e-3) else None

    def record_to_save(self, record: Mapping[str, object] | None) -> Mapping[str, object] | None:
        """Return `record` with the sweep's added, which stays true whatever is done to the voxels."""
        return {SWEEP_KEY: self.sweep_record, **(record or {})} if self.sweep_record else record


@dataclass(frozen=True, eq=False)
class Volume:
    """`data[k, j, i]` in real units, on the file's own grid. `header` has the rest.

    A sweep of despeckled frames may have `raw` too: the same voxels, from the frames as they came.
    """

    data: np.ndarray
    header: VolumeHeader
    raw: np.ndarray | None = None

    @classmethod
    def from_array(
        cls,
        data: ArrayLike,
        *,
        spacing: Sequence[float] | None = None,
        affine: ArrayLike | None = None,
        name: str = "array",
    ) -> Self:
        """Make a volume. Give `spacing` in mm along (k, j, i), or an `affine` to RAS mm, or neither."""
        data = _on_host(data)
        if data.ndim != 3 or not data.size or data.dtype.kind not in "uifb":
            raise InputError(f"a volume is a 3D array of real numbers, not {data.shape} of {data.dtype}")
        if spacing is not None and (affine is not None or len(spacing) != 3 or not min(spacing) > 0):
            raise InputError("give either an affine or a spacing of three lengths above zero")
        grid = upright_affine((1, 1, 1) if spacing is None else spacing)
        if affine is not None:
            grid = np.array(affine, float)
        if not spans_space(grid):
            raise InputError("the affine must be a finite 4 × 4 matrix that is not singular")
        header = VolumeHeader(
            name=name,
            shape=data.shape,
            dtype=data.dtype.newbyteorder("="),
            affine=grid,
            calibrated=affine is not None or spacing is not None,
            oriented=affine is not None,
        )
        return cls(data, header)

    def with_data(self, data: ArrayLike) -> Self:
        """Return other values on the same grid. By default they are still saved in the file's type."""
        data = _on_host(data)
        if data.shape != self.data.shape:
            raise InputError(f"the new data's shape {data.shape} is not the volume's, {self.data.shape}")
        return replace(self, data=data)

    def __repr__(self) -> str:
        size = " × ".join(map(str, self.data.shape[::-1]))
        return f"<Volume {self.name!r} of {size} {self.data.dtype}>"

    @property
    def original(self) -> np.ndarray:
        """The values that processed ones are compared with."""
        return self.data if self.raw is None else self.raw

    @property
    def name(self) -> str:
        return self.header.name

    @property
    def shape(self) -> tuple[int, ...]:
        return self.data.shape

    @property
    def choices(self) -> tuple[str, ...]:
        return self.header.choices

    @property
    def notices(self) -> tuple[str, ...]:
        return self.header.notices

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
