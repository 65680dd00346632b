import numpy as np
import pytest

from echolume.volume.phantom import noisy_phantom
from support.volume_tab import VolumeDriver


@pytest.fixture
def make_tab(make_window, qtbot):
    return lambda backend="cpu": VolumeDriver(make_window(backend, tab="volume").window, qtbot)


@pytest.fixture
def ui(make_tab):
    """The Volume tab, for what no back end takes part in."""
    return make_tab()


@pytest.fixture
def noisy():
    return noisy_phantom(28).data[2:26, 1:27].astype(np.float64)


@pytest.fixture
def noisy_file(tmp_path, noisy):
    np.save(tmp_path / "noisy.npy", noisy)
    return tmp_path / "noisy.npy"


@pytest.fixture
def opened(make_tab, backend, noisy_file):
    """The tab on each back end, with a small noisy volume."""
    ui = make_tab(backend)
    ui.window.resize(1100, 560)
    ui.open(noisy_file)
    return ui
