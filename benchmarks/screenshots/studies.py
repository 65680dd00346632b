"""Finding, comparing, de-identifying and fetching studies."""

import contextlib
import dataclasses
from pathlib import Path

from echolume.app.ultrasound.review.review_dialog import ReviewDialog
from echolume.pacs import save_server
from screenshots import patients
from screenshots.measuring import GALLBLADDER
from screenshots.patients import ABDOMEN, EARLIER_ABDOMEN, LIVER, NECK, abdomen, linear_scan, save_scan
from screenshots.window import capture, close, open_dialog
from support import pacs
from support.measuring import Measurer
from support.window import Driver


def _open_clinic(ui: Driver) -> None:
    ui.window.open_path(Path.home() / "Clinic")
    ui.wait_for_clip("IM0001")
    ui.wait_until(lambda: not ui.tab.browsing.listing.busy)
    ui.freeze_on(0)


def draw_study(ui: Driver, folder: Path) -> None:
    save_scan(ABDOMEN, abdomen(24))
    save_scan(EARLIER_ABDOMEN, abdomen(12, seed=1))
    save_scan(NECK, linear_scan(NECK))
    patients.save_duplex(NECK, 2)
    save_scan(LIVER, linear_scan(LIVER))
    ui.window.resize(1340, 680)
    _open_clinic(ui)
    ui.idle(1500)  # For the thumbnails.
    capture(ui, folder / "study.jpg")


def draw_compare(ui: Driver, folder: Path) -> None:
    earlier = save_scan(EARLIER_ABDOMEN, abdomen(12, seed=1))
    ui.window.resize(1280, 640)
    for path in (earlier, save_scan(ABDOMEN, abdomen(12), 2)):
        ui.open(path)
        ui.freeze_on(0)
        ui.view.setFocus()
        Measurer(ui).draw("D", *GALLBLADDER)
        ui.wait_until(lambda: not ui.tab.keeping.keeper.busy)
    comparing = ui.tab.comparing
    comparing.compare_with(earlier)
    ui.wait_until(comparing.swap_action.isEnabled)
    comparing.second.session.seek(0)
    ui.idle(1000)
    capture(ui, folder / "two-clips.jpg")


def draw_share(ui: Driver, folder: Path) -> None:
    for study, number in ((ABDOMEN, 1), (ABDOMEN, 2), (EARLIER_ABDOMEN, 1)):
        save_scan(study, abdomen(4, seed=number - 1), number, named=True)
    _open_clinic(ui)
    ui.tab.browsing.panel.tree.selectAll()
    dialog = open_dialog(ui, "De-identify…")
    dialog.folder.setText("~/Shared")
    dialog.start.click()
    review = ui.dialog(ReviewDialog)
    review.resize(940, 700)
    review.key_file.setText("~/key.json")
    ui.wait_until(lambda: review.preview)
    review.show_removed.setChecked(True)
    capture(ui, folder / "share.jpg", review)
    review.reject()
    close(ui, dialog)


def draw_pacs(ui: Driver, folder: Path) -> None:
    studies = (ABDOMEN, EARLIER_ABDOMEN, NECK, LIVER)
    images = [
        pacs.image(number, ModalitiesInStudy="US", NumberOfStudyRelatedInstances=count, **study.elements())
        for number, (study, count) in enumerate(zip(studies, (14, 9, 22, 6), strict=True))
    ]
    with contextlib.closing(pacs.Peer(images)) as archive:
        save_server(dataclasses.replace(archive.server, name="Test archive"))
        dialog = open_dialog(ui, "Get from PACS…")
        dialog.resize(780, 440)
        dialog.name.setText("Phantom")
        dialog.folder.set_path("~/From PACS")
        ui.wait_until(dialog.search_button.isEnabled)
        dialog.search_button.click()
        ui.wait_until(lambda: not dialog.worker.busy)
        dialog.results.topLevelItem(0).setSelected(True)
        capture(ui, folder / "pacs.jpg", dialog)
        close(ui, dialog)
