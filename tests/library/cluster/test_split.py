import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from echolume import InputError
from echolume.cluster.shared_spline import backward_weights, forward_weights
from echolume.cluster.split import choose_split, shape_of
from echolume.volume.spline import pivots
from support.flow_reference import VALUE, along


@given(st.tuples(*[st.integers(1, 40)] * 3), st.integers(1, 30), st.integers(0, 12))
def test_blocks_tile_the_volume_or_the_advice_works(shape, ranks, width):
    try:
        split = choose_split(shape, ranks, width)
    except InputError as error:
        fewer = int(str(error).split("Use ")[1].split()[0])
        assert fewer < ranks
        split, ranks = choose_split(shape, fewer, width), fewer
    owners = np.zeros(shape, int)
    for rank in range(ranks):
        box = split.box(rank)
        owners[box] += 1
        for axis, thickness in enumerate(shape_of(box)):
            assert thickness == shape[axis] or thickness >= max(width, 2)
            after = split.neighbours(rank, axis).get(1)
            assert box[axis].stop == (shape[axis] if after is None else split.box(after)[axis].start)
    assert (owners == 1).all() and math.prod(split.parts) == ranks


@pytest.mark.parametrize(
    ("shape", "ranks", "parts"),
    [((256,) * 3, 8, (2, 2, 2)), ((256,) * 3, 2, (2, 1, 1)), ((14, 512, 512), 4, (1, 2, 2))],
)
def test_the_split_sends_the_least(shape, ranks, parts):
    assert choose_split(shape, ranks, 20).parts == parts


@pytest.mark.parametrize(("width", "error"), [(10, 3e-6), (20, 5e-12), (28, 2e-15)])
def test_the_width_bounds_what_the_exchange_misses(width, error):
    data, factors, cut = np.random.default_rng(0).random(100), pivots(100), 47
    solution = np.linalg.solve(6 * along(np.eye(100), VALUE, 0), data)
    entering = solution[cut - 1] + factors[cut - 1] * solution[cut]
    assert forward_weights(factors, cut, width) @ data[cut - width : cut] == pytest.approx(
        entering, abs=error
    )
    own, weights = backward_weights(factors, cut, width)
    assert own * entering + weights @ data[cut : cut + width] == pytest.approx(solution[cut], abs=error)
