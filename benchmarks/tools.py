"""How each engine is started and set up. Nothing is imported until its own process needs it."""

import importlib.metadata
import importlib.util
import json
import multiprocessing
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.harness.case import Resources, Tool, Unavailable

CHECKOUT = Path(__file__).parent.parent
JVM_HEAP_MB = 4096


def package_version(name: str) -> str:
    if importlib.util.find_spec(name) is None:
        raise Unavailable(f"{name} is not installed")
    try:
        return importlib.metadata.version(name)
    except importlib.metadata.PackageNotFoundError:
        return "built in place"


def command_version(name: str) -> str:
    if shutil.which(name) is None:
        raise Unavailable(f"{name} is not installed")
    banner = subprocess.run([name, "--version"], capture_output=True, text=True, check=False)
    if banner.returncode:
        raise Unavailable(f"{name} --version fails")
    return banner.stdout.splitlines()[0].removeprefix(f"{name} ")


def _library(name: str, start: Callable[[Resources], AbstractContextManager[Any]]) -> Tool:
    return Tool(name, lambda: package_version(name), start)


def _command(name: str, version: Callable[[], str]) -> Tool:
    return Tool(name, version, nullcontext, whole_process=True)


@contextmanager
def _mrfast(resources: Resources, **settings: Any) -> Iterator[Any]:
    """Yield the package itself, since its readers find the current engine on their own."""
    import mrfast

    memory = f"{resources.memory_mb}MB" if resources.memory_mb else None
    with mrfast.Engine(memory=memory, temp_dir=str(resources.temp), **settings):
        yield mrfast


def _mrfast_report() -> dict[str, Any] | None:
    import mrfast

    if (report := mrfast.last_report()) is None:
        return None
    spans = [(attempt.start, attempt.end) for stage in report.stages for attempt in stage.attempts]
    return report.to_dict() | {"task_seconds": covered(spans)}


def covered(spans: Iterable[tuple[float, float]]) -> float:
    """The time that lies within at least one of the spans."""
    total = reached = 0.0
    for start, end in sorted(spans):
        total += max(0, end - max(start, reached))
        reached = max(reached, end)
    return total


def mrfast_with(workers: int) -> Tool:
    return replace(
        MRFAST, name=f"mrfast-{workers}-workers", start=partial(_mrfast, workers=workers)
    )


@contextmanager
def _spark_adapter(resources: Resources) -> Iterator[Any]:
    from mrfast.spark import SparkContext

    with _mrfast(resources), SparkContext() as context:
        yield context


@contextmanager
def _duckdb(resources: Resources) -> Iterator[Any]:
    import duckdb

    config: dict[str, Any] = {
        "threads": resources.cores,
        "temp_directory": str(resources.temp / "duckdb"),
        "preserve_insertion_order": False,
    }
    if resources.memory_mb:
        config["memory_limit"] = f"{resources.memory_mb}MiB"
    with duckdb.connect(config=config) as connection:
        connection.execute("SET enable_progress_bar = false")
        yield connection


@contextmanager
def _polars(resources: Resources) -> Iterator[Any]:
    os.environ["POLARS_MAX_THREADS"] = str(resources.cores)
    import polars

    yield polars


@contextmanager
def _datafusion(resources: Resources) -> Iterator[Any]:
    os.environ["TOKIO_WORKER_THREADS"] = str(resources.cores)
    import datafusion

    config = datafusion.SessionConfig().with_target_partitions(resources.cores)
    yield partial(datafusion.SessionContext, config)


def _pyspark_version() -> str:
    return f"{package_version('pyspark')} on {command_version('java')}"


@contextmanager
def _pyspark(resources: Resources) -> Iterator[Any]:
    os.environ.update(
        SPARK_LOCAL_IP="127.0.0.1",
        SPARK_LOCAL_HOSTNAME="localhost",
        PYSPARK_PYTHON=sys.executable,
        PYTHONPATH=str(CHECKOUT),
    )
    from pyspark import SparkConf, SparkContext

    settings = {
        "spark.driver.memory": f"{JVM_HEAP_MB}m",
        "spark.driver.extraJavaOptions": "-XX:+UseParallelGC",
        # Past the default of 512 MB, the Python side of a shuffle spills to disk.
        "spark.python.worker.memory": "4g",
        # Nothing crosses a network, so compression would only cost time.
        "spark.shuffle.compress": "false",
        "spark.local.dir": str(resources.temp),
        "spark.log.level": "ERROR",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
    }
    conf = SparkConf().setAll(list(settings.items()))
    with SparkContext(f"local[{resources.cores}]", "benchmark", conf=conf) as context:
        yield context


def _tuplex_version() -> str:
    if not (python := os.environ.get("TUPLEX_PYTHON")):
        raise Unavailable("set TUPLEX_PYTHON to a Python that has tuplex")
    script = "import importlib.metadata as m; print(m.version('tuplex'))"
    found = subprocess.run([python, "-c", script], capture_output=True, text=True, check=False)
    if found.returncode:
        raise Unavailable(f"{python} does not have tuplex")
    return found.stdout.strip()


@contextmanager
def _tuplex(resources: Resources) -> Iterator[Callable[[str, Sequence[str], str], None]]:
    """Yield a function that runs one of `tuplex_programs` and waits for it.

    Tuplex pins old packages, so it has a Python of its own. It also contains a web server and a
    client for AWS, so it runs with no network.
    """
    script = CHECKOUT / "benchmarks" / "tuplex_programs.py"
    isolated = [sys.executable, "-P", str(script.with_name("loopback.py"))]
    command = [os.environ["TUPLEX_PYTHON"], str(script), str(resources.cores), str(resources.temp)]
    with subprocess.Popen(
        [*isolated, *command],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        cwd=resources.temp,
        env=os.environ | {"AWS_EC2_METADATA_DISABLED": "true"},
    ) as server:

        def run(name: str, inputs: Sequence[str], output: str) -> None:
            print(json.dumps([name, inputs, output]), file=server.stdin, flush=True)
            if not server.stdout or not server.stdout.readline():
                raise RuntimeError(f"Tuplex ended with status {server.wait()}")

        yield run


@contextmanager
def _pool(resources: Resources) -> Iterator[ProcessPoolExecutor]:
    # Forked workers all start with the first task; spawned ones would start on demand.
    with ProcessPoolExecutor(resources.cores, multiprocessing.get_context("fork")) as pool:
        yield pool


@contextmanager
def _dask(resources: Resources) -> Iterator[Any]:
    import dask.bag

    # Left alone, Dask would start a new pool for every job.
    with (
        _pool(resources) as pool,
        dask.config.set(scheduler="processes", pool=pool, temporary_directory=str(resources.temp)),
    ):
        yield dask.bag


MRFAST = Tool("mrfast", lambda: package_version("mrfast"), _mrfast, report=_mrfast_report)
MRFAST_INTERPRETED = replace(
    MRFAST, name="mrfast-interpreted", start=partial(_mrfast, compile=False)
)
MRFAST_CLI = _command("mrfast-cli", MRFAST.version)
SPARK_ADAPTER = Tool("mrfast-spark", MRFAST.version, _spark_adapter)
DUCKDB = _library("duckdb", _duckdb)
POLARS = _library("polars", _polars)
DATAFUSION = _library("datafusion", _datafusion)
DASK = _library("dask", _dask)
PYSPARK = Tool("pyspark", _pyspark_version, _pyspark)
TUPLEX = Tool("tuplex", _tuplex_version, _tuplex)
POOL = Tool("pool", lambda: "(standard library)", _pool)
GNU_SORT = _command("gnu-sort", lambda: command_version("sort"))
PIPELINE = _command("pipeline", lambda: command_version("sort"))
GNU_GREP = _command("gnu-grep", lambda: command_version("grep"))
