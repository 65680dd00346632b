"""The patient over the image, and the list of tags."""

import numpy as np
import pytest
from PIL import Image
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from echolume.app.ultrasound.details import listing
from support.dicom import dataset, region, save
from support.window import pixels_of


@pytest.fixture
def scan(tmp_path):
    data = dataset(
        np.zeros((1, 60, 80), np.uint8),
        PatientName="<b>Lovelace^Ada",
        PatientID="P-1815",
        PatientBirthDate="18151210",
        StudyDate="20240229",
        ReferringPhysicianName="Babbage^Charles",
        ImageComments="Follow-up of Ms LOVELACE",
        Manufacturer="Adamant Scanners",
        SequenceOfUltrasoundRegions=[region((0, 0, 79, 59))],
    )
    return save(data, tmp_path / "scan.dcm")


def open_tags(ui):
    ui.press("Ctrl+I")
    dialog = ui.tab.details.dialog
    ui.wait_until(lambda: dialog.model.rows)
    return dialog


def listed(dialog):
    return {row.name: row.value for row in dialog.model.rows}


def test_the_patient_is_on_the_screen_and_in_no_saved_pixels(app, scan, cine, tmp_path):
    app.open(scan)
    app.press("U")
    line = app.tab.pane.patient
    assert line.isVisible() and line.text() == "<b>Lovelace, Ada · ID P-1815 · 2024-02-29"
    assert line.width() >= line.fontMetrics().horizontalAdvance(line.text())  # The markup is drawn as text.
    assert pixels_of(app.view.grab().toImage()).max() > 150
    assert not app.framebuffer().any()
    app.press("Ctrl+Shift+S")
    app.choose_file(tmp_path / "view.png")
    app.wait_until(lambda: "Saved" in app.messages())
    assert not np.asarray(Image.open(tmp_path / "view.png").convert("RGB"))[-len(app.framebuffer()) :].any()
    app.open(cine)
    assert not line.isVisible() and not line.text()


def test_hiding_the_patient_is_remembered(make_window, scan):
    ui = make_window()
    ui.open(scan)
    ui.type("I", "U")
    assert not pixels_of(ui.view.grab().toImage()).any()
    ui.window.quit()
    again = make_window()
    again.open(scan)
    assert not again.tab.pane.patient.isVisible()
    again.press("I")
    assert again.tab.pane.patient.isVisible()


def test_a_long_name_leaves_the_date_in_sight(make_window, tmp_path):
    data = dataset(
        np.zeros((1, 60, 80), np.uint8), PatientName="W" * 30 + "^" + "W" * 30, StudyDate="20240229"
    )
    data.PatientID = "W" * 64
    ui = make_window()
    ui.open(save(data, tmp_path / "long.dcm"))
    line = ui.tab.pane.patient
    assert ui.view.rect().contains(line.geometry()) and line.text().endswith("\n2024-02-29")


def test_tags_are_searched_and_copied(make_window, scan):
    ui = make_window()
    ui.open(scan)
    dialog = open_tags(ui)
    QTest.keyClicks(dialog.search, "delta y")
    assert list(listed(dialog))[:2] == ["Sequence of Ultrasound Regions", "Item 1"]
    assert listed(dialog)["Physical Delta Y"] == "0.01" and "Rows" not in listed(dialog)
    for query in ("0010,0020", "00100020", "PatientID", "p-1815"):
        dialog.search.setText(query)
        assert listed(dialog) == {"Patient ID": "P-1815"}
    dialog.search.setText("ultrasound regions")
    assert "Physical Delta X" in listed(dialog)
    dialog.search.setText("(0028,001")
    dialog.copy_button.click()
    assert QApplication.clipboard().text() == "(0028,0010)\tRows\tUS\t60\n(0028,0011)\tColumns\tUS\t80"
    dialog.activateWindow()
    ui.wait_until(dialog.isActiveWindow)
    dialog.table.setFocus()
    dialog.table.selectRow(1)
    ui.press("Ctrl+C")
    assert QApplication.clipboard().text() == "(0028,0011)\tColumns\tUS\t80"


def test_a_hidden_patient_is_not_in_the_list_either(make_window, scan):
    ui = make_window()
    ui.open(scan)
    dialog = open_tags(ui)
    assert listed(dialog)["Patient's Name"] == "<b>Lovelace^Ada"
    ui.trigger("Patient and Date")
    assert not dialog.model.rows
    ui.wait_until(lambda: dialog.model.rows)
    dialog.copy_button.click()
    copied = QApplication.clipboard().text().lower()
    assert not [
        word for word in ("lovelace", "1815", "babbage") if word in copied.replace(uid_of(dialog), "")
    ]
    assert listed(dialog)["Manufacturer"] == "Adamant Scanners"
    dialog.search.setText("lovelace")
    assert not dialog.model.rows


def uid_of(dialog):
    return listed(dialog)["SOP Instance UID"]


def test_the_list_follows_the_clip_and_reads_off_the_gui_thread(make_window, scan, cine, gate, monkeypatch):
    ui = make_window()
    ui.open(cine)
    dialog = open_tags(ui)
    facts = listed(dialog)
    assert (facts["Frames"], facts["Pixel size"]) == ("6", "not given")
    assert facts["Size"] == f"{cine.stat().st_size:,} bytes"
    monkeypatch.setattr(listing, "read_tag_rows", gate.before(listing.read_tag_rows))
    ui.open(scan)
    ui.wait_until(gate.reached.is_set)
    assert not dialog.model.rows and dialog.summary.text() == "Reading scan.dcm…"
    scan.unlink()
    gate.open()
    ui.wait_until(lambda: dialog.summary.property("tone") == "error")
    assert dialog.summary.text().startswith("scan.dcm: ")
