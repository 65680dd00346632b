"""Finding the pixel data, and what the plain, compressed and video readers share."""

import abc
from dataclasses import dataclass
from typing import Literal

import numpy as np
from pydicom import Dataset, uid

from echolume.errors import InputError
from echolume.formats.file_errors import counted

_LITTLE_ENDIAN_TAG = b"\xe0\x7f\x10\x00"
_BIG_ENDIAN_TAG = b"\x7f\xe0\x00\x10"
UNDEFINED_LENGTH = 2**32 - 1
_SCALES = (
    "SequenceOfUltrasoundRegions",
    "PixelSpacing",
    "SharedFunctionalGroupsSequence",
    "PerFrameFunctionalGroupsSequence",
)
_USUALLY_LOSSY = {uid.JPEGLSNearLossless: "jpegls", uid.JPEG2000: "jpeg2000", uid.HTJ2K: "htj2k"}
END_OF_ITEMS = b"\xfe\xff\xdd\xe0"


@dataclass(frozen=True)
class PixelElement:
    """Where the value of the Pixel Data element lies. Encapsulated data has no `length`."""

    start: int
    length: int | None
    vr: str


def stated_lossy_codec(header: Dataset) -> str:
    """Return the lossy codec that the header states, for pixels whose stream does not show it."""
    syntax = header.file_meta.get("TransferSyntaxUID")
    flag = str(header.get("LossyImageCompression") or "unstated").strip().zfill(2)  # Some write "1".
    if flag == "00":
        return ""
    return _USUALLY_LOSSY.get(syntax, "unknown" if flag == "01" else "")


def bytes_for(bits: int) -> int:
    return next((size for size in (1, 2, 4) if bits <= 8 * size), 8)


def find_pixels(head: bytes, at: int) -> PixelElement:
    """Parse the Pixel Data element's first 12 bytes, which lie `at` this offset."""
    size = 12 if head[4:6] in (b"OB", b"OW", b"UN") else 8
    if len(head) < size:
        raise InputError("the file is cut short: it ends before its pixel data")
    if head[:4] not in (_LITTLE_ENDIAN_TAG, _BIG_ENDIAN_TAG):
        raise InputError("floating-point DICOM pixels are not supported")
    order: Literal["big", "little"] = "big" if head[:4] == _BIG_ENDIAN_TAG else "little"
    length = int.from_bytes(head[size - 4 : size], order)
    vr = "OW" if head[4:6] == b"OW" else "OB"
    return PixelElement(at + size, None if length == UNDEFINED_LENGTH else length, vr)


def colour_model(photometric: str) -> str:
    """Return the model of decoded pixels: "RGB", "YBR", or "grey" for any with one sample."""
    if photometric in ("RGB", "YBR_ICT", "YBR_RCT"):  # JPEG 2000 undoes these two itself.
        return "RGB"
    return "YBR" if photometric.startswith("YBR") else "grey"


def _correction_notice(stated: str, found: str) -> str:
    return f"Its header says {stated}, but its pixel data holds {found}, which is how it was read."


class Pixels(abc.ABC):
    """A file's frames. Where they disagree with its header, the header is corrected in place, with a notice.

    Attributes
    ----------
    count : the number of frames.
    lossy, keyframes : as for a `Clip`.
    times, aspect : as for a `Clip`, if the pixel data itself has them.
    """

    def __init__(self, header: Dataset, count: int) -> None:
        self.header = header
        self.count = count
        self.lossy = stated_lossy_codec(header)
        self.keyframes: list[int] | None = None
        self.times: np.ndarray | None = None
        self.aspect: float | None = None
        self.notices: list[str] = []
        self._wrong_model = ""

    @abc.abstractmethod
    def _decode(self, index: int) -> tuple[np.ndarray, str]: ...

    def decode(self, index: int) -> tuple[np.ndarray, str]:
        """Return a frame's stored values, and the photometric interpretation that they really have."""
        frame, photometric = self._decode(index)
        if self._wrong_model and colour_model(photometric) == self._wrong_model:
            photometric = "YBR_FULL" if self._wrong_model == "RGB" else "RGB"
        return frame, photometric

    def close(self) -> None:  # noqa: B027  Most keep no file open.
        """Release the file."""

    def report_correction(self, stated: str, found: str) -> None:
        self.notices.append(_correction_notice(stated, found))

    def correct_count(self, count: int) -> None:
        if count != self.count:
            self.report_correction(counted(self.count, "frame"), counted(count, "frame"))
            self.count = count

    def correct_size(self, rows: int, columns: int) -> None:
        header = self.header
        if (rows, columns) == (header.Rows, header.Columns):
            return
        self.report_correction(f"{header.Columns} × {header.Rows} pixels", f"{columns} × {rows}")
        header.Rows, header.Columns = rows, columns
        if stale := [keyword for keyword in _SCALES if keyword in header]:
            self.notices.append("The header's scale is for that other size, and is not used.")
            for keyword in stale:
                del header[keyword]

    def correct_model(self, stated: str) -> None:
        """Read frames that are `stated` to be "RGB" as YBR, or the reverse."""
        self._wrong_model = stated
        found = "YBR" if stated == "RGB" else "RGB"
        if (mistaken := _correction_notice(found, stated)) in self.notices:  # The header was right after all.
            self.notices.remove(mistaken)
        else:
            self.notices.append(
                f"As {stated}, next to nothing in the picture is grey, so it was read as {found}."
            )

    def correct_colour(self, samples: int, model: str = "") -> None:
        """Correct the header's samples and colour model. `model` is "RGB" or "YBR", if known."""
        header = self.header
        stated = colour_model(header.PhotometricInterpretation)
        usual = "RGB" if stated == "grey" else stated
        found = "grey" if samples == 1 else model or usual
        if found != stated:
            self.report_correction(stated, found)
        elif samples != header.SamplesPerPixel:
            self.report_correction(f"{header.SamplesPerPixel} samples a pixel", str(samples))
        if found != stated or found == "RGB":
            header.PhotometricInterpretation = {"grey": "MONOCHROME2", "RGB": "RGB", "YBR": "YBR_FULL"}[found]
        header.SamplesPerPixel = samples
