"""A measured gamma spectrum."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import numpy as np

from echolume.errors import InputError

MIN_CHANNELS = 8
MAX_CHANNELS = 32_768


@dataclass(frozen=True, kw_only=True, eq=False)
class Spectrum:
    """One record of a spectrum file.

    Attributes
    ----------
    counts : float64, one for each channel.
    edges : the channels' edges in keV, one more than the counts; None unless the file is calibrated.
    fwhm : the peaks' width in channels, at each channel, if the file stores it.
    live_time, real_time : seconds, or None.
    start : when the measurement began, by the file's own clock, or None.
    title : the file's description of the measurement, or "".
    name : the file's name.
    records : a label for each record of the file, if it has several.
    record : which of those this is, or "sum".
    background_record : which of those is the background that was stored with this one, or None.
    notices : sentences for the user on how it was read.
    path : the file, or None.
    """

    counts: np.ndarray
    edges: np.ndarray | None = None
    fwhm: np.ndarray | None = None
    live_time: float | None = None
    real_time: float | None = None
    start: datetime | None = None
    title: str = ""
    name: str = ""
    records: tuple[str, ...] = ()
    record: int | str = 0
    background_record: int | None = None
    notices: tuple[str, ...] = ()
    path: Path | None = None


def check_channel_count(count: int) -> None:
    if count > MAX_CHANNELS:
        raise InputError(f"{count:,} channels are past the limit of {MAX_CHANNELS:,}")
    if count < MIN_CHANNELS:
        raise InputError(f"a spectrum has at least {MIN_CHANNELS} channels, and this has {count}")


def rebinned(counts: np.ndarray, edges: np.ndarray, new_edges: np.ndarray) -> np.ndarray:
    """Share each channel's counts among the new channels that it overlaps."""
    below = np.concatenate([[0.0], np.cumsum(counts)])
    return np.diff(np.interp(new_edges, edges, below)).clip(min=0)
