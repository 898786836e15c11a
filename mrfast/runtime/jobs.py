"""The ways in which a plan is run: for summaries, for records, into a folder, or to print."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from typing import Any

from mrfast import shipping
from mrfast.errors import (
    BlockChangedError,
    OutputError,
    RecordError,
    TaskError,
    reporting_full_disk,
)
from mrfast.io.writing.commit import open_output
from mrfast.io.writing.overlap import refuse_overlap
from mrfast.io.writing.parts import PartFile, PartWriter
from mrfast.io.writing.replacing import Extras, Overwrite
from mrfast.io.writing.table_updates import TableUpdate
from mrfast.plan import sinks
from mrfast.plan.flow import Flow
from mrfast.plan.nodes import Node
from mrfast.plan.operators import Operator, per_partition
from mrfast.plan.planner import input_paths, plan, prepare
from mrfast.plan.storing import Stored, store, store_first, summaries
from mrfast.plan.streams import Stream
from mrfast.runtime.engine import Engine, current_engine
from mrfast.runtime.reporting.latest import last_report
from mrfast.runtime.reruns import current_action, forbid_rerun, rerunnable
from mrfast.runtime.scheduler import Scheduler
from mrfast.runtime.tasks import diagnose
from mrfast.shuffle.fetch import fetch_content, fetch_rows


@rerunnable
def summarise(node: Node, action: str, summary: Callable[[Stream], Any]) -> list[Any]:
    """Runs a job, and returns `summary(stream)` of each partition, in order."""
    shipping.pack(summary, what=action)
    with _planned(node, action) as (_, scheduler, flow):
        return summaries(scheduler, flow.stage(action, summary))


def finish(summary: Callable[[list[Any]], list[Any]], partial_results: list[Any]) -> list[Any]:
    """Summarises the partitions' results in the driver. Errors are reported as from a task."""
    try:
        with shipping.recording(set()):
            return summary(partial_results)
    except RecordError as error:
        failure = diagnose(error, None).error
        if report := last_report():
            report.fail(failure)
        raise failure from error.__cause__


@rerunnable
def count_partitions(node: Node) -> int:
    """Runs every stage but the last, and returns how many tasks that one would have."""
    with _planned(node, "count_partitions") as (_, _, flow):
        return len(flow.parts)


@rerunnable
def records(node: Node, action: str) -> Iterator[Any]:
    """Runs the whole job, then decodes its stored result a segment at a time."""
    with _planned(node, action) as (engine, scheduler, flow):
        return _read_back(engine, scheduler, store(scheduler, flow, action))


def records_on_demand(node: Node, action: str, at_once: int) -> Iterator[Any]:
    """Yields the records, computing `at_once` partitions whenever the reader needs more.

    The stages before the last run once. Each further step is a job of its own, so the engine is
    free between them.
    """
    engine, flow, holder = _held(node, action)
    try:
        for start in range(0, len(flow.parts), at_once):
            if holder not in engine.cache:
                break
            with engine.job(action) as scheduler:
                wave = replace(flow, parts=flow.parts[start : start + at_once])
                try:
                    found = _read_back(engine, scheduler, store(scheduler, wave, action))
                except BlockChangedError as error:
                    raise _interrupted(str(error)) from None
            yield from found
        if holder not in engine.cache:
            raise _interrupted("the engine was closed, or a lost block came out different")
    finally:
        engine.cache.pop(holder, None)
        engine.tidy()


@rerunnable
def collect(node: Node, action: str) -> list[Any]:
    """Returns all the records. Unlike `records`, it can start over if a block changes meanwhile."""
    return list(records(node, action))


@rerunnable
def first_records(node: Node, action: str, count: int) -> list[Any]:
    """Returns the first records, computing no more partitions than it must."""
    with _planned(node, action) as (engine, scheduler, flow):
        waves = store_first(scheduler, flow, count, _head, action) if count else []
        found = [_read_back(engine, scheduler, stored) for stored in waves]
    taken = list(islice(chain(*found), count))
    del waves, found  # So that their blocks can be freed now.
    engine.tidy()
    return taken


@rerunnable
def write_with(
    node: Node,
    action: str,
    sink: Callable[[PartWriter, Any], Any],
    path: str,
    overwrite: Overwrite | TableUpdate,
    compression: str | None,
    *,
    memory_consumers: int = 0,
    extension: str = "",
    extras: Extras | None = None,
    conclude: Callable[[list[Any]], tuple[Iterable[PartFile], Extras]] | None = None,
) -> None:
    """Runs a job whose tasks write part files with `sink`, then commits the output folder.

    `sink` returns a list of its files, unless `conclude` finds them in what each task returned.
    """
    output = open_output(path, overwrite, current_engine().settings.tuning.portable)
    with current_action() as run:
        run.report.action, run.report.output = action, str(output.name)
    if not isinstance(overwrite, TableUpdate):  # That may read its table, by rules of its own.
        refuse_overlap(output.name, input_paths(node))
    with (
        output,
        _planned(node, action, (output.name, output.attempts_folder)) as (_, scheduler, flow),
    ):
        writer = PartWriter(str(output.name), output.attempts_folder, compression, extension)
        parts = summaries(scheduler, flow.stage(action, partial(sink, writer), memory_consumers))
        skipped = scheduler.report.skipped.json_lines if scheduler.report.skipped else None
        files, extras = conclude(parts) if conclude else (chain(*parts), extras)
        output.commit(files, replace(extras or Extras(), skipped=skipped))


@rerunnable
def print_out(node: Node, action: str, render: sinks.Render) -> None:
    """Prints a job's result. Nothing is printed unless the whole job succeeds."""
    if sys.stdout is None:
        raise OutputError("the output '-' cannot be written, since standard output is closed")
    with _planned(node, action) as (engine, scheduler, flow):
        stage = flow.stage(action, partial(sinks.store_rendered, render), memory_consumers=1)
        summaries(scheduler, stage)
        contents = engine.read(scheduler, stage, fetch_content)
    forbid_rerun()
    with reporting_full_disk("standard output"):
        sys.stdout.flush()
        for content in contents:
            if hasattr(sys.stdout, "buffer"):
                sys.stdout.buffer.writelines([content])
            else:  # A notebook's takes only text.
                sys.stdout.write(str(content, "utf-8", "replace"))
        sys.stdout.flush()


@contextmanager
def _planned(
    node: Node, action: str, output: tuple[str, str] | None = None
) -> Iterator[tuple[Engine, Scheduler, Flow]]:
    engine = current_engine()
    prepare(node, engine.cache)
    with engine.job(action) as scheduler:
        scheduler.report.add_inputs(node)
        if output:
            scheduler.require_shared(*output)
        yield engine, scheduler, plan(node, scheduler, engine.cache)


@rerunnable
def _held(node: Node, action: str) -> tuple[Engine, Flow, Node]:
    """Runs every stage but the last. Their blocks stay while the returned node is in the cache."""
    with _planned(node, action) as (engine, _, flow):
        holder = Node()
        holder.cached, engine.cache[holder] = True, flow
        return engine, flow, holder


def _interrupted(reason: str) -> TaskError:
    return TaskError(f"the rest of the result cannot be read: {reason}; run the job again")


def _read_back(engine: Engine, scheduler: Scheduler, stored: Stored) -> Iterator[Any]:
    batches = engine.read(scheduler, stored.stage, lambda segment: next(fetch_rows([segment])))
    return iter(stored.flow.stream_type.stored_type()(batches))


def _head(count: int) -> Operator:
    return per_partition("", partial(_first, count))


def _first(count: int, records: Iterator[Any]) -> Iterator[Any]:
    return islice(records, count)
