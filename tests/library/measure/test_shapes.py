"""Lengths, areas and the pixels of shapes, against exact values and peers."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import ellipe

from echolume import InputError
from echolume.measure import Distance, Ellipse, Polygon
from support.frames import speckled

seeds = st.integers(0, 10_000)


def star(seed):
    """A polygon that cannot cross itself, and may reach past a frame of 40 × 50."""
    random = np.random.default_rng(seed)
    turns = (np.arange(9) + random.uniform(0, 0.9, 9)) * 2 * np.pi / 9
    corners = random.uniform(3, 30, 9)[:, None] * np.column_stack([np.cos(turns), np.sin(turns)])
    return Polygon(corners + random.uniform(-10, 60, 2))


def test_spacing_is_row_then_column():
    assert Distance((1, 1), (11, 3)).sizes((2, 0.3)) == {"length": pytest.approx(5)}
    triangle = Polygon([(0, 0), (10, 0), (0, 2)])
    assert triangle.sizes((2, 0.3)) == pytest.approx({"area": 6, "perimeter": 12})


@given(st.floats(1, 300), st.floats(0, 1), st.floats(-180, 180))
def test_an_ellipse_at_any_angle(major, ratio, angle):
    sizes = Ellipse.around((40, 70), (major, ratio * major), angle).sizes()
    exact = {
        "area": math.pi * ratio * major**2,
        "perimeter": 4 * major * ellipe(1 - ratio**2),
        "major_axis": 2 * major,
        "minor_axis": 2 * ratio * major,
    }
    assert sizes == pytest.approx(exact, rel=1e-9, abs=1e-9)


def test_a_turned_ellipse_in_pixels_that_are_not_square():
    ellipse = Ellipse.around((0, 0), (30, 12), 35)
    on_patient = ellipse.outline * (0.2, 0.5)
    radii, sizes = np.hypot(*on_patient.T), ellipse.sizes((0.5, 0.2))
    assert sizes["area"] == pytest.approx(math.pi * 30 * 12 * 0.1)
    assert (sizes["major_axis"], sizes["minor_axis"]) == pytest.approx(
        (2 * radii.max(), 2 * radii.min()), 1e-3
    )
    assert sizes["perimeter"] == pytest.approx(np.hypot(*np.diff(on_patient, axis=0).T).sum(), 1e-4)


@pytest.mark.parametrize("aspect", [1, 2.5])
def test_an_ellipses_handles_keep_its_axes_square_on_the_patient(aspect):
    def axes(ellipse):
        sizes = ellipse.sizes((aspect, 1))
        return sizes["major_axis"], sizes["minor_axis"]

    circle = Ellipse.on_axis((0, 0), (30, 40 / aspect), aspect)
    assert axes(circle) == pytest.approx((50, 50))
    for handle in (2, 3):
        narrow = circle.with_handle(handle, (15 + 8, (20 - 6) / aspect), aspect)
        assert axes(narrow) == pytest.approx((50, 20))
        assert narrow.handles[handle] == pytest.approx((23, 14 / aspect))
    assert axes(narrow.with_handle(1, (-80, 60 / aspect), aspect)) == pytest.approx((100, 20))


@pytest.mark.parametrize(
    ("corners", "area"),
    [
        ([(0, 0), (4, 0), (4, 1), (1, 1), (1, 3), (0, 3)], 6),
        ([(0, 0), (0, 0), (2, 0), (4, 0), (4, 4), (0, 4), (0, 0)], 16),
        ([(0, 0), (4, 4), (4, 0), (0, 4)], None),
        ([(0, 0), (2, 2), (4, 4), (4, 0), (2, 2), (0, 4)], None),  # It crosses at a corner.
        ([(0, 0), (4, 0), (4, 4), (0, 4)] * 2, None),
    ],
)
def test_a_polygon_that_crosses_itself_has_no_area(corners, area):
    for ordered in (corners, corners[::-1], corners[2:] + corners[:2]):
        assert Polygon(ordered).crosses_itself == (area is None)
        assert Polygon(ordered).sizes().get("area") == area


@given(seeds)
def test_a_polygons_pixels_agree_with_scikit_image(seed):
    peer = pytest.importorskip("skimage.measure")
    polygon, image = star(seed), speckled((40, 50))
    mask = peer.grid_points_in_poly((40, 50), np.array(polygon.points)[:, ::-1])
    assert not polygon.crosses_itself
    np.testing.assert_array_equal(polygon.mask(image.shape), mask)
    np.testing.assert_array_equal(polygon.values(image), image[mask])


@given(seeds)
def test_an_ellipses_pixels_are_those_near_enough_to_its_foci(seed):
    x, y, minor, focus, angle = np.random.default_rng(seed).uniform([-9, -9, 1, 0, 0], [60, 50, 20, 20, 180])
    major, image = math.hypot(minor, focus), speckled((40, 50))
    places = np.arange(50) - x + 1j * (np.arange(40)[:, None] - y)
    focus *= np.exp(1j * np.radians(angle))
    mask = abs(places - focus) + abs(places + focus) <= 2 * major
    ellipse = Ellipse.around((x, y), (major, minor), angle)
    np.testing.assert_array_equal(ellipse.mask(image.shape), mask)
    np.testing.assert_array_equal(ellipse.values(image), image[mask])


def test_pixels_on_an_outline():
    assert Polygon([(2, 3), (12, 3), (12, 8), (2, 8)]).mask((20, 20)).sum() == 50
    assert Ellipse.around((9, 9), (5, 5), 17).mask((20, 20)).sum() == 81  # Gauss's circle problem.
    assert not Ellipse((2, 2), (9, 9), (4, 4)).mask((20, 20)).any()


def test_a_move_stops_at_the_frames_edge():
    line = Distance((5, 5), (9, 7))
    assert line.dragged(None, 100, -100, (20, 30)) == Distance((25.5, -0.5), (29.5, 1.5))
    assert line.dragged(1, 2, 100, (20, 30)) == Distance((5, 5), (11, 19.5))


@pytest.mark.parametrize(
    ("kind", "points", "cause"),
    [
        (Distance, [(0, 0)], "needs 2 points"),
        (Distance, [(0, 0), (1, 2, 3)], "needs 2 points"),
        (Distance, [(0, 0), (1, math.nan)], "must be numbers"),
        (Ellipse, [(0, 0), (1, 1), (1e9, 0)], "within"),
        (Polygon, "abc", "3 to 10,000"),
        (Polygon, np.zeros((10_001, 2)), "3 to 10,000"),
    ],
)
def test_bad_points_are_explained(kind, points, cause):
    with pytest.raises(InputError, match=cause):
        kind(points)
