"""Requests are repeated while a store is busy, and only then."""

from functools import partial

import pytest

from mrfast.io.filesystems import backoff
from tests.remote.conftest import Fault


@pytest.mark.parametrize("status", [429, 500, 503, 504, 400, 403])
def test_which_of_pyarrows_errors_are_transient(s3, server, status):
    s3.put("a", b"x")
    path, filesystem = f"{s3.root}/a", s3.filesystem
    opened = filesystem.open_input_file(path)
    server.refusals.append(lambda *_: Fault(status))
    for request in (
        partial(filesystem.get_file_info, path),
        partial(opened.read_at, 1, 0),
        partial(filesystem.copy_file, path, f"{path}2"),
    ):
        with pytest.raises(OSError) as raised:
            request()
        assert backoff.is_transient(raised.value) == (status not in (400, 403)), raised.value


def test_pauses_grow_until_the_time_is_up(monkeypatch):
    pauses = []
    monkeypatch.setattr(backoff.time, "sleep", pauses.append)
    monkeypatch.setattr(backoff.time, "monotonic", lambda: sum(pauses))

    def request():
        raise ConnectionResetError

    with pytest.raises(ConnectionResetError):
        backoff.with_backoff(request, 60)
    assert sum(pauses) == pytest.approx(60)
    assert pauses[0] <= backoff.FIRST_PAUSE < 5 <= max(pauses) <= backoff.LONGEST_PAUSE


def test_a_lasting_error_is_raised_at_once(monkeypatch, tmp_path):
    monkeypatch.setattr(backoff.time, "sleep", pytest.fail)
    with pytest.raises(FileNotFoundError):
        backoff.with_backoff((tmp_path / "missing").read_text, 60)
