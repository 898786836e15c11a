"""A driver that is killed at any step of updating a table leaves the old rows or the new."""

import pytest

pytestmark = pytest.mark.local

KILLED_AT_EVERY_STEP = """
    import itertools, json, os, signal, sys, mrfast

    def write(out, numbers, **options):
        table = {"n": numbers, "day": [n // 10 for n in numbers], "hour": [n % 10 for n in numbers]}
        with mrfast.Engine(workers=0):
            mrfast.from_arrow(table).write_csv(out, partition_by=["day", "hour"], **options)

    def die_at(step):
        steps = itertools.count()
        def count(event, _):
            if event in ("os.rename", "os.link", "os.rmdir") and next(steps) == step:
                os.kill(os.getpid(), signal.SIGKILL)
        sys.addaudithook(count)

    numbers, options = json.loads(sys.argv[1])
    for step in itertools.count():
        write(out := f"{step}/table", [11, 21, 22])
        if not os.fork():
            die_at(step)
            write(out, numbers, **options)
            os._exit(0)
        killed = os.wait()[1]
        write(out, [91], append=True)
        with mrfast.Engine(workers=0):
            print(*mrfast.read_csv(out).to_arrow()["n"].to_pylist(), *os.listdir(str(step)))
        if not killed:
            break
"""


@pytest.mark.parametrize(
    ("update", "new"),
    [
        ('[[21, 31], {"append": true}]', "11 21 21 22 31"),
        ('[[31, 32], {"append": true}]', "11 21 22 31 32"),
        ('[[23], {"overwrite": {"day": 2}}]', "11 23"),
    ],
)
def test_the_table_is_whole_and_the_next_run_tidies_up(run_script, update, new):
    outcomes = set(run_script(KILLED_AT_EVERY_STEP, update).splitlines())
    assert outcomes == {"11 21 22 91 table", f"{new} 91 table"}
