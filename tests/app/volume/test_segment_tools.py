"""The Segment page's tools, used with the mouse and the keyboard."""

import numpy as np
import pytest
from PySide6.QtCore import QEvent, QPointF

from echolume.backends import is_device_array
from support.segment_page import (
    LARGE,
    LARGE_CENTRE,
    SMALL,
    SMALL_CENTRE,
    SPACING,
    VOXELS,
    SegmentDriver,
    ball,
    two_balls,
)

K, J, I = np.moveaxis(VOXELS, -1, 0)  # noqa: E741


@pytest.fixture
def make_page(make_window, qtbot, tmp_path):
    def make(backend="cpu"):
        ui = SegmentDriver(make_window(backend, tab="volume").window, qtbot)
        ui.window.resize(1100, 560)  # Software OpenGL is slow to draw surfaces.
        ui.press("F7")
        ui.show(tmp_path / "balls.nrrd", two_balls(), spacing=SPACING)
        return ui

    return make


def dice(one, other):
    return 2 * (one & other).sum() / (one.sum() + other.sum())


def test_seeds_grow_visibly_into_one_segment_and_spare_the_others(make_page, backend):
    ui = make_page(backend)
    ui.press("Shift+B")
    ui.click((12, 24, 14))
    spot = ui.labels() == 1
    ui.type("Shift+N", "Q")
    sizes = []
    ui.model.voxels_changed.connect(lambda _: sizes.append(int((ui.labels() == 2).sum())))
    ui.click((12, 18, 14))
    ui.click(SMALL_CENTRE)  # While the first still grows.
    ui.finish()
    labels = ui.labels()
    assert dice(labels == 2, (LARGE | SMALL) & ~spot) > 0.93 and np.array_equal(labels == 1, spot)
    assert len({size for size in sizes if size < 0.8 * LARGE.sum()}) >= 2
    ui.click((12, 24, 14))
    assert "belongs to “Segment 1”" in ui.messages()
    ui.press("Ctrl+Z")
    assert np.array_equal(ui.labels(), np.where(I < 30, labels, 0))


def test_a_seed_stays_in_the_crop_box_and_a_leak_is_announced(make_page):
    ui = make_page()
    ui.view.appearance.change(crop=((0, 1), (0, 0.6), (0, 1)))
    ui.press("Q")
    ui.click((12, 26, 14))
    assert "outside the crop box" in ui.messages() and not ui.model.segments
    ui.click((12, 18, 14))
    ui.finish()
    assert "stopped at the crop box" in ui.messages() and "outside" not in ui.messages()
    assert dice(ui.labels() == 1, LARGE & (J < 24)) > 0.9 and not ui.labels()[:, 24:].any()
    ui.press("Ctrl+Z")
    assert not ui.messages()
    ui.segmenting.seed.settings.change(max_volume=0.5)
    ui.click((12, 18, 14))
    ui.click(SMALL_CENTRE)  # It waits its turn, and must not take the notice away.
    ui.finish()
    assert ui.labels()[SMALL_CENTRE] and "leaked" in ui.messages() and "Scissors" in ui.messages()


def test_without_a_voxel_size_the_seeds_limit_is_in_voxels(make_page, tmp_path):
    ui = make_page()
    np.save(tmp_path / "bare.npy", two_balls())
    ui.open(tmp_path / "bare.npy")
    ui.press("Q")
    limit = ui.segmenting.seed.limit
    assert (limit.box.suffix(), limit.box.value()) == (" voxels", LARGE.size / 2)
    limit.box.setValue(500)
    ui.click(LARGE_CENTRE)
    ui.finish()
    assert "limit of 500 voxels" in ui.messages() and 450 < ui.labels().sum() <= 500


def test_the_threshold_previews_and_takes_the_displayed_values(make_page, backend):
    ui = make_page(backend)
    tool = ui.segmenting.threshold
    ui.type("H", "J")
    assert 65 < tool.range[0] < 135

    def is_pink(voxel):
        red, green, _ = ui.colour_at(ui.axial, voxel)
        return red > green + 30

    assert is_pink(LARGE_CENTRE) and is_pink(SMALL_CENTRE) and not is_pink((12, 35, 40))
    ui.click((12, 35, 40))
    assert "outside the range" in ui.messages() and not ui.model.segments
    ui.click(SMALL_CENTRE)
    ui.finish()
    assert np.array_equal(ui.labels(), SMALL)
    ui.type_number(tool.lower, "1000")
    assert not is_pink(LARGE_CENTRE) and tool.upper.box.value() == 1000
    ui.press_and_settle("Ctrl+Z", "End")
    assert is_device_array(ui.slices.smoothed) == (backend == "cuda")
    ui.type_number(tool.lower, "80,5")
    ui.type_number(tool.upper, "140")
    tool.take_all.click()
    ui.finish()
    assert np.array_equal(ui.labels(), (ui.values() >= 80.5) & (ui.values() <= 140))
    assert ui.figures()["Median"] == f"{np.median(ui.values()[ui.labels() == 1]):.4g}"
    assert "smoothed" in ui.page.readout.remark.text()


def test_the_threshold_starts_at_bone_in_a_ct_and_keeps_to_the_crop_box(make_page, tmp_path):
    ui = make_page()
    ct = np.where(ball(LARGE_CENTRE, 11), 40, -1000) + 900 * ball(LARGE_CENTRE, 5)
    ui.show(tmp_path / "ct.nrrd", ct.astype(np.int16), spacing=SPACING)
    ui.view.appearance.change(crop=((0.25, 1), (0, 1), (0, 1)))
    ui.press("J")
    assert ui.segmenting.threshold.lower.box.text() == "300 HU"
    ui.slices.set_cursor(LARGE_CENTRE)
    ui.press("Return")
    ui.finish()
    assert np.array_equal(ui.labels(), ball(LARGE_CENTRE, 5) & (I >= 12)) and "crop box" in ui.messages()


def test_islands_are_kept_or_removed(make_page, backend):
    ui = make_page(backend)
    tool = ui.segmenting.islands
    ui.take_all()
    ui.press("Shift+Q")

    def result_of(act):
        act()
        ui.finish()
        labels = ui.labels()
        ui.press("Ctrl+Z")
        return labels

    assert np.array_equal(result_of(lambda: ui.click(LARGE_CENTRE)), SMALL)
    ui.choose(tool.on_click, "Keeps only it")
    assert np.array_equal(result_of(lambda: ui.click(SMALL_CENTRE)), SMALL)
    assert np.array_equal(result_of(tool.keep_largest.click), LARGE)
    millilitres = SMALL.sum() * np.prod(SPACING) / 1000
    tool.small.box.setValue(millilitres * 1.01)
    assert np.array_equal(result_of(tool.remove_small.click), LARGE)
    tool.small.box.setValue(millilitres)
    tool.remove_small.click()
    ui.finish()
    assert "nothing to remove" in ui.messages() and ui.tab.history.undoText() == "Threshold"


def test_the_brush_is_round_in_millimetres_and_matches_its_outline(make_page):
    ui = make_page()
    ui.type("H", "Shift+B")
    ui.type_number(ui.segmenting.brush.radius, "6.1")
    ui.slices.set_cursor((12, 35, 30))
    plain = ui.pixels(ui.coronal)
    ui.hover(ui.coronal, (12, 35, 30))
    rows, columns = np.nonzero((ui.pixels(ui.coronal) != plain).any(-1))
    pixels_per_mm = (
        abs(ui.point_of(ui.coronal, (12, 35, 4)).x() - ui.point_of(ui.coronal, (12, 35, 0)).x()) / 3
    )
    assert np.allclose([np.ptp(rows), np.ptp(columns)], 12.2 * pixels_per_mm + 3, atol=1.5)
    ui.click((12, 35, 30), ui.coronal)
    assert np.array_equal(ui.labels(), ball((12, 35, 30), 6.1) & (J == 35))
    ui.choose(ui.segmenting.brush.shape, "Ball")
    ui.press("Return")
    assert np.array_equal(ui.labels(), ball((12, 35, 30), 6.1))
    ui.press("Shift+W")
    ui.type_number(ui.segmenting.erase.radius, "1.1")
    ui.trace(ui.axial, [(12, 35, 0), (12, 35, 47)])  # One jump, across the whole slice.
    assert np.array_equal(ui.labels(), ball((12, 35, 30), 6.1) & ~((K == 12) & (abs(J - 35) <= 1)))
    ui.press("Esc")
    assert ui.slices.tool is None and not any(action.isChecked() for action in ui.segmenting.tools.values())


def test_scissors_cut_on_a_slice_by_dragging_and_by_keys(make_page):
    ui = make_page()
    tool = ui.segmenting.scissors
    ui.take_all()
    ui.press("Shift+T")
    corners = [(12, -1, -1), (12, -1, 14.5), (12, 41, 14.5), (12, 41, -1)]
    ui.trace(ui.axial, corners)
    ui.finish()
    assert np.array_equal(ui.labels(), (LARGE | SMALL) & (I > 14))
    ui.press("Ctrl+Z")
    ui.choose(tool.side, "Outside")
    ui.choose(tool.depth, "This slice")
    ui.trace(ui.axial, corners)
    ui.finish()
    assert np.array_equal(ui.labels(), (LARGE | SMALL) & ((I <= 14) | (K != 12)))
    ui.type("Ctrl+Z", "Return", "Ctrl+Left", "Return", "Esc")
    assert ui.slices.tool is tool  # Esc only dropped those corners.
    ui.choose(tool.depth, "All slices")
    ui.slices.set_cursor((12, 4, 29))
    for key in ("Ctrl+Right", "Ctrl+Down", "Ctrl+Left"):
        ui.type("Return", *[key] * 17)
    assert ui.slices.cursor == (12, 21, 29)
    ui.type("Return", "Return")
    ui.finish()
    assert np.array_equal(ui.labels(), SMALL)


@pytest.mark.parametrize("by_corners", [False, True])
def test_scissors_cut_through_the_depth_of_the_3d_view(make_page, by_corners):
    ui = make_page()
    ui.take_all()
    ui.type("F6", "Shift+S", "Shift+T")
    ui.pixels_3d()
    x, y, _, w = ui.view.projection(QPointF(1, 1)) @ (*SMALL_CENTRE[::-1], 1)
    edge_x, _, _, edge_w = ui.view.projection(QPointF(1, 1)) @ (47, 12, 12, 1)
    reach = abs(edge_x / edge_w - x / w)
    angles = np.linspace(0, 2 * np.pi, 30)
    outline = [QPointF(x / w + reach * np.cos(it), y / w + reach * np.sin(it)) for it in angles]
    cursor = ui.slices.cursor
    if by_corners:
        for corner in outline[:-1:3]:
            ui.trace(ui.view, [corner])
        for kind in (QEvent.Type.MouseButtonDblClick, QEvent.Type.MouseButtonRelease):
            ui.mouse(ui.view, kind, corner)
    else:
        ui.trace(ui.view, outline)
    ui.finish()
    assert np.array_equal(ui.labels(), LARGE) and ui.slices.cursor == cursor


def test_the_spines_bone_is_isolated_from_the_slab(make_page, sample):
    ui = make_page()
    ui.open(sample("spine_volume.mha"))
    ui.press("J")
    ui.click((44, 53, 53), ui.coronal)
    ui.finish()
    assert ui.labels()[:30].sum() > 100_000  # At first, the bone is joined to the slab.
    ui.press("Ctrl+Z")
    ui.type_number(ui.segmenting.threshold.lower, "120")
    ui.click((44, 53, 53), ui.coronal)
    ui.finish()
    assert not ui.labels()[:38].any() and ui.labels().sum() > 3000
