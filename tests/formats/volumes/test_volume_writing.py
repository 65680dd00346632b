import dataclasses
import json
import tracemalloc

import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st

from echolume import InputError, Volume, read_volume, write_volume
from echolume.errors import Cancelled
from echolume.formats.volumes.writing import check_output, volume_format_of, write_slabs
from support.volume_files import assert_reads, itk_affine, oblique, voxels

nibabel, nrrd, mrcfile = map(pytest.importorskip, ("nibabel", "nrrd", "mrcfile"))
NAMES = ["a.nii", "a.nii.gz", "a.nrrd", "a.mha", "a.mrc", "a.tif", "a.ome.tif", "a.npy"]
every_format = pytest.mark.parametrize("name", NAMES)
DATA = voxels()
UPRIGHT = np.array([[0.5, 0, 0, 3], [0, 0.8, 0, -4.4], [0, 0, 2, 5], [0, 0, 0, 1]])


def volume(data=DATA, affine=UPRIGHT, **fields):
    plain = Volume.from_array(data, affine=affine)
    return Volume(data, dataclasses.replace(plain.header, **fields))


@every_format
@given(data=st.data())
def test_values_and_metadata_are_read_back(tmp_path_factory, name, data):
    path = tmp_path_factory.mktemp("saved") / name
    shape = data.draw(st.tuples(*[st.integers(1, 5)] * 3))
    dtype = data.draw(st.sampled_from(volume_format_of(path).types))
    affine = data.draw(st.sampled_from([np.eye(4), UPRIGHT, oblique(), oblique(shear=0.6, mirrored=True)]))
    scale, calibrated = data.draw(st.sampled_from([(1, True), (1e-3, True), (1e-7, True), (1, False)]))
    fields = {"calibrated": calibrated, "oriented": data.draw(st.booleans()), "modality": "MR"}
    saved = volume(voxels(shape, dtype), np.diag([scale] * 3 + [1]) @ affine, **fields)
    record = {"time": 0.35, "words": 'a: "b"\n\\n é  '}
    write_volume(path, saved, record=record)
    header = assert_reads(path, saved.data).header
    np.testing.assert_array_equal(header.affine, saved.affine)
    assert {field: getattr(header, field) for field in fields} == fields
    assert (header.stored_dtype, header.record, header.notices, header.choices) == (dtype, record, (), ())


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz", "a.nrrd"])
@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("shear", [0, 0.6])
def test_other_readers_get_the_whole_affine(tmp_path, name, mirrored, shear):
    path, affine = tmp_path / name, oblique(shear=shear, mirrored=mirrored)
    notices = write_volume(path, volume(affine=affine), record={"a": "b c"})
    if name == "a.nrrd":
        data, header = nrrd.read(str(path))
        assert header["space"] == "right-anterior-superior"
        found = np.column_stack([*header["space directions"], header["space origin"]])
    else:
        data, found = nibabel.load(path).get_fdata(), nibabel.load(path).affine[:3]
    np.testing.assert_array_equal(data.T, DATA)
    np.testing.assert_allclose(found, affine[:3], atol=1e-5)
    assert bool(notices) == (shear > 0 and name != "a.nrrd")
    sitk = pytest.importorskip("SimpleITK")
    image = sitk.ReadImage(path)
    np.testing.assert_array_equal(sitk.GetArrayFromImage(image), DATA)
    if not notices:
        np.testing.assert_allclose(itk_affine(image), affine, atol=1e-5)


def test_mrcfile_finds_the_map_valid(tmp_path):
    data = np.random.default_rng(0).normal(1000, 2, (9, 200, 300)).astype("f4")
    assert write_volume(tmp_path / "a.mrc", volume(data), record={"time": 1}) == ()
    assert mrcfile.validate(tmp_path / "a.mrc")
    with mrcfile.open(tmp_path / "a.mrc") as file:
        np.testing.assert_array_equal(file.data, data)
        np.testing.assert_allclose(file.voxel_size.tolist(), (0.5e7, 0.8e7, 2e7))
        np.testing.assert_allclose(file.header.origin.tolist(), UPRIGHT[:3, 3] * 1e7)
    notices = write_volume(tmp_path / "a.mrc", volume(affine=oblique()), record={"long": "x" * 900})
    assert "turned or flipped" in notices[0] and "no room for the settings" in notices[1]
    assert_reads(tmp_path / "a.mrc", DATA, oblique())


def test_tifffile_gets_the_spacing(tmp_path):
    assert write_volume(tmp_path / "a.tif", volume()) == ()
    with tifffile.TiffFile(tmp_path / "a.tif") as tiff:
        np.testing.assert_array_equal(tiff.asarray(), DATA)
        entries = tiff.imagej_metadata
        assert (entries["spacing"], entries["unit"], entries["slices"], entries["xorigin"]) == (
            2,
            "mm",
            5,
            -6,
        )
        assert tiff.pages.first.resolution == (2, 1.25)
    assert "only Echolume reads" in write_volume(tmp_path / "b.tif", volume(), dtype="float64")[0]
    with tifffile.TiffFile(tmp_path / "b.tif") as tiff:
        pixels = tifffile.xml2dict(tiff.ome_metadata)["OME"]["Image"]["Pixels"]
        assert [pixels[f"PhysicalSize{part}"] for part in ("X", "Y", "Z", "ZUnit")] == [0.5, 0.8, 2, "mm"]


def test_saved_metadata_gives_way_to_geometry_that_another_program_changed(tmp_path):
    write_volume(tmp_path / "a.nii", volume(modality="CT"))
    image = nibabel.load(tmp_path / "a.nii")
    nibabel.save(nibabel.Nifti1Image(DATA.T, oblique(), image.header), tmp_path / "b.nii")
    assert nibabel.load(tmp_path / "b.nii").header.extensions
    assert assert_reads(tmp_path / "b.nii", DATA, oblique()).header.modality == ""
    write_volume(tmp_path / "a.mrc", volume(affine=oblique()))
    with mrcfile.open(tmp_path / "a.mrc", "r+") as file:
        file.voxel_size = 2e7
    np.testing.assert_allclose(read_volume(tmp_path / "a.mrc").spacing, 2)
    write_volume(tmp_path / "a.npy", volume())
    assert json.loads((tmp_path / "a.npy.json").read_text())["version"] == 1
    np.testing.assert_array_equal(np.load(tmp_path / "a.npy"), DATA)
    np.save(tmp_path / "a.npy", DATA[:2])
    assert "does not describe" in assert_reads(tmp_path / "a.npy", DATA[:2], np.eye(4)).notices[0]


@every_format
def test_integers_are_rounded_and_clipped(tmp_path, name):
    values = np.array([[[1.4, 1.6, -2.6, 4e4], [-np.inf, np.nan, 32767.4, 0]]] * 2)
    notices = write_volume(tmp_path / name, volume(voxels((2, 2, 4))).with_data(values))
    assert notices[:2] == (
        "Clipped to the range of int16: 4 voxels.",
        "Saved as 0, because int16 has no NaN: 2 voxels.",
    )
    assert_reads(tmp_path / name, np.array([[[1, 2, -3, 32767], [-32768, 0, 32767, 0]]] * 2))
    write_volume(tmp_path / name, volume(values), dtype="float32")
    assert_reads(tmp_path / name, values.astype("f4"))


@pytest.mark.parametrize(
    ("values", "dtype", "expected"),
    [
        (np.array([1e30, -1e30]), "int64", [2**63 - 1024, -(2**63)]),
        (np.array([3e9, -3e9], "f4"), "int32", [2**31 - 1, -(2**31)]),
        (np.array([2**64 - 1, 2**62 + 1], "u8"), "int64", [2**63 - 1, 2**62 + 1]),
        (np.array([-5, 100], "i1"), "uint16", [0, 100]),
        (np.array([1e300, np.inf]), "float32", [np.finfo("f4").max, np.inf]),
    ],
)
def test_nothing_wraps_round(tmp_path, values, dtype, expected):
    assert "Clipped" in write_volume(tmp_path / "a.npy", volume(values[None, None]), dtype=dtype)[0]
    assert np.load(tmp_path / "a.npy").ravel().tolist() == expected


@every_format
def test_a_rescale_is_kept_where_there_is_a_field_for_it(tmp_path, name):
    real = (DATA * 0.25 - 1000).astype("f4")
    write_volume(tmp_path / name, volume(real, stored_dtype=np.dtype("u2"), rescale=(0.25, -1000)))
    header = assert_reads(tmp_path / name, real).header
    assert (header.stored_dtype, header.rescale) == (
        ("u2", (0.25, -1000)) if "nii" in name else ("f4", (1, 0))
    )


def test_a_type_that_the_format_lacks(tmp_path):
    for dtype, saved in (("uint8", "uint16"), ("float64", "float32"), ("int32", "float32")):
        assert f"saved as {saved}" in write_volume(tmp_path / "a.mrc", volume(DATA.astype(dtype)))[0]
        assert assert_reads(tmp_path / "a.mrc", DATA).data.dtype == saved
    for dtype in ("uint8", "complex64", "nonsense"):
        with pytest.raises(InputError, match=f"b.mrc: MRC cannot hold {dtype}; choose from int8"):
            check_output(tmp_path / "b.mrc", volume().header, dtype)


def test_a_side_too_long_for_nifti_1(tmp_path):
    write_volume(tmp_path / "a.nii", volume(data := voxels((2, 2, 40000))))
    np.testing.assert_array_equal(nibabel.load(tmp_path / "a.nii").get_fdata().T, data)
    assert_reads(tmp_path / "a.nii", data, UPRIGHT)


def test_bad_targets_are_refused_early(tmp_path):
    write_volume(tmp_path / "a.npy", volume())
    header = read_volume(tmp_path / "a.npy").header
    (tmp_path / "link.nii").hardlink_to(tmp_path / "a.npy")
    (tmp_path / "folder.nii").mkdir()
    causes = {"a.npy": "an input", "link.nii": "an input", "folder.nii": "a folder", "a.png": "must end in"}
    for name, cause in (causes | {"a.npy/b.nii": "cannot be written"}).items():
        with pytest.raises(InputError, match=cause):
            check_output(tmp_path / name, header)
    with pytest.raises(InputError, match="of disk space"):
        check_output(tmp_path / "b.nii", dataclasses.replace(header, shape=(10**6,) * 3))
    check_output(tmp_path / "new" / "B.NII.GZ", header)
    assert not (tmp_path / "new").exists()


@every_format
def test_a_failure_leaves_what_was_there(tmp_path, name):
    def failing(planes):
        yield DATA[:planes]
        raise Cancelled

    (tmp_path / name).write_bytes(b"earlier")
    wrong = ([DATA[:4]], [DATA, DATA[:1]], [DATA[:, :3]])
    for slabs, error in [
        (failing(2), Cancelled),
        (failing(5), Cancelled),
        *((one, InputError) for one in wrong),
    ]:
        with pytest.raises(error):
            write_slabs(tmp_path / name, volume().header, slabs)
        assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"earlier"]


@every_format
def test_slabs_are_written_in_little_memory(tmp_path, name):
    write_volume(tmp_path / name, volume())  # Loads the library.
    header = dataclasses.replace(volume().header, shape=(200, 250, 400), dtype=np.dtype("f4"))
    reused = np.empty((2, 250, 400))

    def slabs():
        for n in range(100):
            reused[:] = n
            yield reused

    tracemalloc.start()
    write_slabs(tmp_path / name, header, slabs())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6
    np.testing.assert_array_equal(read_volume(tmp_path / name).data[:, -1, -1], np.arange(200) // 2)
