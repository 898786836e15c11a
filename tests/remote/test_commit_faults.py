"""Whichever request of a commit fails, the old output or all of the new parts still exist."""

import itertools
import json

import pytest
from pyarrow import fs

import mrfast
from mrfast.io.filesystems import backoff
from mrfast.io.filesystems.locations import locate
from mrfast.io.writing import remote_commit
from mrfast.io.writing.commit import open_output
from mrfast.io.writing.parts import PartFile
from mrfast.io.writing.replacing import Extras
from tests.remote.conftest import KEY, REGION, SECRET, Fault

OLD = {"_SUCCESS": b"", "a/part-00000": b"a1\n", "b/part-00000": b"b1\n", "b/part-00007": b"b2\n"}
PARTS = {"b/part-00000": b"b3\n", "b/part-00001": b"b4\n"}
NEW = {"_SUCCESS": b"", "a/part-00000": b"a1\n", **PARTS}


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(backoff, "FIRST_PAUSE", 0.001)


def commit(store, folder, filesystem, before_committing=lambda: None):
    """Replaces the partition b."""
    with open_output(locate(f"{store.root}/{folder}", filesystem), "partitions", False) as output:
        parts = [PartFile(output.attempts_folder / str(n), name) for n, name in enumerate(PARTS)]
        for path, name in parts:
            store.put(path.path.removeprefix(f"{store.root}/"), PARTS[name])
        before_committing()
        output.commit(parts, Extras())


def put_old(store, folder):
    for name, content in OLD.items():
        store.put(f"{folder}/{name}", content)


def public(files):
    return {name: content for name, content in files.items() if not name.startswith("_mrfast-")}


def each_request_failing(s3, server, faults):
    """Commits again and again, and each time the faults begin one request later.

    `faults` gives the fault for the nth request from there on. Yields each folder, with the error
    if there was one.
    """
    for step in itertools.count():
        folder, numbers, error = f"out{step}", itertools.count(), None

        def refuse(*_, step=step, numbers=numbers):
            return faults(number - step) if (number := next(numbers)) >= step else None

        put_old(s3, folder)
        try:
            commit(s3, folder, s3.filesystem, lambda: server.refusals.append(refuse))
        except mrfast.OutputError as raised:
            error = raised
        server.refusals.clear()
        if next(numbers) <= step:
            assert step > 15
            return
        yield folder, error


def test_a_passing_fault_at_any_request_changes_nothing(s3, server):
    lost_answer_then_busy = {0: Fault(500, applied=True), 1: Fault(503)}
    for folder, error in each_request_failing(s3, server, lost_answer_then_busy.get):
        assert (error, s3.files(folder)) == (None, NEW)


def test_an_outage_from_any_request_on_loses_nothing(s3, server, monkeypatch, inline_engine):
    monkeypatch.setattr(remote_commit, "COMMIT_PATIENCE", 0)
    monkeypatch.setattr(remote_commit, "BRIEF_PATIENCE", 0)
    outcomes = set()
    for folder, error in each_request_failing(s3, server, lambda _: Fault(503)):
        files = s3.files(folder)
        whole = {name: files[name] for name in public(files) if name != "_INCOMPLETE"}
        outcomes.add("old" if whole == OLD else "new" if whole == NEW else "torn")
        if error is None:
            assert whole == NEW
            continue
        assert "are kept in" in str(error)
        assert set(PARTS.values()) <= set(files.values())
        if whole not in (OLD, NEW):
            (manifest,) = (files[name] for name in files if name.endswith("parts.json"))
            assert {name: files[source] for name, source in json.loads(manifest).items()} == PARTS
            with pytest.raises(mrfast.InputError, match="incomplete"):
                mrfast.read_text(f"{s3.root}/{folder}", filesystem=s3.filesystem).collect()
    assert outcomes == {"old", "torn", "new"}


def test_the_parts_of_a_torn_commit_stay_until_it_is_made_good(s3, server, monkeypatch):
    put_old(s3, "out")
    server.refusals.append(lambda method, path, range: path.endswith("/b/part-00001"))
    with pytest.raises(mrfast.OutputError, match="are kept in"):
        commit(s3, "out", s3.filesystem)
    server.refusals.clear()
    torn = s3.files("out")
    assert set(PARTS.values()) <= set(torn.values())
    with monkeypatch.context() as patch:
        patch.setattr(remote_commit, "ABANDONED_SECONDS", -60)
        with open_output(s3("out"), "partitions", False):
            pass
    assert s3.files("out") == torn
    commit(s3, "out", s3.filesystem)
    assert s3.files("out") == NEW


def test_a_store_that_stays_busy_for_minutes_is_waited_for(s3, server, monkeypatch):
    class Clock:
        now = 0

        def monotonic(self):
            return self.now

        def sleep(self, seconds):
            self.now += seconds

    monkeypatch.setattr(backoff, "time", clock := Clock())
    server.refusals.append(
        lambda _, path, __: path.endswith("/b/part-00001") and clock.now < 180 and Fault(503)
    )
    put_old(s3, "out")
    commit(s3, "out", s3.filesystem)
    assert clock.now >= 180
    assert s3.files("out") == NEW


def test_a_copy_that_outlasts_the_client_s_timeout_is_streamed(s3, server, monkeypatch):
    class SlowToCopy(fs.S3FileSystem):
        def copy_file(self, source, target):
            server.refusals.append(
                silent := lambda _, path, __: target in path and Fault(silence=5)
            )
            try:
                super().copy_file(source, target)
            finally:
                server.refusals.remove(silent)

    monkeypatch.setattr(remote_commit, "COMMIT_PATIENCE", 20)
    impatient = SlowToCopy(
        access_key=KEY,
        secret_key=SECRET,
        region=REGION,
        scheme="http",
        endpoint_override=server.endpoint,
        request_timeout=1,
        retry_strategy=fs.AwsStandardS3RetryStrategy(max_attempts=1),
    )
    put_old(s3, "out")
    commit(s3, "out", impatient)
    assert s3.files("out") == NEW


class WithoutMove(fs.FSSpecHandler):
    """As Azure is without a hierarchical namespace."""

    def move(self, source, target):
        raise NotImplementedError("Move() is not implemented")


class ForgetsItsMoves(fs.FSSpecHandler):
    def move(self, source, target):
        super().move(source, target)
        raise ConnectionResetError


@pytest.mark.parametrize("handler", [WithoutMove, ForgetsItsMoves])
def test_a_store_with_no_reliable_move_commits(through_fsspec, handler):
    store = through_fsspec
    put_old(store, "out")
    commit(store, "out", fs.PyFileSystem(handler(store.options["filesystem"])))
    assert store.files("out") == NEW
