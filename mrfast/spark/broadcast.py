"""Spark's broadcast variables."""

from functools import cached_property
from typing import Any, Generic, TypeVar

import mrfast

T = TypeVar("T")


class Broadcast(Generic[T]):
    """A read-only value that is sent once to each worker, with PySpark's interface."""

    def __init__(self, value: T) -> None:
        self._shared: mrfast.Broadcast[T] | None = mrfast.broadcast(value)

    @cached_property
    def value(self) -> T:
        if self._shared is None:
            raise mrfast.MrfastError("this broadcast variable was used after destroy()")
        return self._shared.value

    def unpersist(self, blocking: bool = False) -> None:
        """Does nothing: workers keep the value for as long as the driver does."""

    def destroy(self, blocking: bool = False) -> None:
        self._shared = None
        vars(self).pop("value", None)

    def __getstate__(self) -> dict[str, Any]:
        # Without the cached value, which would otherwise travel with every stage.
        return {"_shared": self._shared}
