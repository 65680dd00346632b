"""The time that separating echoes takes, on simulated lines and on a frame of real speckle."""

import os
import timeit
from functools import partial
from pathlib import Path

import numpy as np
from common import report
from scipy.signal import gausspulse

from echolume import read_lines, separate_echoes
from echolume.backends import get_backend

random = np.random.default_rng(0)
times = (np.arange(2000)[:, None, None] - random.uniform(0, 2000, (128, 20))) / 40e6
lines = (gausspulse(times, 5e6, 0.6) * random.uniform(0.2, 1, (128, 20))).sum(axis=2)
lines += random.normal(0, 0.005, lines.shape)
cases = {
    "128 lines of 20 echoes": partial(separate_echoes, lines, sampling_rate=40, frequency=5, bandwidth=0.6)
}
if folder := os.environ.get("ECHOLUME_SAMPLES"):
    with read_lines(Path(folder, "raw", "MouseLiverRF.mha")) as raw:
        cases["128 lines of liver"] = partial(separate_echoes, raw[0].T, sampling_rate=60)
for backend in sorted({"cpu", get_backend("auto").name}):
    for name, case in cases.items():
        count = len(case(backend=backend))
        seconds = min(timeit.repeat(partial(case, backend=backend), number=1, repeat=3))
        report(f"{name}, {backend}", f"{1000 * seconds:,.0f} ms for {count:,} echoes")
