import gc
import os
import threading
import uuid
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from echolume.gpu.device import probe_gpu

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=40,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# A GPU host may have only what the filter and the window need.
SAMPLE_LIBRARIES = {
    "echo_mono_jpegll.dcm": "imagecodecs",
    "node_power_doppler_j2k.dcm": "imagecodecs",
    "eye_clarius.mp4": "av",
    "nwire.igs.nrrd": "nrrd",
}


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """The modules and tests last to the end, so searching them for garbage would only take time."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not probe_gpu().works:
        pytest.skip("needs an NVIDIA GPU")


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def backend(request):
    return request.param


@pytest.fixture
def sample():
    """The path of an ultrasound sample, by name."""

    def find(name):
        folder = os.environ.get("ECHOLUME_SAMPLES")
        if not folder or not Path(folder, "ultrasound", name).exists():
            pytest.skip("needs the samples: set ECHOLUME_SAMPLES to their folder")
        if name in SAMPLE_LIBRARIES:
            pytest.importorskip(SAMPLE_LIBRARIES[name])
        return Path(folder, "ultrasound", name)

    return find


@pytest.fixture(autouse=True)
def garbage_collected_between_tests():
    """A collection that starts within Qt's `disconnect` hangs if it frees the plots of an earlier window.

    Also, while the collector is on, each kernel that is loaded counts all the frozen objects.
    """
    gc.collect(1)
    gc.disable()
    yield
    gc.enable()


@pytest.fixture(autouse=True)
def no_leaked_threads():
    yield
    assert not [thread.name for thread in threading.enumerate() if thread.name.startswith("echolume")]


@pytest.fixture(autouse=True)
def data_folder(tmp_path_factory, monkeypatch):
    """Each test has its own, away from the user's."""
    folder = tmp_path_factory.getbasetemp() / "data" / uuid.uuid4().hex
    monkeypatch.setenv("ECHOLUME_DATA_DIR", str(folder))
    return folder


@pytest.fixture(autouse=True)
def error_log(tmp_path_factory, monkeypatch):
    """Each test has its own, away from the user's."""
    folder = tmp_path_factory.getbasetemp() / "logs" / uuid.uuid4().hex
    monkeypatch.setenv("ECHOLUME_LOG_DIR", str(folder))
    return folder / "faults.log"
