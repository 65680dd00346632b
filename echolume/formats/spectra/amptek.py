"""Amptek's MCA files. SandiaSpecUtils ignores their calibration, and takes the gain setting for one."""

import re
from pathlib import Path

import numpy as np

from echolume.errors import InputError
from echolume.formats.header_fields import positive
from echolume.formats.spectra import calibrations
from echolume.formats.spectra.records import KEV_IN, Record, counts_from_text, single_record, start_from_text


def read_records(path: Path) -> list[Record]:
    text = path.read_text(encoding="latin-1")
    parts = re.split(r"<<([^<>\n]+)>>", text)
    sections = dict(zip(parts[1::2], parts[2::2], strict=True))
    if "DATA" not in sections or parts[-2] == "DATA":
        raise InputError("it is cut short: it needs its counts between <<DATA>> and <<END>>")
    counts = counts_from_text(sections["DATA"])
    times = (re.search(rf"{name}_TIME *-(.*)", sections["PMCA SPECTRUM"]) for name in ("LIVE", "REAL"))
    live, real = (positive(time and time[1].replace(",", ".")) for time in times)
    stored = sections.get("CALIBRATION", "").replace(",", ".")
    began = re.search(r"START_TIME *-(.*)", sections["PMCA SPECTRUM"])
    start = start_from_text(began[1]) if began else None
    return single_record(counts, 0, {"": lambda bounds: _edges(stored, bounds)}, live, real, start=start)


def _edges(section: str, bounds: np.ndarray) -> np.ndarray | None:
    """Return a straight line through the listed peaks. The unit's label is often left at "Channel"."""
    rows = re.findall(r"(?m)^[ \t]*([\d.]+)[ \t]+([\d.]+(?:[eE][-+]?\d+)?)[ \t]*$", section)
    unit = re.search(r"LABEL.*\b([km]?ev)\b", section, re.IGNORECASE)
    points = np.array(rows, float).reshape(-1, 2) * (1, KEV_IN[unit[1].lower() if unit else "kev"])
    return calibrations.fitted_edges(points, bounds, degree=1)
