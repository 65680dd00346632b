"""Rewriting a data set that cannot be sent as it is."""

import struct
import threading
from typing import BinaryIO

import numpy as np
import pydicom
from pydicom import Dataset, config, uid
from pydicom.filebase import DicomFileLike
from pydicom.filewriter import write_dataset

from echolume.errors import InputError
from echolume.formats.dicom.pixels import UNDEFINED_LENGTH, Pixels, colour_model
from echolume.formats.dicom.reader import open_pixels, read_image_header
from echolume.formats.memory import check_fits
from echolume.formats.streams import open_bounded
from echolume.pacs.files import DicomFile
from echolume.pacs.sockets import check_cancelled

_PIXEL_DATA = 0x7FE0_0010
_ONLY_COMPRESSED = (0x7FE0_0001, 0x7FE0_0002, 0x7FE0_0003)  # The offsets and lengths of the fragments.
_WORD_BYTES = {"OW": 2, "OF": 4, "OL": 4, "OD": 8, "OV": 8}


def rewrite(
    file: DicomFile, class_uid: str, syntax: str, output: BinaryIO, cancel: threading.Event
) -> list[str]:
    """Write it with its UIDs, in its own syntax or a plain one, and return the pixel reader's notices.

    Pixels keep their decoded values: no colour is converted.
    """
    stream = DicomFileLike(output)
    stream.is_little_endian = syntax != uid.ExplicitVRBigEndian
    stream.is_implicit_VR = syntax == uid.ImplicitVRLittleEndian
    check_fits(3 * file.size, "converting it")
    with config.disable_value_validation(), open_bounded(file.path) as source:  # It would quote values.
        data = pydicom.dcmread(source, force=True)
        data.SOPClassUID = class_uid
        data.SOPInstanceUID = file.instance_uid
        if file.syntax in (syntax, *uid.UncompressedTransferSyntaxes) or _PIXEL_DATA not in data:
            if file.syntax == uid.ExplicitVRBigEndian and stream.is_little_endian:
                _swap_words(data)
            write_dataset(stream, data)
            return []
        if data.get("MultiplexedAudioChannelsDescriptionCodeSequence"):
            raise InputError("its sound would be lost")
        header, at, count = read_image_header(file.path)
        pixels = open_pixels(file.path, header, at, count)
        try:
            if (pixels.count, header.Rows, header.Columns) != (count, data.Rows, data.Columns):
                raise InputError("its header and its pixels differ in size or in the number of frames")
            pixels.header.SOPClassUID = class_uid
            pixels.header.SOPInstanceUID = file.instance_uid
            _write_decoded(pixels, stream, cancel)
        finally:
            pixels.close()
        write_dataset(stream, data[_PIXEL_DATA + 1 :], data.get("SpecificCharacterSet") or "ISO_IR 6")
        return pixels.notices


def _swap_words(data: Dataset) -> None:
    """pydicom changes the byte order of numbers, but not that of binary values."""
    for element in data:
        if element.VR == "SQ":
            for item in element.value:
                _swap_words(item)
        elif element.VR in _WORD_BYTES and element.value:
            size = _WORD_BYTES[element.VR]
            if element.tag == _PIXEL_DATA:
                size = max(size, data.BitsAllocated // 8)
            element.value = np.frombuffer(element.value, f"u{size}").byteswap().tobytes()


def _write_decoded(pixels: Pixels, stream: DicomFileLike, cancel: threading.Event) -> None:
    first, photometric = pixels.decode(0)
    length = first.nbytes * pixels.count
    if length >= UNDEFINED_LENGTH - 1:
        raise InputError("uncompressed, it is past DICOM's limit of 4 GiB")
    header = pixels.header
    if photometric.startswith("YBR_PARTIAL") or header.BitsAllocated != 8 * first.itemsize:
        raise InputError("its pixels have no uncompressed form")
    header.PhotometricInterpretation = "YBR_FULL" if photometric == "YBR_FULL_422" else photometric
    if first.ndim == 3:
        header.PlanarConfiguration = 0
    else:
        del header.PlanarConfiguration
    if pixels.lossy:
        header.LossyImageCompression = "01"
    for tag in _ONLY_COMPRESSED:
        header.pop(tag, None)
    icons = header.get("IconImageSequence") or []
    if any(_PIXEL_DATA in icon and icon[_PIXEL_DATA].is_undefined_length for icon in icons):
        del header.IconImageSequence  # A compressed thumbnail is not allowed in a plain syntax.
    write_dataset(stream, header)
    stream.write_tag(_PIXEL_DATA)
    if not stream.is_implicit_VR:
        stream.write(b"OW\0\0" if first.itemsize > 1 else b"OB\0\0")
    stream.write(struct.pack("<I", length + length % 2))
    for index in range(pixels.count):
        check_cancelled(cancel)
        frame, model = pixels.decode(index) if index else (first, photometric)
        if (frame.shape, colour_model(model)) != (first.shape, colour_model(photometric)):
            raise InputError("its frames differ in size or colour model")
        stream.write(frame.astype(frame.dtype.newbyteorder("<")).tobytes())
    stream.write(bytes(length % 2))
