"""Files that appear whole or not at all."""

import contextlib
import tempfile
from collections.abc import Iterator
from pathlib import Path

from echolume.errors import InputError


@contextlib.contextmanager
def staged(paths: list[Path]) -> Iterator[list[Path]]:
    """Give temporary paths beside the real ones, and rename them if all goes well."""
    folder = paths[0].parent
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".echolume-", dir=folder) as staging:
            temporary = [Path(staging, path.name) for path in paths]
            yield temporary
            for written, path in zip(temporary, paths, strict=True):
                written.replace(path)
    except OSError as error:
        raise InputError(f"{paths[0]}: it cannot be written: {error.strerror or error}") from error
