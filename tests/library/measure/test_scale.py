"""Which scale a shape gets, and the answers that scanners printed."""

import math

import numpy as np
import pytest

from echolume import InputError, read_clip
from echolume.measure import Calibration, Distance, Ellipse, Polygon, size_of
from support.dicom import dataset, region, save

CM, SECONDS, CM_PER_SECOND = 3, 4, 7
LEFT = region((0, 0, 49, 59), (0.01, 0.01))
SPECTRUM = region((0, 60, 99, 99), (0.004, -0.8), (SECONDS, CM_PER_SECOND), layout=3)
WHOLE = region((0, 0, 99, 99), (0.01, 0.01))
IN_LEFT, IN_RIGHT = Distance((10, 10), (40, 50)), Distance((60, 10), (90, 50))
ACROSS, BELOW = Distance((30, 10), (60, 50)), Distance((10, 65), (58, 79))


@pytest.fixture
def clip_with(tmp_path):
    def make(*regions, **elements):
        data = dataset(
            np.zeros((1, 100, 100), np.uint8), SequenceOfUltrasoundRegions=list(regions), **elements
        )
        with read_clip(save(data, tmp_path / "scan.dcm")) as clip:
            return clip

    return make


@pytest.mark.parametrize(
    ("name", "line", "millimetres", "source"),
    [
        ("ob_palette_rle.dcm", [(459, 290), (498, 301)], pytest.approx(10.63, abs=0.005), "DICOM region 1"),
        ("echo_mono_jpegll.dcm", [(629, 319), (689, 435)], pytest.approx(33, abs=0.5), "DICOM region 1"),
        (
            "thyroid_ybrfull_rle.dcm",
            [(100, 99), (200, 99)],
            pytest.approx(9.537, abs=0.001),
            "DICOM region 2",
        ),
    ],
)
def test_known_answers(sample, name, line, millimetres, source):
    with read_clip(sample(name)) as clip:
        size = size_of(Distance(line), clip)
    assert (size.length, size.unit, size.scale.description) == (millimetres, "mm", source)


@pytest.mark.parametrize(
    ("name", "start", "reason"),
    [
        ("echo_cine_ybr422_jpeg.dcm", (100, 100), "stale"),
        ("bone_L14.igs.mha", (100, 100), "no scale"),
        ("thyroid_ybrfull_rle.dcm", (500, 100), "outside"),
        ("ob_palette_rle.dcm", (300, 530), "time"),
    ],
)
def test_samples_that_must_stay_in_pixels(sample, name, start, reason):
    with read_clip(sample(name)) as clip:
        size = size_of(Distance(start, np.add(start, (40, 30))), clip)
    assert (size.length, size.unit) == (50, "px") and reason in size.scale.description


@pytest.mark.parametrize(
    ("regions", "line", "outcome"),
    [
        ([LEFT, region((50, 0, 99, 59), (0.03, 0.03))], IN_LEFT, 5),
        ([LEFT, region((50, 0, 99, 59), (0.03, 0.03))], IN_RIGHT, 15),
        ([LEFT, region((50, 0, 99, 59), (0.03, 0.03))], ACROSS, "different scale"),
        ([LEFT, region((50, 0, 99, 59), (0.01, 0.01))], ACROSS, "separate regions"),
        ([LEFT], ACROSS, "leaves"),
        ([LEFT], IN_RIGHT, "outside"),
        ([WHOLE, LEFT], ACROSS, 5),
        ([WHOLE, region((0, 0, 49, 59), (0.005, 0.005))], IN_LEFT, "different scale"),
        ([WHOLE, region((0, 0, 49, 59), (0.005, 0.005))], IN_RIGHT, 5),
        ([region((0, 0, 99, 99), (0.02, -0.02), (0, 0), layout=0), LEFT], IN_LEFT, 5),
        ([region((0, 0, 99, 99), (0.04, -0.0125))], IN_LEFT, 13),
        ([region((0, 0, 99, 99), (0, 0))], IN_LEFT, "no scale"),
        ([SPECTRUM, LEFT], IN_LEFT, 5),
        ([SPECTRUM, LEFT], BELOW, "time or velocity"),
        ([SPECTRUM, WHOLE], BELOW, "time or velocity"),
        ([SPECTRUM], IN_LEFT, "no scale"),
        ([region((0, 0, 99, 99), (0.01, 0.01), (SECONDS, CM), layout=2)], IN_LEFT, "time or velocity"),
        ([WHOLE, region((0, 60, 99, 99), (0.01, 0), (SECONDS, 0), layout=4)], BELOW, 5),
        ([LEFT, region((50, 0, 199, 59), (0.01, 0.01))], IN_LEFT, "stale"),
    ],
)
def test_the_region_decides(clip_with, regions, line, outcome):
    size = size_of(line, clip_with(*regions))
    if isinstance(outcome, str):
        assert (size.length, size.unit, size.scale.source) == (50, "px", "none")
        assert outcome in size.scale.description
    else:
        assert (size.length, size.unit, size.scale.source) == (pytest.approx(outcome), "mm", "region")


def test_all_of_an_outline_must_lie_in_the_region(clip_with):
    clip = clip_with(LEFT)
    assert size_of(Ellipse.around((39, 30), (10, 10), 45), clip).area == pytest.approx(math.pi)
    assert size_of(Ellipse.around((41, 30), (10, 10), 45), clip).unit == "px"
    assert size_of(Polygon([(-0.5, -0.5), (49.5, -0.5), (49.5, 59.5)]), clip).area == pytest.approx(15)


def test_pixel_spacing_serves_where_there_are_no_regions(clip_with):
    size = size_of(IN_LEFT, clip_with(PixelSpacing=[0.125, 0.4]))
    assert (size.length, size.scale.source) == (pytest.approx(13), "file")


def test_calibration_by_hand_honours_the_aspect(clip_with):
    clip = clip_with(PixelAspectRatio=[4, 3])
    known = Calibration(Distance((0, 0), (30, 30)), 10)  # 30 by 40 pixel widths.
    size = size_of(Polygon([(0, 0), (10, 0), (10, 30), (0, 30)]), clip, known)
    assert (size.area, size.perimeter) == pytest.approx((2 * 8, 20))
    assert size.scale.source == "hand"


def test_calibration_by_hand_overrides_the_file_but_not_on_a_spectrum(clip_with):
    clip, known = clip_with(LEFT, SPECTRUM), Calibration(IN_LEFT, 100)
    assert size_of(IN_LEFT, clip, known).length == pytest.approx(100)
    assert size_of(BELOW, clip, known).unit == "px"


@pytest.mark.parametrize(
    ("line", "length", "cause"),
    [
        (IN_LEFT, 0, "above 0"),
        (IN_LEFT, math.inf, "above 0"),
        (Distance((5, 5), (5, 5)), 10, "one pixel"),
        (BELOW, 10, "time or velocity"),
    ],
)
def test_a_bad_calibration_is_explained(clip_with, line, length, cause):
    with pytest.raises(InputError, match=cause):
        size_of(IN_LEFT, clip_with(LEFT, SPECTRUM), Calibration(line, length))
