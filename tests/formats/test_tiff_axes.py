"""The axes, scale and timing that OME, ImageJ and tifffile put in a TIFF's description."""

import numpy as np
import pytest
import tifffile

from echolume import InputError, read_clip, read_volume
from echolume.formats.tab_choice import tabs_for
from support.frames import stack

FRAMES = stack(6)
FLAVOURS = [{"ome": True}, {"imagej": True}, {}]


def written(path, data, axes, flavour=FLAVOURS[0], **metadata):
    photometric = "rgb" if "S" in axes else "minisblack"
    tifffile.imwrite(path, data, photometric=photometric, metadata={"axes": axes} | metadata, **flavour)
    return path


def described(path, runs, sizes='SizeC="1" SizeT="6"', frames=FRAMES):
    description = (
        '<?xml version="1.0"?><OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06" UUID="urn:a">'
        '<Image ID="Image:0"><Pixels ID="Pixels:0" DimensionOrder="XYCZT" Type="uint8" TimeIncrement="0.5" '
        f'SizeX="34" SizeY="24" SizeZ="1" {sizes}>{runs}</Pixels></Image></OME>'
    )
    tifffile.imwrite(path, frames, description=description, metadata=None, photometric="minisblack")
    return path


@pytest.mark.parametrize("flavour", FLAVOURS, ids=str)
@pytest.mark.parametrize("axes", ["TCYX", "TZYX", "ZCYX"])
def test_pages_along_two_axes_are_no_cine(tmp_path, axes, flavour):
    path = written(tmp_path / "a.tif", FRAMES.reshape(3, 2, 24, 34), axes, flavour)
    with pytest.raises(InputError, match="hyperstack of 3 × 2"):
        read_clip(path)
    assert tabs_for(path) == ("volume",)


@pytest.mark.parametrize("flavour", FLAVOURS, ids=str)
def test_the_channels_of_one_picture_are_no_frames(tmp_path, flavour):
    path = written(tmp_path / "a.tif", FRAMES[:2], "CYX", flavour, mode="composite")
    with pytest.raises(InputError, match="2 channels"):
        read_clip(path)
    assert "channels" in read_volume(path).notices[-1]


@pytest.mark.parametrize("flavour", FLAVOURS[:2], ids=str)
def test_a_stack_that_its_writer_calls_channels_plays_with_a_notice(tmp_path, flavour):
    tifffile.imwrite(tmp_path / "a.tif", FRAMES, **flavour)
    with read_clip(tmp_path / "a.tif") as clip:
        np.testing.assert_array_equal(list(clip), FRAMES)
        assert "6 pages channels" in clip.notices[0]


@pytest.mark.parametrize(("frames", "axes"), [(FRAMES, "TYX"), (stack(6, (24, 34, 3)), "TYXS")])
def test_omes_scale_and_interval(tmp_path, frames, axes):
    scale = {"PhysicalSizeX": 200, "PhysicalSizeY": 0.3, "PhysicalSizeYUnit": "mm"}
    path = written(tmp_path / "a.tif", frames, axes, TimeIncrement=40, TimeIncrementUnit="ms", **scale)
    with read_clip(path) as clip:
        np.testing.assert_array_equal(list(clip), frames)
        assert clip.spacing == pytest.approx((0.3, 0.2)) and not clip.notices
        assert clip.times == pytest.approx(np.arange(6) * 0.04)


def test_omes_times_of_planes_come_before_its_interval(tmp_path):
    planes = {"DeltaT": [5, 45, 90, 120, 165, 205], "DeltaTUnit": ["ms"] * 6}
    with read_clip(written(tmp_path / "a.tif", FRAMES, "TYX", TimeIncrement=1, Plane=planes)) as clip:
        assert clip.times == pytest.approx([0, 0.04, 0.085, 0.115, 0.16, 0.2])


def test_slices_have_no_timing_and_sizes_in_pixels_give_only_the_aspect(tmp_path):
    scale = {"PhysicalSizeX": 1, "PhysicalSizeY": 2, "PhysicalSizeXUnit": "pixel"}
    with read_clip(written(tmp_path / "a.tif", FRAMES, "ZYX", TimeIncrement=1, **scale)) as clip:
        assert (len(clip), clip.times, clip.spacing, clip.aspect) == (6, None, None, 2)


def test_omes_pages_may_come_in_any_order(tmp_path):
    order = [2, 0, 1, 5, 4, 3]
    runs = "".join(f'<TiffData IFD="{page}" FirstT="{time}"/>' for time, page in enumerate(order))
    with read_clip(path := described(tmp_path / "a.tif", runs)) as clip:
        np.testing.assert_array_equal(list(clip), FRAMES[order])
        np.testing.assert_array_equal(list(clip), tifffile.imread(path))


def test_a_file_that_holds_one_channel_of_a_set(tmp_path):
    runs = "".join(
        f'<TiffData IFD="{time}" FirstT="{time}" FirstC="{channel}"><UUID FileName="{name}.tif">urn:{name}'
        "</UUID></TiffData>"
        for time in range(6)
        for channel, name in enumerate("ba")
    )
    with read_clip(described(tmp_path / "renamed.tif", runs, 'SizeC="2" SizeT="6"')) as clip:
        np.testing.assert_array_equal(list(clip), FRAMES)
        assert clip.times[-1] == 2.5 and "6 of its image's 12 planes" in clip.notices[0]


def test_missing_pages_are_refused_and_a_damaged_description_gets_a_notice(tmp_path):
    with pytest.raises(InputError, match="cut short: it has 5 of its 6"):
        read_clip(described(tmp_path / "a.tif", '<TiffData PlaneCount="6"/>', frames=FRAMES[:5]))
    with read_clip(described(tmp_path / "b.tif", "<TiffData")) as clip:
        assert len(clip) == 6 and "damaged" in clip.notices[0]


def test_pages_that_the_description_leaves_out_get_a_notice(tmp_path):
    described(tmp_path / "a.tif", "<TiffData/>", 'SizeC="1" SizeT="4"')
    tifffile.imwrite(tmp_path / "b.tif", FRAMES, description="ImageJ=1.5\nimages=4\n", metadata=None)
    for name in ("a.tif", "b.tif"):
        with read_clip(tmp_path / name) as clip:
            assert len(clip) == 4 and "leaves out 2" in clip.notices[0]


def test_several_ome_images_are_joined_only_if_each_is_one_picture(tmp_path):
    for name, images in (("a.tif", [FRAMES[:4], FRAMES[4:]]), ("b.tif", FRAMES[:, None])):
        with tifffile.TiffWriter(tmp_path / name, ome=True) as tiff:
            for image in images:
                tiff.write(image, photometric="minisblack", metadata={"axes": "TYX"})
    with read_clip(tmp_path / "a.tif") as first, read_clip(tmp_path / "b.tif") as joined:
        np.testing.assert_array_equal(list(first), FRAMES[:4])
        np.testing.assert_array_equal(list(joined), FRAMES)
        assert "only the first" in first.notices[0] and not joined.notices


@pytest.mark.parametrize(("interval", "unit"), [(40_000, "\\u00B5s"), (0.04, "second"), (1 / 90_000, "hour")])
def test_an_imagej_hyperstack_with_one_long_axis(tmp_path, interval, unit):
    data = FRAMES.reshape(6, 1, 1, 24, 34)
    path = written(tmp_path / "a.tif", data, "TZCYX", {"imagej": True}, finterval=interval, tunit=unit)
    with read_clip(path) as clip:
        assert clip.times == pytest.approx(np.arange(6) * 0.04)


def test_tifffiles_stack_behind_one_page(tmp_path):
    with read_clip(written(tmp_path / "a.tif", FRAMES, "TYX", {"truncate": True})) as clip:
        np.testing.assert_array_equal(list(clip), FRAMES)
