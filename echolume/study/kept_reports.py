"""Finding the clips that a report's measurements were made on."""

import contextlib
import functools
import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from echolume.errors import InputError
from echolume.formats import Clip, read_clip
from echolume.formats.file_errors import errors_prefixed
from echolume.formats.listing import files_in
from echolume.formats.signatures import recognise
from echolume.measure import Worksheet, speckle_phantom
from echolume.measure.fingerprint import fingerprint_of
from echolume.measure.reported import ReportedClip
from echolume.measure.worksheet import clip_of
from echolume.study.database import places_of

PHANTOM = "Speckle phantom"
_MOST_FILES = 2000  # Of those in and below the report's folder.


@dataclass(frozen=True)
class Candidate:
    """A clip to try. `path` is None for one that is in no file."""

    path: Path | None
    open: Callable[[], contextlib.AbstractContextManager[Clip]] = field(compare=False)

    @classmethod
    def at(cls, path: Path) -> "Candidate":
        return cls(path, functools.partial(read_clip, path))


@dataclass(frozen=True)
class Found:
    """A part of a report on its clip. The worksheet's clip is a placeholder, so no file is left open."""

    part: ReportedClip
    candidate: Candidate
    worksheet: Worksheet
    fingerprint: str
    frame_count: int


def match(part: ReportedClip, candidate: Candidate, check: Callable[[], None]) -> Found:
    """Raise `InputError` with the cause unless the candidate is the clip that was measured."""
    with candidate.open() as clip:
        measurements = part.worksheet(clip, check=check).measurements
        worksheet = Worksheet(clip_of(clip[0], clip), measurements)
        return Found(part, candidate, worksheet, part.fingerprint or fingerprint_of(clip, check), len(clip))


class Search:
    """Looks for clips where they have been seen before, and in and below a folder. `check` may cancel."""

    def __init__(self, folder: Path, check: Callable[[], None]) -> None:
        self._folder = folder
        self._check = check
        self._marks: dict[Path, str] = {}

    def find(self, part: ReportedClip) -> Found | None:
        for candidate in self._candidates(part):
            self._check()
            with contextlib.suppress(InputError):
                return match(part, candidate, self._check)
        return None

    def _candidates(self, part: ReportedClip) -> Iterator[Candidate]:
        if part.name == PHANTOM:
            yield Candidate(None, speckle_phantom)
        if part.fingerprint:
            with contextlib.suppress(InputError):
                yield from map(Candidate.at, places_of(part.fingerprint))
        stated = Path(part.file)
        if stated.is_absolute() and not stated.drive.startswith("\\\\"):  # A table may not name a server.
            yield Candidate.at(stated)
        # A table has whole paths because several clips share a name, so then the name proves nothing.
        if part.name and (part.identifies_clip or part.file == part.name):
            yield Candidate.at(self._folder / part.name)
        if part.identifies_clip:
            yield from (Candidate.at(path) for path in self._files if path.name == part.name)
        if part.fingerprint:  # It may have been renamed, and most likely kept its suffix.
            suffix = Path(part.name).suffix
            for path in sorted(self._files, key=lambda path: path.suffix != suffix):
                self._check()
                if (path.suffix == suffix or part.instance_uid) and self._may_be(part, path):
                    yield Candidate.at(path)

    @functools.cached_property
    def _files(self) -> list[Path]:
        with contextlib.suppress(InputError, OSError):
            return list(itertools.islice(files_in(self._folder, deep=True), _MOST_FILES))
        return []

    def _may_be(self, part: ReportedClip, path: Path) -> bool:
        """Compare a file's instance UID or else its fingerprint. Each is read once for all the parts."""
        from echolume.formats.dicom.header import read_header
        from echolume.formats.dicom.identity import text_of

        if path not in self._marks:
            self._marks[path] = ""
            with contextlib.suppress(InputError), errors_prefixed(path.name):
                if recognise(path) == "dicom":
                    self._marks[path] = text_of(read_header(path)[0], "SOPInstanceUID")
                if not self._marks[path]:
                    with read_clip(path) as clip:
                        self._marks[path] = fingerprint_of(clip)
        return bool(mark := self._marks[path]) and mark in (part.fingerprint, part.instance_uid)
