"""A volume from a stream, on ports that the tests opened."""

import contextlib

import numpy as np
import pytest
from scipy import ndimage

from echolume import read_clip, sweep
from echolume.freehand import live
from echolume.freehand.live import LiveSweep
from echolume.freehand.request import SweepRequest
from echolume.freehand.settings import SweepSettings
from echolume.live.igtl_stream import IgtlStream
from support.scanner import Scanner, damaged, wait_until
from support.sweeps import clip_of, poses_along, speckle, stream_message

FRAMES = speckle((12, 41, 51), 0)
POSES = poses_along(np.arange(12) + 3.0)


@pytest.fixture(autouse=True)
def no_frame_is_late(monkeypatch):
    monkeypatch.setattr(live, "_MOST_LAG", np.inf)


@contextlib.contextmanager
def building(backend="cpu"):
    with contextlib.closing(Scanner()) as scanner, IgtlStream(scanner.url) as stream:
        scanner.accept()
        with LiveSweep(SweepRequest(stream, SweepSettings()), backend) as built:
            yield scanner, built


def send(scanner, frames, poses):
    for n, (frame, pose) in enumerate(zip(frames, poses, strict=True)):
        scanner.send(stream_message(frame, pose, 100 + n / 20))


def finished(built, count):
    wait_until(lambda: built.placed + built.skipped + built.dropped == count or built.error)
    built.finish()
    built.join()
    return built.result.volume


def test_it_gives_the_files_volume_and_counts_what_it_leaves_out(backend):
    with building(backend) as (scanner, built):
        send(scanner, FRAMES[:1], poses_along([900]))
        send(scanner, FRAMES[:6], POSES[:6])
        assert built.previews.take(wait=True).volume.data.any()
        scanner.send(damaged(stream_message(FRAMES[0], POSES[0], 101)))
        send(scanner, FRAMES[6:], POSES[6:])
        volume = finished(built, 14)
    assert (built.placed, built.skipped, built.dropped, built.error) == (12, 1, 1, None)
    expected = sweep(clip_of(FRAMES, POSES), backend=backend)
    np.testing.assert_allclose(volume.affine, expected.affine, atol=1e-4)
    assert np.abs(volume.data.astype(int) - expected.data).max() <= 1
    assert "Skipped 1 of 13" in volume.notices[0] and "Dropped 1 frame" in volume.notices[1]


def test_frames_that_come_too_fast_are_dropped_and_do_not_pile_up(monkeypatch):
    monkeypatch.setattr(live, "_MOST_WAITING", 3)
    start = LiveSweep._start

    def late(self, frame):
        wait_until(lambda: self._arrived == len(FRAMES))
        return start(self, frame)

    monkeypatch.setattr(LiveSweep, "_start", late)
    with building() as (scanner, built):
        send(scanner, FRAMES, POSES)
        finished(built, 12)
    assert built.placed <= 5


def test_frames_that_have_waited_too_long_are_dropped(monkeypatch):
    monkeypatch.setattr(live, "_MOST_LAG", 0)
    with building() as (scanner, built):
        send(scanner, FRAMES, POSES)
        finished(built, 12)
    assert 0 < built.placed <= 5


@pytest.mark.parametrize(
    ("frames", "poses", "cause"),
    [(FRAMES[:, :30], POSES, "picture size"), (FRAMES, poses_along(np.full(12, 1e6)), "past the limit")],
)
def test_a_sweep_that_cannot_go_on_keeps_what_it_has(frames, poses, cause):
    with building() as (scanner, built):
        send(scanner, FRAMES, POSES)
        send(scanner, frames, poses)
        built.join()
    assert cause in str(built.error)
    assert built.result.volume.shape == (23, 17, 21)


def test_the_streamed_spine_matches_the_file(sample):
    raw = sample("spine_volume.mha").parents[1] / "raw"
    pyigtl = pytest.importorskip("pyigtl")
    with read_clip(raw / "SpinePhantomFreehand.igs.mha", config=raw / "spine_config.xml") as clip:
        expected = sweep(clip)
        with building() as (scanner, built):
            for n, (frame, pose) in enumerate(zip(clip, clip.poses, strict=True)):
                message = pyigtl.ImageMessage(
                    frame[None], pose, timestamp=9 + n, device_name="Image_Reference"
                )
                scanner.send(message.pack())
            volume = finished(built, len(clip))
    # A growing grid starts from the first frame, so the two are a fraction of a voxel apart.
    shift = np.linalg.solve(volume.affine, expected.affine)[2::-1, 3]
    moved = ndimage.affine_transform(volume.data, np.ones(3), shift, expected.shape, order=1, mode="nearest")
    assert np.abs(shift).max() < 1
    assert np.corrcoef(moved.ravel(), expected.data.ravel())[0, 1] > 0.98
