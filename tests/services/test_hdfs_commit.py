"""An output on HDFS appears whole or not at all, whoever races, fails or dies."""

import itertools
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

import mrfast
from mrfast.io.filesystems.hdfs import Hdfs
from mrfast.io.writing import hdfs_commit, remote_commit
from mrfast.io.writing.hdfs_commit import HdfsOutput
from mrfast.io.writing.remote_folder import RemoteFolder
from tests.services.support import names_in
from tests.support import first_time, reported

pytestmark = pytest.mark.usefixtures("inline_engine")


def write(hdfs, letter, **options):
    mrfast.parallelize(letter * 2, 2).write_text(hdfs("out"), **options)


def whole(letter):
    part = f"{letter}\n".encode()
    return {"_SUCCESS": b"", "part-00000": part, "part-00001": part}


def race(monkeypatch, jobs):
    """Runs the jobs so that their commits begin at once. Returns each one's error, or None."""
    commit, together = HdfsOutput.commit, threading.Barrier(len(jobs), timeout=120)

    def commit_together(*arguments):
        together.wait()
        commit(*arguments)

    def run(job):
        with mrfast.Engine(workers=0):
            job()

    with monkeypatch.context() as patch, ThreadPoolExecutor(len(jobs)) as pool:
        patch.setattr(HdfsOutput, "commit", commit_together)
        return [done.exception() for done in [pool.submit(run, job) for job in jobs]]


def test_the_output_appears_in_one_rename(hdfs, monkeypatch):
    move, seen = Hdfs.move, []

    def watched(*arguments, **options):
        move(*arguments, **options)
        seen.append(hdfs.files("out") if "out" in names_in(hdfs) else None)

    monkeypatch.setattr(Hdfs, "move", watched)
    write(hdfs, "a")
    assert seen == [None, None, whole("a")]


def test_of_two_jobs_that_race_for_an_output_one_wins(hdfs, monkeypatch):
    errors = race(monkeypatch, [lambda: write(hdfs, "a"), lambda: write(hdfs, "b")])
    assert "already exists" in str(errors[0] or errors[1])
    assert (names_in(hdfs), hdfs.files("out")) == (["out"], whole("ab"[errors.index(None)]))


@pytest.mark.parametrize("exists", [False, True])
def test_jobs_that_race_to_overwrite_commit_in_turn(hdfs, monkeypatch, exists):
    if exists:
        write(hdfs, "o")
    jobs = [lambda letter=letter: write(hdfs, letter, overwrite=True) for letter in "ab"]
    assert race(monkeypatch, jobs) == [None, None]
    assert names_in(hdfs) == ["out"]
    assert hdfs.files("out") in map(whole, "ab")


def test_appends_that_race_to_create_a_table_lose_no_rows(hdfs, monkeypatch):
    def append(n):
        return lambda: mrfast.from_arrow({"n": [n]}).write_parquet(hdfs("t"), append=True)

    assert race(monkeypatch, [append(1), append(2)]) == [None, None]
    assert sorted(mrfast.read_parquet(hdfs("t")).to_arrow()["n"].to_pylist()) == [1, 2]
    assert names_in(hdfs) == ["t"]
    assert list(hdfs.files("t")) == ["_SUCCESS", "part-00000.parquet", "part-00001.parquet"]


def test_a_failed_job_leaves_nothing(hdfs, default_engine):
    def fail_late(numbers):
        yield from ["written" * 1000] * 300
        if list(numbers) == [1]:
            raise ValueError

    with pytest.raises(mrfast.TaskError):
        mrfast.parallelize([0, 1], 2).map_partitions(fail_late).write_text(hdfs("out"))
    assert names_in(hdfs) == []


def test_the_open_file_of_a_dead_worker_is_left_out(hdfs, default_engine, tmp_path):
    def die_once(records):
        if first_time(tmp_path / "died"):
            yield from ["loser" * 1000] * 300
            os._exit(1)
        yield from records

    mrfast.parallelize("aa", 2).map_partitions(die_once).write_text(hdfs("out"))
    assert (reported("retries"), names_in(hdfs), hdfs.files("out")) == (1, ["out"], whole("a"))


def test_an_empty_folder_is_an_output_that_exists(hdfs):
    hdfs.filesystem.create_dir(f"{hdfs.root}/out")
    with pytest.raises(mrfast.OutputError, match="already exists"):
        write(hdfs, "a")
    write(hdfs, "a", overwrite=True)
    assert hdfs.files("out") == whole("a")


def test_a_file_that_arrives_during_the_swap_is_not_lost(hdfs, monkeypatch):
    write(hdfs, "a")
    rename = RemoteFolder.rename

    def after_their_upload(folder, source, target):
        if source == "out":
            hdfs.put("out/theirs", b"precious")
        rename(folder, source, target)

    monkeypatch.setattr(RemoteFolder, "rename", after_their_upload)
    with pytest.raises(mrfast.OutputError, match="holds 'theirs'"):
        write(hdfs, "b", overwrite=True)
    assert (names_in(hdfs), hdfs.files("out")) == (["out"], whole("a") | {"theirs": b"precious"})


def test_a_rename_whose_answer_is_lost_is_not_repeated(hdfs, monkeypatch):
    move = Hdfs.move

    def unanswered(*arguments, **options):
        move(*arguments, **options)
        raise ConnectionResetError

    monkeypatch.setattr(Hdfs, "move", unanswered)
    write(hdfs, "a")
    write(hdfs, "b", overwrite=True)
    assert (names_in(hdfs), hdfs.files("out")) == (["out"], whole("b"))


def test_a_run_that_dies_after_any_rename_leaves_the_old_output_or_the_new(hdfs, monkeypatch):
    monkeypatch.setattr(remote_commit, "CLAIM_SECONDS", 1e9)
    move, retried, outcomes = Hdfs.move, RemoteFolder._retried, []
    for step in range(1, 6):
        write(hdfs, "a", overwrite=True)
        moves, is_dead = itertools.count(1), threading.Event()

        def fatal(*arguments, step=step, moves=moves, is_dead=is_dead, **options):
            move(*arguments, **options)
            if next(moves) == step:
                is_dead.set()

        def unless_dead(folder, request, is_dead=is_dead):
            if is_dead.is_set():
                raise ConnectionError
            return retried(folder, request)

        with monkeypatch.context() as patch, suppress(mrfast.MrfastError):
            patch.setattr(Hdfs, "move", fatal)
            patch.setattr(RemoteFolder, "_retried", unless_dead)
            write(hdfs, "b", overwrite=True)
        was_absent = "out" not in names_in(hdfs)
        with pytest.raises(mrfast.OutputError, match="already exists"):
            write(hdfs, "c")
        for claim in [name for name in hdfs.files("out") if name.endswith(".claim")]:
            hdfs.filesystem.delete_file(f"{hdfs.root}/out/{claim}")  # It would have expired.
        outcomes.append((was_absent, hdfs.files("out")))
    assert outcomes == [*[(False, whole("a"))] * 3, (True, whole("a")), (False, whole("b"))]

    assert len(names_in(hdfs)) > 1
    monkeypatch.setattr(hdfs_commit, "ABANDONED_SECONDS", -60)
    with pytest.raises(mrfast.OutputError, match="already exists"):
        write(hdfs, "c")
    assert names_in(hdfs) == ["out"]
