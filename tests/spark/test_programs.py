"""The same programs, with the same expected results, on mrfast.spark and on PySpark."""

import os
import runpy
import shutil
import sys
from pathlib import Path

import pytest

import mrfast.spark

# Run rather than imported, so that its functions travel by value as a script's do.
PROGRAMS = runpy.run_path(str(Path(__file__).with_name("programs.py")))["PROGRAMS"]


@pytest.fixture(scope="module", params=["mrfast", "pyspark"])
def spark_and_context(request):
    spark = mrfast.spark
    if request.param == "pyspark":
        spark = pytest.importorskip("pyspark")
        if not (shutil.which("java") or os.environ.get("JAVA_HOME")):
            pytest.skip("PySpark needs Java")
    conf = spark.SparkConf().setMaster("local[2]").setAppName("programs")
    conf.set("spark.ui.enabled", "false").set("spark.ui.showConsoleProgress", "false")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        patch.setattr(sys, "path", list(sys.path))
        with spark.SparkContext(conf=conf) as context:
            yield spark, context


@pytest.mark.parametrize(("program", "expected"), PROGRAMS, ids=[p.__name__ for p, _ in PROGRAMS])
def test_program(spark_and_context, program, expected, tmp_path):
    results = program(*spark_and_context, tmp_path)
    assert list(map(repr, results)) == list(map(repr, expected))
