"""Partition numbers, key order, aggregates and splits are those of Hadoop's own classes."""

import os
import tempfile
from pathlib import Path

import pytest

import mrfast
from mrfast.context import Tuning
from mrfast.io.reading.listing import list_files
from mrfast.kernels.memory.batch import Batch
from mrfast.kernels.memory.column import Column
from mrfast.kernels.shuffle.sort import sort_order
from mrfast.kernels.shuffle.table import KeyTable
from mrfast.streaming.inputs import InputFormat
from mrfast.streaming.kernels.value_aggregators import Subtotals, ValueAggregator
from mrfast.streaming.keys import HadoopOrder, Routing
from mrfast.streaming.properties import Properties
from tests.streaming.questions import VERBS, ask_hadoop, jars, questions, recorded

ROUNDS = {"hash": 500, "partition": 3000, "compare": 6000, "aggregate": 1500, "read": 60}


def key_fields(options, separator):
    settings = {
        "mapred.partitioner.class": "KeyFieldBasedPartitioner",
        "mapred.output.key.comparator.class": "KeyFieldBasedComparator",
        "mapred.text.key.partitioner.options": options.decode(),
        "mapred.text.key.comparator.options": options.decode(),
        "map.output.key.field.separator": os.fsdecode(separator),
    }
    return Properties(settings.items())


def partition_under(properties, reducers, key):
    routing = Routing.of(properties, int(reducers), HadoopOrder.of(properties))
    (routed,) = routing.routed([Batch(Column([key]), Column([b""]))])
    return b"%d" % routing.reducer_of(routed.keys[0])


def compare(options, separator, *keys):
    batch = Batch(Column(keys), Column([b"", b""]))
    a, b = HadoopOrder.of(key_fields(options, separator)).sortable(batch).keys.to_list()
    return b"%d" % ((a > b) - (a < b))


def subtotals(rows):
    """What two map tasks would shuffle of them."""
    for half in rows.slice(0, len(rows) // 2), rows.slice(len(rows) // 2, len(rows)):
        table, states = KeyTable(Tuning().hash_mask), Subtotals()
        states.update(table.insert(half.keys), len(table), half.values)
        yield from zip(table.finish().to_list(), states.encoded().to_list(), strict=True)


def aggregate(kind, *values):
    order, aggregator = HadoopOrder.of(Properties(), aggregating=True), ValueAggregator()
    rows = order.sortable(Batch(Column.repeat(kind + b":id", len(values)), Column(values)))
    if kind != b"DoubleValueSum":  # whose rounding depends on where the rows are cut
        rows = Batch(*map(Column, zip(*subtotals(rows), strict=True)))
    aggregator.add(order.original(rows.take(sort_order(rows.keys))))
    return aggregator.finish().values[0]


def read(maps, content):
    source = InputFormat.of(
        Properties([("mapreduce.job.maps", int(maps)), ("stream.map.input.ignoreKey", False)])
    )

    def described(split):
        yield f"{split.start}+{split.length}"
        for batch in source.records(split.records):
            for offset, line in zip(batch.keys.to_list(), batch.values.to_list(), strict=True):
                yield f"{int(offset)}:{line.hex()}"

    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "input").write_bytes(content)
        splits = source.splits(list_files([folder]), None)
        words = mrfast.parallelize([0]).flat_map(
            lambda _: (w for (s,) in splits for w in described(s))
        )
        return " ".join(words.collect()).encode()


OURS = {
    b"hash": lambda *given: partition_under(Properties(), *given),
    b"partition": lambda *given: partition_under(key_fields(*given[:2]), *given[2:]),
    b"compare": compare,
    b"aggregate": aggregate,
    b"read": read,
}


def check(verb, answered):
    decided = [(q, answer) for q, answer in answered if q[0] == verb.encode() and answer != b"?"]
    assert len(decided) >= 10
    wrong = [(q, theirs, ours) for q, theirs in decided if (ours := OURS[q[0]](*q[1:])) != theirs]
    assert wrong[:5] == []


@pytest.mark.parametrize("verb", VERBS)
def test_recorded_answers(inline_engine, verb):
    check(verb, recorded())


@pytest.fixture(scope="module")
def live_answers():
    if not jars():
        pytest.skip("needs pyspark and a Java compiler")
    asked = [question for verb in VERBS for question in questions(verb, ROUNDS[verb], seed=1)]
    asked += [question for question, _ in recorded()]
    return list(zip(asked, ask_hadoop(asked), strict=True))


@pytest.mark.parametrize("verb", VERBS)
def test_live_answers(inline_engine, live_answers, verb):
    check(verb, live_answers)
