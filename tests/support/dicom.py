"""Small DICOM files."""

import shutil
import subprocess

import numpy as np
import pydicom
import pytest
from pydicom import uid
from pydicom.dataelem import RawDataElement
from pydicom.encaps import encapsulate
from pydicom.tag import Tag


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


def save_with_raw(data, path, **elements):
    """Each keyword is (VR, bytes), written as it is."""
    data = pydicom.dcmread(save(data, path))
    for keyword, (vr, value) in elements.items():
        value += b" " * (len(value) % 2)
        data[Tag(keyword)] = RawDataElement(Tag(keyword), vr, len(value), value, 0, False, True)
    data.save_as(path)
    return path


def errors_in(path):
    """The errors that dciodvfy finds."""
    if not shutil.which("dciodvfy"):
        pytest.skip("needs dciodvfy, from dicom3tools")
    report = subprocess.run(["dciodvfy", path], capture_output=True, text=True, errors="replace", check=False)
    errors = {line for line in report.stderr.splitlines() if "Error" in line or "Abort" in line}
    assert errors or report.returncode == 0, report.stderr
    return errors
