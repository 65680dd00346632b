import numpy as np
import pytest
from scipy import sparse

from echolume import BackendError, InputError, SparseCoder, inpaint, omp
from echolume.errors import Cancelled
from echolume.gpu.device import probe_gpu
from echolume.sparse import engine
from echolume.sparse.planning import Shape, seconds
from support.pursuit import sparse_problem

DICTIONARY, SIGNALS, TRUTH = sparse_problem(48, 90, 3, 50)


def test_shapes_follow_the_signals_and_nothing_is_changed(backend):
    dictionary, signals = DICTIONARY.copy(), SIGNALS.copy()
    np.testing.assert_allclose(omp(dictionary, signals[:, 3], backend=backend), TRUTH[:, 3], atol=1e-12)
    assert omp(dictionary, signals[:, :1], backend=backend).shape == (90, 1)
    assert omp(dictionary, signals[:, :0], backend=backend).shape == (90, 0)
    assert not omp(dictionary, np.zeros(48), backend=backend).any()
    assert (dictionary == DICTIONARY).all() and (signals == SIGNALS).all()


def test_any_layout_and_type_gives_the_same(backend):
    wide = np.repeat(DICTIONARY, 2, axis=1)
    for dictionary in (
        np.asfortranarray(DICTIONARY),
        wide[:, ::2],
        DICTIONARY.astype(">f8"),
        DICTIONARY.tolist(),
    ):
        np.testing.assert_allclose(
            omp(dictionary, SIGNALS[:, ::-1], backend=backend), TRUTH[:, ::-1], atol=1e-12
        )
    assert omp(np.eye(3, dtype=np.uint8), np.array([0, 200, 0], np.uint8), backend=backend).tolist() == [
        0,
        200,
        0,
    ]
    assert omp(DICTIONARY.astype(np.float32), SIGNALS, backend=backend).dtype == np.float64


def test_a_coder_keeps_its_own_copy_and_gives_supports(backend):
    dictionary = DICTIONARY.copy()
    coder = SparseCoder(dictionary, backend=backend)
    dictionary[:] = 0
    code = coder.encode(SIGNALS, sparsity=5)
    assert code.support.shape == (5, 50) and (code.support[3:] == -1).all() and not code.values[3:].any()
    np.testing.assert_allclose(code.dense(), TRUTH, atol=1e-12)
    one = coder.encode(SIGNALS[:, 0], sparsity=5)
    assert sorted(one.support) == np.flatnonzero(TRUTH[:, 0]).tolist() and one.residuals.shape == (4,)


def test_a_batch_goes_in_chunks_with_progress(backend, way, monkeypatch):
    monkeypatch.setattr(engine, "_CHUNK_BYTES", 90 * 8 * 7)
    coder, seen = SparseCoder(DICTIONARY, backend=backend), []
    code = coder.encode(SIGNALS, sparsity=3, progress=lambda done, total: seen.append(done / total))
    np.testing.assert_allclose(code.dense(), TRUTH, atol=1e-12)
    assert len(seen) >= 8 and seen == sorted(seen) and seen[-1] == 1

    def stop(*_):
        raise Cancelled("enough")

    with pytest.raises(Cancelled):
        coder.encode(SIGNALS, progress=stop)


@pytest.mark.parametrize("name", ["cpu", "cuda"])
def test_the_path_goes_by_the_shape(name):
    for shape, expected in (
        (Shape(4096, 16_384, 1, 256, False), "single"),
        (Shape(256, 1024, 5000, 32, False), "gram"),
    ):
        times = seconds(name, shape)
        assert min(times, key=times.get) == expected


def test_work_that_would_not_fit_is_refused():
    with pytest.raises(InputError, match="a dictionary of 1,000,000 × 1,000,000 needs"):
        omp(np.broadcast_to(1.0, (10**6, 10**6)), np.ones(10**6), sparsity=1, backend="cpu")
    with pytest.raises(InputError, match="dense result"):
        omp(np.ones((2, 10**6)), np.ones((2, 10**6)), sparsity=1, backend="cpu")


def spoilt(array, value):
    array = array.copy()
    array[5, 7] = value
    return array


@pytest.mark.parametrize(
    ("dictionary", "signals", "options", "message"),
    [
        (spoilt(DICTIONARY, np.nan), SIGNALS, {}, "column 7 holds NaN"),
        (spoilt(DICTIONARY, -np.inf).astype("f"), SIGNALS.astype("f"), {}, "column 7 holds NaN"),
        (DICTIONARY, spoilt(SIGNALS, np.inf), {}, "signal 7 holds NaN"),
        (DICTIONARY, spoilt(SIGNALS, np.nan), {}, "signal 7 holds NaN"),
        (DICTIONARY, SIGNALS.T, {}, "48 rows.*transpose"),
        (DICTIONARY[0], SIGNALS, {}, r"shape \(m, n\)"),
        (DICTIONARY.astype(str), SIGNALS, {}, "real or complex numbers"),
        (DICTIONARY * 1j, SIGNALS, {"nonnegative": True}, "nonnegative needs a real dictionary"),
        (DICTIONARY, SIGNALS * 1j, {"nonnegative": True}, "and real signals"),
        (DICTIONARY, spoilt(SIGNALS * 1j, complex(0, np.nan)), {}, "signal 7 holds NaN"),
        (DICTIONARY, SIGNALS, {"weights": np.ones(90) * 1j}, "real numbers"),
        (DICTIONARY, SIGNALS, {"nonnegative": "no"}, "True or False"),
        (DICTIONARY, SIGNALS, {"until_noise": 0.1}, "True or False"),
        (sparse.eye_array(48), SIGNALS, {}, "toarray"),
        (DICTIONARY, SIGNALS, {"sparsity": 0}, "sparsity must be"),
        (DICTIONARY, SIGNALS, {"sparsity": 2.5}, "sparsity must be"),
        (DICTIONARY, SIGNALS, {"tolerance": -1}, "tolerance must be"),
        (DICTIONARY, SIGNALS, {"tolerance": np.nan}, "tolerance must be"),
        (DICTIONARY, SIGNALS, {"mask": np.ones(50, bool)}, "mask must have"),
        (DICTIONARY, SIGNALS, {"mask": SIGNALS}, "true or 1"),
        (DICTIONARY, SIGNALS, {"weights": [1, 2]}, "one for each atom"),
    ],
)
def test_bad_input_is_named(backend, dictionary, signals, options, message):
    with pytest.raises(InputError, match=message):
        omp(dictionary, signals, backend=backend, **options)


@pytest.mark.skipif(probe_gpu().works, reason="needs a machine without a GPU")
def test_cuda_without_a_gpu_is_an_error():
    with pytest.raises(BackendError):
        omp(DICTIONARY, SIGNALS, backend="cuda")


@pytest.mark.gpu
@pytest.mark.parametrize("name", ["auto", "cpu"])
def test_device_arrays_of_any_strides_come_back_on_the_device(name):
    import cupy

    found = omp(cupy.asarray(DICTIONARY[::-1])[::-1], cupy.asarray(SIGNALS)[:, ::2], backend=name)
    assert isinstance(found, cupy.ndarray)
    np.testing.assert_allclose(found.get(), TRUTH[:, ::2], atol=1e-12)


def test_the_masked_samples_of_a_masked_array_are_ignored(backend):
    hidden = np.random.default_rng(0).random(SIGNALS.shape) < 0.1
    signals = np.ma.array(np.where(hidden, 1e3, SIGNALS), mask=hidden)
    coder = SparseCoder(np.ma.array(DICTIONARY), backend=backend)
    for found in (
        omp(DICTIONARY, signals, backend=backend),
        coder(list(signals)),
        coder.encode(signals).dense(),
    ):
        np.testing.assert_allclose(found, TRUTH, atol=1e-9)
    np.testing.assert_allclose(coder(signals[:, 0]), TRUTH[:, 0], atol=1e-9)
    signals.data[:2] = np.nan
    known = np.ma.array(np.arange(48) != 0, mask=np.arange(48) == 1)
    np.testing.assert_allclose(coder(signals, mask=known), TRUTH, atol=1e-9)


def test_masked_entries_that_cannot_be_ignored_are_refused():
    with pytest.raises(InputError, match="dictionary cannot have masked entries"):
        omp(np.ma.masked_greater(DICTIONARY, 0), SIGNALS)
    with pytest.raises(InputError, match="weights cannot have masked entries"):
        omp(DICTIONARY, SIGNALS, weights=np.ma.masked_equal(np.arange(90), 3))


def test_the_masked_pixels_of_a_picture_are_filled_in(backend):
    waves = np.cos(np.add.outer(np.arange(40) / 5, np.arange(40) / 3))
    hidden = np.random.default_rng(0).random(waves.shape) < 0.3
    picture = np.ma.array(np.where(hidden, 99, waves), mask=hidden)
    assert np.abs(inpaint(picture, np.ones((40, 40), bool), backend=backend) - waves).mean() < 0.01


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
def test_every_argument_may_be_a_matrix(backend):
    options = {"mask": np.ones((48, 1)), "weights": np.ones(90), "tolerance": np.zeros(50)}
    options = {name: np.matrix(value) for name, value in options.items()}
    found = omp(np.matrix(DICTIONARY), np.matrix(SIGNALS), backend=backend, **options)
    np.testing.assert_allclose(found, TRUTH, atol=1e-9)
