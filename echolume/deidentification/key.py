"""The secret from which pseudonyms, UIDs, date shifts and names are made, and its file."""

import contextlib
import hashlib
import hmac
import json
import os
import re
import secrets
import shutil
import tempfile
import uuid
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from echolume.errors import InputError
from echolume.folders import HIDDEN_PREFIX, check_writable
from echolume.formats.file_errors import check_is_path, errors_prefixed
from echolume.formats.json_files import parse_json

_FORMAT = "echolume-key"
_VERSION = 1
_SECRET_BYTES = 32
_MAX_FILE_BYTES = 4096
_SHIFT_DAYS = range(365, 3653)


@dataclass(frozen=True)
class Key:
    """A secret. What is made from it is the same in every run, and cannot be traced back without it.

    Key files are kept for years, so what these methods return must never change.
    """

    secret: bytes = field(repr=False)

    @classmethod
    def random(cls) -> Self:
        """Return a key that exists nowhere else, so that its results match no other run's."""
        return cls(secrets.token_bytes(_SECRET_BYTES))

    def digest(self, purpose: str, *parts: str) -> bytes:
        return hmac.digest(self.secret, json.dumps([purpose, *parts]).encode(), "sha256")

    def token(self, purpose: str, *parts: str) -> str:
        """Return 16 hexadecimal digits, for a name."""
        return self.digest(purpose, *parts)[:8].hex()

    def pseudonym(self, patient: str) -> str:
        return f"ANON-{self.token('pseudonym', patient)[:12].upper()}"

    def shift_days(self, patient: str) -> int:
        """Return the days by which a patient's dates are moved back: from one year to ten."""
        return _SHIFT_DAYS[int.from_bytes(self.digest("date", patient)) % len(_SHIFT_DAYS)]

    def uid(self, *parts: str) -> str:
        """Return the UID that replaces another. Further parts give a UID for something derived from it."""
        return f"2.25.{uuid.UUID(bytes=self.digest('uid', *parts)[:16], version=4).int}"


def load_key(path: str | os.PathLike[str], output: str | os.PathLike[str] | None = None) -> Key:
    """Read a key file, which is made if it is missing. Only its owner can read a new one.

    Parameters
    ----------
    output : path-like, optional
        The folder that will be shared. A key inside it is refused.

    Raises
    ------
    InputError
        If the file is damaged or is not a key. It is never replaced.
    """
    check_is_path(path)
    path = Path(path)
    with errors_prefixed(str(path)):
        if output is not None and _is_inside(path, Path(output)):
            raise InputError(
                "the key must not be in the output folder, which is for sharing; keep it elsewhere"
            )
        if not os.path.lexists(path):
            _create(path)
        if not path.is_file():
            raise InputError("it is not a file; name a key file, such as key.json")
        with path.open("rb") as file:
            return _parse(file.read(_MAX_FILE_BYTES))


def _is_inside(path: Path, folder: Path) -> bool:
    real = path.resolve()
    for place in (real, *real.parents, path.parent.resolve(), *path.parent.resolve().parents):
        if os.path.normcase(place) == os.path.normcase(folder.resolve()):
            return True
        with contextlib.suppress(OSError):  # Some disks ignore case.
            if place.samefile(folder):
                return True
    return False


def _checksum(secret: bytes) -> str:
    return hashlib.sha256(secret).hexdigest()[:8]


def _parse(text: bytes) -> Key:
    damaged = InputError("it is damaged, or is not a key file; restore it from a copy, or name a new file")
    try:
        document = parse_json(text)
    except InputError:
        raise damaged from None
    if not isinstance(document, dict) or document.get("format") != _FORMAT:
        raise damaged
    if document.get("version") != _VERSION:
        raise InputError(f"it is not a key of version {_VERSION}, which is what this Echolume reads")
    digits = document.get("secret")
    if not isinstance(digits, str) or not re.fullmatch(f"[0-9a-f]{{{2 * _SECRET_BYTES}}}", digits):
        raise damaged
    secret = bytes.fromhex(digits)
    if document.get("checksum") != _checksum(secret):  # One wrong digit would change every pseudonym.
        raise damaged
    return Key(secret)


def _create(path: Path) -> None:
    """Write a new key, unless another run gets there first. The file appears whole."""
    secret = Key.random().secret
    document = {"format": _FORMAT, "version": _VERSION, "secret": secret.hex(), "checksum": _checksum(secret)}
    text = json.dumps(document, indent=2) + "\n"
    path.parent.mkdir(parents=True, exist_ok=True)
    check_writable(path.parent)
    # On Windows, a file made in such a folder keeps an access list for its owner alone.
    private = Path(tempfile.mkdtemp(prefix=f"{HIDDEN_PREFIX.rstrip('-')}_key-", dir=path.parent))
    try:
        _write_new(private / "key", text)
        with contextlib.suppress(FileExistsError):
            try:
                os.link(private / "key", path)  # Unlike renaming, this never replaces a file.
            except OSError:  # It exists by now, or the disk has no links.
                _write_new(path, text)
    finally:
        shutil.rmtree(private, ignore_errors=True)


def _write_new(path: Path, text: str) -> None:
    with open(path, "x", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
