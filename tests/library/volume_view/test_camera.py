"""The camera, and the sizes of drafts and bands."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from echolume.volume_view.camera import Camera
from echolume.volume_view.timing import RenderBudget

ANGLES = st.floats(-4, 4)


@given(st.lists(st.tuples(ANGLES, ANGLES, ANGLES), max_size=20), st.booleans())
def test_any_turns_leave_a_rotation_whose_rays_meet_their_own_pixels(turns, perspective):
    camera = Camera(perspective=perspective)
    for right, up, roll in turns:
        camera = camera.orbited(right, up).rolled(roll).panned(right / 9, up / 9)
    np.testing.assert_allclose(camera.axes @ camera.axes.T, np.eye(3), atol=1e-12)
    assert np.linalg.det(camera.axes) == pytest.approx(1)
    origin, direction = (matrix @ (0.3, -0.8, 1) for matrix in camera.rays())
    np.testing.assert_allclose(camera.project(np.array([origin + 3 * direction])), [(0.3, -0.8)])


def test_the_near_side_follows_the_drag():
    camera, near, top = Camera(perspective=False), np.array([[0, 1, 0]]), np.array([[0, 0, 1]])
    np.testing.assert_allclose(camera.orbited(0.3, 0.4).project(near), [np.sin(0.5) * np.array([0.6, 0.8])])
    np.testing.assert_allclose(camera.rolled(np.pi / 2).project(top), [(-1, 0)], atol=1e-12)
    np.testing.assert_allclose(camera.panned(0.2, -0.1).project(near), [(0.2, -0.1)])


def test_zooming_keeps_the_point_under_the_pointer_and_has_ends():
    camera, point = Camera(), np.array([[0.3, 0, -0.2]])
    position = camera.project(point)
    for factor in (3, 1e9, 1e-9):
        zoomed = camera.zoomed(factor, position[0])
        np.testing.assert_allclose(zoomed.project(point), position)
        assert 1e-3 < zoomed.half_extent < 10


def test_a_slow_renderer_gets_small_drafts_and_bands_and_a_fast_one_whole_frames():
    budget = RenderBudget()
    budget.record_frame(1920 * 1080, 4.0)
    width, height = budget.draft_size(1920, 1080)
    assert 0.02 < 4.0 * width * height / (1920 * 1080) <= 0.041
    assert 4.0 * budget.band_rows(1920) / 1080 < 0.06
    budget.record_frame(1920 * 1080, 0.008)
    assert budget.draft_size(1920, 1080) == (1920, 1080)
    assert budget.band_rows(1920) >= 1080
