"""The quick operations on masks give what SciPy's do."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from echolume.tissue.morphology import dilated, eroded


@given(st.integers(1, 30), st.integers(1, 30), st.integers(0, 12), st.integers(0, 99))
def test_growing_and_shrinking_take_the_extreme_of_a_square(rows, columns, reach, seed):
    levels = np.random.default_rng(seed).integers(256, size=(rows, columns), dtype=np.uint8)
    window = {"size": 2 * reach + 1, "mode": "nearest"}
    np.testing.assert_array_equal(dilated(levels, reach), ndimage.maximum_filter(levels, **window))
    np.testing.assert_array_equal(eroded(levels > 3, reach), ndimage.minimum_filter(levels > 3, **window))
