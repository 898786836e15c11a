"""Sort and aggregate on a Ray cluster of two nodes, against Ray Data and the local back end.

The cluster is started on this machine, so the contenders that need it are skipped except under
`python -m benchmarks.loopback python -m benchmarks cluster`.
"""

import logging
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

from benchmarks import loopback
from benchmarks.harness.case import Case, Contender, Resources, Run, Tool, Unavailable
from benchmarks.harness.targets import Speedup
from benchmarks.suites import frames
from benchmarks.tools import MRFAST, package_version

NODES = 2
STORE_BYTES = 3 << 30
FILES = 8
"""So that no contender depends on splitting a file. Also the partitions asked of Ray Data."""


def _ray_version() -> str:
    if not loopback.is_isolated():
        raise Unavailable(loopback.HOW)
    return f"on Ray {package_version('ray')}"


@contextmanager
def _mrfast(resources: Resources) -> Iterator[Any]:
    import mrfast

    with (
        loopback.cluster(NODES, object_store_memory=STORE_BYTES) as cluster,
        mrfast.Engine(cluster=cluster.address, temp_dir=resources.temp),
    ):
        yield mrfast


@contextmanager
def _ray_data(resources: Resources) -> Iterator[Any]:
    with loopback.cluster(NODES, object_store_memory=STORE_BYTES) as cluster:
        import ray.data

        ray.init(cluster.address, logging_level=logging.ERROR)
        logging.getLogger("ray.data").setLevel(logging.ERROR)
        context = ray.data.DataContext.get_current()
        context.enable_progress_bars = False
        # Sorted blocks must reach their files in order.
        context.execution_options.preserve_order = True
        context.use_polars_sort = bool(os.environ.get("POL"))
        yield ray.data


MRFAST_RAY = Tool("mrfast-ray", _ray_version, _mrfast, report=MRFAST.report)
RAY_DATA = Tool("ray-data", _ray_version, _ray_data)


def with_mrfast(query: Callable[[Any], Any], run: Run) -> None:
    query(run.engine.read_parquet(run.inputs)).write_parquet(run.output)


def sort_with_ray_data(run: Run) -> None:
    events = run.engine.read_parquet(run.inputs, override_num_blocks=FILES)
    events.sort(["shop", "item"]).write_parquet(run.output)


def sum_with_ray_data(run: Run) -> None:
    from ray.data.aggregate import Sum

    sales = run.engine.read_parquet(run.inputs, override_num_blocks=FILES)
    totals = sales.groupby("sku", num_partitions=FILES).aggregate(Sum("qty", alias_name="total"))
    totals.write_parquet(run.output)


def case(
    name: str,
    title: str,
    rows: int,
    columns: frames.Columns,
    ours: Callable[[Any], Any],
    theirs: Callable[[Run], None],
    sorted_by: Sequence[str] = (),
) -> Case:
    return Case(
        name=name,
        title=title,
        inputs=[frames.parquet(f"{name}-{n}", rows // FILES, columns) for n in range(FILES)],
        contenders=[
            Contender(MRFAST_RAY, partial(with_mrfast, ours)),
            Contender(MRFAST, partial(with_mrfast, ours)),
            Contender(RAY_DATA, theirs),
        ],
        targets=[
            Speedup(3, [RAY_DATA.name], subject=MRFAST_RAY.name),
            Speedup(1 / 2.5, [MRFAST.name], subject=MRFAST_RAY.name),
        ],
        answer=partial(frames.rows_digest, list(sorted_by)),
    )


CASES = [
    case(
        "cluster-sort",
        "Sort 20M rows by two columns, with four more as payload, Parquet to Parquet",
        20_000_000,
        frames.events,
        lambda events: events.sort("shop", "item"),
        sort_with_ray_data,
        sorted_by=["shop", "item"],
    ),
    case(
        "cluster-sum",
        "Sum 50M rows into 10M sparse int64 keys, Parquet to Parquet",
        50_000_000,
        frames.sales,
        lambda sales: sales.group_by("sku").agg(total=("qty", "sum")),
        sum_with_ray_data,
    ),
]
