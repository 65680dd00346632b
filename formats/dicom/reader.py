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

_REQUIRED = ("Rows", "Columns", "BitsAllocated", "PhotometricInterpretation")


def read_image_header(path: Path) -> tuple[pydicom.Dataset, int, int]:
    """The data set without its pixels, where those start in the file, and the number of frames."""
    with path.open("rb") as file:
        header = pydicom.dcmread(file, stop_before_pixels=True, force=True)
        pixel_element = file.tell()
    if not all(header.get(keyword) for keyword in _REQUIRED):
        raise InputError("this DICOM file holds no image, or is cut short before it")
    check_frame_size(header.Rows, header.Columns)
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
