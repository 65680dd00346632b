"""C-GET: fetching studies over a connection that this computer opens."""

import contextlib
import re
import threading
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from pynetdicom.dimse_primitives import C_GET, C_STORE

from echolume.errors import Cancelled
from echolume.formats.dicom.identity import text_of
from echolume.formats.file_errors import counted
from echolume.pacs import statuses
from echolume.pacs.contexts import (
    FIND,
    GET,
    MOST_CONTEXTS,
    Offer,
    in_batches,
    likely_offers_to_get,
    offers_to_get,
)
from echolume.pacs.finding import FailureStatus, Search, send_query, unanswered
from echolume.pacs.inbox import Inbox, Refused, prepare_folder
from echolume.pacs.link import Link, associated, unexpected, unknown_caller
from echolume.pacs.results import Arrival, Progress, Transfer
from echolume.pacs.server import PacsError, Server
from echolume.pacs.sockets import Disconnected, Dropped

_MOST_LISTED = 200_000


class _Listed(NamedTuple):
    """A file that the server says it has."""

    class_uid: str
    series_uid: str
    instance_uid: str


class _Round(NamedTuple):
    """One association's offers, and its requests: each is a level and the keys."""

    offers: list[Offer]
    requests: list[tuple[str, Mapping[str, str]]]


def get(
    server: Server, study_uids: Sequence[str], folder: Path, cancel: threading.Event, progress: Progress
) -> Transfer:
    prepare_folder(folder)
    return _Getter(server, folder, cancel, progress).run(study_uids)


class _Getter:
    def __init__(self, server: Server, folder: Path, cancel: threading.Event, progress: Progress) -> None:
        self._server = server
        self._folder = folder
        self._cancel = cancel
        self._progress = progress
        self._result = Transfer(server, sending=False)
        self._paths: dict[Path, None] = {}
        self._arrived: set[str] = set()
        self._announced = 0  # How many files the server has counted for the present study.
        self._earlier = 0  # How many files the other studies have.

    def run(self, study_uids: Sequence[str]) -> Transfer:
        result = self._result
        try:
            listings = {uid: self._list(uid) for uid in study_uids}
            result.total = sum(map(len, listings.values()))
            for uid, listed in listings.items():
                self._get_study(uid, listed)
        except Cancelled:
            result.cancelled = True
        except PacsError as error:
            result.problems.append(str(error))
        result.paths = list(self._paths)
        if result.problems and not (result.paths or result.cancelled):
            raise PacsError(result.problems[0])
        return result

    def _list(self, study_uid: str) -> list[_Listed]:
        """Ask what the study holds, to know what to offer and to expect. Not every server tells."""
        listed: list[_Listed] = []
        with associated(self._server, [Offer(FIND)], self._cancel) as link:
            search = Search(link, self._server)
            with contextlib.suppress(FailureStatus, Dropped):  # It may allow C-GET all the same.
                keys = {"StudyInstanceUID": study_uid, "SeriesInstanceUID": ""}
                for series in dict.fromkeys(row[0] for row in _values(search, "SERIES", keys) if row[0]):
                    wanted = keys | {"SeriesInstanceUID": series, "SOPClassUID": "", "SOPInstanceUID": ""}
                    listed += [_Listed(row[0], series, row[1]) for row in _values(search, "IMAGE", wanted)]
                return [file for file in listed if file.instance_uid]
        return []

    def _get_study(self, study_uid: str, listed: list[_Listed]) -> None:
        problems = self._result.problems
        before = len(problems)
        self._arrived = set()
        self._announced = len(listed)
        self._earlier = self._result.total - len(listed)
        for offers, requests in _plan(study_uid, listed):
            with (
                contextlib.closing(Inbox(self._folder)) as inbox,
                associated(self._server, [Offer(GET), *offers], self._cancel, inbox.open_file) as link,
            ):
                for level, keys in requests:
                    self._request(link, inbox, level, keys)
        unsent = {file.instance_uid for file in listed} - self._arrived
        missing = max(len(unsent), self._announced - len(self._arrived))
        if len(problems) > before:
            return
        if missing:
            problems.append(f"{self._server}: it reported success, but left out {counted(missing, 'file')}")
        elif not self._arrived:
            problems.append(f"{self._server}: it has no study with the UID that was asked for")

    def _request(self, link: Link, inbox: Inbox, level: str, keys: Mapping[str, str]) -> None:
        if (context := link.context_for(GET)) is None:
            raise Disconnected(
                f"it offers no retrieval by C-GET, or {unknown_caller(self._server)}; "
                "it can send the study to Echolume's receiver instead"
            )
        send_query(link, C_GET(), context, level, keys)
        has_answered = False
        while True:
            try:
                context_id, message = link.receive()
            except Dropped as failure:
                is_silent = not (has_answered or link.is_receiving_file)
                raise (unanswered(failure, self._server) if is_silent else failure) from None
            has_answered = True
            if isinstance(message, C_STORE):
                self._store(link, inbox, context_id, message)
            elif not isinstance(message, C_GET) or message.Status is None:
                raise unexpected()
            else:
                self._count(message)
                if message.Status not in statuses.PENDING:
                    self._judge(message.Status, message)
                    return

    def _store(self, link: Link, inbox: Inbox, context_id: int, request: C_STORE) -> None:
        try:
            inbox.answer(link, context_id, request, self._add)
        except Refused as refusal:
            if refusal.status == statuses.OUT_OF_RESOURCES:  # The other files would fail too.
                raise Disconnected(f"a file was not stored: {refusal}") from None
            self._result.problems.append(f"{self._server}: a file was not stored: {refusal}")

    def _add(self, arrival: Arrival) -> None:
        self._arrived.add(arrival.instance_uid)
        self._paths[arrival.path] = None
        if arrival.note:
            self._result.notes.append(arrival.note)
        self._progress(len(self._paths), self._result.total)

    def _count(self, response: C_GET) -> None:
        counts = (
            response.NumberOfCompletedSuboperations,
            response.NumberOfFailedSuboperations,
            response.NumberOfWarningSuboperations,
            response.NumberOfRemainingSuboperations if response.Status in statuses.PENDING else 0,
        )
        self._announced = max(self._announced, sum(filter(None, counts)))
        self._result.total = self._earlier + self._announced

    def _judge(self, status: int, response: C_GET) -> None:
        if failed := response.NumberOfFailedSuboperations:
            problem = f"it could not deliver {counted(failed, 'file')} (status {status:04X})"
        elif statuses.is_warning(status):
            self._result.notes.append(f"{self._server}: it ended with a warning (status {status:04X})")
            return
        elif status == statuses.SUCCESS:
            return
        else:
            doubt = "" if self._announced or self._arrived else "; perhaps it has no such study"
            problem = f"the retrieval failed: {statuses.describe(status)}{doubt}"
        self._result.problems.append(f"{self._server}: {problem}")


def _values(search: Search, level: str, keys: Mapping[str, str]) -> Iterator[list[str]]:
    """Yield each match's UIDs for the keys that are empty. One that is malformed is empty too."""
    for count, match in enumerate(search.matches(level, keys)):
        if count >= _MOST_LISTED:
            raise Disconnected(f"the study is past the limit of {_MOST_LISTED:,} files")
        texts = (text_of(match, keyword) for keyword, value in keys.items() if not value)
        yield [text if re.fullmatch(r"[\w.-]{1,64}", text, re.ASCII) else "" for text in texts]


def _plan(study_uid: str, listed: list[_Listed]) -> list[_Round]:
    """Ask for the study whole if its classes fit one association, and else file by file."""
    study = {"StudyInstanceUID": study_uid}
    classes = sorted({file.class_uid for file in listed})
    if not classes or "" in classes:
        return [_Round(likely_offers_to_get(), [("STUDY", study)])]
    batches = list(in_batches(classes, offers_to_get, MOST_CONTEXTS - 1))
    if len(batches) == 1:
        return [_Round(batches[0][1], [("STUDY", study)])]
    return [
        _Round(
            offers,
            [
                ("IMAGE", study | {"SeriesInstanceUID": file.series_uid, "SOPInstanceUID": file.instance_uid})
                for file in listed
                if file.class_uid in batch
            ],
        )
        for batch, offers in batches
    ]
