"""Small DICOM files."""

import numpy as np
import pydicom
from pydicom import uid
from pydicom.encaps import encapsulate


def dataset(frames, photometric="MONOCHROME2", syntax=uid.ExplicitVRLittleEndian, **elements):
    """`frames` is (count, rows, columns) or (count, rows, columns, 3)."""
    data = pydicom.Dataset()
    data.file_meta = pydicom.FileMetaDataset()
    data.file_meta.TransferSyntaxUID = syntax
    data.SOPClassUID, data.SOPInstanceUID = uid.UltrasoundMultiFrameImageStorage, uid.generate_uid()
    data.Modality, data.PhotometricInterpretation = "US", photometric
    data.NumberOfFrames, data.Rows, data.Columns = frames.shape[:3]
    data.SamplesPerPixel = 3 if frames.ndim == 4 else 1
    if frames.ndim == 4:
        data.PlanarConfiguration = 0
    data.BitsAllocated = data.BitsStored = 8 * frames.itemsize
    data.PixelRepresentation = int(frames.dtype.kind == "i")
    for keyword, value in elements.items():
        setattr(data, keyword, value)
    data.HighBit = data.BitsStored - 1
    stored = np.moveaxis(frames, 3, 1) if data.get("PlanarConfiguration") else frames
    if syntax == uid.ExplicitVRBigEndian:
        stored = stored.byteswap()
    data.add_new("PixelData", "OW" if frames.itemsize > 1 else "OB", stored.tobytes())
    return data


def with_streams(data, syntax, streams, **options):
    data.file_meta.TransferSyntaxUID = syntax
    data.add_new("PixelData", "OB", encapsulate(list(streams), **options))
    return data


def save(data, path):
    pydicom.dcmwrite(path, data, enforce_file_format=True)
    return path


def region(box, deltas=(0.02, 0.01), units=(3, 3), layout=1):
    """`deltas` and `units` are (x, y)."""
    item = pydicom.Dataset()
    item.RegionSpatialFormat, item.RegionDataType = layout, 1
    item.RegionLocationMinX0, item.RegionLocationMinY0, item.RegionLocationMaxX1, item.RegionLocationMaxY1 = (
        box
    )
    item.PhysicalUnitsXDirection, item.PhysicalUnitsYDirection = units
    item.PhysicalDeltaX, item.PhysicalDeltaY = deltas
    return item
