"""A calibration by hand, outside the measurements."""

import numpy as np
import pytest
from PySide6.QtWidgets import QDialog

from echolume import read_clip
from echolume.app.ultrasound.save.save_dialog import SaveDialog
from support import dicom
from support.frames import stack
from support.measuring import Measurer


@pytest.fixture
def user(app, tmp_path):
    """50 pixels have been given the length of 12.5 mm."""
    app.open(dicom.save(dicom.dataset(stack(2, (90, 120))), tmp_path / "cine.dcm"))
    app.freeze_on(0)
    user = Measurer(app)
    user.draw("K", (10, 10), (40, 50))
    user.type_length("12.5")
    yield user
    user.store.change_worksheet("Clear", measurements=())


def save(app, path, file_format):
    """Return the window's message."""
    app.trigger("Save…")
    dialog = app.dialog(SaveDialog)
    dialog.output.format.setCurrentText(file_format)
    dialog.pixels.setCurrentIndex(1)
    dialog.save.click()
    app.choose_file(path)
    app.wait_until(lambda: f"Saved {path.name}" in app.tab.saving.clip_saver.banner.label.text())
    return app.tab.saving.clip_saver.banner.label.text()


def test_the_status_bar_shows_a_calibration_by_hand(user):
    app, label = user.app, user.app.tab.status.summary
    app.wait_until(lambda: "0.25 mm/px, set by hand" in label.text())
    assert "uncalibrated" not in label.text()
    user.feature.remove_calibration.trigger()
    app.wait_until(lambda: "uncalibrated" in label.text())


@pytest.mark.parametrize(("name", "file_format"), [("out.dcm", "DICOM"), ("out.tif", "TIFF")])
def test_a_calibration_by_hand_is_saved(user, tmp_path, name, file_format):
    assert "cannot hold" not in save(user.app, tmp_path / name, file_format)
    with read_clip(tmp_path / name) as saved:
        assert saved.spacing == pytest.approx((0.25, 0.25))
    assert user.app.session.clip.spacing is None


def test_a_format_without_a_scale_says_so(user, tmp_path):
    assert "cannot hold the calibration by hand" in save(user.app, tmp_path / "out.npy", "NumPy")


def test_a_calibration_by_hand_goes_to_the_volume_tab(user):
    user.app.trigger("Send to Volume Tab")
    dialog = user.app.dialog(QDialog)
    dialog.placing.setCurrentText("Stacked in time")
    dialog.confirm.click()
    tab = user.app.window.tabs.current
    user.app.wait_until(lambda: tab.session.volume)
    np.testing.assert_allclose(tab.session.volume.spacing, 0.25)


def test_the_next_file_has_its_own_scale_and_notices(user, tmp_path):
    app = user.app
    app.open(dicom.save(dicom.dataset(stack(3, (90, 120)), NumberOfFrames=2), tmp_path / "other.dcm"))
    app.wait_until(lambda: "uncalibrated" in app.tab.status.summary.text())
    assert app.tab.banner.isVisible() and "holds 3 frames" in app.tab.banner.label.text()
