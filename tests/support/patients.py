"""Small ultrasound files of invented patients, and a search of outputs for what was planted in them."""

import os

import numpy as np
import pydicom
from pydicom import uid
from scipy import ndimage

from echolume.deidentification.blanking import Blanking
from support import dicom

SHAPE = (200, 240)
SCAN = (50, 40, 189, 179)  # Left, top, right and bottom.
TISSUE = np.s_[55:165, 65:175]
LABEL = np.s_[6:14, 8:60]


def scan(count=1, seed=0):
    """Speckle in a rectangle on black, with a bright label outside it."""
    random = np.random.default_rng(seed)
    left, top, right, bottom = SCAN
    echoes = ndimage.gaussian_filter(random.normal(size=(2, count, *SHAPE)), (0, 0, 0.8, 1.3))
    envelope = np.hypot(*echoes)
    speckle = np.clip(105 + 45 * np.log(envelope / envelope.mean()), 8, 220)
    frames = np.zeros((count, *SHAPE), np.uint8)
    inside = np.s_[:, top : bottom + 1, left : right + 1]
    frames[inside] = speckle[inside]
    frames[:, *LABEL][..., ::3] = 255
    return frames


def blank_the_border(monkeypatch):
    """Blank a frame's outer tenth and the boxes, in place of the slow search for the scan and for text."""

    def find_blanking(clip, boxes, progress):
        return Blanking(border(clip.shape), clip.value_range[0]).with_boxes(boxes)

    monkeypatch.setattr("echolume.batch.deidentified.find_blanking", find_blanking)


def border(shape):
    rows, columns = (side // 10 for side in shape[:2])
    mask = np.ones(shape[:2], bool)
    mask[rows:-rows, columns:-columns] = False
    return mask


def item(**elements):
    result = pydicom.Dataset()
    for keyword, value in elements.items():
        setattr(result, keyword, value)
    return result


def image(frames=None, photometric="MONOCHROME2", syntax=uid.ExplicitVRLittleEndian, **elements):
    usual = {
        "PatientName": "Quillfeather^Zebedee",
        "PatientID": "MRN774411",
        "PatientBirthDate": "19570314",
        "PatientSex": "M",
        "StudyDate": "20210607",
        "StudyTime": "101500",
        "StudyInstanceUID": "1.2.826.0.1.3680043.9.7777.1",
        "SeriesInstanceUID": "1.2.826.0.1.3680043.9.7777.2",
        "SeriesNumber": 1,
        "InstanceNumber": 1,
        "ImageType": ["ORIGINAL", "PRIMARY"],
        "FrameIncrementPointer": 0x00181063,
        "FrameTime": "33.25",
        "SequenceOfUltrasoundRegions": [dicom.region(SCAN)],
    }
    return dicom.dataset(scan() if frames is None else frames, photometric, syntax, **(usual | elements))


def save(path, *arguments, **elements):
    path.parent.mkdir(parents=True, exist_ok=True)
    return dicom.save(image(*arguments, **elements), path)


def found_in(folder, values):
    """The values that are in any file's bytes or name under the folder, in either case."""
    paths = list(folder.rglob("*"))
    content = b"\n".join(
        [*(os.fsencode(path.relative_to(folder)) for path in paths)]
        + [path.read_bytes() for path in paths if path.is_file()]
    ).lower()
    return [value for value in values if value.lower().encode() in content]
