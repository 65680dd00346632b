"""A PLUS device-set configuration."""

import contextlib
import itertools
import math
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from echolume.errors import InputError
from echolume.formats.file_errors import errors_prefixed

MAX_BYTES = 10_000_000
_MOST_FILES = 200
_LARGEST = 1e9


@dataclass(frozen=True, eq=False)
class PlusConfig:
    path: Path
    root: ElementTree.Element

    def elements(self, name: str) -> list[dict[str, str]]:
        """Return the attributes of every element of this name, at any depth. Their keys are in lower case."""
        found = (element for element in self.root.iter() if element.tag.lower() == name.lower())
        return [{key.lower(): value for key, value in element.attrib.items()} for element in found]


def read_config(path: str | os.PathLike[str] | PlusConfig) -> PlusConfig:
    if isinstance(path, PlusConfig):
        return path
    path = Path(path)
    with errors_prefixed(os.fspath(path)):
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"it is past the limit of {MAX_BYTES // 1_000_000} MB for a PLUS configuration")
        try:
            root = ElementTree.parse(path).getroot()
        except ElementTree.ParseError as error:
            raise InputError(f"it is not a PLUS configuration, which is XML: {error}") from error
    return PlusConfig(path, root)


def configs_in(folder: Path) -> list[PlusConfig]:
    """Return a folder's XML files that can be read, in the order of their names."""
    found = []
    with contextlib.suppress(OSError):
        for path in sorted(itertools.islice(folder.glob("*.[xX][mM][lL]"), _MOST_FILES)):
            with contextlib.suppress(InputError):
                if path.is_file():
                    found.append(read_config(path))
    return found


def numbers_of(element: Mapping[str, str], name: str, count: int, *, spare: int = 0) -> list[float]:
    """Return an attribute's `count` numbers, or [] if it is absent. Up to `spare` more are ignored."""
    text = element.get(name.lower(), "")
    try:  # Programs in some countries write a decimal comma.
        numbers = [float(word.rstrip(",").replace(",", ".")) for word in text.split()]
    except ValueError:
        numbers = [math.nan]
    if numbers and not (count <= len(numbers) <= count + spare and all(abs(n) <= _LARGEST for n in numbers)):
        wanted = "a number" if count == 1 else f"{count} numbers"
        raise InputError(f"its {name} must be {wanted}, not {text[:40]!r}")
    return numbers[:count]
