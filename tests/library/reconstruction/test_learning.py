import warnings

import numpy as np
import pytest

from echolume import InputError, learn_dictionary


def planted(dtype=float, seed=0):
    random = np.random.default_rng(seed)

    def normal(*shape):
        values = random.normal(size=shape) + 1j * random.normal(size=shape)
        return values if np.dtype(dtype).kind == "c" else values.real

    atoms = normal(16, 24)
    atoms /= np.linalg.norm(atoms, axis=0)
    amounts = normal(24, 800) * (random.random((24, 800)).argsort(axis=0) < 3)
    return atoms, (atoms @ amounts + 0.02 * normal(16, 800)).astype(dtype)


def recovered(atoms, learnt):
    return np.count_nonzero(np.abs(atoms.conj().T @ learnt).max(axis=1) > 0.99)


@pytest.mark.parametrize(("dtype", "scale"), [("f8", 1), ("f4", 1e-25), ("c16", 1e9)])
def test_a_planted_dictionary_is_recovered(backend, dtype, scale):
    atoms, signals = planted(dtype)
    learnt = learn_dictionary(scale * signals, 24, sparsity=3, backend=backend)
    assert learnt.dtype == dtype and recovered(atoms, learnt) == 24
    np.testing.assert_allclose(np.linalg.norm(learnt, axis=0), 1, atol=1e-5)


def test_it_recovers_as_many_as_scikit_learn():
    decomposition = pytest.importorskip("sklearn.decomposition")
    atoms, signals = planted(seed=1)
    with warnings.catch_warnings(action="ignore"):
        model = decomposition.DictionaryLearning(
            24, alpha=0.2, max_iter=15, fit_algorithm="cd", random_state=0
        )
        theirs = model.fit(signals.T).components_.T
    assert recovered(atoms, learn_dictionary(signals, 24, sparsity=3)) >= recovered(atoms, theirs) > 0


def test_it_starts_from_given_atoms_and_leaves_its_inputs():
    atoms, signals = planted()
    start = 5 * atoms + np.random.default_rng(1).normal(0, 0.3, atoms.shape)
    before = start.copy(), signals.copy()
    learnt = learn_dictionary(signals, start, sparsity=3, iterations=4)
    assert (np.sum(learnt * atoms, axis=0) > 0.99).all()
    np.testing.assert_equal((start, signals), before)


def test_signals_with_nothing_more_to_learn_give_finite_atoms():
    assert np.isfinite(learn_dictionary(np.ones((4, 30)), 3, sparsity=2, iterations=5)).all()


@pytest.mark.gpu
def test_signals_on_the_device_give_atoms_there():
    import cupy

    atoms, signals = planted()
    assert recovered(atoms, learn_dictionary(cupy.asarray(signals), 24, sparsity=3).get()) == 24


@pytest.mark.parametrize(
    ("signals", "atoms", "sparsity", "message"),
    [
        (np.ones((500, 8)), 20, 2, "is each signal a column"),
        (np.ones(8), 2, 1, "a signal to a column"),
        (np.zeros((8, 50)), 2, 1, "every signal is zero"),
        (np.full((8, 50), np.nan), 2, 1, "NaN"),
        (np.ones((8, 50)), 2, 3, "must not exceed"),
        (np.ones((8, 50)), 2.5, 1, "whole number"),
        (np.ones((8, 50)), np.ones((7, 3)), 1, r"\(8, n\)"),
    ],
)
def test_bad_input_is_named(signals, atoms, sparsity, message):
    with pytest.raises(InputError, match=message):
        learn_dictionary(signals, atoms, sparsity=sparsity)
