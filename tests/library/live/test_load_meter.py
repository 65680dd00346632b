"""Measuring whether the filter keeps up, from made-up times."""

import pytest

from echolume import SpeckleSettings
from echolume.live.frame import Frame, Picture
from echolume.live.statistics import LoadMeter

RATE, CLASSIC = 30, SpeckleSettings()


def fed(times, meter=None, *, tick=0, run="first", settings=CLASSIC):
    """Each frame takes its time, and those that fall due meanwhile are dropped."""
    meter = meter or LoadMeter()
    for seconds in times:
        meter.record(Picture(None, Frame(None, None, 0, run, tick, tick / RATE), settings, seconds, list))
        tick += max(1, round(seconds * RATE))
    return meter


def test_the_sources_rate_counts_the_dropped_frames():
    load = fed([0.1] * 30).load()
    assert (*load, load.ratio) == pytest.approx((0.1, RATE, 3))


@pytest.mark.parametrize("times", [[0.1] * 15, [5.0] * 4, [60.0] + [0.1] * 10])
def test_too_few_seconds_or_frames_give_no_load(times):
    assert fed(times).load() is None


@pytest.mark.parametrize("hiccup", [[3.0], [0.3] * 3, [0.1] * 10])
def test_one_slow_frame_does_not_change_the_load(hiccup):
    times = [0.01] * 90 + hiccup + [0.01] * 10
    assert all(fed(times[:end]).load().ratio < 1 for end in range(90, len(times)))


def test_the_load_follows_the_last_seconds():
    assert fed([0.01] * 900 + [0.1] * 20).load().ratio > 1
    assert fed([0.1] * 900 + [0.01] * 60).load().ratio < 1


@pytest.mark.parametrize("change", [{"run": "second"}, {"settings": SpeckleSettings(iterations=9)}])
def test_another_run_or_other_settings_restart_the_meter(change):
    assert fed([0.1] * 3, fed([0.1] * 30), tick=90, **change).load() is None
