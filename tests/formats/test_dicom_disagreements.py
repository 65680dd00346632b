"""DICOM files whose header and pixel data disagree."""

import io

import numpy as np
import pydicom
import pytest
from PIL import Image
from pydicom import uid
from pydicom.encaps import generate_frames

from echolume import InputError, despeckle_file, read_clip, read_volume
from support import dicom
from support.frames import stack

imagecodecs = pytest.importorskip("imagecodecs")

GREY = stack(6, (48, 64))
# A speckled grey picture with a black banner and a patch of flow.
SCAN = np.repeat(GREY[..., None], 3, axis=3)
SCAN[:, :8], SCAN[:, 16:32, 16:32] = 0, (200, 30, 20)
# Nothing in this one is grey, so only the stream can tell its colour model.
PAINT = np.zeros_like(SCAN)
PAINT[..., 0], PAINT[..., 1], PAINT[..., 2] = 220, 20 + np.arange(64), 40 + 5 * np.arange(6)[:, None, None]


@pytest.fixture
def reread(tmp_path):
    return lambda data: read_clip(dicom.save(data, tmp_path / "IM0001"))


def ybr(rgb):
    return pydicom.pixels.convert_color_space(rgb, "RGB", "YBR_FULL")


def subsampled(rgb):
    pairs = ybr(rgb).reshape(-1, 6)
    return pairs[:, [0, 3, 1, 2]].tobytes()


def saved(image, kind, **options):
    image.save(packed := io.BytesIO(), kind, **options)
    return packed.getvalue()


def jpeg(frame, **options):
    return saved(Image.fromarray(frame), "JPEG", quality=100, **options)


def unmarked(stream):
    """Without its first segment, which is JFIF's or Adobe's."""
    return stream[:2] + stream[4 + int.from_bytes(stream[4:6], "big") :]


def adobe_ybr(frame):
    return b"\xff\xd8\xff\xee\0\x0eAdobe\0\x64\0\0\0\0\x01" + unmarked(jpeg(frame, subsampling=0))[2:]


def packed(frames, photometric, syntax, encode, **elements):
    streams = [bytes(encode(frame)) for frame in frames]
    return dicom.with_streams(dicom.dataset(frames, photometric, **elements), syntax, streams)


def assert_shows(clip, frames, notice=None, error=0.0):
    assert (len(clip), *clip.shape) == frames.shape
    assert np.abs(np.array(list(clip), int) - frames).mean() <= error
    assert notice in " ".join(clip.notices) if notice else not clip.notices


JPEG_WITH_A_COLOUR_MODEL = {
    "JFIF": ("YBR", lambda frame: jpeg(frame, subsampling=0)),
    "4:2:2": ("YBR", lambda frame: unmarked(jpeg(frame, subsampling=1))),
    "4:2:0": ("YBR", lambda frame: unmarked(jpeg(frame, subsampling=2))),
    "Adobe YCbCr": ("YBR", adobe_ybr),
    "Adobe RGB": ("RGB", lambda frame: jpeg(frame, keep_rgb=True)),
    "named RGB": ("RGB", lambda frame: unmarked(jpeg(frame, keep_rgb=True))),
}


@pytest.mark.parametrize("syntax", [uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit], ids=lambda s: s.name)
@pytest.mark.parametrize("photometric", ["RGB", "YBR_FULL", "YBR_FULL_422", "MONOCHROME2"])
@pytest.mark.parametrize("kind", JPEG_WITH_A_COLOUR_MODEL)
def test_a_jpeg_decides_its_colour_model_and_layout(reread, kind, photometric, syntax):
    model, encode = JPEG_WITH_A_COLOUR_MODEL[kind]
    clip = reread(packed(PAINT, photometric, syntax, encode, PlanarConfiguration=1))
    assert_shows(clip, PAINT, None if photometric.startswith(model) else f"holds {model}", error=1.5)


@pytest.mark.parametrize("photometric", ["RGB", "YBR_FULL", "YBR_RCT"])
def test_jpeg_2000s_colour_transform_is_undone_once(reread, photometric):
    data = packed(
        PAINT,
        photometric,
        uid.JPEG2000Lossless,
        lambda frame: saved(Image.fromarray(frame), "JPEG2000", no_jp2=True, mct=1),
        PlanarConfiguration=1,
    )
    assert_shows(reread(data), PAINT, "holds RGB" if photometric == "YBR_FULL" else None)


def run_length_coded(frame):
    data = dicom.dataset(frame[None], "RGB" if frame.ndim == 3 else "MONOCHROME2")
    data.compress(uid.RLELossless, encoding_plugin="pydicom")
    return next(generate_frames(data.PixelData))


LOSSLESS = {
    uid.RLELossless: run_length_coded,
    uid.JPEGLSLossless: imagecodecs.jpegls_encode,
    uid.JPEGLosslessSV1: lambda frame: imagecodecs.jpeg8_encode(frame, lossless=True),
    uid.JPEG2000Lossless: lambda frame: saved(Image.fromarray(frame), "JPEG2000", no_jp2=True, mct=0),
}
every_lossless_codec = pytest.mark.parametrize("syntax", LOSSLESS, ids=lambda syntax: syntax.keyword)


@every_lossless_codec
@pytest.mark.parametrize("photometric", ["YBR_FULL", "YBR_FULL_422"])
def test_lossless_ybr_is_converted_whatever_layout_is_stated(reread, syntax, photometric):
    data = packed(ybr(PAINT), photometric, syntax, LOSSLESS[syntax], PlanarConfiguration=1)
    assert_shows(reread(data), PAINT, error=1)


@every_lossless_codec
def test_a_stream_decides_between_grey_and_colour(reread, syntax):
    as_grey = packed(PAINT, "MONOCHROME2", syntax, LOSSLESS[syntax], SamplesPerPixel=1)
    assert_shows(reread(as_grey), PAINT, "says grey")
    assert_shows(reread(packed(GREY, "RGB", syntax, LOSSLESS[syntax], SamplesPerPixel=3)), GREY, "holds grey")


@every_lossless_codec
@pytest.mark.parametrize("stated", [None, 1, 4, 9])
def test_the_streams_decide_the_frame_count(reread, tmp_path, syntax, stated):
    clip = reread(packed(GREY, "MONOCHROME2", syntax, LOSSLESS[syntax], NumberOfFrames=stated, FrameTime=40))
    assert_shows(clip, GREY, "holds 6 frames")
    assert clip.times[-1] == pytest.approx(0.2)
    volume = read_volume(tmp_path / "IM0001")
    np.testing.assert_array_equal(volume.data, GREY)
    assert "holds 6 frames" in " ".join(volume.notices)


def test_as_many_fragments_as_stated_frames_are_not_taken_for_frames(reread):
    streams = [bytes(imagecodecs.jpegls_encode(frame)) for frame in GREY[:3]]
    data = dicom.with_streams(dicom.dataset(GREY), uid.JPEGLSLossless, streams, fragments_per_frame=2)
    assert_shows(reread(data), GREY[:3], "holds 3 frames")


@every_lossless_codec
def test_a_frame_whose_start_is_damaged_keeps_its_place(reread, syntax):
    streams = [bytes(LOSSLESS[syntax](frame)) for frame in GREY]
    streams[2] = bytes(8) + streams[2][8:]
    clip = reread(dicom.with_streams(dicom.dataset(GREY), syntax, streams))
    np.testing.assert_array_equal([clip[1], clip[3]], GREY[[1, 3]])
    with pytest.raises(InputError, match="frame 3: it is damaged"):
        clip[2]


@every_lossless_codec
def test_a_stream_decides_its_codec(reread, syntax):
    assert_shows(reread(packed(GREY, "MONOCHROME2", uid.JPEGBaseline8Bit, LOSSLESS[syntax])), GREY)


def test_a_lossy_stream_is_known_as_lossy(reread):
    assert reread(packed(GREY, "MONOCHROME2", uid.JPEGLosslessSV1, jpeg)).lossy == "jpeg"


@pytest.mark.parametrize(
    ("stated", "written"),
    [(uid.JPEGBaseline8Bit, uid.ExplicitVRLittleEndian), (uid.ExplicitVRLittleEndian, uid.RLELossless)],
)
def test_the_data_decides_whether_it_is_compressed(tmp_path, stated, written):
    data = dicom.dataset(GREY)
    if written.is_compressed:
        data.compress(written, encoding_plugin="pydicom")
    path = dicom.save(data, tmp_path / "a.dcm")
    old, new = (syntax.encode() + b"\0" * (len(syntax) % 2) for syntax in (written, stated))
    path.write_bytes(path.read_bytes().replace(bytes([len(old), 0]) + old, bytes([len(new), 0]) + new))
    np.testing.assert_array_equal(list(read_clip(path)), GREY)


def test_a_stream_decides_its_depth(reread):
    deep = GREY.astype(np.uint16) * 200
    data = packed(
        deep, "MONOCHROME2", uid.JPEGLSLossless, imagecodecs.jpegls_encode, BitsAllocated=8, BitsStored=8
    )
    assert_shows(reread(data), deep, "16 in 16")
    clip = reread(packed(GREY, "MONOCHROME2", uid.JPEGBaseline8Bit, jpeg, BitsAllocated=16, BitsStored=12))
    assert_shows(clip, GREY, "8 in 8", error=0.5)
    assert clip.value_range == (0, 255)


@pytest.mark.parametrize(("rows", "columns"), [(64, 48), (45, 60)], ids=["exchanged", "padded"])
def test_a_stream_of_another_size_loses_the_headers_scale(reread, tmp_path, rows, columns):
    regions = [dicom.region((0, 0, 40, 40))]
    stated = {"Rows": rows, "Columns": columns, "SequenceOfUltrasoundRegions": regions}
    clip = reread(packed(GREY, "MONOCHROME2", uid.JPEGBaseline8Bit, jpeg, **stated))
    assert_shows(clip, GREY, "holds 64 × 48", error=0.5)
    saved = despeckle_file(clip, tmp_path / "out.dcm", preset="classic")
    assert clip.spacing is read_clip(tmp_path / "out.dcm").spacing is None
    assert set(clip.notices) <= set(saved.notices)


@every_lossless_codec
@pytest.mark.parametrize("columns", [32, 100])
def test_a_size_that_cannot_be_explained_is_refused(reread, syntax, columns):
    with pytest.raises(InputError, match="damaged"):
        reread(packed(GREY, "MONOCHROME2", syntax, LOSSLESS[syntax], Columns=columns))


@every_lossless_codec
def test_half_a_stream_is_refused(reread, syntax):
    data = packed(
        GREY, "MONOCHROME2", syntax, lambda frame: (whole := LOSSLESS[syntax](frame))[: len(whole) // 2]
    )
    with pytest.raises(InputError):
        reread(data)


def test_pictures_that_share_a_fragment_are_refused(reread):
    with pytest.raises(InputError, match="several compressed pictures"):
        reread(dicom.with_streams(dicom.dataset(GREY), uid.JPEGBaseline8Bit, [b"".join(map(jpeg, GREY))]))


@pytest.mark.parametrize("syntax", uid.UncompressedTransferSyntaxes, ids=lambda syntax: syntax.keyword)
@pytest.mark.parametrize("stated", [None, 2, 5])
def test_plain_data_decides_the_frame_count(reread, syntax, stated):
    assert_shows(reread(dicom.dataset(GREY, syntax=syntax, NumberOfFrames=stated)), GREY, "holds 6 frames")


def test_elements_after_the_pixels_are_not_taken_for_a_frame(reread):
    with pytest.raises(InputError, match="cut short"):
        reread(dicom.dataset(GREY, NumberOfFrames=7, DataSetTrailingPadding=bytes(GREY.size)))


def test_stored_bits_that_are_stated_to_be_the_highest_get_a_notice(reread):
    data = dicom.dataset(GREY.astype(np.uint16), BitsStored=12)
    data.HighBit = 15
    assert_shows(reread(data), GREY, "High Bit")


def test_an_unknown_colour_model_is_refused(reread):
    with pytest.raises(InputError, match="'HSV' is not supported"):
        reread(dicom.dataset(PAINT, "HSV"))


def test_plain_data_of_another_width_gets_a_notice(reread):
    assert "slanted" in reread(dicom.dataset(GREY, Columns=63)).notices[0]


@pytest.mark.parametrize("count", [1, 2, 6])
@pytest.mark.parametrize("photometric", ["YBR_FULL", "RGB"])
def test_plain_422_that_is_called_full(reread, count, photometric):
    data = dicom.dataset(SCAN[:count], photometric)
    data.PixelData = subsampled(SCAN[:count])
    assert_shows(reread(data), SCAN[:count], "holds 4:2:2", error=0.5)


@pytest.mark.parametrize("count", [1, 2, 6])
@pytest.mark.parametrize("stored", [ybr, np.array], ids=["YBR", "RGB"])
def test_plain_full_colour_that_is_called_422(reread, count, stored):
    clip = reread(dicom.dataset(stored(SCAN[:count]), "YBR_FULL_422"))
    assert_shows(clip, SCAN[:count], "holds full colour", error=0.5)


def test_a_wrong_count_is_not_taken_for_wrong_subsampling(reread):
    data = dicom.dataset(SCAN, "YBR_FULL_422", NumberOfFrames=4)
    data.PixelData = subsampled(SCAN)
    assert_shows(reread(data), SCAN, "holds 6 frames", error=0.5)
    for frames in (SCAN, PAINT):
        with pytest.raises(InputError, match="cut short"):
            reread(dicom.dataset(ybr(frames[:4]), "YBR_FULL", NumberOfFrames=6))


@pytest.mark.parametrize("photometric", ["YBR_FULL_422", "YBR_PARTIAL_422"])
def test_422_has_no_planes(reread, photometric):
    data = dicom.dataset(SCAN[:, 32:], photometric, PlanarConfiguration=1)
    data.PixelData = subsampled(SCAN[:, 32:])
    expected = SCAN[:, 32:] if "FULL" in photometric else np.clip((SCAN[:, 32:] - 16.0) * 255 / 219, 0, 255)
    assert_shows(reread(data), expected, error=0.5)


@pytest.mark.parametrize(
    ("frames", "photometric", "samples"),
    [(GREY, "RGB", 1), (GREY, "MONOCHROME2", 3), (PAINT, "RGB", 1), (PAINT, "MONOCHROME2", 3)],
)
def test_a_header_that_contradicts_itself(reread, frames, photometric, samples):
    assert_shows(reread(dicom.dataset(frames, photometric, SamplesPerPixel=samples)), frames, "header says")


@pytest.mark.parametrize("photometric", ["RGB", "YBR_FULL"])
@pytest.mark.parametrize("planar", [0, 1])
def test_the_picture_shows_a_wrong_layout(reread, photometric, planar):
    data = dicom.dataset(SCAN if photometric == "RGB" else ybr(SCAN), photometric, PlanarConfiguration=planar)
    data.PlanarConfiguration = 1 - planar
    assert_shows(reread(data), SCAN, "a plane for each colour", error=0.5)


def test_the_picture_shows_a_wrong_colour_model(reread):
    assert_shows(reread(dicom.dataset(ybr(SCAN), "RGB")), SCAN, "read as YBR", error=0.5)
    assert_shows(reread(dicom.dataset(SCAN, "YBR_FULL")), SCAN, "read as RGB")
    data = packed(SCAN, "RGB", uid.JPEGBaseline8Bit, lambda frame: unmarked(jpeg(frame, subsampling=0)))
    assert_shows(reread(data), SCAN, "read as YBR", error=1)


@pytest.mark.parametrize("planar", [0, 1])
@pytest.mark.parametrize(
    "frames",
    [
        SCAN,
        PAINT,
        PAINT.swapaxes(1, 2),
        0 * SCAN,
        0 * SCAN + np.uint8([255, 0, 0]),
        SCAN // np.uint8([1, 2, 3]),
    ],
    ids=["scan", "ramp across", "ramp down", "black", "red", "tinted"],
)
def test_a_true_header_is_left_alone(reread, frames, planar):
    assert_shows(reread(dicom.dataset(frames, "RGB", PlanarConfiguration=planar)), frames)
    assert_shows(reread(dicom.dataset(ybr(frames), "YBR_FULL", PlanarConfiguration=planar)), frames, error=1)


SEPIA = (np.repeat(GREY[..., None], 3, axis=3) * [1, 0.8, 0.5]).astype(np.uint8)


@pytest.mark.parametrize("modality", ["US", "OT", None])
@pytest.mark.parametrize("planar", [0, 1])
def test_a_wrong_layout_shows_in_a_tinted_cine_that_starts_blank(reread, planar, modality):
    frames = np.concatenate([0 * SEPIA[:1], SEPIA])
    data = dicom.dataset(frames, "RGB", PlanarConfiguration=planar, Modality=modality)
    data.PlanarConfiguration = 1 - planar
    assert_shows(reread(data), frames, "a plane for each colour")


@pytest.mark.parametrize("planar", [0, 1])
@pytest.mark.parametrize(
    "frames",
    [
        np.arange(SCAN.size).reshape(SCAN.shape) % 256,
        np.arange(SCAN.size).reshape(SCAN.shape) % 251,
        np.random.default_rng(0).integers(256, size=(1, 96, 96, 1)) * [0, 1, 0],
        np.random.default_rng(0).integers(256, size=(1, 96, 96, 1)) * [1, 0.8, 0.5],
    ],
    ids=["counting", "counting to a prime", "green noise", "tinted noise"],
)
def test_a_test_pattern_keeps_its_layout(reread, frames, planar):
    frames = frames.astype(np.uint8)
    assert_shows(reread(dicom.dataset(frames, "RGB", PlanarConfiguration=planar)), frames)


def test_a_wrong_colour_model_shows_around_a_large_box_of_flow(reread):
    frames = SCAN.copy()
    frames[:, 2:-2, 4:-4] = PAINT[:, 2:-2, 4:-4]
    assert_shows(reread(dicom.dataset(ybr(frames), "RGB")), frames, "read as YBR", error=1)


def test_a_jfif_marker_on_rgb_components_leaves_a_true_header_alone(reread):
    def unconverted(frame):
        return saved(Image.frombytes("YCbCr", (64, 48), frame.tobytes()), "JPEG", quality=100, subsampling=0)

    def lossless(frame):
        stream = unmarked(bytes(LOSSLESS[uid.JPEGLosslessSV1](frame)))
        stream = stream.replace(b"R\x11\0G\x11\0B", b"\1\x11\0\2\x11\0\3").replace(b"R\0G\0B", b"\1\0\2\0\3")
        return jpeg(frame)[:20] + stream[2:]

    assert_shows(reread(packed(SCAN, "RGB", uid.JPEGBaseline8Bit, unconverted)), SCAN, error=1)
    assert_shows(reread(packed(PAINT, "RGB", uid.JPEGLosslessSV1, lossless)), PAINT)
