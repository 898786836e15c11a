"""What another tool writes into an output at any moment of a commit is never lost."""

import itertools
import os
import shutil
from contextlib import suppress
from operator import itemgetter
from pathlib import Path

import pytest

import mrfast
from mrfast.io.writing import commit, local_folders
from mrfast.io.writing.commit import LocalOutput
from mrfast.io.writing.parts import PartFile
from mrfast.io.writing.replacing import Extras
from tests.support import files_in

OLD = {"_SUCCESS": b"", "a/part-00000": b"a1\n", "b/part-00000": b"b1\n"}
NEW = OLD | {"b/part-00000": b"b2\n"}

either_swap = pytest.mark.parametrize("portable", [False, True])


def put(path, content=b"precious"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)


@pytest.fixture(autouse=True)
def unsynced(monkeypatch):
    monkeypatch.setattr(commit, "sync", lambda path: None)


@pytest.fixture
def table(tmp_path):
    for name, content in OLD.items():
        put(tmp_path / "t" / name, content)
    return tmp_path / "t"


def replace_b(table, portable, overwrite="partitions"):
    with LocalOutput(str(table), overwrite, portable) as output:
        put(part := Path(output.attempts_folder, "0"), b"b2\n")
        output.commit([PartFile(str(part), "b/part-00000")], Extras())


def before_the_swap(monkeypatch, intrude):
    swap = LocalOutput._swap
    monkeypatch.setattr(LocalOutput, "_swap", lambda *given: (intrude(), swap(*given))[1])


@either_swap
@pytest.mark.parametrize("name", ["a/theirs", "b/theirs", "c/theirs"])
def test_a_file_that_arrives_at_any_step(table, portable, name):
    outcomes = []
    for step in itertools.count():
        calls = itertools.count()

        def intruding(call, step=step, calls=calls):
            def called(*arguments, **options):
                if next(calls) == step:
                    put(table / name)
                return call(*arguments, **options)

            return called

        with pytest.MonkeyPatch.context() as patch, suppress(mrfast.OutputError):
            for module, call in (os, "rename"), (os, "link"), (os, "rmdir"), (commit, "exchange"):
                patch.setattr(module, call, intruding(getattr(module, call)))
            replace_b(table, portable)
        if next(calls) <= step:
            break
        outcomes.append(found := files_in(table))
        assert found.pop(name) == b"precious" and os.listdir(table.parent) == ["t"]
        (table / name).unlink()
        put(table / "b/part-00000", b"b1\n")
    assert OLD in outcomes and NEW in outcomes and all(found in (OLD, NEW) for found in outcomes)


@either_swap
def test_a_file_that_arrives_as_the_whole_output_is_replaced(table, portable, monkeypatch):
    shutil.rmtree(table / "a")
    before_the_swap(monkeypatch, lambda: put(table / "theirs"))
    replace_b(table, portable, overwrite=True)
    assert files_in(table) == {"_SUCCESS": b"", "b/part-00000": b"b2\n", "theirs": b"precious"}


@either_swap
@pytest.mark.parametrize("links", [True, False])
@pytest.mark.parametrize("change", ["grows", "is replaced", "is renamed"])
def test_a_kept_file_that_changes(table, portable, monkeypatch, links, change):
    def intrude():
        if change != "grows":
            (table / "a/part-00000").unlink()
        put(table / ("a/compacted" if change == "is renamed" else "a/part-00000"), b"a1\na2\n")

    if not links:
        monkeypatch.setattr(local_folders, "link_or_copy", shutil.copy2)
    before_the_swap(monkeypatch, intrude)
    replace_b(table, portable)
    assert list(files_in(table).values()) == [b"", b"a1\na2\n", b"b2\n"]


def test_a_late_file_with_the_name_of_a_new_part_gets_another(table, monkeypatch):
    before_the_swap(monkeypatch, lambda: put(table / "b/part-00000"))
    replace_b(table, portable=False)
    assert list(files_in(table).values()) == [*NEW.values(), b"precious"]


@either_swap
def test_the_next_run_saves_the_file_if_this_one_is_killed(table, portable, inline_engine):
    with pytest.MonkeyPatch.context() as patch:
        before_the_swap(patch, lambda: put(table / "a/part-00001"))
        patch.setattr(LocalOutput, "_discard", lambda *_: None)
        replace_b(table, portable)
    assert files_in(table) == NEW
    mrfast.parallelize(["c1"]).write_text(table, partition_by=itemgetter(0), overwrite="partitions")
    assert files_in(table) == NEW | {"a/part-00001": b"precious", "c/part-00000": b"c1\n"}
    assert os.listdir(table.parent) == ["t"]


def test_a_table_that_a_killed_run_had_moved_away_is_not_swept(table):
    staging = table.with_name(f".t.mrfast-{'0' * 16}")
    (staging / "new").mkdir(parents=True)
    (staging / "old").mkdir()
    table.rename(staging / "old/t")
    put(table / "c/part-00000")
    with pytest.raises(mrfast.OutputError, match=r"the old output is in .*mrfast-0000"):
        replace_b(table, portable=True)
    assert (files_in(staging / "old/t"), files_in(table)) == (OLD, {"c/part-00000": b"precious"})
