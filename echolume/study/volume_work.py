"""The work that is kept for each volume, in a table of its own in the database of kept work."""

import hashlib
import sqlite3
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np

from echolume.errors import InputError
from echolume.formats.volume import Volume
from echolume.formats.volumes.reading import read_volume
from echolume.study.database_file import database_path, transaction
from echolume.study.volume_parts import MEASUREMENTS, SEGMENTS, VIEW, Part, decode, encode

VERSION = 1
_TABLE = """CREATE {} TABLE volume_work (
    volume TEXT NOT NULL, part TEXT NOT NULL, version INTEGER NOT NULL, digest TEXT NOT NULL,
    content BLOB NOT NULL, PRIMARY KEY (volume, part))"""
_SHARED_WITH = "shared with"  # In place of parts: the fingerprint of the time point that has them.
_SLAB_VOXELS = 1 << 22


def volume_fingerprint(data: np.ndarray, check: Callable[[], object] = lambda: None) -> str:
    """Return a hash of all the voxels, their shape and their type. What `check` raises stops the work."""
    digest = hashlib.sha256(f"{data.shape} {data.dtype.name}".encode())
    planes = max(_SLAB_VOXELS // data[0].size, 1)
    for first in range(0, len(data), planes):
        check()
        digest.update(np.ascontiguousarray(data[first : first + planes], data.dtype.newbyteorder("<")).data)
    return digest.hexdigest()


class KeptVolume:
    """One open volume's place in the database. Use it from one thread at a time.

    Only the parts that change are written, so a window that merely turns the volume leaves alone the segments
    that another window has made.

    Attributes
    ----------
    unwritten : the names of the parts that have changed since the last write that succeeded.
    refusal : why nothing may be written: the kept work could not be read, and must not be lost.
    copies : the fingerprints of the files that were saved from the volume. They get the same work.
    """

    def __init__(self) -> None:
        self.unwritten: set[str] = set()
        self.refusal: Exception | None = None
        self.copies: list[str] = []
        self._home = ""  # The fingerprint that the work is kept under.
        self._visited: list[str] = []
        self._contents: dict[str, bytes] = {}
        self._digests: dict[tuple[str, str], str] = {}  # Of the rows as they were last read or written.
        self._complete: set[tuple[str, str]] = set()  # Each database and fingerprint that has all the parts.

    def load(self, volume: Volume, fingerprint: str) -> dict[str, Part]:
        """Return a volume's kept parts. Call it again for each other time point on the same grid.

        The time points share their work. So a later one's is returned only if there is none yet.
        """
        self._visited.append(fingerprint)
        if self._home and (self.refusal or self._contents.keys() - {VIEW}):
            return {}
        self._home = self._home or fingerprint
        with transaction(write=False) as connection:
            database = _prepare(connection, temporary=True)
            rows = _rows(connection, fingerprint)
            if _SHARED_WITH in rows and len(rows) == 1:
                fingerprint = rows[_SHARED_WITH][2].decode(errors="replace")
                rows = _rows(connection, fingerprint)
        rows.pop(_SHARED_WITH, None)
        if not rows or (self._contents and fingerprint == self._home):
            return {}
        self._home = fingerprint
        try:
            parts = {name: _part(name, *row, volume) for name, row in rows.items()}
        except Exception as error:
            self.refusal = error.with_traceback(None)
            raise
        self._contents = {name: content for name, (_, _, content) in rows.items()}
        self._digests |= {(fingerprint, name): digest for name, (_, digest, _) in rows.items()}
        self._complete.add((database, fingerprint))
        return parts

    def has(self, name: str) -> bool:
        return name in self._contents

    def change(self, parts: Mapping[str, Part | None]) -> None:
        """Take new parts for the next `write`. None removes one."""
        for name, part in parts.items():
            content = encode(part) if part else None
            if content != self._contents.get(name):
                self.unwritten.add(name)
            self._contents.pop(name, None)
            if content:
                self._contents[name] = content

    def add_copy(self, path: Path) -> None:
        """From the next `write`, keep the work for this file too. It was saved from the volume.

        It is read back, because its format and type decide which values it has.
        """
        fingerprint = volume_fingerprint(read_volume(path).data)
        self.copies.append(fingerprint)
        self.unwritten |= self._contents.keys()

    def write(self) -> list[str]:
        """Write what has changed. Return the parts that took the place of ones that were never shown here."""
        if not (self.unwritten and self._home):
            return []
        if self.refusal:
            raise self.refusal
        replaced = set()
        digests = {}
        keys = dict.fromkeys([self._home, *self.copies])
        with transaction(write=True) as connection:
            database = _prepare(connection, temporary=False)
            for key in keys:
                stored = _stored_digests(connection, key)
                names = self.unwritten | (set() if (database, key) in self._complete else {*self._contents})
                for name in names:
                    digests[key, name] = _put(connection, key, name, self._contents.get(name))
                    if stored.get(name) not in (None, digests[key, name], self._digests.get((key, name))):
                        replaced.add(name)
                _put(connection, key, _SHARED_WITH, None)
            for key in self._visited:
                if key not in keys and not _stored_digests(connection, key).keys() & {SEGMENTS, MEASUREMENTS}:
                    connection.execute("DELETE FROM volume_work WHERE volume = ?", [key])
                    _put(connection, key, _SHARED_WITH, self._home.encode() if self._contents else None)
        self._digests |= digests
        self._complete |= {(database, key) for key in keys}
        self.unwritten = set()
        return sorted(replaced - {VIEW})

    def forget(self) -> None:
        """Erase the volume's work, readable or not, and that of the files that were saved from it."""
        if database_path().exists():
            with transaction(write=True, compact=True) as connection:
                _prepare(connection, temporary=False)
                for key in (self._home, *self.copies):
                    connection.execute(
                        "DELETE FROM volume_work WHERE volume = ? OR (part = ? AND content = ?)",
                        [key, _SHARED_WITH, key.encode()],
                    )
        self.unwritten = set()
        self.refusal = None
        self._contents = {}


def forget_all_volumes() -> None:
    """Erase the work that is kept for every volume."""
    if database_path().exists():
        with transaction(write=True, compact=True) as connection:
            connection.execute("DROP TABLE IF EXISTS volume_work")


def _prepare(connection: sqlite3.Connection, *, temporary: bool) -> str:
    """Make the table if it is missing, and return the database's id. Earlier releases ignore the table."""
    if not connection.execute("SELECT 1 FROM sqlite_master WHERE name = 'volume_work'").fetchone():
        connection.execute(_TABLE.format("TEMP" if temporary else ""))
    (database,) = connection.execute("SELECT id FROM about").fetchone() or [""]
    return database


def _rows(connection: sqlite3.Connection, key: str) -> dict[str, tuple[int, str, bytes]]:
    query = "SELECT part, version, digest, CAST(content AS BLOB) FROM volume_work WHERE volume = ?"
    return {row[0]: row[1:] for row in connection.execute(query, [key])}


def _stored_digests(connection: sqlite3.Connection, key: str) -> dict[str, str]:
    rows = connection.execute(
        "SELECT part, version, digest FROM volume_work WHERE volume = ?", [key]
    ).fetchall()
    for _, version, _ in rows:
        _check_version(version)
    return {name: digest for name, _, digest in rows}


def _check_version(version: object) -> None:
    if isinstance(version, int) and version > VERSION:
        raise InputError("a newer Echolume kept this volume's work, so it is left as it is; update Echolume")


def _part(name: str, version: int, digest: str, content: bytes, volume: Volume) -> Part:
    _check_version(version)
    damaged = InputError(f"{database_path()}: this volume's entry is damaged, and is left as it is")
    if name not in (VIEW, SEGMENTS, MEASUREMENTS) or hashlib.sha256(content).hexdigest() != digest:
        raise damaged
    try:
        return decode(name, content, volume.header)
    except ValueError:
        raise damaged from None


def _put(connection: sqlite3.Connection, key: str, name: str, content: bytes | None) -> str:
    """Write a row, or with None remove it. Return its digest."""
    if content is None:
        connection.execute("DELETE FROM volume_work WHERE volume = ? AND part = ?", [key, name])
        return ""
    digest = hashlib.sha256(content).hexdigest()
    connection.execute(
        "REPLACE INTO volume_work VALUES (?, ?, ?, ?, ?)", [key, name, VERSION, digest, content]
    )
    return digest
