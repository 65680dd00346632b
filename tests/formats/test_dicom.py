import io

import numpy as np
import pydicom
import pytest
from PIL import Image
from pydicom import uid
from pydicom.data import get_testdata_file

from echolume import InputError, read_clip
from support import dicom
from support.frames import stack

GREY, DEEP, COLOUR = stack(3), stack(3, dtype=np.uint16) >> 4, stack(3, (24, 34, 3))


@pytest.fixture
def reread(tmp_path):
    return lambda data: read_clip(dicom.save(data, tmp_path / "IM0001"))


def ybr(rgb):
    return np.stack([Image.fromarray(frame).convert("YCbCr") for frame in rgb])


def compressed_by_gdcm(data, syntax, folder):
    """GDCM shares no code with the decoders under test."""
    gdcm = pytest.importorskip("gdcm")
    pytest.importorskip("imagecodecs")
    reader, change, writer = gdcm.ImageReader(), gdcm.ImageChangeTransferSyntax(), gdcm.ImageWriter()
    reader.SetFileName(str(dicom.save(data, folder / "plain.dcm")))
    assert reader.Read()
    change.SetTransferSyntax(gdcm.TransferSyntax(gdcm.TransferSyntax.GetTSType(str(syntax))))
    change.SetInput(reader.GetImage())
    assert change.Change()
    writer.SetFileName(str(folder / "packed.dcm"))
    writer.SetFile(reader.GetFile())
    writer.SetImage(change.GetOutput())
    assert writer.Write()
    assert pydicom.dcmread(folder / "packed.dcm").file_meta.TransferSyntaxUID == syntax
    return folder / "packed.dcm"


@pytest.mark.parametrize(
    ("frames", "photometric", "elements"),
    [
        (GREY, "MONOCHROME2", {}),
        (DEEP, "MONOCHROME2", {"BitsStored": 12}),
        (DEEP.astype(np.int16) - 2000, "MONOCHROME2", {}),
        (COLOUR, "RGB", {}),
        (COLOUR, "RGB", {"PlanarConfiguration": 1}),
    ],
    ids=["8 bit", "12 bit", "signed", "RGB", "planar"],
)
@pytest.mark.parametrize("syntax", [*uid.UncompressedTransferSyntaxes, uid.RLELossless], ids=lambda s: s.name)
def test_plain_and_rle_pixels(reread, frames, photometric, elements, syntax):
    if syntax == uid.RLELossless:
        data = dicom.dataset(frames, photometric, BitsStored=elements.get("BitsStored", 8 * frames.itemsize))
        data.compress(syntax, encoding_plugin="pydicom")
    else:
        data = dicom.dataset(frames, photometric, syntax, **elements)
    clip = reread(data)
    np.testing.assert_array_equal([clip[2], clip[0], clip[1]], frames[[2, 0, 1]])
    assert clip.dtype == frames.dtype


@pytest.mark.parametrize(
    "syntax", [uid.JPEGLosslessSV1, uid.JPEGLSLossless, uid.JPEG2000Lossless], ids=lambda s: s.name
)
@pytest.mark.parametrize(
    ("frames", "photometric", "bits"),
    [(GREY, "MONOCHROME2", 8), (DEEP, "MONOCHROME2", 12), (DEEP * 16, "MONOCHROME2", 16), (COLOUR, "RGB", 8)],
    ids=["8 bit", "12 bit", "16 bit", "RGB"],
)
def test_lossless_jpeg_families(tmp_path, frames, photometric, bits, syntax):
    frames = np.kron(frames, np.ones((1, 3, 3, 1)[: frames.ndim], frames.dtype))  # GDCM needs them to shrink.
    clip = read_clip(
        compressed_by_gdcm(dicom.dataset(frames, photometric, BitsStored=bits), syntax, tmp_path)
    )
    np.testing.assert_array_equal(list(clip), frames)
    assert clip.value_range == (0, 2**bits - 1)


@pytest.mark.parametrize(
    "syntax", [uid.JPEGLosslessSV1, uid.JPEGLSLossless, uid.JPEG2000Lossless], ids=lambda s: s.name
)
def test_damaged_streams_never_crash(tmp_path, reread, syntax):
    frames = np.kron(GREY[:1], np.ones((1, 3, 3), np.uint8))
    data = pydicom.dcmread(compressed_by_gdcm(dicom.dataset(frames), syntax, tmp_path))
    whole, random, refused = next(pydicom.encaps.generate_frames(data.PixelData)), np.random.default_rng(0), 0
    for _ in range(60):
        stream = np.frombuffer(whole, np.uint8).copy()
        stream[random.integers(60, size=2)] = random.integers(256, size=2)
        try:
            assert reread(dicom.with_streams(data, syntax, [stream.tobytes()]))[0].shape == frames[0].shape
        except InputError:
            refused += 1
    assert refused > 10


@pytest.mark.parametrize(
    "name", ["SC_rgb_jls_lossy_line.dcm", "SC_rgb_jls_lossy_sample.dcm", "SC_rgb_gdcm_KY.dcm"]
)
def test_lossy_colour_agrees_with_gdcm(name):
    pytest.importorskip("gdcm")
    pytest.importorskip("imagecodecs")
    path = get_testdata_file(name, download=False)
    np.testing.assert_array_equal(
        read_clip(path)[0], pydicom.pixels.pixel_array(path, decoding_plugin="gdcm")
    )


@pytest.mark.parametrize(("fragments", "has_bot"), [(1, False), (3, False), (3, True)])
def test_baseline_jpeg_however_it_is_fragmented(reread, fragments, has_bot):
    streams = [io.BytesIO() for _ in COLOUR]
    for frame, stream in zip(COLOUR, streams, strict=True):
        Image.fromarray(frame).save(stream, "JPEG", subsampling=1)
    data = dicom.with_streams(
        dicom.dataset(COLOUR, "YBR_FULL_422"),
        uid.JPEGBaseline8Bit,
        (stream.getvalue() for stream in streams),
        fragments_per_frame=fragments,
        has_bot=has_bot,
    )
    np.testing.assert_allclose(
        np.array(list(reread(data)), int), [np.array(Image.open(s)) for s in streams], atol=1
    )


@pytest.mark.parametrize(("frames", "bits"), [(GREY, 8), (DEEP, 12)])
def test_monochrome1_is_turned_the_usual_way_up(reread, frames, bits):
    clip = reread(dicom.dataset(frames, "MONOCHROME1", BitsStored=bits))
    np.testing.assert_array_equal(list(clip), 2**bits - 1 - frames)
    assert clip.dtype == frames.dtype


def test_ybr_becomes_rgb_once(reread):
    stored = ybr(COLOUR)
    expected = pydicom.pixels.convert_color_space(stored, "YBR_FULL", "RGB")
    np.testing.assert_allclose(
        np.array(list(reread(dicom.dataset(stored, "YBR_FULL"))), int), expected, atol=1
    )
    deep = np.array(list(reread(dicom.dataset(stored.astype(np.uint16) * 256, "YBR_FULL"))))
    np.testing.assert_allclose(deep / 256, expected, atol=1.01)


def test_uncompressed_ybr_422_cine(reread):
    stored = ybr(COLOUR[:, :, ::2])
    data = dicom.dataset(COLOUR, "YBR_FULL_422")
    data.PixelData = stored[..., [0, 0, 1, 2]].tobytes()
    expected = pydicom.pixels.convert_color_space(stored, "YBR_FULL", "RGB").repeat(2, axis=2)
    np.testing.assert_allclose(np.array(list(reread(data)), int), expected, atol=1)


def with_palette(data, descriptor, tables, prefix=""):
    for colour, table in zip(("Red", "Green", "Blue"), tables, strict=True):
        data.add_new(f"{colour}PaletteColorLookupTableDescriptor", "US", descriptor)
        data.add_new(f"{prefix}{colour}PaletteColorLookupTableData", "OW", table.tobytes())
    return data


@pytest.mark.parametrize(
    ("frames", "entry", "scale", "syntax"),
    [
        (GREY, "u1", 1, uid.ExplicitVRLittleEndian),
        (GREY, "<u2", 257, uid.ImplicitVRLittleEndian),
        (GREY, "<u2", 1, uid.ExplicitVRLittleEndian),
        (GREY, ">u2", 256, uid.ExplicitVRBigEndian),
        (DEEP * 16, "<u2", 256, uid.ExplicitVRLittleEndian),
        (DEEP * 16, "u1", 1, uid.ExplicitVRLittleEndian),
    ],
    ids=[
        "8-bit entries",
        "16-bit entries",
        "low byte only",
        "big endian",
        "16-bit indices",
        "deep and narrow",
    ],
)
def test_palettes(reread, frames, entry, scale, syntax):
    size = 2 ** (8 * frames.itemsize)
    colours = np.random.default_rng(0).integers(256, size=(3, size))
    descriptor = [size % 2**16, 0, 8 * np.dtype(entry).itemsize]
    data = with_palette(
        dicom.dataset(frames, "PALETTE COLOR", syntax), descriptor, (colours * scale).astype(entry)
    )
    np.testing.assert_array_equal(list(reread(data)), colours.T[frames])


def test_a_segmented_palette(reread):
    # Each is one discrete entry, and then a straight line of 255 more.
    tables = np.array(
        [[0, 1, start, 1, 255, end] for start, end in ((0, 65280), (65280, 0), (512, 512))], "<u2"
    )
    data = with_palette(dicom.dataset(GREY, "PALETTE COLOR"), [256, 0, 16], tables, "Segmented")
    np.testing.assert_array_equal(list(reread(data)), np.stack([GREY, 255 - GREY, 0 * GREY + 2], axis=-1))


@pytest.mark.parametrize(
    ("elements", "times"),
    [
        ({"FrameTime": 40, "CineRate": 10}, [0, 0.04, 0.08]),
        ({"FrameTimeVector": [0, 30, 50], "FrameTime": 40}, [0, 0.03, 0.08]),
        (
            {"FrameTimeVector": [0, 30, 50], "FrameTime": 40, "FrameIncrementPointer": 0x00181063},
            [0, 0.04, 0.08],
        ),
        ({"FrameTimeVector": [30, 30, 50]}, [0, 0.03, 0.08]),
        ({"FrameTimeVector": [30, 50]}, [0, 0.03, 0.08]),
        ({"FrameTimeVector": [0, 0, 0], "FrameTime": 0, "CineRate": 20}, [0, 0.05, 0.1]),
        ({"RecommendedDisplayFrameRate": 10, "FrameTime": None}, [0, 0.1, 0.2]),
        ({}, None),
    ],
)
def test_timing(reread, elements, times):
    assert reread(dicom.dataset(GREY, **elements)).times == (times and pytest.approx(times))


def test_a_decimal_comma_in_the_frame_time(tmp_path):
    path = dicom.save(dicom.dataset(GREY, FrameTime="33.5"), tmp_path / "cine.dcm")
    path.write_bytes(path.read_bytes().replace(b"33.5", b"33,5"))
    assert read_clip(path).times == pytest.approx([0, 0.0335, 0.067])


WHOLE = (0, 0, 33, 23)


@pytest.mark.parametrize(
    ("regions", "elements", "spacing", "aspect"),
    [
        ([dicom.region(WHOLE)], {}, (0.1, 0.2), 0.5),
        ([dicom.region(WHOLE, (0.5, -3), (4, 7), 3), dicom.region(WHOLE)], {}, (0.1, 0.2), 0.5),
        ([dicom.region((0, 0, 70, 50))], {"PixelSpacing": [0.1, 0.2]}, None, 1),
        ([dicom.region(WHOLE), dicom.region(WHOLE, (0.04, 0.02))], {}, None, 0.5),
        ([dicom.region(WHOLE, (0, 0))], {}, None, 1),
        ([], {"PixelSpacing": [0.3, 0.2]}, (0.3, 0.2), 1.5),
        ([], {"PixelSpacing": [1, 1], "PixelAspectRatio": [4, 3]}, None, 4 / 3),
        ([], {"PixelAspectRatio": [0, 0]}, None, 1),
    ],
    ids=["region", "with Doppler", "stale", "two scales", "zero", "spacing", "placeholder", "zero aspect"],
)
def test_calibration(reread, regions, elements, spacing, aspect):
    clip = reread(dicom.dataset(GREY, SequenceOfUltrasoundRegions=regions, **elements))
    assert clip.spacing == (spacing and pytest.approx(spacing))
    assert clip.aspect == pytest.approx(aspect)
    assert len(clip.regions) == len(regions)


def test_a_file_without_a_preamble(tmp_path):
    data = dicom.dataset(GREY)
    del data.file_meta
    pydicom.dcmwrite(tmp_path / "old", data, implicit_vr=True)
    np.testing.assert_array_equal(list(read_clip(tmp_path / "old")), GREY)


@pytest.mark.parametrize(
    ("elements", "cause"),
    [
        ({"Rows": 60000}, "past the limit"),
        ({"NumberOfFrames": 2**31 - 1}, "past the limit"),
        ({"NumberOfFrames": 4}, "cut short"),
        ({"Rows": None}, "holds no image"),
    ],
)
def test_a_header_that_cannot_be_right(reread, elements, cause):
    with pytest.raises(InputError, match=cause):
        reread(dicom.dataset(GREY, **elements))


def test_an_unsupported_syntax_is_named(reread):
    with pytest.raises(InputError, match=r"MPEG-4.* not supported"):
        reread(dicom.with_streams(dicom.dataset(GREY), uid.MPEG4HP41, [b"1234"]))


def test_float_pixels_are_not_taken_for_integers(reread):
    data = dicom.dataset(GREY.astype(np.float32))
    data.FloatPixelData = data.PixelData
    del data.PixelData
    with pytest.raises(InputError, match="floating-point"):
        reread(data)
