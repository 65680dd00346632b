"""Whether two clips are of the same patient."""

import enum
import re

from echolume.deidentification.origin import is_placeholder
from echolume.formats import Clip
from echolume.formats.identity import DicomIdentity


class Match(enum.Enum):
    SAME = "Same patient"
    DIFFERENT = "DIFFERENT PATIENTS"
    UNKNOWN = "Not known to be the same patient"


def match_patients(one: Clip, other: Clip) -> Match:
    """One detail that disagrees makes them different. Only a true ID that both have makes them the same."""
    if one.identity is None or other.identity is None:
        return Match.UNKNOWN
    pairs = zip(_details(one.identity), _details(other.identity), strict=True)
    if any(first and second and first != second for first, second in pairs):
        return Match.DIFFERENT
    unidentified = is_placeholder(one.identity.patient_id) or is_placeholder(other.identity.patient_id)
    return Match.UNKNOWN if unidentified else Match.SAME


def _details(identity: DicomIdentity) -> tuple[str, ...]:
    name = " ".join(re.findall(r"\w+", identity.display_name.casefold()))
    return identity.patient_id, identity.patient_id_issuer, name, re.sub(r"\D", "", identity.birth_date)
