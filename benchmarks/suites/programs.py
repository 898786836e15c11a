"""Ordinary Python programs, against PySpark, DuckDB's SQL, Tuplex, and mrfast without compiling.

The programs are in `benchmarks/programs/`. The oracle of each is its SQL, whose answer is kept with
the inputs, so a contender is checked even when it runs alone.
"""

import hashlib
import importlib
import pkgutil
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from types import ModuleType

from benchmarks import answers, programs
from benchmarks.harness.case import Case, Contender, Input, Program, Resources, Run
from benchmarks.harness.store import files_under
from benchmarks.harness.summary import Comparison, Summary
from benchmarks.harness.targets import Overhead, Speedup, Target
from benchmarks.program_inputs import ORDERS, TABLES, TRANSFERS
from benchmarks.tools import DUCKDB, MRFAST, MRFAST_INTERPRETED, PYSPARK, TUPLEX

COMPARISONS = [
    Comparison(PYSPARK.name, mean=20, least=8),
    Comparison(DUCKDB.name, mean=2, least=0.8),
    Comparison(TUPLEX.name, mean=2),
    Comparison(MRFAST_INTERPRETED.name),
]
Answer = Callable[[Sequence[Path]], object]


def copy_statement(inputs: Sequence[Input], query: str) -> str:
    """The SQL that writes the query's result to the folder $output, from $input0, $input1..."""
    tables = ", ".join(
        f"{name} AS NOT MATERIALIZED (FROM {reader.replace('$path', f'$input{index}')})"
        for index, (name, reader) in enumerate(TABLES[each] for each in inputs)
    )
    return f"""COPY (WITH {tables} {query}) TO $output
        (FORMAT csv, delimiter '\t', header false, quote '', escape '', per_thread_output true)"""


def with_duckdb(statement: str, run: Run) -> None:
    paths = {f"input{index}": path for index, path in enumerate(run.inputs)}
    run.engine.execute(statement, paths | {"output": run.output})


def with_tuplex(name: str, run: Run) -> None:
    run.engine(name, run.inputs, run.output)


def answer_of_sql(statement: str, *inputs: Path, answer: Answer) -> object:
    with tempfile.TemporaryDirectory() as temp:
        resources, output = Resources(2, None, Path(temp)), Path(temp, "output")
        with DUCKDB.start(resources) as engine:
            with_duckdb(statement, Run(engine, resources, list(map(str, inputs)), str(output)))
        return answer(files_under(output))


def make_case(
    name: str,
    title: str,
    inputs: Sequence[Input],
    statement: str,
    ours: Program,
    peers: Sequence[Contender],
    targets: Sequence[Target],
    answer: Answer = answers.unordered_lines,
) -> Case:
    contenders = [Contender(MRFAST, ours), Contender(MRFAST_INTERPRETED, ours), *peers]
    oracle = partial(answer_of_sql, statement, answer=answer)
    return Case(name, title, inputs, contenders, targets, answer, oracle, keeps_engines=True)


def program_case(module: ModuleType) -> Case:
    name = module.__name__.rpartition(".")[2]
    statement = copy_statement(module.INPUTS, module.SQL)
    peers = [
        Contender(PYSPARK, module.with_pyspark),
        Contender(DUCKDB, partial(with_duckdb, statement)),
    ]
    if getattr(module, "IN_TUPLEX", False):
        peers.append(Contender(TUPLEX, partial(with_tuplex, name)))
    return make_case(
        f"program-{name.replace('_', '-')}",
        str(module.__doc__).splitlines()[0].removesuffix("."),
        module.INPUTS,
        statement,
        module.with_mrfast,
        peers,
        [Speedup(each.least, [each.peer]) for each in COMPARISONS if each.least],
        getattr(module, "ANSWER", answers.unordered_lines),
    )


def pseudonymise(line: str) -> list[tuple[str, str]]:
    fields = line.split("\t")
    if len(fields) != 10 or "@" not in fields[4]:
        return []
    digest = hashlib.new("sha256", fields[4].encode())
    return [(fields[0], digest.hexdigest()[:16])]


def pseudonymise_orders(run: Run) -> None:
    run.engine.read_text(run.input).flat_map(pseudonymise).write_text(run.output)


def parse_transfer(line: str) -> tuple[str, int]:
    account, amount = line.split("\t")
    return account, int(amount) * 997 // 1000


def sum_transfers(run: Run) -> None:
    transfers = run.engine.read_text(run.input).map(parse_transfer)
    transfers.reduce_by_key(lambda a, b: a + b).write_text(run.output)


def fallback_case(name: str, title: str, source: Input, query: str, ours: Program) -> Case:
    """A job that the compiler cannot speed up, and must not slow down."""
    target = Overhead(5, MRFAST_INTERPRETED.name)
    return make_case(name, title, [source], copy_statement([source], query), ours, [], [target])


MODULES = [
    importlib.import_module(f"{programs.__name__}.{module.name}")
    for module in pkgutil.iter_modules(programs.__path__)
]
PROGRAMS = {module: program_case(module) for module in MODULES}
CASES = [
    *PROGRAMS.values(),
    fallback_case(
        "fallback-function",
        "Hash email addresses with hashlib, in a function that cannot be compiled",
        ORDERS,
        "SELECT order_id, sha256(email)[:16] FROM orders WHERE contains(email, '@')",
        pseudonymise_orders,
    ),
    fallback_case(
        "fallback-data",
        "Sum amounts by account, where nine in ten have 30 digits",
        TRANSFERS,
        "SELECT account, sum(amount * 997 // 1000) FROM transfers GROUP BY account",
        sum_transfers,
    ),
]
SUMMARY = Summary(
    [case.name for case in PROGRAMS.values()],
    COMPARISONS,
    [case.name for module, case in PROGRAMS.items() if hasattr(module, "WRITTEN_AFTER_TUNING")],
)
