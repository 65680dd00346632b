"""Meshes are judged as another program gets them: from the file, with equal vertices merged."""

import numpy as np
import pytest
import trimesh
from scipy import ndimage

from echolume.errors import Cancelled, InputError
from echolume.segmentation import surface
from echolume.segmentation.files import write_segmentation
from echolume.segmentation.surface import segment_surface
from support.masks import SHEARED, ball, segmented
from support.solids import read_stl, solid_of

FAR = np.array([[0.1, 0, 0, 9000], [0, 0.1, 0, -20000], [0, 0, -0.2, 4000], [0, 0, 0, 1]])


def saved_solid(tmp_path, mask, **grid):
    write_segmentation(tmp_path / "a.stl", segmented(mask, **grid))
    return solid_of(*read_stl(tmp_path / "a.stl"))


@pytest.mark.parametrize(
    "affine", [np.eye(4), np.diag([-0.3, 0.3, 2, 1]), SHEARED, FAR], ids=["unit", "left", "sheared", "far"]
)
def test_random_masks_give_solids_of_their_volume(tmp_path, affine):
    random = np.random.default_rng(1)
    for _ in range(12):
        noise = ndimage.gaussian_filter(random.random(random.integers(1, 13, 3)), random.choice([0, 0, 1]))
        mask = noise >= np.quantile(noise, random.uniform(0.03, 0.97))
        wanted = mask.sum() * abs(np.linalg.det(affine))
        tolerance = 0.1 if affine is FAR else 0.005
        assert saved_solid(tmp_path, mask, affine=affine).volume() == pytest.approx(wanted, rel=tolerance)


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 0, 1), (1, 2, 0)])
def test_every_pair_of_neighbouring_cubes_is_manifold(order):
    bits = (np.arange(4096)[:, None] >> np.arange(12)) & 1
    mask = np.zeros((64, 3, 64, 3, 3), bool)
    mask[:, :2, :, :2] = bits.reshape(64, 64, 2, 2, 3).transpose(0, 2, 1, 3, 4)
    mesh = segment_surface(segmented(mask.reshape(192, 192, 3).transpose(order)))
    assert solid_of(mesh.vertices, mesh.faces).volume() == pytest.approx(mask.sum(), rel=0.005)


def test_thin_parts_stay_whole_and_a_cavity_stays_hollow(tmp_path):
    hollow = np.ones((5, 5, 5), bool)
    hollow[2, 2, 2] = False
    slanted = np.eye(12, dtype=bool)[None].repeat(9, 0)
    for mask, parts in ((np.ones((1, 1, 1)), 1), (np.ones((1, 1, 30)), 1), (slanted, 1), (hollow, 2)):
        solid = saved_solid(tmp_path, mask)
        assert solid.volume() == pytest.approx(mask.sum(), rel=0.005) and solid.genus() == 1 - parts
    sheet = segment_surface(segmented(np.ones((1, 40, 40)))).vertices
    middle = sheet[(np.abs(sheet[:, :2] - 19.5) < 10).all(axis=1)]
    assert np.abs(middle[:, 2]) == pytest.approx(0.5, abs=0.03)


@pytest.mark.parametrize("spacing", [(1, 1, 1), (1, 0.4, 0.5), (0.5, 2, 0.5)])
def test_a_ball_has_a_spheres_volume_and_area(spacing):
    mesh = segment_surface(segmented(ball(12, spacing), spacing=spacing))
    assert solid_of(mesh.vertices, mesh.faces).volume() == pytest.approx(4 / 3 * np.pi * 12**3, rel=0.01)
    assert mesh.area == pytest.approx(4 * np.pi * 12**2, rel=0.015)


def test_slabs_leave_no_seam(monkeypatch):
    mask = np.concatenate([ball(9, (0.5, 1, 1)), np.zeros((25, 23, 23), bool), ball(9, (1, 1, 1))])
    whole = segment_surface(segmented(mask))
    monkeypatch.setattr(surface, "_SLAB_VOXELS", 1)
    sliced = segment_surface(segmented(mask))
    solid_of(sliced.vertices, sliced.faces)
    np.testing.assert_allclose(sliced.vertices, whole.vertices, atol=1e-5)


def test_small_pieces_give_the_same_mesh_of_many_parts(monkeypatch):
    mask = ndimage.gaussian_filter(np.random.default_rng(2).random((14, 15, 16)), 1) > 0.53
    assert ndimage.label(mask)[1] > 5
    whole = segment_surface(segmented(mask))
    monkeypatch.setattr(surface, "_PIECE_VOXELS", 1)
    monkeypatch.setattr(surface, "_PIECE_FACES", 100)
    pieced = segment_surface(segmented(mask))
    np.testing.assert_array_equal(pieced.faces, whole.faces)
    np.testing.assert_array_equal(pieced.vertices, whole.vertices)


@pytest.mark.parametrize("suffix", [".stl", ".PLY", ".obj"])
@pytest.mark.parametrize(("space", "signs"), [("LPS", (-1, -1, 1)), ("RAS", (1, 1, 1))])
def test_a_mesh_lies_on_its_volume_in_the_space_that_it_names(tmp_path, suffix, space, signs):
    labels = np.zeros((12, 14, 16), np.uint8)
    labels[2:7, 5:12, 1:4] = 2
    labels[9:, :3, 12:] = 1
    path = tmp_path / f"a{suffix}"
    assert not write_segmentation(path, segmented(labels, affine=SHEARED), labels=[2], space=space)
    mesh = trimesh.load_mesh(path)
    assert mesh.is_volume and f"UNITS=mm SPACE={space}".encode() in path.read_bytes()[:160]
    assert mesh.center_mass == pytest.approx((SHEARED @ (2, 8, 4, 1))[:3] * signs, abs=0.01)


def test_segments_that_touch_make_one_solid(tmp_path):
    labels = np.ones((6, 6, 6))
    labels[3:] = 2
    solid = saved_solid(tmp_path, labels)
    assert solid.genus() == 0 and solid.volume() == pytest.approx(216, rel=0.005)


def test_an_uncalibrated_mesh_says_so(tmp_path):
    (notice,) = write_segmentation(tmp_path / "a.stl", segmented(np.ones((2, 2, 2))))
    assert "in voxels" in notice and b"UNITS=voxels" in (tmp_path / "a.stl").read_bytes()[:80]


def test_what_float32_cannot_hold_goes_only_to_obj(tmp_path):
    tiny = segmented(np.ones((3, 3, 3)), affine=np.diag([1e-4, 1e-4, 1e-4, 1]) + np.eye(4, k=3) * 5000)
    with pytest.raises(InputError, match=r"a\.stl: STL has too few digits.*\.obj"):
        write_segmentation(tmp_path / "a.stl", tiny)
    write_segmentation(tmp_path / "a.obj", tiny)
    assert trimesh.load_mesh(tmp_path / "a.obj").is_watertight


def test_refusals_and_cancelling_leave_no_file(tmp_path):
    def cancel(*_):
        raise Cancelled("stop")

    solid = segmented(np.ones((2, 2, 2)))
    for name, segmentation, options, cause in (
        ("a.stl", segmented(np.zeros((2, 2, 2))), {}, r"a\.stl: the segment is empty"),
        ("a.stl", solid, {"labels": [4]}, "no segment with the label 4"),
        ("a.stl", solid, {"space": "XYZ"}, "LPS or RAS"),
        ("a.vtk", solid, {}, r"a\.vtk: the output must end in .*\.stl"),
        ("a.stl", solid.labels, {}, "a Segmentation is needed"),
    ):
        with pytest.raises(InputError, match=cause):
            write_segmentation(tmp_path / name, segmentation, **options)
    for name in ("a.stl", "a.seg.nrrd", "a.nii"):
        with pytest.raises(Cancelled):
            write_segmentation(tmp_path / name, solid, progress=cancel)
    assert not any(tmp_path.iterdir())
