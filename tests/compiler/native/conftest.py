import pytest

from typegrad._compiler.native.runtime import host


@pytest.fixture(params=["native", "avx2", "generic"])
def cpu(request, monkeypatch):
    """Run a test on this processor, and again with fewer of its instructions."""
    monkeypatch.setenv("TYPEGRAD_CPU", request.param)
    host.cache_clear()
    yield host()
    monkeypatch.undo()
    host.cache_clear()
