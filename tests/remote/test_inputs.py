"""Remote input that changes, is unfinished or is slow to come is read whole, or is an error."""

import itertools
from types import SimpleNamespace

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from fsspec.implementations.memory import MemoryFileSystem
from pyarrow import fs

import mrfast
from mrfast import InputError
from mrfast.io.filesystems import backoff, remote
from mrfast.io.filesystems.remote_path import Connection, Remote
from mrfast.io.reading import remote_listing
from mrfast.io.reading.listing import list_files
from mrfast.io.reading.opening import open_input
from tests.remote.conftest import Fault
from tests.support import reported

OLD, NEW = (b"".join(b"%b %04d\n" % (age, n) for n in range(4000)) for age in (b"old", b"new"))


_CHANGES = []


def by_name(change):
    """A stand-in that is shipped by name, so that the inline engine calls `change` itself."""
    _CHANGES[:] = [change]
    return _make_change


def _make_change():
    _CHANGES[0]()


def read_while(change, name, **options):
    """Reads in four tasks, on the inline engine, and makes the change after the first."""

    def changing(index, lines):
        yield from lines
        if index == 0:
            change()

    lines = mrfast.read_bytes(name, partitions=4, **options)
    return lines.map_partitions_with_index(changing).collect()


@pytest.mark.parametrize("content", [NEW, NEW[:9000], NEW * 2, None], ids=lambda c: len(c or ""))
def test_a_file_that_is_replaced_or_removed(store, inline_engine, content):
    def change():
        if content is None:
            store.filesystem.delete_file(f"{store.root}/in/a")
        else:
            store.put("in/a", content)

    store.put("in/a", OLD)
    with pytest.raises(InputError, match=r"in/a was .* after the job had listed it"):
        read_while(by_name(change), store("in"), **store.options)


def test_an_old_object_is_known_by_its_time(s3, inline_engine, monkeypatch):
    modified = remote.FileStatus.modified.fget
    monkeypatch.setattr(remote.FileStatus, "modified", property(lambda info: modified(info) - 60))
    s3.put("a", OLD)
    with pytest.raises(InputError, match="replaced"):
        mrfast.read_text(s3("a")).count()


def test_old_objects_are_listed_without_a_request_each(s3, server, monkeypatch):
    monkeypatch.setattr(remote_listing, "_FRESH_SECONDS", -60)
    for number in range(20):
        s3.put(f"in/{number}", b"x")
    server.requests.clear()
    assert len(list_files([s3("in")])) == 20
    assert len(server.requests) <= 3


def test_an_object_that_is_replaced_between_two_ranges_of_one_task(s3):
    s3.put("a", OLD)
    (file,) = list_files([s3("a")])
    with pytest.raises(InputError, match="replaced"), open_input(file) as opened:
        opened.read(9000)
        s3.put("a", NEW)
        opened.read(9000)


def test_a_parquet_object_that_is_replaced(s3, inline_engine, monkeypatch):
    def put(value):
        pq.write_table(pa.table({"x": [value]}), f"{s3.root}/t/a", filesystem=s3.filesystem)

    def search_and_replace(*arguments):
        found = search(*arguments)
        put(next(values))
        return found

    values, search = itertools.count(2), remote_listing.search
    put(1)
    frame = mrfast.read_parquet(s3("t"))
    monkeypatch.setattr(remote_listing, "search", search_and_replace)
    with pytest.raises(InputError, match="t/a was replaced"):
        frame.to_arrow()


def test_a_file_that_only_grows(through_fsspec, inline_engine):
    store = through_fsspec
    store.put("a", OLD)
    change = by_name(lambda: store.put("a", OLD + NEW))
    assert read_while(change, store("a"), **store.options) == OLD.splitlines()


def test_the_output_of_a_job_that_has_failed(store, inline_engine):
    with pytest.raises(mrfast.TaskError):
        mrfast.parallelize([0]).map(lambda n: 1 / n).write_text(store("out"), **store.options)
    with pytest.raises(InputError, match=r"has failed|does not exist"):
        mrfast.read_text(store("out"), **store.options).count()
    store.filesystem.create_dir(f"{store.root}/out")
    with pytest.raises(InputError, match="has failed"):
        mrfast.read_text(store("out"), **store.options).count()


def test_the_output_of_a_job_that_is_running(store, inline_engine):
    store.put("out/_mrfast-0123456789abcdef/begun", b"")
    for read in (mrfast.read_text, mrfast.read_parquet):
        with pytest.raises(InputError, match="still running"):
            read(store("out"), **store.options).count()
    store.put("out/_SUCCESS", b"")
    assert mrfast.read_text(store("out"), **store.options).count() == 0


@pytest.mark.parametrize("name", ["o*", "out", "out/a=1", "out/a=1/b=2/*", "out/a=1/b=2/part-0"])
@pytest.mark.parametrize(
    ("marker", "words"), [("_INCOMPLETE", "incomplete"), ("_delta_log/0.json", "Delta Lake")]
)
def test_a_marker_above_the_input(store, inline_engine, marker, words, name):
    store.put("out/a=1/b=2/part-0", b"x")
    lines = mrfast.read_text(store(name), **store.options)
    assert lines.count() == 1
    store.put(f"out/{marker}", b"")
    if name.endswith("part-0") and words == "Delta Lake":
        assert lines.count() == 1
    else:
        with pytest.raises(InputError, match=words):
            lines.count()


@pytest.mark.parametrize("name", ["t", "t/data", "t/data/a=1"])
def test_an_iceberg_table(store, inline_engine, name):
    store.put("t/data/a=1/x", b"x")
    store.put("t/metadata/00001-a.metadata.json", b"{}")
    with pytest.raises(InputError, match="Iceberg"):
        mrfast.read_text(store(name), **store.options).count()


def test_no_other_bucket_is_asked(s3, server, inline_engine):
    s3.filesystem.create_dir("data")
    s3.filesystem.open_output_stream("data/a").close()
    server.requests.clear()
    assert mrfast.read_text("data", filesystem=s3.filesystem).count() == 0
    assert {path.split("/")[1] for _, path, _ in server.requests} == {"data"}


def test_the_right_to_read_one_partition_is_enough(s3, server, inline_engine):
    s3.put("t/a=1/x", b"x")
    server.refusals.append(lambda method, path, range: method == "HEAD" and "a=1" not in path)
    assert mrfast.read_text(s3("t/a=1")).collect() == ["x"]


def test_objects_that_stand_for_folders(s3, inline_engine):
    for name, content in {"in/both": b"", "in/both/a": b"a", "in/both_$folder$": b""}.items():
        s3.put(name, content)
    for name in ("in", "in/both", "in/b*"):
        assert mrfast.read_files(s3(name)).values().collect() == ["a"]


def test_reads_and_listings_wait_for_a_busy_store(s3, server, inline_engine, monkeypatch):
    """Every request meets 503 for 10 s, by a clock that only the pauses advance."""
    pauses = []
    monkeypatch.setattr(
        backoff, "time", SimpleNamespace(sleep=pauses.append, monotonic=lambda: sum(pauses))
    )
    busy_until = [10]

    def busy(*request):
        if sum(pauses) < busy_until[0]:
            return Fault(503)
        if request[0] == "GET":
            busy_until[0] = sum(pauses) + 10
        return None

    s3.put("in/a", OLD)
    server.refusals.append(busy)
    lines = mrfast.read_bytes(f"{s3.root}/in", filesystem=s3.filesystem, partitions=2)
    assert lines.collect() == OLD.splitlines()
    assert sum(pauses) > 30 and reported("retries") == 0


def test_a_store_that_stays_busy_is_an_error(s3, server, inline_engine, monkeypatch):
    monkeypatch.setattr(remote, "READ_PATIENCE", 0.2)
    server.refusals.append(lambda *_: Fault(503))
    with pytest.raises(InputError, match=r"cannot read.*(503|UNAVAILABLE)"):
        mrfast.read_text(f"{s3.root}/in", filesystem=s3.filesystem).count()


class Caching(MemoryFileSystem):
    """Like s3fs, it answers from its last listing until that is dropped."""

    def ls(self, path, detail=True, **options):
        if path not in self.dircache:
            self.dircache[path] = super().ls(path, detail=True)
        return self.dircache[path]

    def info(self, path, **options):
        cached = self.dircache.get(self._parent(path), [])
        return next((e for e in cached if e["name"] == path), None) or super().info(path)

    def invalidate_cache(self, path=None):
        self.dircache.clear()


class Failing(MemoryFileSystem):
    def ls(self, path, detail=True, **options):
        if path.endswith("broken"):
            raise OSError("the name node has gone")
        return super().ls(path, detail)


class Transcoding(MemoryFileSystem):
    def info(self, path, **options):
        return super().info(path) | {"contentEncoding": "gzip"}


@pytest.mark.parametrize("name", ["", "/a"])
def test_a_cached_listing_is_not_trusted(inline_engine, tmp_path, name):
    theirs = Caching()
    theirs.pipe(f"{tmp_path}/a", b"1\n")
    theirs.ls(str(tmp_path))
    theirs.pipe(f"{tmp_path}/a", b"1\n2\n")
    assert mrfast.read_text(f"{tmp_path}{name}", filesystem=theirs).collect() == ["1", "2"]


def test_a_subfolder_that_fsspec_cannot_list_is_not_left_out(inline_engine, tmp_path):
    theirs = Failing()
    theirs.pipe({f"{tmp_path}/a": b"1", f"{tmp_path}/deep/broken/b": b"2"})
    with pytest.raises(InputError, match="name node"):
        mrfast.read_text(tmp_path, filesystem=theirs).count()


def test_a_subfolder_that_hdfs_cannot_list_is_not_left_out():
    def get_file_info(asked):
        """As pyarrow's HDFS does, it takes any fault for a missing folder."""
        if isinstance(asked, str):
            return fs.FileInfo(asked, fs.FileType.Directory)
        if not asked.allow_not_found:
            raise OSError("HDFS list directory failed")
        return [fs.FileInfo("/in/a", fs.FileType.File, size=None)]

    hdfs = SimpleNamespace(type_name="hdfs", get_file_info=get_file_info)
    with pytest.raises(InputError, match="list directory failed"):
        list_files([Remote("hdfs:///in", Connection(hdfs), "/in")])


def test_links_are_followed_through_fsspec(through_fsspec, inline_engine, tmp_path):
    through_fsspec.put("elsewhere/a", b"a")
    through_fsspec.put("in/b", b"b")
    (tmp_path / "top/in/link").symlink_to(tmp_path / "top/elsewhere")
    assert mrfast.read_text("top/in", **through_fsspec.options).collect() == ["b", "a"]


def test_an_object_that_google_would_decompress_is_refused(inline_engine, tmp_path):
    theirs = Transcoding()
    theirs.pipe(f"{tmp_path}/a", b"1\n")
    with pytest.raises(InputError, match="Content-Encoding: gzip"):
        mrfast.read_text(tmp_path, filesystem=theirs).count()

    opened = SimpleNamespace(
        size=lambda: 2, metadata=lambda: {"Content-Encoding": b"gzip"}, close=lambda: None
    )
    gcs = SimpleNamespace(type_name="gcs", open_input_file=lambda path: opened)
    with pytest.raises(InputError, match="Content-Encoding: gzip"):
        remote.RemoteFile(Remote("gs://b/a", Connection(gcs), "b/a"))
