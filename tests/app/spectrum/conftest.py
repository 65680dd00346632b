import pytest

from support.spectrum_files import peaked, spe
from support.spectrum_tab import SpectrumDriver


@pytest.fixture
def make_tab(make_window, qtbot):
    return lambda backend="cpu": SpectrumDriver(make_window(backend, tab="spectrum").window, qtbot)


@pytest.fixture
def ui(make_tab):
    return make_tab()


@pytest.fixture
def counts():
    """At 2 keV a channel: Cs-137, a doublet and Co-60."""
    return peaked({330.3: 8e4, 440: 5e4, 448: 5e4, 586.1: 4e4, 665.7: 3.5e4})


@pytest.fixture
def source(tmp_path, counts):
    (tmp_path / "source.spe").write_bytes(spe(counts, (0, 2)))
    return tmp_path / "source.spe"


@pytest.fixture
def uncalibrated(tmp_path, counts):
    (tmp_path / "bare.txt").write_text("\n".join(map(str, counts)))
    return tmp_path / "bare.txt"


@pytest.fixture
def opened(ui, source):
    ui.open(source)
    return ui
