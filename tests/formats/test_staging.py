import errno
import os
import stat
import sys
from pathlib import Path

import pytest

from echolume import InputError
from echolume.formats import staging
from echolume.formats.staging import check_destination, remove_abandoned_staging, staged


def write_while_clearing(folder):
    with staged([folder / "out.txt"]) as (temporary,):
        temporary.write_text("whole")
        remove_abandoned_staging(folder)
    return [(path.name, path.read_text()) for path in folder.iterdir()]


def test_work_in_progress_is_not_taken_for_abandoned(tmp_path):
    assert write_while_clearing(tmp_path) == [("out.txt", "whole")]


def test_the_work_of_a_process_that_cannot_lock_is_kept(tmp_path, monkeypatch):
    def lock(file, *, wait):
        if wait:
            raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr(staging, "_lock", lock)
    assert write_while_clearing(tmp_path) == [("out.txt", "whole")]


@pytest.mark.parametrize("names", [[], [".claim"], [".claim", "0"]])
def test_abandoned_folders_are_removed_however_early_its_process_was_killed(tmp_path, names):
    (tmp_path / ".echolume-dead").mkdir()
    for name in names:
        (tmp_path / ".echolume-dead" / name).touch()
    remove_abandoned_staging(tmp_path)
    assert not list(tmp_path.iterdir())


# Windows clears no folder whose lock file is open.
@pytest.mark.parametrize("moment", ["made", *["opened"] * (sys.platform != "win32")])
def test_a_folder_that_is_cleared_before_it_is_locked_is_made_again(tmp_path, monkeypatch, moment):
    folders = []

    def make(*given, real=staging.make_hidden_folder):
        folders.append(real(*given))
        if moment == "made" and len(folders) == 1:
            remove_abandoned_staging(tmp_path)
        return folders[-1]

    def lock(file, *, wait, real=staging._lock):
        if moment == "opened" and wait and len(folders) == 1:
            remove_abandoned_staging(tmp_path)
        real(file, wait=wait)

    monkeypatch.setattr(staging, "make_hidden_folder", make)
    monkeypatch.setattr(staging, "_lock", lock)
    assert write_while_clearing(tmp_path) == [("out.txt", "whole")]
    assert len(folders) == 2


def test_the_folder_has_the_permissions_of_any_new_one(tmp_path, monkeypatch):
    """On Windows, the mode 0o700 would give the outputs an access list for their owner alone."""
    modes, real = [], os.mkdir

    def mkdir(path, mode=0o777):
        modes.append(mode)
        real(path, mode)

    monkeypatch.setattr(os, "mkdir", mkdir)
    write_while_clearing(tmp_path)
    assert set(modes) == {0o777}


def test_a_forbidden_folder_is_tried_once(tmp_path, monkeypatch):
    """On Windows `os.access` calls such a folder writable, and `tempfile` then keeps trying."""
    tries = []

    def forbidden(path, *_, **__):
        tries.append(path)
        assert len(tries) < 10
        raise PermissionError(errno.EACCES, "Access is denied")

    with monkeypatch.context() as patch:
        patch.setattr(os, "mkdir", forbidden)
        patch.setattr(os, "open", forbidden)
        with pytest.raises(InputError, match="cannot be written: Access is denied"):
            write_while_clearing(tmp_path)
        with pytest.raises(InputError, match="cannot be written: Access is denied"):
            check_destination(tmp_path / "out.txt")


@pytest.mark.skipif(sys.platform != "win32", reason="other systems replace such files")
@pytest.mark.parametrize("cause", ["open in a program", "read-only"])
def test_one_file_that_windows_will_not_replace_keeps_the_others_too(tmp_path, cause):
    paths = [tmp_path / "f_0001.png", tmp_path / "f_0002.png"]
    for path in paths:
        path.write_text("old")
    with paths[1].open() as viewer:
        if cause == "read-only":
            viewer.close()
            paths[1].chmod(stat.S_IREAD)
        with pytest.raises(InputError, match=f"f_0002.png: .*{cause}"), staged(paths) as temporary:
            for path in temporary:
                path.write_text("new")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old", "old"]


@pytest.mark.skipif(sys.platform != "win32" or os.path.lexists("Q:/"), reason="needs a missing drive")
def test_a_missing_drive_cannot_be_written():
    with pytest.raises(InputError, match="cannot be written"):
        check_destination(Path("Q:/scans/out.nii"))
