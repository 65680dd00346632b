"""Small studies of simulated scans, with the patient's name in the header and in the picture."""

import functools

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from pydicom import uid

from echolume.live.simulator import simulated_clip
from support import dicom

BANNER = 40  # Rows above the scan, which hold the name.
MM_PER_PIXEL = 0.2
PATIENTS = {"P-1001": "Okafor^Adaeze", "P-1002": "Lindqvist^Sten", "P-1003": "Moreau^Inès"}


_scanner = functools.cache(simulated_clip)


@functools.cache
def _scan(index):
    return _scanner()[index]


def frames_of(name, count, first=0):
    banner = Image.new("L", (_scan(0).shape[1], BANNER))
    ImageDraw.Draw(banner).text((12, 8), name.replace("^", " ").upper(), 255, ImageFont.load_default(18))
    return np.stack([np.vstack([np.asarray(banner), _scan(first + index)]) for index in range(count)])


def save_study(folder, patient_id, clips=(2,), date="20240314"):
    """Write a file for each entry of `clips`, which is its number of frames, and return their paths."""
    folder.mkdir(parents=True)
    name = PATIENTS[patient_id]
    study = uid.generate_uid(entropy_srcs=[patient_id, date])
    paths = []
    for number, count in enumerate(clips, 1):
        frames = frames_of(name, count, first=3 * list(PATIENTS).index(patient_id) + number)
        box = (0, BANNER, frames.shape[2] - 1, frames.shape[1] - 1)
        data = dicom.dataset(
            frames,
            SpecificCharacterSet="ISO_IR 192",
            PatientName=name,
            PatientID=patient_id,
            StudyInstanceUID=study,
            SeriesInstanceUID=uid.generate_uid(entropy_srcs=[study]),
            StudyDate=date,
            StudyTime="093000",
            StudyDescription="Abdomen",
            Modality="US",
            InstanceNumber=number,
            FrameTime=40,
            SequenceOfUltrasoundRegions=[dicom.region(box, deltas=(MM_PER_PIXEL / 10,) * 2)],
        )
        paths.append(dicom.save(data, folder / f"IM{number:04}"))
    return paths
