import dataclasses
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from echolume import InputError, Spectrum, UnfoldSettings, read_spectrum
from echolume.spectrum.analysis import Request, analyse
from echolume.spectrum.calibration import Calibration, Draft, Point, point_near, width_residual
from echolume.spectrum.energy_axis import EnergyAxis
from echolume.spectrum.settings_file import (
    load_calibration,
    load_unfold_settings,
    save_calibration,
    save_unfold_settings,
)
from echolume.spectrum.width_text import widths_from_text
from support.spectrum_samples import spectrum_sample


def points(pairs):
    return [Point(channel=channel, energy=energy) for channel, energy in pairs]


@given(st.floats(-20, 20), st.floats(0.5, 3), st.floats(-1e-4, 5e-4))
def test_exact_lines_give_back_their_polynomial(offset, gain, bend):
    truth = np.polynomial.Polynomial([offset, gain, bend])
    fitted = Calibration.fit(points((x, truth(x)) for x in (900, 100, 400, 650)), 1024)
    np.testing.assert_allclose(fitted.axis.energy(np.arange(1024)), truth(np.arange(1024)), atol=1e-3)
    assert fitted.axis.channel(truth(333)) == pytest.approx(333, abs=1e-3)


def test_an_uncertain_peak_counts_for_little_and_shows_its_residual():
    stray = Point(channel=500, channel_error=30, energy=990)
    fitted = Calibration.fit([*points([(100, 200), (900, 1800)]), stray], 1024, degree=1)
    assert fitted.energy == pytest.approx((0, 2), abs=1e-3)
    assert fitted.energy_residual(stray) == pytest.approx(10, abs=1e-3)


def test_one_line_sets_the_gain_of_the_stored_calibration_or_of_a_line_through_zero():
    assert Calibration.fit(points([(300, 660)]), 1024).energy == pytest.approx((0, 2.2))
    stored = 30 + np.arange(1025) - 0.5
    assert Calibration.fit(points([(300, 660)]), 1024, stored=stored).energy == pytest.approx((60, 2))


@pytest.mark.parametrize(
    ("pairs", "message"),
    [
        ([(100, 600), (200, 300)], "energy must rise with the channel"),
        ([(100, 600), (100, 700)], "energy must rise with the channel"),
        ([(100, 100), (200, 300), (300, 400)], "does not rise at channel 35[01]; use a straight line"),
    ],
)
def test_an_energy_that_falls_anywhere_is_refused(pairs, message):
    with pytest.raises(InputError, match=message):
        Calibration.fit(points(pairs), 1024)


def test_widths_are_fitted_without_any_energy():
    measured = [Point(channel=x, fwhm=np.sqrt(20 + 1.5 * x)) for x in (100, 400, 900)]
    fitted = Calibration.fit(measured, 1024)
    assert fitted.energy is None
    assert fitted.widths.at(650) == pytest.approx(np.sqrt(995))
    assert width_residual(fitted.widths, Point(channel=650, fwhm=np.sqrt(995) / 1.1)) == pytest.approx(0.1)
    assert Draft(points=tuple(measured), widths=False).fitted(Spectrum(counts=np.ones(1024))) is None


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("12", {0: 12, 900: 12}),
        ("12,5 keV", {0: 6.25, 900: 6.25}),
        ("12@300", {300: 12, 900: 12 * np.sqrt(1901 / 701)}),
        ("7 %", {280.33: 0.07 * 661.657 / 2}),
        ("45keV @ 701", {300: 22.5}),
        ("9@100,30@900", {100: 9, 900: 30}),
        ("10% at 301 keV; 30 ch at 1901 keV", {100: 15.05, 900: 30}),
    ],
)
def test_widths_are_understood_as_people_state_them(text, expected):
    widths = widths_from_text(text, EnergyAxis(100 + 2.0 * np.arange(1025)), 1024)
    assert widths.at(list(expected)) == pytest.approx(list(expected.values()), rel=1e-3)


@pytest.mark.parametrize("text", ["wide", "0", "-3", "7%", "5 9", "5@2000", "5@3%"])
def test_a_width_that_cannot_be_used_is_quoted(text):
    with pytest.raises(InputError, match=repr(text)):
        widths_from_text(text, None, 1024)


def test_calibrations_and_settings_come_back_from_their_files(tmp_path):
    measured = [Point(channel=x, fwhm=x / 30, energy=2.1 * x, label="Ω") for x in (100.5, 400, 900)]
    calibration, settings = Calibration.fit(measured, 1024), UnfoldSettings(iterations=7, channels=(5, 90))
    save_calibration(calibration, tmp_path / "c.json")
    save_unfold_settings(settings, "7%", tmp_path / "s.json")
    assert load_calibration(tmp_path / "c.json") == calibration
    assert load_unfold_settings(tmp_path / "s.json") == (settings, "7%")
    with pytest.raises(InputError, match=r"s\.json: it holds no calibration"):
        load_calibration(tmp_path / "s.json")


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ({"version": 2}, "its version is 2"),
        ({"channels": None}, "channels must be a whole number"),
        ({"energy": [0, -1]}, "does not rise"),
        ({"energy": "2x"}, "finite coefficients"),
        ({"widths": {"d": 1}}, "must give a"),
        ({"points": [{"channel": "x"}]}, "channel must be a finite"),
        ({"gain": 2}, "unknown entry 'gain'"),
    ],
)
def test_a_wrong_calibration_file_says_what_is_wrong(tmp_path, entries, message):
    document = {"format": "echolume-spectrum-calibration", "version": 1, "channels": 1024} | entries
    (tmp_path / "c.json").write_text(json.dumps(document))
    with pytest.raises(InputError, match=message):
        load_calibration(tmp_path / "c.json")


def test_recalibrating_a_real_spectrum_places_its_overlapped_barium_lines():
    request = Request(spectrum=read_spectrum(spectrum_sample("gui_test_data_lab_sources.cnf")))
    stored = analyse(request, backend="cpu")
    assert min(abs(peak.energy - 619.5) for peak in stored.peaks) < 0.5
    clicked = {303: 356.01, 620: 661.66, 1144: 1173.23, 1307: 1332.49}
    near = [point_near(request.spectrum.counts, request.axis.channel(at), stored.peaks) for at in clicked]
    assert [point.fwhm is None for point in near] == [True, False, False, False]  # 356 keV has a neighbour.
    assigned = [dataclasses.replace(p, energy=e) for p, e in zip(near, clicked.values(), strict=True)]
    calibration = Draft(points=tuple(assigned), degree=2).fitted(request.spectrum)
    recalibrated = analyse(request.changed(calibration=calibration), earlier=stored)
    for line in (276.40, 302.85, 356.01, 383.85):
        peak = min(recalibrated.peaks, key=lambda peak: abs(peak.energy - line))
        assert peak.energy == pytest.approx(line, abs=0.4)
        assert str(peak.suggestions[0]) == f"Ba-133 {line:g}"
