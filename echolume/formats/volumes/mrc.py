"""MRC and CCP4 maps. Their cell is in ångströms, and their axes may come in any order."""

import itertools
import math
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from mrcfile.dtypes import HEADER_DTYPE
from mrcfile.utils import dtype_from_mode, mode_from_dtype

from echolume.errors import InputError
from echolume.formats.file_errors import check_length
from echolume.formats.parsers.array_data import open_array
from echolume.formats.parsers.metadata import Metadata, is_sheared, json_only_notice, same_grid, to_json
from echolume.formats.parsers.stored_array import COLOUR, MAX_SIDE, VOLUME_INDEX
from echolume.formats.signatures import encoding_of, open_unpacked
from echolume.formats.volume import VolumeHeader, spans_space
from echolume.formats.volumes.output import Output
from echolume.formats.volumes.stored import StoredVolume, volume_from_array

_MM_PER_ANGSTROM = 1e-7
_SIZES = ("nx", "ny", "nz")
_STARTS = ("nxstart", "nystart", "nzstart")
_SAMPLING = ("mx", "my", "mz")
_AXES = ("mapc", "mapr", "maps")
_RGB_MODE = 16
_IMOD_STAMP = 1146047817
_LABEL = 80
_LABELS = 10


def open_stored(path: Path, index: int) -> StoredVolume:
    with open_unpacked(path) as file:
        block = file.read(HEADER_DTYPE.itemsize)
    header, order = _parse(block)
    columns, rows, sections = _three(header, _SIZES)
    depth = int(header["mz"])
    stacked = 401 <= header["ispg"] <= 630 and depth > 0 and sections % depth == 0
    shape = [sections // depth, depth, rows, columns] if stacked else [1, sections, rows, columns]
    volume_shape = tuple(shape[1:])
    roles = [VOLUME_INDEX, *"kji"]
    if header["mode"] == _RGB_MODE:
        shape.append(3)
        roles.append(COLOUR)
    dtype = _voxel_type(header, block, order)
    start = len(block) + max(int(header["nsymbt"]), 0)
    data = open_array([path], shape, dtype, encoding_of(path), skip=start)
    affine = _affine(header)
    metadata = Metadata() if affine is None else Metadata(affine=affine, calibrated=True)

    def agrees(whole: np.ndarray) -> bool:
        return affine is None or _holds_grid(_placed(volume_shape, whole), affine)

    metadata = metadata.or_saved(b"".join(header["label"]).strip(), volume_shape, agrees)
    return volume_from_array(data.array, roles, index, metadata.with_notices(after=data.notices))


def _three(header: np.void, names: tuple[str, ...]) -> list[int]:
    return [int(header[name]) for name in names]


def _parse(block: bytes) -> tuple[np.void, str]:
    """Return the header and its byte order. The machine stamp is often wrong, so it is only tried first."""
    check_length(len(block), HEADER_DTYPE.itemsize)
    for order in "><" if block[212] == 0x11 else "<>":
        header = np.frombuffer(block, HEADER_DTYPE.newbyteorder(order))[0]
        codes = _three(header, ("mode", *_AXES))
        if all(0 < size <= MAX_SIDE for size in _three(header, _SIZES)) and all(0 <= n < 256 for n in codes):
            return header, order
    raise InputError(f"its MRC header is damaged, or gives a size past the limit of {MAX_SIDE:,} a side")


def _voxel_type(header: np.void, block: bytes, order: str) -> np.dtype:
    mode = int(header["mode"])
    stamp, flags = np.frombuffer(block, f"{order}i4", 2, 152).tolist()
    # Bytes are signed by the standard. IMOD marks when they are not, and older files show it in their range.
    unsigned = not flags & 1 if stamp == _IMOD_STAMP else header["dmin"] >= 0 and header["dmax"] > 127
    if mode == _RGB_MODE or (mode == 0 and unsigned):
        return np.dtype(np.uint8)
    try:
        return dtype_from_mode(mode).newbyteorder(order)
    except ValueError:
        raise InputError(f"the MRC mode {mode} is not supported") from None


def _affine(header: np.void) -> np.ndarray | None:
    """Return the affine, or None without a cell. The cell's a lies along x, and b in the plane of x and y."""
    axes = [axis - 1 for axis in _three(header, _AXES)]
    axes = axes if sorted(axes) == [0, 1, 2] else [0, 1, 2]
    sampling = np.array(_three(header, _SAMPLING))
    sizes = np.array(_three(header, _SIZES))[np.argsort(axes)]
    steps = np.array(header["cella"].tolist()) / np.where(sampling > 0, sampling, sizes)
    if not (steps[:2] > 0).all():
        return None
    steps[2] = steps[2] if steps[2] > 0 else steps[0]
    angles = np.array(header["cellb"].tolist())
    cosines = np.sin(np.radians(90 - angles)) if ((angles > 0) & (angles < 180)).all() else np.zeros(3)
    bc, ac, ab = cosines
    products = np.array([[1, ab, ac], [ab, 1, bc], [ac, bc, 1]])
    cell = np.linalg.cholesky(products).T if np.linalg.det(products) > 1e-8 else np.eye(3)
    affine = np.eye(4)
    affine[:3, :3] = (cell * steps)[:, axes]
    origin = np.array(header["origin"].tolist())
    has_origin = header["map"].startswith(b"MAP") and np.isfinite(origin).all() and origin.any()
    affine[:3, 3] = origin if has_origin else affine[:3, :3] @ _three(header, _STARTS)
    affine[:3] *= _MM_PER_ANGSTROM
    return affine if spans_space(affine) else None


def _placed(shape: tuple[int, ...], affine: np.ndarray) -> np.void:
    """Return a header with as much of the affine as MRC can hold."""
    headers = [_with_axes(shape, affine, axes) for axes in itertools.permutations(range(3))]
    return next((header for header in headers if _holds_grid(header, affine)), headers[0])


def _holds_grid(header: np.void, affine: np.ndarray) -> bool:
    stored = _affine(header)
    return stored is not None and same_grid(stored, affine)


def _with_axes(shape: tuple[int, ...], affine: np.ndarray, axes: tuple[int, ...]) -> np.void:
    header = np.zeros(1, HEADER_DTYPE.newbyteorder("<"))[0]
    steps = affine[:3, :3] / _MM_PER_ANGSTROM
    origin = affine[:3, 3] / _MM_PER_ANGSTROM
    cell = steps[:, np.argsort(axes)]
    sampling = np.array(shape[::-1])[np.argsort(axes)]
    lengths = np.linalg.norm(cell, axis=0)
    a, b, c = (cell / lengths).T
    header["cella"] = tuple(lengths * sampling)
    header["cellb"] = tuple(np.degrees(np.arccos([b @ c, a @ c, a @ b])))
    # Crystallography's programs know only the start, and microscopy's prefer the origin.
    start = np.linalg.solve(steps, origin)
    upright = np.allclose(np.tril(cell, -1), 0, atol=1e-6 * lengths.min()) and (np.diag(cell) > 0).all()
    on_grid = upright and np.abs(start).max() < 2**24 and np.allclose(start, np.rint(start), 0, 1e-5)
    is_plain = axes == (0, 1, 2) and not is_sheared(cell)
    header["origin"] = (0, 0, 0) if on_grid and not is_plain else tuple(origin)
    starts = np.zeros(3) if any(header["origin"].tolist()) else np.rint(start)
    values = [*shape[::-1], *sampling, *np.add(axes, 1), *starts]
    for name, value in zip(_SIZES + _SAMPLING + _AXES + _STARTS, values, strict=True):
        header[name] = value
    header["map"] = b"MAP "
    header["machst"] = (0x44, 0x44, 0, 0)
    header["ispg"] = 1
    header["nversion"] = 20141
    return header


def save_volume(output: Output) -> list[str]:
    volume = output.header
    header = _placed(volume.shape, volume.affine)
    notices = []
    if not _holds_grid(header, volume.affine):
        notices.append(json_only_notice("MRC", "a turned or flipped grid"))
    if not volume.calibrated and np.allclose(volume.spacing, 1):
        header["cella"] = (0, 0, 0)
        notices = []
    notices += _label(header, volume, output.record)
    header["mode"] = mode_from_dtype(output.dtype)
    low, high = math.inf, -math.inf
    mean = 0.0
    squares = 0.0
    count = 0
    with output.paths[0].open("wb") as file, np.errstate(invalid="ignore"):
        file.seek(HEADER_DTYPE.itemsize)
        for slab in output.slabs:
            file.write(slab.data)
            low, high = np.minimum(low, float(slab.min())), np.maximum(high, float(slab.max()))
            shift = slab.mean(dtype=np.float64) - mean
            count += slab.size
            squares += slab.size * (slab.var(dtype=np.float64) + shift**2 * (count - slab.size) / count)
            mean += shift * slab.size / count
        statistics = (low, high, mean, math.sqrt(squares / count))
        # These four values mean that the statistics are not known.
        known = statistics if np.isfinite(statistics).all() else (0, -1, -2, -1)
        header["dmin"], header["dmax"], header["dmean"], header["rms"] = known
        file.seek(0)
        file.write(header.tobytes())
    return notices


def _label(header: np.void, volume: VolumeHeader, record: Mapping[str, object] | None) -> list[str]:
    """Put Echolume's JSON in the header's lines of text. Return notices."""
    saved_json = to_json(volume, record).encode()
    if len(saved_json) > _LABEL * _LABELS:
        _label(header, volume, None)
        return ["MRC's header has no room for the settings, so they are left out."]
    lines = [saved_json[start : start + _LABEL] for start in range(0, len(saved_json), _LABEL)]
    header["label"][: len(lines)] = lines
    header["nlabl"] = len(lines)
    return []
