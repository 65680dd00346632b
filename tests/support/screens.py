"""Made-up scans that are hard on the tissue mask."""

import numpy as np
from scipy import ndimage

from support.phantoms import lettering, scan_shape, speckle_over

SHAPE = (300, 400)
LABELS = [(4, 4), (330, 4), (4, 255)]


def glaring_scan(seed=0):
    """A convex scan with thin, slanted reflectors that clip to white. Returns the frame and the scan."""
    random, (y, x) = np.random.default_rng(seed), np.indices(SHAPE)
    decibels = np.full(SHAPE, -12.0)
    for row, column, slope in random.uniform((100, 130, -1), (230, 270, 1), (14, 3)):
        decibels[(np.abs(y - row - slope * (x - column)) < 0.8) & (np.abs(x - column) < 9)] = 34
    scan = scan_shape("convex")
    return scan * speckle_over(decibels, (1.0, 1.8), seed)[0], scan


def with_bright_rim(frame, scan, level):
    """Some scan converters end every beam on one bright sample, just after a dark one."""
    frame, deep = frame.copy(), np.arange(len(frame))[:, None] > 225
    for depth, value in ((2, 45), (1, level)):
        frame[scan & ~ndimage.shift(scan, (-depth, 0), order=0) & deep] = value
    return frame


def shadowed_scan(kind, seed=0, island=-20.0):
    """A scan whose right flank is black but for an island, with labels. Returns it, the scan and the ink."""
    y, x = np.indices(SHAPE)
    decibels = -8 - 50 / (1 + np.exp((245 - x) / 4)) / (1 + np.exp((110 - y) / 6))
    decibels[np.hypot((y - 205) / 9, (x - 288) / 14) < 1] = island
    scan, ink = scan_shape(kind), lettering(SHAPE, LABELS) > 0
    trace = np.arange(100, 380)
    ink[np.rint(285 + 6 * np.sin(trace / 9)).astype(int), trace] = True
    frame = scan * speckle_over(decibels, (1.0, 1.8), seed)[0]
    frame[ink] = 220
    return frame, scan, ink
