"""-files and -archives."""

import io
import os
import sys
import tarfile
import zipfile
from random import Random

import pytest

import mrfast
from tests.streaming.support import parts, run, write

MAP_ONLY = "-reducer NONE -io keyonlytext"


def make_tar(name, *members):
    """A member is (name, content), or (name, type, target)."""
    with tarfile.open(name, "w:gz") as archive:
        for path, *rest in members:
            info = tarfile.TarInfo(path)
            if len(rest) == 2:
                info.type, info.linkname = rest
                archive.addfile(info)
            else:
                info.size = len(rest[0])
                archive.addfile(info, io.BytesIO(rest[0]))


def make_zip(name, *members):
    with zipfile.ZipFile(name, "w") as archive:
        for path, content in members:
            archive.writestr(path, content)


def test_every_way_to_name_files(engine, tmp_path):
    write({"a": "1\n", "deep/b": "2\n", "c": "3\n", "d": "4\n", "e": "5\n", "empty": ""})
    flags = f"-files a,deep/b#renamed,empty -file c d -cacheFile file://{tmp_path}/e#cached"
    assert parts(f"{flags} -io keyonlytext", "x", reducer="cat a renamed c d cached empty") == [
        b"1\n2\n3\n4\n5\n"
    ]


def test_a_large_file_arrives_whole(tiny_engine):
    write({"table": (content := Random(0).randbytes(1_300_000).hex() + "\n")})
    assert parts(f"{MAP_ONLY} -files table -mapper 'cat table'", "") == [content.encode()]


def test_a_script_imports_what_was_shipped_with_it(default_engine):
    main = f"#!{sys.executable}\nimport helper, package\nprint(helper.A + package.B)"
    write({"src/main.py": main, "lib/helper.py": "A = 1", "package/__init__.py": "B = 2"})
    flags = f"{MAP_ONLY} -files src/main.py,lib/*.py,package/ -mapper ./main.py"
    assert parts(flags, "") == [b"3\n"]
    assert not os.access("src/main.py", os.X_OK)


def test_a_later_job_sees_an_edited_file(default_engine):
    for word in ("first", "second"):
        assert parts(MAP_ONLY, "", mapper=f"echo {word}") == [f"{word}\n".encode()]


@pytest.mark.parametrize(
    ("name", "make"), [("a.tgz", make_tar), ("a.zip", make_zip), ("a.jar", make_zip)]
)
def test_archives(inline_engine, name, make):
    make(
        name,
        ("./bin/run", b"#!/bin/sh\ncat env/data " + name.encode() + b"/data"),
        ("data", b"1\n"),
    )
    flags = f"{MAP_ONLY} -archives {name} -cacheArchive {name}#env -mapper env/bin/run"
    assert parts(flags, "") == [b"1\n1\n"]


def test_links_in_an_archive(inline_engine):
    links = [("soft", tarfile.SYMTYPE, "data"), ("hard", tarfile.LNKTYPE, "data")]
    make_tar("a.tgz", ("data", b"1\n"), *links, ("cat", tarfile.SYMTYPE, "/bin/cat"))
    flags = f"{MAP_ONLY} -archives a.tgz#a -mapper 'a/cat a/soft a/hard'"
    assert parts(flags, "") == [b"1\n1\n"]


@pytest.mark.parametrize(("name", "make"), [("a.tgz", make_tar), ("a.zip", make_zip)])
@pytest.mark.parametrize("member", ["../stray", "x/../../../stray", "{here}/stray"])
def test_a_member_cannot_land_outside(inline_engine, tmp_path, name, make, member):
    make(name, (member.format(here=tmp_path), b"x"))
    with pytest.raises(mrfast.InputError, match="would land outside"):
        run(f"-archives {name} -mapper cat", "x")
    assert not os.path.exists("stray")


@pytest.mark.parametrize("kind", [tarfile.SYMTYPE, tarfile.LNKTYPE])
@pytest.mark.parametrize(("target", "member"), [("", "link/kept"), ("/kept", "link")])
def test_nothing_is_written_through_a_link(inline_engine, tmp_path, kind, target, member):
    write({"kept": "as it was"})
    make_tar("a.tgz", ("link", kind, f"{tmp_path}{target}"), (member, b"changed"))
    with pytest.raises(mrfast.InputError):
        run("-archives a.tgz -mapper cat", "x")
    assert (tmp_path / "kept").read_text() == "as it was"


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("-files absent", "'absent' does not exist"),
        ("-files a,b/a", "would both be 'a'"),
        ("-files a#../up", "must be a plain file name"),
        ("-archives a", "not a whole zip, jar or tar archive"),
        ("-archives b", "is a folder"),
    ],
)
def test_refusals(inline_engine, flags, message):
    write({"a": "text", "b/a": "text"})
    with pytest.raises(mrfast.InputError, match=message):
        run(f"{flags} -mapper cat", "x")
