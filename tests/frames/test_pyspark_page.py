"""Every call in the mrfast column of docs/pyspark.md runs."""

import re
from datetime import datetime
from pathlib import Path

import pytest

import mrfast

PAGE = Path(__file__).parents[2] / "docs" / "pyspark.md"


def test_the_calls_run(tmp_path, monkeypatch):
    for package in ("pandas", "sqlglot", "datasketches"):
        pytest.importorskip(package)
    monkeypatch.chdir(tmp_path)
    cells = re.findall(r"^\| .* \| (.*) \|$", PAGE.read_text(), re.MULTILINE)
    calls = [call for cell in cells for call in re.findall(r"`(.*?)`", cell)]
    assert len(calls) > 100
    row = {"k": "a", "n": 1, "x": 0.5, "tags": ["t"], "user": {"id": 1}, "at": datetime(2024, 1, 2)}
    with mrfast.Engine(workers=0):
        df = mrfast.from_arrow({name: [value] for name, value in row.items()})
        names = {"mrfast": mrfast, "df": df, "other": df.select("k")}
        names |= {name: getattr(mrfast, name) for name in ("col", "lit", "when")}
        for call in calls:
            result = eval(call, {**names, "f": lambda same: same})
            if isinstance(result, tuple):
                result = df.agg(result=result)
            elif isinstance(result, mrfast.Expr):
                result = df.select(result=result)
            if isinstance(result, mrfast.Frame):
                result.to_arrow().validate(full=True)
