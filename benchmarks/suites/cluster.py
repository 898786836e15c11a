"""Sort and aggregate on a Ray cluster of two nodes, against Ray Data and the local back end.

The cluster is started on this machine, so the contenders that need it are skipped except under
`python -m benchmarks.loopback python -m benchmarks cluster`.
"""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

from benchmarks import loopback, tabular
from benchmarks.harness.case import Case, Contender, Resources, Run, Tool, Unavailable
from benchmarks.harness.targets import Speedup
from benchmarks.suites import frames
from benchmarks.tools import MRFAST, package_version

NODES = 2
STORE_BYTES = 3 << 30
FILES = 8
"""So that no contender depends on splitting a file."""
PARTITIONS = 16
"""For Ray Data: few, yet each within one of its blocks."""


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
        # Its defaults suit large clusters: 200 partitions, and new actors to list each job's files.
        context.default_hash_shuffle_parallelism = PARTITIONS
        context.use_datasource_v2 = False
        yield ray.data


MRFAST_RAY = Tool("mrfast-ray", _ray_version, _mrfast, report=MRFAST.report)
RAY_DATA = Tool("ray-data", _ray_version, _ray_data)


def with_mrfast(query: Callable[[Any], Any], run: Run) -> None:
    query(run.engine.read_parquet(run.inputs)).write_parquet(run.output)


def sort_with_ray_data(strategy: str, run: Run) -> None:
    context = run.engine.DataContext.get_current()
    context.shuffle_strategy = run.engine.context.ShuffleStrategy(strategy)
    context.use_polars_sort = True
    events = run.engine.read_parquet(run.inputs, override_num_blocks=FILES)
    events.sort(["shop", "item"]).write_parquet(run.output)


def sum_with_ray_data(run: Run) -> None:
    from ray.data.aggregate import Sum

    sales = run.engine.read_parquet(run.inputs, override_num_blocks=FILES)
    sales.groupby("sku").aggregate(Sum("qty", alias_name="total")).write_parquet(run.output)


def sum_with_ray_data_and_arrow(run: Run) -> None:
    """Ray Data only shuffles, and Arrow aggregates each partition."""

    def totals(table: Any) -> Any:
        summed = table.group_by("sku", use_threads=False).aggregate([("qty", "sum")])
        return summed.rename_columns({"qty_sum": "total"})

    sales = run.engine.read_parquet(run.inputs, override_num_blocks=FILES)
    by_sku = sales.repartition(PARTITIONS, keys=["sku"])
    by_sku.map_batches(totals, batch_size=None, batch_format="pyarrow").write_parquet(run.output)


def case(
    name: str,
    title: str,
    rows: int,
    columns: tabular.Columns,
    ours: Callable[[Any], Any],
    theirs: Sequence[Contender],
    sorted_by: Sequence[str] = (),
) -> Case:
    return Case(
        name=name,
        title=title,
        inputs=[tabular.parquet(f"{name}-{n}", rows // FILES, columns) for n in range(FILES)],
        contenders=[
            Contender(MRFAST_RAY, partial(with_mrfast, ours)),
            Contender(MRFAST, partial(with_mrfast, ours)),
            *theirs,
        ],
        targets=[
            Speedup(3, [peer.name for peer in theirs], subject=MRFAST_RAY.name),
            Speedup(1 / 2.5, [MRFAST.name], subject=MRFAST_RAY.name),
        ],
        answer=partial(tabular.rows_digest, list(sorted_by)),
    )


CASES = [
    case(
        "cluster-sort",
        "Sort 20M rows by two columns, with four more as payload, Parquet to Parquet",
        20_000_000,
        frames.events,
        lambda events: events.sort("shop", "item"),
        [
            Contender(RAY_DATA, partial(sort_with_ray_data, "shuffle_v2")),
            Contender(RAY_DATA, partial(sort_with_ray_data, "sort_shuffle_pull_based"), "pull"),
        ],
        sorted_by=["shop", "item"],
    ),
    case(
        "cluster-sum",
        "Sum 50M rows into 10M sparse int64 keys, Parquet to Parquet",
        50_000_000,
        frames.sales,
        lambda sales: sales.group_by("sku").agg(total=("qty", "sum")),
        [
            Contender(RAY_DATA, sum_with_ray_data),
            Contender(RAY_DATA, sum_with_ray_data_and_arrow, "arrow"),
        ],
    ),
]
