"""The `mrfast` command."""

from mrfast.cli.main import main

__all__ = ["main"]
