"""The `pacs` commands."""

import contextlib
import dataclasses
import inspect
import threading
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.cells import cell_len

from echolume import pacs
from echolume.cli.options import file_option, option
from echolume.cli.terminal import BAD_INPUT, cancel_on_signal, print_message, progress_bars
from echolume.errors import Cancelled, InputError
from echolume.formats.file_errors import counted, printable
from echolume.formats.staging import check_target
from echolume.formats.tables.spreadsheet import write_rows
from echolume.pacs.query import MOST_STUDIES
from echolume.pacs.receiver import IDLE_TIMEOUT
from echolume.pacs.saved import as_server
from echolume.pacs.server import LOOPBACK, OWN_AE_TITLE, USUAL_PORT

PACS_HELP = "Search a PACS, get and send studies, and receive from a scanner."

_HEADINGS = {
    "patient_name": "Patient",
    "patient_id": "ID",
    "study_date": "Date",
    "modalities": "Modality",
    "files": "Files",
    "description": "Description",
    "study_uid": "Study UID",
}
_CSV_COLUMNS = (*_HEADINGS, "accession", "birth_date", "sex", "study_time")


def _filter(metavar: str, text: str, *names: str) -> object:
    return option(metavar, text, *names, panel="Filters")


def _connection(metavar: str, text: str, name: str) -> object:
    return option(metavar, text, name, panel="Connection")


Command = Callable[..., None]
Address = Annotated[str, typer.Argument(metavar="SERVER", help="AE@HOST:PORT, or a saved server's name.")]
Calling = Annotated[
    str | None, _connection("TITLE", f"This computer's AE title. By default {OWN_AE_TITLE}.", "--calling-ae")
]
Timeout = Annotated[
    float | None, _connection("SECONDS", "How long the server may stay silent. By default 30.", "--timeout")
]
UseTls = Annotated[bool, _connection("", "Use TLS, and verify the certificate and the host name.", "--tls")]
Ca = Annotated[Path | None, _connection("FILE", "Trust only this authority (PEM). Implies --tls.", "--ca")]
Cert = Annotated[Path | None, _connection("FILE", "This computer's certificate. Implies --tls.", "--cert")]
Key = Annotated[Path | None, _connection("FILE", "Its private key, if that is a separate file.", "--key")]
Name = Annotated[str, _filter("NAME", "The start of the patient's name: Smith, or 'Smith, J'.", "--name")]
PatientId = Annotated[str, _filter("ID", "The patient's ID.", "--patient-id")]
Date = Annotated[str, _filter("DATE", "2024-03-25, '25 Mar 2024', today, or a range: A..B.", "--date")]
Accession = Annotated[str, _filter("NUMBER", "The accession number.", "--accession")]
Modality = Annotated[str, _filter("CODE", "A modality in the study, such as US.", "--modality")]
Description = Annotated[str, _filter("TEXT", "A part of the study's description.", "--description")]
StudyUid = Annotated[str, _filter("UID", "The study's UID.", "--study-uid")]


def _server(
    address: str,
    *,
    calling_ae: Calling = None,
    timeout: Timeout = None,
    tls: UseTls = False,
    ca: Ca = None,
    cert: Cert = None,
    key: Key = None,
    **_: object,
) -> pacs.Server:
    """Flags take precedence over what is saved."""
    server = as_server(address)
    files = server.tls
    if tls or ca or cert or key:
        saved = files or pacs.Tls()
        files = pacs.Tls(ca or saved.ca, cert or saved.certificate, key or (None if cert else saved.key))
    return dataclasses.replace(
        server,
        calling_ae=server.calling_ae if calling_ae is None else calling_ae,
        timeout=server.timeout if timeout is None else timeout,
        tls=files,
    )


def _query(
    *,
    name: Name = "",
    patient_id: PatientId = "",
    date: Date = "",
    accession: Accession = "",
    modality: Modality = "",
    description: Description = "",
    study_uid: StudyUid = "",
    **_: object,
) -> pacs.Query:
    return pacs.Query(
        patient_name=name,
        patient_id=patient_id,
        date=date,
        accession=accession,
        modality=modality,
        description=description,
        study_uid=study_uid,
    )


def _with_flags_of(*functions: Callable[..., object]) -> Callable[[Command], Command]:
    """Replace a command's `**flags` by the keyword-only arguments of these functions."""

    def add_flags(command: Command) -> Command:
        signature = inspect.signature(command)
        arguments = [one for one in signature.parameters.values() if one.kind is not one.VAR_KEYWORD]
        for function in functions:
            shared = inspect.signature(function).parameters.values()
            arguments += [one for one in shared if one.kind is one.KEYWORD_ONLY]
        command.__signature__ = signature.replace(parameters=arguments)  # type: ignore[attr-defined]
        return command

    return add_flags


@contextlib.contextmanager
def _interruptible() -> Iterator[threading.Event]:
    """Yield an event that Ctrl+C sets. `Cancelled` then ends the command with the signal's status."""
    cancel = threading.Event()
    with cancel_on_signal(cancel) as signals:
        try:
            yield cancel
        except Cancelled:
            raise typer.Exit(128 + signals[0]) from None


def _transfer(verb: str, run: Callable[..., pacs.Transfer], *arguments: object) -> None:
    with _interruptible() as cancel:
        with progress_bars(True) as bars:
            bar = bars.add_task(verb, total=None)

            def show(done: float, total: int) -> None:
                bars.update(bar, completed=done, total=total or None)

            result = run(*arguments, cancel=cancel, progress=show)
        print_message(*result.notes, *result.problems)
        print(printable(result.summary))
        if result.cancelled:
            raise Cancelled
    if result.problems:
        raise typer.Exit(BAD_INPUT)


def _print_table(rows: Sequence[Sequence[object]]) -> None:
    """Nothing is wrapped or cut, so that a UID can be copied."""
    cells = [[printable("" if value is None else str(value)) for value in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        padded = (cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True))
        print("  ".join(padded).rstrip())


def _row_of(study: pacs.Study) -> dict[str, object]:
    identity = study.identity
    return {
        "patient_name": identity.display_name,
        "patient_id": identity.patient_id,
        "study_date": study.date_text,
        "modalities": " ".join(study.modalities),
        "files": study.files,
        "description": identity.study_description,
        "study_uid": study.uid,
        "accession": identity.accession,
        "birth_date": identity.birth_date,
        "sex": identity.sex,
        "study_time": identity.study_time,
    }


@_with_flags_of(_server)
def echo(address: Address, **flags: Any) -> None:
    """Test the connection to a server."""
    server = _server(address, **flags)
    with _interruptible() as cancel:
        pacs.echo(server, cancel=cancel)
    print(f"{server} answers.")


@_with_flags_of(_query, _server)
def find(
    address: Address,
    output: Annotated[Path | None, option("FILE", "Also write the list as CSV.", "-o", "--output")] = None,
    limit: Annotated[int, option("N", "The most studies to list.", "--limit")] = MOST_STUDIES,
    **flags: Any,
) -> None:
    """List a server's studies, the newest first."""
    server = _server(address, **flags)
    query = _query(**flags)
    if output:
        check_target(output, [".csv"])
    with _interruptible() as cancel:
        found = pacs.find(server, query, limit=limit, cancel=cancel)
    rows = [_row_of(study) for study in found.studies]
    if output:
        write_rows(output, _CSV_COLUMNS, rows)
    if rows:
        _print_table([list(_HEADINGS.values()), *([row[column] for column in _HEADINGS] for row in rows)])
    else:
        print("No study matches.")
    if found.problems:
        print_message(*found.problems)
        raise typer.Exit(BAD_INPUT)


@_with_flags_of(_query, _server)
def get(
    address: Address,
    output: Annotated[Path, option("FOLDER", "Where to store the files.", "-o", "--output")],
    uids: Annotated[
        list[str] | None, typer.Argument(metavar="[STUDY_UID...]", help="Or give filters, as for find.")
    ] = None,
    **flags: Any,
) -> None:
    """Fetch whole studies, as the server has stored them."""
    server = _server(address, **flags)
    query = _query(**flags | {"study_uid": ""})
    uids = [*(uids or []), *filter(None, [flags["study_uid"]])]
    if uids and not query.matches_everything:
        raise InputError("give either the studies' UIDs or filters, not both")
    _transfer("Getting", pacs.get, server, uids or query, output)


@_with_flags_of(_server)
def send(
    address: Address,
    files: Annotated[
        list[Path], typer.Argument(metavar="FILE...", help="DICOM files, folders or DICOMDIRs.")
    ],
    **flags: Any,
) -> None:
    """Send DICOM files as they are, with the patient's details if they hold any."""
    _transfer("Sending", pacs.send, _server(address, **flags), files)


def receive(
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="Where to store the files.")],
    port: Annotated[int, option("N", "The port to listen on. With 0, any free one.", "--port")] = USUAL_PORT,
    host: Annotated[
        str, option("ADDRESS", "The address to listen on. 0.0.0.0 lets other computers send.", "--host")
    ] = LOOPBACK,
    ae_title: Annotated[str, option("TITLE", "The receiver's AE title.", "--ae-title")] = OWN_AE_TITLE,
    allow: Annotated[
        list[str] | None, option("TITLE", "Take files only from this AE title. May be repeated.", "--allow")
    ] = None,
    timeout: Annotated[
        float, option("SECONDS", "How long a sender may stay silent.", "--timeout")
    ] = IDLE_TIMEOUT,
    cert: Annotated[Path | None, file_option("--cert", "Use TLS, with this certificate (PEM).")] = None,
    key: Annotated[Path | None, file_option("--key", "Its private key, if that is a separate file.")] = None,
    ca: Annotated[
        Path | None, file_option("--ca", "Demand a certificate that this authority signed.")
    ] = None,
) -> None:
    """Store what a scanner sends, until Ctrl+C."""
    stored: list[Path] = []

    def announce(arrival: pacs.Arrival) -> None:
        if not arrival.repeated:
            stored.append(arrival.path)
            print(f"{printable(str(arrival.path))}\n", end="", flush=True)  # One write, as threads share it.
        if arrival.note:
            print_message(arrival.note)

    with (
        _interruptible() as cancel,
        pacs.Receiver(
            folder,
            port,
            host=host,
            ae_title=ae_title,
            callers=allow or (),
            tls=pacs.Tls(ca, cert, key) if ca or cert or key else None,
            timeout=timeout,
            on_file=announce,
            on_problem=print_message,
        ) as receiver,
    ):
        reach = "OTHER COMPUTERS CAN SEND" if receiver.is_public else "only this computer can send"
        security = "with TLS" if receiver.tls else "unencrypted"
        print_message(f"listening as {receiver.address}; {reach}, {security}; Ctrl+C stops")
        while not cancel.wait(0.2):  # Windows delivers no signal during a longer wait.
            pass
    print_message(f"received {counted(len(stored), 'file')}")


@_with_flags_of(_server)
def save(
    name: Annotated[str, typer.Argument(metavar="NAME", help="What to call it.")],
    address: Address,
    **flags: Any,
) -> None:
    """Save a server under a name, for these commands and the window."""
    server = dataclasses.replace(_server(address, **flags), name=name.strip())
    if server.tls:
        server.tls.context()  # A wrong file is reported now, and not at the first use.
    pacs.save_server(server)
    print(f"Saved {server}.")


def list_servers() -> None:
    """List the saved servers."""
    if servers := pacs.saved_servers():
        rows = ([one.name, one.address, one.calling_ae, "yes" if one.tls else "no"] for one in servers)
        _print_table([["Name", "Address", "Calling AE", "TLS"], *rows])
    else:
        print("No server is saved.")


def remove(name: Annotated[str, typer.Argument(metavar="NAME", help="A saved server's name.")]) -> None:
    """Remove a saved server."""
    pacs.remove_server(name)
    print(f"Removed {name}.")


PACS_COMMANDS: dict[str, Command] = {
    "echo": echo,
    "find": find,
    "get": get,
    "send": send,
    "receive": receive,
    "save": save,
    "list": list_servers,
    "remove": remove,
}
