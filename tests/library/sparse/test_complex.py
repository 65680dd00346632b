import numpy as np
import pytest

from echolume import SparseCoder, omp
from support.pursuit import plain_omp

both_types = pytest.mark.parametrize("dtype", [np.complex64, np.complex128])


def normal(random, *shape):
    return random.standard_normal(shape) + 1j * random.standard_normal(shape)


def complex_problem(m, n, k, batch, noise=0.0):
    random = np.random.default_rng(0)
    dictionary, truth = normal(random, m, n), np.zeros((n, batch), complex)
    for column in truth.T:
        column[random.choice(n, k, replace=False)] = random.uniform(0.5, 2, k) * np.exp(7j * random.random(k))
    return dictionary, dictionary @ truth + noise * normal(random, m, batch), truth


@both_types
@pytest.mark.parametrize(("m", "n", "k", "batch"), [(48, 150, 9, 7), (37, 21, 21, 3), (130, 700, 40, 1)])
def test_it_follows_the_reference(backend, way, dtype, m, n, k, batch):
    dictionary, signals, _ = complex_problem(m, n, 6, batch, noise=0.3)
    random = np.random.default_rng(1)
    dictionary = (dictionary * 10 ** random.uniform(-6, 6, n)).astype(dtype)
    weights = random.uniform(0.5, 3, n)
    code = SparseCoder(dictionary, backend=backend).encode(signals, sparsity=k, weights=weights)
    assert code.values.dtype == dtype and code.residuals.dtype == np.finfo(dtype).dtype
    for index, signal in enumerate(signals.T):
        support, values, history = plain_omp(dictionary, signal, k, weights=weights)
        assert code.support[:, index].tolist() == support
        np.testing.assert_allclose(code.values[:, index], values, rtol=5000 * np.finfo(dtype).eps)
        np.testing.assert_allclose(code.residuals[:, index], history, rtol=2e-3)


@both_types
@pytest.mark.parametrize("sparsity", [6, 40, None])
def test_it_stops_at_the_true_sparsity(backend, way, dtype, sparsity):
    dictionary, signals, truth = complex_problem(128, 300, 6, 40)
    signals[:, 0] = truth[:, 0] = 0
    found = omp(dictionary.astype(dtype), signals.astype(dtype), sparsity=sparsity, backend=backend)
    assert found.dtype == dtype
    np.testing.assert_array_equal(found != 0, truth != 0)
    np.testing.assert_allclose(found, truth, atol=20 * np.finfo(dtype).eps)


def test_each_signal_stops_at_its_own_tolerance(backend, way):
    dictionary, signals, _ = complex_problem(90, 200, 10, 6, noise=1)
    tolerances = np.array([1.5, 0.5, 0.2, 0.05, 2e-3, 0.3])
    seen = []
    coder = SparseCoder(dictionary, backend=backend)
    code = coder.encode(signals, tolerance=tolerances, progress=lambda *done: seen.append(done))
    assert seen and code.counts.max() > 32
    for index, signal in enumerate(signals.T):
        support, values, history = plain_omp(dictionary, signal, 90, tolerances[index])
        assert code.counts[index] == len(support) and (code.support[len(support) :, index] == -1).all()
        np.testing.assert_allclose(code.dense()[support, index], values, atol=1e-10)
        np.testing.assert_allclose(code.residuals[-1, index], history[-1])


@both_types
def test_a_mask_is_the_same_as_leaving_rows_out(backend, dtype):
    dictionary, signals, _ = complex_problem(64, 100, 5, 6, noise=0.3)
    mask = np.random.default_rng(2).random(signals.shape) < 0.6
    mask[:, 0] = False
    hidden = np.where(mask, signals, np.nan).astype(dtype)
    found = omp(dictionary.astype(dtype), hidden, sparsity=7, mask=mask, backend=backend)
    assert not found[:, 0].any()
    for index, known in list(enumerate(mask.T))[1:]:
        support, values, _ = plain_omp(dictionary[known], signals[known, index], 7)
        np.testing.assert_allclose(found[support, index], values, atol=300 * np.finfo(dtype).eps)


def test_real_and_complex_mix_in_any_layout(backend):
    dictionary, signals, truth = complex_problem(48, 90, 3, 5)
    real = dictionary.real.astype(np.float32)
    coder = SparseCoder(real, backend=backend)
    assert coder(real @ truth).dtype == np.complex64 and coder(real[:, 0]).dtype == np.float32
    np.testing.assert_allclose(omp(real, real @ truth, backend=backend), truth, atol=1e-12)
    np.testing.assert_allclose(
        omp(np.asfortranarray(dictionary), signals[:, ::-2], backend=backend), truth[:, ::-2], atol=1e-12
    )
    np.testing.assert_allclose(
        omp(dictionary, signals[:, 1].tolist(), backend=backend), truth[:, 1], atol=1e-12
    )
    assert SparseCoder(dictionary, backend=backend, dtype=np.float32).dtype == np.complex64
    assert omp(dictionary, signals[:, :0], backend=backend).shape == (90, 0)
    waves = np.exp(2j * np.pi * np.outer(np.arange(32), np.arange(32)) / 32)
    found = omp(waves, np.cos(2 * np.pi * 3 * np.arange(32) / 32 + 1), tolerance=1e-9, backend=backend)
    assert np.flatnonzero(found).tolist() == [3, 29]
    np.testing.assert_allclose(found[[3, 29]], np.exp([1j, -1j]) / 2)


@both_types
@pytest.mark.filterwarnings("ignore::echolume.sparse.doubts.AlikeAtomsWarning")
def test_an_atom_in_another_phase_is_never_chosen_twice(backend, way, dtype):
    few, signals, _ = complex_problem(40, 12, 4, 5, noise=0.1)
    dictionary = np.hstack([np.zeros((40, 3)), few, (2 - 3j) * few]).astype(dtype)
    found = omp(dictionary, signals.astype(dtype), backend=backend)
    assert np.count_nonzero(found, axis=0).tolist() == [12] * 5
    np.testing.assert_allclose(dictionary @ found, few @ np.linalg.lstsq(few, signals)[0], atol=1e-4)


def test_the_noise_stops_it_near_the_true_sparsity(backend):
    dictionary, signals, truth = complex_problem(60, 200, 6, 100, noise=0.1)
    found = omp(dictionary, signals, until_noise=True, backend=backend)
    assert found[truth != 0].all() and np.mean(np.count_nonzero(found, axis=0) == 6) > 0.85
