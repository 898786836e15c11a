"""Runs scripts in Spark SQL with Hive support, and records its answers to those in scripts/.

It needs Java, pyspark, and the jar of org.apache.hive.hcatalog:hive-hcatalog-core:2.3.10:

    python -m benchmarks.loopback python -m tests.hive.spark_sql JAR [NAME...]
"""

import re
import shutil
import sys
import tempfile
from pathlib import Path

from benchmarks.spark_sql import spark_sql

HERE = Path(__file__).parent


def record(script, jar):
    with tempfile.TemporaryDirectory() as folder:
        data = shutil.copytree(HERE / "data", Path(folder, "data"))
        options = ["--jars", jar, "--hivevar", f"data={data}"]
        # Spark's own readers and writers would take the place of Hive's.
        for setting in ("convertMetastoreOrc", "convertMetastoreParquet"):
            options += "--conf", f"spark.sql.hive.{setting}=false"
        printed = spark_sql(script, Path(folder), 1, options)
        # Unlike Hive, Spark echoes each SET.
        script.with_suffix(".out").write_text(re.sub(r"(?m)^hivevar:.*\n", "", printed))


if __name__ == "__main__":
    jar, *names = sys.argv[1:]
    for script in sorted(HERE.glob("scripts/*.hql")):
        if script.stem in names or not names:
            record(script.resolve(), str(Path(jar).resolve()))
