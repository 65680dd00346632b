from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from echolume import Despeckler, omp
from support.pursuit import sparse_problem

pytestmark = pytest.mark.gpu


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(("given", "wanted"), [("f4", "f4"), (">f8", "f4"), ("i2", "c16"), ("?", "?")])
def test_an_upload_in_pieces_arrives_whole(monkeypatch, order, given, wanted):
    from echolume.gpu import transfers

    monkeypatch.setattr(transfers, "_STAGING_BYTES", 5_000_000)
    array = np.random.default_rng(0).integers(-3, 4, (1501, 2003)).astype(given, order=order)
    uploaded = transfers.upload(array, wanted)
    assert uploaded.dtype == wanted
    np.testing.assert_array_equal(uploaded.get(), array)


@pytest.mark.parametrize("room", [5000, 5_000_000, 1 << 26])
@pytest.mark.parametrize("view", [np.s_[:, 3:], np.s_[::-1, ::2], np.s_[:, :1], np.s_[:1]])
@pytest.mark.parametrize("order", "CF")
def test_a_view_is_uploaded_by_its_strides(monkeypatch, order, view, room):
    from echolume.gpu import transfers

    monkeypatch.setattr(transfers, "_STAGING_BYTES", room)
    monkeypatch.setattr(transfers, "_SMALL_BYTES", 1)
    array = np.random.default_rng(0).random((901, 1003)).copy(order)[view]
    np.testing.assert_array_equal(transfers.upload(array, "f4").get(), array.astype("f4"))


@pytest.mark.parametrize("shape", [(1025, 2001), (1080, 1920, 3)])
def test_threads_that_upload_at_once_get_their_own_frames(shape):
    import cupy

    from echolume.gpu.transfers import upload

    def work(seed):
        frames = np.random.default_rng(seed).integers(100, 140, (4, *shape), np.uint8)
        filtering = Despeckler("classic", backend="cuda")
        wanted = [filtering(cupy.asarray(frame)).get() for frame in frames]
        reused = np.empty(shape, np.uint8)

        def refilled():
            for frame in [*frames, *frames]:
                reused[...] = frame
                yield reused

        results = [*map(filtering, refilled()), *filtering.stream(refilled())]
        assert all(map(np.array_equal, results, wanted * 4))
        assert np.array_equal(upload(frames, np.uint8).get(), frames)

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(work, range(3)))


def test_later_calls_leave_earlier_results_alone():
    dictionary, signals, truth = sparse_problem(48, 90, 2, 2000)
    results = [omp(dictionary, scale * signals, sparsity=2, backend="cuda") for scale in range(1, 9)]
    omp(dictionary, signals[:, :1900], sparsity=2, backend="cuda")
    for scale, found in enumerate(results, 1):
        np.testing.assert_allclose(found, scale * truth, atol=1e-10)
        found[:] = 0
