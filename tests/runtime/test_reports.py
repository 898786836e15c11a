"""What a report says of a failure, of the job's files and of how its stages connect."""

import json
import pickle
import subprocess
import sys
from datetime import datetime

import pytest

import mrfast
from tests.runtime.test_watching import HOSTILE, Page


def failing(action):
    with pytest.raises(mrfast.MrfastError):
        action()
    return mrfast.last_report()


def price_of(line):
    return float(line)


def test_a_failure_comes_first_with_its_record_and_traceback(engine, tmp_path):
    (source := tmp_path / "in").write_text("1\nn/a\n")
    prices = mrfast.read_text(source).map(price_of)
    report = failing(lambda: prices.write_text(tmp_path / "out"))
    facts = json.loads(json.dumps(report.to_dict()))
    assert next(iter(facts)) == "error"
    traceback = facts["error"].pop("traceback")
    message = f"ValueError: could not convert string to float: 'n/a' in {source} on record 'n/a'"
    assert facts["error"] == {
        "type": "TaskError",
        "message": message,
        "record": "'n/a'",
        "file": str(source),
        "stage": 1,
    }
    assert "return float(line)" in traceback
    assert (facts["inputs"], facts["output"]) == ([str(source)], str(tmp_path / "out"))
    assert abs(datetime.fromisoformat(facts["date"]).timestamp() - report.date.timestamp()) < 1

    text = Page(report.to_html()).text
    order = ["write_text failed", message, traceback, f"{report.date:%Y-%m-%d}", "Stage 1 failed"]
    assert sorted(order, key=text.index) == order
    assert str(report).splitlines()[1] == message
    assert pickle.loads(pickle.dumps(report)).error == report.error


def missing_file(_):
    raise FileNotFoundError("gone")


FAILURES = {
    "every attempt": (lambda _: mrfast.parallelize([7]).map(missing_file).count(), "4 times", "7"),
    "too many skipped": (
        lambda _: mrfast.parallelize("xy", 1).map(price_of, skip_bad_records=1).count(),
        "skip_bad_records=1",
        "'y'",
    ),
    "in the driver": (lambda _: mrfast.parallelize([1, "a"], 2).reduce(max), "TypeError", "'a'"),
    "no input": (lambda folder: mrfast.read_text(folder / "no").count(), "not exist", None),
    "output exists": (lambda folder: mrfast.parallelize([1]).write_text(folder), "exists", None),
}


@pytest.mark.parametrize("kind", FAILURES)
def test_no_failure_leaves_a_report_of_success(default_engine, tmp_path, kind):
    action, words, record = FAILURES[kind]
    (tmp_path / "something").touch()
    mrfast.parallelize([1]).count()
    success = mrfast.last_report()
    error = failing(lambda: action(tmp_path)).error
    assert words in error.message
    assert error.record == record
    assert success.to_dict()["error"] is None


def test_a_command_that_fails_before_any_job_replaces_the_earlier_page(tmp_path):
    command = [sys.executable, "-m", "mrfast", "grep", "--report", tmp_path / "run.html"]
    for pattern, words in (("a", "finished in"), ("(", "failed after")):
        subprocess.run([*command, "--workers=0", pattern, "-"], input=b"a", capture_output=True)
        assert words in Page((tmp_path / "run.html").read_text()).text


def test_the_picture_has_a_box_for_each_stage_and_an_arrow_for_each_read(default_engine):
    left, right = (mrfast.parallelize(letters).frequencies() for letters in ("aab", "bc"))
    left.repartition(2).cogroup(right.repartition(2)).count()
    report = mrfast.last_report()
    assert [stage["reads"] for stage in report.to_dict()["stages"]] == [
        *([], [1], [], [3]),
        *([2], [4], [5, 6]),
    ]
    groups = [attributes["class"] for tag, attributes in Page(report.to_html()).tags if tag == "g"]
    assert groups == ["arrow"] * 6 + ["stage"] * 7


def test_a_notebook_gets_text_as_text_and_no_rule_for_its_own_page(default_engine, tmp_path):
    def fail(line):
        raise ValueError(line)

    name = HOSTILE[:-1].replace("/", "")
    (tmp_path / name).write_text(name)
    html = failing(lambda: mrfast.read_text(tmp_path / name).foreach(fail))._repr_html_()
    assert "<script" not in html
    assert f"'{name}'" in Page(html).text
    rules = html.partition("<style>")[2].partition("</style>")[0].strip().splitlines()
    assert rules and all(rule.startswith(".mrfast ") for rule in rules)
