"""Nuclides and their lines, a second spectrum, activities, and the saved spectrum."""

import csv

import numpy as np
import pytest
from PySide6.QtWidgets import QDialog

from echolume.app.spectrum.cells import plain_number
from echolume.app.spectrum.peak_table import ACTIVITY
from echolume.formats import read_spectrum
from support.spectrum_files import peaked, spe

# keV, and photons in 100 decays.
EU_152 = {121.78: 28.41, 244.7: 7.55, 344.28: 26.59, 411.12: 2.238, 443.96: 3.12, 778.9: 12.97, 867.38: 4.243}
EU_152 |= {964.08: 14.5, 1085.84: 10.13, 1112.08: 13.41, 1408.01: 20.85}


def efficiency(kev):
    return 0.05 * (kev / 100) ** -0.8


def write_source(path, lines, bq):
    """100 s, with each channel at 10 keV above its number."""
    areas = {kev - 10: 100 * bq * percent / 100 * efficiency(kev) for kev, percent in lines.items()}
    path.write_bytes(spe(peaked(areas, channels=1536, fwhm=5.0), (10, 1)))
    return path


def rows(table):
    model = table.model()
    return [
        [model.index(row, column).data() for column in range(table.columnCount())]
        for row in range(model.rowCount())
    ]


def line_height(ui, kev, colour="lines"):
    x = round(ui.spot(kev - 10).x())
    drawn = np.flatnonzero(ui.coloured(colour)[:, x - 1 : x + 2].any(axis=1))
    return ui.chart.main.vb.sceneBoundingRect().bottom() - drawn.min() if drawn.size else 0


def test_a_nuclide_is_listed_with_its_lines_found_and_missing_and_any_can_be_overlaid(ui, tmp_path):
    lines = {kev: percent for kev, percent in EU_152.items() if kev != 867.38}
    ui.open(write_source(tmp_path / "eu.spe", lines, 37e3))
    ui.type("Ctrl+Shift+N", "2", "3", "4", "L")
    page = ui.tab.nuclides
    assert page.isVisible() and rows(page.table)[0][:2] == ["Eu-152", "> 99%"]
    page.table.setCurrentItem(page.table.topLevelItem(0))
    listed = {round(float(energy.removeprefix("X "))): peak for energy, _, peak in rows(page.lines)}
    assert listed[867] == "missing" and float(listed[344].split()[0]) == pytest.approx(344.3, abs=0.2)
    assert line_height(ui, 778.9) / line_height(ui, 344.28) == pytest.approx(12.97 / 26.59, rel=0.05)
    assert line_height(ui, 867.38, "missing")

    ui.type_into(page.name, "Unobtainium")
    assert "no nuclide in the table" in page.about.text()
    ui.type_into(page.name, "137cs")
    assert line_height(ui, 661.66) > 100 and not line_height(ui, 778.9)
    assert "Not identified" in page.about.text() and not page.table.selectedItems()
    ui.trigger("Hide the Nuclide’s Lines")
    assert not line_height(ui, 661.66)


def test_an_overlay_is_scaled_on_its_own_calibration_and_the_net_may_be_negative(opened, counts, tmp_path):
    room = peaked({400: 9e4}, channels=512, fwhm=6.0, floor=240, seed=3)  # 1600 keV, in three times as long.
    (tmp_path / "room.spe").write_bytes(spe(room, (0, 4), live=300))
    assert not opened.tab.commands.net.isEnabled()
    opened.with_file("Overlay a Spectrum…", tmp_path / "room.spe")
    overlay = opened.chart.values["overlay"]
    assert np.nansum(overlay) == pytest.approx(room.sum() / 3, rel=0.005)
    assert np.nanargmax(overlay) == pytest.approx(800, abs=1.5)
    assert opened.tab.legend.readout.text() == "room.spe × 0.3333" and len(opened.positions()) == 5
    top = opened.chart.pixel_of(800, np.nanmax(overlay)).toPoint()
    assert opened.coloured("overlay")[top.y() - 3 : top.y() + 4, top.x() - 3 : top.x() + 4].any()

    opened.press("Ctrl+Shift+G")
    net = opened.chart.values["net"]
    np.testing.assert_allclose(net, counts - np.nan_to_num(overlay))
    dip = opened.chart.pixel_of(800, net.min()).toPoint()
    assert (
        opened.chart.pixel_of(800, 0).y() + 30 < dip.y() < opened.chart.main.vb.sceneBoundingRect().bottom()
    )
    assert opened.coloured("net")[dip.y() - 3 : dip.y() + 4, dip.x() - 3 : dip.x() + 4].any()
    opened.trigger("Scale the Overlay…")
    assert "must be from" in opened.answer("-1") and not opened.answer("2")
    assert opened.chart.values["net"].sum() == pytest.approx(counts.sum() - 2 * room.sum(), rel=0.01)
    opened.trigger("Remove the Overlay")
    opened.settle()
    assert opened.tab.commands.log.isChecked() and opened.chart.curves["measured"].isVisible()


def test_an_overlay_that_cannot_be_scaled_or_matched_says_so(opened, uncalibrated, tmp_path):
    opened.with_file("Overlay a Spectrum…", uncalibrated)
    assert "not scaled" in opened.messages() and "channel by channel" in opened.messages()
    (tmp_path / "short.txt").write_text("5\n" * 100)
    opened.with_file("Overlay a Spectrum…", tmp_path / "short.txt")
    assert "short.txt is not overlaid" in opened.messages() and "overlay" not in opened.chart.values


def test_an_efficiency_from_a_known_source_gives_another_samples_activity(ui, source, tmp_path):
    ui.open(write_source(tmp_path / "eu.spe", EU_152, 37e3))
    ui.trigger("Fit the Efficiency…")
    assert ui.dialog(QDialog).nuclide.text() == "Eu-152"
    assert "needs its unit" in ui.answer("Eu-152", "74")
    assert "when it was measured" in ui.answer("Eu-152", "74 kBq ± 2%", "2000-01-01")
    assert "Co-60" in ui.answer("Co-60", "74 kBq", "")
    assert not ui.answer("Eu-152", "74 kBq ± 2%", "2000-01-01", "2013-07-10")  # One half-life later.
    page = ui.tab.activity
    log_kev, log_percent = page.plot.curve.getData()
    np.testing.assert_allclose(10**log_percent, 100 * efficiency(10**log_kev), rtol=0.05)
    assert page.isVisible() and ui.tab.unfinished_work() == ["An efficiency curve is not saved."]
    ui.with_file("Save Efficiency…", tmp_path / "curve.json")
    assert not ui.tab.unfinished_work()

    ui.open(write_source(tmp_path / "cs.spe", {661.66: 85.0}, 5e3))
    assert "Kept from eu.spe: the efficiency" in ui.messages()
    assert ui.numbers(ACTIVITY) == pytest.approx([5e3], rel=0.05)
    ((name, text),) = rows(page.table)
    assert name == "Cs-137" and text.endswith("kBq") and float(text.split()[0]) == pytest.approx(5, rel=0.05)
    ui.with_file("Save Nuclides…", tmp_path / "nuclides.csv")
    with (tmp_path / "nuclides.csv").open(encoding="utf-8-sig") as file:
        assert [float(row["activity_Bq"]) for row in csv.DictReader(file)] == pytest.approx([5e3], rel=0.05)

    ui.open(source)  # Another detector.
    assert "Not kept from cs.spe: the efficiency" in ui.messages() and ui.tab.table.isColumnHidden(ACTIVITY)
    ui.with_file("Load Efficiency…", tmp_path / "curve.json")
    assert float(plain_number(ui.cells(ACTIVITY)[0])) == pytest.approx(800 / 0.85 / efficiency(662), rel=0.05)
    ui.press("Ctrl+Z")
    ui.settle()
    assert ui.tab.table.isColumnHidden(ACTIVITY)


def test_the_calibrated_spectrum_is_saved(opened, counts, tmp_path):
    opened.tab.calibrator.pick(330)
    opened.wait()
    opened.tab.calibrator.assign("700")
    opened.settle()
    for name in ("saved.n42", "saved.spe"):
        opened.with_file("Save Spectrum…", tmp_path / name)
        saved = read_spectrum(tmp_path / name)
        assert saved.counts.tolist() == counts.tolist() and saved.live_time == 100
        assert np.interp(330.3 + 0.5, np.arange(1025), saved.edges) == pytest.approx(700, abs=0.3)
