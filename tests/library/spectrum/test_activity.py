from dataclasses import replace

import numpy as np
import pytest

from echolume import InputError, activities, analyse_spectrum, fit_efficiency, read_spectrum
from support.known_sources import measured, true_curve, true_efficiency
from support.spectrum_samples import spectrum_sample


def analysed(sources, fwhm=3.0, names=(), **options):
    return analyse_spectrum(measured(sources, fwhm=fwhm, **options), fwhm=f"{fwhm}keV", names=names)


@pytest.fixture(scope="module")
def europium():
    return analysed({"Eu-152": 50_000})


def test_a_known_source_gives_the_efficiency_and_that_gives_other_activities(europium):
    # One half-life before the measurement.
    curve = fit_efficiency(europium, "Eu-152 100 kBq ± 2% 2010-08-28")
    assert curve.at([130, 662, 1332]) == pytest.approx(true_efficiency([130, 662, 1332]), rel=0.01)
    truth = {"Cs-137": 8000, "Co-60": 3000}
    result = activities(analysed(truth | {"Am-241": 1e5}, live_time=400, seed=1), curve)
    for name, activity in truth.items():
        assert result.nuclides[name].value == pytest.approx(activity, rel=0.03)
        assert 0.025 < result.nuclides[name].error / activity < 0.04
    assert result.nuclides["Am-241"].value is None
    assert "outside the efficiency curve" in result.nuclides["Am-241"].note


def test_further_spectra_add_their_points(europium):
    earlier = fit_efficiency(europium, "Eu-152 50 kBq 1%")
    curve = fit_efficiency(analysed({"Am-241": 1e5}), "Am-241 100 kBq 1%", earlier=earlier)
    assert curve.at([60, 90, 662]) == pytest.approx(true_efficiency([60, 90, 662]), rel=0.02)


def test_a_chain_is_one_source():
    analysis = analysed({"Pb-212": 2e4, "Bi-212": 2e4, "Tl-208": 0.3593 * 2e4, "Ac-228": 2e4, "Ra-224": 2e4})
    curve = fit_efficiency(analysis, "Th-232 20 kBq 2000-01-01")
    assert curve.at([583, 727, 911]) == pytest.approx(true_efficiency([583, 727, 911]), rel=0.03)


def test_the_curves_error_is_not_averaged_over_lines(europium):
    activity = activities(europium, true_curve(error=0.05)).nuclides["Eu-152"]
    assert (activity.value, activity.error) == (
        pytest.approx(50_000, rel=0.005),
        pytest.approx(2500, rel=0.02),
    )


def test_lines_that_disagree_widen_the_error():
    activity = activities(analysed({"Co-60": 1e5}, factors={1332: 0.8}), true_curve()).nuclides["Co-60"]
    assert (activity.value, activity.error) == pytest.approx((9e4, 1e4), rel=0.03)
    assert "disagree" in activity.note


@pytest.mark.parametrize(
    ("name", "fwhm", "names"),
    [("Ba-133", 8, ()), ("Co-57", 40, [(126, "Co-57")])],
    ids=["identified", "named"],
)
def test_lines_in_one_peak_are_counted_together(name, fwhm, names):
    # 79.6 keV is 7% of Ba-133's peak at 81 keV, and 136 keV is 11% of Co-57's at 122 keV.
    analysis = analysed({name: 5000}, fwhm=fwhm, names=names)
    strongest = np.argmax([peak.area * (peak.energy < 150) for peak in analysis.peaks])
    assert activities(analysis, true_curve()).peaks[strongest].value == pytest.approx(5000, rel=0.03)


def test_a_peak_that_two_nuclides_share_is_left_out():
    analysis = analysed({"Eu-152": 5e4, "Eu-154": 4e4}, fwhm=6)
    result = activities(analysis, true_curve())
    shared = min(range(len(analysis.peaks)), key=lambda index: abs(analysis.peaks[index].energy - 122.4))
    assert (result.peaks[shared].value, result.peaks[shared].note[:6]) == (None, "shares")
    assert [result.nuclides[name].value for name in ("Eu-152", "Eu-154")] == pytest.approx(
        [5e4, 4e4], rel=0.02
    )


@pytest.mark.parametrize(
    ("change", "source", "message"),
    [
        ({"live_time": None}, "Eu-152 50 kBq", "no live time"),
        ({"edges": None}, "Eu-152 50 kBq", "no energy calibration"),
        ({"start": None}, "Eu-152 50 kBq 2020-01-01", "no start time"),
        ({}, "Eu-152 50 Bq", "check the activity, its unit"),
        ({}, "Na-22 50 kBq", "no clear peak is named Na-22"),
    ],
)
def test_what_is_missing_is_named(europium, change, source, message):
    request = europium.request.changed(spectrum=replace(europium.request.spectrum, **change))
    with pytest.raises(InputError, match=message):
        fit_efficiency(replace(europium, request=request), source)


def test_one_measured_nuclide_gives_a_curve_on_which_anothers_lines_agree():
    """The certificate is not known, so the activity is arbitrary. The curve's shape is what is tested."""
    analysis = analyse_spectrum(read_spectrum(spectrum_sample("8H4275.Chn")))
    result = activities(analysis, fit_efficiency(analysis, "Eu-154 40 kBq"))
    mean = result.nuclides["Sb-125"].value
    lines = [
        each for each in result.peaks if each.nuclide == "Sb-125" and each.value and each.error < 0.05 * mean
    ]
    assert len(lines) >= 6
    assert all(abs(each.value - mean) < 3 * each.error for each in lines)
    back = activities(analysis, fit_efficiency(analysis, f"Sb-125 {mean:.0f} Bq"))
    assert back.nuclides["Eu-154"].value == pytest.approx(40_000, rel=0.03)


@pytest.mark.parametrize(("file", "name"), [("Ba133_a.xml", "Ba-133"), ("data_am241.n42", "Am-241")])
def test_part_of_a_measurement_predicts_the_rest(file, name):
    spectrum = read_spectrum(spectrum_sample(file))
    part = np.random.default_rng(0).binomial(spectrum.counts.astype(int), 0.7).astype(float)
    first = analyse_spectrum(replace(spectrum, counts=part, live_time=0.7 * spectrum.live_time))
    rest = analyse_spectrum(
        replace(spectrum, counts=spectrum.counts - part, live_time=0.3 * spectrum.live_time)
    )
    activity = activities(rest, fit_efficiency(first, f"{name} 100 kBq")).nuclides[name]
    assert abs(activity.value - 1e5) < 2 * activity.error < 5e4


def test_an_activitys_error_includes_the_areas_model_error():
    analysis = analysed({"Cs-137": 1e6})
    (peak,) = analysis.peaks
    doubtful = replace(analysis, peaks=(replace(peak, area_model_error=0.2 * peak.area),))
    activity = activities(doubtful, true_curve()).nuclides["Cs-137"]
    assert activity.error / activity.value == pytest.approx(0.2, rel=0.01)
