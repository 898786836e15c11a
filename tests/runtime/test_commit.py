"""A driver that is stopped at any step of replacing an output leaves the old one or the new."""

import itertools
import os
import sys

import pytest

from mrfast.io.writing import commit, local_folders, locks
from mrfast.io.writing.replacing import Extras

pytestmark = pytest.mark.local

KILLED_AT_EVERY_STEP = """
    import contextlib, itertools, os, signal, sys, mrfast
    from mrfast.context import Tuning

    def write(records):
        with mrfast.Engine(workers=0, tuning=Tuning(portable=sys.argv[1] == "portable")):
            mrfast.parallelize(records, 2).map(int).write_text("results/out", overwrite=True)

    def die_at(step):
        steps = itertools.count()
        def count(event, _):
            if event in ("os.rename", "os.mkdir", "os.remove", "os.rmdir") and next(steps) == step:
                os.kill(os.getpid(), signal.SIGKILL)
        sys.addaudithook(count)

    def show():
        with mrfast.Engine(workers=0), contextlib.suppress(mrfast.InputError):
            lines = mrfast.read_text("results/out").collect()
            return "".join(lines) + str(len(os.listdir("results/out")))

    for step in itertools.count():
        write("11")
        if not os.fork():
            die_at(step)
            write("22")
            os._exit(0)
        killed = os.wait()[1]
        after_the_kill = show()
        with contextlib.suppress(mrfast.TaskError):
            write("a run that fails")
        print(after_the_kill, show(), *os.listdir("results"))
        if not killed:
            break
"""


@pytest.mark.parametrize("paths", ["tuned", "portable"])
def test_the_output_is_whole_and_the_next_run_tidies_up(run_script, paths):
    old, new, between_two_renames = "113 113 out", "223 223 out", "None 113 out"
    outcomes = set(run_script(KILLED_AT_EVERY_STEP, paths).splitlines())
    assert outcomes - {between_two_renames} == {old, new}
    assert between_two_renames not in outcomes or paths == "portable" or sys.platform != "linux"


def interrupting(step, modules=(commit, local_folders)):
    """A profiler that raises where Python would for Ctrl-C: after a call made by the modules."""
    steps = itertools.count()

    def profile(frame, event, _):
        is_theirs = frame.f_code.co_filename in [module.__file__ for module in modules]
        if event == "c_return" and is_theirs and next(steps) == step:
            raise KeyboardInterrupt

    return profile


def test_an_interrupt_at_any_step_leaves_no_staging(tmp_path):
    for step in itertools.count():
        sys.setprofile(interrupting(step))
        try:
            with commit.LocalOutput(str(tmp_path / "out"), overwrite=True) as output:
                output.commit([], Extras())
            break
        except KeyboardInterrupt:
            assert os.listdir(tmp_path) in ([], ["out"]), step
        finally:
            sys.setprofile(None)
    assert step > 20


def test_an_interrupt_at_any_step_leaves_no_lock_file(tmp_path):
    for step in itertools.count():
        sys.setprofile(interrupting(step, [locks]))
        try:
            with locks.exclusively(str(tmp_path / "lock")):
                pass
            break
        except KeyboardInterrupt:
            assert os.listdir(tmp_path) == [], step
        finally:
            sys.setprofile(None)
    assert step > 5


def test_an_interrupted_wait_leaves_the_holder_its_lock(tmp_path, monkeypatch):
    def interrupted(file, *, wait):
        if wait:
            raise KeyboardInterrupt
        return lock(file, wait=False)

    path, lock = str(tmp_path / "lock"), locks.lock
    with locks.exclusively(path):
        monkeypatch.setattr(locks, "lock", interrupted)
        with pytest.raises(KeyboardInterrupt), locks.exclusively(path):
            pass
        assert os.path.exists(path)
