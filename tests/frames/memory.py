"""Runs a job in a fresh process and watches its memory from outside, as the benchmarks do."""

import ast
import subprocess
import sys
import textwrap

import pytest

from benchmarks.harness.memory import sampling
from tests.processes import environment

BUDGET_MB, WORKERS = 256, 2
PROMISED_MB = BUDGET_MB + 100 * (1 + WORKERS)
"""The budget, and 100 MB for the driver and for each worker."""


def run_watched(script):
    """Runs the script, with `mrfast` imported. Returns what it printed, and its peak in MB."""
    if sys.platform != "linux":
        pytest.skip("reads Linux's /proc")
    command = [sys.executable, "-c", "import mrfast\n" + textwrap.dedent(script)]
    settings = environment(MRFAST_MEMORY=f"{BUDGET_MB}MB", MRFAST_WORKERS=str(WORKERS))
    with (
        subprocess.Popen(command, env=settings, stdout=subprocess.PIPE, text=True) as driver,
        sampling(driver.pid, count_root=True) as samples,
    ):
        printed, _ = driver.communicate()
    assert driver.returncode == 0, "the job failed; its traceback is in the captured stderr"
    return printed, max(samples).size // 10**6


def run_within_budget(script):
    """Fails if the script takes more memory than is promised. Returns the literal it printed."""
    printed, peak_mb = run_watched(script)
    assert peak_mb <= PROMISED_MB, f"the job took {peak_mb} MB, and {PROMISED_MB} MB are promised"
    return ast.literal_eval(printed)
