import pytest

from mrfast.hive import Session


class Hive(Session):
    """A session whose call runs a script, and gives the rows of its last result as tuples."""

    def __call__(self, script):
        results = self.run(script)
        columns = [column.to_pylist() for column in results[-1].columns] if results else []
        return list(zip(*columns, strict=True))


@pytest.fixture
def session(tmp_path, monkeypatch):
    """Makes sessions on the warehouse in the current folder, which is the test's own."""
    monkeypatch.chdir(tmp_path)
    return Hive


@pytest.fixture
def hive(session, inline_engine):
    with session() as current:
        yield current
