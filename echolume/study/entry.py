"""What a list of studies knows about one file."""

import enum
from dataclasses import dataclass
from pathlib import Path

from echolume.formats.identity import DicomIdentity


class Kind(enum.StrEnum):
    STILL = "still"  # DICOM.
    CINE = "cine"  # DICOM.
    PICTURE = "picture"  # One or more frames in another format.
    VIDEO = "video"
    SLICE = "slice"  # One file of a CT, MR or PET series.
    VOLUME = "volume"  # A whole volume in one file.
    MEASUREMENTS = "measurements"  # A structured report that Echolume wrote.
    REPORT = "report"  # Any other structured report.
    OTHER = "other"  # DICOM that is neither an image nor a report.
    DAMAGED = "damaged"


CLIPS = (Kind.STILL, Kind.CINE, Kind.PICTURE, Kind.VIDEO)
VOLUMES = (Kind.SLICE, Kind.VOLUME)


@dataclass(frozen=True, slots=True, repr=False)  # Without a repr, no traceback or log can quote it.
class IndexEntry:
    """One file, as its header describes it.

    Attributes
    ----------
    path : the file; or a folder that cannot be read.
    identity : the patient, the study and the UIDs; None if it is not DICOM, or is too damaged to tell.
    frames, rows, columns : as a DICOM header states them, or else None.
    time : when a DICOM image was taken, as it is stored (HHMMSS), or "".
    cause : why it cannot be read, if its `kind` is "damaged".
    duplicate_of : an earlier file of the same instance, or None.
    """

    path: Path
    kind: Kind
    identity: DicomIdentity | None = None
    frames: int | None = None
    rows: int | None = None
    columns: int | None = None
    time: str = ""
    cause: str = ""
    duplicate_of: Path | None = None


def damaged(path: Path, cause: str, identity: DicomIdentity | None = None) -> IndexEntry:
    return IndexEntry(path, Kind.DAMAGED, identity, cause=cause)
