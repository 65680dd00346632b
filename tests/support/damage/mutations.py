"""Damage to a file's bytes, its text, its JSON or its DICOM elements. `random` is a `random.Random`."""

import copy
import io
import json
import re
import struct

_INTEGERS = (0, 1, 2, 3, 7, 16, 64, 127, 255, 256, 1000, 8192, 8193, 2**15, 10**6, 2**30, 2**31 - 1, -1, -2)
_FLOATS = (0.0, -1.0, 1e-38, 1e-20, 1e20, 3e38, float("inf"), float("-inf"), float("nan"))
_NUMERALS = (
    *b"0 1 2 3 -1 -7 0.5 1,5 255 8192 8193 65536 1000000 2147483648 99999999999999999999".split(),
    *b"1e-320 1e-30 1e30 1e308 -1e308 1e999 nan inf -inf 1.2.3 0x10 abc . -".split(),
    b"",
    b"9" * 5000,
)
_WORDS = (b"", b"True", b"none", b"LIST", b"LOCAL", b"%d", b"0", b'"', b"\x00", b"\xff", "²½٣".encode())
_VALUES = (
    *(None, True, False, 0, 1, -1, 0.5, 2**31, 10**30, 10**400, 1e-320, 1e308, float("nan"), float("inf")),
    *("", "text", "12", "a\nb", "x" * 5000),
    *([], [[]], [None], [1, 2], [[1, 2], [3]], ["a", "b"], {}, {"a": 1}),
)
_NUMBER, _WORD = re.compile(rb"-?\d+(\.\d+)?(e[-+]?\d+)?"), re.compile(rb"[A-Za-z_]{2,}")


def _position(data, random):
    """Choose a byte, often near the start or the end, where headers and indexes are."""
    near = min(int(random.expovariate(1 / 120)), len(data) - 1)
    return random.choice([near, len(data) - 1 - near, *[random.randrange(len(data))] * 3])


def _flip_bit(data, random):
    at = _position(data, random)
    return data[:at] + bytes([data[at] ^ 1 << random.randrange(8)]) + data[at + 1 :]


def _set_field(data, random):
    order, code = random.choice("<<>"), random.choice("BHHIIIQffd")
    width = struct.calcsize(order + code)
    value = random.choice(_FLOATS) if code in "fd" else random.choice(_INTEGERS) % 256**width
    at = _position(data, random)
    at -= at % random.choice([1, min(width, 2), width])
    return data[:at] + struct.pack(order + code, value) + data[at + width :]


def _cut(data, random):
    return data[: _position(data, random)]


def _splice(data, random):
    at, length = _position(data, random), random.choice([1, 2, 4, 8, 64])
    new = random.choice([b"", data[at : at + length] * 2, random.randbytes(length)])
    return data[:at] + new + data[at + length :]


def _replace(pattern, choices, data, random):
    """Replace a match. In a binary file the length is kept, so that what follows does not move."""
    if not (found := list(pattern.finditer(data))):
        return data
    match = random.choice(random.choice([found, found[:24]]))
    new = random.choice([*choices, *[random.choice(found)[0]] * 3])
    if b"\0" in data[: match.start()] or data.startswith(b"\x93"):
        new = new.ljust(len(match[0]))[: len(match[0])]
    return data[: match.start()] + new + data[match.end() :]


def _set_number(data, random):
    return _replace(_NUMBER, _NUMERALS, data, random)


def _set_word(data, random):
    return _replace(_WORD, _WORDS, data, random)


def _move_line(data, random):
    lines = data.splitlines(keepends=True)
    at = random.randrange(min(len(lines), random.choice([16, len(lines)])))
    line = lines.pop(at)
    for _ in range(random.randrange(3)):
        lines.insert(random.choice([at, random.randrange(len(lines) + 1)]), line)
    return b"".join(lines)


def in_json(data, random):
    holder = [json.loads(data)]
    for _ in range(random.choice([1, 1, 2])):
        parent, key = holder, 0
        while isinstance(node := parent[key], list | dict) and node and random.random() < 0.85:
            parent, key = node, random.choice(list(node) if isinstance(node, dict) else range(len(node)))
        if parent is not holder and random.random() < 0.15:
            del parent[key]
        else:
            parent[key] = copy.deepcopy(random.choice(_VALUES))
    return json.dumps(holder[0]).encode()


def in_dicom(data, random):
    import pydicom
    from pydicom.dataelem import RawDataElement

    item = whole = pydicom.dcmread(io.BytesIO(data))
    while (element := item[random.choice(list(item.keys()))]).VR == "SQ" and random.random() < 0.9:
        item = random.choice(element.value)
    vr, count = element.VR, random.choice([1, max(element.VM, 1), max(element.VM, 1), 2, 6])
    if code := {"US": "H", "UL": "I", "FD": "d"}.get(vr):
        numbers = _FLOATS if vr == "FD" else [number % 2**16 for number in _INTEGERS]
        value = struct.pack(f"<{count}{code}", *random.choices(numbers, k=count))
    else:
        vr = "LO" if vr == "SQ" else vr
        value = b"\\".join(
            random.choices([*_NUMERALS[:-1], b"RGB", b"PALETTE COLOR", b"MONOCHROME1"], k=count)
        )
    if random.random() < 0.2:
        del item[element.tag]
    elif element.keyword != "PixelData":
        value += b" " * (len(value) % 2)
        item._dict[element.tag] = RawDataElement(element.tag, vr, len(value), value, 0, False, True)
    whole.save_as(written := io.BytesIO())
    return written.getvalue()


def mutated(data, random, structured=None):
    if structured and random.random() < 0.6:
        return structured(data, random)
    binary, text = [_flip_bit, _set_field, _set_field, _set_field], [_set_number, _set_number, _set_word]
    kinds = binary * 3 + text if b"\0" in data[:64] else binary + text * 3 + [_move_line] * 3
    for _ in range(random.choice([1, 1, 1, 2, 4])):
        data = random.choice([*kinds, _cut, _splice])(data, random) if data else data
    return data
