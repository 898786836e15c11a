"""How a program finds its cluster, and what the nodes see of the program."""

import socket
import sys
import textwrap

import pytest

import mrfast
from mrfast.errors import ClusterError
from tests.cluster.support import meet

PRIVATE_PROGRAM = """
    import importlib, os, pathlib, sys
    import mrfast
    assert "ray" not in sys.modules
    shared = pathlib.Path(sys.argv[1])
    sys.dont_write_bytecode = True

    def attempt(action):
        try:
            action()
        except mrfast.MrfastError as error:
            print(type(error).__name__, error, len(mrfast.last_report().stages), sep="|")

    pathlib.Path("only-here.txt").write_text("a\\n")
    pathlib.Path("differs.txt").write_text("ours\\n")
    attempt(mrfast.read_text("only-here.txt").count)
    attempt(mrfast.read_text("differs.txt").count)
    attempt(lambda: mrfast.parallelize(range(9)).sort().write_text("out"))
    assert sorted(os.listdir()) == ["differs.txt", "only-here.txt"]

    os.mkdir("tools")
    pathlib.Path("tools/__init__.py").write_text("")
    pathlib.Path("tools/late.py").write_text("OFFSET = 100")
    source = "def scale(n):\\n    from tools import late\\n    return late.OFFSET + n * %d"
    pathlib.Path("helper.py").write_text(source % 2)
    import helper
    print(mrfast.parallelize(range(3)).map(helper.scale).collect())
    pathlib.Path("helper.py").write_text(source % 3)
    importlib.reload(helper)
    print(mrfast.parallelize(range(3)).map(helper.scale).collect())

    os.environ["SET_HERE"] = "yes"
    print(mrfast.parallelize(["SET_HERE", "DRIVERS_SECRET"]).map(lambda n: os.getenv(n)).collect())
"""


def test_private_paths_are_refused_and_private_modules_are_sent(driver, tmp_path):
    (tmp_path / "private" / "differs.txt").write_text("theirs\n")
    program = textwrap.dedent(PRIVATE_PROGRAM)
    done = driver("-c", program, tmp_path, MRFAST_CLUSTER="auto", DRIVERS_SECRET="hush")
    assert done.returncode == 0, done.stderr
    *refusals, first, edited, variables = done.stdout.splitlines()
    kinds, messages, stages_run = zip(*(line.split("|") for line in refusals), strict=True)
    assert kinds == ("InputError", "InputError", "OutputError")
    assert stages_run == ("0", "0", "0")
    assert messages[0].startswith("the input 'only-here.txt' is missing or different on node ")
    assert "cannot write to the output 'out'; on a cluster, use a URI or a mount" in messages[2]
    assert (first, edited, variables) == ("[100, 102, 104]", "[100, 103, 106]", "['yes', None]")


def test_the_command_line_takes_a_cluster(cluster, driver, tmp_path):
    (job := tmp_path / "job.py").write_text(
        "import mrfast, sys\n"
        "class Where(mrfast.Job):\n"
        "    def mapper(self, path, line):\n"
        "        yield line, 'ray' in sys.modules\n"
    )
    (source := tmp_path / "in").write_text("a\n")
    done = driver("-m", "mrfast", "run", job, source, "--cluster", cluster.address)
    assert (done.returncode, done.stdout) == (0, "a\tTrue\n"), done.stderr


def test_no_cluster_is_ever_started(driver, tmp_path):
    program = """
        import os, sys, mrfast
        for address in sys.argv[1:]:
            try:
                mrfast.Engine(cluster=address).workers
            except mrfast.errors.ClusterError as error:
                print(error)
        assert not sys.modules["ray"].is_initialized()
    """
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        ours = f"127.0.0.1:{closed.getsockname()[1]}"
        addresses = ["auto", "nonsense", f"ray://{ours}", ours]
        done = driver("-c", textwrap.dedent(program), *addresses, RAY_ADDRESS="local")
    assert done.returncode == 0, done.stderr
    *malformed, refused = done.stdout.splitlines()
    assert [line.partition(", not ")[2] for line in malformed] == [
        *("'local'", "'nonsense'", f"'ray://{ours}'")
    ]
    assert refused.startswith(f"cannot connect to the Ray cluster '{ours}'")


def test_a_process_has_one_cluster():
    with pytest.raises(ClusterError, match=r"is connected to Ray at .*, not at 127\.0\.0\.1:1$"):
        mrfast.Engine(cluster="127.0.0.1:1").__enter__()


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    monkeypatch.delitem(sys.modules, "mrfast.runtime.ray.backend", raising=False)
    with pytest.raises(ClusterError, match="needs mrfast's extra 'ray'"):
        mrfast.Engine(cluster="auto").__enter__()


def test_arguments_come_before_the_environment(monkeypatch):
    monkeypatch.setenv("MRFAST_CLUSTER", "auto")
    assert repr(mrfast.Engine()) == "Engine(cluster='auto')"
    assert mrfast.Engine().workers == 2
    assert mrfast.Engine(cluster="local").settings.cluster is None
    assert mrfast.Engine(workers=0).settings.cluster is None
    with pytest.raises(ValueError, match="workers=0"):
        mrfast.Engine(workers=0, cluster="auto")


def test_all_nodes_share_classes_broadcasts_accumulators_and_a_hash_seed(on_cluster, tmp_path):
    class Point:
        def __init__(self, x):
            self.x = x

    table, total = mrfast.broadcast({0: Point(5), 1: Point(6)}), mrfast.Accumulator(0, 0, max)

    def work(number):
        meet(tmp_path)
        total.add(number + 1)
        return hash("text"), table.value[number]

    with on_cluster():
        ((_, points),) = mrfast.parallelize([0, 1]).map(work).group_by_key().collect()
    assert [(type(point), point.x) for point in points] == [(Point, 5), (Point, 6)]
    assert total.value == 2
