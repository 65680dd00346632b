"""The SQLite file of kept work: its place, its permissions, its version, and damage to it."""

import contextlib
import os
import secrets
import sqlite3
import time
from collections.abc import Iterator
from pathlib import Path

from echolume.errors import InputError
from echolume.folders import data_folder
from echolume.formats.file_errors import errors_prefixed

VERSION = 1
_LOCK_SECONDS = 10.0  # Another Echolume holds the lock for milliseconds.
_TABLES = {
    "about": "id TEXT NOT NULL",
    "clips": "clip TEXT PRIMARY KEY, mask TEXT, places BLOB",
    "measurements": "clip TEXT NOT NULL, entry TEXT NOT NULL",
}
# The last means that a column is missing.
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)
_CAUSES = {
    sqlite3.SQLITE_FULL: "the disk is full",
    sqlite3.SQLITE_READONLY: "it or its folder is read-only",
    sqlite3.SQLITE_CANTOPEN: "it cannot be opened, or its folder is read-only",
    sqlite3.SQLITE_BUSY: "another program keeps it locked",
    sqlite3.SQLITE_IOERR: "the disk failed to read or write it, and may be full",
}


class DatabaseSetAside(InputError):
    """The database was damaged, and has been renamed. The next write starts a new one."""


class _NotOurTables(Exception):
    pass


def database_path() -> Path:
    return data_folder() / "kept" / "work.sqlite3"


@contextlib.contextmanager
def transaction(*, write: bool, compact: bool = False) -> Iterator[sqlite3.Connection]:
    """Yield a connection of the caller's own, and commit if the block succeeds. Any thread may call this.

    Reading makes no file: without one, it reads empty tables. `compact` then rebuilds the file.
    """
    path = database_path()
    opened = None
    try:
        if write:
            _create_privately(path)
        with contextlib.suppress(FileNotFoundError, NotADirectoryError):
            opened = path.stat()
        target = path if write or (opened and opened.st_size) else ":memory:"
        with contextlib.closing(sqlite3.connect(target, _LOCK_SECONDS, isolation_level=None)) as connection:
            # Damaged text then spoils only its own row.
            connection.text_factory = lambda text: text.decode(errors="replace")
            connection.execute("PRAGMA secure_delete = ON")  # Deleted rows are overwritten with zeros.
            connection.execute("PRAGMA temp_store = MEMORY")
            connection.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            _check_tables(connection, path, temporary=not write)
            yield connection
            connection.execute("COMMIT")
            if compact:
                with contextlib.suppress(sqlite3.OperationalError):  # It needs room; the zeros do not.
                    connection.execute("VACUUM")
    except (sqlite3.DatabaseError, _NotOurTables) as error:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if opened and (code in _DAMAGE or isinstance(error, _NotOurTables)):
            raise _set_aside(path, opened) from error
        raise InputError(f"{path}: {_CAUSES.get(code, error)}") from error
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}") from error


def remove_damaged() -> None:
    """Delete the databases that were set aside, and their journals."""
    for path in database_path().parent.glob("damaged-*.sqlite3*"):
        with errors_prefixed(str(path)):
            path.unlink(missing_ok=True)


def _create_privately(path: Path) -> None:
    """Make the file for its owner alone. SQLite gives the journal the same permissions."""
    data_folder().mkdir(0o700, parents=True, exist_ok=True)
    path.parent.mkdir(0o700, exist_ok=True)
    # Closing a file drops this process's locks on it, so one that exists must not be opened here.
    with contextlib.suppress(FileExistsError):
        path.touch(0o600, exist_ok=False)
    for each in (path.parent, path):  # A backup may have been restored with wider ones.
        if os.name == "posix" and (mode := each.stat().st_mode) & 0o077:
            each.chmod(mode & 0o700)


def _check_tables(connection: sqlite3.Connection, path: Path, *, temporary: bool) -> None:
    (version,) = connection.execute("PRAGMA user_version").fetchone()
    if version > VERSION:
        raise InputError(f"{path}: a newer Echolume wrote it, so it is left as it is; update Echolume")
    tables = {name for (name,) in connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'")}
    if version or tables:
        if version != VERSION or not tables >= _TABLES.keys():
            raise _NotOurTables
        return
    for name, columns in _TABLES.items():
        connection.execute(f"CREATE {'TEMP' if temporary else ''} TABLE {name} ({columns})")
    if not temporary:
        connection.execute("CREATE INDEX measurements_by_clip ON measurements (clip)")
        connection.execute("INSERT INTO about VALUES (?)", [secrets.token_hex(8)])
        connection.execute(f"PRAGMA user_version = {VERSION}")


def _set_aside(path: Path, damaged: os.stat_result) -> InputError:
    aside = path.with_name(f"damaged-{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(2)}.sqlite3")
    try:
        if not path.exists() or not os.path.samestat(damaged, path.stat()):
            return DatabaseSetAside(f"{path}: it was damaged, and another Echolume has set it aside")
        with contextlib.suppress(FileNotFoundError):
            Path(f"{path}-journal").rename(f"{aside}-journal")
        path.rename(aside)
    except OSError as error:
        return InputError(f"{path}: it is damaged, and cannot be set aside: {error.strerror}")
    return DatabaseSetAside(f"{path}: it was damaged, so it has been set aside as {aside.name}")
