"""The decoder for each transfer syntax, and a pydicom plugin for imagecodecs.

pydicom's own choice for lossless JPEG and JPEG-LS is GDCM, which kills the process on a damaged frame.
"""

import functools
from typing import Any

import numpy as np
from pydicom import Dataset, uid
from pydicom.pixels import get_decoder
from pydicom.pixels.decoders.base import Decoder

from echolume.errors import InputError

_CODECS = {
    uid.JPEGExtended12Bit: "jpeg8",
    uid.JPEGLossless: "jpeg8",
    uid.JPEGLosslessSV1: "jpeg8",
    uid.JPEGLSLossless: "jpegls",
    uid.JPEGLSNearLossless: "jpegls",
    uid.JPEG2000Lossless: "jpeg2k",
    uid.JPEG2000: "jpeg2k",
    uid.HTJ2KLossless: "jpeg2k",
    uid.HTJ2KLosslessRPCL: "jpeg2k",
    uid.HTJ2K: "jpeg2k",
}
_ALWAYS_LOSSY = (uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit)
_USUALLY_LOSSY = {uid.JPEGLSNearLossless: "jpegls", uid.JPEG2000: "jpeg2000", uid.HTJ2K: "htj2k"}


def lossy_codec(header: Dataset) -> str:
    """The header's own flag is believed only where the transfer syntax leaves it open."""
    syntax = header.file_meta.get("TransferSyntaxUID")
    flag = str(header.get("LossyImageCompression") or "unstated").strip().zfill(2)  # Some write "1".
    if syntax in _ALWAYS_LOSSY:
        return "jpeg"
    return "" if flag == "00" else _USUALLY_LOSSY.get(syntax, "unknown" if flag == "01" else "")


@functools.cache
def decoder_for(syntax: uid.UID) -> Decoder:
    """Decoders with a choice of plugins are our own, so that pydicom's stay as other code expects."""
    if syntax in uid.UncompressedTransferSyntaxes or syntax == uid.RLELossless:
        return get_decoder(syntax)
    decoder = Decoder(syntax)
    if syntax == uid.JPEGBaseline8Bit:
        decoder.add_plugin("pillow", ("pydicom.pixels.decoders.pillow", "_decode_frame"))
    elif syntax in _CODECS:
        import imagecodecs  # noqa: F401  A missing library is no fault of the file.

        decoder.add_plugin("imagecodecs", (__name__, "decode_frame"))
    else:
        raise InputError(f"the DICOM transfer syntax {syntax.name!r} is not supported")
    return decoder


def is_available(syntax: str) -> bool:
    """Part of pydicom's plugin interface."""
    return syntax in _CODECS


def decode_frame(packed: bytes, runner: Any) -> bytes:
    import imagecodecs

    codec, options = _CODECS[runner.transfer_syntax], {}
    colour = runner.samples_per_pixel == 3
    if codec == "jpeg8" and colour:  # The same space in and out means no conversion.
        options = {"colorspace": "RGB", "outcolorspace": "RGB"}
    # Decoding into a buffer of the stated size refuses a stream that claims a larger one.
    room = bytearray(runner.rows * runner.columns * runner.samples_per_pixel * runner.pixel_dtype.itemsize)
    frame = getattr(imagecodecs, f"{codec}_decode")(packed, out=room, **options)
    if frame.shape == (3, runner.rows, runner.columns):
        frame = np.moveaxis(frame, 0, -1)
    if frame.shape[:2] != (runner.rows, runner.columns):
        raise ValueError(f"the compressed frame's shape {frame.shape} is not the header's")
    if colour:
        runner.set_option("planar_configuration", 0)
    if runner.photometric_interpretation in ("YBR_ICT", "YBR_RCT"):  # JPEG 2000 undoes these itself.
        runner.set_option("photometric_interpretation", "RGB")
    return frame.astype(runner.pixel_dtype).tobytes()
