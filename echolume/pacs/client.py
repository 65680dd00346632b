"""Echo, find, get and send. pydicom and pynetdicom are imported on first use."""

import os
import threading
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from echolume.errors import InputError
from echolume.formats.file_errors import check_is_path
from echolume.pacs.query import MOST_STUDIES, Found, Query, Study, checked_uid
from echolume.pacs.results import Progress, Transfer
from echolume.pacs.saved import as_server
from echolume.pacs.server import PacsError, Server

if TYPE_CHECKING:
    from echolume.pacs.outgoing import Outgoing

PathLike = str | os.PathLike[str]


def _no_progress(done: float, total: int) -> None:
    pass


def echo(server: Server | str, *, cancel: threading.Event | None = None) -> None:
    """Test the connection, and raise `PacsError` with the cause if it fails.

    Here and in `find`, `get` and `send`, `server` may be "AE@HOST:PORT" or a saved server's name, and
    another thread can set `cancel`.
    """
    from echolume.pacs import finding

    finding.echo(as_server(server), cancel or threading.Event())


def find(
    server: Server | str,
    query: Query | None = None,
    *,
    limit: int = MOST_STUDIES,
    cancel: threading.Event | None = None,
) -> Found:
    """Search for studies. If the server fails after it has listed some, they come with a problem."""
    from echolume.pacs import finding

    if not isinstance(limit, int) or limit < 1:
        raise InputError(f"the limit must be a whole number above 0, not {limit!r}")
    return finding.find(as_server(server), query or Query(), limit, cancel or threading.Event())


def get(
    server: Server | str,
    studies: Query | Study | str | Iterable[Study | str],
    folder: PathLike,
    *,
    cancel: threading.Event | None = None,
    progress: Progress = _no_progress,
) -> Transfer:
    """Fetch studies into a folder, as the server has stored them. Raise `PacsError` if nothing arrives.

    `studies` are UIDs, results of `find`, or a query, whose search must succeed in full.
    """
    from echolume.pacs import getting

    server = as_server(server)
    check_is_path(folder)
    if isinstance(studies, Query):
        studies = _all_matches(server, studies, cancel)
    elif isinstance(studies, Study | str):
        studies = [studies]
    uids = [checked_uid(study.uid if isinstance(study, Study) else study) for study in studies]
    if not uids:
        raise InputError("no study was chosen")
    return getting.get(server, list(dict.fromkeys(uids)), Path(folder), cancel or threading.Event(), progress)


def send(
    server: Server | str,
    files: "PathLike | Iterable[PathLike] | Outgoing",
    *,
    cancel: threading.Event | None = None,
    progress: Progress = _no_progress,
) -> Transfer:
    """Send DICOM files, folders and DICOMDIRs. Raise `PacsError` if the server cannot be reached at all."""
    from echolume.pacs import outgoing, sending

    server = as_server(server)
    cancel = cancel or threading.Event()
    if not isinstance(files, outgoing.Outgoing):
        paths = [files] if isinstance(files, str | os.PathLike) else list(files)
        if not paths:
            raise InputError("no file was chosen")
        for path in paths:
            check_is_path(path)
        files = outgoing.gather(map(Path, paths), cancel)
    return sending.send(server, files, cancel, progress)


def _all_matches(server: Server, query: Query, cancel: threading.Event | None) -> list[Study]:
    if query.matches_everything:
        raise InputError("say which studies to get: give a study's UID, a patient, a date or another filter")
    found = find(server, query, cancel=cancel)
    if found.problems:
        raise PacsError(f"{found.problems[0]}; nothing was fetched")
    if not found.studies:
        raise PacsError(f"{server}: no study matches")
    return found.studies
