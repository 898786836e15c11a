"""`mrfast hive`, as a process."""

import os
import pty
import subprocess
import sys
from pathlib import Path

COMMAND = [sys.executable, "-m", "mrfast", "hive", "--workers", "0"]


def run(*arguments, **options):
    return subprocess.run([*COMMAND, *arguments], capture_output=True, text=True, **options)


def test_rows_go_to_standard_output_and_all_else_to_standard_error(session, inline_engine):
    session("w")("CREATE DATABASE d; CREATE TABLE d.t (n INT, s STRING)")
    Path("w/d.db/t/rows").write_text("x\x01a\n")
    Path("first.hql").write_text("SET hive.cli.print.header=true;")
    Path("main.hql").write_text("SHOW TABLES;\nSELECT *, ${a} + ${b} + ${hiveconf:c} FROM t;")
    variables = "--hivevar", "a=1", "-d", "b=2", "-hiveconf", "c=3"
    done = run(
        "-i", "first.hql", "-f", "main.hql", "--database", "d", "--warehouse", "w", *variables
    )
    assert (done.returncode, done.stdout) == (0, "tab_name\nt\nn\ts\t_c1\nNULL\ta\t6\n")
    assert "warning: main.hql, line 2: cells that did not parse" in done.stderr
    assert "OK (main.hql, line 1" in done.stderr


def test_a_silent_script_on_standard_input_stops_at_an_error(session):
    done = run("-S", input="SELECT 1;\nSELECT * FROM t;\nSELECT 2")
    assert (done.returncode, done.stdout) == (1, "1\n")
    assert done.stderr == "mrfast: line 2: no table is called 't'; there are none\n"
    assert os.listdir() == []


def test_the_prompt_goes_on_after_an_error(session):
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"CREATE DATABASE d; USE d;\nSELECT x;\nSELECT ';',\n2;\nquit;\nSELECT 3;\n")
    done = run("-S", stdin=terminal, timeout=60)
    os.close(keyboard)
    os.close(terminal)
    assert (done.returncode, done.stdout) == (0, ";\t2\n")
    assert done.stderr.startswith("hive (default)> hive (d)> mrfast: line 1: no column")
