"""The commit where there is no rename."""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from operator import itemgetter
from types import SimpleNamespace

import pytest
from pyarrow import fs

import mrfast
from mrfast.io.writing import remote_commit, remote_folder
from mrfast.io.writing.commit import open_output
from mrfast.io.writing.parts import PartFile
from mrfast.io.writing.replacing import Extras
from tests.support import first_time, reported


def write(store, records, partitions=1, **options):
    mrfast.parallelize(records, partitions).write_text(store("out"), **options, **store.options)


def read(store):
    return mrfast.read_text(store("out"), **store.options).collect()


def test_an_output_is_refused_or_replaced_without_stale_parts(store, default_engine):
    write(store, "abc", 3)
    with pytest.raises(mrfast.OutputError, match="already exists"):
        write(store, "x")
    write(store, "y", overwrite=True)
    assert store.files("out") == {"_SUCCESS": b"", "part-00000": b"y\n"}


def test_what_no_job_wrote_is_not_replaced(store, inline_engine):
    store.put("out/thesis.tex", b"mine")
    with pytest.raises(mrfast.OutputError, match=r"thesis\.tex"):
        write(store, "x", overwrite=True)
    with pytest.raises(mrfast.OutputError, match="not a job's output folder"):
        mrfast.parallelize("x").write_text(store("out/thesis.tex"), overwrite=True, **store.options)
    assert store.files("out") == {"thesis.tex": b"mine"}


@pytest.mark.parametrize("output", ["data/out", "data", "data/out/inner"])
def test_output_cannot_overlap_input(store, inline_engine, output):
    store.put("data/out/part-00000", b"x")
    lines = mrfast.read_text(store("data/out"), **store.options)
    with pytest.raises(mrfast.OutputError, match="overlaps"):
        lines.write_text(store(output), overwrite=True, **store.options)


def test_an_overlap_is_seen_through_a_file_system_that_wraps_another(s3, inline_engine):
    write(s3, "a")
    lines = mrfast.read_text("out", filesystem=fs.SubTreeFileSystem(s3.root, s3.filesystem))
    with pytest.raises(mrfast.OutputError, match="overlaps"):
        lines.write_text(s3("out"), overwrite=True)


def test_a_failed_job_changes_nothing(store, default_engine):
    write(store, "a")
    before = store.files("out")
    failing = mrfast.parallelize([1, 0], 2).map(lambda number: 1 / number)
    with pytest.raises(mrfast.TaskError):
        failing.write_text(store("out"), overwrite=True, **store.options)
    assert store.files("out") == before


@pytest.mark.parametrize("dies", [False, True])
def test_only_winning_attempts_appear_and_success_is_last(
    s3, server, default_engine, tmp_path, dies
):
    def flaky(records):
        if not first_time(tmp_path / "failed"):
            yield from records
            return
        yield from ["loser" * 1000] * 200
        if dies:
            os._exit(1)
        raise OSError("once")

    mrfast.parallelize("ab", 2).map_partitions(flaky).write_text(s3("out"))
    assert reported("retries") == 1
    assert s3.files("out") == {"_SUCCESS": b"", "part-00000": b"a\n", "part-00001": b"b\n"}
    made = [
        path for verb, path, _ in server.requests if verb in ("PUT", "POST") and "/out/" in path
    ]
    visible = [os.path.basename(path) for path in made if "/_mrfast-" not in path]
    assert [name for name in visible if name][-1] == "_SUCCESS"


def test_partitions_are_replaced_one_by_one(store, inline_engine):
    by_letter = {"partition_by": itemgetter(0)}
    write(store, ["a1", "*1", "*2"], 3, **by_letter)
    write(store, ["*3", "c1"], overwrite="partitions", **by_letter)
    assert read(store) == ["*3", "a1", "c1"]
    with pytest.raises(mrfast.OutputError, match="would erase 'a' and 1 more"):
        write(store, ["*4"], overwrite=True, **by_letter)
    assert read(store) == ["*3", "a1", "c1"]


def test_an_interrupted_commit_is_not_taken_for_whole(s3, server, inline_engine):
    nightly = {"partition_by": itemgetter(0), "overwrite": "partitions"}
    write(s3, ["a1", "b1", "b2"], 3, **nightly)
    server.refusals.append(lambda method, path, range: path.endswith("/b/part-00001"))
    with pytest.raises(mrfast.OutputError, match="cannot write"):
        write(s3, ["b3", "b4"], 2, **nightly)
    server.refusals.clear()
    assert "_SUCCESS" not in s3.files("out")
    with pytest.raises(mrfast.InputError, match="incomplete"):
        read(s3)
    with pytest.raises(mrfast.OutputError, match="stopped while it replaced 'b'"):
        write(s3, ["c1"], **nightly)
    write(s3, ["b3", "b4"], 2, **nightly)
    assert read(s3) == ["a1", "b3", "b4"]


@pytest.mark.parametrize("damaged", [b'{"mrfast": [[{"vers', b'{"mrfast": [[{}, 7]]}'])
def test_a_damaged_success_file_loses_nothing(store, inline_engine, damaged):
    nightly = {"partition_by": itemgetter(0), "overwrite": "partitions"}
    write(store, ["a1", "b1"], **nightly)
    store.put("out/_SUCCESS", damaged)
    before = store.files("out")
    with pytest.raises(mrfast.OutputError, match="_SUCCESS is damaged"):
        write(store, ["b2"], **nightly)
    assert store.files("out") == before


def test_a_damaged_incomplete_file_loses_nothing(through_fsspec, inline_engine):
    store, nightly = through_fsspec, {"partition_by": itemgetter(0), "overwrite": "partitions"}
    store.put("out/a/part-00000", b"a1\n")
    store.put("out/_INCOMPLETE", b'["a')
    before = store.files("out")
    with pytest.raises(mrfast.OutputError, match="_INCOMPLETE is too damaged"):
        write(store, ["b1"], **nightly)
    assert store.files("out") == before
    write(store, ["a2", "b1"], **nightly)
    assert read(store) == ["a2", "b1"]


@pytest.mark.parametrize("step", ["make_folder", "write"])
def test_an_interrupt_as_a_run_begins_leaves_no_staging(
    through_fsspec, inline_engine, tmp_path, monkeypatch, step
):
    original = getattr(remote_folder.RemoteFolder, step)

    def interrupted(output, place):
        original(output, place)
        assert list(tmp_path.rglob("_mrfast-*"))
        raise KeyboardInterrupt

    monkeypatch.setattr(remote_folder.RemoteFolder, step, interrupted)
    with pytest.raises(KeyboardInterrupt):
        write(through_fsspec, "a")
    assert not list(tmp_path.rglob("_mrfast-*"))


def test_of_two_runs_at_once_one_wins_whole(s3):
    def commit(output, letter):
        parts = [PartFile(output.attempts_folder / str(n), f"part-0000{n}") for n in range(3)]
        for path, _ in parts:
            s3.put(path.path.removeprefix(f"{s3.root}/"), letter)
        output.commit(parts, Extras())
        return letter

    with (
        open_output(s3("out"), False, False) as first,
        open_output(s3("out"), False, False) as second,
        ThreadPoolExecutor() as pool,
    ):
        runs = [pool.submit(commit, first, b"1"), pool.submit(commit, second, b"2")]
        won, lost = sorted(runs, key=lambda run: run.exception() is not None)
    assert isinstance(lost.exception(), mrfast.OutputError)
    assert list(s3.files("out").values()) == [b"", *[won.result()] * 3]


@pytest.mark.parametrize(("rival", "withdraws"), [("0", True), ("f", False)])
def test_the_later_of_two_claims_is_withdrawn(s3, inline_engine, monkeypatch, rival, withdraws):
    theirs, seen = f"_mrfast-{rival * 16}.claim", []
    s3.put(f"out/{theirs}", b"")

    def pause(seconds):
        if seconds:
            seen.append(sum(name.endswith(".claim") for name in s3.files("out")))
            s3.filesystem.delete_file(f"{s3.root}/out/{theirs}")

    monkeypatch.setattr(remote_commit, "time", SimpleNamespace(time=time.time, sleep=pause))
    write(s3, "a")
    assert (seen, read(s3)) == ([1 if withdraws else 2], ["a"])


def test_what_a_killed_run_left_expires(store, inline_engine, monkeypatch):
    monkeypatch.setattr(remote_commit, "_CLAIM_TRIES", 1)
    store.put(f"out/_mrfast-{'0' * 16}.claim", b"")
    store.put(f"out/_mrfast-{'0' * 16}/0.0.0", b"dead")
    with pytest.raises(mrfast.OutputError, match="another run is committing"):
        write(store, "a")
    monkeypatch.setattr(remote_commit, "CLAIM_SECONDS", 0.001)
    monkeypatch.setattr(remote_commit, "ABANDONED_SECONDS", 0)
    write(store, "a")
    assert list(store.files("out")) == ["_SUCCESS", "part-00000"]


def test_a_part_too_large_to_copy_is_streamed(s3, inline_engine, monkeypatch):
    monkeypatch.setattr(remote_folder, "LARGEST_COPY", 1)
    write(s3, "abc")
    assert read(s3) == ["a", "b", "c"]


def test_a_missing_bucket_fails_before_any_work(s3, inline_engine):
    failing = mrfast.parallelize([0]).map(lambda zero: 1 / zero)
    with pytest.raises(mrfast.OutputError, match="cannot write 's3://absent/out'"):
        failing.write_text(s3("out").replace(s3.root, "absent"))


def test_workers_that_cannot_see_the_file_system_are_an_error(default_engine, tmp_path):
    with pytest.raises(mrfast.OutputError, match="must see the same files"):
        mrfast.parallelize("a").write_text(f"memory://{tmp_path.name}/out")
