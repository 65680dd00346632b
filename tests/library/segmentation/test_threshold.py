"""Thresholds and islands, against shapes of known size and scikit-image's flood fill."""

import numpy as np
import pytest
from skimage.segmentation import flood

from echolume.backends import get_backend, is_device_array, on_host
from echolume.errors import InputError
from echolume.segmentation import boxes
from echolume.segmentation.threshold import island_at, largest_island, remove_small_islands, threshold


@pytest.fixture
def send(backend, monkeypatch):
    monkeypatch.setattr(boxes, "_SLAB_VOXELS", 500)  # So that islands cross slabs.
    return get_backend(backend).asarray


def test_both_ends_are_included_and_nan_is_not(send, backend):
    values = send(np.array([[[1, 2, 3, 4, np.nan, np.inf]]], np.float32))
    assert is_device_array(threshold(values, 2, 3)) == (backend == "cuda")
    assert on_host(threshold(values, 2, 3)).ravel().tolist() == [0, 1, 1, 0, 0, 0]
    assert on_host(threshold(values, 3)).ravel().tolist() == [0, 0, 1, 1, 0, 1]
    assert on_host(threshold(values, high=2 - 1e-12)).ravel().tolist() == [1, 0, 0, 0, 0, 0]


def test_a_range_may_exceed_the_type(send):
    values = send(np.array([[[0, 100, 255]]], np.uint8))
    assert on_host(threshold(values, -500, 100.5)).ravel().tolist() == [1, 1, 0]
    assert not threshold(values, 256, 1e40).any()


def test_a_seed_takes_its_island(send):
    values = np.random.default_rng(1).random((14, 17, 19))
    values[:2] = values[:, :3] = values[..., :1] = 0
    for seed in map(tuple, np.argwhere(values >= 0.66)[::97]):
        expected = flood(values >= 0.66, seed, connectivity=1)
        assert np.array_equal(on_host(threshold(send(values), 0.66, seed=seed)), expected)


def test_islands_are_chosen_by_size_and_join_only_by_faces(send):
    sizes = np.zeros((12, 14, 16), int)
    sizes[1:4, 1:4, 1:4] = 27
    sizes[4:6, 4:6, 4:6] = 8  # It touches the first at a corner.
    sizes[11, 9, 14] = sizes[2:11, 9:12, 14] = 28
    mask = send(sizes > 0)
    assert np.array_equal(on_host(largest_island(mask)), sizes == 28)
    assert np.array_equal(on_host(remove_small_islands(mask, 27)), sizes >= 27)
    assert np.array_equal(on_host(remove_small_islands(mask, 0)), sizes > 0)
    assert np.array_equal(on_host(island_at(mask, (5, 5, 5))), sizes == 8)
    assert not island_at(mask, (0, 0, 0)).any()
    assert not largest_island(send(sizes < 0)).any()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"low": 3, "high": 2}, "lower first"),
        ({"low": np.nan}, "lower first"),
        ({"low": 5, "seed": (0, 0, 1)}, "the value there, 1, is outside"),
        ({"seed": (0, 0, -1)}, "outside the volume"),
        ({"seed": (0, 0.5, 0)}, "whole numbers"),
    ],
)
def test_bad_input_is_refused(arguments, cause):
    with pytest.raises(InputError, match=cause):
        threshold(np.arange(8).reshape(2, 2, 2), **arguments)
