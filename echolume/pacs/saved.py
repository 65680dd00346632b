"""The user's saved servers."""

import dataclasses
import json
from collections.abc import Sequence
from pathlib import Path

from echolume.errors import InputError
from echolume.folders import data_folder
from echolume.formats.file_errors import errors_prefixed, one_line
from echolume.formats.json_files import load_document, parse_document
from echolume.formats.staging import staged
from echolume.pacs.server import Server, Tls

_FORMAT = "echolume-pacs-servers"
_VERSION = 1


def servers_path() -> Path:
    return data_folder() / "pacs-servers.json"


def saved_servers() -> list[Server]:
    """Return the saved servers, sorted by name."""
    path = servers_path()
    return load_document(path, _parse) if path.exists() else []


def save_server(server: Server, *, replacing: str = "") -> None:
    """Save a server in place of any that has its name, or the name `replacing`. Names ignore case."""
    if not server.name.strip():
        raise InputError("a saved server needs a name")
    replaced = (server.name.casefold(), replacing.casefold())
    _write([*(other for other in saved_servers() if other.name.casefold() not in replaced), server])


def remove_server(name: str) -> None:
    removed = _named(name)
    _write([server for server in saved_servers() if server != removed])


def as_server(server: Server | str) -> Server:
    """Return the server for `AE@HOST:PORT`, or for a saved server's name."""
    if isinstance(server, Server):
        return server
    if not isinstance(server, str):
        raise InputError(f"a server is needed, not {type(server).__name__}")
    return Server.parse(server) if "@" in server else _named(server)


def _named(name: str) -> Server:
    servers = saved_servers()
    for server in servers:
        if server.name.casefold() == name.casefold():
            return server
    names = ", ".join(server.name for server in servers) or "none"
    raise InputError(f"{one_line(name)}: it is neither AE@HOST:PORT nor a saved server (saved: {names})")


def _parse(text: bytes) -> list[Server]:
    document = parse_document(text, _FORMAT, _VERSION, "PACS servers", ["servers"])
    return [_server_from(**entry) for entry in document["servers"]]


def _server_from(*, tls: dict[str, str | None] | None = None, **fields: object) -> Server:
    files = None if tls is None else Tls(**{name: Path(path) for name, path in tls.items() if path})
    return Server(tls=files, **fields)  # type: ignore[arg-type]


def _entry_for(server: Server) -> dict[str, object]:
    entry = dataclasses.asdict(server)
    if server.tls is not None:  # The next run may start in another folder.
        entry["tls"] = {name: path and str(Path(path).absolute()) for name, path in entry["tls"].items()}
    return entry


def _write(servers: Sequence[Server]) -> None:
    entries = [_entry_for(server) for server in sorted(servers, key=lambda server: server.name.casefold())]
    text = json.dumps({"format": _FORMAT, "version": _VERSION, "servers": entries}, indent=2)
    path = servers_path()
    with errors_prefixed(str(path.parent)):
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with staged([path]) as (temporary,):
        temporary.touch(mode=0o600)
        temporary.write_text(text + "\n", encoding="utf-8")
