"""Files that appear whole or not at all."""

import contextlib
import glob
import io
import os
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

from echolume.errors import InputError
from echolume.folders import HIDDEN_PREFIX, check_writable, make_hidden_folder
from echolume.formats.file_errors import errors_prefixed
from echolume.formats.memory import check_fits

_LOCK_FILE = ".claim"


@contextlib.contextmanager
def staged(paths: list[Path], *, keep_names: bool = True) -> Iterator[list[Path]]:
    """Yield paths in a hidden folder beside the real ones, and rename them if the block succeeds.

    Without `keep_names` they are bare numbers, so that not even a search of the tree finds a half file.
    """
    folder = paths[0].parent
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with locked_folder(folder) as staging:
            temporary = [Path(staging, path.name if keep_names else str(n)) for n, path in enumerate(paths)]
            if taken := next(filter(Path.is_dir, paths), None):  # Or only some files would be replaced.
                raise InputError(f"{taken}: it is a folder; name a file")
            yield temporary
            for written in temporary:
                with written.open("r+b") as file:
                    os.fsync(file.fileno())  # Or a power cut could keep the name and lose the content.
            for path in filter(Path.is_file, paths):
                _check_not_in_use(path)
            for written, path in zip(temporary, paths, strict=True):
                written.replace(path)
    except OSError as error:
        raise InputError(f"{paths[0]}: {_unwritable(error)}") from error


def _check_not_in_use(path: Path) -> None:
    """Raise if Windows would not replace the file, because it is open or read-only."""
    if sys.platform == "win32":
        if not os.access(path, os.W_OK):
            raise InputError(f"{path}: it cannot be written: it is read-only")
        try:
            path.replace(path)
        except PermissionError as error:
            cause = "it is protected, or open in a program"
            raise InputError(f"{path}: it cannot be written: {cause}") from error


def _unwritable(error: OSError) -> str:
    if isinstance(error, FileExistsError | NotADirectoryError):
        return "it cannot be written: a part of its path is a file"
    return f"it cannot be written: {error.strerror or error}"


class _Output(io.BufferedWriter):
    def fileno(self) -> int:
        raise io.UnsupportedOperation("fileno")


def open_output(path: Path) -> BinaryIO:
    """Open a file for libraries that write arrays. With a plain one, NumPy loses the last write's error."""
    return _Output(io.FileIO(os.fspath(path), "w"))


def check_destination(target: Path, size: int = 0) -> None:
    """Refuse, before the work is done, a folder that cannot be written or has no room for so many bytes."""
    folder = next(filter(Path.exists, target.absolute().parents), target.parent)  # A drive may be missing.
    try:
        check_writable(folder)
    except OSError as error:
        raise InputError(_unwritable(error)) from error
    disk = shutil.disk_usage(folder)
    if disk.total:  # Some network file systems report nothing.
        check_fits(size, "it", free=disk.free, where="disk space")


def check_overwritable(path: Path, inputs: Iterable[Path | None]) -> None:
    if path.is_dir():
        raise InputError("it is a folder; name a file")
    if path.exists() and any(file and file.exists() and path.samefile(file) for file in inputs):
        raise InputError("it is an input, and is never overwritten; choose another name")


def check_target(path: Path, suffixes: Sequence[str], inputs: Iterable[Path | None] = ()) -> None:
    """Refuse a name with the wrong suffix, the name of an input, or a folder that cannot be written."""
    with errors_prefixed(os.fspath(path)):
        check_overwritable(path, inputs)
        if path.suffix.lower() not in suffixes:
            raise InputError(f"the name must end in {' or '.join(suffixes)}")
        check_destination(path)


def check_replaceable(paths: Iterable[Path], is_own: Callable[[Path], bool]) -> None:
    """Raise if a path that the user did not name exists, and is not an earlier output of Echolume's."""
    for path in filter(os.path.lexists, paths):
        with errors_prefixed(str(path)):
            if not (path.is_file() and is_own(path)):
                raise InputError(
                    "it exists, and is not known as Echolume's own output; move it, or choose another output"
                )


def remove_abandoned_staging(folder: Path) -> None:
    """Remove the staging folders that killed processes left. Those of running processes stay."""
    for name in glob.glob(f"{HIDDEN_PREFIX}*", root_dir=folder):  # noqa: PTH207  Path.glob can raise.
        staging = folder / name
        with contextlib.suppress(OSError):
            staging.rmdir()  # If it is empty, it was never locked.
        with contextlib.suppress(OSError):
            with (staging / _LOCK_FILE).open("r+b") as lock_file:
                _lock(lock_file, wait=False)
                if lock_file.read(1):
                    continue
                if sys.platform == "win32":
                    lock_file.close()
                (staging / _LOCK_FILE).unlink()  # Windows refuses this while the owner has it open.
            shutil.rmtree(staging)


@contextlib.contextmanager
def locked_folder(parent: Path) -> Iterator[Path]:
    """Yield a new hidden folder, holding a lock that the system drops however the process ends.

    Until then the folder looks abandoned, so another is made if it gets removed.
    """
    while True:
        with contextlib.ExitStack() as cleanup:
            staging = make_hidden_folder(parent)
            cleanup.callback(shutil.rmtree, staging, ignore_errors=True)
            try:
                lock_file = cleanup.enter_context((staging / _LOCK_FILE).open("wb", buffering=0))
            except FileNotFoundError:
                if staging.exists():
                    raise
                continue
            try:
                _lock(lock_file, wait=True)
            except OSError:  # On a file system without locks, a byte marks the folder as in use.
                lock_file.write(b"1")
            if (staging / _LOCK_FILE).exists():
                yield staging
                return


def _lock(file: BinaryIO, *, wait: bool) -> None:
    if sys.platform != "win32":
        import fcntl

        fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
