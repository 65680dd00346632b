"""A DICOM header as lines of text. Values are decoded here, because pydicom would log a malformed one."""

import contextlib
import itertools
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from pydicom import Dataset, uid
from pydicom.charset import convert_encodings, decode_bytes
from pydicom.datadict import get_entry, get_private_entry
from pydicom.dataelem import DataElement, RawDataElement
from pydicom.tag import BaseTag
from pydicom.valuerep import STR_VR, TEXT_VR_DELIMS

from echolume.formats.dicom.header import read_header
from echolume.formats.dicom.identity import text_of
from echolume.formats.file_errors import counted, errors_prefixed

MOST_ROWS = 50_000
MOST_CHARACTERS = 256
_MOST_NUMBERS = 16
_MOST_HEX_BYTES = 16
_MOST_DEPTH = 32
_NUMBER_CODES = {"US": "H", "SS": "h", "UL": "I", "SL": "i", "UV": "Q", "SV": "q", "FL": "f", "FD": "d"}
_SEQUENCE = "SQ"


class TagRow(NamedTuple):
    """An element, or the start of a sequence's item. `depth` counts the sequences and items that hold it."""

    tag: str
    name: str
    vr: str
    value: str
    depth: int = 0


def read_tag_rows(path: Path) -> list[TagRow]:
    """Return the file's meta information and its elements up to the pixels, in the file's order."""
    with errors_prefixed(path.name):
        header, _ = read_header(path)
    default = convert_encodings(None)
    every = itertools.chain(_rows(header.file_meta, default, 0), _rows(header, default, 0))
    rows = list(itertools.islice(every, MOST_ROWS))
    if next(every, None):
        rows.append(TagRow("", "The rest is not listed", "", f"The limit is {MOST_ROWS:,} rows."))
    return rows


def _rows(item: Dataset, encodings: list[str], depth: int) -> Iterator[TagRow]:
    if names := text_of(item, "SpecificCharacterSet"):
        with contextlib.suppress(Exception):  # pydicom converts an element on first use, and may fail.
            encodings = convert_encodings(item.get("SpecificCharacterSet", names))
    for tag in sorted(item.keys()):
        element = item.get_item(tag, keep_deferred=True)
        name, usual_vr = _describe(item, tag)
        vr = str(element.VR if element.VR not in (None, "UN") else usual_vr)
        row = TagRow(f"({tag.group:04X},{tag.element:04X})", name, vr, "", depth)
        if vr == _SEQUENCE:
            yield from _sequence_rows(item, tag, row, encodings)
        else:
            yield row._replace(value=_value_text(element, vr, encodings))


def _sequence_rows(item: Dataset, tag: BaseTag, row: TagRow, encodings: list[str]) -> Iterator[TagRow]:
    try:
        children = [child for child in item[tag].value if isinstance(child, Dataset)]
    except Exception:  # pydicom parses a sequence on first use, and fails in many ways.
        yield row._replace(value="malformed sequence")
        return
    too_deep = row.depth >= _MOST_DEPTH
    yield row._replace(value=counted(len(children), "item") + (", too deep to list" if too_deep else ""))
    for number, child in enumerate([] if too_deep else children, 1):
        yield TagRow("", f"Item {number}", "", "", row.depth + 1)
        yield from _rows(child, encodings, row.depth + 2)


def _describe(item: Dataset, tag: BaseTag) -> tuple[str, str]:
    """Return the name and the VR that the standard gives a tag, or that its maker is known to."""
    if tag.element == 0:
        return "Group Length", "UL"
    if tag.is_private_creator:
        return "Private Creator", "LO"
    try:
        if not tag.is_private:
            vr, _, name, *_ = get_entry(tag)
            return name, vr
        creator = getattr(item.get_item(tag.private_creator, keep_deferred=True), "value", None) or ""
        maker = creator.decode("latin-1") if isinstance(creator, bytes) else str(creator)
        vr, _, name, _ = get_private_entry(tag, maker.strip("\0 "))
        return f"Private: {name}", vr
    except KeyError:
        return "Private" if tag.is_private else "Unknown", "UN"


def _value_text(element: DataElement | RawDataElement, vr: str, encodings: list[str]) -> str:
    value = element.value
    if value is None or value == b"":
        return ""
    if not isinstance(value, bytes):  # pydicom has converted a few, in order to read the rest.
        text = "\\".join(map(str, value)) if getattr(element, "VM", 1) > 1 else str(value)
    elif vr in STR_VR:
        start = value[: 4 * MOST_CHARACTERS + 4]
        text = decode_bytes(start, encodings, TEXT_VR_DELIMS | set(b"\\^=" if vr == "PN" else b""))
    else:
        order = "<" if getattr(element, "is_little_endian", True) else ">"
        return _binary_text(value, vr, order)
    text = _one_line(text)
    known = uid.UID_dictionary.get(text) if vr == "UI" else None  # type: ignore[attr-defined]
    return f"{text} ({known[0]})" if known else text


def _binary_text(value: bytes, vr: str, order: str) -> str:
    code = "HH" if vr == "AT" else _NUMBER_CODES.get(vr)
    if code is None:
        start = value[: MOST_CHARACTERS + 1].rstrip(b"\0")
        readable = vr == "UN" and start and all(32 <= byte < 127 for byte in start)
        return _one_line(start.decode()) if readable else _hex_text(value)
    size = struct.calcsize(order + code)
    count, rest = divmod(len(value), size)
    if rest:
        return f"malformed; {_hex_text(value)}"
    numbers = struct.iter_unpack(order + code, value[: size * _MOST_NUMBERS])
    pattern = {"AT": "({:04X},{:04X})", "FL": "{:.8g}"}.get(vr, "{}")
    text = "\\".join(pattern.format(*number) for number in numbers)
    return f"{text}… ({count:,} values)" if count > _MOST_NUMBERS else text


def _hex_text(value: bytes) -> str:
    more = "…" if len(value) > _MOST_HEX_BYTES else ""
    return f"{counted(len(value), 'byte')}: {value[:_MOST_HEX_BYTES].hex(' ')}{more}"


def _one_line(text: str) -> str:
    text = text.rstrip("\0 ")
    start = "".join(character if character.isprintable() else " " for character in text[:MOST_CHARACTERS])
    return f"{start}…" if len(text) > MOST_CHARACTERS else start
