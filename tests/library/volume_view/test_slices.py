"""Slices lie on the screen as the patient does, however the file stores them."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from echolume.formats.volume import Volume
from echolume.volume_view.slices import planes_of, position_of, round_length, windowed, windowed_difference

SHAPE = (5, 6, 7)
ORDERS = list(itertools.permutations(range(3)))
# In RAS: the ways to the right and down the screen, and the way that paging goes.
EXPECTED = (
    ((-1, 0, 0), (0, -1, 0), (0, 0, 1), ("R", "A", "L", "P")),
    ((-1, 0, 0), (0, 0, -1), (0, 1, 0), ("R", "S", "L", "I")),
    ((0, -1, 0), (0, 0, -1), (1, 0, 0), ("A", "S", "P", "I")),
)


def header_with(linear):
    affine = np.eye(4)
    affine[:3, :3], affine[:3, 3] = linear, (3, -20, 11)
    return Volume.from_array(np.zeros(SHAPE), affine=affine).header


def voxels_in(plane):
    return [voxel for voxel in np.ndindex(SHAPE) if voxel[plane.axis] == 2]


@pytest.mark.parametrize("order", ORDERS)
def test_all_48_storage_orders_give_the_radiological_views(order):
    for signs in itertools.product((1, -1), repeat=3):
        header = header_with(np.eye(3)[:, order] * signs * (0.5, 0.8, 2))
        for plane, (right, down, forward, letters) in zip(planes_of(header), EXPECTED, strict=True):
            world = np.array([position_of(header, voxel) for voxel in voxels_in(plane)])
            screen = 0.5 * np.array([plane.to_plane(voxel) for voxel in voxels_in(plane)])
            np.testing.assert_allclose(screen - screen[0], (world - world[0]) @ np.transpose([right, down]))
            assert header.affine[:3, 2 - plane.axis] * plane.forward @ forward > 0
            assert plane.letters == letters


@given(st.integers(0, 10_000))
def test_oblique_sheared_slices_keep_their_lengths_and_are_not_mirrored(seed):
    random = np.random.default_rng(seed)
    sheared = np.eye(3) + np.triu(random.uniform(-0.3, 0.3, (3, 3)), 1)
    turn = Rotation.from_rotvec(random.uniform(-0.35, 0.35, 3)).as_matrix()
    steps = random.choice((-1, 1), 3) * random.uniform(0.3, 3, 3)
    header = header_with((turn @ sheared)[:, random.permutation(3)] * steps)
    for plane, (right, down, _, _) in zip(planes_of(header), EXPECTED, strict=True):
        voxels = voxels_in(plane)
        world = np.array([position_of(header, voxel) for voxel in voxels])
        positions = np.array([plane.to_plane(voxel) for voxel in voxels])
        axes = np.linalg.lstsq((positions - positions[0]) * min(header.spacing), world - world[0])[0]
        np.testing.assert_allclose(axes @ axes.T, np.eye(2), atol=1e-9)
        assert axes[0] @ right > 0.5 and axes[1] @ down > 0.5
        assert np.cross(*axes) @ np.cross(right, down) > 0
        assert ((positions > 0) & (positions < plane.size)).all()
        assert [plane.voxel_at(*position, (2, 2, 2)) for position in positions] == voxels


def test_a_tilted_gantry_keeps_the_table_upright_and_gets_second_letters():
    tilt = np.radians(20)
    axial, _, sagittal = planes_of(header_with([[1, 0, 0], [0, np.cos(tilt), 0], [0, np.sin(tilt), 3]]))
    assert axial.letters == ("R", "AS", "L", "PI")
    np.testing.assert_allclose(
        np.subtract(sagittal.to_plane((1, 0, 0)), sagittal.to_plane((0, 0, 0))), (0, -3)
    )


def test_a_stack_without_orientation_shows_its_pictures_as_stored():
    first, *_ = planes_of(Volume.from_array(np.zeros(SHAPE)).header)
    assert (first.name, first.axis, first.letters, first.to_plane((0, 1, 4))) == ("XY", 0, (), (4.5, 1.5))


def test_greys_span_the_window_and_gaps_are_coloured():
    values = np.array([[-np.inf, -161, -160, 40, 140, 240, 1e308, np.nan]])
    *greys, gap = windowed(values, 40, 400)[0].tolist()
    assert greys == [0xFF000000 + 0x010101 * grey for grey in (0, 0, 0, 128, 191, 255, 255)]
    assert gap & 0xFF > gap >> 16 & 0xFF
    removed = windowed_difference(np.uint8([[10, 10, 10]]), np.array([[10.0, 20, 0]]), 160)
    assert (removed & 0xFF).tolist() == [[128, 64, 191]]


def test_scale_bars_are_round():
    assert [round_length(most) for most in (1, 1.9, 4.9, 5, 99, 0.03)] == [1, 1, 2, 5, 50, 0.02]
