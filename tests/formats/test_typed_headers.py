"""Mistakes in NRRD and MetaImage headers give the right values, a notice or a refusal."""

import bz2
import gzip
import zlib

import numpy as np
import pytest

from echolume import InputError, read_clip, read_volume
from echolume.formats.parsers import array_data
from support.volume_files import voxels

pytest.importorskip("nrrd")
DATA = voxels((5, 16, 20))
BARE = DATA.tobytes()


def as_clip(path):
    with read_clip(path) as clip:
        return np.stack(list(clip)), clip.spacing, clip.notices


def as_volume(path):
    volume = read_volume(path)
    return volume.data, volume.spacing[1:] if volume.header.calibrated else None, volume.notices


@pytest.fixture(params=[as_clip, as_volume])
def read(request):
    return request.param


@pytest.fixture
def nhdr(tmp_path):
    def write(*lines, data=BARE, **changes):
        fields = {"type": "short", "sizes": "20 16 5", "endian": "little", "encoding": "raw"} | changes
        entries = [f"{key}: {value}" for key, value in fields.items() if value]
        (tmp_path / "a.nhdr").write_text("\n".join(["NRRD0004", *entries, "data file: a.dat", *lines, ""]))
        (tmp_path / "a.dat").write_bytes(data)
        return tmp_path / "a.nhdr"

    return write


@pytest.fixture
def mhd(tmp_path):
    def write(*lines, data=BARE, entry="a.dat", after=(), sizes="20 16 5", kind="MET_SHORT"):
        head = ["NDims = 3", f"DimSize = {sizes}", f"ElementType = {kind}", *lines]
        text = "\r\n".join([*head, f"ElementDataFile = {entry}", *after, ""]).encode()
        (tmp_path / "a.mhd").write_bytes(text + (data if entry == "LOCAL" else b""))
        (tmp_path / "a.dat").write_bytes(data)
        return tmp_path / "a.mhd"

    return write


@pytest.mark.parametrize("endian", [None, "msb"])
@pytest.mark.parametrize(("encoding", "pack"), [("raw", bytes), ("gzip", gzip.compress)])
def test_wide_values_need_a_byte_order(read, nhdr, endian, encoding, pack):
    with pytest.raises(InputError, match="'endian: little' or 'endian: big'"):
        read(nhdr(endian=endian, encoding=encoding, data=pack(BARE)))


def test_bytes_and_text_need_none(read, nhdr):
    text = " ".join(map(str, DATA.flat)).encode()
    for changes in (
        {"type": "uchar", "data": DATA.astype("u1").tobytes()},
        {"encoding": "text", "data": text},
    ):
        np.testing.assert_array_equal(read(nhdr(endian=None, **changes))[0], DATA)


def test_metaimages_byte_order_must_be_plain(read, mhd):
    swapped = DATA.byteswap().tobytes()
    np.testing.assert_array_equal(read(mhd("ElementByteOrderMSB = T", data=swapped))[0], DATA)
    with pytest.raises(InputError, match="must be True or False"):
        read(mhd("ElementByteOrderMSB = big"))
    with pytest.raises(InputError, match="two byte orders"):
        read(mhd("ElementByteOrderMSB = True", "BinaryDataByteOrderMSB = False"))


@pytest.mark.parametrize("changes", [{"sizes": "19 16 5"}, {"sizes": "20 16 4"}, {"type": "uchar"}], ids=str)
@pytest.mark.parametrize(
    ("encoding", "data"),
    [
        ("raw", BARE),
        ("gzip", gzip.compress(BARE)),
        ("bzip2", bz2.compress(BARE)),
        ("hex", BARE.hex().encode()),
    ],
    ids=["raw", "gzip", "bzip2", "hex"],
)
def test_an_nrrd_that_describes_too_little(read, nhdr, encoding, data, changes):
    with pytest.raises(InputError, match="does not match its data"):
        read(nhdr(encoding=encoding, data=data, **changes))


@pytest.mark.parametrize("entry", ["a.dat", "LOCAL"])
def test_a_metaimage_that_describes_too_little(read, mhd, entry, monkeypatch):
    with pytest.raises(InputError, match="160 bytes more than 19 × 16 × 5 int16"):
        read(mhd(entry=entry, sizes="19 16 5"))
    packed = zlib.compress(BARE)
    lines = "CompressedData = True", f"CompressedDataSize = {len(packed)}"
    for quick in (1 << 20, 0):  # A large file is checked when its end is reached.
        monkeypatch.setitem(array_data._QUICK_TO_UNPACK, "gzip", quick)
        with pytest.raises(InputError, match="does not match its data"):
            read(mhd(*lines, data=packed, entry=entry, sizes="19 16 5"))
        np.testing.assert_array_equal(read(mhd(*lines, data=packed + b"\n", entry=entry))[0], DATA)


def test_each_file_of_a_list_must_match(read, mhd, tmp_path):
    for k, plane in enumerate(DATA):
        (tmp_path / f"s{k}").write_bytes(plane.tobytes() * (2 if k == 3 else 1))
    with pytest.raises(InputError, match="s3: its header does not match"):
        read(mhd(entry="s%d 0 4 1"))


@pytest.mark.parametrize(("tail", "notices"), [(b"\r\n", 0), (bytes(12), 1)])
def test_a_little_more_data_than_described_is_read(read, nhdr, tail, notices):
    data, _, told = read(nhdr(data=BARE + tail))
    np.testing.assert_array_equal(data, DATA)
    assert len(told) == notices


def test_a_part_of_a_file_may_be_picked_out_and_a_crashed_recording_opens(read, nhdr, mhd):
    picked = nhdr("byte skip: 640", sizes="20 16 3"), DATA[1:4]
    crashed = mhd("EcholumeRecordingVersion = 1", sizes="20 16 4"), DATA[:4]
    for path, expected in (picked, crashed):
        data, _, notices = read(path)
        np.testing.assert_array_equal(data, expected)
        assert "640 bytes more" in notices[0]


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_nifti_that_describes_too_little(read, tmp_path, pack):
    content = pytest.importorskip("nibabel").Nifti1Image(DATA.T, np.eye(4)).to_bytes()
    (tmp_path / "a").write_bytes(pack(content + DATA[0].tobytes()))
    assert "more than the header's 20 × 16 × 5" in read(tmp_path / "a")[2][0]


@pytest.mark.parametrize("entry", ["a.dat", "LOCAL", "LIST"])
def test_fields_after_the_data_file_count(read, mhd, entry):
    after = [*["a.dat"] * (entry == "LIST"), "ElementSpacing = 0.2 0.3 2", "ElementByteOrderMSB: True"]
    data, spacing, notices = read(mhd(entry=entry, after=after, data=DATA.byteswap().tobytes()))
    np.testing.assert_array_equal(data, DATA)
    assert spacing == pytest.approx((0.3, 0.2)) and not notices


def test_pixels_that_look_like_a_field_are_pixels(read, mhd):
    data = b"abcd = efgh\n" + BARE[12:]
    assert read(mhd(entry="LOCAL", data=data))[0].tobytes() == data


def test_a_blank_line_does_not_end_a_detached_nrrd_header(read, nhdr):
    assert read(nhdr("", "spacings: 0.2 0.3 2"))[1] == pytest.approx((0.3, 0.2))


def test_a_field_that_is_repeated_or_misspelt_gets_a_notice(read, mhd, nhdr):
    _, spacing, notices = read(mhd("ElementSpacing = 1 1 1", after=["ElementSpacing = 0.2 0.3 2"]))
    assert spacing == pytest.approx((0.3, 0.2)) and "ElementSpacing twice" in notices[0]
    assert "'ElementSpacing'" in read(mhd("Element_Spaceing = 0.2 0.3 2", "Probe = convex"))[2][0]
    for line in ("spacing: 0.2 0.3 2", "spacings = 0.2 0.3 2"):
        assert "'spacings'" in read(nhdr(line))[2][0]
    assert not read(nhdr("dimension: 3", "axis maxs: 1 1 1", "# spacings: 1 1 1", "content: spacing"))[2]


def test_steps_that_would_go_to_the_wrong_axes_are_refused(read, nhdr):
    lines = "kinds: list domain domain domain", "space directions: (0.2,0,0) (0,0.3,0) (0,0,2)"
    with pytest.raises(InputError, match="leave out an axis"):
        read(nhdr(*lines, sizes="5 20 16 1"))


def test_data_found_from_the_end_gets_a_notice_if_a_wrong_size_explains_the_rest(read, nhdr, mhd):
    assert "check the header's sizes" in read(nhdr("byte skip: -1", sizes="20 15 5"))[2][0]
    assert "check the header's sizes" in read(mhd("HeaderSize = -1", sizes="20 16 4"))[2][0]
    values, _, notices = read(nhdr("byte skip: -1", data=bytes(123) + BARE))
    np.testing.assert_array_equal(values, DATA)
    assert not notices
