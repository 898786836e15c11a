"""The default result equals that of infer_all=True, however late the value that decides a type."""

import json
import operator
import random
import subprocess
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import mrfast
from mrfast import InputError, col, lit
from mrfast.frames.formats import format as table_format
from mrfast.frames.formats.parquet.reader import Parquet

ROWS = 3000
LATE = 2900


@pytest.fixture(autouse=True)
def small_samples(monkeypatch, default_engine):
    monkeypatch.setattr(table_format, "SAMPLE_BYTES", 2000)
    monkeypatch.setattr(table_format, "LEAST_SAMPLE_BYTES", 2000)
    monkeypatch.setattr(Parquet, "sampled_files", 2)


def write(folder, format, late):
    """Rows of k, v and n, where one row near the end is updated by `late`. Returns a reader."""
    rows = [{"k": n % 3, "v": n % 50, "n": n} for n in range(ROWS)]
    rows[LATE] |= late
    folder.mkdir(exist_ok=True)
    if format == "csv":
        lines = [",".join(map(str, row.values())) for row in rows]
        (folder / "t.csv").write_text("\n".join(["k,v,n", *lines, ""]))
    elif format == "json":
        (folder / "t.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    else:
        for number, some in enumerate([rows[:LATE], rows[LATE : LATE + 1], rows[LATE + 1 :]]):
            pq.write_table(pa.Table.from_pylist(some), folder / f"{number}.parquet")
    read = getattr(mrfast, f"read_{format}")
    return lambda **options: read(folder, **options)


def outcome(result):
    """Tells 1 from 1.0, which == does not."""
    table = result.to_arrow() if isinstance(result, mrfast.Frame) else result
    if isinstance(table, pa.Table):
        return table.schema, sorted(map(repr, table.to_pylist()))
    return repr(table)


def other():
    return mrfast.from_arrow({"k": [0, 1, 2], "v": [1, 2, 3], "n": [0, 0, 0]})


PROGRAMS = {
    "all": lambda f: f,
    "chain": lambda f: f.with_columns(w=col("v") * 2).rename({"w": "x"}).drop("n").sort("x"),
    "aggregate": lambda f: f.group_by("k").agg(total=("v", "sum")),
    "distinct": lambda f: f.drop("n").distinct(),
    "count": lambda f: f.drop("n").distinct().count(),
    "union": lambda f: other().union(f.select("k", "v", "n")),
    "join": lambda f: other().join(f, "v"),
    "self join": lambda f: f.join(f.group_by("k").agg(most=("v", "max")), "k"),
    "empty join": lambda f: f.join(other().filter(col("k") > 5), "k"),
    "head": lambda f: f.head(2),
    "no rows": lambda f: f.limit(0),
    "limit, then more": lambda f: f.limit(5).agg(total=("v", "sum")),
    "top": lambda f: f.sort("n").limit(2),
    "filter": lambda f: f.filter(col("n") < 3),
    "cache": lambda f: f.cache().head(2),
    "stream": lambda f: pa.table(f),
    "pandas": lambda f: f.to_pandas().dtypes.to_dict(),
    "take": lambda f: f.rows().take(2),
    "pairs": lambda f: sorted(f.pairs("k", "v").reduce_by_key(operator.add).collect()),
    "round trip": lambda f: f.rows().map(str).to_frame({"text": "string"}).head(2),
    "map_batches": lambda f: f.map_batches(lambda b: b.select(["v"])),
    "typed map_batches": lambda f: f.map_batches(
        lambda b: {"s": [str(b.schema)]}, {"s": "string"}
    ).distinct(),
    "map_groups": lambda f: f.group_by("k").map_groups(lambda g: g[:1]),
    "apply": lambda f: f.select(t=col("v").apply(lambda v: [str(v.type)] * len(v), type="string")),
    "sql": lambda f: mrfast.sql("SELECT k, sum(v) AS s FROM t GROUP BY k", t=f),
    "sql star": lambda f: mrfast.sql("SELECT * FROM t LIMIT 2", t=f).drop("k"),
    "sql with": lambda f: mrfast.sql(
        "WITH m AS (SELECT max(v) AS v FROM t) SELECT v FROM m UNION ALL SELECT v FROM m", t=f
    ),
}


@pytest.mark.parametrize("name", PROGRAMS)
@pytest.mark.parametrize(
    ("format", "late"),
    [("csv", {"v": 0.5}), ("json", {"new": "x"}), ("parquet", {"v": 0.5, "new": "x"})],
    ids=["csv", "json", "parquet"],
)
def test_the_default_equals_infer_all(tmp_path, format, late, name):
    read, program = write(tmp_path, format, late), PROGRAMS[name]
    sampled, whole = read(), read(infer_all=True)
    assert sampled.schema != whole.schema
    assert outcome(program(sampled)) == outcome(program(whole))


STEPS = [
    lambda f: f.filter(col("n") % 7 != 1),
    lambda f: f.with_columns(n=col("n") + 1),
    lambda f: f.with_columns(k=col("v")),
    lambda f: f.select("n", "k", v=lit(1)),
    lambda f: f.sort("n").limit(20),
    lambda f: f.limit(20),
    lambda f: f.union(f),
    lambda f: f.cache(),
    lambda f: f.join(f.distinct("n").select("n"), "n", "semi").sort("n"),
    lambda f: mrfast.sql("SELECT * FROM t WHERE n > 2", t=f),
]


@pytest.mark.parametrize("seed", range(12))
def test_random_chains(tmp_path, seed):
    chance = random.Random(seed)
    late = chance.choice([{"v": "x"}, {"v": 0.5}, {"v": [1], "new": {"a": 1}}, {"new": 1}])
    read = write(tmp_path, "json", late)
    frames = [read(), read(infer_all=True)]
    for step in chance.choices(STEPS, k=4):
        frames = list(map(step, frames))
    assert outcome(frames[0]) == outcome(frames[1])


@pytest.mark.parametrize("format", ["csv", "json", "parquet"])
def test_the_report_says_so_once(tmp_path, format):
    frame = write(tmp_path, format, {"v": 0.5})().agg(total=("v", "sum"))
    assert frame.to_arrow()["total"].to_pylist() == [sum(n % 50 for n in range(ROWS)) + 0.5]
    (note,) = mrfast.last_report().notes
    assert "inferred from the whole input: column 'v' is double" in note
    assert frame.schema.types == [pa.float64()]
    frame.to_arrow()
    assert mrfast.last_report().notes == []


def stages():
    return [stage.name.rpartition(" > ")[2] for stage in mrfast.last_report().stages]


def test_a_right_sample_costs_no_further_pass_unless_the_read_is_partial(tmp_path):
    read = write(tmp_path, "csv", {})
    (frame := read()).to_arrow()
    assert stages() == ["to_arrow"]
    frame.head()
    assert "check schema" not in stages()
    (frame := read()).head()
    assert stages().count("check schema") == 1
    frame.head()
    assert "check schema" not in stages()
    read(schema=frame.schema).head()
    assert "check schema" not in stages()


@pytest.mark.parametrize("format", ["csv", "json"])
def test_a_column_of_text_needs_no_check(tmp_path, format):
    line = "a,1\n" if format == "csv" else '{"s": "a", "n": 1}\n'
    (path := tmp_path / "t").write_text("s,n\n" * (format == "csv") + line * ROWS)
    frame = getattr(mrfast, f"read_{format}")(path)
    assert frame.select("s").head(1).to_pylist() == [{"s": "a"}]
    assert "check schema" not in stages()
    frame.select("n").head(1)
    assert "check schema" in stages()


def test_a_column_that_is_not_read_widens_nothing(tmp_path):
    frame = write(tmp_path, "json", {"v": "x", "new": 1})()
    assert frame.select("n").to_arrow().num_rows == frame.count() == ROWS
    assert frame.columns == ["k", "v", "n"]
    assert frame.to_arrow().column_names == ["k", "v", "n", "new"]


def test_infer_all_runs_in_tasks(tmp_path, tiny_engine):
    write(tmp_path, "json", {"v": "x"})(infer_all=True)
    (stage,) = mrfast.last_report().stages
    assert stage.name.endswith("infer schema")
    assert stage.tasks > 1


@pytest.mark.parametrize("format", ["csv", "json", "parquet"])
def test_a_writer_leaves_only_the_second_run(tmp_path, format):
    read, out = write(tmp_path / "in", "csv", {"v": "x"}), tmp_path / "out"
    getattr(read(), f"write_{format}")(out, partition_by="k")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in", "out"]
    written = getattr(mrfast, f"read_{format}")(out)
    assert outcome(written) == outcome(read(infer_all=True))


def test_standard_output_is_written_once(tmp_path, capfd):
    write(tmp_path, "csv", {"v": "x"})().write_csv("-")
    lines = capfd.readouterr().out.splitlines()
    assert (len(lines), lines[1]) == (1 + ROWS, '0,"0",0')


def test_the_command_line_with_a_pipe():
    text = "v\n" + "1\n" * 700_000 + "0.5\n"
    command = [sys.executable, "-m", "mrfast", "sql", "SELECT sum(v) AS s FROM t", "-t", "t=csv:-"]
    done = subprocess.run(command, input=text, capture_output=True, text=True, check=True)
    assert done.stdout.split()[-1] == "700000.5"


def test_user_code_runs_once_and_sees_final_types(tmp_path):
    frame, log = write(tmp_path / "in", "csv", {"v": "x"})(), tmp_path / "log"

    def record(row):
        with log.open("a") as file:
            file.write(row["v"] + "\n")

    assert frame.rows().map(record).count() == ROWS
    assert len(log.read_text().split()) == ROWS
    assert "column 'v' is string" in mrfast.last_report().notes[0]


@pytest.mark.parametrize("late", [{}, {"v": "x"}])
@pytest.mark.parametrize("action", [lambda f: f.to_arrow(), lambda f: f.rows().count()])
def test_a_skipped_row_is_counted_once(tmp_path, late, action):
    read = write(tmp_path, "csv", late)
    (tmp_path / "bad.csv").write_text("k,v,n\n1,2,3\n1,2,3\n1,2,3,4\n")
    action(read(skip_bad_rows=True))
    assert list(mrfast.last_report().counters["read_csv"].values()) == [1]


def test_a_file_that_is_added_later(tmp_path):
    frame = write(tmp_path, "csv", {})(infer_all=True)
    (tmp_path / "u.csv").write_text("k,v,n\n1,x,3\n")
    with pytest.raises(InputError, match=r"u\.csv, line 2: column 'v'.*call its reader again"):
        frame.rows().count()
    assert frame.to_arrow()["v"][-1].as_py() == "x"


def test_cached_rows_outlive_the_widening_of_another_column(tmp_path):
    frame = write(tmp_path, "csv", {"v": "x"})()
    noise = col("n").apply(lambda n: [random.random() for _ in n], type="double")
    cached = frame.select(noise=noise).cache()
    before = cached.to_arrow()
    assert frame.to_arrow().schema.field("v").type == pa.string()
    assert cached.to_arrow() == before


def test_a_plan_may_use_what_only_the_whole_input_has(tmp_path):
    read = write(tmp_path / "in", "json", {"v": "x", "new": 7})
    assert read().agg(s=("new", "sum")).to_arrow().to_pylist() == [{"s": 7}]
    assert read(columns=["new"]).columns == ["new"]
    assert read().filter(col("v").utf8_upper() == "X").count() == 1
    assert mrfast.sql("SELECT n FROM t WHERE new = 7", t=read()).count() == 1
    read().write_json(tmp_path / "out", partition_by="new")
    assert (tmp_path / "out" / "new=7").is_dir()


def test_mistakes_that_no_type_cures_run_no_job(tmp_path):
    frame = write(tmp_path, "csv", {})()
    report = mrfast.last_report()
    for mistake in (
        lambda: frame.select("typo"),
        lambda: frame.join(frame, "k", how="sideways"),
        lambda: frame.select(5),
        lambda: mrfast.sql("SELECT typo FROM t", t=frame),
        lambda: mrfast.sql("SELECT unheard_of(v) FROM t", t=frame),
    ):
        with pytest.raises((TypeError, ValueError)):
            mistake()
    assert mrfast.last_report() is report


def test_an_overflow_in_the_sampled_type_is_no_failure(tmp_path):
    frame = write(tmp_path, "csv", {"v": 0.5})().select(w=col("v") * 2**62)
    with mrfast.Engine(workers=0, tuning=mrfast.context.Tuning(batch_bytes=256)):
        assert frame.to_arrow()["w"][3].as_py() == 3.0 * 2**62


@pytest.mark.parametrize(("format", "line"), [("csv", LATE + 2), ("json", LATE + 1)])
def test_a_plan_that_becomes_invalid_names_the_value(tmp_path, format, line):
    frame = write(tmp_path / "in", format, {"k": 0.5, "v": "x"})()
    for plan in (
        frame.select("k", w=col("v") * 2).write_parquet,
        frame.select(w=col("v") * 2).rows().write_text,
    ):
        with pytest.raises(InputError, match=rf"in/t\.\w+, line {line}: column 'v' holds .x."):
            plan(tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("format", ["csv", "json", "parquet"])
def test_a_given_type_is_never_widened(tmp_path, format):
    frame = write(tmp_path, format, {"v": 0.5})(schema={"v": "int64"})
    with pytest.raises(InputError, match=r"column 'v'.*schema="):
        frame.to_arrow()


def test_arguments_are_copied(tmp_path):
    frame, names, keys = write(tmp_path, "csv", {"v": 0.5})(), {"v": "w"}, ["k"]
    params = {"ks": [1]}
    frame = frame.rename(names).distinct(keys)
    frame = mrfast.sql("SELECT w FROM t WHERE k IN (:ks)", t=frame, params=params)
    names["v"], keys[0], params["ks"][0] = "other", "n", 2
    assert outcome(frame) == outcome(pa.table({"w": [1.0]}))


def test_a_long_chain_is_rebuilt_without_recursion(tmp_path):
    frame = write(tmp_path, "csv", {"v": 0.5})()
    for _ in range(1500):
        frame = frame.rename({"v": "w"}).rename({"w": "v"})
    assert frame.head(1).schema.field("v").type == pa.float64()


def test_a_folder_that_is_filtered_out_still_counts(tmp_path):
    write(tmp_path / "day=1", "csv", {})
    write(tmp_path / "day=2", "csv", {"v": "x"})
    assert mrfast.read_csv(tmp_path).filter(col("day") == 1).to_arrow()["v"][1].as_py() == "1"


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        (["3.1", "3.10"], pa.string()),
        (["3", "3.0"], pa.string()),
        (["true", "TRUE"], pa.string()),
        (["0", "-0"], pa.string()),
        (["3.1", "3.25"], pa.float64()),
        (["1", "-20"], pa.int64()),
        (["2024-01-01", "2024-01-02"], pa.date32()),
        (["2024-01-01 10%3A00%3A00", "2024-01-01 11%3A00%3A00"], pa.timestamp("us")),
    ],
)
def test_a_folder_is_typed_only_if_it_would_be_written_back_the_same(tmp_path, values, kind):
    frames = []
    for value in values:
        (tmp_path / f"py={value}").mkdir()
        pq.write_table(pa.table({"a": [1]}), tmp_path / f"py={value}" / "p.parquet")
        frames.append(mrfast.read_parquet(tmp_path))  # The first has not seen the second folder.
    for frame in frames:
        found = frame.to_arrow()["py"]
        assert (found.type, len(found.unique())) == (kind, 2)


@pytest.mark.parametrize("columns", [None, ["amount"]])
@pytest.mark.parametrize("format", ["csv", "json", "parquet"])
def test_names_that_differ_only_in_case_between_files(tmp_path, format, columns):
    for number, name in enumerate(["amount", "Amount", "amount"]):
        if format == "parquet":
            pq.write_table(pa.table({name: [1]}), tmp_path / f"{number}.parquet")
        else:
            text = f"{name}\n1\n" if format == "csv" else json.dumps({name: 1})
            (tmp_path / f"{number}.{format}").write_text(text)
    read = getattr(mrfast, f"read_{format}")
    with pytest.raises(InputError, match="'Amount'"):
        read(tmp_path, columns=columns).agg(total=("amount", "sum")).to_arrow()
    both = read(tmp_path, columns=["amount", "Amount"])
    total = both.agg(total=(col("amount").fill_null(col("Amount")), "sum"))
    assert total.to_arrow().to_pylist() == [{"total": 3}]


def test_one_file_may_have_both_cases(tmp_path):
    for number in range(2):
        (tmp_path / f"{number}.jsonl").write_text('{"a": 1, "A": 2}\n')
    assert mrfast.read_json(tmp_path).head(1).to_pylist() == [{"a": 1, "A": 2}]
