"""Capture, with FFmpeg's synthetic device in place of hardware."""

import numpy as np
import pytest

from echolume import InputError
from echolume.live.capture import CaptureStream, capture_devices
from support.scanner import PATIENCE, wait_until

av = pytest.importorskip("av")

RAMP = "nullsrc=size=34x20:rate=25:duration=0.2,format={},geq=lum='X+2*Y+10*N'"


def collect(stream, count):
    frames = []
    stream.listen(frames.append)
    with stream:
        wait_until(lambda: len(frames) >= count)
    return frames[:count]


@pytest.mark.parametrize(("layout", "kind"), [("gray", np.uint8), ("gray16le", np.uint16)])
def test_frames_are_exact_and_timed_and_a_device_that_ends_is_opened_again(layout, kind):
    frames = collect(CaptureStream(RAMP.format(layout), driver="lavfi"), 7)
    rows, columns = np.indices((20, 34))
    for index, frame in enumerate(frames):
        expected = (columns + 2 * rows + 10 * (index % 5)).astype(kind)
        np.testing.assert_array_equal(frame.pixels, expected, strict=True)
    np.testing.assert_allclose(np.diff([frame.time for frame in frames[:5]]), 0.04, atol=1e-5)
    assert frames[4].run is frames[0].run is not frames[5].run
    assert frames[0].spacing is None


def test_a_cards_yuv_becomes_rgb():
    (frame,) = collect(CaptureStream("color=0xC04020:size=32x20:d=0.1,format=yuyv422", driver="lavfi"), 1)
    np.testing.assert_allclose(frame.pixels, np.broadcast_to([0xC0, 0x40, 0x20], (20, 32, 3)), atol=3)


def test_a_missing_device_is_explained_and_taken_when_it_appears(tmp_path):
    with CaptureStream(str(tmp_path / "card"), driver="yuv4mpegpipe") as stream:
        wait_until(lambda: stream.problem)
        assert (stream.problem, stream.connected) == ("No such file or directory", False)
        (tmp_path / "new").write_bytes(b"YUV4MPEG2 W2 H2 F25:1 Cmono\nFRAME\n\1\2\3\4")
        (tmp_path / "new").rename(tmp_path / "card")
        assert stream.receive(PATIENCE).pixels.tolist() == [[1, 2], [3, 4]]


@pytest.mark.parametrize(
    ("driver", "choices", "device", "options"),
    [
        (
            "v4l2",
            {"size": (720, 576), "rate": 29.97},
            "card",
            {"video_size": "720x576", "framerate": "29.97"},
        ),
        ("dshow", {}, "video=card", {}),
        ("avfoundation", {}, "card", {"framerate": "30"}),
    ],
)
def test_what_each_driver_is_asked(monkeypatch, driver, choices, device, options):
    asked, real_open = [], av.open

    def fake_open(name, **details):
        asked.append((name, details))
        return real_open(RAMP.format("gray"), format="lavfi")

    monkeypatch.setattr(av, "open", fake_open)
    collect(CaptureStream("card", driver=driver, **choices), 1)
    assert asked[0] == (device, {"format": driver, "options": options})


def test_a_driver_with_no_frame_ready_or_a_bad_one_is_not_reopened(monkeypatch):
    real = av.open(RAMP.format("gray"), format="lavfi")

    class BadPacket:
        def decode(self):
            raise av.InvalidDataError(1, "Invalid data")

    class Device:
        streams, flags, packets = real.streams, 0, iter([BadPacket(), *real.demux()])

        def __enter__(self):
            return self

        def __exit__(self, *_):
            pass

        def demux(self, **_):
            yield next(self.packets, BadPacket())
            raise av.BlockingIOError(11, "Resource temporarily unavailable")

    monkeypatch.setattr(av, "open", lambda *_, **__: Device())
    frames = collect(CaptureStream("card"), 5)
    assert [(frame.tick, frame.pixels[0, 0]) for frame in frames] == [(n + 1, 10 * n) for n in range(5)]
    assert frames[0].run is frames[4].run


def test_only_video_devices_are_listed(monkeypatch):
    found = [av.DeviceInfo("0", "Grabber", True, ["video"]), av.DeviceInfo("1", "Voice", False, ["audio"])]
    monkeypatch.setattr(av, "enumerate_input_devices", lambda driver: found)
    assert capture_devices() == [("0", "Grabber")]


@pytest.mark.parametrize("bad", [{"device": ""}, {"size": (0, 4)}, {"size": (9000, 4)}, {"rate": -1}])
def test_bad_choices(bad):
    with pytest.raises(InputError):
        CaptureStream(**{"device": "card"} | bad)
