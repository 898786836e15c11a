"""Inputs, side files and the output on an S3 server on loopback."""

import gzip
from pathlib import Path

from mrfast.cli.commands.streaming import command, job_of
from mrfast.io.filesystems.connecting import connect
from tests.remote.conftest import s3, server  # noqa: F401
from tests.streaming.test_side_files import make_zip


def test_a_job_on_an_object_store(s3, server, default_engine, monkeypatch):  # noqa: F811
    def only_on_loopback(scheme, authority, folders, query):
        assert query.endswith(f"endpoint_override={server.endpoint}")
        return connect(scheme, authority, folders, query)

    # A URI that lost its options on the way would name the real service.
    monkeypatch.setattr("mrfast.io.filesystems.connecting.connect", only_on_loopback)
    s3.put("in/a", b"2\n1\n")
    s3.put("in/b.gz", gzip.compress(b"3\n"))
    s3.put("code/m.sh", b"#!/bin/sh\ncat - lib/four code/five; echo $map_input_file\n")
    s3.put("code/five", b"5\n")
    make_zip("lib.zip", ("four", b"4\n"))
    s3.put("lib.zip", Path("lib.zip").read_bytes())
    flags = ["-fs", s3(""), "-input", "/in/{a,b*}", "-output", "/out", "-io", "keyonlytext"]
    flags += ["-files", s3("code"), "-cacheArchive", "/lib.zip#lib"]
    flags += ["-mapper", "code/m.sh", "-reducer", "uniq"]
    job_of(command.make_context("streaming", flags).params).run()
    named = f"s3://{s3.root}/in/a\ns3://{s3.root}/in/b.gz\n".encode()
    assert s3.files("out") == {"_SUCCESS": b"", "part-00000": b"1\n2\n3\n4\n5\n" + named}
