"""Which DICOM files in a folder are joined, and which are missed."""

import numpy as np
import pytest
from PIL import Image

from echolume import InputError, despeckle_files, read_clip, read_volume
from echolume.cli.main import main
from support import dicom
from support.frames import stack

FRAMES = stack(4)
EXAM = {
    "PatientName": "Quill^Ottoline",
    "PatientID": "X17",
    "StudyInstanceUID": "1.2.3",
    "StudyDate": "20200101",
}
OTHERS = [
    {"PatientID": "X18"},
    {"PatientName": "Marsh^Ivo"},
    {"PatientBirthDate": "19700101"},
    {"IssuerOfPatientID": "Elsewhere"},
    {"StudyInstanceUID": "1.2.4"},
    {"PatientName": "", "PatientID": "", "StudyInstanceUID": ""},
]


def write(folder, later=None, name="IM{}", *, placed=False, **common):
    """The last two files have the `later` elements too."""
    folder.mkdir(exist_ok=True)
    for k in range(4):
        elements = EXAM | common | ((later or {}) if k >= 2 else {})
        if placed:
            elements |= {"Modality": "CT", "ImagePositionPatient": [0, 0, k], "PixelSpacing": [1, 1]}
        data = dicom.dataset(FRAMES[k : k + 1], SeriesInstanceUID="1.2.3.4", InstanceNumber=k, **elements)
        dicom.save(data, folder / name.format(k))
    return folder


@pytest.mark.parametrize("other", OTHERS, ids=lambda other: "+".join(other))
def test_stills_of_different_patients_or_studies_are_no_clip(tmp_path, other):
    with pytest.raises(InputError, match="IM0 and IM2 are from different patients") as refusal:
        read_clip(write(tmp_path / "in", other))
    assert not any(word in str(refusal.value) for word in ("Quill", "Marsh", "X17", "X18"))


def test_studies_without_uids_are_distinguished_by_date(tmp_path):
    with pytest.raises(InputError, match="different studies"):
        read_clip(write(tmp_path, {"StudyDate": "20210101"}, StudyInstanceUID=""))


def test_one_study_is_a_clip_however_its_name_is_padded(tmp_path):
    clip = read_clip(write(tmp_path, {"PatientName": "Quill^Ottoline^^^", "StudyDate": "20200102"}))
    np.testing.assert_array_equal(list(clip), FRAMES)
    assert not clip.notices


def test_a_batch_and_the_command_do_not_join_them(tmp_path, capsys):
    folder = write(tmp_path / "in", OTHERS[0])
    (outcome,) = despeckle_files(folder, tmp_path / "out", folders="clip")
    assert outcome.state == "failed" and "different patients" in str(outcome.error)
    with pytest.raises(SystemExit, match="2"):
        main(["despeckle", str(folder), "-o", str(tmp_path / "out.tif")])
    assert "different patients" in capsys.readouterr().err and not (tmp_path / "out.tif").exists()


def test_a_picture_among_dicom_stills_gets_a_notice(tmp_path):
    Image.fromarray(FRAMES[0]).save(write(tmp_path) / "IM9.png")
    assert "not DICOM" in read_clip(tmp_path).notices[0]


@pytest.mark.parametrize("placed", [False, True])
@pytest.mark.parametrize("other", OTHERS, ids=lambda other: "+".join(other))
def test_one_series_uid_does_not_join_two_patients_slices(tmp_path, other, placed):
    folder = write(tmp_path, other, placed=placed)
    for index in range(2):
        volume = read_volume(folder, index)
        np.testing.assert_array_equal(volume.data, FRAMES[2 * index : 2 * index + 2])
        assert "different patients or studies" in " ".join(volume.notices)


@pytest.mark.parametrize("content", [b"", bytes(900)], ids=["empty", "zeros"])
@pytest.mark.parametrize("name", ["IM{}", "1.2.840.{}", "CT.{}.IMA"])
def test_a_lost_last_slice_or_frame_gets_a_notice(tmp_path, name, content):
    folder = write(tmp_path, name=name, placed=True)
    (folder / "notes.txt").touch()
    assert not read_volume(folder).notices and not read_clip(folder).notices
    (folder / name.format(3)).write_bytes(content)
    for source in (folder, folder / name.format(0)):
        volume = read_volume(source)
        assert len(volume.data) == 3 and "1 DICOM file" in volume.notices[0]
    clip = read_clip(folder)
    assert len(clip) == 3 and "empty or damaged: 1" in clip.notices[0]


def test_an_empty_file_of_any_name_gets_a_notice(tmp_path):
    (write(tmp_path, placed=True) / "A7F3C9E1").touch()
    assert "1 DICOM file" in read_volume(tmp_path).notices[0]
