"""Videos that were cut, joined, turned or mirrored."""

import struct
from fractions import Fraction

import numpy as np
import pytest

from echolume import InputError, read_clip

av = pytest.importorskip("av")

COUNT, GROUP = 36, 12
X264 = f"keyint={GROUP}:min-keyint={GROUP}:scenecut=0:b-adapt=0"
ENCODERS = {
    "h264": ("libx264", {"x264-params": f"{X264}:bframes=2"}),
    "plain h264": ("libx264", {"x264-params": f"{X264}:bframes=0"}),
    "open h264": ("libx264", {"x264-params": f"{X264}:bframes=2:open-gop=1"}),
    "open hevc": ("libx265", {"x265-params": f"{X264}:bframes=2:repeat-headers=1:log-level=none"}),
    "open mpeg2": ("mpeg2video", {"g": str(GROUP), "bf": "2", "qmax": "2", "sc_threshold": "1000000000"}),
    "open mpeg4": ("mpeg4", {"g": str(GROUP), "bf": "2", "qmax": "2", "sc_threshold": "1000000000"}),
}


@pytest.fixture(autouse=True)
def few_recent_frames(monkeypatch):
    monkeypatch.setattr("echolume.formats.parsers.video._RECENT_FRAMES", 2)


def write(path, encoder, choose=lambda packets: packets):
    """Each frame has a bright bar at a column that is twice its number."""
    codec, options = ENCODERS[encoder]
    with av.open(str(path), "w") as file:
        stream = file.add_stream(codec, 25, options, width=96, height=64)
        packets = []
        for number in range(COUNT):
            pixels = np.full((64, 96), 40, np.uint8)
            pixels[:, 2 * number : 2 * number + 8] = 220
            frame = av.VideoFrame.from_ndarray(pixels, "gray")
            frame.pts = number
            packets += stream.encode(frame)
        file.mux(choose(packets + stream.encode(None)))
    return path


def numbers_in(clip):
    """Those of the frames as they are played, once seeking has been seen to give the same pixels."""
    played = list(clip)
    for index in np.random.default_rng(0).permutation(len(clip)):
        np.testing.assert_array_equal(clip[index], played[index])
    return [round(np.argmax(frame[32, :, 0] > 130) / 2) for frame in played]


def second_keyframe(packets):
    return [number for number, packet in enumerate(packets) if packet.is_keyframe][1]


@pytest.mark.parametrize("at_keyframe", [False, True])
@pytest.mark.parametrize(
    ("suffix", "encoder"),
    [
        *[(suffix, "open h264") for suffix in ("ts", "mp4", "mkv", "avi", "flv")],
        *[(suffix, "open mpeg2") for suffix in ("ts", "mpg")],
        ("mp4", "plain h264"),
        ("mkv", "open hevc"),
        ("avi", "open mpeg4"),
    ],
)
def test_a_cut_video_starts_at_its_first_keyframe(tmp_path, suffix, encoder, at_keyframe):
    path = write(
        tmp_path / f"cut.{suffix}",
        encoder,
        lambda whole: whole[second_keyframe(whole) if at_keyframe else 5 :],
    )
    with read_clip(path) as clip:
        assert numbers_in(clip) == list(range(GROUP, COUNT))
        assert clip.times == pytest.approx(np.arange(COUNT - GROUP) / 25, abs=1e-3)
    assert bool(clip.notices) == (suffix != "mp4" or not at_keyframe)  # MP4's edit list starts there.


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "ts"])
@pytest.mark.parametrize("encoder", ["open h264", "open hevc"])
def test_a_whole_video_with_open_groups_loses_nothing(tmp_path, suffix, encoder):
    with read_clip(write(tmp_path / f"whole.{suffix}", encoder)) as clip:
        assert numbers_in(clip) == list(range(COUNT))
    assert not clip.notices


def test_an_edit_list_hides_frames_without_a_notice(tmp_path):
    def earlier(packets):
        for packet in packets:
            packet.pts -= 15
            packet.dts -= 15
        return packets

    with read_clip(write(tmp_path / "edited.mp4", "open h264", earlier)) as clip:
        assert numbers_in(clip) == list(range(15, COUNT))
    assert not clip.notices


def test_frames_that_are_stamped_in_the_order_of_decoding(tmp_path):
    def restamped(packets):
        for number, packet in enumerate(packets):
            packet.pts = packet.dts = number
        return packets

    with read_clip(write(tmp_path / "remuxed.mp4", "open h264", restamped)) as clip:
        assert numbers_in(clip) == list(range(COUNT))


def test_transport_streams_that_were_joined(tmp_path):
    path = write(tmp_path / "joined.ts", "h264")
    path.write_bytes(2 * path.read_bytes())
    with read_clip(path) as clip:
        assert numbers_in(clip) == 2 * list(range(COUNT))
    assert clip.times == pytest.approx(np.arange(2 * COUNT) / 25)


def test_a_stream_that_ends_within_a_frames_header(tmp_path):
    def ending_early(packets):
        last = av.Packet(bytes(packets[-1])[:5])
        last.stream, last.time_base = packets[-1].stream, packets[-1].time_base
        last.pts, last.dts = packets[-1].pts, packets[-1].dts
        return [*packets[:-1], last]

    with read_clip(write(tmp_path / "stopped.ts", "plain h264", ending_early)) as clip:
        assert numbers_in(clip) == list(range(COUNT - 1))


def test_a_video_with_nothing_to_start_from_is_refused(tmp_path):
    with pytest.raises(InputError, match="cut short or damaged"):
        read_clip(write(tmp_path / "middle.mp4", "plain h264", lambda packets: packets[2:9]))


def with_matrix(path, pixels, a, b, c, d):
    """ISO 14496-12 shows the point (x, y) at (a x + c y, b x + d y)."""
    with av.open(str(path), "w") as file:
        stream = file.add_stream("png", 25, width=pixels.shape[1], height=len(pixels), pix_fmt="gray")
        stream.codec_context.sample_aspect_ratio = Fraction(2)
        file.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "gray")) + stream.encode(None))
    data = bytearray(path.read_bytes())
    fixed = (round(value * 2**16) for value in (a, b, 0, c, d))
    struct.pack_into(">5i", data, data.index(b"tkhd") + 44, *fixed)
    path.write_bytes(data)
    return path


@pytest.mark.parametrize("shape", [(6, 8), (8, 8)])
@pytest.mark.parametrize("signs", [(1, 1), (1, -1), (-1, 1), (-1, -1)])
@pytest.mark.parametrize("transposed", [False, True])
def test_all_eight_orientations(tmp_path, shape, signs, transposed):
    a, b, c, d = (0, *signs, 0) if transposed else (signs[0], 0, 0, signs[1])
    stored = np.arange(np.prod(shape), dtype=np.uint8).reshape(shape)
    y, x = np.indices(shape)
    across, down = a * x + c * y, b * x + d * y
    with read_clip(with_matrix(tmp_path / "turned.mov", stored, a, b, c, d)) as clip:
        assert clip.shape == (np.ptp(down) + 1, np.ptp(across) + 1)
        np.testing.assert_array_equal(clip[0][down - down.min(), across - across.min()], stored)
    assert clip.aspect == (2 if transposed else 0.5)
    assert not clip.notices


def test_an_odd_angle_gets_a_notice(tmp_path):
    with read_clip(with_matrix(tmp_path / "a.mov", np.eye(8, dtype=np.uint8), 0.8, 0.6, -0.6, 0.8)) as clip:
        assert "odd angle" in clip.notices[0]
