"""Clips of made-up patients, and measurements of every kind to put on them."""

import contextlib

from pydicom import uid

from echolume import read_clip
from echolume.measure import SHAPES, Measurement
from echolume.measure.entries import Entry, Frames
from echolume.measure.fingerprint import fingerprint_of
from echolume.study.database import Work, synchronise
from support.dicom import dataset, region, save
from support.frames import stack

_ROWS = [
    ("Known", "distance", [(10, 10), (40, 50)], {"known_length": 12.345}),
    ("Lésion 肝", "ellipse", [(20, 30), (60, 40), (35, 60)], {"frame": 2}),
    ("'5", "polygon", [(70, 20), (110.125, 20), (90, 70.5)], {"background": True}),
    ("007", "point", [(50, 50)], {"frame": 1}),
    ("=A1", "angle", [(10, 80), (30, 60), (50, 80)], {}),
    ("R1", "arrow", [(100, 90), (120, 70)], {"text": '-2, "cyst"; left\nlobe'}),
    ("T1", "text", [(130, 20)], {"text": "1.5"}),
    ("V1", "envelope", [(10, 90), (20, 70), (30, 90)], {}),
]
EVERY_KIND = tuple(Measurement(name, SHAPES[kind](points), **fields) for name, kind, points, fields in _ROWS)


def line(name, y=10, **fields):
    return Measurement(name, SHAPES["distance"]((10, y), (60, y)), **fields)


def save_cine(path, frames=None, patient="0042", instance="1.2.3.4.5", **elements):
    """A calibrated cine of 0.2 mm pixels."""
    frames = stack(4, (101, 150)) if frames is None else frames
    elements = {
        "SpecificCharacterSet": "ISO_IR 100",
        "PatientName": "Müller^Anna",
        "PatientID": patient,
        "StudyDate": "20240229",
        "StudyInstanceUID": "1.2.3.4",
        "SeriesInstanceUID": "1.2.3.4.1",
        "SOPInstanceUID": instance or uid.generate_uid(),
        "SequenceOfUltrasoundRegions": [region((0, 0, 149, 100), (0.02, 0.02))],
        "FrameTime": 40,
    } | elements
    path.parent.mkdir(parents=True, exist_ok=True)
    return save(dataset(frames, **elements), path)


class Window:
    """What a window does with the database, for one clip."""

    def __init__(self, path):
        self.path = path
        self.work = Work()
        self.keep()

    def keep(self, *measurements, mask=None):
        """Replace the window's work with this, and give the names that it then has."""
        with read_clip(self.path) as clip:
            frames = Frames(clip)
            ours = Work(tuple(frames.placed(Entry(each)) for each in measurements), mask)
            opened = contextlib.nullcontext(clip)
            self.work = synchronise(fingerprint_of(clip), lambda: opened, self.work, ours, self.path)
        return [each.name for each in self.work.measurements]
