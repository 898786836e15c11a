"""Jobs on a SequenceFile and an ORC table. As a script, it starts an engine and runs one."""

import sys
from operator import add
from pathlib import Path
from typing import Any

from benchmarks.harness.case import Resources, Run
from benchmarks.tools import MRFAST, PYSPARK

QUERY = """
SELECT sku, state, count(*) AS orders, sum(customer) AS total
FROM orders WHERE price >= 100 GROUP BY sku, state
"""


def is_large(pair: tuple[str, int]) -> bool:
    return pair[1] >= 10_000


def sequence_with_mrfast(run: Run) -> None:
    pairs = run.engine.read_sequence_file(run.input)
    pairs.filter(is_large).reduce_by_key(add).write_text(run.output)


def sequence_with_pyspark(run: Run) -> None:
    pairs = run.engine.sequenceFile(run.input, minSplits=run.resources.cores)
    totals = pairs.filter(is_large).reduceByKey(add, run.resources.cores)
    totals.map(lambda pair: f"{pair[0]}\t{pair[1]}").saveAsTextFile(run.output)


def count_sequence_in_the_jvm(run: Run) -> None:
    """Only counts the records, with no Python: a limit for the same job written in Scala."""
    io, partitions = run.engine._jvm.org.apache.hadoop.io, run.resources.cores
    classes = io.Text().getClass(), io.LongWritable().getClass()
    run.engine._jsc.sequenceFile(run.input, *classes, partitions).count()
    Path(run.output).mkdir()


def orc_with_mrfast(run: Run) -> None:
    totals = run.engine.sql(QUERY, orders=run.engine.read_orc(run.input))
    totals.write_json(run.output)


def orc_with_pyspark(run: Run) -> None:
    spark = _session(run)
    spark.read.orc(run.input).createOrReplaceTempView("orders")
    spark.sql(QUERY).write.json(run.output)


def write_orc_with_pyspark(run: Run) -> None:
    _session(run).read.parquet(run.input).repartition(4).write.orc(run.output)


def _session(run: Run) -> Any:
    from pyspark.sql import SparkSession

    partitions = run.resources.cores
    return SparkSession.builder.config("spark.sql.shuffle.partitions", partitions).getOrCreate()


if __name__ == "__main__":
    program, cores, temp, path, output = sys.argv[1:]
    resources = Resources(int(cores), None, Path(temp))
    with (MRFAST if program.endswith("mrfast") else PYSPARK).start(resources) as engine:
        globals()[program](Run(engine, resources, [path], output))
