"""Amptek's MCA files. SandiaSpecUtils ignores their calibration, and takes the gain setting for one."""

import re
from pathlib import Path

import numpy as np

from echolume.errors import InputError
from echolume.formats.clip import positive
from echolume.formats.spectra.records import KEV_IN, Record, counts_from_text
from echolume.formats.spectrum import Spectrum


def read_records(path: Path) -> list[Record]:
    text = path.read_text(encoding="latin-1")
    parts = re.split(r"<<([^<>\n]+)>>", text)
    sections = dict(zip(parts[1::2], parts[2::2], strict=True))
    if "DATA" not in sections or parts[-2] == "DATA":
        raise InputError("it is cut short: it needs its counts between <<DATA>> and <<END>>")
    counts = counts_from_text(sections["DATA"])
    live, real = (re.search(rf"{name}_TIME *-(.*)", sections["PMCA SPECTRUM"]) for name in ("LIVE", "REAL"))
    spectrum = Spectrum(
        counts=counts,
        edges=_edges(sections.get("CALIBRATION", "").replace(",", "."), len(counts)),
        live_time=positive(live and live[1].replace(",", ".")),
        real_time=positive(real and real[1].replace(",", ".")),
    )
    return [Record("", lambda: spectrum)]


def _edges(section: str, channels: int) -> np.ndarray | None:
    """A straight line through the listed peaks. The unit's label is often left at "Channel"."""
    points = np.array(
        re.findall(r"(?m)^[ \t]*([\d.]+)[ \t]+([\d.]+(?:[eE][-+]?\d+)?)[ \t]*$", section), float
    )
    if len(points) < 2 or not (points < 1e30).all() or np.ptp(points[:, 0]) == 0 or np.array_equal(*points.T):
        return None
    unit = re.search(r"LABEL.*\b([km]?ev)\b", section, re.IGNORECASE)
    line = np.polyfit(points[:, 0], points[:, 1] * KEV_IN[unit[1].lower() if unit else "kev"], 1)
    return np.polyval(line, np.arange(channels + 1) - 0.5)
