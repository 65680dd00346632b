"""What the list of tags holds: a clip's rows, with or without the patient, and those that a search finds."""

import datetime
import re
from collections.abc import Iterator

from echolume.formats import Clip
from echolume.formats.clip import describe_frame
from echolume.formats.dicom.tag_list import TagRow, read_tag_rows
from echolume.formats.file_errors import errors_prefixed
from echolume.formats.identity import DicomIdentity

HIDDEN = "(hidden)"
_PATIENT_GROUP = "(0010,"


class Listing:
    """A clip's DICOM tags, or else what is known of it. Making one reads the file."""

    def __init__(self, clip: Clip, *, patient_shown: bool) -> None:
        self.title = clip.name
        file = clip.files[0] if clip.files else clip.path
        if clip.identity is None or file is None:
            self.rows = [TagRow("", name, "", value) for name, value in _facts(clip)]
        else:
            self.rows = read_tag_rows(file)
            if len(clip.files) > 1:
                self.title += f": {file.name}, one of its {len(clip.files):,} files"
            if not patient_shown:
                self.rows = _without_patient(self.rows, clip.identity)
        self._texts = [_searched_text(row) for row in self.rows]

    def search(self, query: str) -> list[TagRow]:
        """Return the rows that hold every word, with the sequences around them and the rows inside them."""
        words = query.casefold().split()
        if not words:
            return self.rows
        found: list[TagRow] = []
        around: list[TagRow] = []  # The sequences and items that hold this row, and are not in `found`.
        match_depth = None
        for row, text in zip(self.rows, self._texts, strict=True):
            while around and around[-1].depth >= row.depth:
                around.pop()
            if match_depth is not None and row.depth > match_depth:
                found.append(row)
            elif all(word in text for word in words):
                found += [*around, row]
                around = []
                match_depth = row.depth
            else:
                around.append(row)
                match_depth = None
        return found


def _searched_text(row: TagRow) -> str:
    """Return the row's text, in which "00100010" and "PatientName" are found too."""
    joined = re.sub(r"'s|\W", "", f"{row.tag}_{row.name}")
    return f"{row.tag} {row.name} {row.value} {joined}".casefold()


def _without_patient(rows: list[TagRow], identity: DicomIdentity) -> list[TagRow]:
    """Hide the patient's group of tags, every person's name, and values that repeat the name or the ID."""
    words = [*re.findall(r"\w{2,}", identity.patient_name), identity.patient_id, identity.birth_date]
    # A short word is hidden only where it stands alone, or an ID of "1" would hide every number.
    patterns = [
        re.escape(word) if len(word) > 3 else rf"(?<![^\W_]){re.escape(word)}(?![^\W_])"
        for word in words
        if word
    ]
    repeated = re.compile("|".join(patterns) or r"(?!)", re.IGNORECASE)

    def is_personal(row: TagRow) -> bool:
        return row.tag.startswith(_PATIENT_GROUP) or row.vr == "PN" or bool(repeated.search(row.value))

    return [row._replace(value=HIDDEN) if row.value and is_personal(row) else row for row in rows]


def _facts(clip: Clip) -> Iterator[tuple[str, str]]:
    yield "Name", clip.name
    if clip.path is not None:
        with errors_prefixed(clip.name):
            states = [file.stat() for file in clip.files or [clip.path]]
        changed = datetime.datetime.fromtimestamp(max(state.st_mtime for state in states))
        yield "Folder", str(clip.path.parent)
        yield "Files", f"{len(states):,}"
        yield "Size", f"{sum(state.st_size for state in states):,} bytes"
        yield "Last changed", f"{changed:%Y-%m-%d %H:%M:%S}"
    yield "Frames", f"{len(clip):,}"
    yield "Frame", describe_frame(clip.shape, clip.dtype)
    if clip.times is not None:
        yield "First to last frame", f"{clip.times[-1]:.4g} s"
        yield "Mean frame rate", f"{(len(clip) - 1) / clip.times[-1]:.4g} a second"
    spacing = clip.spacing
    yield "Pixel size", f"{spacing[1]:.6g} mm wide, {spacing[0]:.6g} mm high" if spacing else "not given"
    if clip.aspect != 1:
        yield "Pixel height over width", f"{clip.aspect:.4g}"
    if clip.lossy:
        yield "Lossy compression", clip.lossy
    for notice in clip.notices:
        yield "Notice", notice
