"""Where a file belongs in a list: under its patient and study, or else under its folder.

Each function returns a key that both tells the groups apart and puts them in order.
"""

import functools
import sys
from collections.abc import Sequence

from echolume.formats.file_errors import counted
from echolume.formats.identity import DicomIdentity, clock_text
from echolume.formats.listing import name_order
from echolume.study.entry import CLIPS, VOLUMES, IndexEntry, Kind

Key = tuple[object, ...]
# The time of day of each study in a list. Its first file decides, because its files may disagree.
StudyTimes = dict[Key, int]

_PATIENTS = 0
_FOLDERS = 1
_order = functools.lru_cache(1024)(name_order)  # Many files repeat a name or a number, and share its key.


def place_of(entry: IndexEntry, times: StudyTimes | None = None) -> tuple[Key, ...]:
    """Return the keys of the entry's headings, from the outermost, and last that of its own row.

    With `times`, which is filled meanwhile, the studies of one day are in the order of their times.
    """
    if entry.identity is None:
        folder = (_FOLDERS, *map(_order, entry.path.parent.parts))
        return folder, (name_order(entry.path.name), entry.cause)
    study = study_key(entry)
    if times is not None:
        day, *rest = study
        time = int(clock_text(entry.identity.study_time).replace(":", "").ljust(6, "0"))
        study = (day, -times.setdefault(study, time), *rest)
    return patient_key(entry), study, _row_key(entry, entry.identity)


def patient_key(entry: IndexEntry) -> Key:
    """Files are one patient's only if the name, the ID, its issuer and the birth date all agree."""
    identity = entry.identity or DicomIdentity()
    name = identity.patient_name.rstrip("^= ").casefold()
    # Nothing shows that two studies without a name or an ID are of one person.
    unknown = () if name or identity.patient_id else study_key(entry)
    numbers = (_order(identity.patient_id), identity.patient_id_issuer, identity.birth_date)
    return _PATIENTS, not name, _order(name), *numbers, unknown


def study_key(entry: IndexEntry) -> Key:
    """The newest study comes first. One without a UID is known by its numbers, its date and its folder."""
    identity = entry.identity or DicomIdentity()
    date = identity.date
    age = -date.toordinal() if date else 0
    if identity.study_uid:
        return age, identity.study_uid
    return age, "", identity.study_id, identity.accession, str(entry.path.parent)


def _row_key(entry: IndexEntry, identity: DicomIdentity) -> Key:
    """Images come first, in the order of their numbers. A series' slices in one folder share a row."""
    rank = 0 if entry.kind in (*CLIPS, *VOLUMES, Kind.DAMAGED) else 1
    series = (rank, _order(identity.series_number), identity.series_uid)
    folder = sys.intern(str(entry.path.parent))
    if entry.kind is Kind.SLICE:
        return *series, 0, folder
    number = _order(identity.instance_number)
    return *series, 1, number, entry.time, folder, name_order(entry.path.name), entry.cause


def list_order(entry: IndexEntry, times: StudyTimes | None = None) -> Key:
    """Return the key that sorts files as the study panel does."""
    number = entry.identity.instance_number if entry.identity else ""
    return place_of(entry, times), _order(number), name_order(entry.path.name)


def summary_of(entries: Sequence[IndexEntry]) -> str:
    places = [place_of(entry) for entry in entries if entry.identity]
    return summary(
        patients=len({place[0] for place in places}),
        studies=len({place[:2] for place in places}),
        files=len(entries),
        damaged=sum(entry.kind is Kind.DAMAGED for entry in entries),
    )


def summary(*, patients: int, studies: int, files: int, damaged: int) -> str:
    """Return a text such as "2 patients, 3 studies, 40 files, 1 damaged"."""
    parts = [counted(files, "file")]
    if patients:
        parts[:0] = [counted(patients, "patient"), "1 study" if studies == 1 else f"{studies:,} studies"]
    if damaged:
        parts.append(f"{damaged:,} damaged")
    return ", ".join(parts)
