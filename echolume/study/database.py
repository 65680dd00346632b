"""The work that is kept for each clip: its measurements, annotations, calibration and drawn mask."""

import contextlib
import hashlib
import json
import secrets
import sqlite3
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from echolume.errors import InputError
from echolume.formats import Clip
from echolume.measure.entries import Entry, Frames
from echolume.measure.fingerprint import fingerprint_of
from echolume.measure.merging import Measurements, merged
from echolume.measure.worksheet import Measurement, Worksheet
from echolume.study.database_file import DatabaseSetAside, database_path, remove_damaged, transaction
from echolume.tissue.user_masks import Outline, PixelMask, mask_from_json

_MOST_PLACES = 8
_SALT_BYTES = 16


@dataclass(frozen=True)
class Work:
    """One clip's work.

    Attributes
    ----------
    database : the id of the database that holds it. One that is started anew has another id.
    left_out : how many more measurements are kept that are damaged, or whose frames the clip does not have.
    """

    measurements: Measurements = ()
    mask: Outline | PixelMask | None = None
    database: str = field(default="", compare=False)
    left_out: int = field(default=0, compare=False)


@dataclass(frozen=True)
class _Rows:
    """What the tables hold of one clip."""

    database: str
    entries: list[str]
    mask: str | None
    places: list[str]


def kept_worksheet(clip: Clip) -> Worksheet:
    """Return the measurements that the window has kept for a clip. It is empty if there are none.

    Any thread may call it. It raises `InputError` if the database cannot be read.
    """
    if not database_path().exists():
        return Worksheet(clip)
    work = synchronise(fingerprint_of(clip), lambda: contextlib.nullcontext(clip), Work(), Work())
    return Worksheet(clip, work.measurements)


def forget(clip: Clip) -> None:
    """Erase all that is kept for a clip."""
    forget_fingerprint(fingerprint_of(clip))


def forget_fingerprint(fingerprint: str) -> None:
    if database_path().exists():
        with transaction(write=True, compact=True) as connection:
            _delete(connection, fingerprint)


def forget_all() -> None:
    """Erase all that is kept for every clip and volume, with the damaged databases that were set aside."""
    if database_path().exists():
        with contextlib.suppress(DatabaseSetAside), transaction(write=True, compact=True) as connection:
            connection.execute("DELETE FROM measurements")
            connection.execute("DELETE FROM clips")
            connection.execute("DROP TABLE IF EXISTS volume_work")
    remove_damaged()


def places_of(fingerprint: str) -> list[Path]:
    """Return where a clip with kept work has been opened, the latest first."""
    with transaction(write=False) as connection:
        return [Path(place) for place in _read(connection, fingerprint).places]


def synchronise(
    fingerprint: str,
    open_clip: Callable[[], contextlib.AbstractContextManager[Clip]],
    base: Work,
    ours: Work,
    place: Path | None = None,
) -> Work:
    """Store the changes from `base` to `ours`, and return all the clip's work, with other windows' changes.

    `base` is what the last call returned, or empty. `open_clip` is called only to check that measurements
    which are new to the caller lie on the same pixels in its clip.
    """
    hashed = Frames(None).entries({*base.measurements, *ours.measurements})
    own = {entry.measurement: entry.to_json() for entry in hashed}
    known: dict[str, Measurement | None] = {text: measurement for measurement, text in own.items()}
    with transaction(write=False) as connection:
        rows = _read(connection, fingerprint)
    while True:  # Frames are decoded outside the transactions, so that the lock is held only briefly.
        if new := [text for text in rows.entries if text not in known]:
            with open_clip() as clip:
                frames = Frames(clip)
                known |= {text: _placed(text, frames) for text in new}
        stored = {each: text for text in rows.entries if (each := known[text])}
        left_out = [text for text in rows.entries if not known[text]]
        theirs = Work(tuple(stored), _mask_from(rows.mask), rows.database, len(left_out))
        work = _merged_work(base if base.database == rows.database else Work(), ours, theirs)
        places = list(dict.fromkeys([str(place), *rows.places] if place else rows.places))[:_MOST_PLACES]
        if work == theirs and (places == rows.places or work == Work()):
            return work
        texts = own | stored | _demoted(work, own | stored)
        mask = json.dumps(work.mask.to_json()) if work.mask else None
        try:
            with transaction(write=True) as connection:
                latest = _read(connection, fingerprint)
                if latest == rows:
                    entries = [texts[each] for each in work.measurements] + left_out
                    _write(connection, fingerprint, _Rows(rows.database, entries, mask, places))
                    return work
                rows = latest
        except InputError:
            if work == theirs:  # Only the place was new. A read-only database can still be read.
                return work
            raise


def _merged_work(base: Work, ours: Work, theirs: Work) -> Work:
    measurements = merged(base.measurements, ours.measurements, theirs.measurements)
    if ours.measurements == base.measurements and set(measurements) == set(theirs.measurements):
        measurements = theirs.measurements  # Another order is no reason to write.
    mask = theirs.mask if ours.mask == base.mask else ours.mask
    return Work(measurements, mask, theirs.database, theirs.left_out)


def _demoted(work: Work, texts: dict[Measurement, str]) -> dict[Measurement, str]:
    """Return the entries of those that ceased to be the calibration or the background in merging."""
    entries = Frames(None).entries(each for each in work.measurements if each not in texts)
    return {entry.measurement: entry.to_json() for entry in entries}


def _placed(text: str, frames: Frames) -> Measurement | None:
    try:
        return frames.placed(Entry.from_json(text))
    except InputError:
        return None


def _mask_from(text: str | None) -> Outline | PixelMask | None:
    try:
        return mask_from_json(json.loads(text)) if text else None
    except ValueError:
        return None


def _key(fingerprint: str) -> str:
    """Return what the tables call a clip. They do not hold the fingerprint, which unscrambles its places."""
    return hashlib.sha256(fingerprint.encode()).hexdigest()


def _scrambled(data: bytes, salt: bytes, fingerprint: str) -> bytes:
    """Scramble or unscramble paths, because folders are often named after the patient."""
    pad = hashlib.shake_256(salt + fingerprint.encode()).digest(len(data))
    return bytes(one ^ other for one, other in zip(data, pad, strict=True))


def _read(connection: sqlite3.Connection, fingerprint: str) -> _Rows:
    key = [_key(fingerprint)]
    (database,) = connection.execute("SELECT id FROM about").fetchone() or [""]
    entries = connection.execute("SELECT entry FROM measurements WHERE clip = ? ORDER BY rowid", key)
    row = connection.execute("SELECT mask, places FROM clips WHERE clip = ?", key).fetchone()
    mask, blob = row or (None, b"")
    try:
        places = json.loads(_scrambled(blob[_SALT_BYTES:], blob[:_SALT_BYTES], fingerprint))
    except (TypeError, ValueError):
        places = []
    return _Rows(database, [entry for (entry,) in entries], mask, places)


def _write(connection: sqlite3.Connection, fingerprint: str, rows: _Rows) -> None:
    _delete(connection, fingerprint)
    if rows.entries or rows.mask:
        key = _key(fingerprint)
        salt = secrets.token_bytes(_SALT_BYTES)
        places = salt + _scrambled(json.dumps(rows.places).encode(), salt, fingerprint)
        connection.execute("INSERT INTO clips VALUES (?, ?, ?)", [key, rows.mask, places])
        connection.executemany(
            "INSERT INTO measurements VALUES (?, ?)", [(key, each) for each in rows.entries]
        )


def _delete(connection: sqlite3.Connection, fingerprint: str) -> None:
    for table in ("measurements", "clips"):
        connection.execute(f"DELETE FROM {table} WHERE clip = ?", [_key(fingerprint)])
