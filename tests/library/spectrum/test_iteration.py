"""The iteration itself, on both back ends."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from echolume import unfold
from support.unfolding import (
    accelerated_iteration,
    dense_response,
    deviance,
    gaussians,
    noisy_lines,
    plain_iteration,
    rising_widths,
)

PLAIN = {"accelerate": False, "continuum": False}


def assert_close(found, wanted, share=2e-4):
    np.testing.assert_allclose(found, wanted, rtol=share, atol=share * np.max(wanted) / 10)


@pytest.mark.parametrize(
    ("channels", "first", "last", "iterations"),
    [
        (1024, 8, 39, 1),
        (1024, 8, 39, 500),
        (333, 1.5, 4, 200),
        (37, 3, 30, 50),
        (5, 0.3, 1, 20),
        (700, 300, 500, 30),
    ],
)
def test_it_matches_the_dense_reference(backend, channels, first, last, iterations):
    fwhm = rising_widths(channels, first, last)
    counts = noisy_lines(np.minimum(fwhm, channels / 4))
    matrix = dense_response(fwhm)
    wanted = plain_iteration(matrix, counts, iterations)
    result = unfold(counts, fwhm=fwhm, iterations=iterations, backend=backend, **PLAIN)
    assert_close(result.lines, wanted)
    assert_close(result.refolded, matrix @ wanted)
    assert (result.iterations, result.backend) == (iterations, backend)
    assert not result.continuum.any()


@pytest.mark.parametrize("shape", [(64, 64), (200, 45), (45, 200), (130, 1), (1100, 700)])
def test_a_dense_or_rectangular_response_matches_the_reference(backend, shape):
    random = np.random.default_rng(1)
    matrix = random.uniform(0.1, 1, shape) ** 8 * random.uniform(0.1, 3, shape[1])
    counts = random.poisson(matrix @ random.uniform(0, 500, shape[1]) + 1).astype(float)
    wanted = plain_iteration(matrix, counts, 100)
    result = unfold(counts, response=matrix, iterations=100, backend=backend, **PLAIN)
    assert_close(result.lines, wanted)
    assert_close(result.refolded, matrix @ wanted)


def test_a_response_may_have_empty_rows_and_columns(backend):
    matrix = dense_response(np.full(200, 5.0))
    matrix[:70], matrix[:, :75], matrix[:, 150] = 0, 0, 0
    counts = noisy_lines(np.full(200, 5.0))
    result = unfold(counts, response=matrix, iterations=50, backend=backend, **PLAIN)
    seen = matrix.any(axis=0)
    assert_close(result.lines[seen], plain_iteration(matrix[70:, seen], counts[70:], 50))
    assert not result.lines[~seen].any()


def test_the_background_enters_the_model(backend):
    fwhm = rising_widths(400)
    background = np.random.default_rng(2).poisson(np.linspace(60, 10, 400))
    counts = noisy_lines(fwhm, level=30)
    result = unfold(
        counts,
        fwhm=fwhm,
        background=background,
        background_scale=0.5,
        iterations=200,
        backend=backend,
        **PLAIN,
    )
    wanted = plain_iteration(dense_response(fwhm), counts, 200, background / 2)
    assert_close(result.lines, wanted)
    assert_close(result.refolded, dense_response(fwhm) @ wanted + background / 2)


@pytest.mark.parametrize("level", [0, 20])
def test_it_conserves_counts_and_never_lowers_the_likelihood(backend, level):
    fwhm = rising_widths(512)
    counts = noisy_lines(fwhm, level=level)
    result, deviances = unfold(counts, fwhm=fwhm, iterations=1, backend=backend, **PLAIN), []
    for iterations in [*range(1, 12), 100, 101, 1000, 5000]:
        result = result.after(iterations)
        assert (result.lines.sum(), result.refolded.sum()) == pytest.approx([counts.sum()] * 2, rel=1e-6)
        deviances.append(deviance(counts, result.refolded))
    assert np.all(np.diff(deviances) < 0)
    assert np.all(np.diff(result.convergence.deviance) < 0)
    assert result.convergence.deviance[-1] == pytest.approx(deviances[-1] / 512, rel=1e-4)


@given(
    counts=st.lists(st.sampled_from([0, 0, 1, 7, 1000, 10**9]), min_size=4, max_size=70).filter(any),
    fwhm=st.floats(0.05, 60),
    scale=st.sampled_from([1e-30, 1.0, 1e5]),
    accelerate=st.booleans(),
)
def test_any_counts_are_conserved(counts, fwhm, scale, accelerate):
    counts = np.array(counts) * scale
    result = unfold(counts, fwhm=fwhm, iterations=300, accelerate=accelerate, continuum=False, backend="cpu")
    assert result.lines.min() >= 0
    assert result.lines.sum() == pytest.approx(counts.sum(), rel=1e-5, abs=0)


@pytest.mark.parametrize("spectra", [1, 100])
def test_acceleration_does_the_work_of_many_plain_iterations(backend, spectra):
    fwhm = rising_widths(256, 8, 20)
    counts = noisy_lines(fwhm)
    wanted = deviance(counts, dense_response(fwhm) @ plain_iteration(dense_response(fwhm), counts, 5000))
    result = unfold(
        np.tile(counts, (spectra, 1)), fwhm=fwhm, iterations=300, continuum=False, backend=backend
    )
    assert deviance(counts, result.refolded).max() < wanted


# On a large card these take teams with one tile to a block and with several, and then blocks of 1, 4 and 8
# spectra. The longest need more than the 48 KB of shared memory that a block has without asking.
@pytest.mark.parametrize(
    ("spectra", "channels"),
    [(1, 1500), (7, 150), (40, 1100), (70, 150), (301, 150), (1001, 150), (601, 1100)],
)
@pytest.mark.parametrize("accelerate", [False, True])
def test_each_spectrum_of_a_batch_matches_the_reference(backend, spectra, channels, accelerate):
    fwhm = rising_widths(channels, 4, 12)
    matrix, random = dense_response(fwhm), np.random.default_rng(3)
    counts = random.poisson(noisy_lines(fwhm) + random.uniform(0, 900, (spectra, 1))).astype(float)
    together = unfold(
        counts, fwhm=fwhm, iterations=20, accelerate=accelerate, continuum=False, backend=backend
    )
    for index in {0, spectra // 2, spectra - 1}:
        wanted = (accelerated_iteration if accelerate else plain_iteration)(matrix, counts[index], 20)
        assert_close(together.lines[index], wanted, 1e-3)


@pytest.mark.parametrize("shape", [(200, 45), (45, 200), (1300, 70)])
@pytest.mark.parametrize("spectra", [3, 301])
def test_a_batch_with_a_dense_response_matches_the_reference(backend, shape, spectra):
    random = np.random.default_rng(4)
    matrix = random.uniform(0.1, 1, shape) ** 8
    counts = random.poisson(random.uniform(0, 500, (spectra, shape[1])) @ matrix.T + 1).astype(float)
    result = unfold(counts, response=matrix, iterations=30, backend=backend, **PLAIN)
    for index in (0, spectra - 1):
        assert_close(result.lines[index], plain_iteration(matrix, counts[index], 30))


def test_each_spectrum_of_a_batch_stops_automatically(backend):
    fwhm = np.full(200, 10.0)
    counts = np.array([np.full(200, 50.0), noisy_lines(fwhm)])
    together = unfold(counts, fwhm=fwhm, continuum=False, backend=backend)
    assert together.iterations[0] < together.iterations[1]
    for index, stop in enumerate(together.iterations):
        alone = unfold(counts[index], fwhm=fwhm, iterations=stop, continuum=False, backend=backend)
        assert_close(together.refolded[index], alone.refolded, 2e-3)


@pytest.mark.parametrize("spectra", [1, 70])
def test_the_most_channels_with_wide_peaks(backend, spectra):
    from scipy.signal import fftconvolve

    size, fwhm = 16_384, 150.0
    counts = noisy_lines(np.full(size, fwhm))
    kernel = gaussians(1001, [500], fwhm)[:, 0]
    inside = fftconvolve(np.ones(size), kernel, "same")
    wanted = np.full(size, counts.mean())
    for _ in range(10):
        wanted *= fftconvolve(counts / fftconvolve(wanted / inside, kernel, "same"), kernel, "same") / inside
    result = unfold(np.tile(counts, (spectra, 1)), fwhm=fwhm, iterations=10, backend=backend, **PLAIN)
    assert_close(result.lines[-1], wanted)


@pytest.mark.gpu
def test_a_card_with_little_shared_memory_takes_a_batch_in_waves(monkeypatch):
    monkeypatch.setattr("echolume.gpu.unfold._STATIC_SHARED", 1 << 20)
    fwhm = rising_widths(300, 4, 12)
    counts = np.array([noisy_lines(fwhm, seed) for seed in range(700)])
    found, wanted = (
        unfold(counts, fwhm=fwhm, iterations=20, backend=name, **PLAIN) for name in ("cuda", "cpu")
    )
    assert_close(found.lines, wanted.lines)


@pytest.mark.gpu
def test_device_arrays_come_back_on_the_device():
    import cupy

    fwhm = rising_widths(1024)
    counts = noisy_lines(fwhm)
    result, wanted = (
        unfold(cupy.asarray(counts), fwhm=cupy.asarray(fwhm)),
        unfold(counts, fwhm=fwhm, backend="cpu"),
    )
    assert all(isinstance(curve, cupy.ndarray) for curve in (result.lines, result.continuum, result.refolded))
    assert result.backend == "cuda"
    assert_close(result.refolded.get(), wanted.refolded, 1e-2)
    assert [peak.area for peak in result.peaks] == pytest.approx(
        [peak.area for peak in wanted.peaks], rel=1e-2
    )
