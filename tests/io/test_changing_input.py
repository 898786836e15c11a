"""A job reads its files as they were listed, or fails. A file that only grows is no failure."""

import gzip
import os
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import mrfast
from mrfast import InputError
from mrfast.io.reading import listing
from mrfast.io.reading.framing import Lines
from mrfast.io.reading.records import Format, Split, read_split
from mrfast.runtime.scheduler import Scheduler

OLD = [f"old {number:04}" for number in range(4000)]
NEW = [f"new {number:04}" for number in range(4000)]


def text(lines):
    return "".join(f"{line}\n" for line in lines).encode()


def rename_over(path, content):
    """With the old file's time, as `rsync -t` may leave it."""
    (other := path.with_name(".other")).write_bytes(content)
    os.utime(other, ns=(0, path.stat().st_mtime_ns))
    other.replace(path)


def append(path, content=b"more\n"):
    with path.open("ab") as file:
        file.write(content)


CHANGES = {
    "truncated": lambda path: os.truncate(path, 9000),
    "emptied": lambda path: os.truncate(path, 0),
    "removed": Path.unlink,
    "rewritten": lambda path: path.write_bytes(text(NEW)),
    "rewritten in the middle": lambda path: path.write_bytes(
        text([*OLD[:2000], NEW[0], *OLD[2001:]])
    ),
    "rewritten longer": lambda path: path.write_bytes(text(NEW * 2)),
    "rewritten under its header": lambda path: path.write_bytes(text(OLD[:1000] + NEW)),
    "renamed over": lambda path: rename_over(path, text(NEW)),
    "renamed over by a longer one": lambda path: rename_over(path, text(NEW * 2)),
}


@pytest.fixture
def path(tmp_path):
    (tmp_path / "in").mkdir()
    (path := tmp_path / "in" / "a.txt").write_bytes(text(OLD))
    os.utime(path, (1e9, 1e9))
    return path


@pytest.fixture
def after_listing(monkeypatch):
    """Makes a change once, just before the next job starts a stage that reads the path."""

    def arrange(change, path):
        run = Scheduler.run

        def changing(self, stage, *rest):
            if str(path) in repr(stage.parts):
                monkeypatch.setattr(Scheduler, "run", run)
                change(path)
            return run(self, stage, *rest)

        monkeypatch.setattr(Scheduler, "run", changing)

    return arrange


def lines_of(file):
    return (
        line
        for column in read_split(Split(file), Format(Lines()), 1000)
        for line in column.to_list()
    )


@pytest.mark.parametrize("change", ["truncated", "renamed over"])
def test_every_door_notices_a_change(read_lines, path, after_listing, change):
    after_listing(CHANGES[change], path)
    with pytest.raises(InputError, match=r"a\.txt was replaced or changed"):
        read_lines(path)


def test_every_door_reads_a_growing_file_as_it_was_listed(read_lines, path, after_listing):
    after_listing(append, path)
    assert read_lines(path) == OLD
    assert read_lines(path) == [*OLD, "more"]


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_between_two_tasks(inline_engine, path, change):
    def changing(index, lines):
        yield from lines
        if index == 0:
            CHANGES[change](path)

    with pytest.raises(InputError, match=r"a\.txt was .* after the job had listed it"):
        mrfast.read_text(path, partitions=4).map_partitions_with_index(changing).collect()


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_while_the_file_is_open(path, change):
    lines = lines_of(*listing.list_files([str(path)]))
    first = next(lines)
    CHANGES[change](path)
    if change.startswith(("renamed", "removed")):
        assert [first, *lines] == text(OLD).splitlines()
    else:
        with pytest.raises(InputError, match="replaced or changed"):
            list(lines)


def test_a_compressed_file_may_grow_by_half_a_stream(inline_engine, tmp_path, after_listing):
    (path := tmp_path / "a.gz").write_bytes(stream := gzip.compress(text(OLD)))
    after_listing(lambda path: append(path, stream[:100]), path)
    assert mrfast.read_text(path).collect() == OLD


def test_only_the_newest_files_may_grow(path, monkeypatch):
    monkeypatch.setattr(listing, "FINGERPRINTED_FILES", 1)
    (newest := path.with_name("b.txt")).write_bytes(b"b\n")
    older, newer = listing.list_files([str(path.parent)])
    append(path), append(newest)
    assert list(lines_of(newer)) == [b"b"]
    with pytest.raises(InputError, match="replaced or changed"):
        list(lines_of(older))


def test_a_mount_that_gives_other_inode_numbers_is_no_change(path):
    (file,) = listing.list_files([str(path)])
    assert len(list(lines_of(file._replace(inode=file.inode + 1)))) == len(OLD)


def test_another_job_replaces_the_input_folder(default_engine, tmp_path, after_listing):
    mrfast.parallelize(OLD, 4).write_text(folder := tmp_path / "data")

    def overwrite(folder):
        with mrfast.Engine(workers=0):
            mrfast.parallelize(NEW, 4).write_text(folder, overwrite=True)

    after_listing(overwrite, folder)
    with pytest.raises(InputError, match=r"part-0000\d was replaced"):
        mrfast.read_text(folder).count()


def test_a_folder_that_is_replaced_while_it_is_listed(path, monkeypatch):
    listdir, folder = os.listdir, path.parent

    def replacing(name):
        names = listdir(name)
        folder.rename(folder.with_name("old"))
        folder.mkdir()
        for part in ("a.txt", "b.txt"):
            (folder / part).write_bytes(text(NEW))
        return names

    monkeypatch.setattr(os, "listdir", replacing)
    with pytest.raises(InputError, match="replaced while it was being listed"):
        listing.list_files([str(folder)])


def write_parquet(path, lines):
    pq.write_table(pa.table({"line": lines}), path, row_group_size=500)


def write_json(path, lines):
    path.write_bytes(text(f'{{"line": "{line}"}}' for line in lines))


@pytest.mark.parametrize(
    ("read", "write"), [(mrfast.read_parquet, write_parquet), (mrfast.read_json, write_json)]
)
def test_table_files_are_listed_again_for_each_job(
    default_engine, path, after_listing, read, write
):
    write(path, OLD)
    frame = read(path)
    after_listing(lambda path: write(path, NEW), path)
    with pytest.raises(InputError, match=r"a\.txt was replaced or changed"):
        frame.to_arrow()
    assert frame.to_arrow()["line"].to_pylist() == NEW
