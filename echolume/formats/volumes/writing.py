"""The formats that a volume can be saved in, and writing its slabs with their modules."""

import math
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from echolume.errors import InputError
from echolume.formats.file_errors import check_is_path, errors_prefixed, import_writer
from echolume.formats.parsers.metadata import is_metadata_json, sidecar_of
from echolume.formats.staging import check_destination, check_overwritable, check_replaceable, staged
from echolume.formats.volume import Progress, Volume, VolumeHeader, spans_space
from echolume.formats.volumes.output import Encoding, Output, choose_encoding

_SLAB_VOXELS = 1 << 18
_INTEGERS = ("uint8", "int8", "uint16", "int16", "uint32", "int32")
_ALL_INTEGERS = (*_INTEGERS, "uint64", "int64")
_ALL_TYPES = (*_ALL_INTEGERS, "float32", "float64")


@dataclass(frozen=True)
class VolumeFormat:
    """A writable format. `module` has `save_volume`. The first suffix is the usual one."""

    label: str
    suffixes: tuple[str, ...]
    module: str
    types: tuple[str, ...]


VOLUME_FORMATS = (
    VolumeFormat("NIfTI", (".nii.gz", ".nii"), "array_files.nifti", _ALL_TYPES),
    VolumeFormat("NRRD", (".nrrd",), "array_files.nrrd", _ALL_TYPES),
    VolumeFormat("MetaImage", (".mha",), "volumes.metaimage", _ALL_TYPES),
    VolumeFormat("MRC", (".mrc", ".map"), "volumes.mrc", ("int8", "uint16", "int16", "float16", "float32")),
    VolumeFormat("TIFF", (".tif", ".tiff"), "volumes.tiff", (*_INTEGERS, "float32", "float64")),
    VolumeFormat("NumPy", (".npy",), "array_files.npy", (*_ALL_INTEGERS, "float16", "float32", "float64")),
)


def volume_format_of(target: Path) -> VolumeFormat:
    for known in VOLUME_FORMATS:
        if target.name.lower().endswith(known.suffixes):
            return known
    raise InputError("the output must end in .nii, .nii.gz, .nrrd, .mha, .mrc, .map, .tif, .tiff or .npy")


def check_output(path: str | os.PathLike[str], header: VolumeHeader, dtype: DTypeLike | None = None) -> None:
    """Raise the `InputError` that writing would, as far as it can be known before the work is done."""
    _plan(path, header, dtype)


def write_volume(
    path: str | os.PathLike[str],
    volume: Volume,
    *,
    dtype: DTypeLike | None = None,
    record: dict[str, Any] | None = None,
    progress: Progress | None = None,
) -> tuple[str, ...]:
    """Save a volume with its geometry, whole or not at all, and never over a file that it came from.

    Parameters
    ----------
    path : path-like
        Ends in .nii, .nii.gz, .nrrd, .mha, .mrc, .map, .tif, .tiff or .npy.
    dtype : data type, optional
        The input file's by default. Integers are rounded and clipped, and NaN becomes 0 in them.
    record : dict, optional
        Settings to keep in the file, as JSON. They come back as `header.record`.
    progress : callable, optional
        Called with (planes done, planes). What it raises stops the work.

    Returns
    -------
    tuple of str
        Notices for the user, such as how many voxels were clipped.
    """
    if not isinstance(volume, Volume):
        raise InputError(f"a Volume is needed, not {type(volume).__name__}; see Volume.from_array")

    def slabs() -> Iterator[np.ndarray]:
        done = 0
        for slab in _split_slab(volume.data):
            yield slab
            done += len(slab)
            if progress:
                progress(done, len(volume.data))

    return write_slabs(path, volume.header, slabs(), dtype=dtype, record=record)


def write_slabs(
    path: str | os.PathLike[str],
    header: VolumeHeader,
    slabs: Iterable[np.ndarray],
    *,
    dtype: DTypeLike | None = None,
    record: dict[str, Any] | None = None,
) -> tuple[str, ...]:
    """Save a volume as `write_volume` does, from consecutive (planes, j, i) arrays in real units."""
    paths, file_format, encoding = _plan(path, header, dtype)
    writer = import_writer(file_format.module, file_format.label)
    encoded = map(encoding, _checked(slabs, header, paths[0]))
    with staged(paths, keep_names=False) as temporary:
        name = paths[0].name.lower()
        output = Output(name, temporary, header, encoding.dtype, encoding.rescale, record, encoded)
        notices = writer.save_volume(output)
        next(encoded, None)  # A writer may stop at the last plane, before the slabs' last checks.
    return (*encoding.notices, *notices)


def _split_slab(slab: np.ndarray) -> Iterator[np.ndarray]:
    planes = max(_SLAB_VOXELS // max(math.prod(slab.shape[1:]), 1), 1)
    return (slab[first : first + planes] for first in range(0, len(slab), planes))


def _checked(slabs: Iterable[np.ndarray], header: VolumeHeader, target: Path) -> Iterator[np.ndarray]:
    done = 0
    shape = tuple(header.shape)
    for slab in map(np.asarray, slabs):
        if slab.shape[1:] != shape[1:] or done + len(slab) > shape[0] or slab.dtype.kind not in "uifb":
            raise InputError(f"{target}: {slab.shape} of {slab.dtype} does not fit a volume of shape {shape}")
        done += len(slab)
        yield from _split_slab(slab)
    if done < shape[0]:
        raise InputError(f"{target}: only {done} of its {shape[0]} planes were given")


def _plan(
    path: str | os.PathLike[str], header: VolumeHeader, dtype: DTypeLike | None
) -> tuple[list[Path], VolumeFormat, Encoding]:
    check_is_path(path)
    target = Path(path)
    with errors_prefixed(str(target)):
        known = volume_format_of(target)
        encoding = choose_encoding(header, dtype, known.label, known.types, rescales=known.label == "NIfTI")
        if not spans_space(header.affine):
            raise InputError("the volume's affine is singular or not finite")
        paths = [target, sidecar_of(target)] if known.label == "NumPy" else [target]
        for written in paths:
            check_overwritable(written, (header.path, *header.files))
        packed = target.suffix.lower() == ".gz"
        check_destination(target, 0 if packed else math.prod(header.shape) * encoding.dtype.itemsize)
    check_replaceable(paths[1:], is_metadata_json)
    return paths, known, encoding
