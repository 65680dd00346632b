import pytest

from echolume.sparse.engine import Engine


@pytest.fixture(params=["direct", "gram", "single"])
def way(request, monkeypatch):
    """Makes every pursuit without a mask take one path, whatever its shape."""
    monkeypatch.setattr(
        Engine, "_quickest", lambda _, shape: ("direct" if shape.masked else request.param, 1e-3)
    )
    return request.param
