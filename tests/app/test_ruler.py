"""The depth ruler: its arithmetic, and its ticks on the screen."""

import numpy as np
import pytest

from echolume import read_clip
from echolume.app.ultrasound.ruler.axes import DepthAxis, depth_axes, ticks
from echolume.app.ultrasound.ruler.layer import RulerLayer
from echolume.formats import Clip
from support.dicom import dataset, region, save
from support.measuring import Measurer

M_MODE, SPECTRAL = 2, 3


def with_regions(path, *regions, count=1):
    return save(
        dataset(np.zeros((count, 200, 300), np.uint8), SequenceOfUltrasoundRegions=list(regions)), path
    )


def referenced(item, row, value=0.0):
    item.ReferencePixelX0, item.ReferencePixelY0, item.ReferencePixelPhysicalValueY = 0, row, value
    return item


def axes_of(tmp_path, *regions, by_hand=None):
    with read_clip(with_regions(tmp_path / "clip.dcm", *regions)) as clip:
        return depth_axes(clip, by_hand)


def labels(axis, first=-1e3, last=1e3, label_rows=30):
    return {tick.label: tick.row for tick in ticks(axis, first, last, label_rows) if tick.label}


def test_labels_are_round_depths_at_their_rows():
    axis = DepthAxis(0, 10, 299, 199, zero=20, step=0.25)
    assert labels(axis) == {"0 cm": 20, "1": 60, "2": 100, "3": 140, "4": 180}
    assert [tick.row for tick in ticks(axis, 0, 70, 30)] == [20, 40, 60]
    assert labels(axis, 95, 110, 3) == {"19 mm": 96, "20": 100, "21": 104, "22": 108}
    assert labels(axis, 99.9, 101, 0.3) == pytest.approx({"20 mm": 100, "20.1": 100.4, "20.2": 100.8})
    assert not ticks(axis, 300, 400, 30)


def test_each_region_counts_from_its_own_reference(tmp_path):
    picture = referenced(region((50, 10, 249, 89), (0.05, 0.05)), 6)
    colour_box = region((100, 30, 180, 70), (0.05, 0.05))
    m_mode = referenced(region((0, 100, 299, 199), (0.004, 0.02), (4, 3), M_MODE), 0, value=3.0)
    lower, upper = axes_of(tmp_path, picture, colour_box, m_mode)
    assert labels(upper, label_rows=15) == pytest.approx({"0 cm": 16, "1": 36, "2": 56, "3": 76})
    assert labels(lower) == pytest.approx({"3 cm": 100, "4": 150})


def test_pictures_side_by_side_each_have_a_ruler(tmp_path):
    left, right = axes_of(
        tmp_path, region((0, 0, 149, 199), (0.01, 0.01)), region((150, 0, 299, 199), (0.02, 0.02))
    )
    assert (left.step, left.outermost, right.step, right.outermost) == (0.1, False, 0.2, True)


def test_an_inverted_picture_counts_upwards(tmp_path):
    (axis,) = axes_of(tmp_path, referenced(region((0, 0, 299, 199), (0.02, 0.02)), 190))
    assert labels(axis) == pytest.approx({"3 cm": 40, "2": 90, "1": 140, "0": 190})


def test_there_is_no_ruler_without_a_trusted_depth(tmp_path):
    stale = region((0, 0, 599, 399))
    doppler = region((0, 100, 299, 199), (0.004, -1.0), (4, 7), SPECTRAL)
    assert not axes_of(tmp_path, stale) and not axes_of(tmp_path, doppler)
    assert not depth_axes(Clip("plain", 1, lambda _: np.zeros((20, 30))))
    assert axes_of(tmp_path, stale, by_hand=(0.5, 0.5)) == [DepthAxis(0, 0, 299, 199, -0.5, 0.5)]
    assert axes_of(tmp_path, doppler, by_hand=(0.5, 0.5)) == [DepthAxis(0, 0, 299, 99, -0.5, 0.5)]


def test_it_agrees_with_a_scanners_own_ticks(sample):
    with read_clip(sample("ob_palette_rle.dcm")) as clip:
        (axis,) = depth_axes(clip)
        red, _, blue = clip[0][60:520, 790].astype(int).T
    every_fifth = np.flatnonzero(blue - red > 80) + 60  # The scanner draws 0, 5 and 10 cm in blue.
    ours = labels(axis)
    for label in ("0 cm", "5", "10"):
        assert np.abs(every_fifth - ours[label]).min() <= 1


def tick_depths(ui, zero, step):
    """The depths, by this scale, of the rows on which the screen has a long tick."""
    screen, ratio = ui.framebuffer(), ui.view.devicePixelRatioF()
    ink = (screen == 200).all(axis=2)
    runs = np.lib.stride_tricks.sliding_window_view(ink, round(8 * ratio), axis=1).all(axis=2)
    _, top, _, height = ui.view.frame_boxes()[0]
    rows = (np.flatnonzero(runs.any(axis=1)) + 0.5 - top) * 200 / height - 0.5
    return (rows - zero) * step


def test_ticks_follow_zoom_pan_and_calibration(app, tmp_path):
    app.open(with_regions(tmp_path / "clip.dcm", referenced(region((0, 10, 299, 199), (0.05, 0.05)), 10)))
    app.press("0")
    assert tick_depths(app, 20, 0.5) == pytest.approx([0, 20, 40, 60, 80], abs=0.3)
    app.view.set_zoom(10)
    app.drag((200, 200), (230, 263))
    depths = tick_depths(app, 20, 0.5)
    assert len(depths) > 8 and depths.min() > 10 and np.diff(depths) == pytest.approx(2, abs=0.06)
    assert depths == pytest.approx(np.round(depths), abs=0.06)

    app.press("0")
    app.view.fit()
    user = Measurer(app)
    user.draw("K", (100, 50), (100, 150))
    user.type_length("10")
    app.type("L", "0")
    assert tick_depths(app, 20, 0.1) == pytest.approx([0, 5, 10, 15], abs=0.06)
    app.open(with_regions(tmp_path / "stale.dcm", region((0, 0, 599, 399))))
    assert not app.framebuffer().any()


def test_a_fitted_frame_leaves_room_for_it_until_it_is_switched_off(make_window, tmp_path):
    ui = make_window()
    wide = np.full((1, 200, 900), 90, np.uint8)
    ui.open(save(dataset(wide, SequenceOfUltrasoundRegions=[region((0, 0, 899, 199))]), tmp_path / "a.dcm"))
    assert (ui.shown()[1:-1, 1:-1] == 90).all()
    assert len(tick_depths(ui, 0, 1)) > 1
    ui.press("U")
    assert ui.shown().shape[1] == ui.framebuffer().shape[1]


def test_it_is_painted_once_for_a_playing_clip_and_its_switch_is_remembered(
    make_window, tmp_path, monkeypatch
):
    ui = make_window()
    ui.open(with_regions(tmp_path / "cine.dcm", region((0, 0, 299, 199)), count=4))
    assert ui.framebuffer().any()
    painted, drawn = [], []
    monkeypatch.setattr(RulerLayer, "paint", lambda *_: painted.append(1))
    ui.view.drawn.connect(drawn.append)
    ui.wait_until(lambda: len(drawn) > 8)
    assert not painted
    monkeypatch.undo()
    ui.press("U")
    assert not ui.framebuffer().any()
    ui.window.quit()
    again = make_window()
    again.open(tmp_path / "cine.dcm")
    assert not again.framebuffer().any()
