"""A DICOM image as it is stored, for a copy that keeps its class, palette, bit depth and frames."""

import contextlib
from collections.abc import Callable, Iterator
from copy import deepcopy
from dataclasses import dataclass

import numpy as np
from pydicom import Dataset
from pydicom.tag import BaseTag, Tag

from echolume.errors import InputError
from echolume.formats.clip import Clip
from echolume.formats.dicom.arrangement import cartesian_layout
from echolume.formats.dicom.colour import Presentation
from echolume.formats.dicom.copied_elements import DATA_SET, cleaned, make_consistent
from echolume.formats.dicom.pixels import Pixels
from echolume.formats.dicom.reader import open_clip, open_pixels, read_image_header
from echolume.formats.file_errors import errors_prefixed

_PALETTE_TABLES = range(0x0028_1201, 0x0028_1224)
# Blanking changes the extreme values.
_STALE = {
    Tag(f"{end}{what}")
    for end in ("Smallest", "Largest")
    for what in ("ImagePixelValue", "PixelValueInSeries")
}


@dataclass(frozen=True)
class StoredCopy:
    """`frames` has the stored values, `header` describes them, and `black` is the darkest of them."""

    frames: Clip
    header: Dataset
    black: np.ndarray
    notices: list[str]


@contextlib.contextmanager
def stored_copy(clip: Clip, is_removed: Callable[[BaseTag], bool]) -> Iterator[StoredCopy | None]:
    """Open a DICOM clip's file again. Yield None if the clip is not simply that file's frames and scale."""
    if clip.identity is None or len(clip.files) != 1 or clip.files[0] != clip.path:
        yield None
        return
    with contextlib.ExitStack() as cleanup:
        with errors_prefixed(clip.name):
            with open_clip(clip.path) as fresh:
                is_calibrated_by_hand = fresh.spacing != clip.spacing
            pixels = open_pixels(clip.path, *read_image_header(clip.path))
            cleanup.callback(pixels.close)
            header = pixels.header
            is_whole = pixels.count == len(clip) and not cartesian_layout(header, pixels.count)
            copy = None
            if is_whole and not is_calibrated_by_hand and header.BitsAllocated in (8, 16):
                copy = _copy_of(clip, pixels, is_removed)
        yield copy


def _copy_of(clip: Clip, pixels: Pixels, is_removed: Callable[[BaseTag], bool]) -> StoredCopy | None:
    source = pixels.header

    def is_wanted(tag: BaseTag) -> bool:
        return int(tag) in DATA_SET and tag not in _STALE and not is_removed(tag)

    header, notices = cleaned(source, is_wanted, any_uids=True)
    header = deepcopy(header)  # It shares elements with the header by which the frames are decoded.
    make_consistent(header, source)
    if not header.get("SOPClassUID"):
        return None
    presentation = Presentation(source)
    # Lossless ultrasound may be YBR only if it is run-length coded in planes, which Orthanc 1.10 garbles.
    model = "RGB" if source.SamplesPerPixel == 3 else source.PhotometricInterpretation
    lost_palette = any(tag in source and tag not in header for tag in _PALETTE_TABLES)
    if model == "PALETTE COLOR" and lost_palette:
        return None

    def decode(index: int) -> np.ndarray:
        frame, photometric = pixels.decode(index)
        low = -(2 ** (source.BitsStored - 1)) if source.PixelRepresentation else 0
        has_spare_bits = source.BitsStored < source.BitsAllocated
        if has_spare_bits and not low <= frame.min() <= frame.max() < low + 2**source.BitsStored:
            raise InputError(f"it has values past its {source.BitsStored} stored bits, which could hide text")
        return presentation.apply(frame, photometric) if model == "RGB" else frame

    frames = Clip(clip.name, pixels.count, decode, lossy=clip.lossy)
    header.PhotometricInterpretation = model
    header.HighBit = header.BitsStored - 1
    header.pop("PlanarConfiguration", None)
    if header.SamplesPerPixel == 3:
        header.PlanarConfiguration = 0
    if "NumberOfFrames" in source or pixels.count > 1:
        header.NumberOfFrames = pixels.count
    return StoredCopy(frames, header, _black(header, presentation).astype(frames.dtype), notices)


def _black(header: Dataset, presentation: Presentation) -> np.ndarray:
    middle = 2 ** (header.BitsStored - 1)
    values = np.arange(2 * middle) - middle * bool(header.PixelRepresentation)
    if header.SamplesPerPixel == 3:
        return values[0]
    shown = presentation.apply(values, header.PhotometricInterpretation)
    return values[shown.reshape(len(values), -1).sum(axis=1).argmin()]
