"""Jobs run from scripts of their own: how users start them, and how they are stopped."""

import os
import shutil
import signal

import pytest

import mrfast
from mrfast import parallelize
from tests.processes import CHECKOUT, environment, is_running, needs_proc
from tests.support import content_of, files_in, wait_until

pytestmark = pytest.mark.local

UNGUARDED = """\
import dataclasses, enum, helper, mrfast
print("started")
class Kind(enum.Enum): EVEN, ODD = 0, 1

@dataclasses.dataclass(frozen=True)
class Key: kind: Kind

class Box:
    def __init__(self, number): self.number = number

pairs = mrfast.parallelize(range(40)).map(lambda n: (Key(Kind(n % 2)), Box(helper.double(n))))
groups = dict(pairs.group_by_key().collect())
print(len(groups), sum(isinstance(box, Box) and box.number for box in groups[Key(Kind.ODD)]))
"""


@pytest.mark.parametrize("command", [("script.py",), ("-",)], ids=["script", "no file"])
def test_no_main_guard_classes_of_main_and_a_helper_beside(run_script, tmp_path, command):
    (tmp_path / "helper.py").write_text("def double(n): return 2 * n")
    assert run_script(UNGUARDED, command=command, input=UNGUARDED) == "started\n2 800\n"


def test_a_class_that_is_defined_again_as_in_a_notebook(run_script):
    script = """
        import dataclasses, mrfast
        for label in "ab":
            @dataclasses.dataclass(frozen=True)
            class Key:
                number: int
                def show(self, label=label): return label
            keys = mrfast.parallelize([Key(1), Key(1)]).distinct()
            print(keys.map(Key.show).collect(), keys.collect() == [Key(1)])
    """
    assert run_script(script) == "['a'] True\n['b'] True\n"


def test_a_driver_that_uses_arrow_threads_and_fork(run_script):
    script = """
        import os, warnings, pyarrow.compute as pc, mrfast
        from concurrent.futures import ThreadPoolExecutor
        warnings.simplefilter("ignore")
        def total(count):
            numbers = mrfast.parallelize(range(count)).distinct()
            return numbers.map_partitions(lambda ns: [pc.sum([0, *ns]).as_py()]).sum()
        pc.sum([1, 2])
        print(list(ThreadPoolExecutor(4).map(total, range(2, 8))), flush=True)
        if not os.fork():
            raise SystemExit(mrfast.parallelize([3, 4]).sum())
        print(os.waitstatus_to_exitcode(os.wait()[1]), total(5))
    """
    assert run_script(script) == "[1, 3, 6, 10, 15, 21]\n7 10\n"


def test_a_mapper_that_prints_and_reads_standard_input(run_script):
    script = """
        import sys, mrfast
        def noisy(n):
            print("x" * 100_000)
            return n, sys.stdin.read()
        print(mrfast.parallelize([1, 2], 1).map(noisy).collect(), sys.stdin.read())
    """
    printed = run_script(script, input="for the driver").splitlines()
    assert printed == ["x" * 100_000] * 2 + ["[(1, ''), (2, '')] for the driver"]


def test_an_edited_module_and_a_new_folder_and_environment_reach_the_workers(run_script, tmp_path):
    script = """
        import importlib, os, pathlib, mrfast
        source = pathlib.Path("helper.py").absolute()
        source.write_text("def version(_): return 1")
        import helper
        numbers = mrfast.parallelize(range(8))
        print(set(numbers.map(helper.version)))
        source.write_text("def version(_): return 22")
        importlib.reload(helper)
        print(set(numbers.map(helper.version)))
        os.mkdir("elsewhere"), os.chdir("elsewhere"), os.environ.update(COLOUR="red")
        print(set(numbers.map(lambda _: (pathlib.Path.cwd().name, os.environ["COLOUR"]))))
    """
    assert run_script(script) == "{1}\n{22}\n{('elsewhere', 'red')}\n"


def test_a_helper_module_may_build_datasets_as_it_is_imported(run_script, tmp_path):
    (tmp_path / "helper.py").write_text(
        "import mrfast\nNUMBERS = mrfast.parallelize([1, 2])\ndef double(n): return 2 * n"
    )
    assert run_script("import helper; print(helper.NUMBERS.map(helper.double).sum())") == "6\n"


def test_output_bytes_do_not_depend_on_the_drivers_hash_seed(run_script, tmp_path):
    script = """
        import sys, mrfast
        def key(n): return [None, str(n % 7), (str(n % 5), None)][n % 3]
        keys = mrfast.parallelize(range(900)).map(key)
        keys.frequencies(4).map_values(lambda n: set(str(n * 7919))).write_text(sys.argv[1])
    """
    for name in "ab":
        run_script(script, name, env=environment(PYTHONHASHSEED="random"))
    assert files_in(tmp_path / "a") == files_in(tmp_path / "b")
    assert len(content_of(tmp_path / "a").splitlines()) == 1 + 7 + 5


def test_few_descriptors_suffice_for_thousands_of_tasks_and_spills(run_script):
    script = """
        import resource, mrfast
        resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))
        with mrfast.Engine(memory="1MB"):
            texts = mrfast.parallelize(range(4000), 2000).map(lambda n: f"{n:>500}")
            print(texts.repartition(2).count())
        stage = mrfast.last_report().stages[0]
        print(stage.tasks, stage.metrics.spills > 1000)
    """
    assert run_script(script) == "4000\n2000 True\n"


def test_a_text_job_imports_no_heavy_library(run_script):
    script = """
        import sys, mrfast
        def heavy(_): return sys.modules.keys() & {"pyarrow", "numpy", "ray", "sqlglot"}
        mrfast.read_text(__file__).flat_map(str.split).frequencies().sort().write_text("out")
        print(heavy(None), mrfast.parallelize(range(8)).flat_map(heavy).collect())
    """
    assert run_script(script) == "set() []\n"


def test_an_unbuilt_checkout_does_not_shadow_the_installed_copy(run_script, tmp_path):
    """As after `pip install .`: the command's own folder, not the current one, is on its path."""
    unbuilt = shutil.ignore_patterns("*.so", "*.c", "__pycache__")
    shutil.copytree(CHECKOUT / "mrfast", tmp_path / "mrfast", ignore=unbuilt)
    (tmp_path / "job.py").write_text(
        "import mrfast\nclass Where(mrfast.Job):\n"
        "    def mapper(self, *_):\n        import mrfast.cli\n        yield 1, mrfast.cli.__file__"
    )
    script = "from mrfast.cli import main; main()"
    arguments = ["run", "-q", "job.py", "-"]
    printed = run_script(script, *arguments, command=("-P", "script.py"), input="line")
    assert printed == f"1\t{CHECKOUT}/mrfast/cli/__init__.py\n"


def test_an_unbuilt_checkout_is_never_mixed_with_another_version(driver, run_script, tmp_path):
    unbuilt = shutil.ignore_patterns("*.so", "*.c", "__pycache__")
    shutil.copytree(CHECKOUT / "mrfast", tmp_path / "mrfast", ignore=unbuilt)
    script = """
        import mrfast, os
        def homes(_):
            from mrfast import errors
            from mrfast.kernels.memory import buffer
            return os.path.commonpath([errors.__file__, buffer.__file__])
        print(homes(0), *mrfast.parallelize([0]).map(homes))
    """
    assert run_script(script).split() == [f"{CHECKOUT}/mrfast"] * 2

    with open(tmp_path / "mrfast" / "errors.py", "a") as source:
        source.write("# A later version.\n")
    _, complaints = driver(script).communicate(timeout=120)
    assert f"ImportError: mrfast in {tmp_path}/mrfast has not been compiled" in complaints


HELD = """
    import os, pathlib, subprocess, sys, time, mrfast
    name = sys.argv[1]
    def held(partition, _):
        child = subprocess.Popen(["sleep", "600"])
        pathlib.Path("marks", f"{name} {os.getpid()} {child.pid}").touch()
        while not os.path.exists(f"marks/go-{name}"):
            time.sleep(0.01)
        child.kill()
        return [name]
    large = mrfast.parallelize(range(5000)).map(lambda n: f"{n:>300}")
    with mrfast.Engine(memory="1MB", temp_dir="temp"):
        large.repartition(2).map_partitions_with_index(held).write_text("results/out")
"""


@pytest.fixture
def held_run(driver, tmp_path):
    """Starts a run that has spilled and is writing. Gives it, with its descendants' ids."""

    def start(name):
        process = driver(HELD, name, start_new_session=True)

        def marks():
            assert process.poll() is None, process.stderr.read()
            found = list(tmp_path.glob(f"marks/{name} *"))
            return len(found) == 2 and found

        return process, [int(pid) for mark in wait_until(marks) for pid in mark.name.split()[1:]]

    for folder in ("marks", "temp", "results"):
        (tmp_path / folder).mkdir()
    return start


@needs_proc
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=repr)
def test_a_stopped_driver_leaves_nothing_behind(default_engine, held_run, tmp_path, stop):
    process, descendants = held_run("a")
    assert all(map(is_running, descendants))
    process.send_signal(stop)
    assert process.wait(timeout=60) != 0
    wait_until(lambda: not any(map(is_running, descendants)))
    assert not os.listdir(tmp_path / "temp")
    assert not (tmp_path / "results/out").exists()
    assert stop != signal.SIGINT or not os.listdir(tmp_path / "results")

    parallelize(["next"]).write_text(tmp_path / "results/out")
    assert os.listdir(tmp_path / "results") == ["out"]


def test_a_live_runs_staging_is_left_alone(default_engine, held_run, tmp_path):
    process, _ = held_run("a")
    with pytest.raises(mrfast.TaskError):
        parallelize(["x"]).map(int).write_text(tmp_path / "results/out")
    (tmp_path / "marks/go-a").touch()
    assert process.wait(timeout=60) == 0
    assert content_of(tmp_path / "results/out") == b"a\na\n"


def test_of_two_runs_to_one_output_one_wins_whole(held_run, tmp_path):
    runs = {name: held_run(name)[0] for name in "ab"}
    for name in runs:
        (tmp_path / f"marks/go-{name}").touch()
    winner, loser = sorted(runs, key=lambda name: runs[name].wait(timeout=60))
    assert (runs[winner].returncode, runs[loser].returncode) == (0, 1)
    assert "already exists" in runs[loser].stderr.read()
    assert content_of(tmp_path / "results/out").decode().split() == [winner] * 2
    assert os.listdir(tmp_path / "results") == ["out"]


def test_an_engine_works_on_after_ctrl_c(run_script):
    script = """
        import os, signal, time, mrfast
        driver = os.getpid()
        def interrupt(_):
            os.kill(driver, signal.SIGINT)
            time.sleep(600)
        cached = mrfast.parallelize([3, 1, 2]).sort(partitions=1).cache()
        try:
            cached.foreach(interrupt)
        except KeyboardInterrupt:
            print(cached.collect())
    """
    assert run_script(script) == "[1, 2, 3]\n"
