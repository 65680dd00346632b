import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from echolume import InputError, WidthModel, estimate_widths, fit_peak, unfold
from echolume.errors import Cancelled
from support.unfolding import dense_response, gaussians, noisy_lines, rising_widths

FWHM = rising_widths(512, 6, 18)
COUNTS = noisy_lines(FWHM)
POSITIONS = [153.6, 153.6 + FWHM[153] * 2 / 3, 358.4]


def table(peaks):
    return np.array([(peak.position, peak.area) for peak in peaks]).T


@pytest.mark.parametrize(
    "shape", [{"fwhm": FWHM}, {"response": dense_response(FWHM)}], ids=["fwhm", "response"]
)
def test_peaks_have_their_places_areas_and_rates(shape, backend):
    given = COUNTS.copy()
    result = unfold(given, live_time=50, backend=backend, **shape)
    positions, areas = table(result.peaks)
    assert positions == pytest.approx(POSITIONS, abs=0.3)
    assert areas == pytest.approx([5e4, 5e4, 2e4], rel=0.05)
    assert [(peak.rate, peak.rate_error) for peak in result.peaks] == [
        (peak.area / 50, peak.area_error / 50) for peak in result.peaks
    ]
    assert np.median(result.continuum) == pytest.approx(20, rel=0.05)
    assert result.lines.sum() == pytest.approx(1.2e5, rel=0.01)
    assert np.std(result.residuals) == pytest.approx(1, abs=0.15)
    np.testing.assert_array_equal(given, COUNTS)


def test_a_range_keeps_the_channel_numbers():
    result = unfold(COUNTS, fwhm=FWHM, channels=(280, 450))
    assert table(result.peaks)[0] == pytest.approx(POSITIONS[2:], abs=0.3)
    assert not result.refolded[:280].any() and not result.refolded[451:].any()


def test_a_batch_gives_what_its_spectra_give_alone(backend):
    batch = np.stack([noisy_lines(FWHM, seed) for seed in range(3)])
    for counts, peaks in zip(batch, unfold(batch, fwhm=FWHM, backend=backend).peaks, strict=True):
        np.testing.assert_allclose(table(peaks), table(unfold(counts, fwhm=FWHM).peaks), rtol=0.01)


def test_a_backgrounds_noise_widens_the_errors():
    random, room = np.random.default_rng(3), 300 + gaussians(512, [250], 12) @ [3e4]
    pulls = []
    for _ in range(60):
        counts = random.poisson(room + gaussians(512, [400], 12) @ [5e3])
        peaks = unfold(counts, fwhm=12, background=random.poisson(room / 2), background_scale=2).peaks
        pulls += [(peak.area - 5e3) / peak.area_error for peak in peaks if abs(peak.position - 400) < 3]
        assert not any(abs(peak.position - 250) < 12 for peak in peaks)
    assert len(pulls) == 60 and np.std(pulls) == pytest.approx(1, abs=0.3)


def test_progress_can_cancel():
    def stop(progress):
        if progress.iteration >= 100:
            raise Cancelled("enough")

    with pytest.raises(Cancelled):
        unfold(COUNTS, fwhm=FWHM, iterations=10_000_000, progress=stop)


@settings(max_examples=60)
@given(st.integers(0, 10_000), st.integers(4, 300), st.floats(0.3, 60), st.floats(-3, 9), st.floats(0, 1))
def test_any_counts_give_finite_results(seed, channels, fwhm, decades, filled):
    random = np.random.default_rng(seed)
    counts = 10**decades * random.random(channels) ** 8 * (random.random(channels) < filled)
    counts[random.integers(channels)] += 10**decades
    result = unfold(counts, fwhm=fwhm)
    assert np.isfinite([result.lines, result.continuum, result.refolded, result.residuals]).all()
    assert min(result.lines.min(), result.continuum.min()) >= 0
    for peak in result.peaks:
        assert -0.5 <= peak.position < channels and 0 < peak.area_error < peak.area < np.inf


def with_value(value):
    counts = COUNTS.copy()
    counts[7] = value
    return counts


@pytest.mark.parametrize(
    ("counts", "options", "message"),
    [
        (with_value(-1), {}, "channel 7 is negative"),
        (with_value(np.nan), {}, "channel 7 is not finite"),
        (np.zeros(64), {}, "all zero"),
        (np.stack([COUNTS, 0 * COUNTS]), {}, "spectrum 1 are all zero"),
        (np.ones(32_769), {}, "32,768 channels"),
        (np.full(512, 100), {}, "give the FWHM"),
        (COUNTS, {"fwhm": 0}, "fwhm must be from"),
        (COUNTS, {"fwhm": [3, 4]}, "one for each of 512"),
        (COUNTS, {"fwhm": 3, "response": np.eye(512)}, "not both"),
        (COUNTS, {"response": np.ones((40, 512))}, "transpose"),
        (COUNTS, {"response": -np.eye(512)}, "never negative"),
        (COUNTS, {"iterations": 0}, "iterations must be"),
        (COUNTS, {"background": COUNTS[1:]}, "background must have"),
    ],
)
def test_bad_input_is_named(counts, options, message):
    with pytest.raises(InputError, match=message):
        unfold(counts, **options)


@pytest.mark.parametrize("continuum", [False, True])
@pytest.mark.parametrize(("channels", "fwhm"), [(4, 60), (13, 400), (30, 400)])
def test_peaks_far_wider_than_the_range_leave_one_place_for_a_line(backend, channels, fwhm, continuum):
    result = unfold(np.full(channels, 50), fwhm=fwhm, continuum=continuum, backend=backend)
    assert result.refolded == pytest.approx(50, rel=0.02)
    assert len(result.peaks) <= 1


@pytest.mark.parametrize(
    "call",
    [
        lambda masked: unfold(masked(COUNTS), fwhm=FWHM),
        lambda masked: unfold([COUNTS, masked(COUNTS)], fwhm=FWHM),
        lambda masked: unfold(COUNTS, fwhm=masked(FWHM)),
        lambda masked: unfold(COUNTS, fwhm=FWHM, background=masked(COUNTS)),
        lambda masked: unfold(COUNTS, response=masked(dense_response(FWHM))),
        lambda masked: fit_peak(masked(COUNTS), 358),
        lambda masked: estimate_widths(masked(COUNTS)),
        lambda masked: WidthModel.through([100, 300], masked([5, 9])),
    ],
)
def test_a_mask_is_never_dropped(call):
    with pytest.raises(InputError, match="cannot have masked entries"):
        call(lambda values: np.ma.masked_equal(values, np.max(values)))


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
def test_a_matrix_of_one_row_or_column_is_a_vector():
    peaks = unfold(np.matrix(COUNTS).T, fwhm=np.matrix(FWHM), backend="cpu").peaks
    assert table(peaks)[0] == pytest.approx(POSITIONS, abs=1)
    assert fit_peak(np.matrix(COUNTS), 358) == fit_peak(np.ma.array(COUNTS), 358) == fit_peak(COUNTS, 358)
    assert WidthModel.through(np.matrix([100, 300]), np.matrix([5, 9])).at(300) == pytest.approx(9)


def test_the_longest_spectrum_is_unfolded(backend):
    x, lines = np.arange(32_768), [3000.25, 17_000.5, 32_500.75]
    counts = 20 + sum(4000 * np.exp(-0.5 * ((x - line) / 8) ** 2) for line in lines)
    positions, areas = table(unfold(counts, backend=backend).peaks)
    assert positions == pytest.approx(lines, abs=0.05)
    assert areas == pytest.approx([4000 * 8 * np.sqrt(2 * np.pi)] * 3, rel=0.01)
