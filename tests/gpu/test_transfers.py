import numpy as np
import pytest

from echolume import omp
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


def test_later_calls_leave_earlier_results_alone():
    dictionary, signals, truth = sparse_problem(48, 90, 2, 2000)
    results = [omp(dictionary, scale * signals, sparsity=2, backend="cuda") for scale in range(1, 9)]
    omp(dictionary, signals[:, :1900], sparsity=2, backend="cuda")
    for scale, found in enumerate(results, 1):
        np.testing.assert_allclose(found, scale * truth, atol=1e-10)
        found[:] = 0
