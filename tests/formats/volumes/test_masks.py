"""Masks and MetaImage volumes, against SimpleITK and pynrrd."""

from dataclasses import replace

import nrrd
import numpy as np
import pytest

from echolume import read_volume, write_volume
from echolume.errors import InputError
from echolume.formats.masks.reading import read_segmentation
from echolume.formats.volume import Volume
from echolume.segmentation.files import write_segmentation
from support.masks import NAMED, SHEARED, two_blocks

sitk = pytest.importorskip("SimpleITK")
TURNED = np.array([[0, -0.48, 1.2, 31.5], [0.5, 0, 0, -12.25], [0, 0.36, 1.6, 104], [0, 0, 0, 1]])
TO_LPS = np.array([-1, -1, 1])


@pytest.fixture
def volume(tmp_path):
    values = np.random.default_rng(0).normal(0, 300, (9, 11, 13)).astype("i2")
    write_volume(tmp_path / "scan.nrrd", Volume.from_array(values, affine=TURNED))
    return read_volume(tmp_path / "scan.nrrd")


@pytest.fixture
def blocks(volume):
    return two_blocks(volume.header)


def assert_placed(image, affine):
    for index in ((0, 0, 0), (12, 0, 0), (3, 10, 8)):
        wanted = (affine @ (*index, 1))[:3] * TO_LPS
        assert image.TransformIndexToPhysicalPoint(index) == pytest.approx(wanted, abs=1e-4)


def as_slicer(path, layers, affine, keys):
    """`layers` are (k, j, i) arrays. Slicer stores the layer as the fastest axis."""
    directions = affine[:3, :3].T * TO_LPS
    header = {"space": "left-posterior-superior", "space origin": affine[:3, 3] * TO_LPS, **keys}
    data = np.stack([layer.T for layer in layers]).astype("u1")
    header["kinds"] = ["list", "domain", "domain", "domain"][len(layers) == 1 :]
    header["space directions"] = directions if len(layers) == 1 else np.vstack([[np.nan] * 3, directions])
    nrrd.write(str(path), data[0] if len(layers) == 1 else data, header)
    return path


@pytest.mark.parametrize("affine", [TURNED, SHEARED], ids=["turned", "sheared"])
@pytest.mark.parametrize("dtype", ["i1", "u2", "i4", "u8", "f4"])
def test_simpleitk_reads_a_metaimage_volume_in_its_place(tmp_path, affine, dtype):
    values = np.random.default_rng(0).integers(0, 100, (9, 11, 13)).astype(dtype)
    record = {"note": "a = b: é\n" * 300}
    notices = write_volume(tmp_path / "a.mha", Volume.from_array(values, affine=affine), record=record)
    assert any("sheared" in notice for notice in notices) == (affine is SHEARED)
    image = sitk.ReadImage(tmp_path / "a.mha")
    assert_placed(image, affine)
    np.testing.assert_array_equal(sitk.GetArrayFromImage(image), values, strict=True)
    assert read_volume(tmp_path / "a.mha").header.record == record


@pytest.mark.parametrize("suffix", [".seg.nrrd", ".nii.gz", ".nrrd", ".mha", ".tif", ".npy", ".mrc"])
def test_a_mask_comes_back_with_its_names(tmp_path, volume, blocks, suffix):
    path = tmp_path / f"mask{suffix}"
    write_segmentation(path, blocks)
    back = read_segmentation(path, volume)
    np.testing.assert_array_equal(back.labels, blocks.labels, strict=True)
    assert back.header is volume.header and not back.notices
    assert back.segments == NAMED
    if suffix in (".seg.nrrd", ".nii.gz", ".nrrd", ".mha"):
        image = sitk.ReadImage(path)
        assert_placed(image, TURNED)
        np.testing.assert_array_equal(sitk.GetArrayFromImage(image), blocks.labels, strict=True)


def test_a_mask_of_a_rescaled_scan_is_not_rescaled_and_never_replaces_the_scan(tmp_path, blocks):
    header = replace(blocks.header, rescale=(2.0, -1024.0), modality="CT")
    write_segmentation(tmp_path / "a.nii", replace(blocks, header=header), labels=[7])
    np.testing.assert_array_equal(read_volume(tmp_path / "a.nii").data, (blocks.labels == 7) * 7)
    (tmp_path / "link.seg.nrrd").hardlink_to(header.path)
    for name in ("scan.nrrd", "link.seg.nrrd"):
        with pytest.raises(InputError, match="never overwritten"):
            write_segmentation(tmp_path / name, blocks)


def test_the_header_has_slicers_keys(tmp_path, blocks):
    segments = (replace(NAMED[0], name="two\nlines\n\nsizes: 1"), *NAMED[1:])
    write_segmentation(tmp_path / "a.seg.nrrd", replace(blocks, segments=segments))
    header = nrrd.read_header(str(tmp_path / "a.seg.nrrd"))
    keys = {key: header[f"Segment1_{key}"] for key in ("ID", "LabelValue", "Layer", "Extent", "Color")}
    assert list(keys.values()) == ["Segment_7", "7", "0", "1 2 6 9 5 7", "0 0.501961 1"]
    assert header["Segment2_Extent"] == "0 -1 0 -1 0 -1" and header["Segment0_Name"] == "two lines  sizes: 1"
    assert header["Segmentation_MasterRepresentation"] == "Binary labelmap"


@pytest.mark.parametrize("orientation", ["RAS", "SLP", "AIR"])
def test_a_mask_that_itk_cropped_and_reoriented_goes_back_in_place(tmp_path, volume, blocks, orientation):
    write_segmentation(tmp_path / "a.mha", blocks)
    image = sitk.DICOMOrient(sitk.ReadImage(tmp_path / "a.mha")[1:11, 2:, 1:8], orientation)
    sitk.WriteImage(sitk.Cast(image, sitk.sitkFloat32), tmp_path / "b.nii")
    back = read_segmentation(tmp_path / "b.nii", volume)
    np.testing.assert_array_equal(back.labels, blocks.labels)
    assert [segment.name for segment in back.segments] == ["Segment 1", "Segment 7"] and not back.notices


@pytest.mark.parametrize("is_old", [False, True])
def test_slicers_layers_and_cropped_extent(tmp_path, volume, is_old):
    layers = np.zeros((2, 4, 5, 6), "u1")
    layers[0, :3, :3, :3] = layers[1, 2:, 2:, 2:] = 1
    affine = TURNED.copy()
    affine[:, 3] = TURNED @ (4, 3, -1, 1)
    keys = {"Segment0_Name": "Liver", "Segment1_Name": "Mass", "Segment1_Color": "1 0.5 0"}
    keys["Segmentation_ReferenceImageExtentOffset"] = "4 3 -1"
    for n in () if is_old else (0, 1):
        keys |= {f"Segment{n}_Layer": str(n), f"Segment{n}_LabelValue": "1"}
    back = read_segmentation(as_slicer(tmp_path / "a.seg.nrrd", layers, affine, keys), volume)
    wanted = np.zeros(volume.shape)
    wanted[:3, 3:8, 4:10] = np.where(layers[1], 2, layers[0])[1:]
    np.testing.assert_array_equal(back.labels, wanted)
    assert [(one.label, one.name) for one in back.segments] == [(1, "Liver"), (2, "Mass")]
    assert back.segments[1].colour == "#ff8000"
    overlap, outside = back.notices
    assert "overlap in 1 voxel" in overlap and "outside the volume: 9 voxels" in outside


def test_slicers_single_voxel_means_empty_segments(tmp_path, volume):
    keys = {"Segment0_Name": "Template", "Segment0_LabelValue": "1"}
    back = read_segmentation(
        as_slicer(tmp_path / "a.seg.nrrd", [np.zeros((1, 1, 1))], np.eye(4), keys), volume
    )
    assert back.labels.shape == volume.shape and not back.labels.any() and back.segments[0].name == "Template"


def test_a_bare_array_is_matched_by_index_and_large_values_are_renumbered(tmp_path, volume, blocks):
    np.save(tmp_path / "a.npy", np.array([0, 1, 0, 0, 0, 0, 0, 2035], "i4")[blocks.labels])
    back = read_segmentation(tmp_path / "a.npy", volume)
    assert back.segments[1].name == "Segment 2035" and "voxel by voxel" in back.notices[0]
    np.testing.assert_array_equal(back.labels, np.minimum(blocks.labels, 2))


def test_other_grids_and_other_files_are_refused(tmp_path, volume, blocks):
    def moved(name, change):
        write_volume(tmp_path / name, Volume.from_array(blocks.labels, affine=TURNED @ change))
        return tmp_path / name

    np.save(tmp_path / "small.npy", blocks.labels[1:])
    np.save(tmp_path / "many.npy", np.arange(9 * 11 * 13).reshape(9, 11, 13))
    np.save(tmp_path / "series.npy", np.stack([blocks.labels] * 2))
    lost_layer = {"Segment0_Layer": "2", "Segment0_LabelValue": "1"}
    write_segmentation(tmp_path / "cut.seg.nrrd", blocks)
    (tmp_path / "cut.seg.nrrd").write_bytes((tmp_path / "cut.seg.nrrd").read_bytes()[:-30])
    for path, cause in (
        (moved("half.nii", np.eye(4) + np.eye(4, k=3) / 2), "is not the volume's"),
        (moved("finer.nii", np.diag([0.99, 1, 1, 1])), "is not the volume's"),
        (moved("coarse.nii", np.diag([2, 1, 1, 1])), "is not the volume's"),
        (moved("beside.nii", np.eye(4) + np.eye(4, k=3) * 40), "wholly outside"),
        (tmp_path / "small.npy", "is not the volume's"),
        (tmp_path / "scan.nrrd", "not a mask"),
        (tmp_path / "many.npy", "at most 255"),
        (tmp_path / "series.npy", "2 volumes"),
        (tmp_path / "cut.seg.nrrd", "cut short"),
        (as_slicer(tmp_path / "a.seg.nrrd", [blocks.labels], TURNED, lost_layer), "layer that it lacks"),
    ):
        with pytest.raises(InputError, match=f"{path.name}: .*{cause}"):
            read_segmentation(path, volume)
