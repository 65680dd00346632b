"""`echolume index`."""

import csv

import pytest

from support.study_tree import clinic


def test_it_lists_every_file_and_a_damaged_one_stops_nothing(run, tmp_path):
    clips = clinic(tmp_path / "in")
    assert run("index in -o list.csv") == (0, "list.csv: 3 patients, 4 studies, 5 files\n")
    (cut := tmp_path / "in" / "cut.dcm").write_bytes(clips[0].read_bytes()[:-1])
    status, errors = run("index in -o list.csv")
    assert status == 0 and "cut.dcm: the file is cut short" in errors and "Adams" not in errors
    with (tmp_path / "list.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = {row["file"]: row for row in csv.DictReader(file)}
    assert set(rows) == set(map(str, [*clips, cut]))
    row = rows[str(cut)]
    assert (row["patient_id"], row["study_uid"]) == ("007", "1.2.5") and "cut short" in row["cause"]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("missing -o list.csv", "missing: No such file"),
        ("empty -o list.csv", "empty: the folder holds no pictures"),
        ("in -o list.txt", "list.txt: the name must end in .csv"),
        ("in -o in", "in: it is a folder"),
    ],
)
def test_bad_input_is_one_line_and_writes_nothing(run, tmp_path, line, cause):
    clinic(tmp_path / "in")
    (tmp_path / "empty").mkdir()
    status, errors = run(f"index {line}")
    assert status == 2 and cause in errors and errors.count("\n") == 1
    assert not list(tmp_path.glob("list*"))
