"""The same file, with either import, gives the same bytes and the same counters."""

import subprocess
import sys
from functools import cache
from io import BytesIO

import pytest

from tests.processes import environment
from tests.support import content_of

FILES = ("in/windows", "in/latin", "in/unix", "in/packed.gz")
OPTIONS = ("--shortest", "2", "-p=-x", "--also", "also.txt", "-p", "", "--upp", "--driver-only=1")
RUNS = {
    "WordCount": FILES,
    "Combined": FILES,
    "CombinerChangesKeys": FILES,
    "CombinerWithHooks": FILES,
    "MapOnly": FILES,
    "ReduceOnly": FILES,
    "KeysOfEveryKind": FILES,
    "FloatsInOrder": FILES,
    "SortedValues": FILES,
    "SortedForCombiner": FILES,
    "MostUsed": ("in",),
    "InMapperCombining": ("in/*i*",),
    "PerFile": (*FILES, "-D", "my.setting=4", "--cmdenv", "COLOUR=red"),
    "ByFile": FILES,
    "Raw": FILES,
    "Options": (FILES[0], *OPTIONS, FILES[2]),
    "Literals": FILES,
    # mrjob's own runners differ on the order of lines that have no tab, or several.
    "Text": ("tabs",),
    "Binary": ("tabs",),
    "OwnProtocols": FILES,
}


def outcome(jobs, name, arguments):
    with getattr(jobs, name)(["--no-conf", *arguments]).make_runner() as runner:
        runner.run()
        return content_of(runner.get_output_dir()), runner.counters()


their_outcome = cache(outcome)


@pytest.mark.parametrize("kind", ["default", "tiny"])
@pytest.mark.parametrize("name", RUNS)
def test_a_job_gives_what_mrjob_gives(our_jobs, their_jobs, warm_engine, kind, name):
    output, counters = their_outcome(their_jobs, name, RUNS[name])
    assert output
    with warm_engine(kind):
        ours = outcome(our_jobs, name, RUNS[name])
    assert ours == (output, counters)


@pytest.mark.parametrize("name", ["WordCount", "InMapperCombining", "ReduceOnly"])
def test_a_job_on_an_empty_file(our_jobs, their_jobs, default_engine, tmp_path, name):
    (tmp_path / "empty").touch()
    arguments = [str(tmp_path / "empty")]
    assert outcome(our_jobs, name, arguments) == outcome(their_jobs, name, arguments)


@pytest.mark.local
@pytest.mark.parametrize(("name", "runner"), [("Pickled", "inline"), ("Commands", "local")])
def test_a_script_writes_what_mrjob_writes(folder, their_jobs, tmp_path, name, runner):
    for script in ("our_jobs.py", "their_jobs.py"):
        options = ["--no-conf", "-r", runner, "--num-cores", "1", "-o", tmp_path / script]
        subprocess.run(
            [sys.executable, script, *options],
            input=(folder / "in/unix").read_bytes(),
            cwd=folder,
            env=environment() | {"JOB": name},
            check=True,
        )
    assert content_of(tmp_path / "our_jobs.py") == content_of(tmp_path / "their_jobs.py") != b""


@pytest.mark.parametrize("flag", ["--mapper", "--combiner", "--reducer"])
def test_one_phase_on_its_own(our_jobs, their_jobs, flag):
    def streams(jobs):
        lines = BytesIO(b'"a"\t1\r\n"a"\t2\n"b,"\t3')
        job = jobs.MostUsed([flag, "--step-num=0"]).sandbox(stdin=lines)
        job.execute()
        return job.stdout.getvalue(), job.stderr.getvalue()

    assert streams(our_jobs) == streams(their_jobs)
