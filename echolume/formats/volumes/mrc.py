"""MRC and CCP4 maps. Their cell is in ångströms, and their axes may come in any order."""

import itertools
import math
from pathlib import Path
from typing import Any

import numpy as np
from mrcfile.dtypes import HEADER_DTYPE
from mrcfile.utils import dtype_from_mode, mode_from_dtype

from echolume.errors import InputError
from echolume.formats.clip import cut_short
from echolume.formats.parsers.array_data import payload
from echolume.formats.parsers.metadata_json import is_sheared, note_text, noted, only_noted, same_grid
from echolume.formats.signatures import encoding_of, unpacked
from echolume.formats.volume import VolumeHeader, spans_space
from echolume.formats.volumes.output import Output
from echolume.formats.volumes.stored import COLOUR, MAX_SIDE, StoredVolume, volume_in

_MM_PER_ANGSTROM = 1e-7
_SIZES, _STARTS = ("nx", "ny", "nz"), ("nxstart", "nystart", "nzstart")
_SAMPLING, _AXES = ("mx", "my", "mz"), ("mapc", "mapr", "maps")
_RGB_MODE = 16
_IMOD_STAMP = 1146047817
_LABEL, _LABELS = 80, 10


def open_stored(path: Path, index: int) -> StoredVolume:
    with unpacked(path) as file:
        block = file.read(HEADER_DTYPE.itemsize)
    header, order = _parse(block)
    columns, rows, sections = _three(header, _SIZES)
    depth = int(header["mz"])
    stacked = 401 <= header["ispg"] <= 630 and depth > 0 and sections % depth == 0
    shape = [sections // depth, depth, rows, columns] if stacked else [1, sections, rows, columns]
    volume_shape, roles = tuple(shape[1:]), ["Volume", *"kji"]
    if header["mode"] == _RGB_MODE:
        shape, roles = [*shape, 3], [*roles, COLOUR]
    dtype, start = _voxel_type(header, block, order), len(block) + max(int(header["nsymbt"]), 0)
    data = payload([path], shape, dtype, encoding_of(path), skip=start)
    affine = _affine(header)
    fields: dict[str, Any] = {} if affine is None else {"affine": affine, "calibrated": True}

    def agrees(whole: np.ndarray) -> bool:
        native = _affine(_placed(volume_shape, whole))
        return affine is None or (native is not None and same_grid(native, affine))

    fields |= noted(b"".join(header["label"]).strip(), volume_shape, agrees)
    fields["notices"] = data.notices
    return volume_in(data.array, roles, index, **fields)


def _three(header: Any, names: tuple[str, ...]) -> list[int]:
    return [int(header[name]) for name in names]


def _parse(block: bytes) -> tuple[Any, str]:
    """The machine stamp is often missing or wrong, so it only says which byte order to try first."""
    if len(block) < HEADER_DTYPE.itemsize:
        raise cut_short(len(block), HEADER_DTYPE.itemsize)
    for order in "><" if block[212] == 0x11 else "<>":
        header = np.frombuffer(block, HEADER_DTYPE.newbyteorder(order))[0]
        codes = _three(header, ("mode", *_AXES))
        if all(0 < size <= MAX_SIDE for size in _three(header, _SIZES)) and all(0 <= n < 256 for n in codes):
            return header, order
    raise InputError(f"its MRC header is damaged, or gives a size past the limit of {MAX_SIDE:,} a side")


def _voxel_type(header: Any, block: bytes, order: str) -> np.dtype:
    mode = int(header["mode"])
    stamp, flags = np.frombuffer(block, f"{order}i4", 2, 152).tolist()
    # Bytes are signed by the standard. IMOD says when they are not, and older files show it in their range.
    unsigned = not flags & 1 if stamp == _IMOD_STAMP else header["dmin"] >= 0 and header["dmax"] > 127
    if mode == _RGB_MODE or (mode == 0 and unsigned):
        return np.dtype(np.uint8)
    try:
        return dtype_from_mode(mode).newbyteorder(order)
    except ValueError:
        raise InputError(f"the MRC mode {mode} is not supported") from None


def _affine(header: Any) -> np.ndarray | None:
    """The cell's a lies along x, and its b in the plane of x and y. None if there is no cell."""
    axes = [axis - 1 for axis in _three(header, _AXES)]
    axes = axes if sorted(axes) == [0, 1, 2] else [0, 1, 2]
    sampling, sizes = np.array(_three(header, _SAMPLING)), np.array(_three(header, _SIZES))[np.argsort(axes)]
    steps = np.array(header["cella"].tolist()) / np.where(sampling > 0, sampling, sizes)
    if not (steps[:2] > 0).all():
        return None
    steps[2] = steps[2] if steps[2] > 0 else steps[0]
    angles = np.array(header["cellb"].tolist())
    cosines = np.sin(np.radians(90 - angles)) if ((angles > 0) & (angles < 180)).all() else np.zeros(3)
    products = np.array(
        [[1, cosines[2], cosines[1]], [cosines[2], 1, cosines[0]], [cosines[1], cosines[0], 1]]
    )
    cell = np.linalg.cholesky(products).T if np.linalg.det(products) > 1e-8 else np.eye(3)
    affine = np.eye(4)
    affine[:3, :3] = (cell * steps)[:, axes]
    origin = np.array(header["origin"].tolist())
    has_origin = header["map"].startswith(b"MAP") and np.isfinite(origin).all() and origin.any()
    affine[:3, 3] = origin if has_origin else affine[:3, :3] @ _three(header, _STARTS)
    affine[:3] *= _MM_PER_ANGSTROM
    return affine if spans_space(affine) else None


def _placed(shape: tuple[int, ...], affine: np.ndarray) -> Any:
    """A header with as much of the affine as MRC can hold."""
    headers = [_with_axes(shape, affine, axes) for axes in itertools.permutations(range(3))]
    natives = zip(headers, map(_affine, headers), strict=True)
    return next(
        (one for one, native in natives if native is not None and same_grid(native, affine)), headers[0]
    )


def _with_axes(shape: tuple[int, ...], affine: np.ndarray, axes: tuple[int, ...]) -> Any:
    header = np.zeros((), HEADER_DTYPE.newbyteorder("<"))[()]
    steps, origin = affine[:3, :3] / _MM_PER_ANGSTROM, affine[:3, 3] / _MM_PER_ANGSTROM
    cell, sampling = steps[:, np.argsort(axes)], np.array(shape[::-1])[np.argsort(axes)]
    lengths = np.linalg.norm(cell, axis=0)
    a, b, c = (cell / lengths).T
    header["cella"] = tuple(lengths * sampling)
    header["cellb"] = tuple(np.degrees(np.arccos([b @ c, a @ c, a @ b])))
    # Crystallography's programs know only the start, and microscopy's prefer the origin.
    start = np.linalg.solve(steps, origin)
    upright = np.allclose(np.tril(cell, -1), 0, atol=1e-6 * lengths.min()) and (np.diag(cell) > 0).all()
    on_grid = upright and np.abs(start).max() < 2**24 and np.allclose(start, np.rint(start), 0, 1e-5)
    header["origin"] = (0, 0, 0) if on_grid and not _is_plain(cell, axes) else tuple(origin)
    values = [
        *shape[::-1],
        *sampling,
        *np.add(axes, 1),
        *np.rint(start) * (not any(header["origin"].tolist())),
    ]
    for name, value in zip(_SIZES + _SAMPLING + _AXES + _STARTS, values, strict=True):
        header[name] = value
    header["map"], header["machst"], header["ispg"], header["nversion"] = (
        b"MAP ",
        (0x44, 0x44, 0, 0),
        1,
        20141,
    )
    return header


def _is_plain(cell: np.ndarray, axes: tuple[int, ...]) -> bool:
    return axes == (0, 1, 2) and not is_sheared(cell)


def write(output: Output) -> list[str]:
    volume = output.header
    header, notices = _placed(volume.shape, volume.affine), []
    native = _affine(header)
    if native is None or not same_grid(native, volume.affine):
        notices.append(only_noted("MRC", "a turned or flipped grid"))
    if not volume.calibrated and np.allclose(volume.spacing, 1):
        header["cella"], notices = (0, 0, 0), []
    notices += _label(header, volume, output.record)
    header["mode"] = mode_from_dtype(output.dtype)
    low, high, mean, squares, count = math.inf, -math.inf, 0.0, 0.0, 0
    with output.paths[0].open("wb") as file, np.errstate(invalid="ignore"):
        file.seek(HEADER_DTYPE.itemsize)
        for slab in output.slabs:
            file.write(slab.data)
            low, high = np.minimum(low, float(slab.min())), np.maximum(high, float(slab.max()))
            shift, count = slab.mean(dtype=np.float64) - mean, count + slab.size
            squares += slab.size * (slab.var(dtype=np.float64) + shift**2 * (count - slab.size) / count)
            mean += shift * slab.size / count
        statistics = (low, high, mean, math.sqrt(squares / count))
        # These four values say that the statistics are not known.
        known = statistics if np.isfinite(statistics).all() else (0, -1, -2, -1)
        header["dmin"], header["dmax"], header["dmean"], header["rms"] = known
        file.seek(0)
        file.write(header.tobytes())
    return notices


def _label(header: Any, volume: VolumeHeader, record: dict[str, Any] | None) -> list[str]:
    """The note fills the header's lines of text."""
    note = note_text(volume, record).encode()
    if len(note) > _LABEL * _LABELS:
        return [
            *_label(header, volume, None),
            "MRC's header has no room for the settings, so they are left out.",
        ]
    lines = [note[start : start + _LABEL] for start in range(0, len(note), _LABEL)]
    header["label"][: len(lines)], header["nlabl"] = lines, len(lines)
    return []
