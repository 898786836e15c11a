"""Saving, checkpoints, cached functions and concurrent calls, with the cluster behind them."""

# ruff: noqa: F401

import textwrap

from tests.pipelines.test_cached_functions import (
    cell,
    test_a_cached_function_lives_as_long_as_the_worker,
    test_a_job_loads_once_for_each_worker_and_parameter,
    test_it_ends_when_its_code_or_what_it_captures_changes,
)
from tests.pipelines.test_concurrency import test_map_keeps_order_and_partitions
from tests.pipelines.test_save import test_functions_run_natively_after_load

PROGRAM = """
    import functools, pathlib, sys
    import mrfast
    shared = pathlib.Path(sys.argv[1])
    sys.dont_write_bytecode = True
    pathlib.Path("helper.py").write_text("OFFSET = 100")

    @functools.cache
    def rate():
        return int((shared / f"rate.{len('a')}").read_text()) + __import__("helper").OFFSET

    def run():
        numbers = mrfast.parallelize(range(3)).map(lambda n: n * rate()).checkpoint(shared / "ck")
        print(numbers.collect(), mrfast.last_report().notes[0].split(" ", 3)[3])

    (shared / "rate.1").write_text("1")
    run()
    run()
    (shared / "rate.1").write_text("2")
    run()
    pathlib.Path("helper.py").write_text("OFFSET = 2000")
    run()
"""


def test_a_checkpoint_depends_on_what_the_nodes_read(driver, tmp_path):
    done = driver("-c", textwrap.dedent(PROGRAM), tmp_path, MRFAST_CLUSTER="auto")
    assert done.returncode == 0, done.stderr
    assert done.stdout.splitlines() == [
        "[0, 101, 202] was made.",
        "[0, 101, 202] is current, and was used.",
        f"[0, 102, 204] was made again, because the file {tmp_path}/rate.1 has changed.",
        "[0, 2002, 4004] was made again, because the module helper has changed.",
    ]
