"""The benchmarks' own logic, and that their programs still give what their oracles do."""

from dataclasses import replace

import pytest

import mrfast
from benchmarks import answers, chart, publish, suites, tools
from benchmarks.harness import grid
from benchmarks.harness.case import Resources, Run
from benchmarks.harness.referee import Referee
from benchmarks.harness.results import CaseResult, Outcome
from benchmarks.harness.saved import Measurements
from benchmarks.harness.store import Store
from benchmarks.harness.summary import Comparison, Summary


def refereed(case, program, folder):
    store = Store(folder)
    inputs = [make(store, case.scale) for make in case.inputs]
    output = folder / case.name
    save = program(Run(mrfast, Resources(2, None, folder), list(map(str, inputs)), str(output)))
    if callable(save):
        save()
    referee, result = Referee(case, inputs, store), CaseResult(outcomes={"ours": Outcome()})
    referee.take("ours", output)
    referee.rule(result)
    return result.outcomes["ours"]


def test_every_dataset_program_equals_its_oracle(inline_engine, tmp_path):
    cases = suites.select(["dataset-*-small"], only=["mrfast"])
    checks = {refereed(case, case.contenders[0].program, tmp_path).check for case in cases}
    assert checks == {"equals the oracle"}


def test_the_right_lines_in_the_wrong_order_fail(inline_engine, tmp_path):
    (case,) = suites.select(["dataset-sort-by-key-small"], only=[])

    def copy(run):
        mrfast.read_text(run.inputs[0]).write_text(run.output)

    assert refereed(case, copy, tmp_path).failed.startswith("wrong result")


def test_a_grid_marks_losses_and_failures():
    (case,) = suites.select(["tiny"], only=[])
    row = grid.at_sizes(case, 1000, {grid.USUAL: None, grid.TENFOLD: None})
    columns = [
        grid.speedup("x both", "ours", ["slow", "fast"]),
        grid.speedup("x slow", "ours", ["slow", "wrong"]),
        grid.speedup("small", "ours", ["slow"], grid.SMALL),
        grid.growth("growth", "ours"),
    ]
    usual = {"ours": Outcome([2]), "slow": Outcome([8]), "fast": Outcome([1])}
    results = {
        "tiny-usual": CaseResult(outcomes=usual | {"wrong": Outcome([1], failed="wrong result")}),
        "tiny-tenfold": CaseResult(outcomes={"ours": Outcome([30])}),
    }
    shown = grid.Grid("", columns, [row._replace(label="job")]).render(results)
    assert shown.endswith("| job<br>**wrong failed** (usual) | **0.50** | 4.0 |  | **15.0** |")


@pytest.mark.parametrize(
    ("spans", "seconds"), [([], 0), ([(5, 6), (1, 3), (2, 4)], 4), ([(0, 9), (1, 2), (3, 4)], 9)]
)
def test_overlapping_tasks_are_counted_once(spans, seconds):
    assert tools.covered(spans) == seconds


def test_every_ordinary_program_equals_its_sql(inline_engine, tmp_path):
    for case in suites.select(["programs"], only=["mrfast"]):
        outcome = refereed(replace(case, scale=0.001), case.contenders[0].program, tmp_path)
        assert outcome.check == "equals the oracle", (case.name, outcome.failed)
        assert any(part.stat().st_size for part in (tmp_path / case.name).glob("part-*"))


def test_amounts_may_differ_by_a_cent_and_no_more(tmp_path):
    def read(text):
        (tmp_path / "part").write_text(text)
        return answers.Amounts.read([tmp_path / "part"])

    expected = read("a\t1.00\nb\t2.00\n")
    assert read("b\t2.01\na\t1.00\n") == expected
    for wrong in ["a\t1.00\nb\t2.02\n", "a\t1.00\n", "a\t1.00\na\t1.00\nb\t2.00\n"]:
        assert read(wrong) != expected


def timed(input_bytes=100, **seconds):
    return CaseResult(input_bytes, outcomes={name: Outcome([s]) for name, s in seconds.items()})


def test_runs_on_the_same_input_are_merged(tmp_path):
    Measurements({}, {"job": timed(mrfast=9, pyspark=40)}).save(tmp_path / "run.json")
    saved = Measurements.load([tmp_path / "run.json"])
    saved.add("job", timed(mrfast=2))
    saved.add("job", CaseResult(outcomes={"pyspark": Outcome(skipped="not installed")}))
    assert saved.cases["job"].lead("mrfast", ["pyspark"]).ratio == 20
    saved.add("job", timed(input_bytes=1, mrfast=2))
    assert list(saved.cases["job"].outcomes) == ["mrfast"]


def test_a_long_grid_is_published_as_its_median_and_worst_cells():
    case = suites.discover()["words"].cases[0]
    rows = [grid.Row(f"job {n}", {grid.USUAL: replace(case, name=str(n))}) for n in range(1, 8)]
    results = {str(n): timed(mrfast=n, peer=3) for n in range(1, 8)}
    columns = [grid.seconds("s", "mrfast"), grid.speedup("ratio", "mrfast", ["peer"])]
    assert grid.Grid("", columns, rows).render_summary(results).splitlines()[-2:] == [
        "| s | 4.000 | 0 of 7 | 7.000 (job 7); 6.000 (job 6) |",
        "| ratio | **0.75** | 4 of 7 | **0.43** (job 7); **0.50** (job 6) |",
    ]


def test_a_summary_gives_the_geometric_mean_and_the_minimum():
    results = {"a": timed(mrfast=1, peer=2), "b": timed(mrfast=1, peer=8), "c": timed(mrfast=1)}
    shown = Summary("abcd", [Comparison("peer", mean=3, least=3)]).render(results)
    assert shown.endswith("| peer | 2 of 4 | 4.00x | 3x | 2.00x | 3x, **missed** | `a` |")


def test_a_summary_shows_the_cases_written_after_tuning_by_themselves():
    results = {"a": timed(mrfast=1, peer=2), "b": timed(mrfast=1, peer=8)}
    every, _, later = Summary("ab", [Comparison("peer")], "b").render(results).split("\n\n")
    assert "| peer | 2 of 2 | 4.00x |" in every
    assert "| peer | 1 of 1 | 8.00x |" in later


def test_publishing_one_suite_keeps_the_others():
    earlier = {"wordcount": timed(mrfast=1, duckdb=4), "tpch": timed(mrfast=1, pyspark=7, duckdb=2)}
    later = {"program-bigrams": timed(mrfast=1, pyspark=30)}
    page = publish.figures(Measurements({}, earlier), "")
    svg = chart.draw(earlier, "<svg><text>title</text></svg>")
    both = publish.figures(Measurements({}, later), page)
    assert both.startswith("### programs")
    assert both.endswith(page)
    assert chart.draw(later, svg) == chart.draw(earlier | later, svg)
    assert chart.draw({}, chart.draw(later, svg)) == chart.draw(later, svg) != svg
