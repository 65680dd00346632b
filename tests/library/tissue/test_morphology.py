"""The quick operations on masks give what SciPy's do."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from echolume.cpu.compile import read_only
from echolume.tissue.bits import Bands, Bits, Pieces
from echolume.tissue.morphology import cell_sums, dilated, eroded
from echolume.tissue.percentiles import histogram_percentile, percentile
from support.tissue_reference import morphology as reference

# Widths on both sides of a word's end. The last shape has more spans than the first search has room for.
SHAPES = [
    (1, 1),
    (1, 70),
    (40, 1),
    (8, 60),
    (8, 61),
    (9, 63),
    (10, 64),
    (11, 65),
    (17, 124),
    (30, 128),
    (200, 201),
]


def assert_equal(bits, mask):
    np.testing.assert_array_equal(bits.pixels(), mask, strict=True)
    assert bits.extent().area == mask.sum()  # Nothing is set between the rows.


@given(st.integers(1, 30), st.integers(1, 30), st.integers(0, 12), st.integers(0, 99))
def test_growing_and_shrinking_take_the_extreme_of_a_square(rows, columns, reach, seed):
    levels = np.random.default_rng(seed).integers(256, size=(rows, columns), dtype=np.uint8)
    window = {"size": 2 * reach + 1, "mode": "nearest"}
    np.testing.assert_array_equal(dilated(levels, reach), ndimage.maximum_filter(levels, **window))
    np.testing.assert_array_equal(eroded(levels > 3, reach), ndimage.minimum_filter(levels > 3, **window))


@pytest.mark.parametrize("shape", SHAPES)
def test_bits_are_the_pixels_that_they_stand_for(shape):
    levels, limits = np.random.default_rng(0).integers(256, size=(2, *shape), dtype=np.uint8)
    bands = Bands(read_only(limits[: shape[0] // 3 or 1]), 3)
    limits = bands.rows[np.minimum(np.arange(shape[0]) // 3, len(bands.rows) - 1)]
    assert_equal(Bits.at_least(levels, bands), levels >= limits)
    for limit in (0, 3, 110, 253):
        mask, bits = levels >= limit, Bits.at_least(levels, limit)
        assert_equal(~bits, ~mask)
        assert_equal(bits.flipped(), mask[::-1])
        assert_equal(bits.halved(), mask[::2, ::2])
        larger = (3 * shape[0] + 2, 3 * shape[1] + 1)
        assert_equal(bits.enlarged(3, larger), reference.to_pixels(mask, 3, larger))
        assert_equal(bits.convex_hull(), reference.convex_hull(mask))
        for reach in (1, 2, 8, 13):
            assert_equal(bits.dilated(reach), reference.dilated(mask, reach))
            assert_equal(bits.eroded(reach), reference.eroded(mask, reach))
        np.testing.assert_array_equal(bits.histogram(limits), np.bincount(limits[mask], minlength=256))
        np.testing.assert_array_equal(bits.extent().widths, mask.sum(axis=1))
        np.testing.assert_array_equal(bits.extent().columns, np.flatnonzero(mask.any(axis=0)))
        canvas = levels.copy()
        bits.paint(canvas, bands)
        np.testing.assert_array_equal(canvas, np.where(mask, limits, levels))


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("share", [0, 0.3, 0.6, 1])
def test_pieces_are_numbered_as_by_scipy(shape, share):
    first, second = np.random.default_rng(1).random((2, *shape))
    mask, seeds = first < share, second < 0.05
    numbers, count = ndimage.label(mask)
    pieces = Pieces(Bits.of(mask))
    assert pieces.count == count
    np.testing.assert_array_equal(
        pieces.numbers.repeat(pieces.spans.stops - pieces.spans.starts), numbers[mask] - 1
    )
    np.testing.assert_array_equal(pieces.sizes, np.bincount(numbers[mask] - 1))
    boxes = [[y.start, x.start, y.stop, x.stop] for y, x in ndimage.find_objects(numbers)]
    assert pieces.boxes.tolist() == boxes
    assert_equal(Bits.of(mask).connected_to(Bits.of(seeds)), reference.connected_to(mask, seeds))


@pytest.mark.parametrize("cell", [3, 15, 16, 17, 64])
def test_the_sums_of_full_cells_do_not_overflow(cell):
    for values in (np.ones((130, 131), bool), np.full((130, 131), 255, np.uint8)):
        np.testing.assert_array_equal(cell_sums(values, cell), reference.cell_sums(values, cell))


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_percentiles_are_those_of_numpy(dtype):
    for count in range(1, 60):
        values = np.random.default_rng(count).integers(4, size=count).astype(dtype)
        assert percentile(values, 80) == np.percentile(values, 80)
        counts = np.bincount(values.astype(int), minlength=4)
        assert histogram_percentile(counts, 80, np.arange(4, dtype=dtype)) == np.percentile(values, 80)
