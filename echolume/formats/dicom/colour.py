"""From a DICOM frame's stored values to grey or RGB, with bright meaning a strong echo."""

import numpy as np
from PIL import Image
from pydicom import Dataset
from pydicom.pixels import apply_color_lut

from echolume.errors import InputError

# Rows for R, G and B; columns for Y, Cb and Cr.
_FULL = np.array([[1, 0, 1.402], [1, -0.114 * 1.772 / 0.587, -0.299 * 1.402 / 0.587], [1, 1.772, 0]])
_PARTIAL = _FULL * [255 / 219, 255 / 224, 255 / 224]
# Echolume stores a signed cine this much higher, and marks it in the Rescale Type.
SHIFT = 2**15
SHIFT_MARK = "SIGNED VALUES"


def is_shifted(header: Dataset) -> bool:
    # The element is not converted, because it may be malformed.
    mark = getattr(header.get_item("RescaleType"), "value", None)
    return mark in (SHIFT_MARK, f"{SHIFT_MARK} ".encode()) and header.BitsAllocated == 16


class Presentation:
    def __init__(self, header: Dataset) -> None:
        self._bits = int(header.get("BitsStored") or header.BitsAllocated)
        if not 1 <= self._bits <= header.BitsAllocated <= 32:
            raise InputError(f"pixels of {self._bits} bits in {header.BitsAllocated} are not supported")
        self._shifted = is_shifted(header)
        low = -(2 ** (self._bits - 1)) if header.get("PixelRepresentation") or self._shifted else 0
        self._stored_range = (low, low + 2**self._bits - 1)
        self._palette = None
        self.value_range = (float(low), float(self._stored_range[1]))
        if header.PhotometricInterpretation == "PALETTE COLOR":
            self._palette = _palette(header, self._stored_range)
            self.value_range = (0.0, 255.0)

    def apply(self, stored: np.ndarray, photometric: str) -> np.ndarray:
        if self._palette is not None:
            return self._palette.take(stored.astype(np.intp) - self._stored_range[0], axis=0, mode="clip")
        if self._shifted:
            return (stored.astype(np.uint16) ^ SHIFT).view(np.int16)
        if photometric == "MONOCHROME1":
            return sum(self._stored_range) - stored
        if photometric.startswith(("YBR_FULL", "YBR_PARTIAL")):
            return self._from_ybr(stored, partial="PARTIAL" in photometric)
        if photometric not in ("MONOCHROME2", "RGB"):
            raise InputError(f"the photometric interpretation {photometric!r} is not supported")
        return stored

    def _from_ybr(self, stored: np.ndarray, *, partial: bool) -> np.ndarray:
        matrix = _PARTIAL if partial else _FULL
        zero = np.array([16 if partial else 0, 128, 128]) * 2.0 ** (self._bits - 8)
        if stored.dtype == np.uint8:  # Several times quicker than NumPy, which a cine needs.
            affine = tuple(np.column_stack([matrix, -matrix @ zero]).ravel())
            return np.asarray(Image.fromarray(stored).convert("RGB", affine))
        return np.clip(np.rint((stored - zero) @ matrix.T), *self._stored_range).astype(stored.dtype)


def _palette(header: Dataset, stored_range: tuple[int, int]) -> np.ndarray:
    """Return the 8-bit colour of every stored value."""
    if stored_range[1] - stored_range[0] >= 2**16:
        raise InputError("a palette for more than 16 bits is not supported")
    values = np.arange(stored_range[0], stored_range[1] + 1)
    if "RedPaletteColorLookupTableData" in header:
        # pydicom misreads a plain table that is big endian, or that has many 8-bit entries.
        count, first, _ = header.RedPaletteColorLookupTableDescriptor
        tables = [header[f"{name}PaletteColorLookupTableData"].value for name in ("Red", "Green", "Blue")]
        wide = len(tables[0]) >= 2 * (count or 2**16)
        order = "<" if header.original_encoding[1] else ">"
        entries = (np.frombuffer(table, order + ("u2" if wide else "u1")) for table in tables)
        colours = np.stack([entry.take(values - first, mode="clip") for entry in entries], 1)
    else:
        colours = apply_color_lut(values, header)[:, :3]
    # Some files declare 16-bit entries and fill only the low byte.
    return (colours >> 8 if colours.max() > 255 else colours).astype(np.uint8)
