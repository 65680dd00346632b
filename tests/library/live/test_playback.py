"""The clock, the player and the pipeline, without a window."""

import queue
import threading
import time

import numpy as np
import pytest

from echolume import Clip, InputError, SpeckleSettings
from echolume.live.frame import Frame, Picture
from echolume.live.pipeline import Pipeline
from echolume.live.player import Player, Timeline
from echolume.live.statistics import LiveStatistics
from echolume.live.threads import Mailbox
from support.frames import speckled, stack
from support.reference import assert_same_pixels, reference

PATIENCE = 120


def clip_of(frames, **options):
    return Clip("test", len(frames), lambda index: frames[index], **options)


@pytest.fixture
def play():
    players = []

    def start(clip):
        events = queue.Queue()
        players.append(Player(clip, events.put, events.put))
        return players[-1], lambda: events.get(timeout=PATIENCE)

    yield start
    for player in players:
        player.stop()
        assert player.join(PATIENCE)


@pytest.fixture
def pipeline(backend):
    events = queue.Queue()
    running = Pipeline(SpeckleSettings(), backend, lambda: events.put(None), events.put)

    def outcome():
        return events.get(timeout=PATIENCE) or running.take_picture()

    yield running, outcome
    running.stop()
    running.join()


def frame_of(clip, tick=0, run=None):
    return Frame(clip[tick % len(clip)], clip, tick % len(clip), run, tick, 0.0)


def on_host(layers):
    return layers if isinstance(layers, np.ndarray) else layers.get()


def test_a_mailbox_keeps_the_newest_and_closing_wakes_a_waiter():
    box = Mailbox()
    assert [box.put(1), box.put(2), box.take(), box.take()] == [None, 1, 2, None]
    threading.Timer(0.01, box.close).start()
    assert box.take(wait=True) is None


def test_uneven_frame_times_loop():
    timeline = Timeline(3, np.array([0, 0.1, 0.4]))
    assert [timeline.time_of(tick) for tick in range(5)] == pytest.approx([0, 0.1, 0.4, 0.6, 0.7])
    assert [timeline.tick_at(moment) for moment in (0, 0.39, 0.41, 0.61, 1.31)] == [0, 1, 2, 3, 7]


@pytest.mark.parametrize("speed", [1, 0.5])
def test_no_frame_comes_before_its_time(play, speed):
    frames = stack(4)
    player, receive = play(clip_of(frames, times=np.arange(4) * 0.02))
    began = time.perf_counter()
    player.play(0, speed)
    for _ in range(9):
        frame = receive()
        assert frame.arrived - began >= frame.tick * 0.02 / speed - 1e-3
        np.testing.assert_array_equal(frame.pixels, frames[frame.tick % 4])
    assert frame.tick >= 8


def test_a_slow_source_skips_frames_and_does_not_lag(play):
    def slow(index):
        time.sleep(0.035)
        return np.zeros((2, 2), np.uint8)

    player, receive = play(Clip("slow", 1000, slow, times=np.arange(1000) * 0.01))
    player.play()
    assert [receive().tick for _ in range(6)][-1] >= 12


def test_between_keyframes_catching_up_goes_in_short_strides():
    timeline = Timeline(100, np.arange(100) / 10, keyframes=[0, 50])
    late = [timeline.next_tick(10, seconds) for seconds in (0.5, 1.25, 4.0, 6.0, 10.9)]
    assert late == [11, 12, 14, 50, 100]


def failing_clip(count, damaged):
    def decode(index):
        if index in damaged:
            raise ValueError("bad marker")
        return np.zeros((2, 2), np.uint8)

    return Clip("cine", count, decode)


def test_a_damaged_frame_is_reported_once_and_skipped(play):
    player, receive = play(failing_clip(3, {1}))
    player.play(1)
    error = receive()
    assert isinstance(error, InputError)
    assert "cine, frame 2" in str(error) and "bad marker" in str(error)
    assert {receive().index for _ in range(8)} <= {0, 2}
    assert player.playing


def test_playback_ends_when_no_frame_can_be_read(play):
    player, receive = play(failing_clip(500, range(1, 500)))
    player.play(1)
    assert all(isinstance(receive(), InputError) for _ in range(2))
    assert not player.playing
    player.show(0)
    assert receive().index == 0


def test_a_stopped_player_closes_its_clip(play):
    clip = clip_of(stack(2))
    player, _ = play(clip)
    player.stop()
    player.join()
    with pytest.raises(InputError, match="closed"):
        clip[0]


def test_the_filters_time_is_that_of_the_present_method():
    statistics, frame = LiveStatistics(), frame_of(clip_of(stack(3)))
    for method, seconds in [("gradient", 0.002)] * 5 + [("steered", 0.03)]:
        statistics.record(Picture(None, frame, SpeckleSettings(method=method), seconds, list), 0)
    assert statistics.filter_seconds() == 0.03


def test_statistics_count_gaps_within_a_run_only():
    statistics, clip, first, second = LiveStatistics(), clip_of(stack(3)), object(), object()
    for moment, (run, tick) in enumerate(
        [(first, 5), (first, 6), (first, 6), (first, 10), (second, 50), (second, 52)]
    ):
        statistics.record(
            Picture(None, frame_of(clip, tick, run), SpeckleSettings(), 0.002, list), moment / 10
        )
    assert statistics.dropped == 4
    assert statistics.frames_per_second(0.5) == pytest.approx(10)
    assert statistics.frames_per_second(5) == 0


@pytest.mark.parametrize("shape", [(31, 45), (31, 45, 3)])
def test_a_picture_holds_the_original_and_the_result(pipeline, shape):
    running, outcome = pipeline
    frame = speckled(shape)
    running.submit(frame_of(clip_of([frame])))
    original, filtered = on_host(outcome().layers)[..., :3].reshape(2, *shape)
    np.testing.assert_array_equal(original, frame)
    assert_same_pixels(filtered, reference(frame))


def test_deep_pixels_are_shown_on_the_clips_range(pipeline):
    running, outcome = pipeline
    frame = speckled((20, 30), np.uint16) // 32
    running.submit(frame_of(clip_of([frame], value_range=(0, 4095))))
    np.testing.assert_allclose(
        on_host(outcome().layers)[1, ..., 0], reference(frame, (0, 4095)) / 4095, atol=1e-7
    )


def test_a_flood_ends_on_the_newest_frame_and_reuses_its_buffers(pipeline):
    running, outcome = pipeline
    clip, buffers, picture = clip_of(stack(7, (200, 300))), [], None
    for tick in range(300):
        running.submit(frame_of(clip, tick))
        while tick % 10 == 9 and (picture is None or picture.frame.tick < tick):
            picture = outcome()
            assert_same_pixels(on_host(picture.layers)[1, ..., 0], reference(picture.frame.pixels))
            buffers.append(picture.layers)
            picture.release()
    assert len({id(layers) for layers in buffers}) <= 4


def test_the_pipeline_reports_a_bad_frame_and_goes_on(pipeline):
    running, outcome = pipeline
    clip = clip_of([speckled((9, 9), np.float32)])
    running.submit(Frame(np.full((9, 9), np.nan, np.float32), clip, 0, None, 0, 0.0))
    assert "NaN" in str(outcome())
    running.submit(frame_of(clip))
    assert isinstance(outcome(), Picture)
