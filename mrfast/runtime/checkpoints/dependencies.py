"""All that a checkpoint's rows depend on: what is recorded, and how a later run compares it."""

from __future__ import annotations

import decimal
import os
import sys
import time
from collections.abc import Iterator, Mapping
from itertools import chain, islice
from typing import Any

import mrfast
from mrfast.kernels.objects.values import decode_values
from mrfast.plan.nodes import Node, upstream_first
from mrfast.plan.saved import Load
from mrfast.runtime.checkpoints import commands, versions, watching
from mrfast.runtime.checkpoints.hashing import PLAN, PlanHashes
from mrfast.runtime.checkpoints.watching import Reads

_ENVIRONMENT_READERS = frozenset(["environ", "environb", "getenv", "getenvb", "expandvars"])
_SHORTEST_NAME_PART = 3
_MOST_RECORDS_SEARCHED = 100_000
_MOST_CHANGES_NAMED = 3


class Dependencies:
    """What a plan depends on at this moment, as far as that can be seen without running it."""

    def __init__(self, root: Node) -> None:
        self.plan = PlanHashes.of(root)
        nodes = upstream_first(root)
        readers = (node for node in nodes if not isinstance(node, Load))
        names = (name for node in readers for name in node.input_names())
        distinct = {(name, getattr(name, "connection", None)): name for name in names}
        self._names = list(distinct.values())
        self._inputs = versions.of_inputs(self._names)
        self.hashes: dict[str, str | None] = {
            "the version of Python": sys.version,
            "the version of mrfast": mrfast.__version__,
            "the time zone": versions.of_value((time.tzname, time.timezone, os.environ.get("TZ"))),
            "the decimal context": versions.of_value(_decimal_settings()),
            **{f"the input {name}": version for name, version in self._inputs.items()},
            **{
                f"the input {node.path}": node.folder.manifest.content_hash
                for node in nodes
                if isinstance(node, Load)
            },
            **self._variables(),
            **self.plan.hashes,
        }
        if "argv" in self.plan.names:
            self.hashes["the command line"] = versions.of_value(sys.argv)

    def doubt(self) -> str | None:
        """Returns why a result of this plan could never be known to be current, if it could not."""
        for name, version in self._inputs.items():
            if version is None:
                return f"the input {name} is a stream, which cannot be compared"
        if self.plan.opaque:
            return f"{self.plan.opaque[0]} holds an object that cannot be pickled or compared"
        return None

    def named_files(self) -> Reads:
        """Returns the files whose paths the plan holds. Native code opens them unobserved."""
        columns = (column for source in self.plan.collections for column in source.columns())
        records = islice(chain.from_iterable(map(decode_values, columns)), _MOST_RECORDS_SEARCHED)
        paths = self.plan.strings.union(*map(_paths_in, records)).difference(self._inputs)
        files = filter(watching.is_users_file, filter(os.path.isfile, paths))
        return {("file", path): versions.of_file(path) for path in files}

    def to_json(self, reads: Reads, doubt: str | None) -> dict[str, Any]:
        """Returns the record for a manifest, once the job has run and has made these reads."""
        for name, version in versions.of_inputs(self._names).items():
            if version != self._inputs[name]:
                doubt = doubt or f"the input {name} changed while it was being read"
        kept = [
            [kind, name, version]
            for (kind, name), version in sorted(reads.items())
            if kind == "module" or (watching.WRITTEN, os.path.abspath(name)) not in reads
        ]
        return {
            "doubt": doubt,
            "hashes": self.hashes,
            "reads": kept,
            "packages": sorted(versions.installed_packages()),
        }

    def change_since(self, record: Mapping[str, Any]) -> str | None:
        """Returns what differs from a manifest's record, or None if nothing does."""
        if doubt := self.doubt() or record["doubt"]:
            return str(doubt)
        old, new = record["hashes"], self.hashes
        if old != new:
            changed = [title for title in new if title in old and old[title] != new[title]]
            added_or_gone = [title for title in {**new, **old} if (title in old) != (title in new)]
            causes = [title for title in changed if title != PLAN] or changed or added_or_gone
            return _have_changed(causes)
        if gone := sorted(set(record["packages"]) - versions.installed_packages()):
            return f"the package {gone[0]} is no longer installed"
        for kind, name, version in record["reads"]:
            if watching.VERSION_OF[kind](name) != version:
                return _have_changed([f"the {kind} {name}"])
        return None

    def _variables(self) -> dict[str, str]:
        """Returns the environment variables that the code names, in whole or in part."""
        expanded = commands.expanded_variables(self.plan.strings)
        strings = set() if self.plan.names.isdisjoint(_ENVIRONMENT_READERS) else self.plan.strings
        parts = tuple(text for text in strings if len(text) >= _SHORTEST_NAME_PART)
        return {
            f"the environment variable {name}": versions.of_value(value)
            for name, value in sorted(os.environ.items())
            if name in expanded or name in strings or name.startswith(parts) or name.endswith(parts)
        }


def _decimal_settings() -> str:
    context = decimal.getcontext().copy()
    context.clear_flags()
    return repr(context)


def _paths_in(record: Any) -> Iterator[str]:
    fields = record.values() if isinstance(record, dict) else record
    for field in fields if isinstance(record, dict | tuple | list) else [record]:
        if isinstance(field, str | os.PathLike):
            yield os.fsdecode(field)


def _have_changed(titles: list[str]) -> str:
    named, more = titles[:_MOST_CHANGES_NAMED], len(titles) - _MOST_CHANGES_NAMED
    *others, last = [*named, f"{more} more"] if more > 0 else named
    return f"{', '.join(others)} and {last} have changed" if others else f"{last} has changed"
