"""A measured gamma spectrum."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

MAX_CHANNELS = 16_384


@dataclass(frozen=True, kw_only=True, eq=False)
class Spectrum:
    """One record of a spectrum file.

    Attributes
    ----------
    counts : float64, one for each channel.
    edges : the channels' edges in keV, one more than the counts; None unless the file is calibrated.
    live_time, real_time : seconds, or None.
    name : the file's name.
    records : a label for each record of the file, if it has several.
    record : which of those this is, or "sum".
    notices : what the user should be told about how it was read.
    path : the file, or None.
    """

    counts: np.ndarray
    edges: np.ndarray | None = None
    live_time: float | None = None
    real_time: float | None = None
    name: str = ""
    records: tuple[str, ...] = ()
    record: int | str = 0
    notices: tuple[str, ...] = ()
    path: Path | None = None
