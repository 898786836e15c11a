"""Running an MRJob: from the shell and from Python, compiled, and when it fails."""

import os
import subprocess
import sys
from io import BytesIO

import pytest

import mrfast
from mrfast.context import Tuning
from mrfast.mrjob.job import MRJob
from mrfast.mrjob.planning import StepPlanner
from mrfast.mrjob.step import MRStep, StepFailedException
from mrfast.runtime.reporting.latest import collecting_reports
from tests.processes import environment
from tests.support import content_of


def pairs_of(job, text=b"to be\nor not to be\n"):
    with job.sandbox(stdin=BytesIO(text)).make_runner() as runner:
        runner.run()
        return list(job.parse_output(runner.cat_output()))


def script(folder, name, *arguments):
    command = [sys.executable, "our_jobs.py", "--num-cores", "0", *arguments]
    options = {"cwd": folder, "env": environment() | {"JOB": name}, "capture_output": True}
    return subprocess.run(command, input=b"b a 10 9 b", **options)


def test_a_script_prints_json_in_the_order_of_its_text(folder):
    ran = script(folder, "WordCount", "-q")
    assert (ran.stdout, ran.stderr) == (b'"10"\t1\n"9"\t1\n"a"\t1\n"b"\t2\n', b"")


def test_a_script_that_fails_says_where(folder):
    ran = script(folder, "Failing", "-q")
    assert (ran.returncode, ran.stdout) == (1, b"")
    assert ran.stderr.startswith(b"Step 2 of 2 failed: ZeroDivisionError")
    assert b"on record ('10', [1])" in ran.stderr
    assert b"dividing 10" in ran.stderr
    assert b"yield word, 1 / 0" in ran.stderr


def test_a_runner_raises_and_leaves_no_output(our_jobs, default_engine, tmp_path):
    with pytest.raises(StepFailedException) as caught:
        pairs_of(our_jobs.Failing(["-o", tmp_path / "out"]))
    assert caught.value.step_num == 1
    assert isinstance(caught.value.__cause__.__cause__, ZeroDivisionError)
    assert not os.listdir(tmp_path)


@pytest.mark.parametrize(
    "name",
    ["WordCount", "Combined", "CombinerChangesKeys", "SortedValues", "Text", "MostUsed", "ByFile"],
)
def test_functions_and_protocols_are_compiled(our_jobs, default_engine, name):
    with collecting_reports() as reports:
        assert pairs_of(getattr(our_jobs, name)([]))
    for report in reports:
        assert sum(stage.metrics.native_records for stage in report.stages)
        assert not sum(stage.metrics.interpreted_records for stage in report.stages)


def test_a_task_in_this_process_leaves_its_folder_and_environment(our_jobs, inline_engine):
    before = os.getcwd(), dict(os.environ), list(sys.path)
    pairs = pairs_of(our_jobs.Options(["--also", "also.txt"]), b"the a bee")
    assert pairs == [(["bee", "also.txt", "unseen"], 1)]
    assert (os.getcwd(), dict(os.environ), sys.path) == before


def test_two_files_of_one_name_both_arrive(our_jobs, default_engine, tmp_path):
    (tmp_path / "common").write_text("bee")
    pairs = pairs_of(our_jobs.Options(["--also", tmp_path / "common"]), b"the a bee")
    assert pairs == [(["a", "common-1", "unseen"], 1)]


def test_the_temporary_output_goes_with_the_runner(our_jobs, default_engine):
    with our_jobs.WordCount(["in/latin"]).make_runner() as runner:
        runner.run()
        assert content_of(runner.get_output_dir())
    assert not os.path.exists(runner.get_output_dir())


def test_an_output_folder_is_replaced_only_if_a_job_wrote_it(our_jobs, default_engine, tmp_path):
    for text in (b"old", b"new"):
        pairs_of(our_jobs.WordCount(["-o", tmp_path]), text)
    assert content_of(tmp_path) == b'"new"\t1\n'
    (tmp_path / "notes.txt").touch()
    with pytest.raises(mrfast.OutputError), collecting_reports() as reports:
        pairs_of(our_jobs.MostUsed(["-o", tmp_path]))
    assert not reports
    assert content_of(tmp_path) == b'"new"\t1\n'


def test_one_reducer_can_be_asked_for(our_jobs, tiny_engine):
    class Total(our_jobs.WordCount):
        def reducer_final(self):
            yield "end", 0

    def ends(*options):
        return pairs_of(Total(["in/unix", *options])).count(("end", 0))

    assert ends() > 1 == ends("-D", "mapred.reduce.tasks=1")


def test_a_filter_may_match_nothing_but_must_exist(our_jobs, default_engine):
    class Filtered(our_jobs.WordCount):
        def mapper_pre_filter(self):
            return os.environ["FILTER"]

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FILTER", "grep absent")
        assert pairs_of(Filtered([])) == []
        patch.setenv("FILTER", "no-such-command")
        with pytest.raises(StepFailedException, match="127"):
            pairs_of(Filtered([]))


def test_what_would_have_no_effect_is_refused(default_engine):
    class Overriding(MRJob):
        def mapper(self, _, line):
            yield line, 1

        def run_mapper(self, step_num=0):
            pass

    with pytest.raises(TypeError, match="overrides run_mapper"):
        pairs_of(Overriding([]))
    with pytest.raises(ValueError, match="needs a mapper"):
        pairs_of(MRJob([]))
    with pytest.raises(ValueError, match="MRFAST_CLUSTER"):
        MRJob(["-r", "emr"])
    with pytest.raises(ValueError, match="both mapper_cmd and mapper"):
        MRStep(mapper=print, mapper_cmd="cat")


@pytest.mark.parametrize("allowed", [True, False])
def test_values_skip_json_only_if_that_is_allowed(our_jobs, allowed):
    job = our_jobs.Combined([])
    with mrfast.Engine(0, tuning=Tuning(record_fast_paths=allowed)):
        assert pairs_of(job) == [("be", 2), ("not", 1), ("or", 1), ("to", 2)]
        assert StepPlanner(job, [], [], [])._shuffles_json(0) == allowed
