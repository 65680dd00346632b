"""ORTEC's binary files: Maestro's CHN and GammaVision's SPC.

SandiaSpecUtils ignores their first channel, and rounds counts to single precision.
"""

import struct
from datetime import datetime
from pathlib import Path

import numpy as np

from echolume.errors import InputError
from echolume.formats.file_errors import check_length
from echolume.formats.spectra.calibrations import UnusableCalibration, polynomial_edges
from echolume.formats.spectra.records import Record, single_precision_seconds, single_record
from echolume.formats.spectrum import check_channel_count

_CHN_HEADER = struct.Struct("<8xII12xHH")  # Real and live ticks, the first channel, the number of channels.
_CHN_TRAILER = 512
_CHN_QUADRATIC = -102
_CHN_TITLE = 320  # In the trailer: its length, and up to 63 letters.
_MONTHS = (b"JAN", b"FEB", b"MAR", b"APR", b"MAY", b"JUN", b"JUL", b"AUG", b"SEP", b"OCT", b"NOV", b"DEC")
_TICKS_A_SECOND = 50
_FULL_RANGE_GAIN = 1000  # keV. A gain past this is for the whole range, not for one channel.

_SPC_RECORD = 128
_SPC_HEADER = np.dtype(
    {
        "names": ["kind", "calibration", "counts", "records", "channels", "first", "real", "live"],
        "formats": ["<u2", "<u2", "<u2", "<u2", "<u2", "<u2", "<f4", "<f4"],
        "offsets": [2, 34, 60, 62, 64, 88, 90, 94],
        "itemsize": _SPC_RECORD,
    }
)
_SPC_COUNTS = {1: "<u4", 5: "<f4"}
_SPC_TERMS = 20  # Where they start in the calibration record: three for energy, then three for width.


def read_chn(path: Path) -> list[Record]:
    content = path.read_bytes()
    if not content.startswith(b"\xff\xff"):
        raise InputError("it does not begin as a CHN file does")
    check_length(len(content), _CHN_HEADER.size)
    real_ticks, live_ticks, first, channels = _CHN_HEADER.unpack_from(content)
    # Some programs leave the number of channels at zero.
    channels = channels or max(len(content) - _CHN_HEADER.size - _CHN_TRAILER, 0) // 4
    counts = _counts(content, _CHN_HEADER.size, "<u4", channels)
    counts[:2] = counts[-2:] = 0  # As other readers do: analysers keep times and overflows there.
    trailer = content[_CHN_HEADER.size + 4 * channels :][:_CHN_TRAILER]
    stored = {"": lambda bounds: _chn_edges(trailer, bounds)}
    live, real = (ticks / _TICKS_A_SECOND or None for ticks in (live_ticks, real_ticks))
    (title,) = struct.unpack_from("64p", trailer.ljust(_CHN_TRAILER, b"\0"), _CHN_TITLE)
    title = " ".join(title.decode("latin-1").replace("\0", " ").split())
    return single_record(
        counts, first, stored, live, real, _chn_terms(trailer, 16), _chn_start(content), title
    )


def _chn_start(content: bytes) -> datetime | None:
    """Return the start, stored as DDMMMYY, then 1 for a year from 2000 on, then HHMM."""
    day, month, year, century, hour, minute = struct.unpack_from("2s3s2sc2s2s", content, 16)
    try:
        year = int(year) + (2000 if century == b"1" else 1900)
        second = int(content[6:8]) if content[6:8].isdigit() else 0
        return datetime(year, _MONTHS.index(month.upper()) + 1, int(day), int(hour), int(minute), second)
    except ValueError:
        return None


def _chn_terms(trailer: bytes, start: int) -> tuple[float, ...]:
    """Return a polynomial from the trailer. The older one has no quadratic terms, only arbitrary bytes."""
    if len(trailer) < start + 12:
        return ()
    quadratic = struct.unpack_from("<h", trailer)[0] == _CHN_QUADRATIC
    return struct.unpack_from("<3f" if quadratic else "<2f", trailer, start)


def _chn_edges(trailer: bytes, bounds: np.ndarray) -> np.ndarray | None:
    if not (terms := _chn_terms(trailer, 4)):
        raise UnusableCalibration("is missing from the end of the file")
    if terms[1] > _FULL_RANGE_GAIN:
        return polynomial_edges(terms, np.linspace(0, 1, len(bounds)))
    return polynomial_edges(terms, bounds)


def is_spc(head: bytes) -> bool:
    """Whether a file is SPC. Its first two numbers are too common, so its sizes must agree too."""
    if len(head) < _SPC_RECORD or not head.startswith(b"\x01\x00"):
        return False
    header = np.frombuffer(head, _SPC_HEADER, 1)[0]
    capacity = int(header["records"]) * _SPC_RECORD // 4
    sizes_agree = header["counts"] > 2 and capacity >= header["channels"] > capacity / 2
    return bool(header["kind"] in _SPC_COUNTS and sizes_agree)


def read_spc(path: Path) -> list[Record]:
    content = path.read_bytes()
    header = _array(content, 0, _SPC_HEADER, 1)[0]
    if not content.startswith(b"\x01\x00") or header["kind"] not in _SPC_COUNTS or header["counts"] < 2:
        raise InputError("it is not ORTEC's SPC file of counts; optical spectra use that ending too")
    start = _SPC_RECORD * (int(header["counts"]) - 1)
    counts = _counts(content, start, _SPC_COUNTS[header["kind"]], int(header["channels"]))
    terms = np.zeros(6)
    if header["calibration"]:
        record_start = _SPC_RECORD * (int(header["calibration"]) - 1)
        terms = _array(content, record_start + _SPC_TERMS, np.dtype("<f4"), 6)
    stored = {"": lambda bounds: polynomial_edges(terms[:3], bounds)}
    live, real = (single_precision_seconds(header[name]) for name in ("live", "real"))
    return single_record(counts, int(header["first"]), stored, live, real, terms[3:])


def _array(content: bytes, start: int, dtype: np.dtype, count: int) -> np.ndarray:
    check_length(len(content), start + count * dtype.itemsize)
    return np.frombuffer(content, dtype, count, start)


def _counts(content: bytes, start: int, dtype: str, channels: int) -> np.ndarray:
    stored = _array(content, start, np.dtype(dtype), channels)
    check_channel_count(channels)
    with np.errstate(invalid="ignore"):  # A NaN is refused later, with its channel.
        return stored.astype(float)
