"""PNG, JPEG, BMP, TIFF, .npy and folders of them."""

import struct
import zlib

import numpy as np
import pytest
import tifffile
from PIL import Image

from echolume import InputError, read_clip
from support import dicom
from support.frames import speckled, stack

GREY, COLOUR = speckled((24, 34)), speckled((24, 34, 3))


@pytest.mark.parametrize("kind", ["PNG", "BMP", "TIFF"])
@pytest.mark.parametrize("mode", ["L", "RGB", "RGBA", "P", "1"])
def test_stills_are_recognised_whatever_their_name(tmp_path, kind, mode):
    image = Image.fromarray(COLOUR).convert(mode)
    image.save(tmp_path / "misnamed.dcm", kind)
    with read_clip(tmp_path / "misnamed.dcm") as clip:
        np.testing.assert_array_equal(clip[0], image.convert("L" if mode in "1L" else "RGB"))
    assert (len(clip), clip.times, clip.spacing, clip.aspect) == (1, None, None, 1)


def test_a_16_bit_png(tmp_path):
    frame = speckled((24, 34), np.uint16) // 16
    Image.fromarray(frame).save(tmp_path / "deep.png")
    clip = read_clip(tmp_path / "deep.png")
    np.testing.assert_array_equal(clip[0], frame)
    assert (clip.dtype, clip.value_range) == (np.uint16, (frame.min(), frame.max()))


def test_a_jpeg_is_turned_as_its_camera_says(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(GREY).save(tmp_path / "photo.jpg", quality=100, exif=exif)
    np.testing.assert_allclose(read_clip(tmp_path / "photo.jpg")[0].astype(int), np.rot90(GREY, -1), atol=2)


@pytest.mark.parametrize(
    ("frames", "options"),
    [
        (stack(5), {"compression": "lzw"}),
        (stack(5, dtype=np.uint16), {"byteorder": ">", "bigtiff": True}),
        (stack(5, dtype=np.float64), {"compression": "zlib"}),
        (stack(5, (24, 34, 3), np.uint16), {"photometric": "rgb"}),
        (stack(5), {"imagej": True, "truncate": True}),
    ],
)
def test_tiff_stacks(tmp_path, frames, options):
    pytest.importorskip("imagecodecs")
    tifffile.imwrite(tmp_path / "stack.tif", frames, **options)
    with read_clip(tmp_path / "stack.tif") as clip:
        np.testing.assert_array_equal(list(clip), frames)


def test_tiff_planes_inversion_and_thumbnails(tmp_path):
    with tifffile.TiffWriter(tmp_path / "planar.tif") as tiff:
        tiff.write(
            np.moveaxis(COLOUR, 2, 0), photometric="rgb", planarconfig="separate", resolution=(300, 300)
        )
        tiff.write(COLOUR[::4, ::4], subfiletype=1)
    tifffile.imwrite(tmp_path / "inverted.tif", 255 - GREY, photometric="miniswhite")
    with read_clip(tmp_path / "planar.tif") as planar, read_clip(tmp_path / "inverted.tif") as inverted:
        np.testing.assert_array_equal(list(planar), [COLOUR])
        np.testing.assert_array_equal(inverted[0], GREY)
    assert planar.spacing is None


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize(
    ("array", "count"),
    [(GREY, 1), (COLOUR, 1), (stack(3, dtype=">i2"), 3), (stack(2, (24, 34, 3), np.float32), 2)],
    ids=["grey", "colour", "stack", "colour stack"],
)
def test_npy(tmp_path, array, count, order):
    np.save(tmp_path / "array.npy", np.asarray(array, order=order))
    clip = read_clip(tmp_path / "array.npy")
    np.testing.assert_array_equal(list(clip), array if count > 1 else [array])
    assert clip[-1].flags.c_contiguous and clip[-1].flags.writeable and clip.dtype.isnative
    with pytest.raises(IndexError):
        clip[count]


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (np.zeros(5), "neither a frame"),
        (np.zeros((2, 5, 5, 7)), "7 channels"),
        (np.zeros((0, 5, 5)), "no frames"),
        (np.array([[None]]), "object"),
        (np.array([[np.nan]]), "NaN"),
    ],
)
def test_unusable_arrays(tmp_path, array, cause):
    np.save(tmp_path / "array.npy", array)
    with pytest.raises(InputError, match=cause):
        read_clip(tmp_path / "array.npy")


def test_a_folder_is_read_in_natural_order_without_its_clutter(tmp_path):
    frames = stack(4)
    for name, frame in zip(["f1.png", "F2.BMP", "f10.png"], frames, strict=False):
        Image.fromarray(frame).save(tmp_path / name)
    dicom.save(dicom.dataset(frames[3:]), tmp_path / "f100")
    for clutter in ("notes.txt", "Thumbs.db", "._f1.png"):
        (tmp_path / clutter).write_text("x")
    (tmp_path / "more").mkdir()
    np.testing.assert_array_equal(list(read_clip(tmp_path)), frames)


def test_a_folder_names_the_frame_that_is_wrong(tmp_path):
    with pytest.raises(InputError, match="no pictures"):
        read_clip(tmp_path)
    Image.fromarray(GREY).save(tmp_path / "1.png")
    Image.fromarray(GREY.T).save(tmp_path / "2.png")
    (tmp_path / "3.png").touch()
    clip = read_clip(tmp_path)
    with pytest.raises(InputError, match="frame 2: it is 24 × 34 grey uint8, but the first frame is 34 × 24"):
        clip[1]
    with pytest.raises(InputError, match=r"3\.png: the file is empty"):
        clip[2]


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "BMP", "TIFF"])
@pytest.mark.parametrize("share", [0.05, 0.4, 0.9])
def test_a_cut_picture_is_refused(tmp_path, kind, share):
    path, images = tmp_path / "picture", [Image.fromarray(frame) for frame in stack(5, (60, 80))]
    images[0].save(path, kind, **({"save_all": True, "append_images": images[1:]} if kind == "TIFF" else {}))
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * share)])
    with pytest.raises(InputError, match="cut short"):
        read_clip(path)


def test_a_huge_header_is_refused_before_decoding(tmp_path):
    Image.fromarray(GREY).save(tmp_path / "huge.png")
    data = bytearray((tmp_path / "huge.png").read_bytes())
    data[16:24] = struct.pack(">II", 90_000, 80_000)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    (tmp_path / "huge.png").write_bytes(data)
    with pytest.raises(InputError, match="90000 × 80000 pixels is past the limit"):
        read_clip(tmp_path / "huge.png")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "No such file"),
        (b"", "empty"),
        (b"%PDF-1.7\n", "not DICOM"),
        (b"#EXTM3U\nother.mp4\n", "not DICOM"),
    ],
)
def test_missing_empty_and_foreign_files(tmp_path, content, cause):
    if content is not None:
        (tmp_path / "scan.mp4").write_bytes(content)
    with pytest.raises(InputError, match=rf"scan\.mp4: .*{cause}"):
        read_clip(tmp_path / "scan.mp4")


def test_a_16_bit_colour_png_keeps_its_low_bytes(tmp_path):
    frame = speckled((24, 34, 3), np.uint16) >> 6
    (tmp_path / "deep.png").write_bytes(pytest.importorskip("imagecodecs").png_encode(frame))
    np.testing.assert_array_equal(read_clip(tmp_path / "deep.png")[0], frame)


@pytest.mark.parametrize("timing", [{"finterval": 40, "tunit": "ms"}, {"finterval": 0.04}, {"fps": 25}])
def test_imagej_units(tmp_path, timing):
    metadata = {"axes": "TYX", "unit": "mm", "yunit": "cm", **timing}
    tifffile.imwrite(tmp_path / "a.tif", stack(2), imagej=True, resolution=(10, 50), metadata=metadata)
    with read_clip(tmp_path / "a.tif") as clip:
        assert clip.times == pytest.approx([0, 0.04])
        assert clip.spacing == pytest.approx((0.2, 0.1))


def test_a_hyperstack_is_not_played_as_a_cine(tmp_path):
    tifffile.imwrite(
        tmp_path / "a.tif", stack(6).reshape(2, 3, 24, 34), imagej=True, metadata={"axes": "TCYX"}
    )
    with pytest.raises(InputError, match="hyperstack"):
        read_clip(tmp_path / "a.tif")


def test_a_folder_never_gives_a_frame_another_frames_scale(tmp_path):
    for name, mm in (("1", 0.1), ("2", 0.1), ("3", 0.3)):
        dicom.save(dicom.dataset(GREY[None], PixelSpacing=[mm, mm]), tmp_path / name)
    clip = read_clip(tmp_path)
    assert clip.spacing == (0.1, 0.1) and clip[1].shape == GREY.shape
    with pytest.raises(InputError, match="frame 3: 3: its scale"):
        clip[2]
