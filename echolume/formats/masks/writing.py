"""Saving segments as a label map on their volume's grid."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from echolume.formats.file_errors import errors_prefixed
from echolume.formats.masks import slicer
from echolume.formats.parsers.stored_array import NO_RESCALE
from echolume.formats.segmentation import Segmentation
from echolume.formats.staging import check_destination, check_overwritable, staged
from echolume.formats.volume import Progress, Volume, VolumeHeader
from echolume.formats.volumes.writing import VOLUME_FORMATS, check_output, write_volume

MASK_SUFFIXES = (slicer.SUFFIX, *(suffix for known in VOLUME_FORMATS for suffix in known.suffixes))
RECORD_KEY = "segments"


def check_mask_output(path: Path, header: VolumeHeader) -> None:
    if _is_for_slicer(path):
        with errors_prefixed(str(path)):
            check_overwritable(path, (header.path, *header.files))
            check_destination(path)
    else:
        check_output(path, _mask_header(header))


def write_mask(path: Path, segmentation: Segmentation, progress: Progress | None = None) -> tuple[str, ...]:
    """Save the labels, whole or not at all, and return notices. `check_mask_output` has passed."""
    header = _mask_header(segmentation.header)
    if _is_for_slicer(path):
        with staged([path], keep_names=False) as (temporary,):
            slicer.save(temporary, replace(segmentation, header=header), progress)
        return ()
    segments = [[int(segment.label), segment.name, segment.colour] for segment in segmentation.segments]
    volume = Volume(segmentation.labels, header)
    return write_volume(path, volume, record={RECORD_KEY: segments}, progress=progress)


def _is_for_slicer(path: Path) -> bool:
    return path.name.lower().endswith(slicer.SUFFIX)


def _mask_header(header: VolumeHeader) -> VolumeHeader:
    return replace(header, dtype=np.dtype(np.uint8), stored_dtype=None, rescale=NO_RESCALE, modality="")
