"""Runs a Hive script with the `spark-sql` command, which has Hive's metastore and SerDes in it."""

import importlib.util
import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from benchmarks.tools import JVM_HEAP_MB


def spark_home() -> Path:
    return Path(importlib.util.find_spec("pyspark").origin).parent


def spark_sql(script: Path, folder: Path, cores: int, options: Sequence[str] = ()) -> str:
    """Return what the script prints. The metastore and the warehouse are made in `folder`."""
    home = spark_home()
    settings = {
        "spark.driver.memory": f"{JVM_HEAP_MB}m",
        "spark.driver.extraJavaOptions": "-XX:+UseParallelGC -Dfile.encoding=UTF-8",
        "spark.local.dir": folder,
        "spark.shuffle.compress": "false",
        "spark.sql.ansi.enabled": "false",
        "spark.sql.legacy.createHiveTableByDefault": "true",
        "spark.sql.session.timeZone": "UTC",
        "spark.sql.shuffle.partitions": cores,
        "spark.sql.storeAssignmentPolicy": "legacy",
        "spark.sql.warehouse.dir": folder / "warehouse",
        "spark.ui.enabled": "false",
        "spark.hadoop.hive.exec.dynamic.partition.mode": "nonstrict",
        "spark.hadoop.hive.exec.scratchdir": folder / "scratch",
    }
    command = [home / "bin" / "spark-sql", "--master", f"local[{cores}]", *options]
    command += [word for name, value in settings.items() for word in ("--conf", f"{name}={value}")]
    environment = {
        "PYSPARK_PYTHON": sys.executable,
        "SPARK_HOME": str(home),
        "SPARK_LOCAL_HOSTNAME": "localhost",
        "SPARK_LOCAL_IP": "127.0.0.1",
        "TZ": "UTC",
    }
    done = subprocess.run(
        [*command, "-S", "-f", script],
        cwd=folder,
        env=os.environ | environment,
        capture_output=True,
        text=True,
        check=False,
    )
    if done.returncode:
        raise RuntimeError(f"spark-sql failed:\n{done.stdout[-2000:]}\n{done.stderr[-4000:]}")
    return done.stdout
