"""Recognising a spectrum file by its content, and reading it with its format's module."""

import dataclasses
import os
import re
from pathlib import Path

from echolume.errors import InputError
from echolume.formats.file_errors import check_is_path, errors_prefixed
from echolume.formats.memory import describe_bytes
from echolume.formats.signatures import recognise
from echolume.formats.spectra import amptek, columns, iec, instruments, npes, ortec, spe
from echolume.formats.spectra.records import Record, choose
from echolume.formats.spectrum import MIN_CHANNELS, Spectrum
from echolume.formats.tables.reading import parse_table

MAX_BYTES = 256_000_000
_HEAD = 8192
_SIGNATURES = {
    "CHN": rb"\A\xff\xff.{14}[ \d]\d[A-Za-z ]{3}",
    "SPE": rb"\A(\xef\xbb\xbf)?\s*\$[A-Za-z_]\w*:|\A[^\x00]*?[\r\n]\$(SPEC_ID|MEAS_TIM|DATA):",
    "IEC": rb"\A(\xef\xbb\xbf)?\s*A004[^\r\n]*\s+A004",
    "ASCII SPC": rb"\A[^\x00]*?[\r\n]SpectrumText\s*:",
    "MCA": rb"<<PMCA SPECTRUM>>",
    "N42": rb"<(\w+:)?(RadInstrumentData|N42InstrumentData)\b",
    "RadiaCode XML": rb"<ResultDataFile\b",
    "NPES JSON": rb'"schemaVersion"\s*:\s*"NPES|"(resultData|energySpectrum)"\s*:',
}
# For binary files that have no signature, and for damaged ones.
_SUFFIXES = {".cnf": "CNF", ".chn": "CHN", ".spc": "SPC", ".n42": "N42"}
_CNF_BLOCK = rb"\A.{112}(.{48}){0,40}?\x00\x20\x01\x00"  # The acquisition's entry in the list of blocks.
# Other kinds are read by SandiaSpecUtils.
_READERS = {
    "table": columns.read_records,
    "SPE": spe.read_records,
    "CHN": ortec.read_chn,
    "SPC": ortec.read_spc,
    "IEC": iec.read_records,
    "MCA": amptek.read_records,
    "NPES JSON": npes.read_records,
}
FORMATS = "SPE, CHN, SPC, CNF, IEC, N42, MCA, TKA, RadiaCode XML, NPES JSON or a table of counts"


def _kind(path: Path, head: bytes) -> str | None:
    for name, pattern in _SIGNATURES.items():
        if re.search(pattern, head, re.DOTALL):
            return name
    if recognise(path):
        return None
    if ortec.is_spc(head):
        return "SPC"
    if b"\0" in head and re.match(_CNF_BLOCK, head, re.DOTALL):
        return "CNF"
    foreign = b"\0" in head or re.match(rb"(\xef\xbb\xbf)?\s*[<{]", head)
    return _SUFFIXES.get(path.suffix.lower()) if foreign else "table"


def _head(path: Path) -> bytes:
    if path.is_dir():
        raise InputError("it is a folder, not a spectrum file")
    if path.exists() and not path.is_file():
        raise InputError("it is not a regular file")
    with path.open("rb") as file:
        return file.read(_HEAD)


def looks_like_spectrum(path: str | os.PathLike[str]) -> bool:
    """Whether a file's first few kilobytes look like a spectrum. False if it cannot be read."""
    try:
        head = _head(path := Path(path))
        kind = _kind(path, head)
        if kind != "table":
            return kind is not None
        text = head.decode("utf-8-sig", errors="replace").replace("\r\n", "\n").replace("\r", "\n")
        if path.suffix.lower() in (".csv", ".tsv", ".tka"):
            return True
        return parse_table(text.rpartition("\n")[0] or text).values.size >= MIN_CHANNELS
    except (OSError, ValueError):
        return False


def read_spectrum(path: str | os.PathLike[str], record: int | str = 0) -> Spectrum:
    """Read a gamma spectrum.

    Parameters
    ----------
    path : path-like
        SPE, CHN, SPC, CNF, IEC 1455, N42, Amptek MCA, TKA, RadiaCode XML, NPES JSON, or a table.
    record : int, "sum" or "background"
        Which of the file's records. Measurements come first, then backgrounds. "sum" adds the measurements.

    Raises
    ------
    InputError
        With the file's name and the cause, if it is missing, damaged, foreign or too large, or if its
        counts are negative, not finite or all zero.
    """
    check_is_path(path)
    with errors_prefixed(os.fspath(path)):
        path = Path(path).absolute()
        return dataclasses.replace(choose(_records(path), record), name=path.name, path=path)


def _records(path: Path) -> list[Record]:
    head = _head(path)
    if not head:
        raise InputError("the file is empty")
    if (size := path.stat().st_size) > MAX_BYTES:
        raise InputError(
            f"{describe_bytes(size)} is past a spectrum file's limit of {describe_bytes(MAX_BYTES)}"
        )
    kind = _kind(path, head)
    if kind is None:
        raise InputError(f"it is not {FORMATS} in UTF-8")
    return _READERS[kind](path) if kind in _READERS else instruments.read_records(path, kind)
