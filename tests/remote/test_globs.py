"""A remote glob finds what a local one finds, and lists little else."""

import itertools
import threading

import pytest

from mrfast import InputError
from mrfast.io.filesystems import remote
from mrfast.io.filesystems.locations import locate
from mrfast.io.reading.listing import list_files

NAMES = ["top.txt", "a1/x.txt", "a1/b/y.txt", "a1/b/c/z.log", "a1/_b/y.txt", "a2/b/y.txt", "d/b/y"]


def found(store, *patterns):
    names = [locate(store(f"in/{pattern}"), **store.options) for pattern in patterns]
    return [file.name.partition("/in/")[2] for file in list_files(names)]


@pytest.fixture
def listings(monkeypatch):
    """The paths that the file system has sent in its listings."""
    paths, entries = [], remote._entries

    def noting(*arguments):
        listed = entries(*arguments)
        paths.extend(info.path.partition("/in/")[2] for info in listed)
        return listed

    monkeypatch.setattr(remote, "_entries", noting)
    return paths


@pytest.mark.parametrize("at_once", [1, 16])  # With 1, it soon stops going level by level.
def test_a_glob_finds_what_it_does_locally(store, tmp_path, monkeypatch, at_once):
    monkeypatch.setattr(remote, "REQUESTS_AT_ONCE", at_once)
    for name in NAMES:
        store.put(f"in/{name}", b"x\n")
        (path := tmp_path / "local" / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text("x\n")
    for pattern in ["*.txt", "a*", "*/b", "a?/b/*.txt", "*/_b/*", "a*/**/*.log", "**/y.txt", "*/*"]:
        expected = list_files([str(tmp_path / "local" / "in" / pattern)])
        assert found(store, pattern) == [file.name.partition("/in/")[2] for file in expected]


def test_folders_that_cannot_match_are_not_listed(store, listings):
    for year, kind in itertools.product((2023, 2024), ("clicks", "views")):
        store.put(f"in/{year}-01/{kind}/part", b"x\n")
    assert found(store, "2024-*/clicks") == ["2024-01/clicks/part"]
    assert [path for path in listings if path.endswith("part")] == ["2024-01/clicks/part"]


def test_a_marker_beside_the_matches_is_still_seen(store):
    store.put("in/t1/_delta_log/0.json", b"{}")
    store.put("in/t1/day=1/part", b"x\n")
    with pytest.raises(InputError, match="Delta Lake"):
        found(store, "t*/day=1/part")


def test_an_object_does_not_hide_the_folder_of_its_name(s3):
    s3.put("in/a", b"")
    s3.put("in/a/part", b"x\n")
    assert found(s3, "a*/part") == ["a/part"]


def test_inputs_are_listed_at_the_same_time_and_keep_their_order(store, monkeypatch):
    for name in "abc":
        store.put(f"in/{name}/part", b"x\n")
    all_three, entries = threading.Barrier(3, timeout=20), remote._entries

    def together(*arguments):
        all_three.wait()
        return entries(*arguments)

    monkeypatch.setattr(remote, "_entries", together)
    assert found(store, "c", "a", "b") == ["c/part", "a/part", "b/part"]
