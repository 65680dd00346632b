"""A sonographer's whole job in the real window: from a folder of patients to a study in an archive."""

import json

import numpy as np
import pytest

from echolume.app.ultrasound.review.review_dialog import ReviewDialog
from echolume.pacs import save_server
from support.measuring import Measurer
from support.orthanc import in_namespace, running_orthanc
from support.outputs import frames_of
from support.studies import BANNER, MM_PER_PIXEL, PATIENTS, save_study

TISSUE = np.s_[..., 380:480, 300:500]


def showing(app, is_wanted):
    def is_ready():
        picture = app.view.picture
        return picture and is_wanted(picture.frame.clip.path) and not app.tab.keeping.keeper.busy

    app.wait_until(lambda: app.error() or (is_ready() and not app.tab.browsing.listing.busy))
    assert not app.error()
    return app.view.picture.frame.clip.path


def numbers_in(report):
    return [float(item.value) for item in report.iterall() if item.keyword == "NumericValue"]


@in_namespace
def test_a_folder_of_patients_becomes_a_measured_anonymous_study_in_orthanc(make_window, tmp_path):
    clinic = tmp_path / "clinic"
    files = {who: save_study(clinic / name.replace("^", " "), who, (2, 1)) for who, name in PATIENTS.items()}
    cine, still = files["P-1001"]
    app = make_window()
    browsing = app.tab.browsing
    app.window.open_path(clinic)
    showing(app, lambda path: clinic in path.parents)
    assert len(browsing.model.top) == 3

    browsing.panel.search.setText("okafor")
    browsing.panel.apply_search()
    app.trigger("Next Clip")
    if showing(app, lambda path: path in (cine, still)) == still:
        app.trigger("Previous Clip")
    showing(app, cine.__eq__)
    app.freeze_on(1)
    app.view.setFocus()
    Measurer(app).draw("D", (300, 400), (450, 400))

    browsing.panel.tree.selectAll()
    app.trigger("De-identify…")
    dialog = app.tab.sharing.dialog
    assert sorted(dialog.list.inputs) == [cine, still]
    dialog.folder.setText(str(tmp_path / "shared"))
    dialog.start.click()
    review = app.dialog(ReviewDialog)
    app.wait_until(lambda: review.preview)
    review.write.click()
    app.wait_until(dialog.open_results.isVisible)
    dialog.open_results.click()
    app.refocus()
    showing(app, lambda path: tmp_path / "shared" in path.parents)

    with running_orthanc(tmp_path) as orthanc:
        save_server(orthanc.server)
        browsing.panel.tree.selectAll()
        app.trigger("Send to PACS…")
        sending = app.tab.pacs.send_dialog
        app.wait_until(sending.send_button.isEnabled)
        assert sending.privacy.text() == "All are marked as de-identified."
        sending.send_button.click()
        app.wait_until(lambda: not app.tab.pacs.transfers.worker.busy)
        assert len(json.loads(orthanc.rest("/studies"))) == 1
        stored = orthanc.datasets()

    for data in stored:
        assert data.PatientIdentityRemoved == "YES"
        assert not any(word in str(data).lower() for word in ("okafor", "p-1001", "20240314"))
    (report,) = (data for data in stored if data.Modality == "SR")
    images = sorted((data for data in stored if data is not report), key=lambda data: data.pixel_array.ndim)
    for image, source in zip(images, (still, cine), strict=True):
        assert not image.pixel_array[..., :BANNER, :].any()
        np.testing.assert_array_equal(image.pixel_array[TISSUE], frames_of(source)[TISSUE].squeeze())
    assert 150 * MM_PER_PIXEL in numbers_in(report)
    referred = {item.value for item in report.iterall() if item.keyword == "ReferencedSOPInstanceUID"}
    assert referred == {images[1].SOPInstanceUID}

    assert app.window.close()
    app.window.wait_for_threads()
    moved = cine.rename(tmp_path / "moved.dcm")
    app = make_window()
    app.open(moved)
    store = app.tab.measuring.store
    app.wait_until(lambda: store.measurements)
    assert store.measurements[0].frame == 1
    assert store.worksheet.sizes[0].length == pytest.approx(150 * MM_PER_PIXEL, abs=0.01)
