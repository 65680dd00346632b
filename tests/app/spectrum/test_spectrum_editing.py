import csv

import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QDialog, QMenu, QMessageBox

from echolume.app.spectrum import results
from echolume.app.spectrum.cells import plain_number, rounded, with_errors
from echolume.app.spectrum.peak_table import AREA, EDIT, NAME
from echolume.app.spectrum.region_table import GROSS, NET
from support.spectrum_files import n42_2012, peaked, spe
from support.window import pixels_of

LINES = [330.3, 440, 448, 586.1, 665.7]
SHIFT = Qt.KeyboardModifier.ShiftModifier
CTRL = Qt.KeyboardModifier.ControlModifier


def press(ui, *keys):
    for key in keys:
        ui.press(key)
        ui.settle()


def choose_at(ui, channel, text):
    """Right-click the plot, and choose a command."""
    point = ui.view.mapTo(ui.window, ui.spot(channel).toPoint())
    QTest.mouseClick(ui.window.windowHandle(), Qt.MouseButton.RightButton, pos=point)
    menu = ui.dialog(QMenu)
    (action,) = (action for action in menu.actions() if action.text().replace("&", "") == text)
    action.trigger()
    menu.close()
    ui.settle()


def test_peaks_are_added_deleted_and_merged_by_mouse_and_all_is_undone(opened):
    opened.click(200, SHIFT)
    choose_at(opened, 586, "Delete the Peak")
    opened.click(439)
    opened.click(449, CTRL)
    assert len(opened.tab.table.selectionModel().selectedRows()) == 2
    choose_at(opened, 449, "Merge the Peaks")
    assert opened.cells(EDIT) == ["added", "", "merged", "deleted", ""]
    assert opened.positions() == pytest.approx([200, 330.3, 444, 665.7], abs=6)
    assert float(plain_number(opened.cells(AREA)[2])) == pytest.approx(1e5, rel=0.03)
    opened.trigger("Undo Merging Peaks")
    press(opened, "Ctrl+Z", "Ctrl+Z")
    assert opened.positions() == pytest.approx(LINES, abs=0.5)
    assert opened.tab.table.isColumnHidden(EDIT) and not opened.tab.unfinished_work()
    press(opened, "Ctrl+Shift+Z")
    assert opened.cells(EDIT)[0] == "added"


def test_the_keyboard_does_the_same_and_edits_survive_settings_and_calibration(opened):
    press(opened, "Right", "Right", "Ctrl+J", "Left", "F2")
    assert not opened.answer("=<b>mine")
    press(opened, "Ctrl+Shift+A")
    assert "runs from 0 to 2046" in opened.answer("5000")
    assert "not a number" in opened.answer("nan")
    assert not opened.answer("400,5")
    press(opened, "Right", "Right", "Right", "Del")
    marks = ["added", "renamed", "merged", "deleted", ""]
    assert opened.cells(EDIT) == marks and opened.cells(NAME)[1] == "=<b>mine"

    opened.session.settings.change(significance=5.0)
    opened.settle()
    press(opened, "K")
    opened.click(666)
    opened.type_into(opened.tab.calibration.line.lineEdit(), "1400")
    assert opened.cells(EDIT) == marks and opened.session.peaks[-1].energy == pytest.approx(1400, abs=1)
    opened.refocus()
    opened.tab.setFocus()
    press(opened, "Del")  # On this page, it removes the calibration's point.
    assert opened.cells(EDIT) == marks and not opened.tab.calibrator.active.draft.points
    press(opened, "Ctrl+Z", "Ctrl+Z", "Ctrl+Z", "Ctrl+Z")
    assert opened.cells(EDIT) == ["added", "renamed", "merged", "", ""]
    opened.trigger("Copy the Table")
    assert "\t'=<b>mine\t" in QApplication.clipboard().text()


def test_edits_stay_with_their_file_and_closing_asks_until_they_are_saved(opened, source, counts, tmp_path):
    press(opened, "Right", "Del")
    (tmp_path / "other.spe").write_bytes(spe(counts, (0, 2)))
    opened.open(tmp_path / "other.spe")
    assert len(opened.positions()) == 5 and "edited peaks of source.spe" in opened.messages()
    assert not opened.tab.edits.undo.isEnabled()
    opened.open(source)
    assert opened.cells(EDIT)[0] == "deleted" and len(opened.positions()) == 4
    assert not opened.window.close()
    box = opened.dialog(QMessageBox)
    assert "edited peaks of source.spe are not saved" in box.text()
    box.reject()
    opened.with_file("Save Peaks…", tmp_path / "peaks.csv")
    assert not opened.tab.unfinished_work()


def test_each_record_has_its_own_edits(ui, tmp_path):
    records = [("Foreground", peaked({300: 3e4, 600: 3e4}, seed=seed), (0, 2), 100) for seed in (1, 2)]
    (tmp_path / "two.n42").write_bytes(n42_2012(*records))
    ui.open(tmp_path / "two.n42")
    press(ui, "Right", "Del")
    for record, count in ((1, 2), (0, 1)):
        ui.tab.opening.open_path(tmp_path / "two.n42", record)
        ui.settle()
        assert len(ui.positions()) == count and ui.tab.edits.undo.isEnabled() == (record == 0)


def test_a_region_is_dragged_typed_moved_saved_and_deleted(opened, counts, tmp_path):
    def sums(column):
        model = opened.tab.tables.regions.model()
        return [float(plain_number(model.index(row, column).data())) for row in range(model.rowCount())]

    def sky(channel):
        return pixels_of(opened.chart.grab().toImage())[8, round(opened.spot(channel).x())]

    opened.drag_on(opened.view, opened.spot(350), opened.spot(310), keys=CTRL)
    opened.settle()
    assert opened.tab.tables.regions.isVisible() and sky(345).any() and not sky(360).any()
    assert sums(GROSS) == [counts[310:351].sum()] and sums(NET) == pytest.approx([8e4], rel=0.015)
    assert 283 < sums(NET + 1)[0] < 330  # The root of the net counts, and a little for the continuum.
    opened.drag_on(opened.view, opened.spot(350), opened.spot(360))
    press(opened, "Shift+U")
    assert list(opened.dialog(QDialog).fields) == ["From (keV)", "To (keV)"]
    opened.answer("940", "840")
    assert sums(GROSS) == [counts[310:361].sum(), counts[420:471].sum()]
    assert opened.tab.unfinished_work() == ["The regions of source.spe are not saved."]
    opened.with_file("Save Regions…", tmp_path / "regions.csv")
    with (tmp_path / "regions.csv").open(encoding="utf-8-sig") as file:
        assert [float(row["gross"]) for row in csv.DictReader(file)] == sums(GROSS)
    assert not opened.tab.unfinished_work()
    press(opened, "Del", "Ctrl+Z", "Ctrl+Z", "Ctrl+Z")
    assert sums(GROSS) == [counts[310:351].sum()] and len(opened.positions()) == 5
    opened.click(315)
    press(opened, "Del")
    assert opened.tab.table.isVisible() and not np.any(sky(345))


def test_another_spectrums_sums_are_not_shown_while_these_are_computed(ui, tmp_path, gate, monkeypatch):
    for name, channel in (("first.spe", 330), ("second.spe", 440)):
        (tmp_path / name).write_bytes(spe(peaked({channel: 8e4}), (0, 2)))
        ui.open(tmp_path / name)
        ui.drag_on(ui.view, ui.spot(channel + 20), ui.spot(channel - 20), keys=CTRL)
        ui.settle()
    table = ui.tab.tables.regions.model()
    assert table.index(0, 1).data() == "420 to 460"
    monkeypatch.setattr(results, "_compute", gate.before(results._compute))
    ui.tab.open_path(tmp_path / "first.spe")
    ui.wait_until(gate.reached.is_set)
    rows_meanwhile = table.rowCount()
    gate.open()
    ui.settle()
    assert rows_meanwhile == 0 and table.index(0, 1).data() == "310 to 350"


def test_each_value_is_rounded_by_its_own_error():
    texts = with_errors([(357.966, 2.13), (661.6571, 0.019), (80.997, 0.43), (1460.82, 6.2)], "")
    assert [(plain_number(value), error) for value, error in texts] == [
        ("358.0", "± 2.1"),
        ("661.657", "± 0.019"),
        ("81.0", "± 0.4"),
        ("1461", "± 6"),
    ]
    assert rounded(45867.2, 12610.0) == (46000, 13000)
