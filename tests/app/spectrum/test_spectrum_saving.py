import csv
import json
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image
from PySide6.QtWidgets import QMessageBox

from echolume.app.spectrum.figure import _paper_chart
from echolume.app.spectrum.peak_table import MODEL

KNOWN = {330: "Cs-137", 586: "Co-60 1173", 666: "1332,5"}


def assign(ui, lines):
    if ui.tab.pages.currentWidget() is not ui.tab.calibration:
        ui.press("K")
    for channel, text in lines.items():
        ui.click(channel)
        ui.type_into(ui.tab.calibration.line.lineEdit(), text)


def residuals(ui):
    table = ui.tab.calibration.table
    return [float(table.topLevelItem(row).text(2)) for row in range(table.topLevelItemCount())]


def rows_of(path):
    with path.open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def test_clicked_peaks_give_an_energy_axis_and_widths(ui, uncalibrated):
    ui.open(uncalibrated)
    assign(ui, KNOWN)
    assert ui.chart.below.getAxis("bottom").labelText == "Energy (keV)"
    assert [peak.energy for peak in ui.session.peaks[1:3]] == pytest.approx([881, 897], abs=1)
    assert residuals(ui) == pytest.approx([0, 0, 0], abs=0.3)
    ui.tab.calibration.fit_widths.setChecked(True)
    ui.settle()
    assert not ui.session.analysis.estimated
    assert ui.session.analysis.widths.at([330, 666]) == pytest.approx(12, rel=0.02)
    assert np.abs(ui.tab.calibration.width_plot.dots.getData()[1]).max() < 2


def test_a_wrong_line_shows_in_the_residuals_and_is_undone(opened):
    assign(opened, KNOWN | {586: "1115.5"})
    assert max(np.abs(residuals(opened))) > 20
    for _ in range(4):
        opened.press("Ctrl+Z")
    assign(opened, {586: "1173.2", 666: "1332.5"})
    assert residuals(opened) == pytest.approx([0, 0, 0], abs=0.3)


def test_a_line_that_is_confirmed_again_stays(opened):
    for _ in range(2):
        assign(opened, {330: "661.66"})
        assert [point.energy for point in opened.tab.calibrator.active.draft.points] == [661.66]


def test_an_unknown_line_is_refused(opened):
    assign(opened, {330: "Unobtainium"})
    assert "neither an energy" in opened.tab.calibration.hint.text()
    assert opened.tab.status.fields["calibration"].text() == "Stored calibration"


def test_a_calibration_is_guarded_saved_and_loaded(ui, make_tab, uncalibrated, tmp_path):
    ui.open(uncalibrated)
    assign(ui, KNOWN)
    assert not ui.window.close()
    box = ui.dialog(QMessageBox)
    assert "calibration of bare.txt is not saved" in box.text()
    next(button for button in box.buttons() if button.text() == "Save Calibration…").click()
    ui.choose_file(tmp_path / "detector.json")
    ui.wait_until(lambda: not ui.tab.unfinished_work())
    assert json.loads((tmp_path / "detector.json").read_text())["version"] == 1
    fresh = make_tab()
    fresh.open(uncalibrated)
    fresh.with_file("Load Calibration…", tmp_path / "detector.json")
    assert [peak.energy for peak in fresh.session.peaks] == [peak.energy for peak in ui.session.peaks]


def test_settings_are_saved_and_loaded(opened, tmp_path):
    opened.type_number(opened.panel.iterations, "77")
    opened.type_into(opened.panel.fwhm, "12")
    opened.with_file("Save Settings…", tmp_path / "mine.json")
    opened.trigger("Reset Settings")
    opened.settle()
    assert opened.session.analysis.estimated
    opened.with_file("Load Settings…", tmp_path / "mine.json")
    assert (opened.session.analysis.unfolding.iterations, opened.panel.fwhm.text()) == (77, "12")


def test_peaks_and_curves_are_exported(opened, counts, tmp_path):
    opened.with_file("Save Peaks…", tmp_path / "peaks.csv")
    opened.with_file("Save Curves…", tmp_path / "curves.csv")
    peaks, curves = rows_of(tmp_path / "peaks.csv"), rows_of(tmp_path / "curves.csv")
    assert [float(row["area"]) for row in peaks] == pytest.approx([8e4, 5e4, 5e4, 4e4, 3.5e4], rel=0.05)
    assert [int(row["counts"]) for row in curves] == counts.tolist()
    assert sum(float(row["unfolded"]) for row in curves) == pytest.approx(2.55e5, rel=0.01)


def test_the_plot_is_exported_with_its_name_as_text(ui, source, tmp_path):
    ui.open(source.rename(tmp_path / "<b>A & B.spe"))
    ui.with_file("Save View as SVG…", tmp_path / "plot.svg")
    ui.with_file("Save View…", tmp_path / "plot.png")
    texts = {text.strip() for text in ElementTree.parse(tmp_path / "plot.svg").getroot().itertext()}
    assert {"<b>A & B.spe", "Energy (keV)", "Cs-137"} <= texts
    pixels = np.asarray(Image.open(tmp_path / "plot.png").convert("RGB")).astype(int)
    assert pixels.shape == (1400, 2400, 3) and np.median(pixels) == 255
    assert (np.abs(pixels - [10, 98, 201]).sum(axis=2) < 60).any(axis=0).mean() > 0.8
    ui.with_file("Save View…", tmp_path / "plot.tif")
    with Image.open(tmp_path / "plot.tif") as tiff:
        assert tiff.format == "TIFF" and tiff.info["dpi"] == (300, 300)
        np.testing.assert_array_equal(tiff, pixels)


def test_a_full_disk_is_reported(opened, tmp_path, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("echolume.formats.tables.spreadsheet._cell", full)
    opened.with_file("Save Peaks…", tmp_path / "peaks.csv")
    assert "peaks.csv" in opened.error() and "space" in opened.error()
    assert {path.name for path in tmp_path.iterdir()} == {"source.spe", "window.ini"}


def test_a_saved_plots_curves_stay_in_its_frame_without_clipping(opened):
    opened.press("Shift+G")  # On a linear axis, sharp lines are cut off.
    view = opened.tab.view
    with _paper_chart(view) as chart:
        (left, right), (bottom, top) = chart.main.viewRange()
        assert np.nanmax(chart.values["unfolded"]) > top
        for name in ("measured", "unfolded", "refolded"):
            x, y = chart.curves[name].getData()
            assert left <= x.min() and x.max() <= right and bottom <= np.nanmin(y) and np.nanmax(y) <= top


def test_the_areas_model_error_is_shown_and_saved(opened, tmp_path):
    errors = [peak.area_model_error for peak in opened.session.peaks]
    assert not opened.tab.table.isColumnHidden(MODEL) and min(errors) > 0
    assert opened.numbers(MODEL) == pytest.approx(errors, abs=0.5)
    opened.with_file("Save Peaks…", tmp_path / "peaks.csv")
    saved = [float(row["area_model_error"]) for row in rows_of(tmp_path / "peaks.csv")]
    assert saved == pytest.approx(errors)
