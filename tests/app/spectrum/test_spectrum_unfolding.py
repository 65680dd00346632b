import numpy as np
import pytest

from echolume import unfold
from echolume.app.spectrum import session
from echolume.app.widgets.plot_axes import Curve
from support.spectrum_files import n42_2012, peaked, spe
from support.unfolding import dense_response


def valley(ui):
    """The unfolded curve between the doublet's lines, over its height at the first."""
    curve = ui.chart.values["unfolded"]
    return np.nan_to_num(curve[444]) / curve[440]


def test_the_iterations_slider_pulls_the_doublet_apart(make_tab, backend, uncalibrated, counts):
    ui = make_tab(backend)
    ui.open(uncalibrated)
    assert valley(ui) < 0.2
    for position in range(4000, 4, -500):
        ui.panel.iterations.slider.setValue(position)
    ui.type_number(ui.panel.iterations, "3")
    ui.settle()
    assert valley(ui) > 0.9 and not ui.panel.automatic.isChecked()
    np.testing.assert_array_equal(
        ui.session.analysis.lines, unfold(counts, iterations=3, backend=backend).lines
    )
    ui.panel.automatic.click()
    ui.settle()
    assert valley(ui) < 0.2


def test_the_width_slider_acts_at_once(opened):
    before = opened.session.analysis.unfolding.fwhm
    opened.panel.controls["width_scale"].slider.setValue(200)
    opened.settle()
    np.testing.assert_allclose(opened.session.analysis.unfolding.fwhm, 1.3 * before)


def test_the_peaks_can_be_replayed_and_paused(opened):
    seen = []
    opened.session.progressed.connect(lambda: seen.append(valley(opened)))
    opened.press("Space")
    opened.wait_until(lambda: opened.session.progress and opened.session.progress.iteration >= 8)
    assert opened.panel.button.text() == "Pause" and max(seen) > 0.9
    reached = opened.session.progress.iteration
    opened.press("Space")
    opened.settle()
    result = opened.session.analysis.unfolding
    assert result.iterations == reached == opened.panel.iterations.box.value()
    np.testing.assert_allclose(10 ** opened.panel.convergence.curve.getData()[1], result.convergence.deviance)


def test_long_work_shows_progress_and_is_cancelled(opened):
    before = opened.session.analysis
    opened.type_number(opened.panel.iterations, "10000000")
    opened.wait_until(lambda: opened.panel.bar.value() > 0)
    assert opened.panel.button.text() == "Cancel"
    opened.press("Esc")
    opened.settle()
    assert opened.session.current_analysis is before and opened.panel.automatic.isChecked()


def test_another_file_cancels_work_in_progress(ui, source, tmp_path, gate, monkeypatch):
    monkeypatch.setattr(session, "analyse", gate.before(session.analyse))
    (tmp_path / "other.spe").write_bytes(spe(peaked({200: 3e4})))
    ui.tab.open_path(source)
    ui.wait_until(gate.reached.is_set)
    ui.tab.open_path(tmp_path / "other.spe")
    ui.wait_until(lambda: not ui.tab.files.opener.busy)
    gate.open()
    ui.settle()
    assert ui.positions() == pytest.approx([200], abs=0.3)


def test_a_spectrum_without_peaks_asks_for_a_width(ui, tmp_path):
    (tmp_path / "flat.spe").write_bytes(spe(peaked({})))
    ui.tab.open_path(tmp_path / "flat.spe")
    ui.wait()
    assert "Type their FWHM" in ui.error() and ui.panel.fwhm.hasFocus()
    ui.type_into(ui.panel.fwhm, "wide")
    assert "'wide' is not a width" in ui.error()
    ui.type_into(ui.panel.fwhm, "12")
    assert not ui.error() and set(ui.session.analysis.unfolding.fwhm) == {12}


def test_a_bad_file_leaves_the_open_one(opened, tmp_path):
    (tmp_path / "bad.csv").write_text("\n".join(["5"] * 20 + ["-3"] + ["5"] * 20))
    opened.tab.open_path(tmp_path / "bad.csv")
    opened.wait()
    assert "bad.csv" in opened.error() and "line 21" in opened.error() and len(opened.positions()) == 5


def test_a_background_is_scaled_by_live_time(opened, tmp_path):
    room = peaked({330.3: 3 * 8e4}, floor=60, seed=5)
    (tmp_path / "room.spe").write_bytes(spe(room, (0, 2), live=300))
    opened.with_file("Open a Background…", tmp_path / "room.spe")
    assert opened.positions() == pytest.approx([440, 448, 586.1, 665.7], abs=0.5)
    np.testing.assert_allclose(opened.session.analysis.unfolding.background, room / 3)
    assert opened.coloured("background").any()
    opened.type_into(opened.panel.scale, "0,1")
    assert opened.session.peaks[0].area == pytest.approx(0.7 * 8e4, rel=0.03)


def test_a_response_matrix_replaces_the_gaussians(opened, tmp_path):
    np.save(tmp_path / "small.npy", np.eye(64))
    opened.with_file("Open a Response Matrix…", tmp_path / "small.npy")
    assert "64 rows" in opened.error()
    np.save(tmp_path / "half.npy", dense_response(np.full(1024, 12.0))[:, ::2] / 2)
    opened.with_file("Open a Response Matrix…", tmp_path / "half.npy")
    assert opened.positions() == pytest.approx([330.3, 440, 448, 586.1, 665.7], abs=1)
    assert opened.session.peaks[0].area == pytest.approx(2 * 8e4, rel=0.03)


def test_records_are_chosen_or_summed(ui, tmp_path):
    records = [("Foreground", peaked({line: 3e4}, seed=line), (0, 2), 100) for line in (200, 600)]
    (tmp_path / "two.n42").write_bytes(n42_2012(*records))
    ui.open(tmp_path / "two.n42")
    box = ui.tab.toolbar.records
    for record, lines in ((1, [600]), ("sum", [200, 600])):
        box.setCurrentIndex(box.findData(record))
        box.activated.emit(box.currentIndex())
        ui.settle()
        assert ui.positions() == pytest.approx(lines, abs=0.3)


def test_a_new_spectrum_is_painted_before_unfolding_begins(ui, source, monkeypatch):
    order = []
    analyse, paint = session.analyse, Curve.paint
    monkeypatch.setattr(session, "_PAINTING_SECONDS", 60)
    monkeypatch.setattr(session, "analyse", lambda *a, **k: order.append("unfold") or analyse(*a, **k))
    monkeypatch.setattr(Curve, "paint", lambda *given: order.append("paint") or paint(*given))
    ui.open(source)
    assert order[0] == "paint" and "unfold" in order
