"""Everyday operations on each type of record: mrfast is to be the slower at none of them.

Every job parses 1M lines into records, applies one operation and writes each result's `repr`.
"""

from collections.abc import Callable
from functools import partial
from operator import itemgetter
from typing import Any, NamedTuple

from benchmarks import idioms, inputs
from benchmarks.answers import unordered_lines
from benchmarks.harness.case import Case, Contender, Run
from benchmarks.harness.referee import fingerprint
from benchmarks.harness.targets import Speedup
from benchmarks.tools import DASK, MRFAST, PYSPARK

ROWS = inputs.facts(1_000_000, keys=200_000, payload_bytes=12)


class RecordType(NamedTuple):
    make: Callable[[str, str], Any]
    """Builds a record from the two fields of a line."""
    key: Callable[[Any], Any]
    """About five records share each key."""
    order: Callable[[Any], Any] = lambda record: record
    """Tells any two unequal records apart, so that a sort has only one right result."""

    def parse(self, line: str) -> Any:
        return self.make(*line.split())


Step = Callable[[Any, RecordType], Any]


class Operation(NamedTuple):
    mrfast: Step
    pyspark: Step
    dask: Step | None
    is_ordered: bool = False


def keyed(records: Any, kind: RecordType) -> Any:
    return records.map(lambda record: (kind.key(record), record))


def odd_ones(records: Any, kind: RecordType) -> Any:
    return records.filter(lambda record: ord(str(kind.key(record))[-1]) % 2)


def twice(record: Any) -> list[Any]:
    return [record, record]


def greater(kind: RecordType) -> Callable[[Any, Any], Any]:
    order = kind.order
    return lambda a, b: a if order(a) >= order(b) else b


def sort_group(kind: RecordType) -> Callable[[Any], Any]:
    return lambda group: (group[0], sorted(group[1], key=kind.order))


RECORD_TYPES = {
    "str": RecordType(lambda key, name: f"{name}-{key}", key=lambda text: text[13:]),
    "int": RecordType(lambda key, name: int(key) * 128 + ord(name[0]), key=lambda n: n // 128),
    "tuple": RecordType(lambda key, name: (int(key), name, int(key) / 8), key=itemgetter(0)),
    "dict": RecordType(
        lambda key, name: {"id": int(key), "name": name, "score": int(key) / 8},
        key=itemgetter("id"),
        order=itemgetter("id", "name"),
    ),
}

OPERATIONS = {
    "map": Operation(keyed, keyed, keyed),
    "filter": Operation(odd_ones, odd_ones, odd_ones),
    "flat-map": Operation(
        lambda data, kind: data.flat_map(twice),
        lambda rdd, kind: rdd.flatMap(twice),
        lambda bag, kind: bag.map(twice).flatten(),
    ),
    "reduce": Operation(
        lambda data, kind: keyed(data, kind).reduce_by_key(greater(kind)),
        lambda rdd, kind: keyed(rdd, kind).reduceByKey(greater(kind)),
        lambda bag, kind: bag.foldby(kind.key, greater(kind)),
    ),
    "group": Operation(
        lambda data, kind: data.group_by(kind.key).map(sort_group(kind)),
        lambda rdd, kind: rdd.groupBy(kind.key).map(sort_group(kind)),
        lambda bag, kind: bag.groupby(kind.key, shuffle="tasks").map(sort_group(kind)),
    ),
    "sort": Operation(
        lambda data, kind: data.sort(key=kind.order),
        lambda rdd, kind: rdd.cache().sortBy(kind.order),
        dask=None,  # A Bag cannot be sorted.
        is_ordered=True,
    ),
}


def with_mrfast(step: Step, kind: RecordType, run: Run) -> None:
    step(run.engine.read_text(run.input).map(kind.parse), kind).map(repr).write_text(run.output)


def with_pyspark(step: Step, kind: RecordType, run: Run) -> None:
    step(idioms.spark_lines(run).map(kind.parse), kind).map(repr).saveAsTextFile(run.output)


def with_dask(step: Step, kind: RecordType, run: Run) -> None:
    idioms.dask_save(run, step(idioms.dask_lines(run).map(kind.parse), kind).map(repr))


def cell(operation_name: str, type_name: str) -> Case:
    operation, kind = OPERATIONS[operation_name], RECORD_TYPES[type_name]
    peers = [Contender(PYSPARK, partial(with_pyspark, operation.pyspark, kind))]
    if operation.dask:
        peers.append(Contender(DASK, partial(with_dask, operation.dask, kind)))
    return Case(
        name=f"{operation_name}-{type_name}",
        title=f"{operation_name.capitalize()} 1M {type_name} records",
        inputs=[ROWS],
        contenders=[Contender(MRFAST, partial(with_mrfast, operation.mrfast, kind)), *peers],
        targets=[Speedup(1, [peer.name for peer in peers])],
        answer=fingerprint if operation.is_ordered else unordered_lines,
        keeps_engines=True,
    )


CASES = [cell(operation, kind) for operation in OPERATIONS for kind in RECORD_TYPES]
