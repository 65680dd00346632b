import gzip
import itertools

import numpy as np
import pytest
import tifffile
from PIL import Image

from echolume import Volume, read_clip, read_volume, write_volume
from support.volume_files import assert_reads, assert_refused, voxels

mrcfile = pytest.importorskip("mrcfile")
DATA = voxels(dtype="u2")


def mrc(path, data=DATA, extended=0, **fields):
    with mrcfile.new(path, data, overwrite=True) as file:
        file.set_extended_header(np.zeros(extended, "V1"))
        for name, value in fields.items():
            file.header[name] = value
    return path


@pytest.mark.parametrize("dtype", ["i1", "<i2", ">i2", "u2", "f2", ">f4"])
def test_mrc_modes_and_byte_orders(tmp_path, dtype):
    path = mrc(tmp_path / "a.mrc", DATA.astype(dtype), 96, cella=(14, 18, 20), origin=(5, -6, 7))
    affine = np.array([[2, 0, 0, 5], [0, 3, 0, -6], [0, 0, 4, 7], [0, 0, 0, 1e7]]) / 1e7
    assert_reads(path, DATA, affine)
    (tmp_path / "a.map.gz").write_bytes(gzip.compress(path.read_bytes()))
    assert_reads(tmp_path / "a.map.gz", DATA, affine)
    assert_reads(mrc(tmp_path / "old.mrc", DATA.astype(dtype), map=b"", machst=0), DATA)


@pytest.mark.parametrize("axes", list(itertools.permutations((1, 2, 3))))
def test_mrc_axes_starts_and_a_triclinic_cell(tmp_path, axes):
    order = dict(zip(("mapc", "mapr", "maps"), axes, strict=True))
    cell = {"cella": (10, 40, 90), "cellb": (80, 100, 115), "mx": 10, "my": 20, "mz": 30}
    volume = assert_reads(mrc(tmp_path / "a.map", nxstart=-2, nystart=3, nzstart=5, **order, **cell), DATA)
    steps = volume.affine[:3, :3] * 1e7
    a, b, c = (steps[:, axes.index(axis)] / axis for axis in (1, 2, 3))
    np.testing.assert_allclose(np.linalg.norm([a, b, c], axis=1), 1)
    np.testing.assert_allclose(np.degrees(np.arccos([b @ c, a @ c, a @ b])), (80, 100, 115))
    assert a[1] == a[2] == b[2] == 0 < np.linalg.det([a, b, c])
    np.testing.assert_allclose(volume.affine[:3, 3] * 1e7, steps @ (-2, 3, 5))
    assert write_volume(tmp_path / "b.map", volume) == ()
    with mrcfile.open(tmp_path / "b.map") as file:
        header = file.header
        assert (header.mapc, header.mapr, header.maps) == axes
        assert (header.nxstart, header.nystart, header.nzstart) == (-2, 3, 5)
        np.testing.assert_allclose(header.cellb.tolist(), (80, 100, 115))
        np.testing.assert_allclose(file.voxel_size.tolist(), (1, 2, 3), rtol=1e-6)


def test_mrc_stacks_of_volumes_and_unsigned_bytes(tmp_path):
    data = voxels((3, 4, 5, 6))
    assert not assert_reads(mrc(tmp_path / "a.mrc", data), data[2], np.eye(4), 2).header.calibrated
    bright = (DATA + 130).astype("u1")
    assert_reads(mrc(tmp_path / "b.mrc", bright.view("i1"), dmin=130, dmax=249), bright)
    assert_reads(mrc(tmp_path / "c.mrc", bright.view("i1")), bright.view("i1"))
    assert_refused(mrc(tmp_path / "d.mrc", mode=101), "mode 101")


def test_a_map_whose_size_looks_like_dicom(tmp_path):
    assert_reads(mrc(tmp_path / "a", voxels((4, 4, 8))), voxels((4, 4, 8)))


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"byteorder": ">", "bigtiff": True},
        {"metadata": None},
        {"compression": "zlib", "predictor": True, "rowsperstrip": 4},
        {"tile": (16, 16)},
        {"tile": (2, 16, 16), "volumetric": True},
        {"imagej": True},
        {"imagej": True, "truncate": True},
        {"ome": True},
        {"planarconfig": "separate"},
    ],
    ids=str,
)
def test_tiff_layouts(tmp_path, options):
    tifffile.imwrite(tmp_path / "a.tif", DATA, photometric="minisblack", **options)
    volume = assert_reads(tmp_path / "a.tif", DATA, np.eye(4))
    assert not (volume.header.calibrated or volume.choices or volume.notices)
    (tmp_path / "b.tif").write_bytes((tmp_path / "a.tif").read_bytes()[:500])
    assert_refused(tmp_path / "b.tif", "cut short")


def test_a_mask_whose_blank_tiles_are_left_out(tmp_path):
    mask = np.zeros((3, 256, 256), np.uint8)
    mask[:, :64, :64] = 1
    tiles = (None if place % 16 else mask[0, :64, :64] for place in range(3 * 16))
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, tiles, shape=mask.shape, dtype=mask.dtype, tile=(64, 64), photometric="minisblack")
    assert path.stat().st_size < mask[0].nbytes
    assert_reads(path, mask)
    with read_clip(path) as clip:
        assert np.array_equal(list(clip), mask)


def test_tiffs_saved_page_by_page_or_with_a_thumbnail(tmp_path):
    for plane in DATA:
        tifffile.imwrite(tmp_path / "a.tif", plane, append=True)
    assert_reads(tmp_path / "a.tif", DATA)
    with tifffile.TiffWriter(tmp_path / "b.tif") as tiff:
        tiff.write(DATA[0, :3, :3], subfiletype=1, metadata=None)
        tiff.write(DATA, metadata=None, resolution=(300, 300), resolutionunit="inch")
    assert not assert_reads(tmp_path / "b.tif", DATA, np.eye(4)).header.calibrated
    tifffile.imwrite(tmp_path / "c.tif", DATA[0])
    assert_refused(tmp_path / "c.tif", "one flat picture")


@pytest.mark.parametrize("unit", ["micron", "um", "\\u00B5m"])
@pytest.mark.parametrize("compression", [None, "zlib"])
def test_imagej_hyperstacks(tmp_path, unit, compression):
    data = voxels((2, 5, 3, 6, 7), "u1")
    metadata = {"axes": "TZCYX", "unit": unit, "spacing": 3, "xorigin": 4}
    tifffile.imwrite(
        tmp_path / "a.tif", data, imagej=True, resolution=(2, 4), metadata=metadata, compression=compression
    )
    affine = np.array([[0.5, 0, 0, -2], [0, 0.25, 0, 0], [0, 0, 3, 0], [0, 0, 0, 1e3]]) / 1e3
    volume = assert_reads(tmp_path / "a.tif", data[1, :, 1], affine, 4)
    assert volume.choices[4] == "Time point 2, channel 2" and volume.header.calibrated


def test_imagejs_signed_values(tmp_path):
    metadata = {"axes": "ZYX", "cf": 0, "c0": -32768.0, "c1": 1.0}
    tifffile.imwrite(tmp_path / "a.tif", DATA + 32700, imagej=True, metadata=metadata)
    assert assert_reads(tmp_path / "a.tif", DATA.astype(int) - 68).data.dtype == np.int16


def test_ome_images_have_their_own_sizes(tmp_path):
    data = voxels((2, 5, 6, 7), "f4")
    data[1, 2, 3, 4] = np.nan
    sizes = {"PhysicalSizeX": 2, "PhysicalSizeY": 3, "PhysicalSizeZ": 40, "PhysicalSizeZUnit": "nm"}
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as tiff:
        tiff.write(DATA, metadata={"axes": "ZYX"})
        tiff.write(data, metadata={"axes": "CZYX"} | sizes, compression="zlib")
    assert_reads(tmp_path / "a.ome.tif", DATA, np.eye(4))
    volume = assert_reads(tmp_path / "a.ome.tif", data[1], np.diag([2e-3, 3e-3, 4e-5, 1]), 2)
    assert volume.choices == ("Image 1", "Image 2, channel 1", "Image 2, channel 2")


def test_an_ome_stack_in_several_files(tmp_path):
    parts = "".join(
        f'<TiffData FirstZ="{k}" IFD="0" PlaneCount="1">'
        f'<UUID FileName="{k}.ome.tif">urn:uuid:{k}</UUID></TiffData>'
        for k in range(5)
    )
    sizes = 'SizeX="7" SizeY="6" SizeZ="5" SizeC="1" SizeT="1" '
    sizes += 'PhysicalSizeX="2" PhysicalSizeY="2" PhysicalSizeZ="5"'
    for k, plane in enumerate(DATA):
        xml = (
            f'<?xml version="1.0"?><OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06" '
            f'UUID="urn:uuid:{k}">'
            f'<Image ID="Image:0"><Pixels ID="Pixels:0" DimensionOrder="XYZCT" Type="uint16" {sizes}>'
            f'<Channel ID="Channel:0:0" SamplesPerPixel="1"/>{parts}</Pixels></Image></OME>'
        )
        tifffile.imwrite(tmp_path / f"{k}.ome.tif", plane, description=xml, metadata=None)
    volume = assert_reads(tmp_path / "2.ome.tif", DATA, np.diag([2e-3, 2e-3, 5e-3, 1]))
    assert set(volume.header.files) == set(tmp_path.iterdir())
    (tmp_path / "4.ome.tif").unlink()
    assert_refused(tmp_path / "2.ome.tif", "slices are missing")


def test_a_colour_stack_becomes_its_brightness(tmp_path):
    rgb = voxels((5, 6, 7, 3), "u1")
    tifffile.imwrite(tmp_path / "a.tif", rgb, photometric="rgb")
    volume = read_volume(tmp_path / "a.tif")
    np.testing.assert_allclose(volume.data, rgb @ (0.299, 0.587, 0.114), atol=0.5001)
    assert "brightness" in volume.notices[0]


def test_a_volume_too_large_for_plain_tiff_becomes_ome(tmp_path, monkeypatch):
    monkeypatch.setattr("echolume.formats.parsers.tiff._CLASSIC_TIFF_BYTES", 100)
    write_volume(tmp_path / "a.tif", Volume.from_array(DATA, spacing=(3, 2, 1)))
    with tifffile.TiffFile(tmp_path / "a.tif") as tiff:
        assert tiff.is_bigtiff and tiff.is_ome
    assert_reads(tmp_path / "a.tif", DATA, np.diag([1, 2, 3, 1]))


@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_a_folder_of_slices_in_natural_order(tmp_path, suffix):
    data = voxels((12, 6, 7), "u2")
    for k, plane in enumerate(data):
        Image.fromarray(plane).save(tmp_path / f"slice{k}{suffix}")
    (tmp_path / "notes.txt").write_text("twelve slices")
    assert assert_reads(tmp_path, data).name == tmp_path.name
    Image.fromarray(data[0, :3]).save(tmp_path / f"slice5{suffix}")
    assert_refused(tmp_path, "frame 6")
