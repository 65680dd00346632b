"""MP4 output, checked by FFmpeg."""

import numpy as np
import pytest

from echolume import despeckle_file, read_clip
from support.outputs import frames_of, in_memory

av = pytest.importorskip("av")


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out.mp4"


def flat(levels, shape, dtype=np.uint8):
    """The filter leaves a flat frame as it is."""
    return np.stack([np.full(shape, level, dtype) for level in levels])


@pytest.mark.parametrize("shape", [(1, 1), (33, 47), (48, 64)])
def test_any_size_is_written_in_the_common_flavour(out, shape):
    despeckle_file(in_memory(flat([0, 100, 255], shape), aspect=4 / 3), out, preset="classic")
    with av.open(out) as container:
        codec = container.streams.video[0].codec_context
        assert (codec.name, codec.pix_fmt) == ("h264", "yuv420p")
        assert (codec.height, codec.width) == tuple(side + side % 2 for side in shape)
        assert (codec.colorspace, codec.color_range) == (6, 1)  # BT.601, limited.
    assert out.read_bytes().index(b"moov") < out.read_bytes().index(b"mdat")
    with read_clip(out) as clip:
        assert clip.aspect == pytest.approx(4 / 3) and clip.lossy == "h264"
        assert np.mean(list(clip), axis=(1, 2, 3)) == pytest.approx([0, 100, 255], abs=2)


@pytest.mark.parametrize(
    "times", [[0, 0.076, 0.152, 0.228], [0, 0.01, 0.5, 0.6], [0, 0, 0, 0.3], [0, 900, 1800, 2700]]
)
def test_timing_is_true(out, times):
    assert not despeckle_file(in_memory(flat(range(4), (16, 16)), times=times), out).notices
    with read_clip(out) as clip, av.open(out) as container:
        assert clip.times == pytest.approx(times, abs=1e-4)
        assert container.duration / 1e6 == pytest.approx(times[-1] * 4 / 3, abs=2e-3)


def test_invented_timing_gets_a_notice(out):
    assert "no timing" in despeckle_file(in_memory(flat(range(3), (16, 16))), out).notices[0]


def test_colours_survive_in_a_still(out):
    despeckle_file(in_memory(flat([(200, 40, 90)], (720, 1280, 3))), out, preset="classic")
    assert frames_of(out).mean(axis=(0, 1, 2)) == pytest.approx([200, 40, 90], abs=3)


@pytest.mark.parametrize(
    ("dtype", "black", "white"), [(np.uint16, 0, 4095), (np.int16, -30000, 30000), (np.float32, 0, 1)]
)
def test_deep_grey_is_mapped_by_its_range(out, dtype, black, white):
    frames = flat([black + (white - black) * share for share in (0.2, 0.6)], (16, 16), dtype)
    despeckle_file(in_memory(frames, value_range=(black, white)), out, preset="classic")
    assert frames_of(out).mean(axis=(1, 2, 3)) == pytest.approx([51, 153], abs=2)


def test_a_real_cine_looks_like_its_lossless_copy(sample, out):
    for target in (out, out.with_suffix(".npy")):
        despeckle_file(sample("echo_cine_ybr422_jpeg.dcm"), target, preset="classic")
    error = frames_of(out) - np.load(out.with_suffix(".npy")).astype(float)
    assert 10 * np.log10(255**2 / np.mean(error**2)) > 36
