"""Output names that carry nothing over from the inputs, and are the same in every run with one key."""

import collections
import contextlib
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from echolume.deidentification.key import Key
from echolume.deidentification.origin import Origin, content_digest
from echolume.formats.identity import DicomIdentity
from echolume.formats.listing import is_frame, natural_order
from echolume.formats.signatures import recognise

_SAME_ID = (
    "Another input has this Patient ID with another birth date, and gets the same pseudonym. "
    "Check that they are one patient."
)


def anonymous_stems(sources: Iterable[Path], key: Key) -> Iterator[tuple[Path, tuple[str, ...]]]:
    """Yield each source's relative path without a suffix, and notices.

    DICOM goes by patient and study. Other files stay together if they share a folder.
    """
    seen: collections.Counter[Path] = collections.Counter()
    birth_dates: dict[str, str] = {}
    for source in sources:
        identity = None
        content = os.path.realpath(source)
        with contextlib.suppress(Exception):  # Its job will report why it cannot be read.
            files = _files(source)
            identity = _identity(files[0])
            content = content_digest(files, identity)
        origin = Origin.of(identity, content)
        notices = []
        if identity is None:
            folder = Path(f"pictures-{key.token('folder', os.path.realpath(source.parent))[:8]}")
        else:
            folder = origin.study_folder(key)
            born = "".join(filter(str.isdecimal, identity.birth_date))
            if born and birth_dates.setdefault(origin.patient, born) != born:
                notices.append(_SAME_ID)
        stem = folder / origin.file_stem(key)
        seen[stem] += 1
        yield (stem if seen[stem] == 1 else stem.with_name(f"{stem.name}-{seen[stem]}")), tuple(notices)


def _files(source: Path) -> list[Path]:
    if not source.is_dir():
        return [source] if source.is_file() else []
    return sorted((path for path in source.iterdir() if is_frame(path, recognise)), key=natural_order)


def _identity(path: Path) -> DicomIdentity | None:
    if recognise(path) != "dicom":
        return None
    from pydicom.tag import Tag

    from echolume.formats.dicom.header import read_header
    from echolume.formats.dicom.identity import KEYWORDS, identity_of

    tags = [Tag(keyword) for keyword in ("SpecificCharacterSet", *KEYWORDS.values())]
    return identity_of(read_header(path, tags)[0])
