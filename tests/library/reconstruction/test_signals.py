import numpy as np
import pytest
from scipy.fft import dct

from echolume import InputError
from echolume.reconstruction.problems import Problem, analyse, make_problem, synthesise
from echolume.reconstruction.settings import ProblemSettings, StopSettings
from echolume.reconstruction.signals import MAP_AXIS, phase_map, recover
from support.pursuit import plain_omp


@pytest.mark.parametrize("basis", ["samples", "dct", "wavelet"])
@pytest.mark.parametrize("n", [2, 9, 100, 128])
def test_the_bases_are_orthonormal(basis, n):
    matrix = analyse(np.eye(n), basis)
    np.testing.assert_allclose(matrix @ matrix.T, np.eye(n), atol=1e-13)
    np.testing.assert_allclose(synthesise(matrix, basis), np.eye(n), atol=1e-13)


@pytest.mark.filterwarnings("ignore:Level value")
def test_the_wavelet_is_daubechies():
    pywt = pytest.importorskip("pywt")
    signal = np.random.default_rng(0).standard_normal(64)
    expected = np.concatenate(pywt.wavedec(signal, "db2", "periodization", level=4))
    np.testing.assert_allclose(analyse(signal, "wavelet"), expected, atol=1e-12)


def test_the_matrices_are_what_they_are_called():
    signs = make_problem(ProblemSettings(matrix="bernoulli", m=100)).dictionary
    assert set(np.unique(signs)) == {-0.1, 0.1}
    rows = dct(make_problem(ProblemSettings(matrix="dct", m=32, n=128)).dictionary, norm="ortho")
    np.testing.assert_allclose(np.sort(rows, axis=1), np.eye(128)[[-1] * 32] * 2, atol=1e-12)
    problem = make_problem(ProblemSettings(m=2000, n=64, noise=0.1))
    clean = problem.dictionary @ problem.truth
    assert np.linalg.norm(problem.signals - clean) / np.linalg.norm(clean) == pytest.approx(0.1, rel=0.05)


@pytest.mark.parametrize(
    ("matrix", "basis"),
    [("gaussian", "dct"), ("bernoulli", "wavelet"), ("dct", "samples"), ("gaussian", "samples")],
)
def test_a_problem_without_noise_is_recovered_exactly(backend, matrix, basis):
    problem = make_problem(ProblemSettings(matrix=matrix, basis=basis, noise=0, k=10))
    steps = recover(problem, StopSettings(), backend=backend).steps(0)
    assert len(steps.support) == 10 and steps.error(10) < 1e-12


@pytest.mark.parametrize(("m", "k"), [(128, 10), (512, 60)])
def test_it_stops_by_itself_at_the_noise(backend, m, k):
    problem = make_problem(ProblemSettings(m=m, n=1024, k=k, noise=0.05), batch=30)
    found = recover(problem, StopSettings(), backend=backend).code.dense()
    assert np.count_nonzero(found[problem.truth == 0]) < 30
    assert found[np.abs(problem.truth) > 0.3].all()
    noise = Problem(
        name="", dictionary=problem.dictionary, signals=np.random.default_rng(0).normal(size=(m, 30))
    )
    assert recover(noise, StopSettings(), backend=backend).code.counts.mean() < 0.5


def test_each_step_is_the_least_squares_fit_so_far():
    problem = make_problem(ProblemSettings(), batch=2)
    steps = recover(problem, StopSettings(sparsity=9)).steps(1)
    for count in (0, 1, 4, 9):
        support, values, history = plain_omp(problem.dictionary, problem.signals[:, 1], count)
        np.testing.assert_allclose(steps.coefficients(count)[support], values, atol=1e-12)
        assert np.count_nonzero(steps.coefficients(count)) == count
        assert steps.residuals[count] == pytest.approx(history[-1])


def test_the_map_has_a_transition_that_rises(backend):
    first, *_, success = phase_map(ProblemSettings(noise=0), backend)
    assert np.isnan(first[:, 1:]).all()
    edge = MAP_AXIS[(success < 0.5).argmax(axis=0)]
    assert (success[:2, 2:] > 0.9).all() and (success[-4:, 2:] < 0.1).all()
    assert 0.2 < edge[4] < edge[-1] < 0.7


@pytest.mark.parametrize(
    ("changes", "message"), [({"k": 600}, "k must not"), ({"m": 600, "matrix": "dct"}, "m must not")]
)
def test_an_impossible_problem_is_refused(changes, message):
    with pytest.raises(InputError, match=message):
        make_problem(ProblemSettings(**changes))
