"""A PLUS device-set configuration."""

import os
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from echolume.errors import InputError
from echolume.formats.file_errors import errors_prefixed

MAX_BYTES = 10_000_000


@dataclass(frozen=True, eq=False)
class PlusConfig:
    path: Path
    root: ElementTree.Element

    def elements(self, name: str) -> list[dict[str, str]]:
        """Return the attributes of every element of this name, at any depth. Their keys are in lower case."""
        found = (element for element in self.root.iter() if element.tag.lower() == name.lower())
        return [{key.lower(): value for key, value in element.attrib.items()} for element in found]


def read_config(path: str | os.PathLike[str]) -> PlusConfig:
    path = Path(path)
    with errors_prefixed(os.fspath(path)):
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"it is past the limit of {MAX_BYTES // 1_000_000} MB for a PLUS configuration")
        try:
            root = ElementTree.parse(path).getroot()
        except ElementTree.ParseError as error:
            raise InputError(f"it is not a PLUS configuration, which is XML: {error}") from error
    return PlusConfig(path, root)
