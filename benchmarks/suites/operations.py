"""Every Dataset operation and action, and the shuffles on awkward keys and values.

A job parses lines into pairs and applies one operation. A result that is a dataset is written as
text. The Spark adapter runs the very program that PySpark does.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

import xxhash

from benchmarks import answers, idioms, inputs
from benchmarks.dataset_programs import OPERATIONS, Given, Pair, Step, parse
from benchmarks.harness import grid
from benchmarks.harness.case import Case, Contender, Input, Run
from benchmarks.harness.grid import SMALL, TENFOLD, USUAL, Grid, Row
from benchmarks.tools import DASK, MRFAST, PYSPARK, SPARK_ADAPTER

ROWS = 100_000
KEYS = ROWS // 5
PAIRS = inputs.facts(ROWS, KEYS, payload_bytes=12)
# Its keys repeat, and each side has keys that the other lacks.
OTHER = inputs.facts(KEYS, KEYS * 5 // 4, payload_bytes=1)
PEERS = [PYSPARK.name, DASK.name]
WITH_PEERS_AT_TENFOLD = {"count", "reduce_by_key", "sort_by_key"}

Parse = Callable[[str], Pair]


class Shape(NamedTuple):
    parse: Parse = parse
    lines: Input = PAIRS


def with_float_key(line: str) -> Pair:
    number, name = line.split()
    return int(number) / 7, name


def with_tuple_key(line: str) -> Pair:
    number, name = line.split()
    return (number[-1], int(number)), name


def with_url_key(line: str) -> Pair:
    number, name = line.split()
    return f"https://www.example.org/catalogue/départements/庭/items/{number}", name


def with_equal_key(line: str) -> Pair:
    return "the same", line.split()[1]


def with_dict_value(line: str) -> Pair:
    number, name = parse(line)
    return number, {"name": name, "score": number / 8, "tags": [name[0], name[1]]}


def descending(random: Random, count: int) -> list[str]:
    return [f"{n // 5}\t{random.randbytes(6).hex()}" for n in reversed(range(count))]


SHAPES = {
    "float keys": Shape(with_float_key),
    "tuple keys": Shape(with_tuple_key),
    "URL keys": Shape(with_url_key),
    "equal keys": Shape(with_equal_key),
    "reversed keys": Shape(lines=inputs.shaped_lines("reversed-pairs", ROWS, descending)),
    "dict values": Shape(with_dict_value),
    "1 MB values": Shape(lines=inputs.facts(20, keys=5, payload_bytes=1_000_000)),
}


def as_line(record: Any) -> str:
    """What `write_text` makes of a record."""
    return f"{record[0]}\t{record[1]}" if type(record) is tuple else str(record)


def result_lines(result: Any) -> Iterator[str]:
    if isinstance(result, dict):
        result = result.items()
    return map(as_line, result if isinstance(result, Iterable) else [result])


def apply(
    read: Callable[[Run, int], Any],
    save: Callable[[Run, Any], None],
    step: Step,
    parse: Parse,
    run: Run,
) -> Callable[[], object] | None:
    lines, other = read(run, 0), read(run, 1)
    result = step(Given(lines.map(parse), other.map(parse), lines, run))
    if hasattr(result, "map"):
        save(run, result)
    elif result is not None:
        path = Path(run.single_part())
        return lambda: path.write_text("".join(f"{line}\n" for line in result_lines(result)))
    return None


with_mrfast = partial(
    apply,
    lambda run, index: run.engine.read_text(run.inputs[index]),
    lambda run, dataset: dataset.write_text(run.output),
)
with_spark = partial(
    apply, idioms.spark_lines, lambda run, rdd: rdd.map(as_line).saveAsTextFile(run.output)
)
with_dask = partial(
    apply, idioms.dask_lines, lambda run, bag: idioms.dask_save(run, bag.map(as_line))
)


def summary(is_sorted: bool, batches: answers.Batches) -> object:
    """The lines as a multiset and, for a sort, the order of their keys: ties may go either way."""
    order = xxhash.xxh3_64()

    def noting_order() -> answers.Batches:
        for batch in batches:
            order.update(b"".join(line[: line.index(b"\t") + 1] for line in batch))
            yield batch

    return answers.digest(noting_order() if is_sorted else batches), order.hexdigest()


def answer(is_sorted: bool, parts: Sequence[Path]) -> object:
    return summary(is_sorted, answers.line_batches(parts))


def in_plain_python(is_sorted: bool, step: Step, parse: Parse, *paths: Path) -> object:
    lines, other = (path.read_text().splitlines() for path in paths)
    result = step(Given(map(parse, lines), map(parse, other), lines))
    return summary(is_sorted, answers.batches_of(result_lines(result)))


def case(name: str, title: str, shape: Shape) -> Case:
    operation = OPERATIONS[name]
    spark = partial(with_spark, operation.spark, shape.parse)
    contenders = [
        Contender(MRFAST, partial(with_mrfast, operation.mrfast, shape.parse)),
        Contender(SPARK_ADAPTER, spark),
        Contender(PYSPARK, spark),
    ]
    if operation.dask:
        contenders.append(Contender(DASK, partial(with_dask, operation.dask, shape.parse)))
    return Case(
        name=grid.slug(f"dataset {title}"),
        title=title,
        inputs=[shape.lines, OTHER],
        contenders=contenders,
        targets=[],
        answer=partial(answer, operation.is_sorted),
        oracle=partial(in_plain_python, operation.is_sorted, operation.python, shape.parse),
    )


def operation_row(name: str) -> Row:
    tenfold = None if name in WITH_PEERS_AT_TENFOLD else [MRFAST.name]
    return grid.at_sizes(
        case(name, name, Shape()), ROWS, {SMALL: None, USUAL: None, TENFOLD: tenfold}
    )


def shape_row(name: str, shape: str) -> Row:
    job = case(name, f"{name}, {shape}", SHAPES[shape])
    return grid.at_sizes(job, ROWS, {USUAL: None, TENFOLD: [MRFAST.name]})


AT_USUAL_SIZE = [
    grid.seconds("mrfast, s", MRFAST.name),
    grid.speedup("x PySpark", MRFAST.name, [PYSPARK.name]),
    grid.speedup("x Dask", MRFAST.name, [DASK.name]),
    grid.speedup("adapter, x PySpark", SPARK_ADAPTER.name, [PYSPARK.name]),
    grid.growth("growth", MRFAST.name),
]

GRIDS = [
    Grid(
        f"Dataset operations on {ROWS:,} pairs with {KEYS:,} integer keys, parsed from text by a "
        "Python function. The last two columns are against the faster of PySpark and Dask Bag.",
        [
            *AT_USUAL_SIZE,
            grid.speedup("1,000 rows", MRFAST.name, PEERS, SMALL),
            grid.speedup("tenfold", MRFAST.name, PEERS, TENFOLD),
        ],
        [operation_row(name) for name in OPERATIONS],
    ),
    Grid(
        "The same with other keys and values. There are 20 values of 1 MB.",
        AT_USUAL_SIZE,
        [
            shape_row(name, shape)
            for name in ("aggregate_by_key", "group_by_key", "sort_by_key")
            for shape in SHAPES
        ],
    ),
]
