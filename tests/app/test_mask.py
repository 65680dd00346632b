"""Strength, presets, persistence and the tissue mask in the window."""

import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from echolume import Despeckler, read_clip
from echolume.tissue.user_masks import Outline
from support.phantoms import scan_shape, speckle_over

SCAN = scan_shape("convex")


@pytest.fixture
def scan(tmp_path):
    frames = np.array([SCAN * speckle_over(np.full(SCAN.shape, -8.0), (1, 2), seed)[0] for seed in range(6)])
    frames[:, 150, 180:220] = 255
    np.save(tmp_path / "scan.npy", frames)
    return tmp_path / "scan.npy"


@pytest.fixture
def scanning(app, scan):
    app.open(scan)
    app.freeze_on(4)
    app.press("0")
    return app


def exported(app, path):
    with read_clip(path) as clip:
        despeckler = Despeckler(app.tab.panel.filter.settings, backend=app.session.pipeline.backend)
        return list(despeckler.filter_clip(clip))[app.session.index]


def on_screen(app, x, y):
    return app.view.placements()[0].to_screen(x, y).toPoint()


def click(app, x, y):
    QTest.mouseClick(app.view, Qt.MouseButton.LeftButton, pos=on_screen(app, x, y))


def tinted(app):
    app.idle(30)
    shown = np.atleast_3d(app.shown()).astype(int)
    return shown[..., -1] - shown[..., 0] > 30


def test_strength_comes_first_and_the_rest_is_folded_away(scanning, scan):
    panel = scanning.tab.panel
    visible = [name for name, control in panel.controls.items() if control.isVisible()]
    assert visible == ["strength", "persistence", "mask", "brightness", "contrast", "gamma"]
    for typed, preset in (("60", "light"), ("150", "strong"), ("120", "custom")):
        scanning.type_number(panel.controls["strength"], typed)
        scanning.settle()
        assert scanning.tab.captions.left.text() == f"PROCESSED · {preset}"
        np.testing.assert_array_equal(scanning.shown(), exported(scanning, scan))
    panel.advanced.click()
    assert panel.controls["threshold"].isVisible()


def test_a_frozen_frame_with_persistence_is_the_exported_one(scanning, scan):
    without = scanning.shown()
    scanning.type_number(scanning.tab.panel.controls["persistence"], "80")
    for index in (4, 1, 0, 5):
        scanning.freeze_on(index)
        np.testing.assert_array_equal(scanning.shown(), exported(scanning, scan))
    assert scanning.shown()[SCAN].std() < 0.85 * without[SCAN].std()
    assert scanning.tab.captions.left.text() == "PROCESSED · balanced · persistence"

    results = {}
    scanning.session.pipeline.listen(lambda filtered: results.update({filtered.frame.tick: filtered.pixels}))
    scanning.press("Space")
    scanning.wait_until(lambda: any(tick and tick % 6 == 0 for tick in list(results)))
    scanning.freeze_on(0)
    wrapped = next(pixels for tick, pixels in list(results.items()) if tick and tick % 6 == 0)
    np.testing.assert_array_equal(wrapped, exported(scanning, scan))  # The loop's end leaves no trace.


def test_the_mask_can_be_seen_and_turned_off(scanning, scan):
    assert not tinted(scanning).any()
    scanning.press("M")
    scanning.wait_until(lambda: tinted(scanning).any())
    kept = tinted(scanning)
    assert kept[~SCAN].mean() > 0.99 and kept[150, 180:220].all() and not kept[170:230, 120:280].any()
    scanning.tab.panel.controls["mask"].box.setCurrentText("Off")
    scanning.settle()
    assert not tinted(scanning).any() and not scanning.tab.masking.show.isEnabled()
    assert scanning.shown()[~SCAN].any()
    assert scanning.tab.captions.left.text() == "PROCESSED · balanced · no mask"


def test_the_mask_can_be_redrawn_and_reshaped(scanning, scan, cine):
    original, model = np.load(scan)[4], scanning.tab.panel.filter
    scanning.press("Shift+M")
    click(scanning, 10, 10)
    scanning.press("Esc")
    assert model.settings.mask == "auto" and not scanning.tab.masking.draw.isChecked()

    scanning.press("Shift+M")
    for corner in ((150, 100), (250, 100), (300, 20)):
        click(scanning, *corner)
    scanning.press("Backspace")
    for corner in ((250, 200), (150, 200)):
        click(scanning, *corner)
    scanning.press("Return")
    scanning.drag(on_screen(scanning, 250, 200).toTuple(), on_screen(scanning, 250, 230).toTuple())
    expected = [(150, 100), (250, 100), (250, 230), (150, 200)]
    np.testing.assert_allclose(model.settings.mask.points, expected, atol=1)
    scanning.press("M")
    scanning.settle()
    scanning.wait_until(lambda: not tinted(scanning).any())
    changed = scanning.shown() != original
    assert changed[105:140, 155:245].mean() > 0.9 and not changed[:, :148].any()
    np.testing.assert_array_equal(scanning.shown(), exported(scanning, scan))

    scanning.tab.panel.preset.box.setCurrentText("Strong")
    scanning.settle()
    assert scanning.tab.captions.left.text() == "PROCESSED · strong · drawn mask"
    scanning.open(cine)
    assert model.settings.mask == "auto"
    model.change(mask=Outline(expected, original.shape))  # As when settings are loaded.
    scanning.wait_until(lambda: "another frame size" in scanning.tab.banner.label.text())
    assert model.settings.mask == "auto"
