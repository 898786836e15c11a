import subprocess
import sys
import textwrap

import pytest

from tests.processes import environment


@pytest.fixture
def driver(tmp_path):
    """Starts a script in `tmp_path`. One that is still running at the end is killed."""
    started = []

    def start(source, *arguments, command=("script.py",), **options):
        script = tmp_path / "script.py"
        script.write_text(textwrap.dedent(source))
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        options = {"cwd": tmp_path, "env": environment(), "text": True, **pipes, **options}
        started.append(
            subprocess.Popen([sys.executable, *command, *map(str, arguments)], **options)
        )
        return started[-1]

    yield start
    for process in started:
        with process:
            process.kill()


@pytest.fixture
def run_script(driver):
    """Runs a script that must succeed, and gives what it printed."""

    def run(source, *arguments, input="", **options):
        process = driver(source, *arguments, **options)
        printed, complaints = process.communicate(input, timeout=120)
        assert (process.returncode, complaints) == (0, "")
        return printed

    return run
