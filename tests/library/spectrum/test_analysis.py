import dataclasses

import numpy as np
import pytest

from echolume import InputError, Spectrum, UnfoldSettings
from echolume.spectrum import example
from echolume.spectrum.analysis import Request, analyse
from echolume.spectrum.background import matched_background
from echolume.spectrum.calibration import Calibration
from support.spectrum_files import peaked


def test_the_examples_doublets_are_resolved(backend):
    peaks = analyse(Request(spectrum=example.example_spectrum()), backend=backend).peaks
    lines = sorted(line for group in (*example.DOUBLETS, example.SINGLES) for line in group.items())
    assert [peak.energy for peak in peaks] == pytest.approx([energy for energy, _ in lines], abs=2)
    assert [peak.area for peak in peaks] == pytest.approx([area for _, area in lines], rel=0.08)
    assert peaks[-1].rate == pytest.approx(peaks[-1].area / 600)


def test_a_response_of_one_column_finds_its_line():
    shape = np.exp(-0.5 * ((np.arange(256) - 100) / 4) ** 2)
    response = (shape / shape.sum())[:, None]
    spectrum = dataclasses.replace(
        example.example_spectrum(), counts=np.rint(5e4 * response[:, 0]), edges=None
    )
    request = Request(spectrum=spectrum, response=response, settings=UnfoldSettings(continuum=False))
    (peak,) = analyse(request, backend="cpu").peaks
    assert (peak.position, peak.area) == pytest.approx((100, 5e4), rel=0.01)


@pytest.mark.parametrize(
    "changes",
    [
        {"settings": UnfoldSettings(iterations=9)},
        {"settings": UnfoldSettings(width_scale=1.1)},
        {"settings": UnfoldSettings(channels=(400, 700))},
        {"calibration": Calibration(channels=1024, energy=(5, 3))},
        {"fwhm": "7%"},
        {"background": example.example_spectrum(1), "background_scale": 0.5},
        {"spectrum": example.example_spectrum(2)},
    ],
    ids=lambda changes: next(iter(changes)),
)
def test_earlier_work_never_changes_the_result(changes, backend):
    earlier = analyse(Request(spectrum=example.example_spectrum()), backend=backend)
    request = earlier.request.changed(**changes)
    quick, afresh = analyse(request, backend=backend, earlier=earlier), analyse(request, backend=backend)
    assert quick.peaks == afresh.peaks
    np.testing.assert_array_equal(quick.lines, afresh.lines)
    assert quick.peaks != earlier.peaks or not np.array_equal(quick.lines, earlier.lines)


def test_a_background_is_rebinned_scaled_and_leaves_no_peak(backend):
    counts = peaked({300: 2e4, 700: 1e4}, floor=60)
    spectrum = Spectrum(counts=counts * 1.0, edges=2.0 * np.arange(1025), live_time=100)
    # Counted five times as long, in channels half as wide.
    under = peaked({1400.5: 5e4}, channels=2048, fwhm=24, floor=100, seed=2)
    background = Spectrum(counts=under * 1.0, edges=np.arange(2049.0), live_time=500)
    analysis = analyse(Request(spectrum=spectrum, background=background), backend=backend)
    np.testing.assert_allclose(analysis.unfolding.background, under.reshape(-1, 2).sum(axis=1) / 5)
    assert [round(peak.position) for peak in analysis.peaks] == [300]
    assert "rebinned" in analysis.notices[0]
    with pytest.raises(InputError, match="the background has no live time"):
        matched_background(spectrum, dataclasses.replace(background, live_time=None), None, [])
    with pytest.raises(InputError, match="cannot be matched"):
        matched_background(spectrum, dataclasses.replace(background, edges=None), None, [])


def test_a_rectangular_responses_columns_are_placed_at_their_photopeaks(backend):
    x, centres = np.arange(512)[:, None], 40 + 4 * np.arange(110)
    response = np.exp(-0.5 * ((x - centres) / 5) ** 2) + 0.3 * (x < 0.7 * centres)
    response /= response.sum(axis=0)
    counts = np.random.default_rng(0).poisson(response[:, [30, 80]] @ [2e5, 1e5]).astype(float)
    spectrum = Spectrum(counts=counts, edges=3.0 * np.arange(513))
    request = Request(spectrum=spectrum, response=response, settings=UnfoldSettings(continuum=False))
    analysis = analyse(request, backend=backend)
    assert [peak.energy for peak in analysis.peaks] == pytest.approx([481.5, 1081.5], abs=1.5)
    assert (len(analysis.lines), analysis.lines.argmax()) == (512, 160)
    assert analysis.lines.sum() == pytest.approx(3e5, rel=0.01)


def test_the_files_widths_are_used_only_where_no_peak_stands_out():
    flat = analyse(Request(spectrum=Spectrum(counts=np.full(512, 50.0), fwhm=np.linspace(4, 9, 512))))
    assert flat.widths.at([0, 511]) == pytest.approx([4, 9], rel=0.01) and "stored" in flat.notices[0]
    clear = analyse(Request(spectrum=Spectrum(counts=peaked({300: 5e4}), fwhm=np.full(1024, 4.0))))
    assert clear.widths.at(300) == pytest.approx(12, rel=0.03)
