"""An export does no work twice, and a batch survives a full GPU."""

import numpy as np
import pytest

from echolume import despeckle_file, despeckle_files, read_clip
from echolume.batch import export
from echolume.errors import GpuMemoryError
from echolume.gpu_memory_errors import MOVED_TO_CPU
from echolume.speckle.masks import scan_region
from echolume.tissue import analysis
from support.outputs import filtered, frames_of


@pytest.fixture
def source(tmp_path):
    frames = np.zeros((3, 200, 200), np.uint8)
    frames[:, 50:, 50:150] = np.random.default_rng(0).normal(100, 10, (3, 150, 100))
    np.save(tmp_path / "a.npy", frames)
    return tmp_path / "a.npy"


@pytest.mark.parametrize("preset", ["balanced", "classic"])
def test_a_cropped_export_analyses_its_clip_once(source, tmp_path, monkeypatch, preset):
    with read_clip(source) as clip:
        rows, columns = np.nonzero(scan_region(clip))
    whole, calls, look = filtered(source, preset), [], analysis.analyse_tissue
    monkeypatch.setattr(analysis, "analyse_tissue", lambda *given: calls.append(1) or look(*given))
    despeckle_file(source, tmp_path / "b.npy", preset=preset, crop=True)
    assert len(calls) == 1
    box = whole[:, rows.min() : rows.max() + 1, columns.min() : columns.max() + 1]
    assert box.size < whole.size and np.array_equal(frames_of(tmp_path / "b.npy"), box)


def test_a_batch_falls_back_to_the_cpu_when_the_gpu_is_full(source, tmp_path, monkeypatch):
    despeckler = export.Despeckler

    def only_on_cpu(settings, backend):
        if backend != "cpu":
            raise GpuMemoryError("it needs 9 GB of GPU memory")
        return despeckler(settings, backend=backend)

    monkeypatch.setattr(export, "Despeckler", only_on_cpu)
    (outcome,) = despeckle_files(source, tmp_path / "out")
    assert (outcome.state, outcome.notices) == ("written", [MOVED_TO_CPU])
    assert np.array_equal(frames_of(outcome.paths[0]), filtered(source, backend="cpu"))
