"""The statistics take long, and must not make an edit copy the labels on the GUI thread."""

import numpy as np

from echolume.formats.segmentation import Segmentation, default_segment
from echolume.segmentation import statistics
from support.segment_page import LARGE, SPACING, SegmentDriver, two_balls


def test_the_labels_are_not_held_while_the_surface_is_measured(
    make_window, qtbot, tmp_path, gate, monkeypatch
):
    ui = SegmentDriver(make_window(tab="volume").window, qtbot)
    ui.press("F7")
    ui.show(tmp_path / "balls.nrrd", two_balls(), spacing=SPACING)
    ui.press("Shift+B")  # It shows the page.
    monkeypatch.setattr(statistics, "mask_surface", gate.before(statistics.mask_surface))
    ui.model.replace(Segmentation(LARGE.astype(np.uint8), (default_segment(1),), ui.slices.volume.header))
    assert ui.page.readout.isVisible()
    ui.wait_until(gate.reached.is_set)
    assert ui.model._lent() is None
