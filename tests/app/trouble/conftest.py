import pkgutil

import pytest

from support.desks import DESKS


@pytest.fixture
def make_desk(make_window, qtbot):
    return lambda name, backend="cpu": DESKS[name](make_window(backend, tab=name).window, qtbot)


@pytest.fixture(params=DESKS)
def tab_name(request):
    return request.param


@pytest.fixture
def desk(make_desk, tab_name, tmp_path):
    """Each tab, showing the result for a file with the seed 0."""
    desk = make_desk(tab_name)
    desk.open(desk.write(tmp_path / "first", 0))
    return desk


@pytest.fixture
def hold(gate, monkeypatch):
    """Put the gate before the function of this name."""
    return lambda name, patch=monkeypatch: patch.setattr(name, gate.before(pkgutil.resolve_name(name)))
