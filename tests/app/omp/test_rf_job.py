import numpy as np
import pytest
from scipy.io import savemat
from scipy.signal import find_peaks, gausspulse

from echolume.app.omp.plots import FOUND

LINES = gausspulse((np.arange(500)[:, None] - [120, 300, 410]) / 50e6, 4e6, 0.7)


def test_the_simulated_pair_has_one_envelope_and_two_reflectors(make_tab, backend):
    ui = make_tab(backend)
    ui.press("3")
    ui.settle()
    view = ui.rf.view
    echoes, (depths, envelope) = view.trace.echoes, view.envelope.getData()
    low, high = view.region.getRegion()
    assert len(find_peaks(envelope[(low < depths) & (depths < high)], prominence=0.2)[0]) == 1
    for apart in (0.6, 0.4):
        ui.set(separation=apart)
        places, amplitudes = view.trace.echoes.lines.truth
        depths, heights = view.found[1].heads.getData()
        assert depths == pytest.approx(echoes.depth(np.sort(places)), abs=0.015)
        pair = np.argsort(np.argsort(places))[:2]
        assert heights[pair] == pytest.approx(np.abs(amplitudes[:2]), abs=0.15)
        assert all(ui.has_colour(view.detail, depths[at], heights[at], FOUND) for at in pair)


def test_phases_are_shown_and_the_speed_of_sound_moves_the_depths(ui, tmp_path):
    quadrature = gausspulse((np.arange(500) - 300) / 50e6, 4e6, 0.7, retquad=True)[1]
    savemat(tmp_path / "scan.mat", {"rf": quadrature, "fs": 50e6})
    ui.open(tmp_path / "scan.mat")
    ui.set(sound_speed=5900)
    np.testing.assert_allclose(ui.rf.view.found[1].heads.getData(), [[17.7], [1]], atol=0.01)
    assert [label.toPlainText() for label in ui.rf.view.phases if label.isVisible()] == ["−90°"]
    ui.export(tmp_path / "found.npz")
    with np.load(tmp_path / "found.npz") as saved:
        found = saved["reflectors"][0, 3], *saved["magnitude"], *saved["phase_deg"], saved["sound_speed_m_s"]
    assert found == pytest.approx((17.7, 1, -90, 5900), abs=0.1)


def test_echoes_that_cancel_each_other_are_ringed(ui, tmp_path):
    waves = gausspulse((np.arange(500)[:, None] - [100, 200, 202.7]) / 40e6, 5e6, 0.6, retquad=True)
    line = (waves[0] + 1j * waves[1]) @ [1, 1, -np.exp(2j * np.pi * 5 / 40 * 2.7)]
    savemat(tmp_path / "scan.mat", {"rf": line.real, "fs": 40e6})
    ui.open(tmp_path / "scan.mat")
    ui.set(frequency=5, bandwidth=60)
    assert ui.rf.view.cancelling[0].heads.getData()[0] == pytest.approx([3.85, 3.9], abs=0.02)
    assert "2 mostly cancelled" in ui.rf.view.overview.plotItem.titleLabel.text


def test_a_scanners_file_that_is_dropped_on_this_job_stays_in_it(ui, sample):
    ui.press("3")
    ui.set(dynamic_range=6)
    ui.open(sample("../raw/MouseLiverRF.mha"))
    assert ui.tab.job is ui.rf and ui.rf.view.trace.echoes.lines.values.shape == (1536, 128)


def test_lines_are_opened_stepped_through_and_exported(ui, tmp_path):
    savemat(tmp_path / "scan.mat", {"rf": LINES, "fs": 50e6})
    ui.open(tmp_path / "scan.mat")
    assert ui.tab.job is ui.rf and ui.rf.controls["sampling_rate"].box.value() == 50
    assert ui.rf.controls["frequency"].box.value() == pytest.approx(4, rel=0.03)
    ui.set(frequency=4, bandwidth=70)
    ui.press("Right")
    ui.settle()
    np.testing.assert_allclose(ui.rf.view.found[0].heads.getData(), [[4.62], [1]], atol=0.01)
    ui.export(tmp_path / "found.npy")
    assert np.load(tmp_path / "found.npy")[:, 1] == pytest.approx([120, 300, 410], abs=0.2)


def test_an_assumed_rate_is_reported_and_a_pulse_is_loaded(ui, tmp_path):
    np.save(tmp_path / "scan.npy", LINES.T)
    np.savetxt(tmp_path / "pulse.csv", -LINES[:, 0])
    ui.press("3")
    ui.open(tmp_path / "scan.npy")
    assert "Each row is taken as a line" in ui.messages() and "40 MHz is assumed" in ui.messages()
    ui.set(sampling_rate=50)
    ui.rf.pulse_button.click()
    ui.answer(tmp_path / "pulse.csv")
    np.testing.assert_allclose(ui.rf.view.found[0].heads.getData(), [[1.848], [1]], atol=0.01)
    assert abs(ui.rf.view.trace.echoes.phase_deg[0]) > 179
    assert not ui.rf.controls["frequency"].isEnabled()
