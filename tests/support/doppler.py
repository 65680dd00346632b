"""A duplex Doppler still, built from DICOM PS3.3 C.8.5.5, whose spectrum has a known envelope.

No scanner wrote it. One beat is v(t) = END + (PEAK - END) sin²(πt / SYSTOLE) in systole, and END after it.
"""

import numpy as np

from support.dicom import dataset, region, save

SHAPE = (480, 640)
PICTURE = (200, 20, 440, 180)
SPECTRUM = (40, 200, 599, 459)
BASELINE = 400  # The frame's row.
SECONDS_PER_PIXEL = 0.004
CM_S_PER_PIXEL = 0.5
PEAK = 90.0
END = 20.0
SYSTOLE = 0.32
BEAT = 0.8
VTI = END * BEAT + (PEAK - END) * SYSTOLE / 2
RESISTIVE_INDEX = (PEAK - END) / PEAK
SWEEPING = 0b10000
SCROLLING = 0b01000


def velocity(seconds):
    phase = np.asarray(seconds) % BEAT
    return END + (PEAK - END) * np.where(phase < SYSTOLE, np.sin(np.pi * phase / SYSTOLE) ** 2, 0)


def envelope(baseline=BASELINE):
    """The spectrum's edge over the second beat, as (x, y) at every column."""
    columns = np.arange(200, 401)
    rows = baseline - velocity(columns * SECONDS_PER_PIXEL) / CM_S_PER_PIXEL
    return np.column_stack([SPECTRUM[0] + columns, rows])


def spectral_region(box=SPECTRUM, **elements):
    """An element that is given as None is left out."""
    item = region(box, (SECONDS_PER_PIXEL, -CM_S_PER_PIXEL), units=(4, 7), layout=3)
    usual = {
        "RegionDataType": 3,
        "RegionFlags": 0,
        "ReferencePixelX0": box[2] - box[0],
        "ReferencePixelY0": BASELINE - box[1],
        "ReferencePixelPhysicalValueX": 0.0,
        "ReferencePixelPhysicalValueY": 0.0,
    }
    for keyword, value in (usual | elements).items():
        if value is not None:
            setattr(item, keyword, value)
    return item


def frame():
    rows, columns = np.indices(SHAPE)

    def within(box):
        return (columns >= box[0]) & (rows >= box[1]) & (columns <= box[2]) & (rows <= box[3])

    speeds = (BASELINE - rows) * CM_S_PER_PIXEL
    flow = (speeds >= 0) & (speeds <= velocity((columns - SPECTRUM[0]) * SECONDS_PER_PIXEL))
    speckle = np.random.default_rng(0).rayleigh(1, SHAPE)
    greys = 60 * speckle * within(PICTURE) + (90 + 45 * speckle) * (flow & within(SPECTRUM))
    return greys.clip(0, 255).astype(np.uint8)


def save_duplex(path, *others, frames=1, **elements):
    """`others` are further regions, and `elements` change the spectrum's."""
    regions = [region(PICTURE, (0.02, 0.02)), spectral_region(**elements), *others]
    return save(
        dataset(np.stack([frame()] * frames), SequenceOfUltrasoundRegions=regions, FrameTime=40), path
    )
