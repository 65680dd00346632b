"""`echolume deidentify`, and the same as an option of `echolume despeckle`."""

import sys

import pydicom
import pytest

from support import patients
from support.outputs import frames_of, tree

COMMAND = [sys.executable, "-m", "echolume"]


@pytest.fixture
def inputs(tmp_path, monkeypatch):
    patients.blank_the_border(monkeypatch)  # Under mpiexec, the real search runs.
    for seed, name in enumerate(["Quillfeather/IM1", "Quillfeather/IM2", "Zebedee.dcm"]):
        patients.save(tmp_path / "in" / name, patients.scan(seed=seed))


def test_it_writes_a_contact_sheet_and_says_what_is_not_guaranteed(run, tmp_path, inputs):
    status, told = run("deidentify in -o out --key key.json --box 80,70,89,79 --box 120,100,129,109")
    assert status == 0
    for words in ("Finished: 3 written.", "not guaranteed", "contact-sheet-0001.png"):
        assert words in told
    assert patients.found_in(tmp_path / "out", ["Quillfeather", "Zebedee"]) == []
    for path in (tmp_path / "out").rglob("*.dcm"):
        (frame,) = frames_of(path)
        assert (frame[70:80, 80:90].any(), frame[100:110, 120:130].any(), frame[80, 90] > 0) == (
            False,
            False,
            True,
        )
    status, told = run("deidentify in -o out --key key.json --box 80,70,89,79 --box 120,100,129,109 --resume")
    assert (status, "3 skipped" in told) == (0, True)


def test_a_refused_file_gives_status_2_and_the_others_go_on(run, tmp_path, inputs):
    (tmp_path / "in" / "bad.dcm").touch()
    status, told = run("deidentify in -o out")
    assert (status, "3 written, 1 failed" in told, len(tree(tmp_path / "out"))) == (2, True, 4)
    assert run("deidentify in/bad.dcm -o other")[1].count("\n") == 1


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("deidentify in -o out --key out/key.json", "must not be in the output folder"),
        ("despeckle in -o out --key out/key.json", "must not be in the output folder"),
        ("deidentify in -o out --key in/Zebedee.dcm", "not a key file"),
        ("deidentify in -o out --key in", "not a file"),
        ("deidentify in -o out --box 1,2,3", "four whole numbers"),
        ("deidentify in -o out --box 9,9,3,3", "is empty"),
        ("deidentify in -o out --resume", "needs the key file"),
        ("despeckle in -o out --deidentify --resume", "needs the key file"),
        ("despeckle in -o out --key k.json --save-settings k.json", "not an input"),
        ("deidentify in -o in", "input folder"),
        ("deidentify missing -o out", "missing"),
    ],
)
def test_bad_arguments_end_with_one_line_and_write_nothing(run, tmp_path, inputs, line, cause):
    status, told = run(line)
    assert (status, told.count("\n"), cause in told, (tmp_path / "out").exists()) == (2, 1, True, False)


def test_one_file_is_despeckled_and_de_identified(run, inputs):
    status, told = run("despeckle in/Zebedee.dcm -o a.dcm --preset classic --deidentify --no-compress")
    header = pydicom.dcmread("a.dcm")
    assert (status, "not guaranteed" in told, header.PatientIdentityRemoved) == (0, True, "YES")
    assert not header.file_meta.TransferSyntaxUID.is_compressed


@pytest.mark.parametrize("command", ["deidentify", "despeckle --deidentify --preset classic"])
def test_ranks_share_one_random_key_and_one_summary(mpiexec, tmp_path, inputs, command):
    done = mpiexec(2, *COMMAND, *command.split(), "in", "-o", "out")
    assert (done.returncode, done.stderr.count("Finished: 3 written.")) == (0, 1), done.stderr
    headers = [pydicom.dcmread(path) for path in (tmp_path / "out").rglob("*.dcm")]
    assert len({(header.PatientID, header.StudyDate, header.SeriesInstanceUID) for header in headers}) == 1
    assert len(tree(tmp_path / "out")) == 4
    assert not any(header.pixel_array[patients.LABEL].any() for header in headers)
