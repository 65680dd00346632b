"""Folders of patients and studies."""

import numpy as np
from pydicom import uid

from support.dicom import dataset, save


def image(path, *, level=100, frames=1, name="Doe^Jane", patient="P1", study="1.2.3", number=1, **elements):
    """A DICOM file of one grey `level`."""
    details = {
        "PatientName": name,
        "PatientID": patient,
        "StudyInstanceUID": study,
        "StudyDate": "20240131",
        "SeriesInstanceUID": f"{study or '1.2'}.1",
        "SeriesNumber": 1,
        "InstanceNumber": number,
    }
    path.parent.mkdir(parents=True, exist_ok=True)
    return save(dataset(np.full((frames, 48, 64), level, np.uint8), **details | elements), path)


def ct_series(folder, count=4, **elements):
    common = {
        "Modality": "CT",
        "SOPClassUID": uid.CTImageStorage,
        "SeriesInstanceUID": "1.2.9.9",
        "SeriesNumber": 7,
    }
    geometry = {"PixelSpacing": [1, 1], "ImageOrientationPatient": [1, 0, 0, 0, 1, 0]}
    return [
        image(folder / f"CT{k}", number=k + 1, ImagePositionPatient=[0, 0, k], **common | geometry | elements)
        for k in range(count)
    ]


def report(path, class_uid=uid.ComprehensiveSRStorage):
    """A DICOM object without pixels, in the study that `image` uses by default."""
    data = dataset(np.zeros((1, 1, 1), np.uint8), PatientName="Doe^Jane", PatientID="P1", Modality="SR")
    del data[0x0028_0000:]
    data.SOPClassUID = class_uid
    data.StudyInstanceUID = "1.2.3"
    data.StudyDate = "20240131"
    data.SeriesInstanceUID = "1.2.3.99"
    return save(data, path)


def clinic(folder):
    """Three patients. Return the clips in the panel's order, which is not that of their names."""
    adams = {"name": "Adams^Zoe", "patient": "007"}
    return [
        image(folder / "z" / "new" / "IM1", level=40, study="1.2.5", StudyDate="20240302", **adams),
        image(folder / "z" / "a" / "IM1", level=80, study="1.2.4", StudyDate="20230101", **adams),
        image(folder / "m" / "b.dcm", level=120, frames=3, number=2, StudyDescription="Thyroid"),
        image(folder / "m" / "a.dcm", level=160, number=10, StudyDescription="Thyroid"),
        image(
            folder / "a" / "IM1",
            level=200,
            name="Müller^Jörg",
            patient="M9",
            study="1.2.6",
            SpecificCharacterSet="ISO_IR 192",
        ),
    ]
