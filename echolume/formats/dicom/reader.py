"""Opening a DICOM file and its pixel data."""

from pathlib import Path

import numpy as np
from pydicom import Dataset, uid

from echolume.errors import InputError
from echolume.formats.clip import Clip
from echolume.formats.dicom.arrangement import arrange, cartesian_layout, slices_notice, stated_slices
from echolume.formats.dicom.colour import Presentation
from echolume.formats.dicom.colour_heuristics import has_other_model
from echolume.formats.dicom.compressed import ITEM, VideoPixels, open_compressed
from echolume.formats.dicom.elements import frame_times, pixel_aspect, pixel_spacing, ultrasound_regions
from echolume.formats.dicom.header import read_header, transfer_syntax
from echolume.formats.dicom.identity import identity_of
from echolume.formats.dicom.pixels import Pixels, colour_model, find_pixels
from echolume.formats.dicom.plain import PlainPixels
from echolume.formats.file_errors import closed_on_error
from echolume.formats.frame_limits import check_frame_count, check_frame_size
from echolume.formats.streams import open_bounded, read_at

_REQUIRED = ("Rows", "Columns", "BitsAllocated", "PhotometricInterpretation")
_COUNTS = ("Rows", "Columns", "BitsAllocated", "BitsStored", "SamplesPerPixel", "NumberOfFrames")
_USUAL_VALUES = {"SamplesPerPixel": 1, "PlanarConfiguration": 0, "PixelRepresentation": 0}
_MAY_BE_ULTRASOUND = ("US", "IVUS", "OT", "SC", "", None)  # Frame grabbers do not state what they copied.


def read_image_header(path: Path) -> tuple[Dataset, int, int]:
    """Return the data set without its pixels, their offset in the file, and the stated number of frames."""
    header, pixel_element = read_header(path)
    if not all(header.get(keyword) for keyword in _REQUIRED):
        raise InputError("this DICOM file holds no image, or is cut short before it")
    for keyword in _COUNTS:
        if not isinstance(header.get(keyword) or 0, int):
            raise InputError(f"it is damaged: its {keyword} is not one whole number")
    if not isinstance(header.PhotometricInterpretation, str):
        raise InputError("it is damaged: its PhotometricInterpretation is not one word")
    check_frame_size(header.Rows, header.Columns)
    samples = header.get("SamplesPerPixel") or 1
    if header.BitsAllocated > 64 or samples > 4:
        raise InputError(f"pixels of {samples} × {header.BitsAllocated} bits are not supported")
    count = int(header.get("NumberOfFrames") or 1) * stated_slices(header)
    check_frame_count(count)
    return header, pixel_element, count


def open_clip(path: Path) -> Clip:
    pixels = open_pixels(path, *read_image_header(path))
    with closed_on_error(pixels.close):
        return _clip_of(path.name, pixels)


def _clip_of(name: str, pixels: Pixels) -> Clip:
    header = pixels.header
    presentation = Presentation(header)
    regions = ultrasound_regions(header)
    arrangement = arrange(header, pixels.count)
    frames = arrangement.frames
    notices = [*pixels.notices, *arrangement.notices]
    spacing = arrangement.spacing if arrangement.spacings else pixel_spacing(header, regions)
    times = frame_times(header, len(frames)) if arrangement.times is None else arrangement.times
    if times is None:
        times = pixels.times
    elif pixels.times is not None and not np.isclose(np.ptp(pixels.times), np.ptp(times), rtol=0.02):
        notices.append("Its header and its video stream differ in timing. The header's is used.")
    if cartesian := cartesian_layout(header, pixels.count):
        spacing = cartesian.spacing
        times = None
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
        identity=identity_of(header),
        notices=notices,
        close=pixels.close,
    )


def open_pixels(path: Path, header: Dataset, at: int, count: int) -> Pixels:
    """Open the Pixel Data element that starts `at` this offset, and correct the header to agree with it."""
    for keyword, usual in (_USUAL_VALUES | {"BitsStored": header.BitsAllocated}).items():
        if not header.get(keyword):
            setattr(header, keyword, usual)
    if header.SamplesPerPixel not in (1, 3):
        raise InputError(f"pixels of {header.SamplesPerPixel} samples are not supported")
    photometric = header.PhotometricInterpretation
    if header.SamplesPerPixel == 3 and not photometric.startswith(("RGB", "YBR", "MONOCHROME", "PALETTE")):
        raise InputError(f"the photometric interpretation {photometric!r} is not supported")
    pixels = _reader(path, header, at, count)
    check_frame_count(pixels.count)
    is_colour = (header.SamplesPerPixel, header.BitsAllocated, header.PixelRepresentation) == (3, 8, 0)
    if not is_colour or header.get("Modality") not in _MAY_BE_ULTRASOUND or isinstance(pixels, VideoPixels):
        return pixels
    if isinstance(pixels, PlainPixels):
        pixels.correct_layout()
    frame, photometric = pixels.decode(0)
    model = colour_model(photometric)
    if has_other_model(frame, model):
        pixels.correct_model(model)
    return pixels


def _reader(path: Path, header: Dataset, at: int, count: int) -> Pixels:
    """Choose the reader of the pixel data, by what it holds more than by its header."""
    syntax = transfer_syntax(header)
    with open_bounded(path) as file:
        if syntax == uid.DeflatedExplicitVRLittleEndian:
            return PlainPixels(path, header, count, file, at)
        element = find_pixels(read_at(file, at, 12), at)
        is_plain_syntax = syntax in uid.UncompressedTransferSyntaxes
        if read_at(file, element.start, 4) == ITEM and not (is_plain_syntax and element.length is not None):
            return open_compressed(path, header, count, file, element.start)
        if is_plain_syntax:
            return PlainPixels(path, header, count, file, at)
        if element.length is None:
            raise InputError("its compressed pixel data is damaged or cut short")
        pixels = PlainPixels(path, header, count, file, at)
        pixels.report_correction("that it is compressed", "plain values")
        return pixels
