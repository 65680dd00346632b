"""How derived pixels are stored, and the class of object that can hold them."""

import numpy as np
from pydicom import Dataset, uid

from echolume.errors import InputError
from echolume.formats.clip import describe_frame
from echolume.formats.dicom.colour import SHIFT, SHIFT_MARK, is_shifted
from echolume.formats.dicom.geometry_writer import decimal
from echolume.formats.excerpt import Excerpt

ULTRASOUND = (uid.UltrasoundImageStorage, uid.UltrasoundMultiFrameImageStorage)
# Secondary captures of several frames, by pixel type and number of samples.
_CAPTURED_CINES = {
    ("uint8", 1): uid.MultiFrameGrayscaleByteSecondaryCaptureImageStorage,
    ("uint16", 1): uid.MultiFrameGrayscaleWordSecondaryCaptureImageStorage,
    ("int16", 1): uid.MultiFrameGrayscaleWordSecondaryCaptureImageStorage,
    ("uint8", 3): uid.MultiFrameTrueColorSecondaryCaptureImageStorage,
}


def describe_pixels(header: Dataset, excerpt: Excerpt, original: Dataset | None) -> None:
    """`original` is the source's header, if it is DICOM."""
    colour, (black, white) = len(excerpt.shape) == 3, excerpt.value_range
    header.SamplesPerPixel, header.PhotometricInterpretation = (3, "RGB") if colour else (1, "MONOCHROME2")
    if colour:
        header.PlanarConfiguration = 0
    header.BitsAllocated = bits = 8 * excerpt.dtype.itemsize
    if original:  # Its range is that of its stored bits.
        bits = round(np.ptp(excerpt.source.value_range)).bit_length()
    if len(excerpt) > 1:  # A cine has 8 bits, or from 9 to 16.
        bits = max(bits, 9 if header.BitsAllocated > 8 else 8)
    if (
        not colour
        and white - black < 2**bits - 1
        and "WindowCenter" not in header
        and "RescaleSlope" not in header
    ):
        header.WindowCenter, header.WindowWidth = decimal((black + white + 1) / 2), decimal(white - black + 1)
    header.BitsStored, header.HighBit = bits, bits - 1
    header.PixelRepresentation = int(excerpt.dtype.kind == "i")
    _choose_class(header, excerpt, original)


def _choose_class(header: Dataset, excerpt: Excerpt, original: Dataset | None) -> None:
    """Ultrasound objects hold only 8 unsigned bits. Other pixels make a secondary capture."""
    cine = _CAPTURED_CINES.get((excerpt.dtype.name, header.SamplesPerPixel))
    if header.Modality in ("US", "IVUS") and excerpt.dtype == np.uint8 and header.BitsStored == 8:
        header.SOPClassUID = ULTRASOUND[len(excerpt) > 1]
    elif len(excerpt) == 1:
        header.SOPClassUID, header.ConversionType = uid.SecondaryCaptureImageStorage, "WSD"
        if "RescaleSlope" in header:
            header.RescaleType = header.get("RescaleType") or "US"  # Unspecified.
    elif original and (cine is None or original.get("PixelRepresentation")):
        header.SOPClassUID = header.get("SOPClassUID") or ULTRASOUND[1]  # No valid class has such a cine.
    elif cine:
        header.SOPClassUID, header.ConversionType = cine, "WSD"
        _describe_captured_cine(header)
    else:
        pixels = describe_frame(excerpt.source.shape, excerpt.dtype)
        raise InputError(f"{excerpt.source.name}: DICOM has no cine of {pixels}; write .tif or .npy")


def _describe_captured_cine(header: Dataset) -> None:
    header.BurnedInAnnotation = header.get("BurnedInAnnotation") or "YES"
    if header.SamplesPerPixel == 3:
        return
    header.PresentationLUTShape = "IDENTITY"
    if header.PixelRepresentation:  # The class has no sign, so the values are stored higher and rescaled.
        header.PixelRepresentation = 0
        header.RescaleIntercept, header.RescaleSlope, header.RescaleType = -SHIFT, 1, SHIFT_MARK
    elif header.BitsAllocated == 8 or "RescaleSlope" not in header:
        header.RescaleIntercept, header.RescaleSlope, header.RescaleType = 0, 1, "US"
    header.RescaleType = header.get("RescaleType") or "US"


def stored_values(frame: np.ndarray, header: Dataset, name: str) -> np.ndarray:
    """Little endian. Readers would wrap a value that the stored bits cannot hold."""
    bits = header.BitsStored
    low = -(2 ** (bits - 1)) if frame.dtype.kind == "i" else 0
    if bits < header.BitsAllocated and not low <= frame.min() <= frame.max() < low + 2**bits:
        raise InputError(f"{name}: the result does not fit the file's {bits} bits; narrow the value range")
    if is_shifted(header):
        frame = frame.view(np.uint16) ^ SHIFT
    return frame.astype(frame.dtype.newbyteorder("<"), copy=False)
