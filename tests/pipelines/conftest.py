"""Runs source as a notebook or a script would, so that its functions and classes have no module."""

import subprocess
import sys
import textwrap

import pytest

from tests.processes import environment


@pytest.fixture
def script(tmp_path):
    """Runs source as `main.py` in a process of its own, each time with another hash seed."""
    seeds = iter(range(1, 1000))

    def run(source, *arguments, check=True, **variables):
        (tmp_path / "main.py").write_text(textwrap.dedent(source))
        ran = subprocess.run(
            [sys.executable, "-B", *(arguments or ["main.py"])],
            cwd=tmp_path,
            env=environment(PYTHONHASHSEED=str(next(seeds)), **variables),
            capture_output=True,
            text=True,
        )
        assert ran.returncode == 0 or not check, ran.stderr
        return ran

    return run
