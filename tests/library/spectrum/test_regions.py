import numpy as np
import pytest

from echolume import Calibration, InputError, Spectrum, analyse_spectrum, net_spectrum, sum_region
from echolume.spectrum.regions import sum_request_region

X = np.arange(200)
PEAK = 5000 * np.exp(-0.5 * ((X - 97.3) / 3) ** 2) / (3 * np.sqrt(2 * np.pi))
SLOPE = 900 - 3.0 * X


def test_a_sloping_continuum_is_removed_exactly():
    region = sum_region(Spectrum(counts=PEAK + SLOPE, edges=10 + 2.0 * np.arange(201), live_time=50), 80, 120)
    assert (region.net, region.rate, region.centroid) == pytest.approx((5000, 100, 97.3))
    assert (region.low_kev, region.high_kev, region.energy) == pytest.approx((170, 252, 205.6))
    assert region.continuum_line == pytest.approx((660, 540))
    # The textbook's variance, for equal side bands.
    assert region.net_error**2 == pytest.approx(region.gross + 41 / 14 * region.continuum)


def test_a_band_cut_by_the_spectrums_end_still_gives_the_slope():
    assert sum_region(SLOPE, 2, 60).net == pytest.approx(0, abs=1e-8)
    assert "one side" in sum_region(SLOPE, 0, 60).notices[0]
    assert sum_region(SLOPE, 0, 199).net == sum_region(SLOPE, 0, 199, side=0).net == SLOPE.sum()


def test_kev_follow_the_users_calibration():
    region = sum_region(
        PEAK + SLOPE, 240, 360, unit="keV", calibration=Calibration(channels=200, energy=(0, 3))
    )
    assert (region.first, region.last, region.energy) == (80, 120, pytest.approx(291.9))


def test_the_errors_are_the_scatter_with_a_rebinned_background():
    rng = np.random.default_rng(1)
    regions = []
    nets = []
    for _ in range(1000):
        spectrum = Spectrum(counts=rng.poisson(PEAK + SLOPE) * 1.0, edges=np.arange(201.0), live_time=300)
        other = Spectrum(counts=rng.poisson(200, 90) * 1.0, edges=2.5 * np.arange(91) - 3.2, live_time=100)
        regions.append(sum_region(spectrum, 85, 112, background=other))
        nets.append(net_spectrum(spectrum, other))
    for name, truth in (
        ("net", 5000),
        ("background", 28 * 240),
        ("centroid", 97.3),
        ("continuum", 28 * 364.5),
    ):
        values = [getattr(region, name) for region in regions]
        error = np.mean([getattr(region, f"{name}_error") for region in regions])
        assert np.std(values) == pytest.approx(error, rel=0.07), name
        assert np.mean(values) == pytest.approx(truth, abs=0.15 * error), name
    counts = np.array([net.counts for net in nets])
    assert counts.mean(axis=0) == pytest.approx(PEAK + SLOPE - 240, abs=6)
    assert np.mean(counts.var(axis=0) / np.mean([net.variance for net in nets], axis=0)) == pytest.approx(
        1, abs=0.02
    )


def test_noise_has_no_centroid():
    assert sum_region(np.random.default_rng(0).poisson(SLOPE), 80, 120).centroid is None


@pytest.mark.parametrize(
    ("low", "high", "options", "message"),
    [
        (50, 40, {}, "up to a higher one"),
        (np.nan, 40, {}, "up to a higher one"),
        (300, 400, {}, "spans channels 0 to 199"),
        (3, 40, {"unit": "keV"}, "no energy calibration"),
        (3, 40, {"side": -1}, "side must be"),
        (3, 40, {"background": SLOPE}, "no live time"),
        (3, 40, {"background": SLOPE, "background_scale": -1}, "scale must be"),
    ],
)
def test_bad_regions_are_refused(low, high, options, message):
    with pytest.raises(InputError, match=message):
        sum_region(SLOPE, low, high, **options)


def test_a_centroids_energy_error_includes_the_calibrations():
    x = np.arange(1024)
    counts = 100 + 1e5 * np.exp(-2.773 * ((x - 330) / 20) ** 2)
    spectrum = Spectrum(counts=counts, edges=2.0 * np.arange(1025))
    unchecked = sum_region(spectrum, 300, 360)
    assert 2 * unchecked.centroid_error < 0.1 and 5 < unchecked.energy_error < 20
    analysis = analyse_spectrum(spectrum, backend="cpu")
    checked = sum_request_region(analysis.request, 300, 360, analysis=analysis)
    assert checked.energy_error == pytest.approx(analysis.peaks[0].energy_error, rel=0.01)
    assert checked.energy_error < unchecked.energy_error / 2
