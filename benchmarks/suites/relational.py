"""Every Frame operation, and the same in SQL, from Parquet to Arrow, beside DuckDB and Polars."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from benchmarks import tabular
from benchmarks.harness import grid
from benchmarks.harness.case import Case, Contender, Run
from benchmarks.harness.grid import SMALL, TENFOLD, USUAL, Grid, Row
from benchmarks.tabular import Query, below, sparse
from benchmarks.tools import DUCKDB, MRFAST, POLARS

ROWS = 500_000
KEYS = ROWS // 5
SHUFFLE_BOUND, SCAN_BOUND = 1, 0.8
"""The least ratios that meet the targets."""


def visits(rng: np.random.Generator, rows: Any, scale: float) -> dict[str, Any]:
    users = below(rng, KEYS * scale, rows)
    prefix = "https://www.example.org/catalogue/départements/庭"
    return {
        "id": rows,
        "person": sparse(users),
        "url": pc.binary_join_element_wise(prefix, pa.array(users).cast(pa.string()), "/"),
        # Eighths, so that their sums are exact in any order.
        "score": below(rng, KEYS * scale, rows) / 8,
        "qty": below(rng, 1000, rows),
        "site": np.zeros(len(rows), np.int64),
        "tags": pa.ListArray.from_arrays(
            np.arange(len(rows) + 1) * 2, rng.integers(0, 99, 2 * len(rows))
        ),
    }


def people(rng: np.random.Generator, rows: Any, scale: float) -> dict[str, Any]:
    """A tenth of them have made no visit, and a tenth of the visitors are missing."""
    return {
        "person": sparse(rng.permutation(rows) + round(KEYS * scale / 10)),
        "age": below(rng, 90, rows),
    }


TABLES = {
    "visits": tabular.parquet("visits", ROWS, visits),
    "people": tabular.parquet("people", KEYS, people),
}


class Operation(NamedTuple):
    sql: str
    """For DuckDB, and for mrfast unless `has_sql` is false."""
    frame: Query
    polars: Query | None = None
    """None if the Frame's program is Polars' too."""
    sorted_by: Sequence[str] = ()
    has_sql: bool = True


def aggregate(
    keys: str, sql: str, column: str | None, how: str, polars: Callable[[Any], Any]
) -> Operation:
    return Operation(
        f"SELECT {keys}, {sql} AS x FROM visits GROUP BY {keys}",
        lambda mr, visits, _: visits.group_by(keys).agg(x=(column, how)),
        lambda pl, visits, _: visits.group_by(keys).agg(x=polars(pl.col(column or "id"))),
    )


def sum_by(key: str) -> Operation:
    return aggregate(key, "sum(qty)::bigint", "qty", "sum", lambda qty: qty.sum())


def sort_by(key: str, descending: bool = False) -> Operation:
    return Operation(
        f"SELECT {key}, qty FROM visits ORDER BY {key} {'DESC' if descending else ''}",
        lambda m, visits, _: visits.select(key, "qty").sort(key, descending=descending),
        sorted_by=[f"-{key}" if descending else key],
    )


def join(how: str, polars: str, sql: str, columns: str = "person, qty, age") -> Operation:
    def query(how: str, module: Any, visits: Any, people: Any, **options: Any) -> Any:
        return visits.select("person", "qty").join(people, on="person", how=how, **options)

    return Operation(
        f"SELECT {columns} FROM visits {sql} JOIN people USING (person)",
        partial(query, how),
        partial(query, polars, **({"coalesce": True} if polars == "full" else {})),
    )


def doubled(batch: Any) -> dict[str, Any]:
    return {"x": batch["qty"] * 2}


def spread(group: Any) -> dict[str, Any]:
    return {"qty": group["qty"][:1], "x": [group["id"].max() - group["id"].min()]}


def polars_spread(pl: Any, visits: Any, _: Any) -> Any:
    def of_group(group: Any) -> Any:
        return pl.DataFrame(spread(group))

    groups = visits.select("qty", "id").group_by("qty")
    return groups.map_groups(of_group, {"qty": pl.Int64, "x": pl.Int64})


def used_twice(kept: Any, union: Callable[[Any, Any], Any], col: Any) -> Any:
    return union(kept.filter(col("qty") < 10), kept.filter(col("qty") > 990))


SCANS = {
    "select, to_arrow": Operation(
        "SELECT id, url, score FROM visits",
        lambda m, visits, _: visits.select("id", "url", "score"),
    ),
    "with_columns, drop, rename": Operation(
        "SELECT id AS n, qty, qty * 3 + id AS x FROM visits",
        lambda m, visits, _: (
            visits.select("id", "qty", "site")
            .with_columns(x=m.col("qty") * 3 + m.col("id"))
            .drop("site")
            .rename({"id": "n"})
        ),
    ),
    "when": Operation(
        "SELECT CASE WHEN qty < 100 THEN id WHEN qty < 500 THEN qty ELSE 0 END AS x FROM visits",
        lambda mr, visits, _: visits.select(
            x=mr.when(mr.col("qty") < 100, mr.col("id"))
            .when(mr.col("qty") < 500, mr.col("qty"))
            .otherwise(0)
        ),
        lambda pl, visits, _: visits.select(
            x=pl.when(pl.col("qty") < 100)
            .then("id")
            .when(pl.col("qty") < 500)
            .then("qty")
            .otherwise(0)
        ),
    ),
    "filter, numbers": Operation(
        "SELECT id, score FROM visits WHERE qty < 100",
        lambda m, visits, _: visits.filter(m.col("qty") < 100).select("id", "score"),
    ),
    "filter, text": Operation(
        "SELECT id FROM visits WHERE url LIKE '%77%'",
        lambda mr, visits, _: visits.filter(mr.col("url").match_substring("77")).select("id"),
        lambda pl, visits, _: visits.filter(pl.col("url").str.contains("77", literal=True)).select(
            "id"
        ),
    ),
    "explode": Operation(
        "SELECT id, unnest(tags) AS tags FROM visits",
        lambda m, visits, _: visits.select("id", "tags").explode("tags"),
    ),
    "map_batches": Operation(
        "SELECT qty * 2 AS x FROM visits",
        lambda mr, visits, _: visits.select("qty").map_batches(
            doubled, {"x": "int64"}, format="numpy"
        ),
        lambda pl, visits, _: visits.select(
            x=pl.col("qty").map_batches(
                lambda qty: qty.to_numpy() * 2, pl.Int64, is_elementwise=True
            )
        ),
        has_sql=False,
    ),
    "union": Operation(
        "SELECT person FROM visits UNION ALL SELECT person FROM people",
        lambda mr, visits, people: visits.select("person").union(people.select("person")),
        lambda pl, visits, people: pl.concat([visits.select("person"), people.select("person")]),
    ),
    "limit": Operation(
        "SELECT site FROM visits LIMIT 100", lambda m, visits, _: visits.select("site").limit(100)
    ),
    "cache": Operation(
        """WITH kept AS MATERIALIZED (SELECT id, qty FROM visits)
           SELECT * FROM kept WHERE qty < 10 UNION ALL SELECT * FROM kept WHERE qty > 990""",
        lambda mr, visits, _: used_twice(
            visits.select("id", "qty").cache(), mr.Frame.union, mr.col
        ),
        lambda pl, visits, _: used_twice(
            visits.select("id", "qty").cache(), lambda *both: pl.concat(both), pl.col
        ),
        has_sql=False,
    ),
    "agg": Operation(
        "SELECT count(*) AS n, min(score) AS least, sum(qty)::bigint AS x FROM visits",
        lambda mr, visits, _: visits.agg(
            n=(None, "count"), least=("score", "min"), x=("qty", "sum")
        ),
        lambda pl, visits, _: visits.select(
            n=pl.len(), least=pl.col("score").min(), x=pl.col("qty").sum()
        ),
    ),
    "sum, equal keys": sum_by("site"),
    "sort, limit": Operation(
        "SELECT id, score FROM visits ORDER BY score, id LIMIT 100",
        lambda m, visits, _: visits.select("id", "score").sort("score", "id").limit(100),
    ),
    "join, cross": Operation(
        "SELECT qty, age FROM visits, (SELECT DISTINCT age FROM people WHERE age < 2) AS two",
        lambda mr, visits, people: visits.select("qty").join(
            people.select("age").filter(mr.col("age") < 2).distinct(), how="cross"
        ),
        lambda pl, visits, people: visits.select("qty").join(
            people.select("age").filter(pl.col("age") < 2).unique(), how="cross"
        ),
    ),
}

SHUFFLES = {
    "sum": sum_by("person"),
    "sum, URL keys": sum_by("url"),
    "sum, float keys": sum_by("score"),
    "sum, sorted unique keys": sum_by("id"),
    "count": aggregate("person", "count(*)", None, "count", lambda ids: ids.len()),
    "mean": aggregate("person", "avg(score)", "score", "mean", lambda score: score.mean()),
    "variance": aggregate("person", "var_samp(qty)", "qty", "variance", lambda qty: qty.var()),
    "max of text": aggregate("qty", "max(url)", "url", "max", lambda url: url.max()),
    "count_distinct": aggregate(
        "qty", "count(DISTINCT person)", "person", "count_distinct", lambda p: p.n_unique()
    ),
    "first": aggregate("person", "first(site)", "site", "first", lambda site: site.first()),
    "list": aggregate("person", "array_agg(qty)", "qty", "list", lambda qty: qty),
    "map_groups": Operation(
        "SELECT qty, max(id) - min(id) AS x FROM visits GROUP BY qty",
        lambda mr, visits, _: (
            visits.select("qty", "id")
            .group_by("qty")
            .map_groups(spread, {"qty": "int64", "x": "int64"}, format="numpy")
        ),
        polars_spread,
        has_sql=False,
    ),
    "distinct": Operation(
        "SELECT DISTINCT person, site FROM visits",
        lambda mr, visits, _: visits.select("person", "site").distinct(),
        lambda pl, visits, _: visits.select("person", "site").unique(),
    ),
    "distinct, latest": Operation(
        "SELECT person, max(id) AS id, arg_max(qty, id) AS qty FROM visits GROUP BY person",
        lambda mr, visits, _: visits.select("person", "id", "qty").distinct(
            "person", order_by="id", keep="last"
        ),
        lambda pl, visits, _: visits.group_by("person").agg(
            pl.col("id").max(), pl.col("qty").max_by("id")
        ),
        has_sql=False,
    ),
    "sort": sort_by("person"),
    "sort, URL keys": sort_by("url"),
    "sort, float keys": sort_by("score"),
    "sort, sorted keys": sort_by("id"),
    "sort, reversed keys": sort_by("id", descending=True),
    "sort, equal keys": sort_by("site"),
    "join": join("inner", "inner", "INNER"),
    "join, left": join("left", "left", "LEFT"),
    "join, outer": join("outer", "full", "FULL"),
    "join, semi": join("semi", "semi", "SEMI", "person, qty"),
    "join, anti": join("anti", "anti", "ANTI", "person, qty"),
}


def with_sql(query: str, run: Run) -> object:
    tables = dict(zip(TABLES, run.inputs, strict=True))
    return tabular.kept(run, run.engine.sql(query, tables, dialect="duckdb").to_arrow())


def row(name: str, operation: Operation) -> Row:
    polars = partial(tabular.with_polars, operation.polars or operation.frame)
    sql = Contender(MRFAST, partial(with_sql, operation.sql), "sql")
    case = Case(
        name=grid.slug(f"table {name}"),
        title=name,
        inputs=list(TABLES.values()),
        contenders=[
            Contender(MRFAST, partial(tabular.with_mrfast, operation.frame, False)),
            *([sql] if operation.has_sql else []),
            Contender(POLARS, partial(polars, "in-memory", False)),
            Contender(POLARS, partial(polars, "streaming", False), "streaming"),
            Contender(DUCKDB, partial(tabular.with_duckdb, operation.sql, list(TABLES), False)),
        ],
        targets=[],
        answer=partial(tabular.rows_digest, operation.sorted_by),
    )
    tenfold = ["mrfast", "polars-streaming", "duckdb"]
    return grid.at_sizes(case, ROWS, {SMALL: None, USUAL: None, TENFOLD: tenfold})


def columns(least: float) -> list[grid.Column]:
    return [
        grid.seconds("Frame, s", "mrfast"),
        grid.speedup("x DuckDB", "mrfast", ["duckdb"], least=least),
        grid.speedup("x Polars", "mrfast", POLARS_ENGINES, least=least),
        grid.speedup("SQL", "mrfast-sql", PEERS, least=least),
        grid.speedup("1,000 rows", "mrfast", PEERS, SMALL, least),
        grid.speedup("tenfold", "mrfast", PEERS, TENFOLD, least),
        grid.growth("growth", "mrfast"),
    ]


POLARS_ENGINES = ["polars", "polars-streaming"]
PEERS = ["duckdb", *POLARS_ENGINES]

GRIDS = [
    Grid(
        f"Frame operations that shuffle {ROWS:,} rows with {KEYS:,} keys, from Parquet to Arrow. "
        "Polars is the faster of its two engines, and at the tenfold size its streaming one. SQL "
        "is the same job through `mrfast.sql`. It and the other sizes face the fastest peer.",
        columns(SHUFFLE_BOUND),
        [row(*each) for each in SHUFFLES.items()],
    ),
    Grid(
        f"Frame operations that are bound by the scan, where the target is {SCAN_BOUND}.",
        columns(SCAN_BOUND),
        [row(*each) for each in SCANS.items()],
    ),
]
