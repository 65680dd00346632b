import gzip
import struct

import numpy as np
import pytest

from echolume import read_volume
from support.volume_files import assert_reads, assert_refused, oblique, voxels

nibabel = pytest.importorskip("nibabel")


def save(path, data, affine=None, kind=nibabel.Nifti1Image, order="<", **fields):
    """`fields` are written over nibabel's header as they are."""
    header = kind.header_class(endianness=order)
    header.set_data_dtype(data.dtype)
    nibabel.save(kind(data.T, affine, header), path)
    if fields:
        with path.open("r+b") as file:
            header = kind.header_class(file.read(header.sizeof_hdr), check=False)
            for name, value in fields.items():
                header[name] = value
            file.seek(0)
            file.write(header.binaryblock)
    return path


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize(
    ("kind", "name"),
    [(kind, name) for kind in ("Nifti1Image", "Nifti2Image") for name in ("a.nii", "a.nii.gz")]
    + [(kind, name) for kind in ("Nifti1Pair", "Nifti2Pair") for name in ("a.hdr", "a.img", "a.img.gz")],
)
def test_every_container(tmp_path, kind, name, order):
    affine = oblique(shear=0.3, mirrored=True)
    volume = assert_reads(
        save(tmp_path / name, voxels(), affine, getattr(nibabel, kind), order), voxels(), affine
    )
    assert volume.header.oriented and volume.header.calibrated
    assert set(volume.header.files) == set(tmp_path.iterdir())


def test_the_name_does_not_matter(tmp_path):
    assert_reads(save(tmp_path / "a.nii.gz", voxels(), oblique()).rename(tmp_path / "scan.bin"), voxels())


@pytest.mark.parametrize("mirrored", [False, True])
def test_the_qform_stands_in_for_a_missing_or_damaged_sform(tmp_path, mirrored):
    affine = oblique(mirrored=mirrored)
    assert_reads(save(tmp_path / "a.nii", voxels(), affine, sform_code=0, qform_code=1), voxels(), affine)
    path = save(tmp_path / "b.nii", voxels(), affine, srow_x=0, qform_code=1)
    assert "sform is damaged" in assert_reads(path, voxels(), affine).notices[0]


@pytest.mark.parametrize(("code", "mm"), [(0, 1), (1 + 8, 1e3), (2, 1), (3 + 16, 1e-3)])
def test_units(tmp_path, code, mm):
    path = save(tmp_path / "a.nii", voxels(), oblique(), xyzt_units=code)
    assert_reads(path, voxels(), np.diag([mm, mm, mm, 1]) @ oblique())


def test_without_a_form_only_the_spacing_is_known(tmp_path):
    path = save(tmp_path / "a.nii", voxels(), oblique(), sform_code=0, qform_code=0)
    header = assert_reads(path, voxels(), np.diag([0.5, 0.8, 2, 1])).header
    assert header.calibrated and not header.oriented
    assert not read_volume(save(tmp_path / "b.nii", voxels())).header.calibrated


def test_analyze(tmp_path):
    path = save(tmp_path / "a.hdr", voxels(), np.diag([2.0, 3, 4, 1]), nibabel.AnalyzeImage, ">")
    assert not assert_reads(path, voxels(), np.diag([2, 3, 4, 1])).header.oriented
    (tmp_path / "a.img").unlink()
    assert_refused(path, "is missing")


@pytest.mark.parametrize(
    ("stored", "slope", "intercept", "real"),
    [
        ("u1", 2, -1000, "i2"),
        ("u2", 1, -1024, "i4"),
        ("i2", 0.25, 3.5, "f4"),
        ("i2", 2**-10, 2**20, "f8"),
        ("i4", 0.5, 0, "f8"),
        ("f4", -2, 1, "f4"),
    ],
)
def test_scaled_values_come_in_a_type_that_holds_them(tmp_path, stored, slope, intercept, real):
    data = voxels(dtype=stored)
    if data.dtype.kind != "f":
        data[0, 0, :2] = np.iinfo(stored).min, np.iinfo(stored).max
    path = save(tmp_path / "a.nii", data, scl_slope=slope, scl_inter=intercept)
    header = assert_reads(path, data.astype(float) * slope + intercept).header
    assert (header.dtype, header.stored_dtype, header.rescale) == (real, stored, (slope, intercept))


@pytest.mark.parametrize("slope", [0, np.nan])
def test_a_slope_of_nothing_means_no_scaling(tmp_path, slope):
    assert_reads(save(tmp_path / "a.nii", voxels(), scl_slope=slope, scl_inter=5), voxels())


def test_further_axes_are_choices(tmp_path):
    data = voxels((2, 3, 4, 5, 6))
    path = save(tmp_path / "a.nii.gz", data)
    for index, expected in enumerate(data.reshape(6, 4, 5, 6)):
        volume = assert_reads(path, expected, index=index)
    assert (volume.choices[1], len(volume.choices), volume.header.index) == ("Component 1, volume 2", 6, 5)
    assert_refused(path, "no volume 6: it holds 6 volumes, from 0 to 5", 6)
    assert_refused(path, "no volume -1", -1)


def test_colour_complex_and_flat_images(tmp_path):
    rgb = voxels((3, 4, 5, 3), "u1")
    packed = rgb.view([(name, "u1") for name in "RGB"])[..., 0]
    volume = read_volume(save(tmp_path / "a.nii", packed))
    np.testing.assert_allclose(volume.data, rgb @ (0.299, 0.587, 0.114), atol=0.5001)
    waves = (voxels() * (3 + 4j)).astype(np.complex64)
    assert "magnitude" in assert_reads(save(tmp_path / "b.nii", waves), voxels() * 5).notices[0]
    assert_reads(save(tmp_path / "c.nii", voxels()[0]), voxels()[:1])


def test_a_damaged_stream_is_not_taken_for_data(tmp_path):
    packed = bytearray(gzip.compress(save(tmp_path / "a.nii", voxels((40, 50, 60))).read_bytes(), 0))
    packed[100_000] ^= 1
    (tmp_path / "a.nii.gz").write_bytes(packed)
    assert_refused(tmp_path / "a.nii.gz", "damaged")


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_header_that_claims_more_than_the_file_holds(tmp_path, pack):
    content = bytearray(save(tmp_path / "a.nii", voxels()).read_bytes())
    content[42:48] = struct.pack("<3h", 30000, 30000, 30000)
    (tmp_path / "b").write_bytes(pack(content))
    assert_refused(tmp_path / "b", "cut short")
