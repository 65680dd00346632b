import numpy as np
import pytest
from PySide6.QtWidgets import QApplication, QPushButton

from echolume.app.omp import signals_job
from echolume.app.omp.plots import FOUND
from support.named_library import save_library
from support.pursuit import plain_omp, sparse_problem


def click(ui, text):
    next(button for button in ui.tab.job.panel.findChildren(QPushButton) if button.text() == text).click()


def test_the_example_is_recovered_and_its_steps_can_be_scrubbed(make_tab, backend):
    ui = make_tab(backend)
    view, problem = ui.signals.view, ui.signals.shown.reconstruction.problem
    truth = problem.truth[:, 0]
    assert (
        ui.signals.shown.reconstruction.backend == backend
        and "16 of 16 found, 0 false" in view.coefficients.plotItem.titleLabel.text
    )
    assert all(ui.has_colour(view.coefficients, atom, truth[atom], FOUND) for atom in np.flatnonzero(truth))
    view.step.slider.setValue(4)
    ui.press("Left")
    support, values, history = plain_omp(problem.dictionary, problem.signals[:, 0], 3)
    np.testing.assert_allclose(view.found.heads.getData(), [support, values])
    np.testing.assert_allclose(10 ** view.history.getData()[1][:4], history)
    assert (
        sum(ui.has_colour(view.coefficients, atom, truth[atom], FOUND) for atom in np.flatnonzero(truth)) <= 3
    )


def test_the_controls_make_the_problem_and_stop_it(ui):
    ui.set(m=60, n=200, k=5, noise=0, matrix="Bernoulli", basis="Wavelets")
    view = ui.signals.view
    assert ui.signals.shown.reconstruction.problem.dictionary.shape == (60, 200) and view.signal.isVisible()
    np.testing.assert_allclose(view.found_signal.getData(), view.true_signal.getData(), atol=1e-12)
    ui.set(sparsity=2)
    assert view.step.label.text() == "Step 2 of 2"
    ui.signals.controls["sparsity"].automatic.click()
    ui.settle()
    assert view.step.label.text() == "Step 5 of 5" and ui.signals.controls["sparsity"].box.value() == 5


def test_an_impossible_problem_shows_an_error_until_it_is_corrected(ui):
    ui.set(k=600)
    assert "k must not exceed n" in ui.error() and ui.tab.toolbar.state.text() == "Not up to date"
    ui.set(k=6)
    assert not ui.error() and not ui.tab.toolbar.state.text()


def test_the_map_is_drawn_exported_and_clicked(ui, tmp_path):
    plot = ui.signals.view.map
    ui.press("B")
    ui.settle()
    assert ui.has_colour(plot, 0.8, 0.1, "#fde725") and ui.has_colour(plot, 0.3, 0.9, "#440154")
    ui.export(tmp_path / "map.npy", "Save the Phase Map…")
    np.testing.assert_array_equal(np.load(tmp_path / "map.npy"), ui.signals.success)
    ui.drag_on(plot.viewport(), *[ui.spot(plot, 0.5, 0.75)] * 2)
    ui.settle()
    assert (ui.signals.problem.settings.m, ui.signals.problem.settings.k) == pytest.approx((256, 192), abs=4)


def test_work_shows_progress_is_cancelled_and_run_again(ui, gate, monkeypatch):
    before, bar = ui.signals.shown, ui.tab.toolbar
    monkeypatch.setattr(signals_job, "recover", gate.before(signals_job.recover))
    ui.type_number(ui.signals.controls["k"], "3")
    ui.wait_until(bar.bar.isVisible)
    bar.cancel.click()
    gate.open()
    ui.settle()
    assert ui.signals.shown is before and bar.again.isVisible() and not bar.bar.isVisible()
    ui.press("Space")
    ui.settle()
    assert len(ui.signals.shown.steps.support) == 3 and not bar.again.isVisible()


def test_a_dictionary_and_measurements_are_loaded_and_the_result_exported(ui, tmp_path):
    dictionary, signals, truth = sparse_problem(40, 70, 3, 4)
    np.savetxt(tmp_path / "d.csv", dictionary, delimiter=";")
    np.save(tmp_path / "y.npy", signals)
    np.save(tmp_path / "short.npy", signals[:30])
    for button, name, message in (
        ("Dictionary…", "d.csv", "Now open the measurements"),
        ("Measurements…", "short.npy", "30 samples, and the dictionary in d.csv has 40 rows"),
        ("Measurements…", "y.npy", ""),
    ):
        click(ui, button)
        ui.answer(tmp_path / name)
        assert message in ui.messages()
    ui.signals.signal.slider.setValue(2)
    ui.settle()
    np.testing.assert_allclose(ui.signals.shown.steps.coefficients(3), truth[:, 2], atol=1e-12)
    ui.export(tmp_path / "out.npz")
    np.testing.assert_allclose(np.load(tmp_path / "out.npz")["coefficients"], truth, atol=1e-12)


def test_a_problem_file_opens_on_this_tab(make_window, tmp_path):
    dictionary, signals, truth = sparse_problem(40, 70, 3, 1)
    np.savez(tmp_path / "p.npz", A=dictionary, y=signals[:, 0], x=truth[:, 0])
    ui = make_window()
    ui.window.start(tmp_path / "p.npz")
    ui.wait_until(lambda: ui.window.tabs.current_name == "omp" and ui.window.tabs.current.signals.shown)
    assert (
        ui.window.windowTitle() == "p.npz — Echolume"
        and ui.window.tabs.current.signals.shown.steps.error(3) < 1e-12
    )


def test_a_library_of_spectra_gives_a_fit_and_named_coefficients(ui, tmp_path):
    library = save_library(tmp_path)
    ui.open(tmp_path / "library.csv")
    ui.open(tmp_path / "mixtures.csv")
    job, fit = ui.signals, ui.signals.view.fit
    assert job.warning.isVisible() and "too alike" in job.warning.text() and not job.view.map.isVisible()
    job.controls["nonnegative"].click()
    ui.settle()
    assert not job.warning.isVisible() and job.signal_name.text() == "sample A"
    assert {name: float(value) for name, value in job.table.rows()} == pytest.approx(
        library.amounts, abs=0.01
    )
    np.testing.assert_allclose(fit.measured.getData(), [library.wavelengths, library.signals[:, 0]])
    np.testing.assert_allclose(fit.residual.getData()[1], library.signals[:, 0] - fit.fitted.getData()[1])
    assert fit.residual.getData()[1].std() < 2e-4
    assert fit.difference.getAxis("bottom").labelText == "Wavelength (nm)"
    job.table.setFocus()
    ui.press("Ctrl+C")
    assert "\n'=1+2\t0.3" in QApplication.clipboard().text()
    job.view.step.move_by(-1)
    assert len(job.table.rows()) == 2 and fit.residual.getData()[1].std() > 1e-3
    click(ui, "Generate")
    ui.settle()
    assert job.view.map.isVisible() and not fit.isVisible() and not job.table.isVisible()


def test_a_complex_problem_shows_magnitudes_and_phases(ui, tmp_path):
    waves = np.exp(2j * np.pi * np.outer(np.arange(32), np.arange(32)) / 32)
    signal = 2j * waves[:, 3] + waves[:, 9]
    np.savez(tmp_path / "p.npz", A=waves, y=signal)
    ui.open(tmp_path / "p.npz")
    assert ui.signals.table.rows() == [["atom 3", "2.0000", "90°"], ["atom 9", "1.0000", "0°"]]
    ui.signals.part.box.setCurrentText("Imaginary part")
    np.testing.assert_allclose(ui.signals.view.fit.fitted.getData()[1], signal.imag, atol=1e-12)
