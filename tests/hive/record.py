"""Records what Hive and Spark SQL print for each script in scripts/. They must agree.

A script's first line names those that are to run it. It needs Java 17, and pyspark, whose jars
hold most of Hive 2.3. Maven fetches the rest into the folder JARS:

    python -m tests.hive.record JARS --fetch
    python -m benchmarks.loopback python -m tests.hive.record JARS [NAME...]
"""

import difflib
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.spark_sql import spark_home, spark_sql

HERE = Path(__file__).resolve().parent
ARTIFACTS = [
    "com.jolbox:bonecp:0.8.0.RELEASE",
    "com.lmax:disruptor:3.4.4",
    "org.apache.calcite.avatica:avatica:1.8.0",
    *(f"org.apache.calcite:calcite-{name}:1.10.0" for name in ("core", "druid", "linq4j")),
    *(f"org.apache.hive:hive-llap-{name}:2.3.10" for name in ("client", "common", "tez")),
    "org.apache.hive.hcatalog:hive-hcatalog-core:2.3.10",
]
OPENED = [
    "io",
    "lang",
    "net",
    "nio",
    "util",
    "util.concurrent",
    "util.concurrent.atomic",
    "util.regex",
]
# Lines that one of them prints for SET, MSCK REPAIR or VALUES, and that are no rows.
CHATTER = re.compile(r"(?m)^(hivevar:|Partitions not in metastore|Repair: |values__tmp__).*\n")


def with_spark(script, folder, jars):
    options = ["--jars", next(jars.glob("hive-hcatalog*")), "--hivevar", f"data={folder}/data"]
    # Spark's own readers and writers would take the place of Hive's.
    for setting in ("convertMetastoreOrc", "convertMetastoreParquet"):
        options += "--conf", f"spark.sql.hive.{setting}=false"
    return spark_sql(script, folder, 1, options)


def with_hive(script, folder, jars):
    """Hive runs its MapReduce jobs in its own process."""
    settings = {
        "datanucleus.schema.autoCreateAll": "true",
        "hadoop.tmp.dir": folder / "hadoop",
        "hive.auto.convert.join": "false",
        "hive.cbo.enable": "false",
        "hive.exec.dynamic.partition.mode": "nonstrict",
        "hive.exec.local.scratchdir": folder / "local",
        "hive.exec.scratchdir": folder / "scratch",
        "hive.jar.path": next(spark_home().glob("jars/hive-exec*")),
        "hive.metastore.schema.verification": "false",
        "hive.metastore.warehouse.dir": folder / "warehouse",
        "mapreduce.client.completion.pollinterval": 50,
    }
    command = ["java", "-XX:TieredStopAtLevel=1", "-Dfile.encoding=UTF-8", "-Duser.timezone=UTC"]
    command += [f"--add-opens=java.base/java.{package}=ALL-UNNAMED" for package in OPENED]
    command += "-cp", f"{spark_home()}/jars/*:{jars}/*", "org.apache.hadoop.hive.cli.CliDriver"
    command += [
        word for name, value in settings.items() for word in ("--hiveconf", f"{name}={value}")
    ]
    command += "-S", "--hivevar", f"data={folder}/data", "-f", script
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"Hive failed:\n{done.stdout}{done.stderr[-1000:]}")
    return done.stdout


def record(script, jars):
    answers, first_line = [], script.read_text().partition("\n")[0]
    for name, run in (("Hive", with_hive), ("Spark", with_spark)):
        if name in first_line:
            with tempfile.TemporaryDirectory() as folder:
                shutil.copytree(HERE / "data", Path(folder, "data"))
                answers.append(CHATTER.sub("", run(script, Path(folder), jars)))
    if answers[0] != answers[-1]:
        lines = (answer.splitlines(keepends=True) for answer in answers)
        sys.exit("".join(difflib.unified_diff(*lines, "Hive", "Spark")))
    script.with_suffix(".out").write_text(answers[0])


if __name__ == "__main__":
    jars, names = Path(sys.argv[1]).resolve(), sys.argv[2:]
    for artifact in ARTIFACTS if "--fetch" in names else ():
        copy = ["dependency:copy", f"-Dartifact={artifact}", f"-DoutputDirectory={jars}"]
        subprocess.run(["mvn", "-q", *copy], check=True)
    for script in sorted(HERE.glob("scripts/*.hql")):
        if script.stem in names or not names:
            record(script, jars)
