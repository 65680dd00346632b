"""A figure's slices are painted between events, and still show one moment."""

import numpy as np
import pytest

from echolume.app.volume.figures import canvas
from echolume.app.volume.figures.canvas import paint_canvas, paint_canvas_in_steps
from echolume.app.volume.figures.options import ViewOptions
from echolume.formats.segmentation import Segmentation, default_segment
from support.segment_page import LARGE, SPACING, SegmentDriver, two_balls


@pytest.mark.parametrize("moves", [False, True])
def test_the_steps_give_the_slices_as_they_are_at_the_end(ui, noisy_file, moves):
    ui.open(noisy_file)
    options = ViewOptions(size="720p")
    before = paint_canvas(ui.tab.grid, options)
    found = []
    paint_canvas_in_steps(ui.tab.grid, options, found.append)
    assert not found
    if moves:
        ui.slices.set_cursor((1, 2, 3))
    ui.wait_until(lambda: found)
    assert found == [paint_canvas(ui.tab.grid, options)]
    assert (found == [before]) != moves


@pytest.mark.parametrize("size", ["720p", "1080p"])
def test_bands_leave_no_seams(make_window, qtbot, tmp_path, monkeypatch, size):
    ui = SegmentDriver(make_window(tab="volume").window, qtbot)
    ui.press("F7")
    ui.show(tmp_path / "balls.nrrd", two_balls(), spacing=SPACING)
    options = ViewOptions(size=size)
    bare = paint_canvas(ui.tab.grid, options)
    ui.model.replace(Segmentation(LARGE.astype(np.uint8), (default_segment(1),), ui.slices.volume.header))
    whole = paint_canvas(ui.tab.grid, options)
    monkeypatch.setattr(canvas, "_BAND_PIXELS", 100_000)
    assert paint_canvas(ui.tab.grid, options) == whole != bare
