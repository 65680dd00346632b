"""Listing a folder by its headers."""

import csv
import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pydicom
import pydicom.data
import pytest
from PIL import Image
from pydicom import uid
from pydicom.fileset import FileSet

from echolume import InputError, read_clip
from echolume.formats.dicom.identity import KEYWORDS
from echolume.formats.folder_sample import holds_one_clip, sample_folder
from echolume.formats.tab_choice import tabs_for
from echolume.study import index
from echolume.study.grouping import summary_of
from echolume.study.index import index_folder, write_index
from echolume.study.thumbnail import thumbnail
from support.dicom import dataset, region, save
from support.study_tree import clinic, ct_series, image, report

PYDICOM_DATA = Path(pydicom.data.__file__).parent
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs links and named pipes")


def by_name(folder):
    return {entry.path.name: entry for entry in index_folder(folder)}


def kinds(folder):
    return {name: entry.kind for name, entry in by_name(folder).items()}


def rows_of(folder, target):
    write_index(target, index_folder(folder))
    with target.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def make_disc(folder):
    """Return a DICOMDIR that pydicom wrote, and its files by patient ID."""
    disc = FileSet()
    for number in range(3):
        path = image(
            folder / "source", patient=f"P{number}", study=f"1.2.{number}", StudyTime="10", StudyID="1"
        )
        disc.add(pydicom.dcmread(path))
    disc.write(folder / "disc")
    return folder / "disc" / "DICOMDIR", {it.PatientID: Path(it.path) for it in disc}


@pytest.mark.filterwarnings("ignore")
def test_headers_are_read_as_pydicom_reads_them():
    """Its files cover the encodings, the character sets, nested sequences and a missing preamble."""
    entries = [entry for entry in index_folder(PYDICOM_DATA) if entry.identity]
    assert len(entries) > 150
    for entry in entries:
        header = pydicom.dcmread(entry.path, force=True, stop_before_pixels=True)
        for name, keyword in KEYWORDS.items():
            value = header.get(keyword)
            expected = "" if value is None else str(value)
            assert getattr(entry.identity, name).rstrip("=") == expected.rstrip("="), (entry.path, name)
        if entry.rows:
            assert (entry.rows, entry.columns) == (header.Rows, header.Columns), entry.path
        if entry.cause:
            with pytest.raises(InputError):
                read_clip(entry.path)
    assert {"image_dfl.dcm", "ExplVR_BigEndNoMeta.dcm", "chrH32.dcm"} < {entry.path.name for entry in entries}


def test_no_sample_is_taken_for_damaged(sample):
    folder = sample("ob_palette_rle.dcm").parent
    entries = by_name(folder)
    assert set(entries) == {path.name for path in folder.iterdir()} - {"MANIFEST.tsv"}
    for entry in entries.values():
        with read_clip(entry.path) as clip:
            assert (entry.cause, entry.identity) == ("", clip.identity)
            assert entry.frames in (None, len(clip))


def test_cut_samples_are_listed_as_damaged(sample, tmp_path):
    folder = sample("ob_palette_rle.dcm").parent
    whole = [entry for entry in index_folder(folder) if entry.identity or ".p" in entry.path.name]
    for path in [entry.path for entry in whole] + [folder / "eye_clarius.mp4"]:
        (tmp_path / path.name).write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    cut = by_name(tmp_path)
    assert len(cut) == len(whole) + 1 and all(entry.cause for entry in cut.values())
    assert all(cut[entry.path.name].identity == entry.identity for entry in whole)


def test_a_file_cut_anywhere_is_damaged_and_names_no_wrong_patient(tmp_path):
    regions = [region((0, 0, 9, 9))]
    whole = image(tmp_path / "whole", SequenceOfUltrasoundRegions=regions).read_bytes()
    (folder := tmp_path / "cut").mkdir()
    lengths = [*range(0, len(whole) - 48 * 64 + 20, 3), len(whole) - 1]
    for length in lengths:
        (folder / f"{length}.dcm").write_bytes(whole[:length])
    entries = list(index_folder(folder))
    assert len(entries) == len(lengths) and all(entry.kind == "damaged" and entry.cause for entry in entries)
    assert {(it.identity.patient_name, it.identity.study_uid) for it in entries if it.identity} == {
        ("Doe^Jane", "1.2.3")
    }


def test_each_kind_of_file(tmp_path):
    still = image(tmp_path / "IM1")
    image(tmp_path / "cine.dcm", frames=3)
    ct_series(tmp_path, 1)
    image(tmp_path / "stack", frames=3, Modality="MR")
    report(tmp_path / "sr")
    shutil.copy(PYDICOM_DATA / "test_files" / "dicomdirtests" / "DICOMDIR", tmp_path / "DICOMDIR.bak")
    report(tmp_path / "state", uid.GrayscaleSoftcopyPresentationStateStorage)
    (tmp_path / "bare").write_bytes(still.read_bytes()[132:])
    image(tmp_path / "short", NumberOfFrames=2)
    (tmp_path / "IM2").write_bytes(bytes(500))
    (tmp_path / "zeros").write_bytes(still.read_bytes()[:132] + bytes(10**6))
    (tmp_path / "text.png").write_text("No picture")
    Image.new("L", (8, 8)).save(tmp_path / "picture.jpg")
    (tmp_path / "trailer.jpg").write_bytes((tmp_path / "picture.jpg").read_bytes() + b"more")
    for name, content in {"notes.txt": b"a", "a.docx": b"PK\3\4", "table.bin": b"\x08\0\1\0" * 9}.items():
        (tmp_path / name).write_bytes(content)
    image(tmp_path / ".hidden" / "IM9")
    assert kinds(tmp_path) == {
        **{"IM1": "still", "bare": "still", "cine.dcm": "cine", "CT0": "slice", "stack": "volume"},
        **{"sr": "report", "state": "other", "picture.jpg": "picture", "trailer.jpg": "picture"},
        "DICOMDIR.bak": "other",
        **dict.fromkeys(["short", "IM2", "zeros", "text.png"], "damaged"),
    }
    assert "3,072 bytes, and its header calls for 6,144" in by_name(tmp_path)["short"].cause


def test_the_pixels_are_not_read(tmp_path, monkeypatch):
    from echolume.formats.dicom import skimming
    from echolume.study import dicom_entry

    lengths = []
    read = skimming.read_at
    for module in (skimming, dicom_entry):
        monkeypatch.setattr(module, "read_at", lambda *given: lengths.append(given[2]) or read(*given))
    monkeypatch.delattr(dicom_entry, "open_pixels")
    image(tmp_path / "cine", frames=500, ImageComments="a" * 10_000)
    assert kinds(tmp_path) == {"cine": "cine"}
    assert 0 < sum(lengths) < 30_000


def test_patients_are_one_only_if_all_their_details_agree(tmp_path):
    image(tmp_path / "1")
    image(tmp_path / "2", name="DOE^JANE^^^", study="1.2.4")
    assert summary_of(list(index_folder(tmp_path))) == "1 patient, 2 studies, 2 files"
    image(tmp_path / "3", name="Roe^Ann")
    image(tmp_path / "4", patient="P2")
    image(tmp_path / "5", PatientBirthDate="19800101")
    image(tmp_path / "6", IssuerOfPatientID="Elsewhere")
    for number in "78":
        image(tmp_path / number, name="", patient="", study=f"1.{number}")
    assert summary_of(list(index_folder(tmp_path))) == "7 patients, 8 studies, 8 files"


def test_studies_without_a_uid_go_by_their_date_and_folder(tmp_path):
    for name, date in (("a/1", "20240101"), ("a/2", "20240101"), ("a/3", "20240102"), ("b/1", "20240101")):
        image(tmp_path / name, study="", StudyDate=date)
    assert summary_of(list(index_folder(tmp_path))) == "1 patient, 3 studies, 4 files"


def test_the_studies_of_one_day_are_in_order_of_time_and_stay_whole(tmp_path):
    files = (("a", "1.1", "0930"), ("b", "1.2", "141500.25"), ("c", "1.3", ""), ("d", "1.1", "1600"))
    entries = []
    for number, (name, study, time) in enumerate(files, 1):
        image(tmp_path / name / name, study=study, StudyTime=time, number=number)
        entries += index_folder(tmp_path / name)
    write_index(tmp_path / "list.csv", entries)
    with (tmp_path / "list.csv").open(encoding="utf-8-sig") as file:
        assert [row["study_uid"] for row in csv.DictReader(file)] == ["1.2", "1.1", "1.1", "1.3"]


def test_a_copy_is_listed_as_a_duplicate_but_a_reused_uid_is_not(tmp_path):
    first = image(tmp_path / "1", SOPInstanceUID="1.5")
    shutil.copy(first, tmp_path / "2")
    image(tmp_path / "3", SOPInstanceUID="1.5", number=2)
    assert [entry.duplicate_of for entry in index_folder(tmp_path)] == [None, first, None]


@posix_only
def test_links_pipes_and_closed_folders_stop_nothing(tmp_path, monkeypatch):
    root = tmp_path / "root"
    image(root / "real" / "a.dcm")
    image(tmp_path / "elsewhere" / "b.dcm")
    image(tmp_path / "outside.dcm")
    image(root / "closed" / "c.dcm")
    links = {
        "again": "real",
        "real/loop": "..",
        "up": "..",
        "linked": "../elsewhere",
        "gone.dcm": "none",
        "me": "me",
    }
    for name, target in links.items():
        (root / name).symlink_to(target)
    os.mkfifo(root / "pipe")
    os.mkfifo(root / "pipe.dcm")
    scandir = os.scandir

    def refuse(path):
        if Path(path).name == "closed":
            raise PermissionError(13, "Permission denied")
        return scandir(path)

    monkeypatch.setattr(os, "scandir", refuse)
    causes = {entry.path.relative_to(root).as_posix(): entry.cause for entry in index_folder(root)}
    assert "symbolic links" in causes.pop("me")
    assert causes == {
        "real/a.dcm": "",
        "linked/b.dcm": "",
        "closed": "the folder cannot be read: Permission denied",
        "gone.dcm": "No such file or directory",
        "pipe.dcm": "it is not an ordinary file",
    }
    assert tabs_for(root)[0] == "ultrasound"


def test_a_folder_may_change_while_it_is_listed(tmp_path):
    for name in ("1", "2", "3", "gone/1", "later/1"):
        image(tmp_path / name)
    entries = index_folder(tmp_path)
    assert next(entries).path.name == "1"
    (tmp_path / "2").unlink()
    image(tmp_path / "3", patient="P3")
    shutil.rmtree(tmp_path / "gone")
    image(tmp_path / "later" / "2")
    found = {it.path.relative_to(tmp_path).as_posix(): it.cause or it.identity.patient_id for it in entries}
    assert "cannot be read" in found.pop("gone") and found.pop("2")
    assert found == {"3": "P3", "later/1": "P1", "later/2": "P1"}


def test_entries_come_as_they_are_found_and_the_limit_is_kept(tmp_path, monkeypatch):
    clinic(tmp_path)
    counts = []
    next(index_folder(tmp_path, progress=counts.append))
    assert counts == [1, 2, 3]  # Two folders and a file.
    monkeypatch.setattr(index, "MAX_FILES", 4)
    with pytest.raises(InputError, match="limit of 4 files"):
        list(index_folder(tmp_path))
    for path in (tmp_path / "none", tmp_path / "m" / "a.dcm", None):
        with pytest.raises(InputError):
            index_folder(path)


@pytest.mark.parametrize("variant", ["", "-bigEnd", "-implicit", "-reordered"])
def test_a_dicomdir_gives_the_files_that_pydicom_finds(tmp_path, variant):
    source = PYDICOM_DATA / "test_files" / "dicomdirtests"
    expected = {Path(it.path).relative_to(source.resolve()) for it in FileSet(source / "DICOMDIR")}
    disc = shutil.copytree(source, tmp_path / "disc")
    shutil.copy(source / f"DICOMDIR{variant}", disc / "DICOMDIR")
    (disc / (missing := min(expected))).unlink()
    entries = {entry.path.relative_to(disc): entry for entry in index_folder(disc / "DICOMDIR")}
    assert set(entries) == expected and [path for path in entries if entries[path].cause] == [missing]
    header = pydicom.dcmread(source / missing)
    identity = entries[missing].identity
    assert (identity.patient_id, identity.study_uid) == (header.PatientID, header.StudyInstanceUID)


def test_a_disc_in_lower_case_with_a_missing_file_and_a_record_that_points_outside(tmp_path):
    dicomdir, files = make_disc(tmp_path)
    disc = dicomdir.parent
    files["P1"].unlink()
    inside = "\\".join(files["P2"].relative_to(disc).parts).encode()
    dicomdir.write_bytes(dicomdir.read_bytes().replace(inside, b"..\\source".ljust(len(inside))))
    for path in sorted(disc.rglob("*"), reverse=True):
        path.rename(path.with_name(path.name.lower() + (".;1" if path.is_file() else "")))
    causes = {entry.identity.patient_id: entry.cause for entry in index_folder(disc / "dicomdir.;1")}
    assert causes == {
        "P0": "",
        "P1": "the DICOMDIR lists it, but it is missing",
        "P2": "its record 12 points outside its folder",
    }
    assert summary_of(list(index_folder(disc))) == "3 patients, 3 studies, 4 files, 2 damaged"


@pytest.mark.parametrize("share", [0, 0.1, 0.5, 0.99])
def test_a_damaged_dicomdir_is_reported_and_its_folder_is_searched(tmp_path, share):
    dicomdir, files = make_disc(tmp_path)
    dicomdir.write_bytes(dicomdir.read_bytes()[: int(share * dicomdir.stat().st_size)])
    found = sorted((entry.path, bool(entry.cause)) for entry in index_folder(dicomdir))
    assert found == sorted([(dicomdir, True), *((path, False) for path in files.values())])


def test_the_csv_has_exact_ids_and_no_formula(tmp_path):
    clips = clinic(tmp_path / "in")
    image(tmp_path / "in" / "z.dcm", name="Zz", patient="=1+1", StudyDescription="-2+3", StudyID="--")
    (tmp_path / "in" / "empty.dcm").touch()
    *rows, formula, empty = rows_of(tmp_path / "in", tmp_path / "list.csv")
    assert [row["file"] for row in rows] == list(map(str, clips))
    for row in rows:
        header = pydicom.dcmread(row["file"])
        stated = [header.PatientID, header.StudyInstanceUID, header.PatientName, str(header.NumberOfFrames)]
        assert [row["patient_id"], row["study_uid"], row["patient_name"], row["frames"]] == stated
    assert rows[0]["study_date"] == "2024-03-02"
    assert (formula["patient_id"], formula["study_description"]) == ("'=1+1", "'-2+3")
    assert formula["study_id"] == "--"
    assert (empty["kind"], empty["cause"]) == ("damaged", "the file is empty")


def pictures(folder, names, size=(8, 8)):
    for name in names:
        Image.new("L", size).save(folder / name)


def two_stills(folder, **second):
    image(folder / "IM1", ContentTime="101500")
    image(folder / "IM2", **second)


FOLDERS = {
    "numbered pictures": (lambda at: pictures(at, ["f1.png", "f2.png", "f10.png"]), True),
    "with a note for each": (
        lambda at: [pictures(at, [f"{n}.png"]) or (at / f"{n}.txt").touch() for n in range(30)],
        True,
    ),
    "named pictures": (lambda at: pictures(at, ["liver.png", "heart.png"]), False),
    "two sizes": (lambda at: pictures(at, ["1.png"]) or pictures(at, ["2.png"], (9, 9)), False),
    "with a video": (lambda at: pictures(at, ["1.png", "2.png"]) or (at / "3.mp4").touch(), False),
    "DICOM frames": (lambda at: two_stills(at, ContentTime="101500.04"), True),
    "stills of one time": (lambda at: two_stills(at, ContentTime="101500"), False),
    "a few without times": (lambda at: [image(at / f"IM{n}") for n in range(19)], False),
    "many without times": (lambda at: [image(at / f"IM{n}") for n in range(20)], True),
    "CT slices": (ct_series, True),
    "stills a minute apart": (lambda at: two_stills(at, ContentTime="101600"), False),
    "a still and a cine": (lambda at: two_stills(at, frames=2), False),
    "two patients": (lambda at: two_stills(at, patient="P2"), False),
    "two depths": (lambda at: two_stills(at, SequenceOfUltrasoundRegions=[region((0, 0, 9, 9))]), False),
}


@pytest.mark.parametrize("name", FOLDERS)
def test_which_folders_are_one_clip(tmp_path, name):
    fill, expected = FOLDERS[name]
    fill(tmp_path)
    assert holds_one_clip(sample_folder(tmp_path)) is expected
    assert tabs_for(tmp_path)[0] == ("volume" if fill is ct_series else "ultrasound")


def test_one_study_of_slices_is_a_volume_and_more_is_a_list(tmp_path):
    ct_series(tmp_path / "a" / "ct")
    assert tabs_for(tmp_path) == ("volume",) and tabs_for(tmp_path / "a" / "ct") == ("volume", "ultrasound")
    for other in (lambda at: ct_series(at, patient="P2"), lambda at: image(at / "IM1")):
        other(tmp_path / "b")
        assert tabs_for(tmp_path) == ("ultrasound", "volume")
        shutil.rmtree(tmp_path / "b")
    (tmp_path / "b").mkdir()
    (tmp_path / "b" / "clip.mp4").touch()
    assert tabs_for(tmp_path)[0] == "ultrasound" and tabs_for(tmp_path / "b") == ("ultrasound",)


def test_a_thumbnail_has_the_true_proportions_and_levels(tmp_path):
    frame = np.zeros((1, 100, 400), np.uint16)
    frame[..., 200:] = 300
    small = thumbnail(save(dataset(frame, BitsStored=12, PixelAspectRatio=[2, 1]), tmp_path / "a"), 60, 60)
    assert small.shape == (30, 60, 3) and not small[:, :30].any() and (small[:, 30:] == 255).all()
