import errno
import tempfile

import pytest

from echolume.formats import staging
from echolume.formats.staging import clear_litter, staged


def write_while_clearing(folder):
    with staged([folder / "out.txt"]) as (temporary,):
        temporary.write_text("whole")
        clear_litter(folder)
    return [(path.name, path.read_text()) for path in folder.iterdir()]


def test_work_in_progress_is_not_taken_for_litter(tmp_path):
    assert write_while_clearing(tmp_path) == [("out.txt", "whole")]


def test_nor_is_the_work_of_a_process_that_cannot_lock(tmp_path, monkeypatch):
    def lock(file, *, wait):
        if wait:
            raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr(staging, "_lock", lock)
    assert write_while_clearing(tmp_path) == [("out.txt", "whole")]


@pytest.mark.parametrize("names", [[], [".claim"], [".claim", "0"]])
def test_litter_goes_however_early_its_process_was_killed(tmp_path, names):
    (tmp_path / ".echolume-dead").mkdir()
    for name in names:
        (tmp_path / ".echolume-dead" / name).touch()
    clear_litter(tmp_path)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("moment", ["made", "opened"])
def test_a_folder_that_is_cleared_before_it_is_locked_is_made_again(tmp_path, monkeypatch, moment):
    folders = []

    def make(*given, real=tempfile.mkdtemp):
        folders.append(real(*given))
        if moment == "made" and len(folders) == 1:
            clear_litter(tmp_path)
        return folders[-1]

    def lock(file, *, wait, real=staging._lock):
        if moment == "opened" and wait and len(folders) == 1:
            clear_litter(tmp_path)
        real(file, wait=wait)

    monkeypatch.setattr(tempfile, "mkdtemp", make)
    monkeypatch.setattr(staging, "_lock", lock)
    assert write_while_clearing(tmp_path) == [("out.txt", "whole")]
    assert len(folders) == 2
