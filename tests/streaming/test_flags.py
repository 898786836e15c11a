"""The command line: its spellings, its messages and its exit status."""

import getpass
import shlex
import subprocess
import sys

import click
import pytest

from mrfast.io.hadoop import from_hadoop
from tests.streaming.support import KEY_FIELD_COMPARATOR, parts, run, write
from tests.support import files_in


def mrfast_streaming(flags):
    command = [sys.executable, "-m", "mrfast", "streaming", *shlex.split(flags), "--workers=1"]
    return subprocess.run(command, capture_output=True, text=True)


def test_a_job_from_the_shell():
    write({"in": "b\na\n", "m": "#!/bin/sh\necho reporter:counter:Words,seen,2 >&2; cat"})
    done = mrfast_streaming("-D mapreduce.job.queuename=x -input in -output out -file m -mapper m")
    assert (done.returncode, done.stdout) == (0, "")
    assert "Words.seen = 2\n" in done.stderr
    assert files_in("out") == {"_SUCCESS": b"", "part-00000": b"a\t\nb\t\n"}


def test_verbose():
    write({"in": "", "m": "#!/bin/sh\necho reporter:status:busy >&2"})
    log = mrfast_streaming(
        "-verbose -D a.b=c -D fs.s3a.secret.key=hush -input in -output out -file m -mapper m"
    ).stderr
    assert "a.b=c\n" in log and "status:busy" in log and "stage 1" in log
    assert "hush" not in log


def test_overwrite():
    write({"in": "new\n", "out/_SUCCESS": "", "out/part-00001": "old\n"})
    assert mrfast_streaming("-input in -output out --overwrite").returncode == 0
    assert files_in("out") == {"_SUCCESS": b"", "part-00000": b"new\t\n"}


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        ("-input absent -output out", 5, "'absent' does not exist"),
        ("-input 'in,*.log' -output out", 5, "no file matches '*.log'"),
        ("-input in -output out -mapper false", 1, "exited with status 1"),
        ("-input in -output taken", 5, "already exists"),
    ],
)
def test_exit_status(flags, status, message):
    write({"in": "x", "taken/kept": "y"})
    done = mrfast_streaming(flags)
    assert (done.returncode, done.stderr.count("\n")) == (status, 1)
    assert message in done.stderr
    assert files_in(".") == {"in": b"x", "taken/kept": b"y"}


@pytest.mark.parametrize(
    "flags",
    [
        "-input in",
        "-input in/a -input in/b",
        "-input in/a in/b",
        "--input in/a,in/b",
        "-input 'in/[ab]'",
        "-input 'in/{{a,b,absent}}'",
        "-input file://{here}/in/a,file:{here}/in/b",
        "-input in -fs file:/// -jt local -libjars x.jar -outputformat TextOutputFormat",
    ],
)
def test_ways_to_name_the_input(inline_engine, tmp_path, flags):
    write({"in/a": "1\n", "in/b": "2\n"})
    assert parts(flags.format(here=tmp_path)) == [b"1\t\n2\t\n"]


def test_paths_on_a_default_file_system():
    assert from_hadoop("/data", "s3://bucket/") == "s3://bucket/data"
    assert from_hadoop("data", "hdfs://nn:8020") == f"hdfs://nn:8020/user/{getpass.getuser()}/data"
    assert from_hadoop("/data", "hdfs:///") == "hdfs:///data"
    assert from_hadoop("/data", "s3://bucket?region=x") == "s3://bucket/data?region=x"
    assert from_hadoop("gs://other/data", "hdfs://nn") == "gs://other/data"


def test_the_later_setting_holds_under_either_name(inline_engine):
    setting = "<property><name>mapreduce.job.reduces</name><value>4</value></property>"
    write({"job.xml": f"<configuration>{setting}</configuration>"})
    assert len(parts("-conf job.xml", "")) == 4
    assert (
        len(parts("-Dmapreduce.job.reduces=2 -jobconf mapred.reduce.tasks=3 -conf job.xml", ""))
        == 3
    )


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("-mapper com.example.Tokenize", "runs no Java.* com.example.Tokenize"),
        ("-partitioner com.example.Mine", "runs no Java.* com.example.Mine"),
        ("-inputformat AutoInputFormat", "class AutoInputFormat"),
        ("-outputformat org.apache.hadoop.mapred.MapFileOutputFormat", "MapFileOutputFormat"),
        ("-D mapred.output.key.comparator.class=a.b.C", "class a.b.C"),
        ("-D mapred.output.compress=true -D mapred.output.compression.codec=Lzo", "class Lzo"),
        ("-io typedbytes", "typedbytes is not supported"),
        ("-inputreader StreamXmlRecord", "-inputreader is not supported"),
        ("-maper cat", "No such option.*-maper"),
        ("-D novalue", "NAME=VALUE"),
        ("-D mapreduce.job.reduces=many", "mapreduce.job.reduces must be a whole number"),
        ("-D mapred.output.compress=yes", "must be true or false"),
        (f"{KEY_FIELD_COMPARATOR} -D mapred.text.key.comparator.options=-k0", "-k0 is not of"),
        (f"{KEY_FIELD_COMPARATOR} -D mapred.text.key.comparator.options=-k1g", "-k1g is not of"),
        ("-numReduceTasks 100001", "100,000 reducers at most"),
        ("-mapper ' '", "-mapper needs a command"),
        ("-conf in.txt", "not a Hadoop configuration file"),
    ],
)
def test_what_cannot_be_done_is_refused_by_name(inline_engine, flags, message):
    with pytest.raises((ValueError, click.UsageError), match=message):
        run(flags, "x")
