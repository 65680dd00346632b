import numpy as np
import pytest
from scipy.signal import find_peaks, gausspulse, hilbert

from echolume import InputError
from echolume.reconstruction.echoes import find_echoes
from echolume.reconstruction.pulses import Pulse
from echolume.reconstruction.rf_lines import Lines
from echolume.reconstruction.settings import EchoSettings

PULSE = EchoSettings(frequency=5, bandwidth=0.6)
WIDTH = 11.77  # Samples at 40 MHz.


def line(places, amplitudes, length=400, noise=0.01, seed=0):
    times = (np.arange(length)[:, None] - places) / 40e6
    return gausspulse(times, 5e6, 0.6) @ amplitudes + np.random.default_rng(seed).normal(0, noise, length)


def echoes_of(*values, settings=PULSE, **options):
    return find_echoes(Lines(name="lines", values=np.column_stack(values), rate=40), settings, **options)


def test_the_pulse_is_scipys():
    times, pulse = np.linspace(-18, 18, 301), Pulse.gaussian(5 / 40, 0.6)
    np.testing.assert_allclose(pulse.at(times), gausspulse(times / 40e6, 5e6, 0.6), atol=3e-3)
    assert pulse.width == pytest.approx(WIDTH, abs=0.01)


@pytest.mark.parametrize("apart", [0.3, 0.5, 0.65, 0.8, 1.5])
@pytest.mark.parametrize("second", [0.7, -0.7])
def test_two_echoes_that_overlap_are_resolved(backend, apart, second):
    truths = [150 + 7.3 * seed + np.array([0, apart * WIDTH]) for seed in range(12)]
    lines = [line(places, [1, second], seed=seed) for seed, places in enumerate(truths)]
    for truth, (places, amplitudes) in zip(
        truths, echoes_of(*lines, backend=backend).reflectors, strict=True
    ):
        assert places == pytest.approx(truth, abs=0.05 * WIDTH)
        assert amplitudes == pytest.approx([1, second], abs=0.15)
    if (apart, second) == (0.65, 0.7):
        assert len(find_peaks(np.abs(hilbert(lines[0])), prominence=0.1)[0]) == 1


@pytest.mark.parametrize("scale", [1e-6, 3000])
def test_a_long_line_gives_each_reflector_once_whatever_its_offset(backend, scale):
    random = np.random.default_rng(1)
    truth = 40 + np.cumsum(random.uniform(45, 120, 70))
    amplitudes = random.uniform(0.15, 1, 70) * random.choice([-1, 1], 70)
    echoes = echoes_of(scale * (2 + line(truth, amplitudes, round(truth[-1]) + 40)), backend=backend)
    assert echoes.reflectors[0][0] == pytest.approx(truth, abs=0.3)
    assert echoes.reflectors[0][1] / scale == pytest.approx(amplitudes, abs=0.03)
    assert np.std(echoes.fitted(0) - echoes.measured(0)) / scale < 0.015
    assert echoes.depth(400) == pytest.approx(7.7)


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
