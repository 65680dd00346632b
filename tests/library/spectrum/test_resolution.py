import numpy as np
import pytest

from echolume import estimate_widths, read_spectrum, unfold
from echolume.spectrum.analysis import Request, analyse
from support.detector import detector
from support.spectrum_samples import spectrum_sample
from support.trials import coverage, detection, resolved, simulations

DOUBLET, SINGLE = [5e4, 5e4], [1e5]
EUROPIUM = np.array([121.8, 244.7, 344.3, 411.1, 444.0, 778.9, 867.4, 964.1, 1085.8, 1112.1, 1408.0])


@pytest.mark.parametrize("areas", [DOUBLET, SINGLE], ids=["doublet", "single"])
@pytest.mark.parametrize(
    "options", [{}, {"width_error": -0.05}, {"estimated": True, "extra_lines": True}], ids=str
)
def test_a_doublet_is_resolved_and_a_single_line_is_not_split(areas, options, backend):
    assert resolved(40, areas, backend=backend, **options) >= 0.95


def test_a_tail_is_not_taken_for_a_second_line():
    assert resolved(20, SINGLE, tail=0.05) >= 0.9


@pytest.mark.parametrize(
    ("areas", "shape"), [(SINGLE, {}), ([1500], {"level": 3000}), (DOUBLET, {})], ids=str
)
def test_one_sigma_covers_about_two_thirds(areas, shape):
    assert coverage(120, areas, fwhm=7, **shape) == pytest.approx([0.68, 0.68], abs=0.11)


@pytest.mark.parametrize("strength", [1, 30])
def test_a_compton_continuum_gives_few_false_peaks(strength):
    """A spectrum has up to 13 edges and backscatter humps, of which a few may pass for lines."""
    found = []
    for truth, counts in simulations(15, 0, detector, photopeaks=False, strength=strength):
        result = unfold(counts, fwhm=truth.fwhm)
        in_widths = np.cumsum(1 / truth.fwhm)[[round(peak.position) for peak in result.peaks]]
        assert np.all(in_widths[4:] - in_widths[:-4] > 8)
        assert result.lines.sum() < 0.1 * counts.sum()
        found.append(len(result.peaks))
    assert np.mean(found) < 2.5


@pytest.mark.parametrize(
    ("trials", "kind"), [(20, {}), (10, {"overflow": True}), (3, {"germanium": True})], ids=str
)
def test_whole_spectra_need_no_option(trials, kind):
    got = detection(trials, estimated=True, **kind)
    assert got.found >= 0.95 and got.area_error < 0.04 and got.width_error < 0.05 and got.false.mean() < 2


def sample_peaks(name, backend):
    return analyse(Request(spectrum=read_spectrum(spectrum_sample(name))), backend=backend).peaks


def test_the_europium_lines_are_found_once_each(backend):
    energies, fwhms = np.array(
        [(peak.energy, peak.fwhm_kev) for peak in sample_peaks("eu152.txt", backend) if peak.energy > 100]
    ).T
    near = np.abs(energies[:, None] - EUROPIUM) < fwhms[:, None] / 3
    assert near.any(axis=0).sum() >= 9 and (~near.any(axis=1)).sum() <= 6
    assert np.count_nonzero(np.abs(energies - 344.3) < 25) == 1


def test_the_barium_lines_are_resolved(backend):
    energies = [peak.energy for peak in sample_peaks("Ba133_a.xml", backend) if 250 < peak.energy < 420]
    assert energies == pytest.approx([276.4, 302.9, 356.0, 383.8], abs=8)  # 2σ of the first line.


def test_cobalt_has_two_lines_above_its_lead_x_rays(backend):
    assert [peak.energy for peak in sample_peaks("co60.txt", backend) if peak.energy > 100] == pytest.approx(
        [1173.2, 1332.5], abs=20
    )


def test_a_weak_wide_peak_stays_single():
    """The estimated width is too narrow at its Cs-137 line, which has a few hundred counts."""
    peaks = unfold(read_spectrum(spectrum_sample("SGM102432.spe")).counts).peaks
    assert sum(2150 < peak.position < 2500 for peak in peaks) == 1


def test_a_distant_uncertain_bump_does_not_bias_the_widths():
    widths = estimate_widths(read_spectrum(spectrum_sample("eu152.txt")).counts)
    assert widths.at([310, 830, 2880]) == pytest.approx([30.5, 68, 109], rel=0.12)
