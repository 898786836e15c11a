import pytest

from mrfast.compiler import compiling


@pytest.fixture(autouse=True)
def strict_compiler(monkeypatch):
    """A fault in the compiler fails the test, where users would only lose speed."""
    monkeypatch.setattr(compiling, "STRICT", True)
