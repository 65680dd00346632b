"""Recognising the files in which Echolume exports measurements."""

import re
from pathlib import Path

MAKER = "Echolume"
KEY_COLUMNS = ("file", "name", "shape", "frame", "points")  # Every version of the table has these.
_HEAD_BYTES = 4096
_STRUCTURED_REPORT = b"1.2.840.10008.5.1.4.1.1.88."


def is_report(path: Path) -> bool:
    """Return whether a file is a DICOM report or a CSV table of Echolume's. It reads 4 KiB at most."""
    return report_kind(path) is not None


def report_kind(path: Path) -> str | None:
    """Return "dicom", "table", or None for any other file and for one that cannot be read."""
    try:
        if not path.is_file():
            return None
        with path.open("rb") as file:
            head = file.read(_HEAD_BYTES)
    except (OSError, ValueError):
        return None
    if head[128:132] == b"DICM":  # The class is among the first elements, before any reference to another.
        return "dicom" if _STRUCTURED_REPORT in head[:256] and MAKER.encode() in head else None
    # Without the zeros, a table in UTF-16 is recognised too, so that its reader can say what to do.
    lines = head.replace(b"\0", b"").decode("latin-1").splitlines()
    return "table" if any(map(is_heading, lines)) else None


def is_heading(line: str) -> bool:
    """Return whether a line names the table's columns, with any separator and in any case."""
    if "points" not in (line := line.lower()):
        return False
    cells = {cell.strip("\"' \r\n\xa0\xef\xbb\xbf\xff\xfe") for cell in re.split("[,;\t|]", line)}
    return cells.issuperset(KEY_COLUMNS)
