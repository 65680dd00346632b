import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from echolume import SparseCoder, omp
from support.pursuit import plain_omp, sparse_problem

pytestmark = pytest.mark.filterwarnings("ignore::echolume.sparse.doubts.AlikeAtomsWarning")
both_types = pytest.mark.parametrize("dtype", [np.float32, np.float64])


def left_of(dictionary, signals, found):
    return np.linalg.norm(signals - dictionary.astype(float) @ found, axis=0) / np.linalg.norm(
        signals, axis=0
    )


@pytest.mark.parametrize(("m", "n", "k"), [(64, 256, 8), (37, 101, 30), (200, 50, 50), (130, 700, 70)])
def test_it_gives_scikit_learns_supports_and_coefficients(backend, way, m, n, k):
    peer = pytest.importorskip("sklearn.linear_model")
    dictionary, signals, _ = sparse_problem(m, n, k, 5, noise=0.05)
    dictionary /= np.linalg.norm(dictionary, axis=0)
    expected = peer.orthogonal_mp(dictionary, signals, n_nonzero_coefs=k)
    found = omp(dictionary, signals, sparsity=k, backend=backend)
    np.testing.assert_array_equal(found != 0, expected != 0)
    np.testing.assert_allclose(found, expected, atol=1e-11)


@both_types
def test_unnormalised_and_weighted_atoms_follow_the_reference(backend, way, dtype):
    dictionary, signals, _ = sparse_problem(48, 150, 6, 7, noise=0.02)
    random = np.random.default_rng(1)
    dictionary, weights = (
        (dictionary * 10 ** random.uniform(-6, 6, 150)).astype(dtype),
        random.uniform(0.5, 3, 150),
    )
    code = SparseCoder(dictionary, backend=backend).encode(signals, sparsity=9, weights=weights)
    assert code.values.dtype == dtype and code.counts.tolist() == [9] * 7
    for index, signal in enumerate(signals.T):
        support, values, history = plain_omp(dictionary, signal, 9, weights=weights)
        assert code.support[:, index].tolist() == support
        np.testing.assert_allclose(code.values[:, index], values, rtol=2000 * np.finfo(dtype).eps)
        np.testing.assert_allclose(
            code.residuals[:, index], history, rtol=2e-3 if dtype is np.float32 else 1e-10
        )


@both_types
@pytest.mark.parametrize("sparsity", [6, 40, 10_000, None])
def test_it_stops_at_the_true_sparsity(backend, way, dtype, sparsity):
    dictionary, signals, truth = sparse_problem(128, 300, 6, 40)
    found = omp(dictionary.astype(dtype), signals.astype(dtype), sparsity=sparsity, backend=backend)
    assert found.dtype == dtype
    np.testing.assert_array_equal(found != 0, truth != 0)
    np.testing.assert_allclose(found, truth, atol=20 * np.finfo(dtype).eps)


@both_types
def test_it_stops_at_the_first_step_within_each_tolerance(backend, way, dtype):
    dictionary, signals, _ = sparse_problem(150, 400, 10, 6, noise=0.1)
    tolerances = np.array([1.5, 0.5, 0.2, 0.05, 2e-3, 1e-4])
    code = SparseCoder(dictionary.astype(dtype), backend=backend).encode(signals, tolerance=tolerances)
    assert code.counts[0] == 0 and code.counts[-1] > 100
    np.testing.assert_allclose(
        left_of(dictionary.astype(dtype), signals, code.dense()), code.residuals[-1], rtol=0.02
    )
    assert (code.residuals[-1] <= tolerances).all()
    assert (code.residuals[code.counts[1:] - 1, range(1, 6)] > tolerances[1:]).all()


@both_types
def test_duplicate_and_zero_atoms_are_never_chosen(backend, way, dtype):
    few, signals, _ = sparse_problem(40, 12, 4, 5, noise=0.1)
    dictionary = np.hstack([np.zeros((40, 3)), few, -3 * few, few]).astype(dtype)
    found = omp(dictionary, signals.astype(dtype), sparsity=30, backend=backend)
    assert np.count_nonzero(found, axis=0).tolist() == [12] * 5 and not found[:3].any()
    np.testing.assert_allclose(dictionary @ found, few @ np.linalg.lstsq(few, signals)[0], atol=1e-5)
    assert not omp(np.zeros((40, 5)), signals, backend=backend).any()


@pytest.mark.parametrize(
    ("dtype", "scales"), [(np.float32, [1e-30, 1e-4, 1e30]), (np.float64, [1e-290, 1e-4, 1e290])]
)
def test_a_signals_scale_makes_no_difference(backend, way, dtype, scales):
    dictionary, signal, truth = sparse_problem(64, 128, 5, 1)
    scales = np.array([0, *scales])
    found = omp(dictionary.astype(dtype), (signal * scales).astype(dtype), tolerance=1e-4, backend=backend)
    np.testing.assert_allclose(found, truth * scales, rtol=1e-5)


@pytest.mark.parametrize(("dtype", "accuracy"), [(np.float32, 1e-4), (np.float64, 1e-11)])
def test_very_coherent_atoms_get_their_least_squares_coefficients(backend, way, dtype, accuracy):
    random = np.random.default_rng(0)
    dictionary = (1 + 0.03 * random.standard_normal((96, 200))).astype(dtype)  # They agree to 0.999.
    signals = (dictionary[:, :12] @ random.standard_normal((12, 4))).astype(dtype)
    code = SparseCoder(dictionary, backend=backend).encode(signals, sparsity=12)
    for support, values, signal in zip(code.support.T, code.values.T, signals.T, strict=True):
        expected = np.linalg.lstsq(dictionary[:, support].astype(float), signal.astype(float))[0]
        assert support.min() >= 0 and np.abs(values - expected).max() < accuracy * np.abs(expected).max()


@both_types
def test_a_nearly_singular_dictionary_never_makes_the_fit_worse(backend, way, dtype):
    dictionary = np.exp(-(((np.arange(80)[:, None] - np.linspace(0, 79, 400)) / 9) ** 2)).astype(dtype)
    signals = np.random.default_rng(0).standard_normal((80, 6)).astype(dtype)
    coder = SparseCoder(dictionary, backend=backend)
    few, all_ = (left_of(dictionary, signals, coder(signals, sparsity=k)) for k in (8, 80))
    assert (all_ <= few).all() and (few < 1).all()


@both_types
@pytest.mark.parametrize(("m", "k"), [(64, 7), (45, 5), (400, 150)])
def test_a_mask_is_the_same_as_leaving_rows_out(backend, dtype, m, k):
    dictionary, signals, _ = sparse_problem(m, 3 * m, 5, 6, noise=0.3)
    mask = np.random.default_rng(2).random(signals.shape) < 0.6
    mask[:, 0], mask[:, 1] = False, np.arange(m) < 1
    hidden = np.where(mask, signals, np.nan).astype(dtype)
    code = SparseCoder(dictionary.astype(dtype), backend=backend).encode(hidden, sparsity=k, mask=mask)
    assert code.counts[:2].tolist() == [0, 1]
    for index, known in list(enumerate(mask.T))[2:]:
        support, values, _ = plain_omp(dictionary[known], signals[known, index], k)
        assert code.support[:30, index].tolist() == support[:30]
        if dtype is np.float64 or k < 30:
            np.testing.assert_allclose(code.values[:, index], values, atol=300 * np.finfo(dtype).eps)


@settings(max_examples=60)
@given(st.integers(0, 9999), st.integers(1, 70), st.integers(1, 70), st.integers(1, 80), st.booleans())
def test_the_residual_is_orthogonal_to_the_chosen_atoms(backend, way, seed, m, n, k, whole):
    random = np.random.default_rng(seed)
    dictionary = random.integers(-1, 2, (m, n)) if whole else random.standard_normal((m, n))
    signals = random.standard_normal((m, 3))
    found = omp(dictionary, signals, sparsity=k, backend=backend)
    assert (np.count_nonzero(found, axis=0) <= min(k, m, n)).all()
    correlations = dictionary.T @ (signals - dictionary @ found)
    assert np.abs(correlations[found != 0]).max(initial=0) < 1e-9
    stopped_early = np.count_nonzero(found, axis=0) < min(k, m, n)
    assert np.abs(correlations[:, stopped_early]).max(initial=0) < 1e-9


def test_a_long_pursuit_of_one_signal_follows_the_reference(backend):
    dictionary, signal, _ = sparse_problem(700, 1500, 100, 1, noise=0.1)
    code = SparseCoder(dictionary, backend=backend).encode(signal[:, 0], sparsity=300)
    support, values, _ = plain_omp(dictionary, signal[:, 0], 300)
    assert code.support.tolist() == support
    np.testing.assert_allclose(code.values, values, atol=1e-11)


@pytest.mark.gpu
def test_the_largest_dictionary_on_the_gpu():
    import cupy

    random = cupy.random.default_rng(0)
    dictionary, truth = random.standard_normal((8192, 16_384), np.float32), cupy.zeros(16_384, np.float32)
    truth[::50] = 1 + random.random(328)
    found = omp(dictionary, dictionary @ truth, sparsity=500)
    assert isinstance(found, cupy.ndarray)
    np.testing.assert_allclose(found.get(), truth.get(), atol=1e-5)
