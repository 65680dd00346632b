"""A volume's grid and other metadata: from a format's own fields, or from the JSON that Echolume adds."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from echolume.errors import InputError
from echolume.formats.header_fields import positive
from echolume.formats.volume import VolumeHeader, spans_space, upright_affine

LPS_TO_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])
TIME_NOTICE = "The third axis is time: the frames are stacked, and their distance is not a length."
_FORMAT = "echolume-volume"
_VERSION = 1
MAX_JSON_BYTES = 1 << 16
_Agrees = Callable[[np.ndarray], bool]


@dataclass(frozen=True, kw_only=True)
class Metadata:
    """What a file states about a volume, beside its array. The first fields are as in `VolumeHeader`."""

    affine: np.ndarray = field(default_factory=lambda: np.eye(4))
    calibrated: bool = False
    oriented: bool = False
    modality: str = ""
    record: dict[str, Any] | None = None
    notices: tuple[str, ...] = ()
    is_timed: bool = False  # The third axis is time.
    saved_by_echolume: bool = False

    def timed(self) -> Self:
        """Return a copy for frames that are stacked in time. Notices on the grid no longer apply."""
        return replace(self, is_timed=True, oriented=False, notices=(TIME_NOTICE,))

    def or_saved(self, text: str | bytes, shape: Sequence[int], agrees: _Agrees | None = None) -> "Metadata":
        """Return the metadata in Echolume's JSON if that describes this volume, and otherwise this.

        Other programs copy the JSON along while they change the grid. So it counts only if the shape is the
        same, and its affine `agrees` with the format's own fields. By default it must be the same grid.
        """
        saved = _from_json(text, shape)
        if saved is None or not spans_space(saved.affine):
            return self
        is_current = agrees(saved.affine) if agrees else same_grid(saved.affine, self.affine)
        return saved if is_current else self

    def with_notices(self, *, before: Sequence[str] = (), after: Sequence[str] = ()) -> Self:
        return replace(self, notices=(*before, *self.notices, *after))


def spacing_assumed(millimetres: float) -> str:
    return f"The spacing along an axis is not given; {millimetres:g} mm is assumed."


def upright_grid(steps: Iterable[float | None]) -> Metadata:
    """Return an upright grid with steps along (i, j, k), some of which may be unknown."""
    known = [positive(step) for step in [*steps, None, None, None][:3]]
    fallback = next(filter(None, known), 1.0)
    affine = upright_affine([step or fallback for step in known[::-1]])
    if not any(known) or not spans_space(affine):
        return Metadata()
    notices = () if all(known) else (spacing_assumed(fallback),)
    return Metadata(affine=affine, calibrated=True, notices=notices)


def grid_from_axes(axes: np.ndarray, origin: np.ndarray, to_ras: np.ndarray, *, oriented: bool) -> Metadata:
    """Return the grid whose steps along i, j and k are the rows of `axes`. NaN marks an unknown step."""
    axes = np.array(axes, float)
    notices = []
    lengths = np.linalg.norm(axes, axis=1)
    known = np.isfinite(lengths) & (lengths > 0)
    assumed = float(lengths[known][0]) if known.any() else 1.0
    if known.tolist() == [True, True, False]:
        axes[2] = np.cross(axes[0] / lengths[0], axes[1] / lengths[1]) * assumed
    else:
        axes[~known] = np.eye(3)[~known] * assumed
    affine = np.eye(4)
    affine[:3, :3] = axes.T
    affine[:3, 3] = np.where(np.isfinite(origin), origin, 0)
    if not spans_space(affine):
        affine = np.eye(4)
        oriented = False
        notices.append("The header's axes are damaged, and are not used.")
    # Writers put a spacing of 1 at the origin where they do not know.
    calibrated = not np.array_equal(affine, np.eye(4))
    if calibrated and known.any() and not known.all():
        notices.append(spacing_assumed(assumed))
    affine = to_ras @ affine + 0.0
    return Metadata(affine=affine, calibrated=calibrated, oriented=oriented, notices=tuple(notices))


def first_three(values: Iterable[float], fill: float = 0.0) -> np.ndarray:
    """Return the first three numbers, padded with `fill`."""
    return np.array([*values, fill, fill, fill][:3], float)


def same_grid(one: np.ndarray, other: np.ndarray) -> bool:
    """Whether two affines differ by no more than a header's rounding."""
    voxel = np.abs(one[:3, :3]).max()
    return np.allclose(one[:3], other[:3], rtol=1e-5, atol=1e-5 * voxel)


def is_sheared(affine: np.ndarray) -> bool:
    axes = affine[:3, :3] / np.linalg.norm(affine[:3, :3], axis=0)
    return not np.allclose(axes.T @ axes, np.eye(3), atol=1e-4)


def to_json(header: VolumeHeader, record: Mapping[str, object] | None) -> str:
    """Return one line of ASCII with no spaces or backslashes outside escapes, which any header can hold."""
    saved = {
        "format": _FORMAT,
        "version": _VERSION,
        "shape": [int(size) for size in header.shape],
        "affine": (header.affine[:3] + 0.0).tolist(),
        "calibrated": bool(header.calibrated),
        "oriented": bool(header.oriented),
        "modality": header.modality,
        "record": header.record_to_save(record),
    }
    try:
        text = json.dumps(saved, separators=(",", ":")).replace(" ", "\\u0020")
    except (TypeError, ValueError) as error:
        raise InputError(f"the record cannot be saved as JSON: {error}") from None
    if len(text) > MAX_JSON_BYTES:
        raise InputError(f"the record is past the limit of {MAX_JSON_BYTES:,} characters")
    return text


def _from_json(text: str | bytes, shape: Sequence[int]) -> Metadata | None:
    try:
        saved = json.loads(text)
        if (saved["format"], saved["version"], saved["shape"]) != (_FORMAT, _VERSION, list(shape)):
            return None
        return Metadata(
            affine=np.array([*saved["affine"], [0, 0, 0, 1]], float),
            calibrated=bool(saved["calibrated"]),
            oriented=bool(saved["oriented"]),
            modality=saved["modality"] if saved["modality"] in ("CT", "MR", "US") else "",
            record=saved["record"] if isinstance(saved["record"], dict) else None,
            saved_by_echolume=True,
        )
    except (ValueError, TypeError, KeyError, RecursionError, OverflowError):
        return None


def sidecar_of(path: Path) -> Path:
    return path.with_name(f"{path.name}.json")


def is_metadata_json(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(MAX_JSON_BYTES).startswith(f'{{"format":"{_FORMAT}"'.encode())


def json_only_notice(label: str, what: str) -> str:
    return f"{label} has no field for {what}, so it is kept in a note that only Echolume reads."
