"""Opening a DICOM file. Nothing here reads an element that names a patient."""

import contextlib
from pathlib import Path

import numpy as np
import pydicom

from echolume.errors import InputError
from echolume.formats.clip import Clip, check_frame_count, check_frame_size
from echolume.formats.dicom.colour import Presentation
from echolume.formats.dicom.enhanced import arrange, slices_notice
from echolume.formats.dicom.frames import open_pixels
from echolume.formats.dicom.geometry import frame_times, pixel_aspect, pixel_spacing, ultrasound_regions
from echolume.formats.dicom.header import read_header
from echolume.formats.dicom.philips import cartesian_layout, stated_slices
from echolume.formats.dicom.pixels import Pixels

_REQUIRED = ("Rows", "Columns", "BitsAllocated", "PhotometricInterpretation")
_COUNTS = ("Rows", "Columns", "BitsAllocated", "BitsStored", "SamplesPerPixel", "NumberOfFrames")


def read_image_header(path: Path) -> tuple[pydicom.Dataset, int, int]:
    """The data set without its pixels, where those start in the file, and the frames that it states."""
    header, pixel_element = read_header(path)
    if not all(header.get(keyword) for keyword in _REQUIRED):
        raise InputError("this DICOM file holds no image, or is cut short before it")
    for keyword in _COUNTS:
        if not isinstance(header.get(keyword) or 0, int):
            raise InputError(f"it is damaged: its {keyword} is not one whole number")
    if not isinstance(header.PhotometricInterpretation, str):
        raise InputError("it is damaged: its PhotometricInterpretation is not one word")
    check_frame_size(header.Rows, header.Columns)
    if header.BitsAllocated > 64 or (header.get("SamplesPerPixel") or 1) > 4:
        samples = header.get("SamplesPerPixel") or 1
        raise InputError(f"pixels of {samples} × {header.BitsAllocated} bits are not supported")
    count = int(header.get("NumberOfFrames") or 1) * stated_slices(header)
    check_frame_count(count)
    return header, pixel_element, count


def open_clip(path: Path) -> Clip:
    header, pixel_element, stated_count = read_image_header(path)
    pixels = open_pixels(path, header, pixel_element, stated_count)
    with contextlib.ExitStack() as on_failure:
        on_failure.callback(pixels.close)
        clip = _clip_of(path.name, header, pixels)
        on_failure.pop_all()
    return clip


def _clip_of(name: str, header: pydicom.Dataset, pixels: Pixels) -> Clip:
    presentation, regions = Presentation(header), ultrasound_regions(header)
    arrangement = arrange(header, pixels.count)
    frames, notices = arrangement.frames, [*pixels.notices, *arrangement.notices]
    spacing = arrangement.spacing if arrangement.spacings else pixel_spacing(header, regions)
    times = frame_times(header, len(frames)) if arrangement.times is None else arrangement.times
    if times is None:
        times = pixels.times
    elif pixels.times is not None and not np.isclose(np.ptp(pixels.times), np.ptp(times), rtol=0.02):
        notices.append("Its header and its video stream differ in timing. The header's is used.")
    if cartesian := cartesian_layout(header, pixels.count):
        spacing, times = cartesian.spacing, None
        notices.append(slices_notice(pixels.count // cartesian.slices))

    def decode(index: int) -> np.ndarray:
        return presentation.apply(*pixels.decode(frames[index]))

    return Clip(
        name,
        len(frames),
        decode,
        times=times,
        spacing=spacing,
        aspect=pixel_aspect(header, regions) or pixels.aspect,
        regions=regions,
        value_range=presentation.value_range,
        keyframes=pixels.keyframes if len(frames) == pixels.count else None,
        lossy=pixels.lossy,
        notices=notices,
        close=pixels.close,
    )
