"""Spark's settings. SparkContext reads the few that have a meaning here."""

from collections.abc import Iterable
from typing import Self

ConfPairs = Iterable[tuple[str, object]]


class SparkConf:
    """A set of Spark settings, with PySpark's interface."""

    def __init__(self, loadDefaults: bool = True) -> None:
        self._settings: dict[str, str] = {}

    def set(self, key: str, value: object) -> Self:
        self._settings[key] = str(value)
        return self

    def setIfMissing(self, key: str, value: object) -> Self:
        return self if self.contains(key) else self.set(key, value)

    def setAll(self, pairs: ConfPairs) -> Self:
        for key, value in pairs:
            self.set(key, value)
        return self

    def setMaster(self, value: str) -> Self:
        return self.set("spark.master", value)

    def setAppName(self, value: str) -> Self:
        return self.set("spark.app.name", value)

    def setSparkHome(self, value: str) -> Self:
        return self.set("spark.home", value)

    def setExecutorEnv(
        self, key: str | None = None, value: str | None = None, pairs: ConfPairs | None = None
    ) -> Self:
        if (key is None) == (pairs is None):
            raise ValueError("setExecutorEnv takes either a key and a value, or pairs")
        variables = [(key, value)] if pairs is None else pairs
        return self.setAll((f"spark.executorEnv.{name}", text) for name, text in variables)

    def get(self, key: str, defaultValue: str | None = None) -> str | None:
        return self._settings.get(key, defaultValue)

    def getAll(self) -> list[tuple[str, str]]:
        return list(self._settings.items())

    def contains(self, key: str) -> bool:
        return key in self._settings

    def toDebugString(self) -> str:
        return "\n".join(f"{key}={value}" for key, value in self.getAll())
