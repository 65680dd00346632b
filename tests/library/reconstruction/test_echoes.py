import numpy as np
import pytest
from scipy.ndimage import maximum_filter1d
from scipy.signal import find_peaks, gausspulse, hilbert

from echolume import InputError, read_lines, separate_echoes
from echolume.reconstruction.echoes import find_echoes
from echolume.reconstruction.pulses import Pulse
from echolume.reconstruction.rf_lines import Lines
from echolume.reconstruction.settings import EchoSettings

BAND = {"frequency": 5, "bandwidth": 0.6}
PULSE = EchoSettings(**BAND)
WIDTH = 11.75  # Samples at 40 MHz.


def complex_line(places, amplitudes, length=400):
    in_phase, quadrature = gausspulse((np.arange(length)[:, None] - places) / 40e6, 5e6, 0.6, retquad=True)
    return (in_phase + 1j * quadrature) @ amplitudes


def line(places, amplitudes, length=400, noise=0.01, seed=0):
    return complex_line(places, amplitudes, length).real + np.random.default_rng(seed).normal(
        0, noise, length
    )


def turned(amplitude, degrees):
    return amplitude * np.exp(1j * np.radians(degrees))


def echoes_of(*values, settings=PULSE, **options):
    return find_echoes(Lines(name="lines", values=np.column_stack(values), rate=40), settings, **options)


def test_the_pulse_is_scipys():
    times, pulse = np.linspace(-18, 18, 301), Pulse.gaussian(5 / 40, 0.6)
    np.testing.assert_allclose(pulse.at(times).real, gausspulse(times / 40e6, 5e6, 0.6), atol=1e-4)
    assert pulse.width == pytest.approx(WIDTH, abs=0.01)


@pytest.mark.parametrize("options", [BAND, {}, {**BAND, "pairs": False}])
def test_an_echo_of_any_phase_is_one_reflector_in_its_own_place(backend, options):
    phases = np.arange(-165, 180, 15)
    places = 150 + 0.37 * np.arange(len(phases))
    lines = [line([at], [turned(3, phase)], noise=0) for at, phase in zip(places, phases, strict=True)]
    found = separate_echoes(np.transpose(lines), sampling_rate=40, backend=backend, **options)
    assert found.line.tolist() == list(range(len(phases))) and found.backend == backend
    assert found.sample == pytest.approx(places, abs=0.005)
    assert found.magnitude == pytest.approx(3, rel=1e-3)
    assert found.phase_deg == pytest.approx(phases, abs=0.2)


@pytest.mark.parametrize("apart", [[0.3], [0.4], [0.65], [1.5], [0.7, 0.8], [1] * 5])
def test_echoes_that_overlap_are_recovered_exactly_at_any_phases(backend, apart):
    random = np.random.default_rng(0)
    truths = random.uniform(150, 160, (30, 1)) + WIDTH * np.cumsum([0, *apart])
    amplitudes = turned(random.uniform(0.5, 1, truths.shape), random.uniform(0, 360, truths.shape))
    lines = [line(*echoes, noise=0) for echoes in zip(truths, amplitudes, strict=True)]
    places, found = np.transpose(echoes_of(*lines, backend=backend).reflectors, (1, 0, 2))
    assert places.real == pytest.approx(truths, abs=0.005 * WIDTH)
    assert found == pytest.approx(amplitudes, abs=0.03)


@pytest.mark.parametrize("apart", [0.3, 0.4])
@pytest.mark.parametrize("second", [0.7, -0.7, 0.7j])
def test_a_close_pair_gets_the_pulses_phase_only_if_it_has_it(backend, apart, second):
    truths = [150 + 7.3 * seed + np.array([0, apart * WIDTH]) for seed in range(12)]
    lines = [line(places, [1, second], seed=seed) for seed, places in enumerate(truths)]
    found = echoes_of(*lines, backend=backend).reflectors
    for truth, (places, amplitudes) in zip(truths, found, strict=True):
        assert places == pytest.approx(truth, abs=0.05 * WIDTH)
        if np.isreal(second):
            assert amplitudes == pytest.approx([1, second], abs=0.15)
        else:
            assert np.angle(amplitudes, deg=True) == pytest.approx([0, 90], abs=25)


@pytest.mark.parametrize("apart", [0.5, 0.65, 0.8, 1.5])
def test_two_echoes_that_overlap_are_resolved_in_noise(backend, apart):
    truths = [150 + 7.3 * seed + np.array([0, apart * WIDTH]) for seed in range(12)]
    lines = [line(places, [1, turned(0.7, 30 * seed)], seed=seed) for seed, places in enumerate(truths)]
    found = echoes_of(*lines, backend=backend).reflectors
    for truth, (places, amplitudes) in zip(truths, found, strict=True):
        assert places == pytest.approx(truth, abs=0.05 * WIDTH)
        assert np.abs(amplitudes) == pytest.approx([1, 0.7], abs=0.15)
    if apart == 0.65:
        assert len(find_peaks(np.abs(hilbert(lines[0])), prominence=0.1)[0]) == 1


@pytest.mark.parametrize("scale", [1e-6, 3000])
def test_a_long_line_gives_each_reflector_once_whatever_its_offset(backend, scale):
    random = np.random.default_rng(1)
    truth = 40 + np.cumsum(random.uniform(45, 120, 70))
    amplitudes = turned(random.uniform(0.15, 1, 70), random.uniform(0, 360, 70))
    echoes = echoes_of(scale * (2 + line(truth, amplitudes, round(truth[-1]) + 40)), backend=backend)
    assert echoes.sample == pytest.approx(truth, abs=0.05 * WIDTH)
    assert echoes.magnitude / scale == pytest.approx(np.abs(amplitudes), abs=0.02)
    assert np.std(echoes.fitted(0) - echoes.measured(0)) / scale < 0.011


def test_echoes_that_the_ends_cut_are_found(backend):
    found = echoes_of(line([2.5, 397.2], turned(1, [50, -100]), noise=0), backend=backend)
    assert found.sample == pytest.approx([2.5, 397.2], abs=0.1)


def test_the_speed_of_sound_sets_the_depths_alone():
    values = line([200], [1], noise=0)
    tissue = separate_echoes(values, sampling_rate=40, **BAND)
    steel = separate_echoes(values, sampling_rate=40, sound_speed=5900, **BAND)
    assert (*tissue.depth_mm, *steel.depth_mm, *steel.time_us) == pytest.approx((3.85, 14.75, 5), abs=1e-3)


@pytest.mark.parametrize("demodulated", [0, 4.5, 5])
@pytest.mark.parametrize("given", ["band", "nothing", "pulse"])
def test_iq_lines_give_their_echoes(backend, demodulated, given):
    places = np.array([80.3, 200.6, 207, 330.1])
    amplitudes = turned(np.array([0.6, 1, 0.7, 0.4]), [10, 100, -60, 170])
    down = np.exp(-2j * np.pi * demodulated / 40 * np.arange(400))
    pulse = complex_line([200], [1]) * down / down[200]
    options = {"band": BAND, "nothing": {}, "pulse": {"pulse": pulse}}[given]
    values = complex_line(places, amplitudes) * down
    found = separate_echoes(values, sampling_rate=40, backend=backend, **options)
    assert found.sample == pytest.approx(places, abs=0.03)
    expected = amplitudes * np.exp(-2j * np.pi * demodulated / 40 * places)
    assert turned(found.magnitude, found.phase_deg) == pytest.approx(expected, abs=0.02)
    assert found.fitted() == pytest.approx(values, abs=0.01)


def test_real_speckle_is_explained_without_echoes_that_cancel(sample, backend):
    with read_lines(sample("../raw/MouseLiverRF.mha")) as raw:
        lines = raw[0].T[:, ::16]
    found = separate_echoes(lines, sampling_rate=60, backend=backend)
    assert found.frequency == pytest.approx(12, rel=0.15)
    measured = lines - lines.mean(axis=0)
    fitted = np.column_stack([found.fitted(index) for index in range(lines.shape[1])])
    assert np.std(fitted - measured) < 0.3 * measured.std()
    envelope = maximum_filter1d(np.abs(hilbert(measured, axis=0)), 9, axis=0)
    ratios = found.magnitude / envelope[found.sample.round().astype(int), found.line]
    assert np.quantile(ratios, 0.9) < 2 and found.cancelling.mean() < 0.1
    assert found.cancelling[found.magnitude > 3 * np.abs(measured).max(axis=0)[found.line]].all()


def test_echoes_that_cancel_each_other_are_marked(backend):
    places = np.array([100, 200, 200 + 0.23 * WIDTH, 300, 300 + 0.65 * WIDTH])
    opposite = -np.exp(2j * np.pi * 5 / 40 * 0.23 * WIDTH)
    found = echoes_of(line(places, [0.1, 1, opposite, 1, -1], noise=0), backend=backend)
    assert found.cancelling.tolist() == [False, True, True, False, False]


@pytest.mark.gpu
def test_lines_on_the_device_are_searched_there():
    import cupy

    found = separate_echoes(cupy.asarray(line([200], [1j], noise=0)), sampling_rate=40, **BAND)
    assert found.backend == "cuda" and found.phase_deg == pytest.approx([90], abs=0.1)


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        (np.ones((1, 400)), {}, "at least 16 samples"),
        (np.full(400, np.nan), {}, "NaN"),
        (np.ones(400), {"sound_speed": 1.54}, "sound_speed must be"),
        (np.ones(400), {"pulse": [1, -1], "frequency": 5}, "either"),
        (np.ones(400, complex), {"pulse": [1, -1]}, "must be complex too"),
    ],
)
def test_bad_input_is_named(values, options, message):
    with pytest.raises(InputError, match=message):
        separate_echoes(values, sampling_rate=40, **options)


def test_noise_and_silence_have_no_reflectors():
    found = echoes_of(line([], [], 5000), np.zeros(5000), line([], [], 5000, seed=1)).reflectors
    assert [len(places) for places, _ in found] == [0, 0, 0]


def test_the_pulse_is_estimated_from_speckle():
    random = np.random.default_rng(0)
    lines = [
        line(random.uniform(0, 1000, 600), random.normal(size=600), 1000, seed=seed) for seed in range(16)
    ]
    echoes = echoes_of(*lines, settings=EchoSettings())
    assert (echoes.frequency, echoes.bandwidth) == pytest.approx((5, 0.6), rel=0.08)
    assert np.std(echoes.fitted(3) - lines[3]) < 0.15 * np.std(lines[3])


@pytest.mark.parametrize("apart", [0.35, 0.6, 0.9, 1.2])
def test_a_strong_pair_does_not_bias_the_estimated_pulse(apart):
    truth = np.array([150, 150 + apart * WIDTH, 400, 620.4, 800.7])
    values = line(truth, [1, 0.7, -0.5, 0.3, 0.4], 1000, noise=0.005)
    echoes = echoes_of(values, settings=EchoSettings())
    assert (echoes.frequency, echoes.bandwidth) == pytest.approx((5, 0.6), rel=0.015)
    assert echoes.reflectors[0][0] == pytest.approx(truth, abs=0.05 * WIDTH)


def test_a_recorded_pulse_replaces_the_gaussian():
    def ring(times):
        times = np.maximum(times, 0)
        return (times / 6) ** 3 * np.exp(3 - times / 2) * np.sin(0.8 * times)

    values = ring(np.arange(400)[:, None] - [100.3, 250.8]) @ [1, -0.5]
    places, amplitudes = echoes_of(values, pulse=Pulse.recorded(7 * ring(np.arange(-50, 90)))).reflectors[0]
    assert places == pytest.approx([106.3, 256.8], abs=0.6) and np.diff(places) == pytest.approx(
        150.5, abs=0.2
    )
    assert amplitudes == pytest.approx([1, -0.5], abs=0.06)
    found = separate_echoes(-hilbert(values).imag, sampling_rate=40, pulse=ring(np.arange(-50, 90)))
    assert found.sample == pytest.approx(places, abs=0.1)
    assert found.phase_deg == pytest.approx([90, -90], abs=4)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (EchoSettings(frequency=25, bandwidth=0.5), "below half the sampling rate"),
        (EchoSettings(frequency=0.02, bandwidth=0.5), "past the limit"),
        (EchoSettings(), "no pulse stands out"),
    ],
)
def test_an_impossible_pulse_is_refused(settings, message):
    with pytest.raises(InputError, match=message):
        echoes_of(line([], [], 4000), settings=settings)
