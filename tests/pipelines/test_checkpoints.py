"""Checkpoints: what is reused, and above all what is not."""

import os
import sys
import textwrap
from types import ModuleType

import pyarrow as pa
import pytest
from pyarrow import fs

import mrfast
from mrfast import col
from mrfast.runtime.checkpoints import versions
from tests.support import files_in, partitions_of, stage_names

USED, MADE = "is current, and was used.", "was made."


def verdicts():
    """What the last report says of each checkpoint."""
    notes = [note for note in mrfast.last_report().notes if note.startswith("The checkpoint ")]
    return [note.split(" ", 3)[3].removeprefix("was made again, because ") for note in notes]


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in").mkdir()
    (tmp_path / "in" / "a").write_text("1\n2\n3\n")


def rerun(source):
    """Runs source afresh, as the script of a new process. Its last line gives the result."""
    script, (*statements, last) = ModuleType("__main__"), source.strip().splitlines()
    prelude = "import enum, functools, os, re, mrfast\nnumbers = mrfast.read_text('in').map(int)\n"
    exec(prelude + "\n".join(statements), vars(script))
    return eval(last, vars(script))


def mapping(setup, function="f"):
    return f"{textwrap.dedent(setup)}\nnumbers.map({function}).checkpoint('ck').collect()"


# Each has two versions, written as «old|new», and the report's reason.
CHANGES = [
    ("f = lambda n: n «+|*» 2", "the function <lambda>"),
    ("def f(n): return n + «1|1.0»", "the function f"),
    ("def f(n): return [m + «1|2» for m in [n]]", "the function f"),
    ("def f(n, k=«1|True»): return n, k", "the function f"),
    ("def f(n, *, k=«0.0|-0.0»): return n, k", "the function f"),
    ("K = «1|2»\ndef f(n): return n + K", "the value of K"),
    ("def g(n): return n + «1|2»\ndef f(n): return g(n)", "the function g"),
    ("f = (lambda k: lambda n: n + k)(«1|2»)", "the value of k"),
    ("T = {'a': [{1, «2|3»}]}\ndef f(n): return sum(T['a'][0])", "the value of T"),
    ("T = «{1: 0, 2: 0}|{2: 0, 1: 0}»\ndef f(n): return list(T)", "the value of T"),
    ("A = []\nB = «A|[]»\ndef f(n): return A is B", "the value of B"),
    ("P = re.compile('a', «0|re.I»)\ndef f(n): return bool(P.match('A'))", "the value of P"),
    ("f = functools.partial(pow, «2|3»)", "the plan"),
    ("from math import «floor|sqrt» as g\ndef f(n): return g(n)", "the value of g"),
    ("import «math|cmath» as m\ndef f(n): return m.sqrt(n)", "the function f"),
    ("def f(n): return f.k\nf.k = «1|2»", "the function f"),
    ("class C:\n '«a|b»'\nf = lambda n: C.__doc__", "the class C"),
    ("def f(n: «int|str»): return f.__annotations__['n'](n)", "the function f"),
    ("__file__ = '/«a|b»/x.py'\nf = lambda n: os.path.dirname(__file__)", "<lambda>"),
    (
        "class N: pass\nG = [N() for _ in range(9)]"
        "\nfor i, n in enumerate(G): n.i, n.to = i, set(G)"
        "\nG[5].i = «9|10»\nf = lambda n: sum(m.i for m in G[0].to)",
        "the value of G",
    ),
    ("class C:\n k = «1|2»\ndef f(n): return C.k", "the class C"),
    ("class B:\n def g(s): return «1|2»\nclass C(B): pass\nf = lambda n: C().g()", "B.g"),
    ("class C:\n g = property(lambda s: «1|2»)\nc = C()\nf = lambda n: c.g", "<lambda>"),
    ("class C:\n __call__ = lambda s, n: s.k\nf = C()\nf.k = «1|2»", "the plan"),
    ("E = enum.Enum('E', {'A': «1|2»})\nf = lambda n: E.A.value", "the class E"),
    ("@functools.cache\ndef g(): return «1|2»\nf = lambda n: g()", "the function g"),
    ("import numpy\ng = numpy.vectorize(lambda n: «1|2»)\nf = lambda n: int(g(n))", "<lambda>"),
    ("b = mrfast.broadcast([«1|2»])\nf = lambda n: b.value[0]", "a broadcast value"),
    ("t = [«1|2»]\nb = mrfast.broadcast(t)\nt.clear()\nf = lambda n: b.value[0]", "a broadcast"),
    ("import numpy\nA = numpy.zeros(«(2, 3)|(3, 2)»)\nf = lambda n: len(A)", "the value of A"),
    ("import random\nR = random.Random(«1|2»)\nf = lambda n: R.random()", "the value of R"),
    ("numbers = numbers.sort(reverse=«False|True»)\nf = str", "the plan"),
    ("numbers = numbers.«map|filter»(bool)\nf = str", "the plan"),
    ("numbers = mrfast.parallelize([1, «2|3»])\nf = str", "the plan"),
    ("numbers = mrfast.parallelize(range(«2|3»))\nf = str", "the plan"),
    ("numbers = numbers.repartition(«1|2»).map_partitions(lambda p: [sum(p)])\nf = str", "plan"),
    ("numbers = mrfast.parallelize(range(50)).sample(0.5, «1|2»)\nf = str", "the plan"),
    (
        "class C:\n def __str__(s): return '«a|b»'\nnumbers = mrfast.parallelize([C()])\nf = str",
        "C",
    ),
    ("open('in/a', 'w').write('«4|5»')\nf = str", "the input in"),
    ("«|open('in/b', 'w').write('4')»\nf = str", "the input in"),
    ("open('s.1', 'w').write('«a|b»')\nf = lambda n: open(f's.{n**0}').read()", "the file s.1"),
    (
        "open('s.1', 'w').write('«a|b»')\n@functools.cache\ndef g(n): return open(f's.{n}').read()"
        "\nf = lambda n: g(1)\nnumbers.map(f).count()",
        "the file s.1",
    ),
    (
        "«|open('s.1', 'w').write('a')»\ndef f(n):\n try: return open(f's.{n}').read()"
        "\n except OSError: return 0",
        "the file s.1",
    ),
    (
        "os.makedirs('d/«a|b»', exist_ok=True)\nf = lambda n: len(os.listdir('d'))",
        "the folder d",
    ),
    (
        "import pyarrow\nopen('s', 'w').write('«a|b»')\nf = lambda n: pyarrow.OSFile('s').read()",
        "the file s",
    ),
    (
        "import pyarrow\nopen('s', 'w').write('«a|b»')\nnumbers = mrfast.parallelize([(1, 's')])"
        "\nf = lambda pair: pyarrow.OSFile(pair[1]).read()",
        "the file s",
    ),
    (
        "open('s.sh', 'w').write('echo «a|b»')\nf = str"
        "\nnumbers = numbers.pipe('sh -c \". ./s.sh\"')",
        "the file ./s.sh",
    ),
    (
        "class J(mrfast.Job):\n def write(s, text): s.n = «1|2»\n def mapper(s, k, v):"
        "\n  print(file=s)\n  yield s.n, v\nnumbers = J().apply('in')\nf = str",
        "J.write",
    ),
    (
        "class J(mrfast.Job):\n p = property(lambda s: «1|2»)\n def other(s): s.p"
        "\n def mapper(s, k, v): yield '{0.p}'.format(s), v\nnumbers = J().apply('in')\nf = str",
        "<lambda>",
    ),
    ("os.environ['A_RATE'] = '«1|2»'\nf = lambda n: os.getenv('A_RATE')", "variable A_RATE"),
    (
        "os.environ['A_RATE'] = '«1|2»'\nf = lambda n: os.path.expandvars('${A_RATE}/x')",
        "variable A_RATE",
    ),
    (
        "os.environ['A_RATE'] = '«1|2»'\nf = str\nnumbers = numbers.pipe('sh -c \"echo $A_RATE\"')",
        "variable A_RATE",
    ),
    (
        "os.environ['A_RATE'] = '«1|2»'\nopen('s.sh', 'w').write('echo $A_RATE')\nf = str"
        "\nnumbers = numbers.pipe('sh s.sh')",
        "the environment of s.sh",
    ),
    (
        "open('s.sh', 'w').write('. ./t.sh')\nopen('t.sh', 'w').write('cat u # or s.sh')"
        "\nopen('u', 'w').write('«a|b»')\nf = str\nnumbers = numbers.pipe('sh s.sh')",
        "the file u",
    ),
    (
        "import sys\nopen('m.py', 'w').write('import rates; print(rates.R)')"
        "\nopen('rates.py', 'w').write('R = «1|22»')\nf = str"
        "\nnumbers = numbers.pipe([sys.executable, 'm.py'])",
        "the file rates.py",
    ),
]


def versions_of(template):
    before, _, rest = template.partition("«")
    choices, _, after = rest.partition("»")
    return [before + choice + after for choice in choices.split("|")]


@pytest.mark.parametrize(("template", "reason"), CHANGES)
def test_a_change_is_noticed_and_no_change_is_not(default_engine, monkeypatch, template, reason):
    monkeypatch.setenv("A_RATE", "0")
    old, new = map(mapping, versions_of(template))
    first = rerun(old)
    assert verdicts() == [MADE]
    assert rerun("# Lines move.\n\n" + old) == first and verdicts() == [USED]
    second = rerun(new)
    (verdict,) = verdicts()
    assert "changed" in verdict and reason in verdict
    assert repr(first) != repr(second) == repr(rerun(new.replace(".checkpoint('ck')", "")))


@pytest.mark.parametrize(
    "setup",
    [
        "f = lambda n: (mrfast.desc(n), type(None))",
        "from random import random\nf = lambda n: random()",
        "import logging\nlog = logging.getLogger('a')\nf = lambda n: log.debug(n)",
        "def f(n):\n with open('calls', 'a') as file: file.write('x')",
        "import tempfile as t\ndef f(n):\n with t.NamedTemporaryFile() as s: open(s.name).read()",
        "import dataclasses\n@dataclasses.dataclass\nclass C:\n n: int\nf = lambda n: C(n)",
    ],
)
def test_what_is_no_dependency(default_engine, setup):
    first = rerun(mapping(setup))
    assert repr(rerun(mapping(setup))) == repr(first) and verdicts() == [USED]


def test_a_large_input_that_is_rewritten_with_its_old_size_and_time(default_engine, monkeypatch):
    monkeypatch.setattr(versions, "_SMALL_INPUT", 0)
    assert rerun(mapping("f = abs")) == rerun(mapping("f = abs")) and verdicts() == [USED]
    status = os.stat("in/a")
    with open("in/a", "r+") as file:
        file.write("7")
    os.utime("in/a", ns=(status.st_atime_ns, status.st_mtime_ns))
    assert rerun(mapping("f = abs")) == [7, 2, 3]


def test_inputs_of_one_name_on_two_file_systems(default_engine, tmp_path):
    (tmp_path / "a").write_text("0\n")
    inner, outer = (
        fs.SubTreeFileSystem(str(tmp_path / at), fs.LocalFileSystem()) for at in ("in", "")
    )
    both = mrfast.read_text("a", filesystem=inner).union(mrfast.read_text("a", filesystem=outer))
    assert both.checkpoint("ck").collect() == ["1", "2", "3", "0"]
    (tmp_path / "in" / "a").write_text("4\n")
    assert both.checkpoint("ck").collect() == ["4", "0"]


def test_an_input_that_changes_between_two_stages_and_then_back(default_engine, tmp_path):
    source = mapping("""
        def touch(n):
            if os.path.exists("to" + str(n)):
                open("in/a", "w").write("9")
            return n
        numbers = mrfast.parallelize([0]).map(touch).distinct().union(numbers)
        f = abs
    """)
    (tmp_path / "to0").touch()
    assert rerun(source) == [0, 9]
    (tmp_path / "to0").unlink()
    (tmp_path / "in" / "a").write_text("1\n2\n3\n")
    assert rerun(source) == [0, 1, 2, 3]


def test_packages_may_be_added_but_not_upgraded(default_engine, monkeypatch):
    for packages, verdict in [
        ({"a-1"}, MADE),
        ({"a-1", "b-1"}, USED),
        ({"a-2"}, "the package a-1 is no longer installed."),
    ]:
        monkeypatch.setattr(versions, "installed_packages", packages.copy)
        rerun(mapping("f = abs"))
        assert verdicts() == [verdict]
    monkeypatch.undo()
    assert f"pytest-{pytest.__version__}" in versions.installed_packages()


def test_it_is_lazy_keeps_partitions_and_skips_the_steps(engine):
    counts = mrfast.parallelize("abcab", 2).frequencies(3)
    kept = counts.checkpoint("ck")
    assert not os.path.exists("ck")
    assert partitions_of(kept) == partitions_of(counts) == partitions_of(mrfast.load("ck"))
    assert kept.count() == 3 and stage_names() == ["checkpoint(ck) > count"]
    assert kept.explain().splitlines()[-1].endswith("checkpoint(ck) [native]")
    assert "shuffle" in kept.explain() and "parallelize" in repr(kept)


def test_a_step_is_kept_if_the_one_before_gives_the_same_records(default_engine):
    source = "numbers.map({}).checkpoint('a').map(str).checkpoint('b').collect()"
    rerun(source.format("abs"))
    assert rerun(source.format("int")) == ["1", "2", "3"]
    assert verdicts() == ["the plan has changed.", USED]
    assert rerun(source.format("float")) == ["1.0", "2.0", "3.0"]
    assert verdicts() == ["the plan has changed.", "the input a has changed."]


def test_a_long_chain_with_a_shared_cache(inline_engine):
    source = """
links = numbers.map(lambda n: (n, n)).cache()
ranks = links
for round in range(40):
    ranks = ranks.join(links).map_values(sum).checkpoint(f"ck/{round}")
found = sorted(ranks.values())
links.uncache()
found"""
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(200)
    try:
        assert rerun(source) == [41, 82, 123] and verdicts() == [MADE] * 40
        assert rerun(source) == [41, 82, 123] and verdicts() == [USED] * 40
    finally:
        sys.setrecursionlimit(limit)


def test_a_cache_of_an_older_input_does_not_pass_for_the_new(default_engine, tmp_path):
    cached = mrfast.read_text("in").map(int).cache()
    cached.count()
    (tmp_path / "in" / "a").write_text("9\n")
    assert cached.checkpoint("ck").collect() == [1, 2, 3]
    assert mrfast.read_text("in").map(int).checkpoint("ck").collect() == [9]
    assert "cache()" in verdicts()[0]
    cached.uncache()


def test_a_stream_is_never_taken_as_unchanged(script, tmp_path):
    source = """
        import mrfast, os, sys
        read, write = os.pipe()
        os.write(write, sys.argv[1].encode()), os.close(write), os.dup2(read, 0)
        print(*mrfast.read_text("-").checkpoint("ck").collect(), *mrfast.last_report().notes)
    """
    script(source, "main.py", "old", MRFAST_WORKERS="0")
    printed = script(source, "main.py", "new", MRFAST_WORKERS="0").stdout
    assert printed.startswith("new ") and "is a stream" in printed


def test_totals_are_those_of_a_run_without_the_checkpoint(engine):
    source = """
from collections import Counter
seen = mrfast.Accumulator(Counter(), Counter(), lambda a, b: a + b)
def invert(n):
    mrfast.increment_counter("calls", "made")
    seen.add(Counter([n % 2]))
    return 1 / (n - 2)
kept = numbers.map(invert, skip_bad_records=1).checkpoint("a").map(abs).checkpoint("b")
kept.write_text("out", overwrite=True)
report = mrfast.last_report()
kept.count()
saved = open("out/_SKIPPED.jsonl").read()
report.counters, [skipped.record for skipped in report.skipped], seen.value, saved, report.output"""
    first = rerun(source)
    counters = {"calls": {"made": 3}, "mrfast": {"skipped_records": 1}}
    assert first[4] == "out"
    assert first[:3] == (counters, ["2"], {0: 1, 1: 2})
    assert rerun(source) == first


@pytest.mark.parametrize("damage", ["flip", "cut", "remove", "manifest"])
def test_a_damaged_checkpoint_is_made_again(default_engine, tmp_path, damage):
    source = "numbers.checkpoint('ck').map(str).checkpoint('next' + os.urandom(4).hex()).collect()"
    rerun(source)
    file = tmp_path / "ck" / ("_SUCCESS" if damage == "manifest" else "part-00000")
    content = file.read_bytes()
    file.write_bytes(content[:-1] + (b"" if damage == "cut" else b"\x7f"))
    if damage == "remove":
        file.unlink()
    assert rerun(source) == ["1", "2", "3"] and "is damaged" in verdicts()[-2]
    assert file.read_bytes() == content


def test_it_replaces_nothing_but_a_checkpoint(default_engine, tmp_path):
    numbers = mrfast.read_text("in")
    numbers.write_text("text")
    numbers.save("saved")
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes" / "todo").write_text("keep")
    before = files_in(tmp_path)
    for path in ("text", "saved", "notes", "notes/todo", "in", "in/ck"):
        with pytest.raises(mrfast.OutputError):
            numbers.checkpoint(path).count()
    with pytest.raises(mrfast.OutputError, match="overlaps"):
        mrfast.read_text("text").checkpoint("ck").write_text("text", overwrite=True)
    assert files_in(tmp_path) == before
    with pytest.raises(mrfast.OutputError, match="give each its own folder"):
        numbers.checkpoint("ck").union(numbers.map(len).checkpoint("./ck")).count()


def test_a_frame_keeps_its_types_and_notices_changes(engine):
    table = pa.table({"n": pa.array([1, None], pa.uint8()), "l": [[{"a": "x"}], []]})

    def kept(rows, step):
        return mrfast.from_arrow(rows).with_columns(m=col("n") + step).checkpoint("ck")

    expected = mrfast.from_arrow(table).with_columns(m=col("n") + 1).to_arrow()
    for verdict in (MADE, USED):
        assert kept(table, 1).to_arrow() == expected and verdicts() == [verdict]
    assert [row["m"] for row in kept(table, 2).rows()] == [3, None]
    assert kept(table.slice(1), 2).select("m").to_arrow().to_pydict() == {"m": [None]}
    with pytest.raises(mrfast.InputError, match="checkpoint of a Frame"):
        mrfast.load("ck").count()


@pytest.mark.parametrize("as_dataset", [False, True])
def test_a_frame_whose_inferred_types_widen(default_engine, tmp_path, as_dataset):
    (tmp_path / "t.csv").write_text("n\n" + "1000000\n" * 400_000 + "0.5\n")
    for verdict in (MADE, USED):
        frame = mrfast.read_csv("t.csv")
        assert frame.schema.types == [pa.int64()]
        kept = frame.filter(col("n") > 0).checkpoint("ck").agg(total=("n", "sum"))
        rows = kept.rows().collect() if as_dataset else kept.to_arrow().to_pylist()
        assert rows == [{"total": 4e11 + 0.5}] and verdicts()[0] == verdict
