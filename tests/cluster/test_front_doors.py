"""Frames, SQL, URIs and Streaming give on a cluster what they give on one machine."""

import pytest

import mrfast
from mrfast.mrjob.job import MRJob
from mrfast.spark import SparkContext
from tests.cluster.support import MERGING
from tests.frames.tables import orders
from tests.remote.conftest import s3, server  # noqa: F401
from tests.streaming.support import parts, write
from tests.support import files_in


@pytest.fixture
def on_both(on_cluster, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def results(program):
        with mrfast.Engine(workers=2, memory="1GB", tuning=MERGING):
            here = program("here")
        with on_cluster(memory="512MB", tuning=MERGING):
            return here, program("there")

    return results


def test_sequence_files_and_the_local_iterator(on_both):
    def program(name):
        with SparkContext() as sc:
            sc.range(3000, numSlices=4).map(lambda n: (n % 100, n)).saveAsSequenceFile(name)
            return sorted(sc.sequenceFile(name).reduceByKey(max, 3).toLocalIterator())

    assert on_both(program) == 2 * ([(key, 2900 + key) for key in range(100)],)


def test_frames(on_both):
    def program(name):
        mrfast.from_arrow(orders(1, 6000, keys=2500)).write_parquet(f"{name}-in")
        many, few = mrfast.read_parquet(f"{name}-in"), mrfast.from_arrow(orders(3, 60, keys=90))
        totals = many.group_by("k").agg(total=("n", "sum"))
        joined = many.join(totals, on="k").join(few.select("k"), on="k", how="anti")
        joined.sort("total", "id").write_csv(name)
        return files_in(name)

    here, there = on_both(program)
    assert there == here
    assert sum(content.count(b"\n") for content in there.values()) > 4000


def test_sql(on_both):
    def program(name):
        query = """SELECT k, count(*) AS rows_, sum(n) AS total FROM many
                   WHERE k NOT IN (SELECT k FROM few WHERE k IS NOT NULL) GROUP BY k ORDER BY k"""
        tables = {"many": orders(1, 6000, keys=2500), "few": orders(3, 60, keys=90)}
        return mrfast.sql(query, tables).to_arrow().to_pylist()

    here, there = on_both(program)
    assert there == here
    assert len(there) > 1000


def test_uris(on_both, s3):  # noqa: F811
    s3.put("in/words", b"b a\nc a\n")

    def program(name):
        counts = mrfast.read_text(s3("in")).flat_map(str.split).frequencies()
        counts.sort(partitions=1).write_text(s3(name))
        return s3.files(name)

    assert on_both(program) == ({"_SUCCESS": b"", "part-00000": b"a\t2\nb\t1\nc\t1\n"},) * 2


def test_streaming_with_side_files(on_both):
    write({"wanted": "7\n"})
    numbers = "".join(f"{n % 1000}\n" for n in range(20_000))
    flags = "-files wanted -numReduceTasks 3 -D mapreduce.job.maps=4"
    here, there = on_both(
        lambda name: parts(flags, numbers, mapper="grep -F -f wanted", reducer="uniq -c")
    )
    assert there == here
    assert b"".join(there).count(b"\n") == 1000 - 9**3


def test_an_mrjob_and_its_files(on_both, tmp_path):
    (tmp_path / "lines").write_text("".join(f"{n % 90} {n % 7}\n" for n in range(3000)))
    (tmp_path / "stop").write_text("3 4")

    class Count(MRJob):
        def mapper_init(self):
            with open("common") as file:
                self.stop = file.read().split()

        def mapper(self, _, line):
            yield from ((word, 1) for word in line.split() if word not in self.stop)

        def reducer(self, word, ones):
            yield word, sum(ones)

    def program(name):
        with Count(["lines", "--files", "stop#common", "-o", name]).make_runner() as runner:
            runner.run()
            return b"".join(runner.cat_output())

    here, there = on_both(program)
    assert there == here
    assert there.count(b"\n") == 88
