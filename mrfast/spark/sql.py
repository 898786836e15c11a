"""SparkSession, only as the usual way to a SparkContext."""

from __future__ import annotations

from collections.abc import Mapping
from typing import ClassVar, Self

from mrfast.spark import unsupported
from mrfast.spark.conf import SparkConf
from mrfast.spark.context import SparkContext
from mrfast.spark.unsupported import Unsupported


class SessionBuilder:
    """Collects the settings for a SparkSession."""

    def __init__(self) -> None:
        self._conf = SparkConf()

    def __get__(self, instance: object, owner: type) -> SessionBuilder:
        """Each use of `SparkSession.builder` starts afresh."""
        return SessionBuilder()

    def config(
        self,
        key: str | None = None,
        value: object = None,
        conf: SparkConf | None = None,
        *,
        map: Mapping[str, object] | None = None,
    ) -> Self:
        self._conf.setAll(conf.getAll() if conf else ()).setAll((map or {}).items())
        if key is not None:
            self._conf.set(key, value)
        return self

    def master(self, master: str) -> Self:
        return self.config("spark.master", master)

    def appName(self, name: str) -> Self:
        return self.config("spark.app.name", name)

    def getOrCreate(self) -> SparkSession:
        return SparkSession(SparkContext.getOrCreate(self._conf))

    enableHiveSupport = Unsupported(unsupported.DATAFRAMES)


class SparkSession:
    """Gives access to a SparkContext. Its DataFrame methods are not supported."""

    builder: ClassVar[SessionBuilder] = SessionBuilder()
    version = SparkContext.version

    def __init__(self, sparkContext: SparkContext) -> None:
        self.sparkContext = sparkContext

    def stop(self) -> None:
        self.sparkContext.stop()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    catalog = Unsupported(unsupported.DATAFRAMES)
    conf = Unsupported("set options on the builder, and read them from sparkContext.getConf()")
    createDataFrame = Unsupported(unsupported.DATAFRAMES)
    range = Unsupported(unsupported.DATAFRAMES)
    read = Unsupported(unsupported.DATAFRAMES)
    readStream = Unsupported(unsupported.DATAFRAMES)
    sql = Unsupported(unsupported.DATAFRAMES)
    table = Unsupported(unsupported.DATAFRAMES)
    udf = Unsupported(unsupported.DATAFRAMES)
