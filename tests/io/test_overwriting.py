"""Overwriting removes only a job's own files, keeps permissions, and needs little of the disk."""

import errno
import fcntl
import os
import stat
import struct
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from operator import itemgetter

import pytest
from fsspec.implementations.dirfs import DirFileSystem
from fsspec.implementations.local import LocalFileSystem
from pyarrow import fs

import mrfast
from mrfast import OutputError, parallelize, read_text
from mrfast.io.writing import commit, local_folders, locks
from tests.support import content_of, files_in

pytestmark = pytest.mark.usefixtures("inline_engine")

NIGHTLY = {"partition_by": itemgetter(0), "overwrite": "partitions"}


@pytest.fixture
def out(tmp_path):
    """An output with the partitions a and b."""
    parallelize(["a1", "b1"], 1).write_text(tmp_path / "out", **NIGHTLY)
    return tmp_path / "out"


def mode_of(path):
    return stat.S_IMODE(os.stat(path).st_mode)


class TestWhatIsNotOurs:
    @pytest.mark.parametrize("overwrite", [True, "partitions"])
    @pytest.mark.parametrize(
        "names",
        [
            ["part-list.xlsx"],
            ["a/part-list.xlsx"],
            ["a/part-00000.bak"],
            ["a/part-00000.gz"],
            ["a/part-20240101"],
            ["_SUCCESS.old"],
            ["_SKIPPED-reviewed.txt"],
            ["a/.notes.crc"],
            ["_rejects/_SUCCESS", "_rejects/part-00000"],
            [".backup/part-00000"],
            ["a/_SUCCESS"],
            ["a/part-00000-8f1c.c000.snappy.parquet"],
        ],
        ids=itemgetter(0),
    )
    def test_it_is_never_erased(self, tmp_path, out, names, overwrite):
        for name in names:
            (out / name).parent.mkdir(exist_ok=True)
            (out / name).write_text("precious")
        before = files_in(tmp_path)
        with pytest.raises(OutputError, match="job's output"):
            parallelize(["a2", "b2"]).write_text(out, **{**NIGHTLY, "overwrite": overwrite})
        assert files_in(tmp_path) == before

    def test_a_link_is_not_a_part(self, out):
        os.symlink("part-00000", out / "a/part-00001")
        with pytest.raises(OutputError, match="a/part-00001"):
            parallelize(["a2"]).write_text(out, **NIGHTLY)

    def test_a_file_that_arrives_while_the_job_runs_is_seen(self, out):
        def intrude(record):
            (out / "a/thesis.tex").write_text("precious")
            return record

        with pytest.raises(OutputError, match=r"thesis\.tex"):
            parallelize(["a2"]).map(intrude).write_text(out, **NIGHTLY)

    def test_a_partition_that_another_job_wrote_may_be_kept(self, out):
        parallelize(["c1"]).write_text(out / "c")
        parallelize(["a2"]).write_text(out, **NIGHTLY)
        assert read_text(out).collect() == ["a2", "b1", "c1"]

    def test_what_is_derived_from_our_files_goes_with_them(self, out):
        for name in ["._SUCCESS.crc", "a/.part-00000.crc", ".DS_Store"]:
            (out / name).write_text("derived")
        parallelize(["a2"], 1).write_text(out, **NIGHTLY)
        assert list(files_in(out)) == ["_SUCCESS", "a/part-00000", "b/part-00000"]


class TestWhatTheJobReads:
    def refuses(self, source, target, **options):
        with pytest.raises(OutputError, match="overlaps the input"):
            source.write_text(target, **NIGHTLY, **options)

    @pytest.mark.parametrize("target", ["", "a", "a/part-00000"])
    @pytest.mark.parametrize("name", ["all", "all/*", "all/**/*"])
    def test_through_a_link_in_an_input_folder(self, tmp_path, out, name, target):
        (tmp_path / "all/deep").mkdir(parents=True)
        os.symlink(out / target, tmp_path / "all/deep/link")
        self.refuses(read_text(tmp_path / name), out)

    def test_a_link_to_somewhere_else_is_no_overlap(self, tmp_path, out):
        parallelize(["a2"]).write_text(tmp_path / "out2")
        (tmp_path / "all").mkdir()
        os.symlink(tmp_path / "out2", tmp_path / "all/link")
        read_text(tmp_path / "all").write_text(out, **NIGHTLY)
        assert content_of(out / "a") == b"a2\n"

    @pytest.mark.parametrize("library", ["pyarrow", "fsspec"])
    def test_through_another_file_system(self, tmp_path, out, library):
        if library == "pyarrow":
            view = fs.SubTreeFileSystem(str(tmp_path), fs.LocalFileSystem())
        else:
            view = DirFileSystem(str(tmp_path), LocalFileSystem())
        self.refuses(read_text("out", filesystem=view), out)
        self.refuses(read_text(out), "out", filesystem=view)

    @pytest.mark.skipif(sys.platform != "linux", reason="only Linux names a descriptor's file")
    def test_as_standard_input(self, tmp_path):
        parallelize(["b", "a"], 1).write_text(tmp_path / "out")
        with open(tmp_path / "out/part-00000") as part:
            run = command("sort", "-", "-o", tmp_path / "out", "--overwrite", stdin=part)
        assert "overlaps the input" in run.stderr

    def test_as_a_side_file(self, tmp_path):
        parallelize(["lookup"], 1).write_text(out := tmp_path / "out")
        (tmp_path / "in").write_text("line\n")
        flags = ["-files", out / "part-00000", "-input", tmp_path / "in", "-mapper", "cat"]
        run = command("streaming", *flags, "-output", out, "--overwrite")
        assert "overlaps the input" in run.stderr


def command(*arguments, **options):
    line = [sys.executable, "-m", "mrfast", *arguments]
    return subprocess.run(line, capture_output=True, text=True, timeout=60, check=False, **options)


class TestPermissions:
    @pytest.mark.parametrize(
        ("overwrite", "records"), [(True, ["a2", "b2"]), ("partitions", ["a2"])]
    )
    def test_modes_are_kept(self, tmp_path, engine, out, overwrite, records):
        modes = {"a/part-00000": 0o600, "b/part-00000": 0o440, "a": 0o710, "b": 0o550, "": 0o700}
        for name, mode in modes.items():
            os.chmod(out / name, mode)
        parallelize(records, 1).write_text(out, **{**NIGHTLY, "overwrite": overwrite})
        assert {name: mode_of(out / name) for name in modes} == modes
        assert os.listdir(tmp_path) == ["out"]

    def test_the_staging_of_a_private_output_is_private(self, tmp_path, out):
        os.chmod(out, 0o700)
        modes = parallelize([0]).map(lambda _: f"a{mode_of(next(tmp_path.glob('.out.*'))):o}")
        modes.write_text(out, **NIGHTLY)
        assert content_of(out / "a") == b"a700\n"

    def test_an_acl_is_kept(self, out):
        # Linux's form: a version, then the owner, user 1234, the group, the mask and the others.
        entries = [(1, 7, -1), (2, 5, 1234), (4, 0, -1), (16, 5, -1), (32, 0, -1)]
        acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
        try:
            os.setxattr(out, "system.posix_acl_access", acl)
        except (AttributeError, OSError):
            pytest.skip("this file system has no POSIX ACLs")
        parallelize(["a2"]).write_text(out, **NIGHTLY)
        assert os.getxattr(out, "system.posix_acl_access") == acl

    @pytest.mark.skipif(os.geteuid() != 0, reason="only root may give files away")
    def test_owner_and_group_are_kept(self, out):
        os.chown(out / "b", 1234, 5678)
        parallelize(["a2"]).write_text(out, **NIGHTLY)
        assert ((out / "b").stat().st_uid, (out / "b").stat().st_gid) == (1234, 5678)


@pytest.mark.parametrize(
    ("mounted", "complaint"),
    [("", "is a mount point.*my out/result'"), ("/a", "holds the mount point")],
)
def test_a_mount_point_is_refused_before_any_work(tmp_path, out, monkeypatch, mounted, complaint):
    out = out.rename(tmp_path.resolve() / "my out")
    point = f"{out}{mounted}".replace(" ", "\\040")
    (tmp_path / "mounts").write_text(f"36 35 98:0 /host {point} rw - ext4 /dev/root rw\n")
    monkeypatch.setattr(local_folders, "MOUNT_TABLE", tmp_path / "mounts")
    with pytest.raises(OutputError, match=complaint):
        parallelize([0]).map(lambda zero: 1 / zero).write_text(out, overwrite=True)
    parallelize(["fine"]).write_text(out / "result")


def test_a_lock_on_the_parent_folder_holds_nothing_up(tmp_path):
    (tmp_path / "in").write_text("b\na\n")
    parent = os.open(tmp_path, os.O_RDONLY)
    try:
        fcntl.flock(parent, fcntl.LOCK_EX)
        command("sort", tmp_path / "in", "-o", tmp_path / "out", "--overwrite")
    finally:
        os.close(parent)
    assert content_of(tmp_path / "out") == b"a\nb\n"


class TestWithoutFlock:
    @pytest.fixture(autouse=True)
    def no_flock(self, monkeypatch):
        def unsupported(*_):
            raise OSError(errno.ENOLCK, "No locks available")

        monkeypatch.setattr(fcntl, "flock", unsupported)

    def test_runs_at_once_keep_each_other_s_partitions(self, tmp_path, out):
        def night(letter):
            with mrfast.Engine(workers=0):
                parallelize([letter]).write_text(out, **NIGHTLY)

        with ThreadPoolExecutor(6) as pool:
            list(pool.map(night, "cdefghijklmn"))
        assert read_text(out).collect() == ["a1", "b1", *"cdefghijklmn"]
        assert os.listdir(tmp_path) == ["out"]

    def test_what_a_killed_run_left_is_recovered_and_expires(self, tmp_path, out, monkeypatch):
        staging = tmp_path / f".out.mrfast-{'0' * 16}"
        for folder in [staging / "old", staging / "new", tmp_path / ".out.mrfast-lock-held"]:
            folder.mkdir(parents=True)
        out.rename(staging / "old/out")  # It was killed between the two renames of its commit.
        monkeypatch.setattr(locks, "STALE_SECONDS", 0.05)
        parallelize(["c1"]).write_text(out, **NIGHTLY)
        assert read_text(out).collect() == ["a1", "b1", "c1"]
        assert staging.exists()
        monkeypatch.setattr(commit, "ABANDONED_SECONDS", -1)
        parallelize(["c2"]).write_text(out, **NIGHTLY)
        assert os.listdir(tmp_path) == ["out"]

    def test_a_holder_that_is_alive_keeps_its_lock(self, tmp_path, monkeypatch):
        monkeypatch.setattr(locks, "STALE_SECONDS", 0.5)
        path, order = str(tmp_path / "lock"), []

        def second():
            with locks.exclusively(path):
                order.append("second")

        with ThreadPoolExecutor(1) as pool, locks.exclusively(path):
            pool.submit(second)
            time.sleep(1)
            order.append("first")
        assert order == ["first", "second"]
