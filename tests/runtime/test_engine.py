"""Settings, the life of workers, the memory budget and the report."""

import json
import os

import pyarrow as pa
import pytest

import mrfast
from mrfast import Engine, parallelize
from mrfast.context import GB, MB
from mrfast.runtime import machine
from tests.processes import environment, is_running, needs_proc, open_files
from tests.support import ENGINES

pytestmark = pytest.mark.local


def worker_ids():
    return set(parallelize(range(16), 16).map(lambda _: os.getpid()))


def test_libraries_in_a_worker_get_its_share_of_the_cores(default_engine, monkeypatch):
    threads = parallelize([0]).map(lambda _: int(os.environ["OMP_NUM_THREADS"]))
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    assert threads.first() == max(1, machine.cpu_count() // 2)
    monkeypatch.setenv("OMP_NUM_THREADS", "777")
    assert threads.first() == 777


def test_arrow_keeps_less_memory_under_a_small_budget(monkeypatch):
    monkeypatch.delenv("ARROW_DEFAULT_MEMORY_POOL", raising=False)
    rows = mrfast.from_arrow({"n": [1]}).rows()
    with Engine(workers=1, memory="256MB"):
        assert rows.map(lambda _: pa.default_memory_pool().backend_name).first() == "system"


def test_workers_stay_warm(default_engine):
    assert worker_ids() == worker_ids()
    assert len(worker_ids() - {os.getpid()}) == 2


def test_no_workers_means_the_calling_process(inline_engine):
    assert worker_ids() == {os.getpid()}


def test_the_innermost_engine_is_current(default_engine):
    with Engine(workers=0):
        assert worker_ids() == {os.getpid()}
    assert os.getpid() not in worker_ids()


@needs_proc
def test_closing_leaves_no_process_and_no_descriptor():
    before = open_files()
    with Engine(**ENGINES["tiny"]):
        workers = worker_ids()
        unread = iter(parallelize(range(5000)).map(lambda n: f"{n:>300}").sort().cache())
    assert not any(map(is_running, workers))
    assert open_files().items() <= before.items()
    with pytest.raises(mrfast.MrfastError, match="closed"):
        list(unread)


@needs_proc
def test_finished_failed_and_abandoned_jobs_free_their_blocks(tmp_path):
    def stored_bytes():
        ours = (fd for fd, name in open_files().items() - before if name.endswith("(deleted)"))
        return sum(os.fstat(fd).st_blocks * 512 for fd in ours)

    before = open_files().items()
    texts = parallelize(range(5000)).map(lambda n: f"{n:>300}").sort()
    with Engine(**ENGINES["tiny"], temp_dir=tmp_path):
        assert texts.cache().count() == 5000
        assert stored_bytes() > MB
        texts.uncache()
        assert stored_bytes() == 0
        with pytest.raises(mrfast.TaskError):
            texts.map(lambda text: 1 / (int(text) - 4000)).collect()
        assert stored_bytes() == 0
        assert next(iter(texts)) == texts.first()
        assert stored_bytes() == 0


def test_settings_come_from_arguments_then_the_environment(monkeypatch, tmp_path):
    for name, text in {"WORKERS": "3", "MEMORY": "1.5GB", "TEMP_DIR": str(tmp_path)}.items():
        monkeypatch.setenv(f"MRFAST_{name}", text)
    inherited, given = Engine(), Engine(workers=0, memory="256 MiB")
    assert (inherited.workers, inherited.memory, inherited.temp_dir) == (3, 1.5 * GB, str(tmp_path))
    assert (given.workers, given.memory) == (0, 256 * MB)


@pytest.mark.parametrize(
    "setting",
    [
        {"workers": -1},
        {"workers": 1.5},
        {"memory": "plenty"},
        {"memory": 512},
        {"temp_dir": "/no/such/folder"},
        {"task_timeout": 0},
    ],
    ids=str,
)
def test_a_bad_setting_is_named(setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        Engine(**setting)


def test_configure_replaces_the_default_engine(run_script):
    script = """
        import os, mrfast
        pids = mrfast.parallelize(range(8)).map(lambda _: os.getpid())
        print(set(pids) == {os.getpid()})
        mrfast.configure(workers=1)
        print(len(set(pids) - {os.getpid()}))
    """
    assert run_script(script, env=environment(MRFAST_WORKERS="0")) == "True\n1\n"


def test_configure_can_turn_the_compiler_off(run_script):
    script = """
        import mrfast
        halves = mrfast.parallelize(range(8)).map(lambda n: n * n // 2)
        for compile in (True, False):
            mrfast.configure(workers=0, compile=compile)
            print("[python]" in halves.explain())
    """
    assert run_script(script) == "False\nTrue\n"


def test_the_report(default_engine, tmp_path):
    (tmp_path / "in").write_text("a b a\n" * 100)
    mrfast.read_text(tmp_path / "in").flat_map(str.split).frequencies().write_text(tmp_path / "out")
    report = mrfast.last_report()
    mapping, reducing = json.loads(json.dumps(report.to_dict()))["stages"]
    assert (mapping["records_in"], mapping["bytes_in"], mapping["records_out"]) == (100, 600, 2)
    assert (mapping["combine_records_in"], mapping["combine_records_out"]) == (300, 2)
    assert (reducing["records_in"], reducing["records_out"], reducing["bytes_out"]) == (2, 2, 12)
    assert "300 > 2" in str(report)


WITHIN_BUDGET = """
    import mrfast
    numbers = mrfast.parallelize(range(300_000))
    wide = numbers.map(lambda n: (n * 7919 % 300_007, f"{n:>1000}"))
    hot = wide.map(lambda pair: (0, pair[1]))
    large = mrfast.parallelize(range(300)).map(lambda n: bytes(2**20))
    def length(records): return sum(1 for _ in records)
    jobs = {
        "sort": lambda: wide.sort_by_key().count(),
        "fold": lambda: wide.reduce_by_key(lambda a, b: b + a).count(),
        "one key": lambda: hot.group_by_key().values().map(length).sum(),
        "hot join": lambda: hot.join(mrfast.parallelize([(0, 0)]), "outer").count(),
        "iterate": lambda: length(wide),
        "one record": lambda: mrfast.map_reduce(
            [(0, 0)], lambda *_: ((n, " " * 1000) for n in range(300_000)), lambda k, _: [(k, 0)]
        ).count(),
        "large records": lambda: large.sort(len).count() * 1000,
    }
    with mrfast.Engine(memory="32MB"):
        for name, job in jobs.items():
            assert job() == 300_000, name
            peak = max(stage.peak_memory for stage in mrfast.last_report().stages)
            assert 0 < peak < (32 + 2 * 50) * 2**20, (name, peak)
    print(next(line for line in open("/proc/self/status") if "VmHWM" in line).split()[1])
"""


@needs_proc
def test_ten_times_the_budget_is_handled_within_it(run_script):
    drivers_peak_kb = int(run_script(WITHIN_BUDGET))
    assert drivers_peak_kb < 100_000
