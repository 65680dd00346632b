"""The segments' smooth field: where its surface lies, and that partial updates equal a fresh one."""

import numpy as np
import pytest
from scipy.ndimage import label, map_coordinates, maximum_filter, minimum_filter
from skimage.measure import block_reduce

from echolume.volume_view.segment_field import SegmentField


def field_of(labels, factors=(1, 1, 1), hidden=()):
    field = SegmentField(labels.shape, factors)
    field.update(labels, hidden)
    return field


def ball(shape, centre, radius):
    distances = np.linalg.norm(np.indices(shape).T - centre, axis=-1).T
    return distances < radius


@pytest.mark.parametrize("radius", [4, 9, 24])
def test_a_ball_keeps_its_radius_and_loses_its_steps(radius):
    centre = np.array([30.3, 41.1, 47.6])
    field = field_of(ball((61, 70, 77), centre, radius).astype(np.uint8)).field
    directions = np.random.default_rng(0).standard_normal((3, 500, 1))
    distances = np.linspace(radius - 2, radius + 2, 201)
    points = centre[:, None, None] + directions / np.linalg.norm(directions, axis=0) * distances
    found = distances[(map_coordinates(field, points, order=1, output=float) < 127.5).argmax(axis=1)]
    assert abs(found.mean() - radius) < 0.15
    assert found.std() < 0.08  # The voxels' own faces would give 0.25.


def test_a_sheet_one_voxel_thick_has_no_holes_and_a_gap_stays_open():
    k, j, i = np.indices((40, 60, 60))
    height = k - 8.2 - 0.31 * i - 0.13 * j
    sheet = abs(height) < 0.5
    assert label(field_of(sheet.astype(np.uint8)).field < 128)[1] == 2
    assert label(field_of((~sheet).astype(np.uint8)).field >= 128)[1] == 2


def test_a_speck_and_a_thread_beside_something_large_are_kept():
    labels = ball((40, 40, 60), (20, 20, 15), 12).astype(np.uint8)
    labels[20, 20, 20:55] = labels[20, 34, 15] = labels[3, 3, 50] = 1
    field = field_of(labels).field
    assert field[20, 34, 15] > 128 and field[3, 3, 50] > 128
    assert field[20, 20, 30:55].min() > 128
    assert field[labels > 0].min() > 100  # So removing a segment leaves none of its voxels.


@pytest.mark.parametrize("factors", [(1, 1, 1), (2, 1, 3)])
def test_partial_updates_give_what_a_fresh_field_has(factors):
    random = np.random.default_rng(1)
    labels = np.zeros((53, 70, 109), np.uint8)
    field = field_of(labels, factors)
    uploaded = field.field.copy()
    for _ in range(20):
        first = random.integers(0, labels.shape)
        box = tuple(map(slice, first, first + random.integers(1, 45, 3)))
        labels[box] = random.integers(0, 4) * (random.random(labels[box].shape) < random.choice([0.3, 1]))
        for changed in field.update(labels, {2}, [box]):
            uploaded[changed] = field.field[changed]
    fresh = field_of(labels, factors, {2})
    np.testing.assert_array_equal(field.labels, block_reduce(labels * (labels != 2), factors, np.max))
    np.testing.assert_array_equal(uploaded, fresh.field)
    np.testing.assert_array_equal(field.ranges, fresh.ranges)
    least = block_reduce(minimum_filter(uploaded, 3), 8, np.min, cval=255)
    greatest = block_reduce(maximum_filter(uploaded, 3), 8, np.max)
    assert (field.ranges[..., 0] <= least).all() and (field.ranges[..., 1] >= greatest).all()
    np.testing.assert_array_equal(field.ranges[:-1, :-1, :-1], np.stack([least, greatest], -1)[:-1, :-1, :-1])


def test_only_the_surroundings_of_a_change_are_smoothed_again():
    labels = ball((100, 100, 100), (50, 50, 50), 40).astype(np.uint8)
    field = field_of(labels)
    assert field.update(labels) == []
    labels[50, 50, 91] = 1
    assert sum(field.field[box].size for box in field.update(labels)) <= 24**3
