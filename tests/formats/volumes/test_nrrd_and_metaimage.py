import bz2
import gzip
import zlib

import numpy as np
import pytest

from echolume import read_volume
from echolume.formats.parsers import array_data
from support.volume_files import FLIP, assert_reads, assert_refused, itk_affine, itk_image, oblique, voxels

nrrd = pytest.importorskip("nrrd")
DATA = voxels()
ENCODERS = {
    "raw": lambda data: data.tobytes(),
    "gz": lambda data: gzip.compress(data.tobytes()),
    "bzip2": lambda data: bz2.compress(data.tobytes()),
    "hex": lambda data: data.tobytes().hex("\n", 7).encode(),
    "ASCII": lambda data: "\r\n".join(", ".join(map(str, row)) for row in data.reshape(-1, 7)).encode(),
}


def nhdr(path, *lines, sizes="7 6 5", encoding="raw", content=None, newline="\n"):
    head = [
        "NRRD0005",
        "# A comment: here",
        "type: short",
        "endian: little",
        f"dimension: {len(sizes.split())}",
    ]
    text = newline.join([*head, f"sizes: {sizes}", f"encoding: {encoding}", *lines, ""])
    path.write_bytes(text.encode() + (b"" if content is None else newline.encode() + content))
    return path


def mhd(path, *lines, content=b""):
    text = "\r\n".join(["NDims = 3", "DimSize = 7 6 5", "ElementType = MET_SHORT", *lines, ""])
    path.write_bytes(text.encode() + content)
    return path


@pytest.mark.parametrize("name", ["a.nrrd", "a.nhdr", "a.mha", "a.mhd"])
@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize("dtype", ["u1", "i8", "f4"])
def test_what_itk_writes(tmp_path, name, compressed, dtype):
    sitk, affine = pytest.importorskip("SimpleITK"), oblique(shear=0.4, mirrored=compressed)
    sitk.WriteImage(itk_image(DATA.astype(dtype), affine), tmp_path / name, compressed)
    header = assert_reads(tmp_path / name, DATA, affine).header
    assert header.oriented and header.calibrated and not header.notices and header.dtype == dtype
    assert set(header.files) == set(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["a.nrrd", "a.mha"])
def test_itks_vectors_and_time_series_are_choices(tmp_path, name):
    sitk, data = pytest.importorskip("SimpleITK"), voxels((5, 6, 7, 2))
    sitk.WriteImage(itk_image(data, oblique()), tmp_path / name)
    assert assert_reads(tmp_path / name, data[..., 1], oblique(), 1).choices == ("Component 1", "Component 2")
    sitk.WriteImage(sitk.JoinSeries([itk_image(data[..., n], oblique()) for n in (0, 1)]), tmp_path / name)
    assert_reads(tmp_path / name, data[..., 1], oblique(), 1)


@pytest.mark.parametrize("encoding", ENCODERS)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_encodings(tmp_path, monkeypatch, encoding, newline):
    monkeypatch.setattr(array_data, "_CHUNK", 37)
    content = ENCODERS[encoding](DATA)
    assert_reads(nhdr(tmp_path / "a", encoding=encoding, content=content, newline=newline), DATA)
    assert_refused(nhdr(tmp_path / "b", encoding=encoding, content=content[:-40]), "cut short")


def test_text_keeps_nan_and_refuses_what_its_type_cannot_hold(tmp_path):
    data = np.array([[[1.5, np.nan], [-np.inf, 1e-3]]] * 2)
    nrrd.write(str(tmp_path / "a.nrrd"), data.T, {"encoding": "ascii"})
    assert_reads(tmp_path / "a.nrrd", data)
    assert_refused(nhdr(tmp_path / "b", sizes="1 1 2", encoding="txt", content=b"1 70000"), "70000")


@pytest.mark.parametrize("encoding", ENCODERS)
def test_numbered_and_listed_files(tmp_path, encoding):
    for k, plane in enumerate(DATA):
        (tmp_path / f"é {10 - 2 * k:03}.dat").write_bytes(b"title\nline\n" + ENCODERS[encoding](plane))
    numbered = nhdr(tmp_path / "a.nhdr", "lineskip: 2", "data file: é %03d.dat 10 2 -2", encoding=encoding)
    assert len(assert_reads(numbered, DATA).header.files) == 6
    names = [f"é {n:03}.dat" for n in range(2, 11, 2)]
    listed = nhdr(tmp_path / "b.nhdr", "Line Skip: 2", "datafile: LIST", *names, "", encoding=encoding)
    assert_reads(listed, DATA[::-1])
    assert_refused(nhdr(tmp_path / "c.nhdr", "data file: LIST 2", *names[:4]), "4 data files do not match")
    (tmp_path / names[2]).unlink()
    assert_refused(numbered, "'é 006.dat' is missing")


def test_files_that_hold_rows_or_slabs(tmp_path):
    for n, row in enumerate(DATA.reshape(-1, 7)):
        (tmp_path / f"r{n}").write_bytes(row.tobytes())
    assert_reads(nhdr(tmp_path / "a.nhdr", "data file: r%d 0 29 1 1"), DATA)
    data = voxels((6, 6, 7))
    for n in (0, 1):
        (tmp_path / f"s{n}").write_bytes(data[3 * n : 3 * n + 3].tobytes())
    assert_reads(nhdr(tmp_path / "b.nhdr", "data file: s%d 0 1 1 3", sizes="7 6 6"), data)


def test_skipped_bytes(tmp_path):
    content = b"12345" + DATA.tobytes()
    for skip in (5, -1):
        assert_reads(nhdr(tmp_path / "a", f"byte skip: {skip}", content=content), DATA)
        (tmp_path / "data").write_bytes(content)
        assert_reads(mhd(tmp_path / "b", f"HeaderSize = {skip}", "ElementDataFile = data"), DATA)
    assert_reads(nhdr(tmp_path / "c", "byte skip: 5", encoding="gzip", content=gzip.compress(content)), DATA)


@pytest.mark.parametrize("entry", [".", "gone.raw", "a%s%n 1 5 1", "a%d 1 99999999999999999999999 1", "LIST"])
def test_data_must_be_in_ordinary_files(tmp_path, entry):
    assert_refused(nhdr(tmp_path / "a.nhdr", f"data file: {entry}"), "is missing|no data files")


@pytest.mark.parametrize(
    "space",
    [
        "RAS",
        "LAS",
        "LPS",
        "right-anterior-superior",
        "Left-Anterior-Superior",
        "scanner-xyz",
        "3D-right-handed",
    ],
)
def test_spaces_as_itk_reads_them(tmp_path, space):
    sitk = pytest.importorskip("SimpleITK")
    lines = f"space: {space}", "space directions: (0, 2, 0) (-1,0,0) ( 0,0.5,3 )", "space origin: (4,5,6)"
    path = nhdr(tmp_path / "a.nrrd", *lines, content=DATA.tobytes())
    volume = assert_reads(path, DATA, itk_affine(sitk.ReadImage(path)))
    assert volume.header.oriented == (space not in ("scanner-xyz", "3D-right-handed"))


def test_a_left_handed_space_is_not_mirrored(tmp_path):
    lines = "space: 3D-left-handed", "space directions: (1,0,0) (0,1,0) (0,0,1)"
    assert np.linalg.det(read_volume(nhdr(tmp_path / "a", *lines, content=DATA.tobytes())).affine) < 0


def test_units_spacings_and_axis_minima(tmp_path):
    lines = "spacings: 2 -3 4", 'units: "µm" "cm" "mm"', "axis mins: 0 1 10", "centers: node node cell"
    affine = FLIP @ [[0.002, 0, 0, 0], [0, -30, 0, 10], [0, 0, 4, 12], [0, 0, 0, 1]]
    assert_reads(nhdr(tmp_path / "a", *lines, content=DATA.tobytes()), DATA, affine)
    lines = "space: RAS", "space directions: (1,0,0) (0,2,0) (0,0,3)", 'space units: "m" "m" "m"'
    assert read_volume(nhdr(tmp_path / "b", *lines, content=DATA.tobytes())).spacing == (3000, 2000, 1000)
    volume = read_volume(nhdr(tmp_path / "c", "spacings: 2 2 nan", content=DATA.tobytes()))
    assert volume.spacing == (2, 2, 2) and "2 mm is assumed" in volume.notices[0]


@pytest.mark.parametrize("axis", range(4))
def test_a_fourth_axis_anywhere(tmp_path, axis):
    data = voxels((5, 6, 7, 3))
    directions = np.insert(oblique()[:3, :3].T, axis, np.nan, 0)
    header = {"space": "RAS", "space directions": directions, "space origin": oblique()[:3, 3]}
    header["kinds"] = np.insert(["space"] * 3, axis, "time").tolist()
    nrrd.write(str(tmp_path / "a.nrrd"), np.moveaxis(data.T, 0, axis), header)
    assert assert_reads(tmp_path / "a.nrrd", data[..., 2], oblique(), 2).choices[2] == "Time point 3"


def test_time_as_a_direction_of_the_space(tmp_path):
    lines = (
        "space: RAST",
        "space directions: (2,0,0,0) (0,3,0,0) (0,0,4,0) (0,0,0,9)",
        "space origin: (0,0,0,1)",
    )
    path = nhdr(tmp_path / "a", *lines, sizes="7 6 5 2", content=DATA.tobytes() + (DATA + 1).tobytes())
    assert_reads(path, DATA + 1, np.diag([2, 3, 4, 1]), 1)


def test_metaimage_spellings(tmp_path):
    lines = (
        "ElementSize = 0,5 2 3",
        "Position = 1 2 3",
        "Orientation = 0 1 0 -1 0 0 0 0 1",
        "Modality = MET_MOD_CT",
    )
    lines += "ElementByteOrderMSB = True", "ElementDataFile = Local"
    path = mhd(tmp_path / "a", *lines, content=DATA.byteswap().tobytes())
    affine = FLIP @ [[0, -2, 0, 1], [0.5, 0, 0, 2], [0, 0, 3, 3], [0, 0, 0, 1]]
    assert assert_reads(path, DATA, affine).header.modality == "CT"
    text = mhd(
        tmp_path / "b", "BinaryData = False", "ElementDataFile = LOCAL", content=ENCODERS["ASCII"](DATA)
    )
    assert not assert_reads(text, DATA).header.calibrated


@pytest.mark.parametrize("compressed", [False, True])
def test_metaimage_lists(tmp_path, compressed):
    for k, plane in enumerate(DATA, 1):
        (tmp_path / f"s.{k:03}").write_bytes((zlib.compress if compressed else bytes)(plane.tobytes()))
    names = "\r\n".join(f"s.00{k}" for k in range(1, 6))
    for entry in (f"LIST\r\n{names}", f"LIST 2D\r\n{names}", "s.%03d 1 5 1", "s.%03d"):
        assert_reads(
            mhd(tmp_path / "a.mhd", f"CompressedData = {compressed}", f"ElementDataFile = {entry}"), DATA
        )


def test_axes_that_span_no_volume_are_not_used(tmp_path):
    path = mhd(
        tmp_path / "a",
        "TransformMatrix = 1 0 0 1 0 0 0 0 1",
        "ElementDataFile = LOCAL",
        content=DATA.tobytes(),
    )
    volume = assert_reads(path, DATA, FLIP)
    assert "damaged" in volume.notices[0] and not volume.header.oriented
