"""A large edit is made and undone on several threads."""

import numpy as np

from echolume.segmentation import boxes
from echolume.segmentation.patches import copy_labels, patches_adding, toggle_all


def test_slabs_and_overlapping_patches_are_toggled_and_copied(monkeypatch):
    monkeypatch.setattr(boxes, "_SLAB_VOXELS", 100)
    mask = np.random.default_rng(0).random((9, 6, 7)) > 0.5
    labels = np.zeros(mask.shape, np.uint8)
    patches = patches_adding(labels, 3, boxes.whole_box(mask.shape), mask)
    assert len(patches) == 5
    toggle_all(labels, patches)
    copied = copy_labels(labels)
    toggle_all(labels, patches * 3)
    np.testing.assert_array_equal(copied, 3 * mask)
    assert not labels.any()
