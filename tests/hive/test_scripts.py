"""Whole scripts print what Hive and Spark SQL printed for them. record.py records that."""

import shutil
from pathlib import Path

import pytest

HERE = Path(__file__).parent


@pytest.mark.parametrize("name", sorted(path.stem for path in HERE.glob("scripts/*.hql")))
def test_a_script_prints_what_was_recorded(name, session, default_engine, tmp_path, capsys):
    data = shutil.copytree(HERE / "data", tmp_path / "data")
    with session(variables={"data": data}) as hive:
        hive.run_file(HERE / "scripts" / f"{name}.hql", print_rows=True)
    assert capsys.readouterr().out == (HERE / "scripts" / f"{name}.out").read_text()
