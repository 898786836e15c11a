"""Load 5M saved Python records, against PySpark's pickleFile.

Each engine reads what it has saved itself, before the clock starts, in 8 partitions.
"""

import tempfile
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any

from benchmarks import answers
from benchmarks.harness.case import Case, Contender, Input, Resources, Run, Tool
from benchmarks.harness.store import Store
from benchmarks.harness.targets import Speedup
from benchmarks.tools import MRFAST, MRFAST_INTERPRETED, PYSPARK

RECORDS = 5_000_000
PARTITIONS = 8
# PySpark's default of 10 is much slower to read.
SPARK_BATCH = 1000

Order = tuple[int, str, float, list[str]]


def order(number: int) -> Order:
    tags = ["gift", "sale", "bulk"][: number % 4]
    return number, f"customer-{number * 7919 % 1_000_003}", number % 10_000 / 100, tags


def weight(record: Order) -> int:
    number, customer, price, tags = record
    return number + len(customer) + int(price) + len(tags)


def count_objects(records: Iterable[Order]) -> Iterator[int]:
    """Makes a Python object of every record, and does little else."""
    yield sum(map(len, records))


def save(tool_name: str, count: int, path: str) -> None:
    tool = {each.name: each for each in (MRFAST, PYSPARK)}[tool_name]
    with (
        tempfile.TemporaryDirectory() as temp,
        tool.start(Resources(2, None, Path(temp))) as engine,
    ):
        orders = engine.parallelize(range(count), PARTITIONS).map(order)
        if tool is MRFAST:
            orders.save(path)
        else:
            orders.saveAsPickleFile(path, SPARK_BATCH)


def saved_by(tool: Tool) -> Input:
    def make(store: Store, scale: float) -> Path:
        def write(path: Path) -> None:
            tool.version()  # It raises if the tool is not installed.
            # In a process of its own, which takes the JVM with it when it ends.
            with ProcessPoolExecutor(1, get_context("spawn")) as process:
                process.submit(save, tool.name, round(RECORDS * scale), str(path)).result()

        return store.file(f"orders-{RECORDS}-x{scale:g}-saved-by-{tool.name}", write)

    return make


def with_mrfast(use: Callable[[Any], int], run: Run) -> None:
    Path(run.single_part()).write_text(f"{use(run.engine.load(run.inputs[0]))}\n")


def with_pyspark(use: Callable[[Any], int], run: Run) -> None:
    Path(run.single_part()).write_text(f"{use(run.engine.pickleFile(run.inputs[1]))}\n")


def total_weight(records: Any) -> int:
    return int(records.map(weight).sum())


def objects_in_dataset(records: Any) -> int:
    return int(records.map_partitions(count_objects).sum())


def objects_in_rdd(records: Any) -> int:
    return int(records.mapPartitions(count_objects).sum())


def case(name: str, title: str, contenders: list[Contender]) -> Case:
    inputs = [saved_by(MRFAST), saved_by(PYSPARK)]
    return Case(name, title, inputs, contenders, [Speedup(3, ["pyspark"])], answers.unordered_lines)


CASES = [
    case(
        "load-and-sum",
        "Load 5M saved records, and sum a function of all their fields",
        [
            Contender(MRFAST, partial(with_mrfast, total_weight)),
            Contender(MRFAST_INTERPRETED, partial(with_mrfast, total_weight)),
            Contender(PYSPARK, partial(with_pyspark, total_weight)),
        ],
    ),
    case(
        "load-objects",
        "Load 5M saved records as Python objects",
        [
            Contender(MRFAST, partial(with_mrfast, objects_in_dataset)),
            Contender(PYSPARK, partial(with_pyspark, objects_in_rdd)),
        ],
    ),
]
