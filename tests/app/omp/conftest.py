import pytest

from support.omp_tab import OmpDriver


@pytest.fixture
def make_tab(make_window, qtbot):
    def make(backend="cpu"):
        ui = OmpDriver(make_window(backend, tab="omp").window, qtbot)
        ui.settle()
        return ui

    return make


@pytest.fixture
def ui(make_tab):
    return make_tab()
