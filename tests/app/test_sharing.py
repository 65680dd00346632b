"""De-identifying in the window: by its own command, and as an option of Save and Batch."""

import numpy as np
import pydicom
import pytest
from PIL import Image
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from echolume import read_clip
from echolume.app.ultrasound.review.review_dialog import ReviewDialog
from echolume.app.ultrasound.save.save_dialog import SaveDialog
from echolume.measure.report import read_measurements
from echolume.study.database import kept_worksheet
from support import dicom
from support.measuring import Measurer
from support.outputs import frames_of
from support.studies import BANNER, MM_PER_PIXEL, save_study
from support.window import pixels_of

BOX = (380, 300, 440, 330)
IN_BOX = np.s_[..., 300:331, 380:441]
TISSUE = np.s_[..., 380:480, 300:500]


@pytest.fixture
def app(make_window):
    return make_window()


@pytest.fixture
def scan(tmp_path):
    return save_study(tmp_path / "Okafor", "P-1001")[0]


def reviewing(app):
    review = app.dialog(ReviewDialog)
    app.wait_until(lambda: review.preview)
    return review


def drag_box(view, box):
    start, end = (view.placement().to_screen(*corner).toPoint() for corner in (box[:2], box[2:]))
    QTest.mousePress(view, Qt.MouseButton.LeftButton, pos=start)
    QTest.mouseRelease(view, Qt.MouseButton.LeftButton, pos=end)


def on_screen(view, rows, columns):
    """The pixels that show a part of the frame."""
    place = view.placement().to_screen
    start, end = place(columns[0], rows[0]).toPoint(), place(columns[1], rows[1]).toPoint()
    return pixels_of(view.grab().toImage())[start.y() : end.y(), start.x() : end.x()]


def start(app, dialog, folder):
    dialog.folder.setText(str(folder))
    dialog.start.click()
    return app.dialog(ReviewDialog)


def write(app, dialog, review):
    review.write.click()
    app.wait_until(dialog.start.isEnabled)
    return dialog.summary.text()


def copies_in(folder):
    return sorted(path for path in folder.rglob("*.dcm") if "measurements" not in path.name)


def test_save_shows_the_result_first_and_writes_it_with_the_added_box(app, scan, tmp_path):
    app.open(scan)
    app.press("Ctrl+S")
    dialog = app.dialog(SaveDialog)
    dialog.pixels.setCurrentIndex(1)
    dialog.output.deidentify.setChecked(True)
    assert "keeps the patient's details" not in dialog.output.privacy_note.text()
    dialog.save.click()
    review = reviewing(app)
    assert not on_screen(review.view, (4, BANNER - 4), (4, 300)).any()
    review.show_removed.setChecked(True)
    name = on_screen(review.view, (4, BANNER - 4), (4, 300))
    assert name[..., 1].max() > 120 and (name[..., 0] > name[..., 1]).all()
    review.show_removed.setChecked(False)
    assert on_screen(review.view, (305, 325), (385, 435)).any()
    drag_box(review.view, BOX)
    assert not on_screen(review.view, (305, 325), (385, 435)).any()
    np.testing.assert_allclose(review.view.boxes, [BOX], atol=1)
    left, top, right, bottom = review.view.boxes[0]
    review.write.click()
    offered = app.choose_file(tmp_path / "copy.dcm")
    app.wait_until(lambda: "Saved" in app.messages() or app.error())

    assert "IM0001" not in offered and not app.error()
    assert b"okafor" not in (tmp_path / "copy.dcm").read_bytes().lower()
    written, original = frames_of(tmp_path / "copy.dcm"), frames_of(scan)
    assert not written[:, :BANNER].any() and not written[:, top : bottom + 1, left : right + 1].any()
    np.testing.assert_array_equal(written[TISSUE], original[TISSUE])


def test_cancelling_the_check_writes_nothing(app, scan, tmp_path, data_folder):
    app.open(scan)
    app.press("Ctrl+Shift+D")
    dialog = app.tab.sharing.dialog
    assert dialog.list.inputs == [scan]
    start(app, dialog, tmp_path / "out").reject()
    app.wait_until(dialog.start.isEnabled)
    assert not (tmp_path / "out").exists() and not (data_folder / "key.json").exists()


def test_boxes_are_edited_by_keys_and_belong_to_one_file_or_to_all(app, tmp_path):
    save_study(tmp_path / "in", "P-1001", clips=(1, 2))
    app.trigger("De-identify…")
    dialog = app.tab.sharing.dialog
    dialog.add([tmp_path / "in"])
    start(app, dialog, tmp_path / "out")
    review = reviewing(app)
    view = review.view
    review.view.add_button.click()
    left, top, right, bottom = view.boxes[0]
    QTest.keyClick(view, Qt.Key.Key_Right)
    step = view.boxes[0][0] - left
    QTest.keyClick(view, Qt.Key.Key_Down, Qt.KeyboardModifier.ShiftModifier)
    assert step > 0 and view.boxes == [(left + step, top, right + step, bottom + step)]
    QTest.keyClick(view, Qt.Key.Key_Delete)
    assert not view.boxes
    view.added.emit(BOX)
    review.every_file.setChecked(True)
    view.added.emit((300, 200, 320, 220))
    review.files.setCurrentRow(1)
    assert reviewing(app).view.boxes == [(300, 200, 320, 220)] and review.frame.maximum() == 1
    assert write(app, dialog, review).startswith("Finished: 2 written.")

    still, cine = sorted(map(frames_of, copies_in(tmp_path / "out")), key=len)
    assert not still[IN_BOX].any() and cine[IN_BOX].any()
    assert not still[..., 200:221, 300:321].any() and not cine[..., 200:221, 300:321].any()
    assert list((tmp_path / "out").glob("contact-sheet*.png"))


def test_a_picture_without_a_scan_is_refused_before_and_in_the_run(app, scan, tmp_path):
    Image.new("L", (300, 200)).save(scan.parent / "blank.png")
    app.trigger("De-identify…")
    dialog = app.tab.sharing.dialog
    dialog.add([scan.parent / "blank.png", scan])
    review = start(app, dialog, tmp_path / "out")
    app.wait_until(lambda: "will not be written" in review.view.message)
    assert not review.view.add_button.isEnabled()
    assert write(app, dialog, review).startswith("Finished: 1 written, 1 failed.")
    assert len(list((tmp_path / "out").rglob("image-*"))) == 1


def test_the_key_file_gives_one_pseudonym_and_may_not_lie_in_the_output(app, scan, tmp_path):
    def pseudonym(folder, *, keyed):
        review = start(app, dialog, tmp_path / folder)
        review.use_key.setChecked(keyed)
        write(app, dialog, reviewing(app))
        return pydicom.dcmread(copies_in(tmp_path / folder)[0]).PatientID

    app.open(scan)
    app.freeze_on(0)
    app.trigger("De-identify…")
    dialog = app.tab.sharing.dialog
    assert pseudonym("a", keyed=True) == pseudonym("b", keyed=True) != pseudonym("c", keyed=False)
    review = start(app, dialog, tmp_path / "d")
    review.use_key.setChecked(True)
    review.key_file.setText(str(tmp_path / "d" / "key.json"))
    assert "must not be in the output folder" in write(app, dialog, reviewing(app))
    assert not (tmp_path / "d").exists()


def test_a_filtered_batch_carries_the_measurements_without_their_names(app, scan, tmp_path):
    app.open(scan)
    app.freeze_on(1)
    user = Measurer(app)
    user.draw("D", (300, 400), (500, 400))
    user.store.change("Rename", name="Okafor's cyst")
    with read_clip(scan) as clip:
        app.wait_until(lambda: [it.name for it in kept_worksheet(clip).measurements] == ["Okafor's cyst"])
    app.press("Ctrl+B")
    dialog = app.tab.saving.batch
    dialog.add([scan.parent])
    dialog.output.deidentify.setChecked(True)
    start(app, dialog, tmp_path / "out")
    assert "Measurements are in 1 report." in write(app, dialog, reviewing(app))

    (copy,) = copies_in(tmp_path / "out")
    (report,) = (tmp_path / "out").rglob("*-measurements.dcm")
    assert frames_of(copy)[TISSUE].std() < frames_of(scan)[TISSUE].std()
    image, header = pydicom.dcmread(copy), pydicom.dcmread(report)
    assert (header.PatientID, header.StudyInstanceUID) == (image.PatientID, image.StudyInstanceUID)
    assert header.PatientIdentityRemoved == "YES" and header.ContentDate == image.StudyDate < "2024"
    assert not any(word in report.read_bytes().lower() for word in (b"okafor", b"p-1001", b"im0001"))
    dates = [str(it.value)[:8] for it in header.iterall() if it.VR in ("DA", "DT") and it.value]
    assert set(dates) == {image.StudyDate}
    with read_clip(copy) as clip:
        worksheet = read_measurements(report)[0].worksheet(clip)
    assert worksheet.measurements[0].frame == 1
    assert worksheet.sizes[0].length == pytest.approx(200 * MM_PER_PIXEL, abs=0.01)
    assert not dicom.errors_in(report)
