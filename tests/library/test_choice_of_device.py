"""`backend="auto"` goes by the size of the problem."""

import sys

import numpy as np
import pytest

from echolume import despeckle, omp, smooth_volume, unfold


class AskedForGpuError(Exception):
    pass


def frame(side):
    return despeckle(np.zeros((side, side), np.uint8), preset="classic")


def volume(side):
    return smooth_volume(np.ones((side,) * 3))


def spectrum(iterations):
    return unfold(np.ones(1024), fwhm=20, iterations=iterations, continuum=False).lines


def pursuit(size):
    return omp(np.eye(size, dtype="f"), np.ones((size, size), "f"), sparsity=size // 4)


@pytest.mark.parametrize(
    ("work", "small", "large"),
    [(frame, 16, 512), (volume, 12, 64), (spectrum, 20, 10**6), (pursuit, 16, 2048)],
)
def test_only_large_work_starts_the_gpu(monkeypatch, work, small, large):
    def probe():
        raise AskedForGpuError

    monkeypatch.setattr("echolume.backends.probe_gpu", probe)
    monkeypatch.delitem(sys.modules, "cupy", raising=False)
    assert np.isfinite(work(small)).all()
    with pytest.raises(AskedForGpuError):
        work(large)
