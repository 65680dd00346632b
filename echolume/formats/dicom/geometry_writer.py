"""Writing scale, ultrasound regions and timing: the reverse of `elements`."""

from fractions import Fraction

import numpy as np
from pydicom import Dataset
from pydicom.tag import Tag

from echolume.formats.clip_output import Excerpt
from echolume.formats.dicom.elements import (
    CENTIMETRES,
    CORNERS,
    LAYOUT_CODES,
    UNIT_CODES,
    pixel_spacing,
    ultrasound_regions,
)
from echolume.formats.frame_scale import Region

_EVEN_MS = 1e-6
_SAME_SCALE = 1e-3  # A folder's frames agree to four digits.
# What a region states about the meaning of stored values, which the filter changes.
_PIXEL_COMPONENTS = slice(0x0018_6044, 0x0041_0000)
_PIXEL_SPACING = slice(0x0028_0030, 0x0028_0031)
_SPACING_CALIBRATION = slice(0x0028_0A02, 0x0028_0A05)


def decimal_string(number: float) -> str:
    """Format a number within the 16 characters of a decimal string."""
    return f"{number:.9g}"


def set_scale(header: Dataset, excerpt: Excerpt, *, is_ultrasound: bool) -> list[str]:
    """Set the scale and regions in a header that has its source's regions and size. Return notices."""
    source = excerpt.source
    notices = []
    if not source.regions:  # The header's are for a picture of another size.
        header.pop("SequenceOfUltrasoundRegions", None)
    elif not source.files:  # It was made in memory, as an M-mode is.
        header.SequenceOfUltrasoundRegions = [_item_of(region) for region in source.regions]
    needs_region = source.spacing is not None and _replace_scale(header, source.spacing)
    regions = list(header.get("SequenceOfUltrasoundRegions") or [])
    parsed = ultrasound_regions(header)
    for item, region in zip(regions, parsed, strict=True):
        if region.sweeps and excerpt.indices.start:  # It marks the sweep line of the source's first frame.
            item.pop("ReferencePixelX0", None)
    if excerpt.is_cropped:
        # Clipped to the crop, a stale region would fit, and its scale would be trusted.
        resized = any(region.shows_resizing for region in parsed)
        fitting = [item for item, region in zip(regions, parsed, strict=True) if region.fits and not resized]
        if len(fitting) < len(regions):
            notices.append("Regions that do not fit the picture are left out, because their scale is stale.")
        regions = [item for item in fitting if _crop_region(item, excerpt.box)]
    for item in regions:
        del item[_PIXEL_COMPONENTS]
        for required in ("RegionSpatialFormat", "RegionDataType", "RegionFlags"):
            setattr(item, required, item.get(required) or 0)  # 0 means unspecified.
    if not source.spacing:  # The source's is a placeholder, or is contradicted.
        del header[_PIXEL_SPACING]
        del header[_SPACING_CALIBRATION]
    elif needs_region:
        regions.append(_whole_region(excerpt.shape, source.spacing))
    header.SequenceOfUltrasoundRegions = regions
    if not regions:
        del header.SequenceOfUltrasoundRegions
    if source.spacing and not is_ultrasound:  # Viewers look for regions only in ultrasound objects.
        header.PixelSpacing = [decimal_string(mm) for mm in source.spacing]
    ratio = Fraction(source.aspect).limit_denominator(10_000)
    header.PixelAspectRatio = [ratio.numerator, ratio.denominator]
    if ratio == 1 or header.get("PixelSpacing"):
        del header.PixelAspectRatio
    return notices


def _replace_scale(header: Dataset, spacing: tuple[float, float]) -> bool:
    """Where the header has another scale, as after a calibration by hand, give its regions this one.

    Return whether nothing in the header states the scale now.
    """
    found = ultrasound_regions(header)
    stated = pixel_spacing(header, found)
    if stated and np.allclose(stated, spacing, rtol=_SAME_SCALE, atol=0):
        return False
    del header[_PIXEL_SPACING]
    del header[_SPACING_CALIBRATION]
    if not all(region.fits for region in found):  # The picture was resized, so all are stale.
        del header.SequenceOfUltrasoundRegions
        return True
    items = zip(header.get("SequenceOfUltrasoundRegions") or [], found, strict=True)
    pictures = [item for item, region in items if region.layout == "2d" or region.units == ("cm", "cm")]
    for item in pictures:
        _set_spacing(item, spacing)
    return not pictures


def _set_spacing(region: Dataset, spacing: tuple[float, float]) -> None:
    region.PhysicalUnitsXDirection = region.PhysicalUnitsYDirection = CENTIMETRES
    region.PhysicalDeltaY = spacing[0] / 10
    region.PhysicalDeltaX = spacing[1] / 10


def _crop_region(region: Dataset, box: tuple[int, int, int, int]) -> bool:
    """Move a region into the box's coordinates. Return whether any of it is left."""
    for axis, start, end in (("X", box[0], box[2]), ("Y", box[1], box[3])):
        low, high = region[f"RegionLocationMin{axis}0"], region[f"RegionLocationMax{axis}1"]
        if high.value < start or low.value > end:
            return False
        # The reference pixel counts from the region's corner, which moves if the region is clipped.
        if (reference := region.get(f"ReferencePixel{axis}0")) is not None:
            setattr(region, f"ReferencePixel{axis}0", reference - max(start - low.value, 0))
        low.value = max(low.value - start, 0)
        high.value = min(high.value, end) - start
    return True


def _item_of(region: Region) -> Dataset:
    item = Dataset()
    item.RegionSpatialFormat = LAYOUT_CODES.get(region.layout, 0)
    item.RegionDataType = region.data_type
    item.RegionFlags = 0
    for keyword, value in zip(CORNERS, region.box, strict=True):
        setattr(item, keyword, value)
    for index, axis in enumerate("YX"):
        setattr(item, f"PhysicalUnits{axis}Direction", UNIT_CODES.get(region.units[index], 0))
        setattr(item, f"PhysicalDelta{axis}", region.deltas[index])
        if region.reference_pixel:
            setattr(item, f"ReferencePixel{axis}0", region.reference_pixel[index] - region.box[1 - index])
            setattr(item, f"ReferencePixelPhysicalValue{axis}", region.reference_values[index])
    return item


def _whole_region(shape: tuple[int, ...], spacing: tuple[float, float]) -> Dataset:
    box = (0, 0, shape[1] - 1, shape[0] - 1)
    return _item_of(Region(box, "2d", 1, ("cm", "cm"), (spacing[0] / 10, spacing[1] / 10), fits=True))


def set_timing(header: Dataset, excerpt: Excerpt) -> None:
    """Set the timing, which a multi-frame object must state. Without any, the interval is zero."""
    gaps = np.zeros(1) if excerpt.times is None else np.diff(excerpt.times) * 1000
    had_vector = header.pop("FrameTimeVector", None) is not None
    had_interval = header.pop("FrameTime", None) is not None
    header.NumberOfFrames = len(excerpt)
    if np.ptp(gaps) > _EVEN_MS or (had_vector and not had_interval and gaps.any()):
        header.FrameIncrementPointer = Tag("FrameTimeVector")
        header.FrameTimeVector = [decimal_string(gap) for gap in (0, *gaps)]
    else:
        header.FrameIncrementPointer = Tag("FrameTime")
        header.FrameTime = decimal_string(gaps.mean())
