"""C-ECHO and C-FIND."""

import io
import threading
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from pydicom import Dataset, config
from pydicom.datadict import dictionary_VR
from pydicom.dataelem import DataElement
from pynetdicom.dimse_primitives import C_ECHO, C_FIND, C_GET
from pynetdicom.dsutils import decode, encode
from pynetdicom.presentation import PresentationContext

from echolume.formats.dicom.identity import identity_of, text_of
from echolume.pacs import statuses
from echolume.pacs.contexts import FIND, VERIFICATION, Offer
from echolume.pacs.link import Link, associated, unexpected, unknown_caller
from echolume.pacs.query import Found, Query, Study
from echolume.pacs.server import PacsError, Server
from echolume.pacs.sockets import Disconnected, Dropped

_RETURNED = ("PatientBirthDate", "PatientSex", "StudyTime", "StudyID", "NumberOfStudyRelatedInstances")


class FailureStatus(Disconnected):
    """The server answered a request with a failure."""


class _TooMany(Exception):
    pass


@dataclass
class Search:
    """C-FIND requests on one link. `keys_ignored` tells whether the server has left a key unused."""

    link: Link
    server: Server
    keys_ignored: bool = field(default=False, init=False)

    def matches(self, level: str, keys: Mapping[str, str]) -> Iterator[Dataset]:
        if (context := self.link.context_for(FIND)) is None:
            raise FailureStatus(f"it offers no search (C-FIND), or {unknown_caller(self.server)}")
        send_query(self.link, C_FIND(), context, level, keys)
        has_answered = False
        while True:
            try:
                _, response = self.link.receive()
            except Dropped as failure:
                raise (failure if has_answered else unanswered(failure, self.server)) from None
            has_answered = True
            if not isinstance(response, C_FIND) or response.Status is None:
                raise unexpected()
            if response.Status == statuses.SUCCESS:
                return
            if response.Status not in statuses.PENDING:
                raise FailureStatus(f"the search failed: {statuses.describe(response.Status)}")
            self.keys_ignored |= response.Status == statuses.KEYS_IGNORED
            try:
                match = decode(response.Identifier, context.transfer_syntax[0].is_implicit_VR, True)  # type: ignore[arg-type]
            except Exception:  # pydicom raises every kind of exception on damaged data.
                raise unexpected() from None
            yield match


def echo(server: Server, cancel: threading.Event) -> None:
    with associated(server, [Offer(VERIFICATION)], cancel) as link:
        if (context := link.context_for(VERIFICATION)) is None:
            raise Disconnected("it accepts connections, but offers no test (C-ECHO)")
        request = C_ECHO()
        request.MessageID = 1
        request.AffectedSOPClassUID = context.abstract_syntax
        link.send(request, context.context_id)
        try:
            _, response = link.receive()
        except Dropped as failure:
            raise unanswered(failure, server) from None
        if not isinstance(response, C_ECHO) or response.Status is None:
            raise unexpected()
        if response.Status != statuses.SUCCESS:
            raise FailureStatus(f"the test failed: {statuses.describe(response.Status)}")


def find(server: Server, query: Query, limit: int, cancel: threading.Event) -> Found:
    studies: dict[tuple[str, str], Study] = {}
    problems = []
    try:
        with associated(server, [Offer(FIND)], cancel) as link:
            search = Search(link, server)
            for keys in query.requests():
                for match in search.matches("STUDY", dict.fromkeys(_RETURNED, "") | keys):
                    study = _study_of(match)
                    key = (study.uid, study.identity.patient_id)
                    if key not in studies and len(studies) >= limit:
                        raise _TooMany
                    studies[key] = study
            # Every server must match the other keys. It also says so of keys that it merely does not return.
            if search.keys_ignored and (query.modality or query.description):
                problems.append(f"{server}: it may have ignored the modality or the description")
    except _TooMany:
        problems.append(f"{server}: more than {limit:,} studies match; narrow the search to see the rest")
    except PacsError as error:
        if not studies:
            raise
        problems.append(f"{error}; the list is incomplete")
    return Found(sorted(studies.values(), key=_when, reverse=True), problems)


def send_query(
    link: Link, request: C_FIND | C_GET, context: PresentationContext, level: str, keys: Mapping[str, str]
) -> None:
    identifier = Dataset()
    text = "".join(keys.values())
    if not text.isascii():  # Older servers know Latin-1 only.
        identifier.SpecificCharacterSet = "ISO_IR 100" if max(text) <= "\xff" else "ISO_IR 192"
    identifier.QueryRetrieveLevel = level
    for keyword, value in keys.items():  # pydicom would quote a value that it finds invalid.
        identifier.add(DataElement(keyword, dictionary_VR(keyword), value, validation_mode=config.IGNORE))
    request.MessageID = 1
    request.AffectedSOPClassUID = context.abstract_syntax
    request.Priority = 0
    request.Identifier = io.BytesIO(
        encode(identifier, context.transfer_syntax[0].is_implicit_VR, True) or b""
    )
    link.send(request, context.context_id)


def unanswered(failure: Dropped, server: Server) -> Dropped:
    """Orthanc, for one, accepts any caller and then drops the requests of those that it does not list."""
    return Dropped(f"{failure} without answering; perhaps it {unknown_caller(server)}")


def _study_of(match: Dataset) -> Study:
    count = text_of(match, "NumberOfStudyRelatedInstances")
    modalities = tuple(filter(None, text_of(match, "ModalitiesInStudy").split("\\")))
    return Study(identity_of(match), modalities, int(count) if count.isdecimal() else None)


def _when(study: Study) -> tuple[str, str]:
    return study.date_text, study.identity.study_time
