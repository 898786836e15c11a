"""The real hadoop-streaming jar: its recorded results, and a job on the same HDFS as mrfast's."""

import subprocess

from benchmarks.hadoop import jars
from mrfast.cli.commands.streaming import command, job_of
from tests.services.support import BLOCK, random_lines, text_of
from tests.streaming.whole_jobs import ask_hadoop, recorded


def test_the_recorded_results_are_hadoops(monkeypatch):
    monkeypatch.delenv("HADOOP_USER_NAME", raising=False)
    assert ask_hadoop() == recorded()


def test_mappers_get_the_same_blocks_and_lines(hdfs, cluster, default_engine, tmp_path):
    hdfs.put("in", text_of(random_lines(3 * BLOCK + BLOCK // 2)))
    report = "echo $map_input_file $map_input_start $map_input_length $(cksum)"
    report += " $mapreduce_job_working_dir"
    flags = ["-fs", cluster.uri, "-input", f"{hdfs.root}/in", "-mapper", f"sh -c '{report}'"]
    hadoop = jars.java("-XX:TieredStopAtLevel=1")
    hadoop += ["org.apache.hadoop.streaming.HadoopStreaming", f"-Dhadoop.tmp.dir={tmp_path}"]
    hadoop += [f"-Dmapreduce.jobtracker.staging.root.dir={tmp_path}"]
    theirs = [*hadoop, *flags, "-output", f"{hdfs.root}/theirs"]
    subprocess.run(theirs, check=True, cwd=tmp_path)
    job_of(command.make_context("streaming", [*flags, "-output", f"{hdfs.root}/ours"]).params).run()
    assert hdfs.files("ours") == hdfs.files("theirs")
    assert hdfs.files("ours")["part-00000"].count(b"\n") == 4
