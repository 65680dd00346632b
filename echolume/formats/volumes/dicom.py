"""DICOM volumes: a series of files, or the frames of one."""

import functools
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from echolume.errors import InputError
from echolume.formats.clip import errors_prefixed
from echolume.formats.dicom.elements import TISSUE
from echolume.formats.volume import VolumeHeader, spans_space
from echolume.formats.volumes.dicom_grid import grid_for
from echolume.formats.volumes.dicom_planes import Plane, planes_in
from echolume.formats.volumes.dicom_series import Series, series_among
from echolume.formats.volumes.dicom_voxels import series_parts
from echolume.formats.volumes.folder import dicom_files, is_dicomdir
from echolume.formats.volumes.stored import (
    COLOUR_NOTICE,
    NO_RESCALE,
    OnlyAPicture,
    StoredVolume,
    check_index,
    real_type,
)

_MIXED_SCALES = "Its frames differ in pixel size. Each size is a volume of its own."
_MIXED_STUDIES = "The folder holds different patients or studies. No volume mixes them."


def open_stored(path: Path, index: int) -> StoredVolume:
    """A single slice brings in its folder, and its own volume comes first."""
    if is_dicomdir(path):
        return open_files(dicom_files(path.parent, deep=True), index, path.parent)
    own = planes_in(path)
    if len(own) > 1:
        volumes = series_among(own)
        scales = {tuple(np.round(series.planes[0].spacing or (), 6)) for series in volumes}
        return _open(volumes, index, path.name, [_MIXED_SCALES] if len(scales) > 1 else [], ())
    if own[0].position is None and own[0].modality == "US":
        raise OnlyAPicture
    beside = (file for file in dicom_files(path.parent, deep=False) if file != path)
    return open_files(beside, index, path.parent, own[0])


def open_files(files: Iterable[Path], index: int, folder: Path, opened: Plane | None = None) -> StoredVolume:
    planes, failures, seen = [], [], []
    for file in files:
        seen.append(file)
        try:
            with errors_prefixed(file.name):
                planes += planes_in(file)
        except InputError as error:
            failures.append(error)
    planes += [opened] if opened else []  # Last, because the last of several copies is kept.
    if not planes:
        raise failures[0] if failures else InputError("the folder holds no DICOM images")
    found = series_among(planes)
    volumes = [series for series in found if len(series.planes) > 1 and not series.is_localiser] or found
    if own := [series for series in found if any(plane is opened for plane in series.planes)]:
        volumes = own + [series for series in volumes if series is not own[0] and len(series.planes) > 1]
    notices = [_MIXED_STUDIES] if len({plane.study for plane in planes}) > 1 else []
    if others := sum(len(series.planes) for series in found) - sum(len(series.planes) for series in volumes):
        notices.append(f"Left out as localisers or single pictures: {_count(others, 'image')}.")
    if failures:
        notices.append(f"Left out as damaged, or as holding no image: {_count(len(failures), 'DICOM file')}.")
    return _open(volumes, index, folder.name, notices, tuple(seen))


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _open(
    volumes: list[Series], index: int, name: str, notices: list[str], files: tuple[Path, ...]
) -> StoredVolume:
    check_index(index, len(volumes))
    series = volumes[index]
    planes, first = series.planes, series.planes[0]
    if len(planes) == 1 and first.position is None:
        raise OnlyAPicture
    grid = grid_for(series)
    if not spans_space(grid.affine):
        raise InputError("its slices' positions and directions do not make a volume")
    rescales = sorted({plane.rescale for plane in planes})
    kinds = {(plane.dtype, plane.bits) for plane in planes}
    dtype = np.result_type(*(real_type(stored, rescales, bits) for stored, bits in kinds))
    uniform = len(rescales) == 1 and len({stored for stored, _ in kinds}) == 1
    of_files = dict.fromkeys(notice for plane in planes for notice in plane.notices)
    notices = [*grid.notices, *of_files, *notices, *[COLOUR_NOTICE] * first.colour]
    if first.data_type not in ("", TISSUE):
        notices.append(f"This is {first.data_type}, in stored values and not in real units.")
    if series.repeats:
        notices.append(f"Left out as duplicates: {_count(series.repeats, 'slice')}.")
    if "MOSAIC" in first.image_type:
        notices.append("These are mosaics of slices, which are not unpacked; convert them to NIfTI first.")
    header = VolumeHeader(
        name=name,
        shape=(len(grid.sources), *first.shape),
        dtype=np.promote_types(dtype, np.float32) if grid.blends else dtype,
        affine=grid.affine,
        calibrated=first.spacing is not None,
        oriented=first.oriented and series.placed,
        stored_dtype=first.dtype if uniform else dtype,
        rescale=rescales[0] if uniform else NO_RESCALE,
        modality=first.modality if first.modality in ("CT", "MR", "US") else "",
        choices=tuple(volume.label for volume in volumes) if len(volumes) > 1 else (),
        notices=tuple(notices),
        files=files,
    )
    return StoredVolume(header, functools.partial(series_parts, planes, grid, dtype))
