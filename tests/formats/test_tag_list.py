"""A DICOM header as rows of text."""

import logging

import numpy as np
import pydicom
import pytest
from pydicom import uid

from echolume.errors import InputError
from echolume.formats.dicom import tag_list
from echolume.formats.dicom.tag_list import read_tag_rows
from support.dicom import dataset, region, save, save_with_raw

FRAMES = np.zeros((1, 8, 8), np.uint8)
SYNTAXES = (
    uid.ExplicitVRLittleEndian,
    uid.ImplicitVRLittleEndian,
    uid.ExplicitVRBigEndian,
    uid.DeflatedExplicitVRLittleEndian,
)


def values(path):
    return {row.name: row.value for row in read_tag_rows(path)}


@pytest.mark.parametrize("syntax", SYNTAXES)
def test_text_numbers_and_nested_items(tmp_path, syntax):
    inner = region((1, 2, 300, 4), (0.02, 0.0125))
    inner.ReferencedImageSequence = [pydicom.Dataset(), pydicom.Dataset()]
    inner.ReferencedImageSequence[1].ImageComments = "Größe\r\nzwei"
    data = dataset(FRAMES, syntax=syntax, SpecificCharacterSet="ISO_IR 192", PatientName="山田^太郎")
    data.SequenceOfUltrasoundRegions = [inner]
    data.FrameIncrementPointer, data.ImageType = 0x00181063, ["ORIGINAL", "PRIMARY"]
    rows = read_tag_rows(save(data, tmp_path / "a.dcm"))
    assert {
        ("(0010,0010)", "Patient's Name", "PN", "山田^太郎", 0),
        ("(0008,0008)", "Image Type", "CS", "ORIGINAL\\PRIMARY", 0),
        ("(0028,0009)", "Frame Increment Pointer", "AT", "(0018,1063)", 0),
        ("(0002,0010)", "Transfer Syntax UID", "UI", f"{syntax} ({syntax.name})", 0),
        ("(0018,6011)", "Sequence of Ultrasound Regions", "SQ", "1 item", 0),
        ("(0018,601C)", "Region Location Max X1", "UL", "300", 2),
        ("(0018,602E)", "Physical Delta Y", "FD", "0.0125", 2),
        ("", "Item 2", "", "", 3),
        ("(0020,4000)", "Image Comments", "LT", "Größe  zwei", 4),
    } <= set(rows)


def test_private_binary_and_huge_values(tmp_path):
    data = dataset(FRAMES, TextValue="x" * 100_000)
    block = data.private_block(0x0009, "MAKER", create=True)
    block.add_new(1, "OB", bytes(range(256)) * 4000)
    block.add_new(2, "UN", b"probe C5-1")
    block.add_new(3, "US", list(range(1000)))
    found = {row.tag: row.value for row in read_tag_rows(save(data, tmp_path / "a.dcm"))}
    assert found["(0009,0010)"] == "MAKER" and found["(0009,1002)"] == "probe C5-1"
    assert found["(0009,1001)"] == f"1,024,000 bytes: {bytes(range(16)).hex(' ')}…"
    assert found["(0009,1003)"].endswith("\\14\\15… (1,000 values)")
    assert found["(0040,A160)"] == "x" * 256 + "…"


def test_malformed_values_are_listed_and_not_logged(tmp_path, caplog, recwarn):
    path = save_with_raw(
        dataset(FRAMES),
        tmp_path / "a.dcm",
        PatientWeight=("DS", b"Secret"),
        StudyInstanceUID=("UI", b"Secret"),
        PhysicalDeltaX=("FD", b"\x01\x02"),
        ReferencedImageSequence=("SQ", b"\xfe\xff\x00"),
    )
    recwarn.clear()
    caplog.clear()
    with caplog.at_level(logging.INFO):
        found = values(path)
    assert found["Patient's Weight"] == found["Study Instance UID"] == "Secret"
    assert found["Physical Delta X"] == "malformed; 2 bytes: 01 02"
    assert found["Referenced Image Sequence"] == "malformed sequence" and found["Rows"] == "8"
    assert "Secret" not in caplog.text + "".join(str(warning.message) for warning in recwarn)


def test_limits_are_stated(tmp_path, monkeypatch):
    item = data = dataset(FRAMES)
    for _ in range(40):
        item.ContentSequence = [pydicom.Dataset()]
        item = item.ContentSequence[0]
    path = save(data, tmp_path / "deep.dcm")
    assert read_tag_rows(path)[-1].value == "1 item, too deep to list"
    monkeypatch.setattr(tag_list, "MOST_ROWS", 10)
    assert [row.name for row in read_tag_rows(path)[10:]] == ["The rest is not listed"]
    with pytest.raises(InputError, match=r"gone\.dcm"):
        read_tag_rows(tmp_path / "gone.dcm")


@pytest.mark.filterwarnings("ignore")
def test_every_sample_lists_the_tags_that_pydicom_finds(sample):
    for path in sorted(sample("ob_palette_rle.dcm").parent.glob("*.dcm")):
        data = pydicom.dcmread(path, stop_before_pixels=True)
        expected = [str(element.tag) for part in (data.file_meta, data) for element in part.iterall()]
        assert [row.tag for row in read_tag_rows(path) if row.tag] == expected, path.name
