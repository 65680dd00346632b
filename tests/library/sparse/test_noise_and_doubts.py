import numpy as np
import pytest

from echolume import InputError, SparseCoder, omp
from echolume.sparse.doubts import AlikeAtomsWarning, Doubt
from support.pursuit import mixtures, overlapping_spectra, plain_omp, sparse_problem

pytestmark = pytest.mark.filterwarnings("error::echolume.sparse.doubts.AlikeAtomsWarning")


def test_the_noise_stops_it_only_when_asked(backend, way):
    dictionary, signals, truth = sparse_problem(60, 120, 6, 50, noise=0.01)
    assert np.count_nonzero(omp(dictionary, signals[:, 0], backend=backend)) == 60
    code = SparseCoder(dictionary, backend=backend).encode(signals, until_noise=True)
    assert np.mean(code.counts == 6) > 0.8 and code.dense()[truth != 0].all()
    support, values, _ = plain_omp(dictionary, signals[:, 0], code.counts[0])
    one = omp(dictionary, signals[:, 0], until_noise=True, backend=backend)
    assert np.flatnonzero(one).tolist() == sorted(support)
    np.testing.assert_allclose(one[support], values)


def test_the_stop_at_the_noise_goes_with_other_limits_and_masks(backend):
    dictionary, signals, _ = sparse_problem(200, 300, 6, 50, noise=0.005)
    encode = SparseCoder(dictionary, backend=backend).encode
    assert (encode(signals, until_noise=True, sparsity=4).counts == 4).all()
    assert (
        encode(signals, until_noise=True, tolerance=0.5).counts == encode(signals, tolerance=0.5).counts
    ).all()
    mask = np.random.default_rng(0).random(signals.shape) < 0.4
    assert np.mean(encode(signals, until_noise=True, mask=mask).counts == 6) > 0.75
    assert (
        np.mean(encode(np.random.default_rng(5).normal(size=(200, 50)), until_noise=True).counts == 0) > 0.8
    )


@pytest.mark.parametrize("nonnegative", [False, True])
def test_wrong_atoms_among_alike_ones_are_doubted(backend, nonnegative):
    library = overlapping_spectra(0.08)
    signals, truth = mixtures(library, 5, 150, 0.01)
    coder = SparseCoder(library, backend=backend)
    code = coder.encode(signals, sparsity=5, nonnegative=nonnegative)
    wrong = ((code.dense() != 0) != (truth != 0)).any(axis=0)
    doubts = coder.doubts(signals, code, nonnegative=nonnegative)
    doubted = np.isin(np.arange(150), [doubt.signal for doubt in doubts])
    assert wrong.sum() > 30 and doubted[wrong].mean() > 0.95
    for doubt in doubts[:20]:
        pair = library[:, [doubt.atom, doubt.rival]]
        assert doubt.atom in code.support[:, doubt.signal]
        assert doubt.likeness == pytest.approx(
            np.prod(pair, axis=1).sum() / np.linalg.norm(pair, axis=0).prod()
        )
    for call in (coder, lambda *arguments, **options: omp(library, *arguments, backend=backend, **options)):
        with pytest.warns(AlikeAtomsWarning, match="too alike") as caught:
            call(signals[:, doubts[0].signal], sparsity=5, nonnegative=nonnegative)
        assert [warning.filename for warning in caught] == [__file__]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("noise", [0, 1e-5])
@pytest.mark.parametrize("limit", [{"sparsity": 4}, {"until_noise": True}])
def test_the_same_atoms_are_trusted_with_little_noise(backend, dtype, noise, limit):
    library = overlapping_spectra(0.06).astype(dtype)
    signals, truth = mixtures(library, 4, 40, noise)
    found = omp(library, signals.astype(dtype), nonnegative=True, backend=backend, **limit)
    np.testing.assert_allclose(found, truth, atol=0.01)


def test_slight_atoms_that_fit_noise_give_no_alarm(backend):
    library = overlapping_spectra(0.04)
    signals, truth = mixtures(library, 3, 40, 1e-3)
    coder = SparseCoder(library, backend=backend)
    code = coder.encode(signals, nonnegative=True)
    np.testing.assert_allclose(code.dense(), truth, atol=0.03)
    assert code.counts.mean() > 5 and not coder.doubts(signals, code, nonnegative=True)


def test_twin_atoms_are_doubted_unless_one_is_barred(backend):
    random = np.random.default_rng(0)
    dictionary = random.standard_normal((50, 20)) + 1j * random.standard_normal((50, 20))
    dictionary[:, 9] = 2j * dictionary[:, 4]
    with pytest.warns(AlikeAtomsWarning, match="atom [49] from atom [49]"):
        omp(dictionary, dictionary[:, 4], backend=backend)
    omp(dictionary, dictionary[:, 4], weights=1.0 * (np.arange(20) != 9), backend=backend)
    omp(dictionary, dictionary[:, 5], backend=backend)
    assert "tell quartz from calcite" in Doubt(0, 1, 0, 0.99).describe(["calcite", "quartz"])
    coder = SparseCoder(dictionary, backend=backend)
    with pytest.raises(InputError, match="not of these signals"):
        coder.doubts(dictionary[:, :3], coder.encode(dictionary[:, :2]))


@pytest.mark.parametrize(("side", "waves"), [(8, 11), (8, 16), (8, 21), (12, 24), (16, 32)])
def test_an_overcomplete_dct_gives_no_alarm(backend, side, waves):
    cosines = np.cos(np.outer(np.arange(side), np.arange(waves)) * np.pi / waves)
    cosines[:, 1:] -= cosines[:, 1:].mean(axis=0)
    random = np.random.default_rng(0)
    patches = random.standard_normal((side, side, 40)).cumsum(axis=0).cumsum(axis=1).reshape(-1, 40)
    for mask in (None, random.random(patches.shape) < 0.5):
        assert omp(np.kron(cosines, cosines), patches, sparsity=8, mask=mask, backend=backend).any()


@pytest.mark.parametrize(("m", "n"), [(8, 30), (16, 256), (64, 256), (100, 40)])
def test_random_dictionaries_give_no_alarm(backend, m, n):
    dictionary, signals, _ = sparse_problem(m, n, 3, 30, noise=0.05)
    for options in ({}, {"sparsity": 3}, {"tolerance": 0.1}, {"nonnegative": m > 16}):
        assert omp(dictionary, signals, backend=backend, **options).any()
