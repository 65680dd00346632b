import json

import numpy as np
import pytest
from scipy.signal import find_peaks

from echolume import estimate_widths, read_spectrum, unfold
from echolume.cpu.unfold_shape import (
    AREA,
    COLUMNS,
    LOG_WIDTH,
    POSITION,
    SHAPED,
    SIGMA,
    SKEW,
    counts_of,
    shapes_of,
)
from support.detector import gaussians, on_a_slope, peak_shapes
from support.spectrum_samples import spectrum_sample
from support.splitting import scatter, tenths, tenths_unfolded
from support.trials import simulations


def sample(name):
    return read_spectrum(spectrum_sample(name)).counts


@pytest.mark.parametrize("skew", [-0.1, 0.0, 0.2])
def test_a_lines_slopes_are_its_shapes_derivatives(skew):
    edges = np.arange(200.0)
    lines = np.zeros((1, COLUMNS))
    lines[0, [AREA, POSITION, LOG_WIDTH, SKEW, SIGMA]] = 1000, 100.3, 0.1, skew, 6
    (low,), (high,), (slopes,) = shapes_of(edges, lines)
    assert counts_of(edges, lines).sum() == pytest.approx(1000, rel=1e-3)
    for part in range(SHAPED):
        step = 1e-6 * np.eye(COLUMNS)[part]
        measured = (counts_of(edges, lines + step) - counts_of(edges, lines - step)) / 2e-6
        np.testing.assert_allclose(slopes[:, part], measured[low:high], atol=1e-4)


def test_tailed_lines_are_single_in_the_table_and_the_curve(backend):
    positions = np.array([200.0, 500.0, 800.0])
    expected = 100 + peak_shapes(1024, positions, np.full(3, 24.0), 0.1) @ np.full(3, 2e5)
    result = unfold(np.random.default_rng(0).poisson(expected), fwhm=22, backend=backend)
    assert [peak.area for peak in result.peaks] == pytest.approx([2e5] * 3, rel=0.04)
    for peak in result.peaks:
        assert result.lines[abs(np.arange(1024) - peak.position) < 5].sum() > 0.99 * peak.area


def test_the_barium_line_scatters_as_its_error_says():
    (peak,) = [
        peak for peak in scatter(tenths_unfolded(sample("Ba133_a.xml"), 3)) if 145 < peak.position < 155
    ]
    assert 0.6 < peak.area_ratio < 1.6 and 0.6 < peak.position_ratio < 1.6 and not peak.missing


@pytest.mark.parametrize("subtracted", [False, True])
def test_lutetiums_line_is_one_peak(subtracted):
    result = json.loads(spectrum_sample("example2.json").read_text(encoding="utf-8"))["data"][0]["resultData"]
    background = result["backgroundEnergySpectrum"]["spectrum"] if subtracted else None
    peaks = unfold(sample("example2.json"), background=background).peaks
    assert sum(650 < peak.position < 790 for peak in peaks) == 1


def test_noise_at_zero_energy_does_not_set_the_widths():
    assert all(estimate_widths(tenth).at(716) > 50 for tenth in tenths(sample("example2.json"), 1))


def test_weak_peaks_beside_a_compton_edge_are_found():
    positions = np.array([peak.position for peak in unfold(sample("LaBr.TKA")).peaks])
    assert np.abs(positions[:, None] - [312, 331, 381]).min(axis=0).max() < 4  # 911, 969 and 1120 keV


@pytest.mark.parametrize("name", ["example2.json", "digibase_5min_30_1.spe", "eu152.txt"])
def test_every_listed_peak_is_significant_by_its_own_error(name):
    counts, background = list(tenths(sample(name), 1))[:2]
    peaks = unfold(counts, background=background, background_scale=0.3, significance=5).peaks
    assert peaks and all(peak.area >= 5 * peak.area_error for peak in peaks)


def test_europiums_flat_topped_line_and_its_x_rays_are_the_same_in_every_tenth():
    peaks = [
        peak
        for peak in scatter(tenths_unfolded(sample("eu152.txt"), 2))
        if min(abs(peak.position - 102), abs(peak.position - 830)) < 5
    ]
    assert len(peaks) == 2 and all(0.5 < peak.area_ratio < 1.5 and not peak.missing for peak in peaks)


def test_a_line_with_tails_on_both_sides_is_one_peak():
    shapes = gaussians(512, np.full(2, 250.0), np.array([16.0, 30.0]))
    counts = np.random.default_rng(0).poisson(50 + shapes @ [1.1e5, 0.9e5])
    (peak,) = unfold(counts, fwhm=17).peaks
    assert peak.area == pytest.approx(2e5, rel=0.05)


@pytest.mark.parametrize(("fwhm", "listed"), [(6, True), (40, False)], ids=["germanium", "scintillator"])
def test_a_bump_of_twice_the_width_is_a_line_only_at_fine_resolution(fwhm, listed):
    area = 5000 * np.sqrt(fwhm / 6)
    expected = 5000 + gaussians(2048, np.array([1500.0]), np.array([2.1 * fwhm])) @ [area]
    peaks = unfold(np.random.default_rng(0).poisson(expected), fwhm=fwhm).peaks
    assert [peak.area for peak in peaks] == pytest.approx([area] * listed, rel=0.25)
    assert all(peak.width_ratio == pytest.approx(2.1, abs=0.7) for peak in peaks)


def test_the_annihilation_line_is_listed_in_germanium():
    (peak,) = [peak for peak in unfold(sample("8H4275.Chn")).peaks if abs(peak.position - 2253) < 12]
    assert peak.width_ratio > 1.7


def test_a_shoulder_just_past_the_threshold_is_not_listed():
    assert unfold(sample("eu152.txt")).peaks[0].position == pytest.approx(102, abs=2)


def test_equal_widths_give_a_level_model():
    for truth, counts in simulations(32, 1, on_a_slope, [5e4, 5e4], extra_lines=True):
        assert estimate_widths(counts).at(truth.positions) == pytest.approx(truth.fwhm[0], rel=0.15)


def test_each_europium_line_is_drawn_with_one_tip():
    result = unfold(sample("eu152.txt"))
    tips, _ = find_peaks(result.lines)
    for peak in result.peaks:
        heights = result.lines[tips[np.abs(tips - peak.position) < 0.3 * peak.fwhm]]
        assert np.count_nonzero(heights > 0.1 * heights.max(initial=0)) <= 1, peak.position
