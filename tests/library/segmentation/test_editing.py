"""The brush and the scissors against a test of every voxel, and the patches that undo them."""

import numpy as np
import pytest
from skimage.measure import points_in_poly

from echolume.errors import InputError
from echolume.formats.volume import Volume
from echolume.segmentation.boxes import box_between, whole_box
from echolume.segmentation.editing import brush, scissors, scissors_in_view
from echolume.segmentation.patches import ChangingMask, patches_adding, patches_removing

SHAPE = (15, 22, 30)
VOXELS = np.moveaxis(np.indices(SHAPE), 0, -1)
SHEARED = np.array([[0.5, 0.1, 0, 3], [0, -0.8, 0.7, -9], [0.1, 0, 1.9, 2], [0, 0, 0, 1]])
STAR = np.array([(-3.3, 6.1), (17.2, 12.4), (2.1, -2.2), (9.3, 40.6), (13.4, 1.3)])  # It crosses itself.


def painted(affine, *stroke, **options):
    box, part = brush(Volume.from_array(np.zeros(SHAPE), affine=affine).header, *stroke, **options)
    mask = np.zeros(SHAPE, bool)
    mask[box] = part
    return mask


def distances(affine, start, end):
    places = (VOXELS - start)[..., ::-1] @ affine[:3, :3].T
    line = affine[:3, :3] @ np.subtract(end, start)[::-1]
    along = np.clip(places @ line / max(line @ line, 1e-30), 0, 1)
    return np.linalg.norm(places - along[..., None] * line, axis=-1)


@pytest.mark.parametrize("affine", [np.diag([0.4, 0.7, 2.0, 1]), SHEARED])
def test_a_stroke_covers_the_voxels_within_its_radius_in_millimetres(affine):
    random = np.random.default_rng(2)
    strokes = [random.uniform(-4, 26, (2, 3)) for _ in range(20)]
    strokes += [[(7, 9, 3), end] for end in ((7, 9, 3), (7, 9, 25), (7, 20, 3), (1, 9, 3))]
    for start, end in strokes:
        assert np.array_equal(painted(affine, start, end, 3.13), distances(affine, start, end) <= 3.13)


@pytest.mark.parametrize("axis", range(3))
def test_a_flat_brush_stays_in_its_slice(axis):
    start, end = np.array([(3.2, 4.1, 5.3), (11.3, 17.2, 22.4)])
    start[axis] = end[axis] = 6
    expected = (distances(SHEARED, start, end) <= 2.9) & (VOXELS[..., axis] == 6)
    assert np.array_equal(painted(SHEARED, start, end, 2.9, flat_axis=axis), expected)


def test_the_finest_brush_leaves_no_gaps():
    start, end = np.array([(4, 1.2, 2.1), (4, 19.7, 27.4)])
    passed = np.rint(np.linspace(start, end, 100_000)).astype(int)
    expected = np.zeros(SHAPE, bool)
    expected[tuple(passed.T)] = True
    assert np.array_equal(painted(np.eye(4), start, end, 0), expected)
    assert painted(np.eye(4), start, start, 0).sum() == 1
    assert not painted(np.eye(4), (4, -90, 3), (4, -70, 500), 2).any()


@pytest.mark.parametrize("axis", range(3))
def test_scissors_cut_the_centres_inside_an_outline(axis):
    mask = np.random.default_rng(3).random(SHAPE) < 0.8
    inside = points_in_poly(np.delete(VOXELS, axis, -1).reshape(-1, 2), STAR).reshape(SHAPE)
    assert np.array_equal(scissors(mask, STAR, axis), mask & ~inside)
    assert np.array_equal(scissors(mask, STAR, axis, outside=True), mask & inside)
    elsewhere = VOXELS[..., axis] != 0
    assert np.array_equal(scissors(mask, STAR, axis, outside=True, index=0), mask & (inside | elsewhere))


def test_scissors_in_a_perspective_view_spare_what_is_behind_the_eye():
    projection = np.array([[9, 1, -2, -60], [-1, 8, 3, -40], [0, 0, 1, 0], [0.1, 0.05, 1, -4.01]])
    x, y, _, w = np.moveaxis(VOXELS[..., ::-1] @ projection[:, :3].T + projection[:, 3], -1, 0)
    seen = np.stack([x / w, y / w], -1).reshape(-1, 2)
    within = points_in_poly(seen, STAR).reshape(SHAPE)
    assert (within & (w < 0)).any() and (within & (w > 0)).sum() > 500
    mask = np.ones(SHAPE, bool)
    mask[:, :2] = False
    kept = scissors_in_view(mask, STAR, projection, outside=True)
    assert not kept[w < 0].any()
    assert (kept != mask & within & (w > 0)).sum() <= 10  # Within a 2,000th of the outline's size.
    assert np.array_equal(scissors_in_view(mask, STAR, projection), mask & ~kept)


def test_bad_strokes_and_outlines_are_refused():
    with pytest.raises(InputError, match="radius"):
        painted(np.eye(4), (1, 1, 1), (2, 2, 2), -1)
    with pytest.raises(InputError, match="three or more corners"):
        scissors(np.ones(SHAPE, bool), STAR[:2], 0)


def toggled(labels, patches):
    labels = labels.copy()
    for patch in patches:
        patch.toggle(labels)
    return labels


def test_patches_change_only_their_segment_and_undo_themselves():
    random = np.random.default_rng(4)
    labels = random.choice(np.array([0, 3, 255], np.uint8), SHAPE)
    mask = random.random(SHAPE) < 0.5
    for find, old, new in ((patches_adding, 0, 255), (patches_removing, 255, 0)):
        patches = find(labels, 255, whole_box(SHAPE), mask)
        after = toggled(labels, patches)
        assert np.array_equal(after, np.where(mask & (labels == old), new, labels))
        assert np.array_equal(toggled(after, patches), labels)


def test_a_patch_takes_memory_for_its_change_and_not_for_the_volume():
    labels = np.zeros((200, 200, 200), np.uint8)
    mask = np.zeros(labels.shape, bool)
    mask[50:55, 60:65, 70:75] = mask[199, 199, 199] = True
    assert sum(len(patch.bits) for patch in patches_adding(labels, 1, whole_box(labels.shape), mask)) < 200


def test_a_mask_that_shrinks_gives_back_only_what_it_took():
    random = np.random.default_rng(5)
    labels = first = random.choice(np.array([0, 0, 1, 2], np.uint8), SHAPE)
    changing = ChangingMask()
    for ends in (((2, 2, 2), (9, 9, 9)), ((0, 5, 5), (15, 20, 20)), ((7, 7, 7), (9, 22, 30))):
        changing.start(labels, 1)
        box = box_between(*ends)
        mask = np.zeros(SHAPE, bool)
        mask[box] = random.random(mask[box].shape) < 0.7
        labels = toggled(labels, changing.change_to(box, mask[box]))
        assert np.array_equal(labels, np.where(mask & (first == 0), 1, first))
