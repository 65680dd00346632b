import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import nnls

from echolume import SparseCoder, omp
from echolume.errors import Cancelled
from support.pursuit import mixtures, overlapping_spectra

pytestmark = pytest.mark.filterwarnings("ignore::echolume.sparse.doubts.AlikeAtomsWarning")
both_types = pytest.mark.parametrize("dtype", [np.float32, np.float64])


def by_nnls(dictionary, signals):
    return np.array([nnls(dictionary.astype(float), y.astype(float), maxiter=9999)[0] for y in signals.T]).T


def misfit(dictionary, signals, found):
    return np.linalg.norm(dictionary.astype(float) @ found - signals, axis=0)


def is_right(found, truth):
    return ((found != 0) == (truth != 0)).all(axis=0)


@both_types
@pytest.mark.parametrize("width", [0.03, 0.08, None])
@pytest.mark.parametrize("k", [3, 8])
def test_clean_mixtures_come_out_exactly_with_any_limit(backend, dtype, width, k):
    library = overlapping_spectra(width).astype(dtype)
    signals, truth = mixtures(library, k, 20)
    signals = signals.astype(dtype)
    assert not is_right(omp(library, signals, sparsity=k, backend=backend), truth).all()
    for limit in ({"sparsity": k}, {"sparsity": 12}, {"tolerance": 2e-7}, {"until_noise": True}, {}):
        found = omp(library, signals, nonnegative=True, backend=backend, **limit)
        assert found.dtype == dtype and is_right(found, truth).all()
        np.testing.assert_allclose(found, truth, atol=2e-3 if dtype is np.float32 else 1e-10)
    one = omp(library, signals[:, 0], nonnegative=True, backend=backend)
    np.testing.assert_allclose(one, found[:, 0], rtol=1e-6)


@pytest.mark.parametrize("limit", [{}, {"sparsity": 6}, {"until_noise": True}])
def test_single_precision_loses_no_clean_mixture_that_nnls_gets(backend, limit):
    library = np.exp(-np.outer(np.linspace(0, 1, 300), np.geomspace(1, 100, 40))).astype(np.float32)
    signals, truth = mixtures(library, 6, 200)
    signals = signals.astype(np.float32)
    peer = np.abs(by_nnls(library, signals) - truth).max(axis=0) < 0.05
    found = omp(library, signals, nonnegative=True, backend=backend, **limit)
    right = np.abs(found - truth).max(axis=0) < 0.05
    assert found.dtype == np.float32 and right[peer].all() and right.mean() > 0.95


@both_types
@pytest.mark.parametrize(("width", "noise"), [(0.03, 1e-2), (0.06, 1e-3), (None, 1e-3), (0.12, 1e-4)])
def test_noisy_mixtures_are_right_where_nnls_is(backend, dtype, width, noise):
    library = overlapping_spectra(width).astype(dtype)
    signals, truth = mixtures(library, 5, 300, noise)
    signals = signals.astype(dtype)
    expected = by_nnls(library, signals)
    peer = is_right(expected >= np.sort(expected, axis=0)[-5], truth)
    coder = SparseCoder(library, backend=backend)
    found = coder(signals, sparsity=5, nonnegative=True)
    assert (found >= 0).all() and peer.mean() > 0.5
    # Noise can make other atoms fit better than the true ones.
    true_fit = [
        nnls(library[:, x > 0].astype(float), y.astype(float))[1]
        for x, y in zip(truth.T, signals.T, strict=True)
    ]
    assert (is_right(found, truth) | (misfit(library, signals, found) < true_fit))[peer].all()
    tolerances = misfit(library, signals, truth) / np.linalg.norm(signals, axis=0)
    found = coder(signals, tolerance=tolerances, nonnegative=True)
    assert (misfit(library, signals, found) <= 1.01 * misfit(library, signals, truth)).all()
    assert is_right(found, truth)[peer].mean() > 0.95
    assert is_right(coder(signals, until_noise=True, nonnegative=True), truth)[peer].mean() > 0.85


@settings(max_examples=80)
@given(
    st.integers(0, 9999),
    st.integers(1, 90),
    st.integers(1, 160),
    st.sampled_from(["normal", "positive", "whole"]),
)
def test_without_a_limit_it_fits_as_well_as_nnls(backend, seed, m, n, kind):
    random = np.random.default_rng(seed)
    dictionary = random.integers(-1, 2, (m, n)) if kind == "whole" else random.standard_normal((m, n))
    dictionary = np.abs(dictionary) if kind == "positive" else dictionary
    signals = random.standard_normal((m, 3)) + (kind == "positive")
    found = omp(dictionary, signals, nonnegative=True, backend=backend)
    assert (found >= 0).all()
    assert (
        misfit(dictionary, signals, found) <= misfit(dictionary, signals, by_nnls(dictionary, signals)) + 1e-9
    ).all()


@settings(max_examples=60)
@given(st.integers(0, 9999), st.integers(1, 60), st.integers(1, 200), st.integers(1, 50))
def test_a_limited_fit_is_nnls_on_its_own_atoms(backend, seed, m, n, k):
    random = np.random.default_rng(seed)
    dictionary, signal = random.standard_normal((m, n)), random.standard_normal(m)
    code = SparseCoder(dictionary, backend=backend).encode(signal, sparsity=k, nonnegative=True)
    assert code.counts <= k and (code.values > 0).all() and len(set(code.support)) == code.counts
    if code.counts:
        values, left = nnls(dictionary[:, code.support], signal)
        np.testing.assert_allclose(code.values, values, rtol=1e-7, atol=1e-9)
        np.testing.assert_allclose(code.residuals[[0, -1]], [1, left / np.linalg.norm(signal)], atol=1e-9)


def test_masks_and_zero_weights_leave_out_rows_and_atoms(backend):
    library = overlapping_spectra(0.03) * np.geomspace(1e-3, 1e3, 40)
    signals, _ = mixtures(library, 5, 6, 0.01)
    mask = np.random.default_rng(0).random(signals.shape) < 0.7
    mask[:, 0] = False
    allowed = np.arange(40) % 7 > 0
    found = omp(
        library,
        np.where(mask, signals, np.nan),
        mask=mask,
        weights=1.0 * allowed,
        nonnegative=True,
        backend=backend,
    )
    assert not found[~allowed].any() and not found[:, 0].any()
    for index in range(1, 6):
        expected = nnls(library[mask[:, index]][:, allowed], signals[mask[:, index], index])[0]
        np.testing.assert_allclose(found[allowed, index], expected, rtol=1e-6, atol=1e-9)


def test_many_atoms_of_a_large_dictionary(backend):
    dictionary = np.random.default_rng(0).standard_normal((300, 700))
    signals, truth = mixtures(dictionary, 45, 2, 1e-3)
    for limit in ({"sparsity": 45}, {"tolerance": 5e-4}, {"until_noise": True}):
        found = omp(dictionary, signals, nonnegative=True, backend=backend, **limit)
        np.testing.assert_allclose(found, truth, atol=1e-3)
        assert np.count_nonzero(found, axis=0).max() <= 45 + 2 * ("until_noise" in limit)


def test_nothing_to_fit_and_cancelling(backend):
    library = overlapping_spectra(0.06)
    coder = SparseCoder(library, backend=backend)
    assert not coder(np.stack([-library[:, 3], np.zeros(200)], axis=1), nonnegative=True).any()
    assert coder(np.zeros((200, 0)), nonnegative=True).shape == (40, 0)

    def stop(*_):
        raise Cancelled("enough")

    with pytest.raises(Cancelled):
        coder.encode(library, nonnegative=True, progress=stop)
