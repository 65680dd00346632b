"""Opening a DICOM file. Nothing here reads an element that names a patient."""

from pathlib import Path

import numpy as np
import pydicom

from echolume.errors import InputError
from echolume.formats.clip import Clip, check_frame_count, check_frame_size
from echolume.formats.dicom.codecs import lossy_codec
from echolume.formats.dicom.colour import Presentation
from echolume.formats.dicom.frames import StoredFrames
from echolume.formats.dicom.geometry import frame_times, pixel_aspect, pixel_spacing, ultrasound_regions
from echolume.formats.dicom.header import read_header

_REQUIRED = ("Rows", "Columns", "BitsAllocated", "PhotometricInterpretation")
_COUNTS = ("Rows", "Columns", "BitsAllocated", "BitsStored", "SamplesPerPixel", "NumberOfFrames")


def read_image_header(path: Path) -> tuple[pydicom.Dataset, int, int]:
    """The data set without its pixels, where those start in the file, and the number of frames."""
    header, pixel_element = read_header(path)
    if not all(header.get(keyword) for keyword in _REQUIRED):
        raise InputError("this DICOM file holds no image, or is cut short before it")
    for keyword in _COUNTS:
        if not isinstance(header.get(keyword) or 0, int):
            raise InputError(f"it is damaged: its {keyword} is not one whole number")
    check_frame_size(header.Rows, header.Columns)
    if header.BitsAllocated > 64 or (header.get("SamplesPerPixel") or 1) > 4:
        samples = header.get("SamplesPerPixel") or 1
        raise InputError(f"pixels of {samples} × {header.BitsAllocated} bits are not supported")
    count = int(header.get("NumberOfFrames") or 1)
    check_frame_count(count)
    return header, pixel_element, count


def open_clip(path: Path) -> Clip:
    header, pixel_element, count = read_image_header(path)
    frames = StoredFrames(path, header, pixel_element, count)
    presentation = Presentation(header)
    regions = ultrasound_regions(header)

    def decode(index: int) -> np.ndarray:
        return presentation.apply(*frames.decode(index))

    return Clip(
        path.name,
        count,
        decode,
        times=frame_times(header, count),
        spacing=pixel_spacing(header, regions),
        aspect=pixel_aspect(header, regions),
        regions=regions,
        value_range=presentation.value_range,
        lossy=lossy_codec(header),
    )
