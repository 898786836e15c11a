"""Runs jobs from their flags, and works out in plain Python what they should write."""

import itertools
import os
import shlex
from pathlib import Path

from mrfast.cli.commands.streaming import command, job_of
from tests.support import files_in

KEY_FIELD_PARTITIONER = "-partitioner org.apache.hadoop.mapred.lib.KeyFieldBasedPartitioner"
KEY_FIELD_COMPARATOR = (
    "-D mapreduce.job.output.key.comparator.class="
    "org.apache.hadoop.mapreduce.lib.partition.KeyFieldBasedComparator"
)

_outputs = itertools.count()


def write(files):
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(content.encode() if isinstance(content, str) else content)


def run(flags, content=None, **scripts):
    """The output's parts by name, from the current engine. A script is the body of a shell's."""
    arguments = [*shlex.split(flags), "-output", output := f"out{next(_outputs)}"]
    if content is not None:
        write({"in.txt": content})
        arguments += ["-input", "in.txt"]
    for role, body in scripts.items():
        write({f"{role}.sh": f"#!/bin/sh\n{body}\n"})
        arguments += ["-file", f"{role}.sh", f"-{role}", f"{role}.sh"]
    try:
        job_of(command.make_context("streaming", arguments).params).run()
    except Exception:
        assert not os.path.exists(output)
        raise
    written = files_in(output)
    assert written.pop("_SUCCESS") == b""
    return written


def parts(flags, content=None, **scripts):
    return list(run(flags, content, **scripts).values())


def split(line, separator=b"\t", key_fields=1):
    fields = line.split(separator)
    return separator.join(fields[:key_fields]), separator.join(fields[key_fields:])


def java_hash(data, start):
    for byte in data:
        start = 31 * start + (byte ^ 0x80) - 0x80
    return start & 0x7FFFFFFF


def shuffled(pairs, reducers, hash=lambda key: java_hash(key, 1), order=lambda key: key):
    written = [[] for _ in range(reducers)]
    for key, value in sorted(pairs, key=lambda pair: order(pair[0])):
        written[hash(key) % reducers].append(key + b"\t" + value + b"\n")
    return [b"".join(lines) for lines in written]
