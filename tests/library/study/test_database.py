"""The database of kept work: whose work is whose, and what happens when things go wrong."""

import contextlib
import os
import sqlite3
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from echolume import read_clip
from echolume.errors import InputError
from echolume.formats import Clip
from echolume.measure.fingerprint import fingerprint_of
from echolume.study.database import forget, forget_all, kept_worksheet, places_of
from echolume.study.database_file import database_path
from echolume.tissue.user_masks import Outline
from support.frames import stack
from support.kept import EVERY_KIND, Window, line, save_cine

MASK = Outline([(1, 1), (90, 5), (50, 80)], (101, 150))


@pytest.fixture
def cine(tmp_path):
    return save_cine(tmp_path / "Mueller_Anna" / "IM1")


def kept(path):
    with read_clip(path) as clip:
        return kept_worksheet(clip).measurements


def execute(statement):
    with contextlib.closing(sqlite3.connect(database_path())) as connection, connection:
        return connection.execute(statement).fetchall()


def test_reading_makes_no_file(cine):
    assert kept(cine) == () and Window(cine).work.measurements == ()
    forget_all()
    assert not database_path().parent.exists()


def test_every_kind_comes_back_exactly_after_the_file_is_moved(cine, tmp_path):
    Window(cine).keep(*EVERY_KIND, mask=MASK)
    assert list(cine.parent.iterdir()) == [cine]
    moved = cine.rename(tmp_path / "other.dcm")
    assert kept(moved) == EVERY_KIND and Window(moved).work.mask == MASK
    with read_clip(moved) as clip:
        assert places_of(fingerprint_of(clip)) == [moved, cine]


@pytest.mark.parametrize("change", ["pixel", "later frame", "patient", "name", "uid", "shorter", "cropped"])
def test_another_clip_in_the_files_place_gets_nothing(cine, change):
    Window(cine).keep(line("D1"))
    frames = stack(4, (101, 150))
    frames[0, 50, 50] ^= change == "pixel"
    frames[2, 50, 50] ^= change == "later frame"
    frames = {"shorter": frames[:3], "cropped": frames[:, :100]}.get(change, frames)
    who = {"patient": {"patient": "43"}, "name": {"PatientName": "B^C"}, "uid": {"instance": "1.2.9"}}
    assert kept(save_cine(cine, frames, **who.get(change, {}))) == ()
    assert kept(save_cine(cine)) == (line("D1"),)


def test_a_long_cine_is_sampled_and_each_measured_frame_is_checked(tmp_path):
    frames = np.random.default_rng(0).integers(0, 255, (2000, 12, 70), np.uint8)
    np.save(tmp_path / "long.npy", frames)
    Window(tmp_path / "long.npy").keep(line("first"), line("second", frame=1))
    frames[1, 0, 0] ^= 1
    np.save(tmp_path / "altered.npy", frames)
    altered = Window(tmp_path / "altered.npy")
    assert (altered.work.measurements, altered.work.left_out) == ((line("first"),), 1)
    altered.keep(line("first"), line("third"))
    assert {each.name for each in kept(tmp_path / "long.npy")} == {"first", "second", "third"}


def test_a_cine_of_four_gigabytes_costs_thirty_two_frames(tmp_path):
    read = set()
    clip = Clip("long", 4096, lambda index: read.add(index) or np.zeros((1024, 1024), np.uint8))
    clip.path = tmp_path
    fingerprint_of(clip)
    assert len(read) == 32 and {0, 4095} <= read


def test_two_windows_keep_each_others_additions_edits_and_deletions(cine):
    first = Window(cine)
    first.keep(line("a"), line("b"))
    second = Window(cine)
    assert first.keep(line("b"), line("c"), mask=MASK) == ["b", "c"]
    assert second.keep(line("a"), line("b", 20), line("d")) == ["b", "d", "c"]
    assert second.work.mask == MASK
    first.keep(line("b", 30), line("c"), mask=MASK)
    assert set(kept(cine)) == {line("b", 20), line("b", 30), line("c"), line("d")}


def test_the_later_calibration_wins_and_the_other_line_stays(cine):
    first, second = Window(cine), Window(cine)
    first.keep(line("a", known_length=5.0))
    second.keep(line("b", known_length=7.0))
    assert kept(cine) == (line("b", known_length=7.0), line("a"))


def test_processes_that_write_at_once_lose_nothing(cine):
    program = (
        "import sys; from pathlib import Path; from support.kept import Window, line\n"
        "window = Window(Path(sys.argv[1])); print(flush=True); input()\n"
        "for n in range(15): window.keep(*window.work.measurements, line(f'{sys.argv[2]}{n}'))"
    )
    options = {"cwd": Path(__file__).parents[2], "stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with contextlib.ExitStack() as running:
        writers = [
            running.enter_context(subprocess.Popen([sys.executable, "-c", program, cine, name], **options))
            for name in "ab"
        ]
        for writer in writers:
            writer.stdout.readline()
        for writer in writers:
            writer.stdin.write(b"\n")
            writer.stdin.flush()
        assert [writer.wait() for writer in writers] == [0, 0]
    assert sorted(each.name for each in kept(cine)) == sorted(f"{a}{n}" for a in "ab" for n in range(15))


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")
def test_the_folder_the_file_and_its_journal_are_the_users_alone(cine):
    path = database_path()
    window = Window(cine)
    window.keep(line("a"))
    assert [each.stat().st_mode & 0o777 for each in (path.parent, path)] == [0o700, 0o600]
    path.chmod(0o644)
    window.keep(line("b"))
    with contextlib.closing(sqlite3.connect(path)) as connection:
        connection.execute("DELETE FROM measurements")
        assert {each.name: each.stat().st_mode & 0o777 for each in path.parent.iterdir()} == {
            path.name: 0o600,
            f"{path.name}-journal": 0o600,
        }


def test_the_file_names_no_patient_and_what_is_forgotten_is_gone_from_it(cine, tmp_path):
    def stored():
        return b"".join(each.read_bytes() for each in database_path().parent.iterdir())

    other = save_cine(tmp_path / "other", patient="77")
    window = Window(cine)
    window.keep(line("deleted-one"), *(line(f"first-clip-{n}") for n in range(200)))
    window.keep(*window.work.measurements[1:])
    Window(other).keep(line("second-clip"))
    assert b"first-clip" in stored()
    assert not [text for text in (b"ller", b"Anna", b"IM1", b"1.2.3.4", b"deleted-one") if text in stored()]
    with read_clip(cine) as clip:
        forget(clip)
    assert b"first-clip" not in stored() and kept(cine) == () and kept(other) == (line("second-clip"),)
    forget_all()
    assert b"second-clip" not in stored() and execute("SELECT * FROM clips") == []


def test_a_newer_database_is_left_untouched(cine):
    window = Window(cine)
    window.keep(line("a"))
    execute("PRAGMA user_version = 2")
    before = database_path().read_bytes()
    for attempt in (lambda: kept(cine), lambda: window.keep(line("b")), forget_all):
        with pytest.raises(InputError, match="a newer Echolume wrote it"):
            attempt()
    assert [each.read_bytes() for each in database_path().parent.iterdir()] == [before]


@pytest.mark.parametrize("damage", [lambda data: b"x" * len(data), lambda data: data[:5000]])
def test_a_damaged_database_is_set_aside_and_the_windows_work_is_written_again(cine, damage):
    window = Window(cine)
    window.keep(line("a"))
    damaged = damage(database_path().read_bytes())
    database_path().write_bytes(damaged)
    with pytest.raises(InputError, match="set aside as damaged-"):
        window.keep(line("a"), line("b"))
    assert window.keep(line("a"), line("b")) == ["a", "b"] and len(kept(cine)) == 2
    assert [each.read_bytes() for each in database_path().parent.glob("damaged-*")] == [damaged]


@pytest.mark.parametrize("is_set_aside", [False, True])
def test_forgetting_everything_reaches_a_damaged_database(cine, is_set_aside):
    Window(cine).keep(line("Anna's cyst"))
    database_path().write_bytes(b"x" * 100 + database_path().read_bytes()[100:])
    if is_set_aside:
        with pytest.raises(InputError, match="set aside"):
            kept(cine)
    forget_all()
    assert not list(database_path().parent.iterdir())


def test_one_damaged_row_hides_no_other_and_is_not_deleted(cine):
    Window(cine).keep(line("a"), line("b"))
    execute("UPDATE measurements SET entry = '{' WHERE rowid = 1")
    window = Window(cine)
    assert window.work.left_out == 1 and window.keep(line("b"), line("c")) == ["b", "c"]
    assert ("{",) in execute("SELECT entry FROM measurements")


@pytest.mark.parametrize(
    ("pragma", "cause"), [("max_page_count = 1", "the disk is full"), ("query_only = ON", "read-only")]
)
def test_a_write_that_fails_names_its_cause_and_changes_nothing(cine, tmp_path, monkeypatch, pragma, cause):
    def limited(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.execute(f"PRAGMA {pragma}")
        return connection

    window = Window(cine)
    window.keep(line("a"))
    connect = sqlite3.connect
    monkeypatch.setattr(sqlite3, "connect", limited)
    with pytest.raises(InputError, match=cause):
        window.keep(*(line(f"b{n}") for n in range(200)))
    assert Window(cine.rename(tmp_path / "moved")).work.measurements == (line("a"),)
