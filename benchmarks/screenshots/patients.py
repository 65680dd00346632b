"""DICOM files of artificial patients, as a scanner would write them."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pydicom
from PIL import Image, ImageDraw, ImageFont
from pydicom import uid
from scipy import ndimage

from echolume.live.simulator import simulated_clip
from support import dicom, doppler
from support.phantoms import neck, organs

HEADING = 36  # The rows above the scan, which hold the patient's name.
_SPECKLE_WIDTH = (0.8, 1.5)


class Study(NamedTuple):
    letter: str
    date: str
    description: str

    def elements(self) -> dict[str, object]:
        study = uid.generate_uid(entropy_srcs=list(self))
        return {
            "PatientName": f"Phantom^{self.letter}",
            "PatientID": f"SIM-{self.letter}",
            "PatientBirthDate": "19700101",
            "StudyInstanceUID": study,
            "SeriesInstanceUID": uid.generate_uid(entropy_srcs=[study]),
            "StudyDate": self.date,
            "StudyTime": "093000",
            "StudyDescription": self.description,
        }


ABDOMEN = Study("A", "20250314", "Abdomen")
EARLIER_ABDOMEN = Study("A", "20240902", "Abdomen")
NECK = Study("B", "20250311", "Neck")
LIVER = Study("C", "20250227", "Liver")


class Scan(NamedTuple):
    frames: np.ndarray
    mm_per_pixel: float


def abdomen(count: int, seed: int = 0) -> Scan:
    clip = simulated_clip(seed)
    return Scan(np.stack([clip[index] for index in range(count)]), clip.spacing[0])


def linear_scan(study: Study, seed: int = 0) -> Scan:
    phantom = neck if study == NECK else organs
    return Scan(phantom(_SPECKLE_WIDTH, seed).noisy.round().astype(np.uint8)[None], 0.08)


def _save(data: pydicom.Dataset, study: Study, number: int) -> Path:
    data.update(study.elements())
    data.InstanceNumber = number
    folder = Path.home() / "Clinic" / f"{study.letter}{study.date}"
    folder.mkdir(parents=True, exist_ok=True)
    return dicom.save(data, folder / f"IM{number:04}")


def save_scan(study: Study, scan: Scan, number: int = 1, *, named: bool = False) -> Path:
    """Write it under ~/Clinic. If `named`, the patient's name is in the picture too."""
    top = HEADING if named else 0
    frames = np.pad(scan.frames, ((0, 0), (top, 0), (0, 0)))
    if named:
        heading = Image.new("L", (frames.shape[2], top))
        text = f"PHANTOM {study.letter}      SIM-{study.letter}      {study.date}      SIMULATED CLINIC"
        ImageDraw.Draw(heading).text((12, 8), text, 255, ImageFont.load_default(18))
        frames[:, :top] = heading
    box = (0, top, frames.shape[2] - 1, frames.shape[1] - 1)
    regions = [dicom.region(box, (scan.mm_per_pixel / 10,) * 2)]
    return _save(dicom.dataset(frames, FrameTime=40, SequenceOfUltrasoundRegions=regions), study, number)


def save_duplex(study: Study, number: int = 1) -> Path:
    """Write the tests' Doppler spectrum, with a baseline, under a small picture of the neck."""
    frame = doppler.frame()
    left, top, right, bottom = doppler.SPECTRUM
    spectrum = frame[top : bottom + 1, left : right + 1]
    speeds = (doppler.BASELINE - np.arange(top, bottom + 1))[:, None] * doppler.CM_S_PER_PIXEL
    edge = doppler.velocity(np.arange(spectrum.shape[1]) * doppler.SECONDS_PER_PIXEL)
    brightness = 0.25 + 0.9 * np.clip(speeds / edge, 0, 1) ** 2  # Most blood moves near the peak velocity.
    spectrum[:] = np.clip(ndimage.gaussian_filter(spectrum * brightness, (0.9, 0.4)), 0, 255)
    frame[doppler.BASELINE, left : right + 1] = 200
    left, top, right, bottom = doppler.PICTURE
    picture = Image.fromarray(linear_scan(NECK).frames[0])
    size = (right + 1 - left, bottom + 1 - top)
    frame[top : bottom + 1, left : right + 1] = picture.resize(
        size, box=(0, 0, picture.width, picture.width * size[1] / size[0])
    )
    regions = [dicom.region(doppler.PICTURE, (0.02, 0.02)), doppler.spectral_region()]
    return _save(dicom.dataset(frame[None], SequenceOfUltrasoundRegions=regions), study, number)
