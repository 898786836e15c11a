"""Runs Hive's scripts, by translating each statement into Frame operations."""

from mrfast.sql import check_installed

check_installed()

from mrfast.hive.session import Session  # noqa: E402

__all__ = ["Session"]
