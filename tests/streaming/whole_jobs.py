"""Whole jobs for the real hadoop-streaming jar. To record its results anew:

    python -m benchmarks.hadoop.jars
    python -m benchmarks.loopback python -m tests.streaming.whole_jobs

Hadoop gives the values of one key in no fixed order, so no job's result depends on that.
"""

# ruff: noqa: E501

import bz2
import gzip
import io
import json
import os
import shlex
import subprocess
import tarfile
import tempfile
import zlib
from contextlib import chdir
from pathlib import Path

from benchmarks.hadoop import jars
from tests.streaming.support import KEY_FIELD_COMPARATOR, KEY_FIELD_PARTITIONER, write
from tests.support import files_in

RECORDED = Path(__file__).with_name("whole_jobs.json")

FILES = {
    "books/one.txt": "to be or not to be\nthat is the question\n\nthe rest is silence\n",
    "books/two.txt": "café naïve\r\nbe  all\rand end all",
    "books/_skipped": "hidden\n",
    "books/.skipped": "hidden\n",
    "pairs.tsv": "b\t2\tx\na\t1\nlone\n\tno key\nc\t\n\xe9\t5\nZ\t3\n",
    "bytes.bin": b"\xff\xfe\tnot text\n\x00\tnul\n\x80\nok\t\xe9\n",
    "marked.txt": "\ufeffwith a mark\nsecond\n",
    "empty.txt": "",
    "addresses.txt": "11.12.1.2\n11.14.2.3\n11.11.4.1\n11.12.1.1\n11.14.2.2\n9.100.3.10\n11.12.10.7\n",
    "sales.csv": "eu,pen,3,1.5\nus,ink,10,0.25\neu,ink,-2,4\nus,pen,7,1e3\nasia,pad,12,2.5\n",
    "records.txt": "one\nstill one||two||three\n",
    "numbers.txt": "".join(f"{n * 7 % 31}\n" for n in range(31)),
    "packed/a.gz": gzip.compress(b"from gzip\n", mtime=0),
    "packed/b.bz2": bz2.compress(b"from bzip2\n"),
    "packed/c.deflate": zlib.compress(b"from deflate\n"),
    "taken/kept": "x",
    "words.sh": "#!/bin/sh\nawk '{ for (n = 1; n <= NF; n++) print $n \"\\t1\" }'\n",
    "sum.sh": "#!/bin/sh\nawk -F'\\t' '{ s[$1] += $2 } END { for (w in s) print w \"\\t\" s[w] }' | sort\n",
    "show.sh": '#!/bin/sh\ncat >/dev/null\nfor n; do echo "$n=$(printenv $n)"; done | sed "s|$HERE|.|g"\n',
    "measures.awk": """BEGIN { FS = "," }
{ print "LongValueSum:sum " $1 "\\t" $3; print "LongValueMax:max " $1 "\\t" $3
  print "LongValueMin:min " $1 "\\t" $3; print "DoubleValueSum:price\\t" $4
  print "StringValueMax:last\\t" $2; print "StringValueMin:first\\t" $2
  print "UniqValueCount:kinds\\t" $2; print "ValueHistogram:spread\\t" $2 }
""",
    "job.xml": "<configuration><property><name>mapreduce.job.reduces</name><value>2</value>"
    "</property></configuration>",
}

COUNT = "-files words.sh,sum.sh {} -input books -mapper words.sh -reducer sum.sh"
DOTTED = "-D stream.map.output.field.separator=. -D mapreduce.map.output.key.field.separator=."
ADDRESSES = "-input addresses.txt -mapper cat -reducer cat"
FOUR_FIELDS = f"{DOTTED} -D stream.num.map.output.key.fields=4"
CODEC = "-D mapred.output.compress=true -D mapred.output.compression.codec="
CODECS = "org.apache.hadoop.io.compress"
FORMATS = "-inputformat org.apache.hadoop.mapred"
MAP_ONLY = "-numReduceTasks 0"
KEYS_ONLY = f"{FORMATS}.KeyValueTextInputFormat -io keyonlytext"


def _showing(role, names, generic="", flags="-input pairs.tsv"):
    return f"-files show.sh {generic} {flags} -cmdenv HERE={{here}} -{role} 'show.sh {names}'"


JOBS = {
    "word count": COUNT.format(""),
    "three reducers": COUNT.format("-D mapreduce.job.reduces=3"),
    "a combiner": COUNT.format("-D mapred.reduce.tasks=2") + " -combiner sum.sh",
    "the flag wins over the setting": COUNT.format("-D mapred.reduce.tasks=2") + " -numReduceTasks 3",
    "settings in a file": COUNT.format("-conf job.xml"),
    "jobconf": COUNT.format("") + " -jobconf mapred.reduce.tasks=2",
    "cat": "-input pairs.tsv -mapper cat -reducer cat",
    "no reducer is the identity": "-input pairs.tsv -mapper cat",
    "bytes that are no text": "-input bytes.bin -mapper cat -reducer cat -numReduceTasks 2",
    "a byte order mark": f"-input marked.txt -mapper cat {MAP_ONLY}",
    "line ends": f"-input books/two.txt -mapper cat {MAP_ONLY}",
    "a carriage return in the output": f"""-input pairs.tsv -mapper "tr '\\t' '\\r'" {MAP_ONLY}""",
    "no last newline": f"-input pairs.tsv -mapper \"sh -c 'cat >/dev/null; printf x'\" {MAP_ONLY}",
    "reducer NONE": "-input pairs.tsv -mapper cat -reducer NONE",
    "an empty file": f"-input empty.txt -mapper 'wc -l' {MAP_ONLY}",
    "an empty folder": "-input vacant -mapper cat -reducer cat -numReduceTasks 2",
    "an empty folder, map only": f"-input vacant -mapper cat {MAP_ONLY}",
    "reducers without input": "-input marked.txt -mapper cat -reducer 'wc -l' -numReduceTasks 5",
    "lazy output": "-input marked.txt -mapper cat -reducer cat -numReduceTasks 5 -lazyOutput",
    "several inputs": "-input pairs.tsv,marked.txt -input 'books/o*' -mapper cat",
    "a glob with braces": "-input 'books/{{one,two,three}}.tx?' -mapper cat",
    "an input given twice": "-input marked.txt -input marked.txt -mapper cat",
    "compressed input": "-input packed -mapper cat",
    "gzip output": f"{CODEC}{CODECS}.GzipCodec -input pairs.tsv -mapper cat",
    "bzip2 output": f"{CODEC}{CODECS}.BZip2Codec -input pairs.tsv -mapper cat {MAP_ONLY}",
    "the default codec": "-D mapred.output.compress=true -input pairs.tsv -mapper cat",
    "key fields": f"{FOUR_FIELDS} {ADDRESSES}",
    "more key fields than there are": "-D stream.num.map.output.key.fields=3 -input pairs.tsv -mapper cat",
    "a secondary sort": f"{FOUR_FIELDS} -D mapreduce.partition.keypartitioner.options=-k1,2 "
    f"{ADDRESSES} {KEY_FIELD_PARTITIONER} -numReduceTasks 4",
    "the old way to partition": f"{FOUR_FIELDS} -D num.key.fields.for.partition=2 "
    f"{ADDRESSES} {KEY_FIELD_PARTITIONER} -numReduceTasks 3",
    "numeric and reversed keys": f"{FOUR_FIELDS} {KEY_FIELD_COMPARATOR} "
    f"-D 'mapreduce.partition.keycomparator.options=-k2,2nr -k3,3n -k4,4' {ADDRESSES}",
    "a numeric sort": f"{KEY_FIELD_COMPARATOR} -D mapred.text.key.comparator.options=-n "
    "-input numbers.txt -mapper cat -numReduceTasks 2",
    "every separator": "-D stream.map.output.field.separator=, -D stream.num.map.output.key.fields=2 "
    "-D stream.reduce.input.field.separator=: -D stream.reduce.output.field.separator=, "
    "-D stream.num.reduce.output.key.fields=2 -D mapreduce.output.textoutputformat.separator=; "
    "-input sales.csv -mapper cat -reducer cat",
    "a separator of two letters": "-D stream.map.output.field.separator=|| -input records.txt -mapper cat",
    "a record delimiter": "-D textinputformat.record.delimiter=|| -input records.txt -mapper cat",
    "keys only": f"-input pairs.tsv -mapper cat -reducer cat {KEYS_ONLY}",
    "keys only, with no reducer": f"-input pairs.tsv -mapper cat {KEYS_ONLY}",
    "keys only, map only": f"-input pairs.tsv -mapper cat {KEYS_ONLY} {MAP_ONLY}",
    "keys only from the reducer": "-D stream.reduce.output=keyonlytext -input pairs.tsv -mapper cat -reducer cat",
    "offsets as keys": f"-D stream.map.input.ignoreKey=false -input books/two.txt -mapper cat {MAP_ONLY}",
    "keys and values": f"-input pairs.tsv {FORMATS}.KeyValueTextInputFormat -mapper cat",
    "keys and values, by comma": "-D key.value.separator.in.input.line=, -D stream.map.input.field.separator=: "
    f"-input sales.csv {FORMATS}.KeyValueTextInputFormat -mapper cat",
    "keys and values, with no mapper": f"-input pairs.tsv {FORMATS}.KeyValueTextInputFormat "
    "-mapper org.apache.hadoop.mapred.lib.IdentityMapper -reducer cat",
    "so many lines for each mapper": "-D mapreduce.input.lineinputformat.linespermap=3 "
    f"-input addresses.txt {FORMATS}.lib.NLineInputFormat -mapper \"paste -s -d ' '\"",
    "combined files": f"-input books {FORMATS}.lib.CombineTextInputFormat -mapper 'wc -l'",
    "aggregates": "-files measures.awk -input sales.csv -mapper 'awk -f measures.awk' "
    "-reducer aggregate -numReduceTasks 2",
    "a file under another name": f"-files sales.csv#lookup -input empty.txt -mapper 'cat - lookup' {MAP_ONLY}",
    "an archive": f"-archives lib.tgz#lib -input empty.txt -mapper 'cat - lib/inner/data' {MAP_ONLY}",
    "quotes": f"""-input empty.txt -mapper "printf [%s] 'a  b'c \\"d 'e'\\" '' $HOME" {MAP_ONLY}""",
    "a relative command on the path": "-input pairs.tsv -mapper ./cat",
    "a command in a folder beside the path": "-input pairs.tsv -mapper ../bin/cat",
    "a path that only the command gets": "-input pairs.tsv -cmdenv PATH=/nowhere -mapper cat",
    "a mapper that stops reading": "-input numbers.txt -mapper 'head -2'",
    "an exit status that is allowed": "-D stream.non.zero.exit.is.failure=false "
    "-input pairs.tsv -mapper \"sh -c 'cat; exit 3'\"",
    "the input settings": _showing(
        "mapper",
        "mapreduce_map_input_file map_input_file mapreduce_map_input_start map_input_length "
        "mapreduce_input_fileinputformat_inputdir mapreduce_input_fileinputformat_numinputfiles "
        "mapred_input_format_class mapreduce_job_maps",
        flags="-input 'books/*.txt' -input pairs.tsv",
    ),
    "the job's settings": _showing(
        "reducer",
        "mapreduce_job_reduces mapreduce_job_name mapreduce_job_queuename "
        "mapreduce_job_working_dir mapreduce_output_fileoutputformat_outputdir my_odd_name "
        "mapreduce_task_ismap mapred_task_is_map mapreduce_task_partition mapreduce_task_timeout "
        "mapreduce_map_maxattempts mapreduce_reduce_maxattempts",
        "-D mapreduce.job.name=nightly -D my.odd-name=a=b",
        "-input pairs.tsv -mapper cat -numReduceTasks 2",
    ),
    "settings that refer to others": _showing(
        "mapper", "day folder", "-D day=monday -D 'folder=/logs/${{day}}/${{unknown}}'"
    ),
    "the user": "-input empty.txt -mapper \"sh -c 'test $user_name = $mapreduce_job_user_name "
    "-a $user_name = $(id -un) && echo same'\"",
    "a temporary folder": "-input empty.txt -mapper \"sh -c 'test -w ${{TMPDIR:?}} && echo writable'\"",
    "a default file system called local": "-fs local -input marked.txt -mapper cat",
    "a combiner that fails": "-input pairs.tsv -mapper cat -combiner \"sh -c 'cat; exit 3'\"",
    "the combiner's settings": _showing("combiner", "mapreduce_map_input_file mapreduce_task_ismap", flags="-input marked.txt -mapper cat"),
    "a failing mapper": "-input pairs.tsv -mapper \"sh -c 'cat; exit 3'\"",
    "a failing reducer": "-input pairs.tsv -mapper cat -reducer \"sh -c 'cat; exit 3'\"",
    "a missing command": "-input pairs.tsv -mapper no-such-command",
    "a missing input": "-input absent -mapper cat",
    "a glob that matches nothing": "-input pairs.tsv -input '*.log' -mapper cat",
    "a missing file": "-files absent -input pairs.tsv -mapper cat",
    "an output that exists": "-input pairs.tsv -mapper cat -output taken",
    "an output that is an empty folder": "-input pairs.tsv -mapper cat -output vacant",
}  # fmt: skip


def lay_out():
    """Writes the jobs' files into the current folder."""
    write(FILES)
    os.mkdir("vacant")
    for script in Path().glob("*.sh"):
        script.chmod(0o755)
    with tarfile.open("lib.tgz", "w:gz") as archive:
        member = tarfile.TarInfo("inner/data")
        member.size = len(content := b"from the archive\n")
        archive.addfile(member, io.BytesIO(content))


def flags_of(name):
    flags = shlex.split(JOBS[name].format(here=os.getcwd()))
    return flags if "-output" in flags else [*flags, "-output", _output_of(name)]


def result_of(name, status):
    """A job's exit status and, if that is 0, the decompressed content of each file."""
    readers = {".gz": gzip.decompress, ".bz2": bz2.decompress, ".deflate": zlib.decompress}
    files = {} if status else files_in(_output_of(name))
    return {"status": status} | {
        path: readers.get(Path(path).suffix, bytes)(content).decode("latin-1")
        for path, content in files.items()
        if not path.endswith(".crc")
    }


def ask_hadoop():
    """Runs every job on Hadoop, in one JVM, and returns the results by name."""
    source = Path(__file__).resolve().with_name("RunJobs.java")
    with tempfile.TemporaryDirectory() as here, tempfile.TemporaryDirectory() as temp, chdir(here):
        lay_out()
        java = jars.java("-XX:TieredStopAtLevel=1", f"-Djava.io.tmpdir={temp}")
        done = subprocess.run(
            [*java, source],
            input="".join("\0".join(flags_of(name)) + "\n" for name in JOBS),
            stdout=subprocess.PIPE,
            text=True,
            check=True,
        )
        statuses = zip(JOBS, map(int, done.stdout.split()), strict=True)
        return {name: result_of(name, status) for name, status in statuses}


def recorded():
    return json.loads(RECORDED.read_text())


def _output_of(name):
    return "out-" + "".join(filter(str.isalnum, name))


if __name__ == "__main__":
    lines = (f"{json.dumps(name)}: {json.dumps(result)}" for name, result in ask_hadoop().items())
    RECORDED.write_text("{\n" + ",\n".join(lines) + "\n}\n")
