"""PySpark's names that have no meaning here. Each says why, and what to use instead."""

JVM_FORMATS = "Hadoop's formats are JVM classes; use sequenceFile, text files, or mrfast's readers"
DATAFRAMES = "only RDDs are adapted; for tables, use mrfast.Frame"
BARRIERS = "tasks are never scheduled as a gang; use mapPartitions"
RESOURCES = "there are no resource profiles; size the engine with mrfast.configure"
MONITORING = "there is no Spark scheduler to ask; see mrfast.last_report()"
CANCELLING = "a job is cancelled by interrupting the thread that runs it"


class UnsupportedError(NotImplementedError, AttributeError):
    """A PySpark feature is missing. As an AttributeError, `hasattr` and `help` skip it."""


class Unsupported:
    """A member of a class that fails as soon as it is looked up on an instance."""

    def __init__(self, reason: str) -> None:
        self._reason = reason

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, instance: object, owner: type) -> "Unsupported":
        if instance is None:
            return self
        raise UnsupportedError(f"{owner.__name__}.{self._name} is not supported: {self._reason}")
