"""Deciding which patient, study and image a source is, and the names that replace them."""

import hashlib
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from echolume.deidentification.key import Key
from echolume.formats import Clip
from echolume.formats.file_errors import errors_prefixed
from echolume.formats.identity import DicomIdentity

# What operators and anonymisers enter for many patients alike.
_PLACEHOLDER = re.compile(
    r"0*|X+|N ?A|NONE|NULL|NO ?(ID|NAME)|UNKNOWN( UNKNOWN)?|ANON(YMOUS|YMI[SZ]ED)?( PATIENT)?"
    r"|REMOVED|TEST|TEMP|EMERGENCY|PATIENT ?(ID|NAME)?"
)
_HEAD_BYTES = 64 << 10


@dataclass(frozen=True, repr=False)  # Without a repr, no traceback or log can quote it.
class Origin:
    """Texts that are equal for two sources exactly when those are of one patient, study, series or image.

    The study, series and instance are the source's UIDs, where it has them.
    """

    patient: str
    study: str
    series: str
    instance: str
    content: str

    @classmethod
    def of(cls, identity: DicomIdentity | None, content: str) -> Self:
        """`content` is a digest of the source, which stands in for whatever its header lacks."""
        identity = identity or DicomIdentity()
        patient = _patient(identity) or _joined("study", identity.study_uid or identity.series_uid or content)
        visit = _joined(patient, identity.study_date, identity.study_id, identity.accession)
        study = identity.study_uid or visit
        series = identity.series_uid or _joined(study, identity.modality, identity.series_number)
        return cls(patient, study, series, identity.instance_uid or content, content)

    @classmethod
    def of_clip(cls, clip: Clip) -> Self:
        if clip.files:
            with errors_prefixed(clip.name):
                return cls.of(clip.identity, content_digest(clip.files, clip.identity))
        digest = hashlib.sha256(f"{len(clip)} {clip.shape}".encode())
        for index in (0, len(clip) // 2, -1):
            digest.update(clip[index].tobytes())
        return cls.of(clip.identity, digest.hexdigest())

    def file_stem(self, key: Key) -> str:
        return f"image-{key.token('image', self.content)}"

    def study_folder(self, key: Key) -> Path:
        return Path(key.pseudonym(self.patient), f"study-{key.token('study', self.study)[:8]}")


def content_digest(paths: Sequence[Path], identity: DicomIdentity | None) -> str:
    """Hash the files. Where an instance UID tells a file from others, its start and size are enough."""
    digest = hashlib.sha256()
    for path in paths:
        with path.open("rb") as file:
            if identity and identity.instance_uid and len(paths) == 1:
                digest.update(f"{identity.instance_uid!a} {path.stat().st_size}".encode())
                digest.update(file.read(_HEAD_BYTES))
            else:
                digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def is_placeholder(text: str) -> bool:
    """Whether a name or an ID is empty, or one that many patients are given."""
    return bool(_PLACEHOLDER.fullmatch(_words(text)))


def _joined(*parts: str) -> str:
    return json.dumps(parts)


def _words(text: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", text.upper()))


def _patient(identity: DicomIdentity) -> str:
    """Return what tells the patient from others, or "" if the header has nothing that does."""
    if not is_placeholder(identity.patient_id):
        return _joined("id", identity.patient_id, identity.patient_id_issuer)
    name = _words(identity.display_name)
    if not is_placeholder(name):
        return _joined("name", name, re.sub(r"\D", "", identity.birth_date))
    return ""
