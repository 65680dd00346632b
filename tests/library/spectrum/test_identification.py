import dataclasses

import numpy as np
import pytest

from echolume import Calibration, InputError, Spectrum, analyse_spectrum, calibrate, identify, read_spectrum
from echolume.spectrum.analysis import Request, analyse
from echolume.spectrum.deviation import Deviation
from echolume.spectrum.energy_axis import EnergyAxis
from echolume.spectrum.identification import identify_peaks
from echolume.spectrum.nuclides import nuclides
from echolume.spectrum.observed import Observed
from echolume.spectrum.result import Peak
from support.mixtures import RADIUM, THORIUM, mixture
from support.sample_sources import NATURAL, SAMPLES
from support.spectrum_files import peaked
from support.spectrum_samples import spectrum_sample


def among(*peaks, germanium=False, level=300.0, live_time=None):
    """Identify (keV, area) peaks, on a flat continuum of `level` counts to a keV."""
    axis = EnergyAxis(np.arange(12_001) / 4)
    channels = np.arange(12_000)
    fwhm = 4 * (np.hypot(1, 0.045 * (channels / 4) ** 0.5) if germanium else 1.8 * (channels / 4 + 2) ** 0.5)
    under = np.full(len(channels), level / 4)
    fitted = under.copy()
    listed = []
    for energy, area in sorted(peaks):
        width = fwhm[round(4 * energy)]
        fitted += area * 0.94 / width * np.exp(-2.773 * ((channels - axis.channel(energy)) / width) ** 2)
        error = (area + level * width / 2) ** 0.5
        position = float(axis.channel(energy))
        listed.append(
            Peak(
                position=position,
                position_error=width * error / area / 2,
                area=area,
                area_error=error,
                fwhm=width,
            )
        )
    observed = Observed(listed, axis, fwhm, fitted, under, 4, live_time)
    return identify_peaks(observed, Deviation.usual(observed.fwhm_at), {}, ())[0]


def europium_in_germanium():
    lines = [line for line in nuclides()["Eu-152"] if line.intensity > 0.5 and line.energy > 100]
    return [(line.energy, 1e6 * line.intensity / line.energy**0.8) for line in lines]


def test_companions_outweigh_nearness():
    assert among((122.5, 1e5), (136.5, 1.2e4), germanium=True).names == ["Co-57"]
    europium = [(244.7, 19e3), (344.3, 52e3), (778.9, 13e3), (964.1, 12e3), (1100, 20e3), (1408, 12e3)]
    assert among((122.1, 1e5), *europium).names == ["Eu-152"]
    assert among((511, 1e5), (1274.5, 25e3)).names == ["Na-22"]
    alone = among((511, 1e5))
    assert alone.names == [] and str(alone.labels[0]) == "Annihilation"


def test_a_nuclide_whose_strong_companion_is_missing_is_not_named():
    assert "Co-60" not in among((1332.5, 1e5), germanium=True).names
    (cobalt,) = among((1173.2, 1e5), (1332.5, 9e4)).nuclides
    assert cobalt.confidence > 0.99
    assert [(match.line.energy, match.peak) for match in cobalt.found] == [(1173.23, 0), (1332.49, 1)]


def test_a_line_that_should_show_is_listed_as_missing():
    peaks = [peak for peak in europium_in_germanium() if peak[0] != 867.38]
    (europium,) = among(*peaks, germanium=True, level=3e4).nuclides
    assert 867.38 in [match.line.energy for match in europium.missing]
    assert all(match.line.intensity < 0.5 for match in europium.missing if match.line.energy != 867.38)


def test_peaks_share_one_error_of_calibration():
    assert among((1173.2 + 25, 1e5), (1332.5 + 28, 9e4)).names == ["Co-60"]
    assert "Co-60" not in among((1173.2 - 45, 1e5), (1332.5 + 45, 9e4)).names


def test_a_peak_that_several_nuclides_would_give_is_left_open():
    result = among((159, 1e5), germanium=True)
    assert result.names == [] and str(result.labels[0]) == ""
    assert {"Sc-47", "Te-123m"} <= set(result.labels[0].candidates)


def test_a_decay_chain_is_found_as_one():
    result = among(
        (238.6, 4e4), (338.3, 7e3), (583.2, 11e3), (727.3, 2e3), (911.2, 7e3), (968, 5e3), (2614.5, 3e3)
    )
    assert {"Ac-228", "Pb-212", "Bi-212", "Tl-208"} <= set(result.names)
    assert {nuclide.chain for nuclide in result.nuclides} == {"Th-232"}


@pytest.mark.parametrize(
    ("peaks", "germanium", "label"),
    [
        ([(661.7, 1e5), (450, 4e3)], False, "Compton edge of Cs-137 661.66"),
        ([(661.7, 1e5), (190, 4e3)], False, "Backscatter of Cs-137 661.66"),
        ([(661.7, 1e6), (1323.3, 3e3)], True, "Sum of Cs-137 661.66 + Cs-137 661.66"),
        ([(1173.2, 1e5), (1332.5, 9e4), (2505.7, 9e3)], True, "Sum of Co-60 1173.23 + Co-60 1332.49"),
        ([(165.86, 1e5), (33.3, 6e4), (199.16, 8e3)], True, "Sum of Ce-139 33.3 X + Ce-139 165.86"),
        ([(1368.6, 2e5), (2754, 1e5), (2243, 1e4)], True, "Single escape of Na-24 2754.05"),
        ([(1368.6, 2e5), (2754, 1e5), (1732, 1e4)], True, "Double escape of Na-24 2754.05"),
        ([(122.1, 1e6), (136.5, 1e5), (93.5, 2e4)], False, "X-ray escape of Co-57 122.06"),
        ([(661.7, 1e5), (74.2, 2e4)], False, "X-ray of Pb"),
        ([(661.7, 1e5), (32.1, 2e4)], False, "X-ray of Cs-137"),
    ],
)
def test_artefacts_get_a_kind_and_a_parent_and_no_nuclide(peaks, germanium, label):
    result = among(*peaks, germanium=germanium)
    assert str(result.labels[sorted(peaks).index(peaks[-1])]) == label
    assert len(result.names) == 1


def test_a_weak_source_is_not_taken_for_the_sum_of_lines_that_never_coincide():
    barium = [(81, 6e5), (276.4, 8e4), (302.9, 18e4), (356, 55e4), (383.9, 7e4)]
    assert among(*barium, (660, 2e4)).names == ["Ba-133", "Cs-137"]  # 303 + 356 keV


@pytest.mark.parametrize("kind", ["NaI", "LaBr", "HPGe"])
def test_a_simulated_mixture_is_identified_and_its_energy_errors_hold(kind):
    sources = [{"Cs-137": 1}, {"Co-60": 1}, {"Ba-133": 1}]
    spectrum, _, energies = mixture(np.random.default_rng(1), kind, sources, counts=3e5, close=0.1)
    analysis = analyse_spectrum(spectrum, backend="cpu")
    assert set(analysis.identification.names) - NATURAL == {"Cs-137", "Co-60", "Ba-133"}
    assert not analysis.identification.calibration_suspect
    for peak in analysis.peaks:
        true = np.interp(peak.position, np.arange(len(energies)), energies)
        assert abs(peak.energy - true) < 3 * peak.calibration_error < 2.5 * peak.fwhm_kev


def test_a_shielded_source_is_still_named():
    spectrum = mixture(np.random.default_rng(2), "LaBr", [{"Eu-152": 1}], counts=3e5, lead_mm=12).spectrum
    assert identify(spectrum, backend="cpu").names == ["Eu-152"]


def test_a_wrong_calibration_is_noticed():
    made = mixture(np.random.default_rng(3), "NaI", [RADIUM, {"K-40": 1}], counts=3e5, gain=1.09, offset=15)
    analysis = analyse_spectrum(made.spectrum, backend="cpu")
    assert analysis.identification.calibration_suspect and "calibration seems wrong" in analysis.notices[0]
    assert {"Bi-214", "K-40"} <= set(analysis.identification.names) <= NATURAL


def test_the_users_names_override_and_survive_a_refit():
    spectrum = mixture(
        np.random.default_rng(4), "NaI", [{"Cs-137": 1}, {"K-40": 1}], gain=1, offset=0
    ).spectrum
    first = analyse(Request(spectrum=spectrum), backend="cpu")

    def near(analysis, energy):
        return min(analysis.peaks, key=lambda peak: abs(peak.energy - energy))

    request = first.request.named(near(first, 662), "ag110m").named(near(first, 1461), " my\nmarker ")
    request = request.changed(settings=request.settings.changed(width_scale=1.03))
    second = analyse(request, backend="cpu", earlier=first)
    assert [str(near(second, energy).label) for energy in (662, 1461)] == ["Ag-110m 657.76", "my marker"]
    assert [(each.name, each.confidence) for each in second.identification.nuclides] == [("Ag-110m", 1)]
    third = analyse(request.named(near(second, 662), ""), backend="cpu", earlier=second)
    assert third.identification.names == ["Cs-137"]


def test_a_fitted_calibrations_error_grows_outside_its_points_and_shrinks_with_more():
    made = mixture(np.random.default_rng(5), "NaI", [THORIUM, {"K-40": 1}], counts=1e6)
    spectrum = dataclasses.replace(made.spectrum, edges=None)

    def errors(*lines):
        points = [(np.interp(line, made.energies, np.arange(len(made.energies))), line) for line in lines]
        calibration = calibrate(spectrum, points)
        deviation = Deviation.of(calibration, lambda energy: 1.8 * np.maximum(energy, 1) ** 0.5)
        shown = calibration.axis.energy(np.interp([240, 1460, 2600], made.energies, np.arange(1024)))
        assert (np.abs(shown - [240, 1460, 2600]) < 3 * deviation.errors(shown)).all()
        return deviation.errors(shown)

    two = errors(1460.82, 2614.51)
    assert two[0] > 4 * two[1]
    assert errors(238.63, 583.19, 1460.82, 2614.51)[0] < two[0] / 3


def test_calibrate_takes_channels_or_rough_energies():
    x = np.arange(1024)
    counts = 50 + 2000 * sum(np.exp(-2.773 * ((x - line) / 12) ** 2) for line in (325.83, 725.41))
    stored = Spectrum(counts=counts, edges=1.9 * np.arange(1025))
    by_energy = calibrate(stored, [(615, "137Cs"), (1385, 1460.82)], unit="keV")
    assert by_energy.energy == pytest.approx((10, 2), abs=0.05)
    assert calibrate(counts, {300: 600, 700: 1400}, refine=False).energy == pytest.approx((0, 2), abs=1e-6)
    assert set(identify(stored, calibration=by_energy).names) == {"Cs-137", "K-40"}


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda counts: calibrate(counts, []), "at least one line"),
        (lambda counts: calibrate(counts, [326, 725]), "must be pairs"),
        (lambda counts: calibrate(counts, [(5000, "K-40")]), "no peak at 5000"),
        (lambda counts: calibrate(counts, [(326, "Co-60")]), "several strong lines"),
        (lambda counts: calibrate(counts, [(100, "K-40")]), "no peak stands out"),
        (lambda counts: calibrate(counts, [(326, "K-40"), (725, "Cs-137")]), "must rise"),
        (lambda counts: calibrate(counts, [(662, "Cs-137")], unit="keV"), "no energy calibration"),
        (lambda counts: identify(counts), "no energy calibration"),
        (lambda counts: identify(counts, calibration=(0, 2)), "must be a Calibration"),
        (lambda counts: identify(counts, calibration=Calibration(channels=512, energy=(0, 2))), "is for 512"),
        (lambda counts: identify(counts, colour=1), "unknown setting"),
    ],
)
def test_bad_input_is_refused(call, message):
    x = np.arange(1024)
    with pytest.raises(InputError, match=message):
        call(50 + 2000 * sum(np.exp(-2.773 * ((x - line) / 12) ** 2) for line in (325.83, 725.41)))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("energy", [(0, 0.002), (0, 50), (-5000, 2), (-600, 2), (1e5, 1)])
def test_any_energy_range_gives_a_result(energy):
    x = np.arange(1024)
    counts = 50 + 2000 * sum(np.exp(-2.773 * ((x - line) / 12) ** 2) for line in (200, 300, 725))
    analysis = analyse_spectrum(counts, calibration=Calibration(channels=1024, energy=energy), fwhm="12")
    assert len(analysis.peaks) == 3 and all(np.isfinite(peak.energy_error) for peak in analysis.peaks)
    assert all(nuclide.confidence < 0.9 for nuclide in analysis.identification.nuclides)


@pytest.mark.parametrize("sample", SAMPLES, ids=str)
def test_a_samples_sources_are_named_and_no_others(sample):
    spectrum = read_spectrum(spectrum_sample(sample.file))
    analysis = analyse_spectrum(spectrum, calibration=sample.calibration(spectrum), backend="cpu")
    result = analysis.identification
    assert sample.sources <= set(result.names) <= sample.sources | NATURAL
    assert result.calibration_suspect == (str(sample) == "gui_test_data_lab_sources.cnf")
    lines = [peak.label.lines[0] for peak in analysis.peaks if peak.label.lines]
    assert len(lines) == len(set(lines))
    for peak in analysis.peaks:
        if peak.label.kind == "gamma" and peak.label.shares[0] > 0.9 and peak.label.lines[0].intensity > 5:
            assert abs(peak.energy - peak.label.lines[0].energy) < 3 * peak.energy_error


def test_germanium_has_names_and_small_errors_for_nearly_all_peaks():
    peaks = analyse_spectrum(read_spectrum(spectrum_sample("8H4275.Chn")), backend="cpu").peaks
    assert sum(not str(peak.label) for peak in peaks) < len(peaks) / 8
    assert max(peak.calibration_error for peak in peaks) < 1


def test_a_small_crystals_escape_peak_is_no_second_source():
    europium = [(40, 6e4), (121.8, 24e3), (244.7, 2900), (344.3, 5300), (778.9, 700), (1100, 660)]
    result = among(*europium, (90, 3200), level=30)
    assert result.names == ["Eu-152"] and result.labels[1].kind != "gamma"


def test_a_weak_high_line_has_its_escape_peak_among_many_stronger_lines():
    result = among(*europium_in_germanium(), (2103.5, 200), (2614.5, 1500), germanium=True, level=30)
    assert result.labels[-2].kind == "single escape"


def test_slow_counting_gives_no_pile_up():
    peaks = [(661.7, 1e5), (1323.3, 1e3)]
    assert among(*peaks, level=3, live_time=10).labels[1].kind == "sum"
    assert among(*peaks, level=3, live_time=1e5).labels[1].kind != "sum"


def test_both_peaks_of_an_x_ray_doublet_are_named():
    labels = among((39.5, 2e5), (40.1, 4e5), *europium_in_germanium(), germanium=True).labels
    assert [str(label) for label in labels[:2]] == ["X-ray of Eu-152"] * 2


def test_a_blend_that_was_fitted_as_two_peaks_gives_each_its_line():
    europium = [(121.8, 29e4), (244.7, 5e4), (344.3, 12e4), (778.9, 14e3), (964.1, 11e3), (1408, 1e4)]
    labels = among(*europium, (1086, 11e3), (1114, 1e4)).labels
    assert [str(label) for label in labels[5:7]] == ["Eu-152 1085.84", "Eu-152 1112.08"]


def test_two_peaks_on_unrelated_lines_do_not_show_a_wrong_calibration():
    counts = peaked(dict.fromkeys((230, 450, 670), 6e4))
    spectrum = Spectrum(counts=counts, edges=2.0 * np.arange(len(counts) + 1) - 1)
    result = identify(spectrum, backend="cpu")
    assert result.names == [] and "seems wrong" not in " ".join(result.notices)


def test_thoriated_tungstens_x_rays_are_not_americium():
    thorium = [(238.6, 4e4), (338.3, 7e3), (583.2, 11e3), (727.3, 2e3), (911.2, 7e3), (968, 5e3)]
    assert "Am-241" not in among((60, 4e4), *thorium).names
