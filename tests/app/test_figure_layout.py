"""A figure's geometry, and when it may have a scale bar."""

import itertools

import numpy as np
import pytest

from echolume import read_clip
from echolume.app.ultrasound.figures.layout import lay_out
from echolume.app.ultrasound.figures.options import FigureOptions
from echolume.app.ultrasound.figures.scale_bar import figure_scale, place_scale_bar, round_length
from echolume.errors import InputError
from echolume.measure import Calibration, Distance
from support import dicom

WHOLE = (0, 0, 199, 159)
LEFT_HALF = (0, 0, 99, 159)


@pytest.mark.parametrize("size", ["column", "page", "1080p", "720p", "source", "custom"])
def test_the_parts_lie_apart_within_the_figure_and_keep_the_shape(size):
    layouts = ("original", "side-by-side", "stacked")
    frames = [(640, 480, 1), (256, 120, 4 / 3), (128, 1000, 0.1), (37, 29, 1)]
    for name, (columns, rows, aspect), kind in itertools.product(layouts, frames, ("png", "mp4")):
        options = FigureOptions(format=kind, layout=name, size=size, width=777)
        layout = lay_out(options, (5, 9, columns + 4, rows + 8), aspect, header=True, footer=True)
        covered = np.zeros((layout.height, layout.width), np.uint8)
        for rect in (*layout.panes, *layout.captions, layout.header, layout.footer):
            assert min(rect) >= 0 and rect.right <= layout.width and rect.bottom <= layout.height
            covered[rect.top : rect.bottom, rect.left : rect.right] += 1
        assert covered.max() == 1
        pane = layout.panes[0]
        assert pane.height == pytest.approx(pane.width * rows * aspect / columns, abs=0.5)
        if size == "1080p":
            assert covered.shape == (1080, 1920)
        if size == "source":
            assert pane.width >= columns and pane.height >= rows
        if kind == "mp4":
            assert layout.width % 2 == layout.height % 2 == 0


def test_a_figure_that_is_too_high_is_refused():
    with pytest.raises(InputError, match="past the limit of 8192 × 8192"):
        lay_out(FigureOptions(layout="original"), (0, 0, 9, 8000), 1, header=False, footer=False)


def test_lengths_are_round():
    lengths = [round_length(most) for most in (0.031, 0.99, 1, 4.99, 5, 19, 20, 999.9999999999999, 1000)]
    assert lengths == pytest.approx([0.02, 0.5, 1, 2, 5, 10, 20, 500, 1000])


@pytest.fixture
def scale_with(tmp_path):
    def scale(*regions, box=WHOLE, calibration=None):
        data = dicom.dataset(np.zeros((1, 160, 200), np.uint8), SequenceOfUltrasoundRegions=list(regions))
        with read_clip(dicom.save(data, tmp_path / "a.dcm")) as clip:
            return figure_scale(clip, calibration, box)

    return scale


def test_a_stale_scale_gives_no_bar(scale_with):
    scale = scale_with(dicom.region((0, 0, 399, 319)))
    assert scale.spacing is None and "stale" in scale.reason


def test_two_regions_give_a_bar_only_if_those_shown_agree(scale_with):
    left = dicom.region(LEFT_HALF, (0.02, 0.02))
    assert scale_with(left, dicom.region((100, 0, 199, 159), (0.02, 0.02))) == (0.2, "", None)
    for deltas in ((0.01, 0.01), (0.02, 0.01)):
        right = dicom.region((100, 0, 199, 159), deltas)
        assert scale_with(left, right)[:2] == (None, "the picture's regions have different scales")
        assert scale_with(left, right, box=LEFT_HALF).spacing == 0.2
    zoomed = dicom.region((0, 0, 40, 40), (0.01, 0.01))
    assert scale_with(dicom.region(WHOLE, (0.02, 0.02)), zoomed).spacing is None


def test_a_calibration_by_hand_holds_for_the_image_that_it_was_made_on(scale_with):
    regions = (dicom.region(LEFT_HALF, (0.02, 0.02)), dicom.region((100, 0, 199, 159), (0.01, 0.01)))
    scale = scale_with(*regions, calibration=Calibration(Distance((10, 50), (90, 50)), 40))
    assert (scale.spacing, scale.part) == (0.5, LEFT_HALF)


def test_beside_a_trace_the_bar_lies_within_the_image(scale_with):
    trace = dicom.region((0, 80, 199, 159), (0.01, -1), units=(4, 7), layout=3)
    assert scale_with(trace).spacing is None
    scale = scale_with(dicom.region((50, 0, 149, 79), (0.02, 0.02)), trace)
    options = FigureOptions(layout="original", size="custom", width=1000)
    layout = lay_out(options, WHOLE, 1, header=False, footer=False)
    label, bar = place_scale_bar(scale, layout)
    assert (label, bar.width) == ("5 mm", 125)
    assert bar.left >= 250 and bar.right <= 750 and 0 < bar.bottom - layout.panes[0].top <= 400
