"""SparkContext: where RDDs and shared variables come from."""

from __future__ import annotations

import getpass
import itertools
import os
import re
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, ClassVar, NoReturn, Self, TypeVar

import mrfast
from mrfast.io.filesystems.locations import PathLike
from mrfast.io.hadoop import from_hadoop, input_names, to_hadoop
from mrfast.io.reading.framing import Whole
from mrfast.io.reading.records import Format
from mrfast.plan.sources import ReadFiles
from mrfast.runtime.engine import current_engine
from mrfast.spark import files, pickle_files, unsupported
from mrfast.spark.accumulators import Accumulator, AccumulatorParam, default_param
from mrfast.spark.broadcast import Broadcast
from mrfast.spark.conf import SparkConf
from mrfast.spark.rdd import RDD, dataset_of
from mrfast.spark.unsupported import Unsupported, UnsupportedError

T = TypeVar("T")
U = TypeVar("U")

_LOCAL_MASTER = re.compile(r"local(?:\[(\*|[1-9]\d*)(?:\s*,\s*\d+)?\])?")
_EXECUTOR_ENV = "spark.executorEnv."
_LARGEST_BATCH = 1024

_accumulator_ids = itertools.count()


class SparkContext:
    """PySpark's entry point. Jobs run on the current engine; `local[N]` gives it N workers."""

    _active: ClassVar[SparkContext | None] = None
    version = mrfast.__version__
    uiWebUrl = None

    def __init__(
        self,
        master: str | None = None,
        appName: str | None = None,
        sparkHome: str | None = None,
        pyFiles: Iterable[PathLike] | None = None,
        environment: Mapping[str, object] | None = None,
        batchSize: int = 0,
        serializer: object = None,
        conf: SparkConf | None = None,
    ) -> None:
        if SparkContext._active is not None:
            raise ValueError("a SparkContext is already running; stop() it, or use getOrCreate()")
        self._conf = SparkConf().setAll(conf.getAll() if conf else ())
        self.master = master or self._conf.get("spark.master") or "local[*]"
        self.appName = appName or self._conf.get("spark.app.name") or "mrfast"
        self._conf.setMaster(self.master).setAppName(self.appName)
        self._conf.setExecutorEnv(pairs=(environment or {}).items())
        self.startTime = time.time_ns() // 10**6
        self.applicationId = f"local-{self.startTime}"
        self.listFiles: list[str] = []
        self._properties: dict[str, str | None] = {}
        self._checkpoint_dir: str | None = None

        self._workers = _workers_of(self.master)
        if self._workers:
            mrfast.configure(workers=self._workers)
        cores = self._workers or max(1, current_engine().workers)
        self.defaultParallelism = int(self._conf.get("spark.default.parallelism") or cores)
        self.defaultMinPartitions = min(self.defaultParallelism, 2)

        # Tasks inherit the driver's environment, so the executors' variables are set here.
        variables = {
            key.removeprefix(_EXECUTOR_ENV): value
            for key, value in self._conf.getAll()
            if key.startswith(_EXECUTOR_ENV)
        }
        for path in pyFiles or ():
            self.addPyFile(path)
        self._earlier_environment = {name: os.environ.get(name) for name in variables}
        os.environ.update(variables)
        SparkContext._active = self

    @classmethod
    def getOrCreate(cls, conf: SparkConf | None = None) -> SparkContext:
        return SparkContext._active or cls(conf=conf)

    def stop(self) -> None:
        if SparkContext._active is not self:
            return
        SparkContext._active = None
        files.clear()
        for name, value in self._earlier_environment.items():
            os.environ.pop(name, None)
            if value is not None:
                os.environ[name] = value
        if self._workers:
            mrfast.configure()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def __repr__(self) -> str:
        return f"<SparkContext master={self.master} appName={self.appName}>"

    def __reduce__(self) -> NoReturn:
        raise TypeError("a SparkContext can be used only by the driver, not inside a function")

    def getConf(self) -> SparkConf:
        return SparkConf().setAll(self._conf.getAll())

    # Collections

    def parallelize(self, c: Iterable[T], numSlices: int | None = None) -> RDD[T]:
        slices = self.defaultParallelism if numSlices is None else int(numSlices)
        if isinstance(c, range):
            return RDD[Any](mrfast.parallelize(c, slices), self)
        # Spark assigns whole batches to partitions, and programs can observe the boundaries.
        records = list(c)
        size = max(1, min(len(records) // max(slices, 1), _LARGEST_BATCH))
        batches = mrfast.parallelize(pickle_files.batches(size, records), slices)
        return RDD(batches.flat_map(iter), self)

    def range(
        self, start: int, end: int | None = None, step: int = 1, numSlices: int | None = None
    ) -> RDD[int]:
        numbers = range(0, start, step) if end is None else range(start, end, step)
        return self.parallelize(numbers, numSlices)

    def emptyRDD(self) -> RDD[Any]:
        return self.parallelize([], 1)

    def union(self, rdds: Iterable[RDD[T]]) -> RDD[T]:
        datasets = [dataset_of(rdd) for rdd in rdds]
        return RDD(mrfast.Dataset.union(*datasets), self) if datasets else self.emptyRDD()

    def runJob(
        self,
        rdd: RDD[T],
        partitionFunc: Callable[[Iterator[T]], Iterable[U]],
        partitions: Sequence[int] | None = None,
        allowLocal: bool = False,
    ) -> list[U]:
        if partitions is None:
            return rdd.mapPartitions(partitionFunc).collect()
        results = rdd.mapPartitionsWithIndex(
            lambda n, records: [(n, list(partitionFunc(records)))] if n in partitions else []
        ).collectAsMap()
        return [result for n in partitions for result in results[n]]

    # Files. As in Spark, bytes that are not UTF-8 are read as U+FFFD.

    def textFile(
        self, name: PathLike, minPartitions: int | None = None, use_unicode: bool = True
    ) -> RDD[Any]:
        lines = self._read(partial(mrfast.read_text, errors="replace"), name, minPartitions)
        return lines if use_unicode else lines.map(str.encode)

    def wholeTextFiles(
        self, path: PathLike, minPartitions: int | None = None, use_unicode: bool = True
    ) -> RDD[tuple[Any, Any]]:
        texts = self._read(partial(mrfast.read_files, errors="replace"), path, minPartitions)
        named: RDD[Any] = texts.map(_with_hadoop_path)
        return named if use_unicode else named.map(lambda file: tuple(map(str.encode, file)))

    def binaryFiles(
        self, path: PathLike, minPartitions: int | None = None
    ) -> RDD[tuple[str, bytes]]:
        return self._read(_read_stored_bytes, path, minPartitions).map(_with_hadoop_path)

    def binaryRecords(self, path: PathLike, recordLength: int) -> RDD[bytes]:
        return self._read(partial(mrfast.read_bytes, record_size=recordLength), path, None)

    def sequenceFile(
        self,
        path: PathLike,
        keyClass: str | None = None,
        valueClass: str | None = None,
        keyConverter: str | None = None,
        valueConverter: str | None = None,
        minSplits: int | None = None,
        batchSize: int = 0,
    ) -> RDD[tuple[Any, Any]]:
        """As in Spark, the classes that the files name decide how they are read."""
        if keyConverter or valueConverter:
            raise UnsupportedError("a converter is a JVM class; map the pairs instead")
        return self._read(partial(mrfast.read_sequence_file, errors="replace"), path, minSplits)

    def pickleFile(self, name: PathLike, minPartitions: int | None = None) -> RDD[Any]:
        return self._read(mrfast.read_bytes, name, minPartitions).flatMap(pickle_files.from_line)

    # What tasks share

    def broadcast(self, value: T) -> Broadcast[T]:
        return Broadcast(value)

    def accumulator(
        self, value: T, accum_param: AccumulatorParam[T] | None = None
    ) -> Accumulator[T]:
        return Accumulator(next(_accumulator_ids), value, accum_param or default_param(value))

    def addFile(self, path: PathLike, recursive: bool = False) -> None:
        files.add(path, recursive)
        self.listFiles.append(to_hadoop(from_hadoop(path)))

    def addPyFile(self, path: PathLike) -> None:
        added = files.add(path, recursive=False)
        entry = os.path.dirname(added) if added.endswith(".py") else added
        sys.path_importer_cache.pop(entry, None)
        sys.path.insert(1, entry)

    def setCheckpointDir(self, dirName: PathLike) -> None:
        self._checkpoint_dir = to_hadoop(from_hadoop(dirName))

    def getCheckpointDir(self) -> str | None:
        return self._checkpoint_dir

    # Settings that are only kept, since there is no JVM or web page for them to act on

    def setLocalProperty(self, key: str, value: str | None) -> None:
        self._properties[key] = value

    def getLocalProperty(self, key: str) -> str | None:
        return self._properties.get(key)

    def setJobDescription(self, value: str | None) -> None:
        self.setLocalProperty("spark.job.description", value)

    def setJobGroup(self, groupId: str, description: str, interruptOnCancel: bool = False) -> None:
        self.setLocalProperty("spark.jobGroup.id", groupId)
        self.setJobDescription(description)

    def setLogLevel(self, logLevel: str) -> None:
        """Does nothing: there is no log to quieten."""

    @classmethod
    def setSystemProperty(cls, key: str, value: str) -> None:
        """Does nothing: there is no JVM."""

    def sparkUser(self) -> str:
        return getpass.getuser()

    hadoopFile = Unsupported(unsupported.JVM_FORMATS)
    hadoopRDD = Unsupported(unsupported.JVM_FORMATS)
    newAPIHadoopFile = Unsupported(unsupported.JVM_FORMATS)
    newAPIHadoopRDD = Unsupported(unsupported.JVM_FORMATS)
    addArchive = Unsupported("unpack it, and call addFile with recursive=True")
    getSystemProperty = Unsupported("there is no JVM; see getConf()")
    addJobTag = Unsupported(unsupported.CANCELLING)
    removeJobTag = Unsupported(unsupported.CANCELLING)
    getJobTags = Unsupported(unsupported.CANCELLING)
    clearJobTags = Unsupported(unsupported.CANCELLING)
    setInterruptOnCancel = Unsupported(unsupported.CANCELLING)
    cancelAllJobs = Unsupported(unsupported.CANCELLING)
    cancelJobGroup = Unsupported(unsupported.CANCELLING)
    cancelJobsWithTag = Unsupported(unsupported.CANCELLING)
    statusTracker = Unsupported(unsupported.MONITORING)
    show_profiles = Unsupported(unsupported.MONITORING)
    dump_profiles = Unsupported(unsupported.MONITORING)
    resources = Unsupported(unsupported.RESOURCES)

    def _read(
        self, read: Callable[..., mrfast.Dataset[Any]], path: PathLike, fewest: int | None
    ) -> RDD[Any]:
        """Reads a Hadoop path list with `read`, into at least `fewest` partitions if possible."""
        paths = input_names(path)
        dataset = read(paths)
        if fewest and dataset.count_partitions() < fewest:
            dataset = read(paths, partitions=fewest)
        return RDD(dataset, self)


def _workers_of(master: str) -> int | None:
    """Returns the number of workers that a master asks for, or None to keep the engine's."""
    if not (local := _LOCAL_MASTER.fullmatch(master)):
        raise ValueError(
            f"the master must be local, local[N] or local[*], not {master!r}; "
            "for a cluster, leave it out and set MRFAST_CLUSTER"
        )
    return None if local[1] == "*" else int(local[1] or 1)


def _read_stored_bytes(paths: list[str], partitions: int | None = None) -> mrfast.Dataset[Any]:
    """Like `read_files` without an encoding, except that Spark does not decompress."""
    format = Format(Whole(), decompresses=False)
    return mrfast.Dataset(ReadFiles("binaryFiles", tuple(paths), format, True, partitions))


def _with_hadoop_path(file: tuple[str, T]) -> tuple[str, T]:
    return to_hadoop(file[0]), file[1]
