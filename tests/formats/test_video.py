from fractions import Fraction

import numpy as np
import pytest

from echolume import InputError, read_clip
from support.frames import stack

av = pytest.importorskip("av")

FRAMES = stack(40, (48, 64))
FORMS = [
    ("mp4", "libx264", "yuv420p"),
    ("mov", "mjpeg", "yuvj422p"),
    ("mkv", "libx264", "yuv420p"),
    ("avi", "mpeg4", "yuv420p"),
    ("avi", "libx264", "yuv420p"),
    ("avi", "mjpeg", "yuvj420p"),
    ("wmv", "wmv2", "yuv420p"),
    ("mpg", "mpeg2video", "yuv420p"),
    ("ts", "libx264", "yuv420p"),
    ("apng", "apng", "rgb24"),
]


def write_video(path, codec, pixels, frames=FRAMES, stamps=None, aspect=None, **options):
    with av.open(str(path), "w", options=options) as container:
        stream = container.add_stream(codec, rate=25, width=64, height=48, pix_fmt=pixels, gop_size=9)
        if aspect:
            stream.codec_context.sample_aspect_ratio = aspect
        for index, pixels in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(pixels, "gray" if pixels.itemsize == 1 else "gray16le")
            frame.pts = index if stamps is None else stamps[index]
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


@pytest.mark.parametrize(("suffix", "codec", "pixels"), FORMS)
def test_any_frame_is_the_one_that_plain_decoding_gives(tmp_path, monkeypatch, suffix, codec, pixels):
    monkeypatch.setattr("echolume.formats.parsers.video._RECENT_FRAMES", 4)
    path = write_video(tmp_path / f"clip.{suffix}", codec, pixels)
    with av.open(str(path)) as container:
        expected = [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]
    with read_clip(path.rename(tmp_path / "50% clip: ü")) as clip:
        assert len(clip) == 40
        assert clip.times == pytest.approx(np.arange(40) / 25, abs=1e-3)
        for index in [39, 39, 0, *np.random.default_rng(0).integers(40, size=40)]:
            np.testing.assert_array_equal(clip[index], expected[index])


@pytest.mark.parametrize(("dtype", "pixels"), [(np.uint8, "gray"), (np.uint16, "gray16le")])
def test_lossless_grey_video_with_uneven_times(tmp_path, dtype, pixels):
    frames = stack(4, (48, 64), dtype)
    with read_clip(write_video(tmp_path / "a.mkv", "ffv1", pixels, frames, [2, 3, 7, 8])) as clip:
        np.testing.assert_array_equal(list(clip), frames)
    assert clip.times == pytest.approx([0, 0.04, 0.2, 0.24])


def test_wide_pixels(tmp_path):
    with read_clip(write_video(tmp_path / "a.mp4", "libx264", "yuv420p", aspect=Fraction(4, 3))) as clip:
        assert clip.aspect == pytest.approx(3 / 4)


@pytest.mark.parametrize(
    ("suffix", "codec", "options"),
    [
        ("mp4", "libx264", {}),
        ("mp4", "libx264", {"movflags": "faststart"}),
        ("mkv", "libx264", {}),
        ("avi", "mpeg4", {}),
        ("wmv", "wmv2", {}),
    ],
)
def test_a_cut_video_is_refused(tmp_path, suffix, codec, options):
    path = write_video(tmp_path / f"clip.{suffix}", codec, "yuv420p", **options)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(InputError, match="cut short"):
        read_clip(path)


def test_a_live_recording_that_states_no_length(tmp_path):
    with read_clip(write_video(tmp_path / "live.mkv", "libx264", "yuv420p", live="1")) as clip:
        assert len(list(clip)) == 40


def test_metadata_in_another_encoding(tmp_path):
    path = write_video(tmp_path / "clip.avi", "mpeg4", "yuv420p")
    assert b"Lavf" in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(b"Lavf", b"L\xe4vf"))
    with read_clip(path) as clip:
        assert len(clip) == 40
