"""MPEG-2, H.264 and HEVC as a DICOM file's pixel data."""

import io

import numpy as np
import pydicom
import pytest
from pydicom import uid

from echolume import InputError, despeckle_file, read_clip, read_volume
from support import dicom

av = pytest.importorskip("av")

FRAMES = np.zeros((14, 48, 64, 3), np.uint8)
for number, picture in enumerate(FRAMES):
    picture[16:32, 2 * number : 2 * number + 16] = (200, 30, 20)


def encoded(codec="libx264", container="mp4"):
    with av.open(packed := io.BytesIO(), "w", format=container) as file:
        options = {"x265-params": "log-level=none"} if codec == "libx265" else {}
        stream = file.add_stream(codec, 25, options, width=64, height=48, gop_size=5)
        for frame in FRAMES:
            file.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
        file.mux(stream.encode(None))
    return packed.getvalue()


def wrapped(path, stream, syntax=uid.MPEG4HP41, fragments=1, **elements):
    data = dicom.dataset(FRAMES, "YBR_PARTIAL_420", **elements)
    return dicom.save(
        dicom.with_streams(data, syntax, [stream], fragments_per_frame=fragments), path / "a.dcm"
    )


@pytest.mark.parametrize("fragments", [1, 14])
@pytest.mark.parametrize(
    ("syntax", "codec", "container", "lossy"),
    [
        *[(uid.MPEG4HP41, "libx264", container, "h264") for container in ("mp4", "mpegts", "h264")],
        *[(uid.HEVCMP51, "libx265", container, "hevc") for container in ("mp4", "mpegts", "hevc")],
        *[(uid.MPEG2MPML, "mpeg2video", form, "mpeg2video") for form in ("mpegts", "vob", "mpeg2video")],
    ],
)
def test_it_plays_as_the_bare_stream_does(tmp_path, monkeypatch, syntax, codec, container, lossy, fragments):
    monkeypatch.setattr("echolume.formats.parsers.video._RECENT_FRAMES", 2)
    stream = encoded(codec, container)
    with av.open(io.BytesIO(stream)) as bare:
        expected = [frame.to_ndarray(format="rgb24") for frame in bare.decode(video=0)]
    with read_clip(wrapped(tmp_path, stream, syntax, fragments)) as clip:
        assert (len(clip), clip.lossy, clip.notices) == (14, lossy, ())
        assert clip.times == pytest.approx(np.arange(14) / 25)
        for index in np.random.default_rng(0).permutation(14):
            np.testing.assert_array_equal(clip[index], expected[index])


@pytest.mark.parametrize(
    ("elements", "notice"),
    [
        ({"NumberOfFrames": 1}, "holds 14 frames"),
        ({"NumberOfFrames": 20}, "holds 14 frames"),
        ({"Rows": 480, "Columns": 640, "PixelSpacing": [0.1, 0.1]}, "holds 64 × 48"),
    ],
)
def test_the_stream_decides_count_and_size(tmp_path, elements, notice):
    with read_clip(wrapped(tmp_path, encoded(), **elements)) as clip:
        assert np.abs(np.array(list(clip), int) - FRAMES).mean() < 3
    assert notice in clip.notices[0] and clip.spacing is None


@pytest.mark.parametrize("interval", [40, 20])
def test_the_headers_timing_comes_first(tmp_path, interval):
    with read_clip(wrapped(tmp_path, encoded(), FrameTime=interval)) as clip:
        assert clip.times[1] == pytest.approx(interval / 1000)
    assert bool(clip.notices) == (interval != 40)


def test_it_can_be_saved_and_stacked(tmp_path):
    path = wrapped(tmp_path, encoded(), SequenceOfUltrasoundRegions=[dicom.region((0, 0, 63, 47))])
    despeckle_file(path, tmp_path / "out.dcm", preset="classic")
    result = pydicom.dcmread(tmp_path / "out.dcm")
    assert (result.pixel_array.shape, result.PhotometricInterpretation) == (FRAMES.shape, "RGB")
    assert (result.LossyImageCompressionMethod, result.FrameTime) == ("ISO_14496_10", 40)
    assert result.SequenceOfUltrasoundRegions[0].PhysicalDeltaX == 0.02
    assert np.abs(read_volume(path).data - FRAMES @ [0.299, 0.587, 0.114]).mean() < 2


def test_a_cut_stream_is_refused(tmp_path):
    with pytest.raises(InputError, match="cut short"):
        read_clip(wrapped(tmp_path, encoded()[:1000]))
