"""How mappers and reducers are run, and what they are told."""

import os
import re
import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path

import pytest

import mrfast
from tests import processes
from tests.processes import is_running, needs_proc
from tests.streaming.support import parts, run, write
from tests.support import reported, wait_until

MAP_ONLY = "-reducer NONE -io keyonlytext"
ONCE = "-D mapreduce.map.maxattempts=1"


def environment(flags, role):
    (printed,) = parts(f"{flags} -io keyonlytext", "x\n", **{role: "env"})[-1:]
    return dict(line.split("=", 1) for line in printed.decode().splitlines() if "=" in line)


def test_a_mappers_environment(default_engine, tmp_path):
    flags = "-reducer NONE -Dmy.odd-name=a=b -jobconf mapred.job.name=N -cmdenv 'GREETING=a b'"
    told = environment(flags, "mapper")
    expected = {
        "my_odd_name": "a=b",
        "GREETING": "a b",
        "mapreduce_job_name": "N",
        "mapred_job_name": "N",
        "mapreduce_job_reduces": "0",
        "mapreduce_job_maps": "1",
        "mapreduce_map_input_file": f"file:{tmp_path}/in.txt",
        "map_input_file": f"file:{tmp_path}/in.txt",
        "mapreduce_map_input_start": "0",
        "mapreduce_map_input_length": "2",
        "mapreduce_task_ismap": "true",
        "mapreduce_task_partition": "0",
    }
    assert {name: told.get(name) for name in expected} == expected
    job = re.fullmatch(r"job_(\d+_\d+)", told["mapreduce_job_id"])[1]
    assert told["mapreduce_task_id"] == f"task_{job}_m_000000"
    assert told["mapreduce_task_attempt_id"] == f"attempt_{job}_m_000000_0"


def test_each_command_has_a_temporary_folder_that_goes_with_it(inline_engine):
    (printed,) = parts(MAP_ONLY, "", mapper="touch $TMPDIR/left && echo $TMPDIR && ls")
    folder, listed = printed.decode().splitlines()
    assert listed == "mapper.sh" and not os.path.exists(folder)
    assert environment("-cmdenv TMPDIR=/mine", "mapper")["TMPDIR"] == "/mine"


def test_references_in_settings(inline_engine, monkeypatch):
    monkeypatch.setenv("HADOOP_USER_NAME", "etl")
    flags = "-D a=${env.HADOOP_USER_NAME}-${user.name} -D b=${mapred.job.name} -D c=${c}${c}"
    told = environment(f"{flags} -D mapreduce.job.name=${{a}}", "mapper")
    assert (told["a"], told["b"], told["c"]) == ("etl-etl", "etl-etl", "${c}${c}")


def test_a_list_of_inputs_too_long_for_the_environment_is_left_out(inline_engine):
    os.mkdir(empty := "e" * 200)
    assert parts(f"{MAP_ONLY} -mapper cat -input {','.join([empty] * 700)}", "x") == [b"x\n"]


def test_a_reducers_environment(default_engine):
    told = environment("-numReduceTasks 2", "reducer")
    assert (told["mapreduce_task_ismap"], told["mapred_task_partition"]) == ("false", "1")
    assert told["mapreduce_task_id"].endswith("_r_000001")
    assert "mapreduce_map_input_file" not in told


def test_map_tasks_are_numbered_in_input_order(default_engine):
    write({f"in/{n}": "x" for n in range(5)})
    mapper = "echo $mapreduce_task_partition ${map_input_file##*/}"
    assert parts("-input in -io keyonlytext", mapper=mapper) == [b"0 0\n1 1\n2 2\n3 3\n4 4\n"]


def test_no_shell_reads_the_command(inline_engine):
    assert parts(f"""{MAP_ONLY} -mapper 'echo $HOME "a  b" | \\n*'""", "") == [
        b"$HOME a  b | \\n*\n"
    ]


def test_counters_and_the_log(inline_engine, capfd):
    lines = ["counter:g,n,2", "counter:g,n,2", "counter:h,a b,-1 ", "status:busy", "counter:g,n"]
    mapper = "".join(f"echo 'reporter:{line}' >&2; " for line in lines)
    mapper += "echo plain >&2; printf reporter:coun >&2; sleep 0.02; printf ter:g,n,3 >&2"
    run("", "", mapper=mapper)
    assert mrfast.last_report().counters == {"g": {"n": 7}, "h": {"a b": -1}}
    assert capfd.readouterr().err == "reporter:counter:g,n\nplain\n"


def test_heavy_traffic_on_all_three_pipes(default_engine):
    content = b"reporter:counter:g,lines,1\n" * 150_000
    assert parts(MAP_ONLY, content, mapper="tee /dev/stderr") == [content]
    assert mrfast.last_report().counters == {"g": {"lines": 150_000}}


def test_a_command_need_not_read_its_input(default_engine):
    content = b"line\n" * 500_000
    assert parts("-mapper true", content) == [b""]
    assert parts("-mapper cat -reducer 'head -n 1'", content) == [b"line\t\n"]


def test_a_failure_says_what_failed_where_and_how(default_engine, tmp_path):
    mapper = "echo reporter:status:half way >&2; seq 5000 >&2; echo the cause >&2; exit 3"
    with pytest.raises(mrfast.TaskError) as failure:
        run(ONCE, "x", mapper=mapper)
    first, *rest = str(failure.value).splitlines()
    assert f"'mapper.sh' exited with status 3 on file:{tmp_path}/in.txt" in first
    assert rest[-3:] == ["5000", "the cause", "its last status: half way"]
    assert len(rest) < 500


def test_a_reducer_that_is_killed(default_engine):
    with pytest.raises(mrfast.TaskError, match=r"in the reducer, .* died of signal 9"):
        run("", "x", reducer="kill -9 $$")


@pytest.mark.parametrize(
    ("flags", "attempts"), [("", 4), ("-D mapred.map.max.attempts=6", 6), (ONCE, 1)]
)
def test_attempts(default_engine, tmp_path, flags, attempts):
    with pytest.raises(mrfast.TaskError, match="exited with status 1"):
        run(flags, "x", mapper=f"echo ${{mapred_task_id##*_}} >> '{tmp_path}/tried'; exit 1")
    assert Path("tried").read_text().split() == [str(n) for n in range(attempts)]


def test_only_the_last_attempt_counts(default_engine):
    script = "ls; touch mess; cat; echo reporter:counter:g,n,1 >&2; [ ${mapred_task_id##*_} = 1 ]"
    written = parts(
        "-io keyonlytext", "x\n", mapper=script.replace("ls;", "ls mess;"), reducer=script
    )
    assert written == [b"mapper.sh\nreducer.sh\nx\n"]
    assert mrfast.last_report().counters == {"g": {"n": 2}}
    assert reported("retries") == 2


def test_a_lost_worker_is_made_up_for(default_engine):
    mapper = "cat; [ ${mapred_task_id##*_} = 1 ] || kill -9 $PPID"
    assert parts("", "x\n", mapper=mapper) == [b"x\t\n"]


def test_exit_status_can_be_ignored(inline_engine):
    flags = "-D stream.non.zero.exit.is.failure=false"
    assert parts(flags, "x\n", mapper="cat; exit 1") == [b"x\t\n"]


@pytest.mark.parametrize("mapper", ["sleep 600", "exec <&- >&- 2>&-; sleep 600"])
def test_a_silent_command_times_out(inline_engine, mapper):
    with pytest.raises(mrfast.TaskError, match="timed out"):
        run(f"{ONCE} -D mapreduce.task.timeout=100", "x", mapper=mapper)


@needs_proc
@pytest.mark.parametrize("rest", ["", "exit 1", "kill -9 $PPID"])
def test_a_commands_children_end_with_the_task(default_engine, tmp_path, rest):
    mapper = f"sleep 600 >/dev/null 2>&1 & echo $! >> '{tmp_path}/pids'; {rest}"
    with pytest.raises(mrfast.TaskError) if rest else nullcontext():
        run(ONCE, "x", mapper=mapper)
    wait_until(lambda: not any(map(is_running, Path("pids").read_text().split())))


@needs_proc
def test_a_background_child_with_the_pipes_does_not_hold_up_the_job(inline_engine, monkeypatch):
    monkeypatch.setattr("mrfast.io.child._LINGER_SECONDS", 0)
    (pid,) = parts(MAP_ONLY, "", mapper="sleep 600 & echo $!")
    wait_until(lambda: not is_running(pid.decode().strip()))


@needs_proc
def test_killing_the_driver_leaves_no_process_and_no_folder(tmp_path):
    write({"in": "x", "m": f"#!/bin/sh\nsleep 600 & echo $! > '{tmp_path}/pid'; wait"})
    os.mkdir("temp")
    flags = "-input in -output out -file m -mapper m --workers 1 --temp-dir temp"
    command = [sys.executable, "-m", "mrfast", "streaming", *flags.split()]
    with subprocess.Popen(command, env=processes.environment()) as driver:
        try:
            pid = wait_until(lambda: os.path.exists("pid") and Path("pid").read_text().strip())
            assert os.listdir("temp")
        finally:
            driver.kill()
    wait_until(lambda: not is_running(pid) and not os.listdir("temp"))


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("print('hello')\n", "has no shebang"),
        ("#!/bin/sh\r\ncat\r\n", "has CRLF"),
        ("#!/usr/bin/env sh\r\ncat\r\n", "has CRLF"),
        ("#!/no/python2 -u\n", "shebang names /no/python2, which does not exist"),
        ("\ufeff#!/bin/sh\n", "byte order mark"),
    ],
)
def test_a_script_that_cannot_start(inline_engine, script, message):
    write({"script.py": script})
    with pytest.raises(mrfast.TaskError, match=f"cannot run 'script.py': .*{message}"):
        run("-files script.py -mapper script.py", "x")


def test_a_missing_program(inline_engine):
    with pytest.raises(mrfast.TaskError, match=r"'absent': it is neither in .* nor on PATH$"):
        run("-mapper absent", "x")


@pytest.mark.parametrize("command", ["./local.sh", "sh local.sh"])
def test_a_script_that_was_not_shipped(inline_engine, command):
    write({"local.sh": "#!/bin/sh\ncat"})
    with pytest.raises(mrfast.TaskError, match=r"add -files local\.sh"):
        run(f"-mapper '{command}'", "x")


@pytest.mark.parametrize("command", ["cat|sort", "cat | sort"])
def test_a_pipeline_without_a_shell(inline_engine, command):
    with pytest.raises(mrfast.TaskError, match="no shell reads it"):
        run(f"{ONCE} -mapper '{command}'", "x")


def test_the_tasks_folder_comes_before_the_path(inline_engine):
    write({"cat": "#!/bin/sh\necho ours"})
    assert parts(f"{MAP_ONLY} -file cat -mapper cat", "x") == [b"ours\n"]
