"""What `smooth_volume` takes, gives and refuses."""

import numpy as np
import pytest

from echolume import InputError, smooth_volume
from echolume.backends import get_backend, on_host
from echolume.volume.flow import Flow
from echolume.volume.settings import FlowSettings, plan_steps


@pytest.fixture
def values():
    return np.random.default_rng(0).integers(0, 100, (12, 13, 14)).astype(float)


@pytest.mark.parametrize("dtype", ["u1", ">i2", "i8", "f2", "f4", ">f4", "f8", ">f8"])
def test_any_type_gives_floats_in_the_same_units_and_is_left_alone(backend, values, dtype):
    given = values.astype(dtype)
    given.flags.writeable = False
    result = smooth_volume(given, backend=backend)
    assert result.dtype == (np.float32 if dtype[-2:] in ("f2", "f4") else np.float64)
    np.testing.assert_allclose(result, smooth_volume(values, backend=backend), atol=1e-5)
    assert (given == values).all()


def test_views_masks_and_lists_are_taken(backend, values):
    view = values.T[::-1, 1:, ::2]
    assert (smooth_volume(view, backend=backend) == smooth_volume(view.tolist(), backend=backend)).all()
    assert (
        smooth_volume(view > 50, backend=backend) == smooth_volume(1.0 * (view > 50), backend=backend)
    ).all()


@pytest.mark.gpu
@pytest.mark.parametrize("where", ["auto", "cpu", "cuda"])
def test_a_device_array_gives_a_device_array(values, where):
    import cupy

    values[3, 4, 5] = np.nan
    for given in (cupy.asarray(values), cupy.asarray(values).T[::2]):
        before = given.get()
        result = smooth_volume(given, backend=where)
        assert isinstance(result, cupy.ndarray)
        np.testing.assert_allclose(result.get(), smooth_volume(before, backend="cpu"), atol=1e-10)
        np.testing.assert_array_equal(given.get(), before)


def test_no_time_and_no_contrast_change_nothing(backend, values):
    still = smooth_volume(values, time=0, backend=backend)
    assert (still == values).all() and not np.shares_memory(still, values)
    assert (smooth_volume(np.full((4, 5, 6), 0.1), backend=backend) == 0.1).all()


def test_gaps_stay_what_they_were_and_hardly_touch_the_rest(backend):
    k, j, i = np.indices((30, 30, 40))
    whole = 500 + np.sin(k / 5) + np.cos(j / 6) + i / 10
    holed = whole.copy()
    holed[:, :, :15], holed[15, 15, 30], holed[5, 5, 25], holed[20, 9, 33] = np.nan, np.nan, np.inf, -np.inf
    result, gaps = smooth_volume(holed, backend=backend), ~np.isfinite(holed)
    np.testing.assert_array_equal(result[gaps], holed[gaps])
    assert abs(result - smooth_volume(whole, backend=backend))[~gaps].max() < 0.02 * np.ptp(whole)


def test_a_flow_goes_back_to_an_earlier_state_exactly(backend, values):
    flow = Flow(values, (1, 1, 1), FlowSettings(), get_backend(backend))
    flow.step(0.1)
    earlier = flow.values.copy()
    for state in (earlier, on_host(earlier)):
        flow.restore(state)
        flow.step(0.1)
        assert (on_host(flow.result()) == smooth_volume(values, time=0.2, dt=0.1, backend=backend)).all()


def test_progress_counts_the_steps_and_can_stop_them(values):
    seen = []
    smooth_volume(values, time=0.3, dt=0.1, progress=lambda *counts: seen.append(counts))
    assert seen == [(1, 3), (2, 3), (3, 3)]
    with pytest.raises(ZeroDivisionError):
        smooth_volume(values, progress=lambda *_: 1 / 0)


@pytest.mark.parametrize(
    ("settings", "spacing", "plan"),
    [
        ({}, (1, 1, 1), (3, 0.35 / 3)),
        ({"time": 0.25, "dt": 0.1}, (1, 1, 1), (3, 0.25 / 3)),
        ({"time": 0.7, "dt": 0.1}, (9, 9, 9), (7, 0.1)),
        ({"time": 0.6, "dt": 0.3}, (1, 5, 5), (2, 0.3)),
    ],
)
def test_the_time_is_split_evenly(settings, spacing, plan):
    assert plan_steps(FlowSettings(**settings), spacing) == pytest.approx(plan)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"dt": 0.17}, "unstable.*at most 0.167"),
        ({"dt": 0.09, "scheme": "cubic", "integrator": "euler"}, "unstable.*at most 0.0833"),
        ({"dt": 0}, "dt must be"),
        ({"dt": 1e-9}, "steps .* past the limit"),
        ({"time": -1}, "time must be"),
        ({"time": np.nan}, "time must be"),
        ({"epsilon": 0}, "epsilon must be"),
        ({"scheme": "linear"}, "fourth-order, cubic"),
        ({"spacing": (1, 1)}, "spacing must be"),
        ({"spacing": (1, 0, 1)}, "spacing must be"),
        ({"spacing": 1}, "spacing must be"),
        ({"backend": "gpu"}, "backend must be"),
    ],
)
def test_bad_settings_are_named(values, options, cause):
    with pytest.raises(InputError, match=cause):
        smooth_volume(values, **options)


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (np.zeros((4, 4)), "three axes"),
        (np.zeros((4, 0, 4)), "three axes"),
        (np.zeros((2, 2, 2), complex), "complex"),
        ([[[1], [1, 2]]], "not an array"),
        (np.ma.zeros((2, 2, 2)), "masked"),
        (np.full((2, 2, 2), np.nan), "every voxel"),
        (np.full((2, 2, 2), 1e308), "too large"),
        (np.broadcast_to(np.uint8(1), (10**4,) * 3), r"10000 × 10000 × 10000 voxels needs 34.0 TB"),
    ],
)
def test_bad_arrays_are_explained(backend, array, cause):
    with pytest.raises(InputError, match=cause):
        smooth_volume(array, backend=backend)
