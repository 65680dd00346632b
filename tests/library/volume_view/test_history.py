"""Going back in a run is exact, whatever memory there is for it."""

import dataclasses
import itertools

import numpy as np
import pytest

from echolume import InputError, smooth_volume
from echolume.backends import get_backend, on_host
from echolume.formats.volume import Volume
from echolume.volume.settings import FlowSettings
from echolume.volume_view.history import History, Schedule
from echolume.volume_view.timing import SHORTEST_RUN, RunClock

SPACING = (2, 1, 1.2)
SETTINGS = FlowSettings(time=1.25, dt=0.0625)  # Twenty steps, with no rounding in their times.


def volume(gaps=False):
    data = np.random.default_rng(1).normal(size=(9, 10, 11))
    data[2:4, 3, 5:9] = np.nan if gaps else 0
    return Volume.from_array(data, spacing=SPACING)


def values_at(history, step):
    history.jump_towards(step)
    computed = step - history.step
    while history.step < step:
        history.advance()
    return history.values(), computed


@pytest.mark.parametrize("gaps", [False, True])
@pytest.mark.parametrize("copies", [0, 1, 2, 6, 100])
def test_any_order_of_steps_gives_what_a_fresh_run_does(backend, gaps, copies):
    given = volume(gaps)
    budget = copies * given.data.nbytes
    history = History(given, Schedule.planned(SETTINGS, SPACING), get_backend(backend), budget)
    steps = [20, 7, 19, 0, 8, 20, 1, 13, 12]
    found = [values_at(history, step) for step in steps]
    for step, (values, _) in zip(steps, found, strict=True):  # Only now, so that a later change would show.
        fresh = smooth_volume(given.data, time=step * 0.0625, dt=0.0625, spacing=SPACING, backend=backend)
        np.testing.assert_array_equal(on_host(values), fresh)
    assert history.snapshot_bytes == min(budget, 21 * given.data.nbytes)
    assert max(computed for _, computed in found[1:]) <= {6: 3, 100: 0}.get(copies, 20)


@pytest.mark.parametrize(
    "change", [{"time": 0.5}, {"scheme": "cubic"}, {"precision": "float32"}, {"epsilon": 0.1}]
)
def test_other_settings_start_afresh(backend, change):
    given, settings = volume(), dataclasses.replace(SETTINGS, **change)
    history = History(given, Schedule.planned(SETTINGS, SPACING), get_backend(backend))
    values_at(history, 20)
    history.change_schedule(Schedule.planned(settings, SPACING))
    expected = smooth_volume(given.data, spacing=SPACING, backend=backend, **dataclasses.asdict(settings))
    np.testing.assert_array_equal(on_host(values_at(history, history.schedule.count)[0]), expected)


def test_too_big_a_volume_is_refused_with_its_need(backend):
    huge = Volume.from_array(np.broadcast_to(np.uint8(0), (4000, 4000, 4000)), name="huge")
    history = History(huge, Schedule.planned(SETTINGS, SPACING), get_backend(backend))
    with pytest.raises(InputError, match=r"huge can be viewed, but smoothing it needs 3\.\d TB"):
        history.prepare()


def simulated_run(count, step_seconds, cost):
    """The times at which steps are shown, and the run's length."""
    clock, now, shown = RunClock(count, 0, 0.0), 0.0, []
    for step in range(1, count + 1):
        now += max(clock.delay(step, now), step_seconds)
        if clock.is_worth_showing(step, now, cost):
            now += cost
            clock.mark_shown(now)
            shown.append(now)
    return shown, now


@pytest.mark.parametrize("count", [3, 40, 1000])
def test_a_quick_run_is_slowed_down_evenly(count):
    shown, length = simulated_run(count, 1e-4, 0.002)
    assert 1 < length < SHORTEST_RUN * 1.05
    assert len(shown) >= min(count, 60)
    assert max(later - earlier for earlier, later in itertools.pairwise(shown)) < 0.41


@pytest.mark.parametrize(("step_seconds", "cost"), [(0.001, 0.01), (0.05, 0.4), (2, 0.5)])
def test_drawing_takes_little_of_a_long_run(step_seconds, cost):
    count = round(100 / step_seconds)
    shown, length = simulated_run(count, step_seconds, cost)
    assert length < 111
    assert len(shown) > 5 / cost
