"""The benchmarks' own logic, and that their programs still give what their oracles do."""

import pytest

import mrfast
from benchmarks import suites, tools
from benchmarks.harness import grid
from benchmarks.harness.case import Resources, Run
from benchmarks.harness.referee import Referee
from benchmarks.harness.results import CaseResult, Outcome
from benchmarks.harness.store import Store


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
