"""Session: runs scripts on a warehouse."""

import logging
import os
import time
import weakref
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from itertools import takewhile
from typing import Any, Self

import pyarrow as pa

from mrfast.frames.api.frame import Frame
from mrfast.frames.formats.hive.output import print_encoded
from mrfast.frames.formats.hive.printing import as_printed
from mrfast.frames.formats.hive.values import COUNTERS, losses
from mrfast.hive.commands import descriptions, inserts, loads, partitions, tables
from mrfast.hive.commands.context import Context
from mrfast.hive.commands.queries import Snapshot, planned, with_retries
from mrfast.hive.commands.rehearsal import rehearse
from mrfast.hive.script import statements as s
from mrfast.hive.script.parser import Located, ScriptParser, at, read_script
from mrfast.hive.script.splitting import Variables
from mrfast.hive.warehouse.catalog import Catalog
from mrfast.io.filesystems.locations import PathLike
from mrfast.runtime.reporting.latest import collecting_reports
from mrfast.sql.errors import SqlError
from mrfast.sql.statement import row_functions
from mrfast.sql.udfs import Udf
from mrfast.streaming.side_files import side_files

log = logging.getLogger("mrfast.hive")

_COMMANDS: dict[type[s.Statement], Callable[[Context, Any], pa.Table | None]] = {
    s.Insert: inserts.insert,
    s.LoadData: loads.load,
    s.CreateTable: tables.create_table,
    s.CreateView: tables.create_view,
    s.Drop: tables.drop,
    s.Rename: tables.rename,
    s.Redefine: tables.redefine,
    s.CreateDatabase: tables.create_database,
    s.DropDatabase: tables.drop_database,
    s.AddPartitions: partitions.add_partitions,
    s.DropPartitions: partitions.drop_partitions,
    s.RenamePartition: partitions.rename_partition,
    s.SetLocation: partitions.set_location,
    s.Repair: partitions.repair,
    s.Truncate: partitions.truncate,
    s.Explain: descriptions.explain,
}
_LOOKUPS: dict[type[s.Statement], Callable[[Context, Any], pa.Table]] = {
    s.ShowNames: descriptions.show_names,
    s.ShowTable: descriptions.show_table,
    s.DescribeDatabase: descriptions.describe_database,
}


class Session:
    """Runs Hive statements on a warehouse, which is a folder or a URI.

    `variables` are those of --hivevar, and `settings` those of --hiveconf. `functions` are Python
    functions, as for `mrfast.sql`. Closing the session removes its temporary tables.
    """

    def __init__(
        self,
        warehouse: PathLike = "warehouse",
        *,
        database: str = "default",
        variables: Mapping[str, object] | None = None,
        settings: Mapping[str, object] | None = None,
        functions: Mapping[str, Udf] | None = None,
    ) -> None:
        values = Variables()
        for namespace, given in (("hivevar", variables), ("hiveconf", settings)):
            for name, value in (given or {}).items():
                values.set(f"{namespace}:{name}", str(value))
        catalog = Catalog(os.fspath(warehouse))
        self._context = Context(catalog, values, row_functions(functions))
        weakref.finalize(self, catalog.journal.close)
        self._use(database.lower())
        self.has_quit = False
        """Whether the last script ended with QUIT or EXIT."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Removes the temporary tables."""
        self._context.catalog.journal.close()

    @property
    def database(self) -> str:
        """The current database."""
        return self._context.database

    def run(self, script: str, *, print_rows: bool = False) -> list[pa.Table]:
        """Runs a script, and returns the rows of each statement that gives any.

        With `print_rows` they go to standard output instead, and need not fit in memory. Nothing
        runs unless the whole script parses. It stops at the first statement that fails.
        """
        return self.run_all([("", script)], print_rows=print_rows)

    def run_file(self, path: PathLike, *, print_rows: bool = False) -> list[pa.Table]:
        """As `run`, for a script in a file."""
        return self.run_all([(os.fspath(path), read_script(path))], print_rows=print_rows)

    def run_all(
        self, scripts: Iterable[tuple[str, str]], *, print_rows: bool = False
    ) -> list[pa.Table]:
        """As `run`, for several scripts that are taken as one. Each is a name and a text."""
        parsed = self._parsed(scripts)
        script = list(takewhile(lambda found: not isinstance(found.statement, s.Quit), parsed))
        if len(script) > 1:
            rehearse(self._context, script)
        results = [self._run(located, print_rows) for located in script]
        self.has_quit = len(script) < len(parsed)
        return [rows for rows in results if rows is not None]

    def sql(self, query: str) -> Frame:
        """The Frame of one SELECT, over the files that its tables have now."""
        match self._parsed([("", query)]):
            case [Located(s.Query() as statement, _)]:
                return planned(self._context, partial(Snapshot.frame, query=statement))[1]
        raise SqlError("sql takes one SELECT; use run for other statements")

    def _parsed(self, scripts: Iterable[tuple[str, str]]) -> list[Located]:
        parser = ScriptParser(self._context.variables, self._context.functions)
        return [found for name, text in scripts for found in parser.parse(text, name)]

    def _run(self, located: Located, print_rows: bool) -> pa.Table | None:
        started = time.perf_counter()
        with at(located.place), collecting_reports() as reports:
            if isinstance(statement := located.statement, s.Query):
                action = self._print if print_rows else Frame.to_arrow
                plan = partial(Snapshot.frame, query=statement)
                rows = with_retries(self._context, plan, lambda _, frame: action(frame))
            elif (rows := self._carry_out(statement)) is not None and print_rows:
                lines = as_printed(rows.schema, descriptions.padded(rows).to_batches())
                print(b"".join([self._header(rows.schema), *lines]).decode(), end="", flush=True)
                rows = None
        for report in reports:
            for sentence in losses(report.counters.get(COUNTERS, {})):
                log.warning(f"{located.place}: {sentence}")
        if not isinstance(statement, s.Set):
            log.info(f"OK ({located.place}, {time.perf_counter() - started:.2f} s)")
        return rows

    def _print(self, rows: Frame) -> None:
        print_encoded(rows, as_printed, self._header(rows.schema))

    def _header(self, schema: pa.Schema) -> bytes:
        is_wanted = self._context.is_on("hive.cli.print.header")
        return ("\t".join(schema.names).lower() + "\n").encode() if is_wanted else b""

    def _carry_out(self, statement: s.Statement) -> pa.Table | None:
        context = self._context
        match statement:
            case s.Use(database):
                self._use(database)
            case s.Set(name, None):
                return self._shown(name)
            case s.Set(name, str(value)):
                context.variables.set(name, value)
            case s.AddFiles(paths, are_archives):
                addresses = [context.catalog.address(path, local=True) for path in paths]
                added = side_files(addresses, archives=are_archives)
                context.side_files.update((file.name, file) for file in added)
            case s.Ignored(reason):
                log.info(reason)
            case _ if look_up := _LOOKUPS.get(type(statement)):
                return context.catalog.journal.consistently(partial(look_up, context, statement))
            case _:
                return _COMMANDS[type(statement)](context, statement)
        return None

    def _use(self, database: str) -> None:
        catalog = self._context.catalog
        catalog.journal.consistently(partial(catalog.database, database))
        self._context.database = database

    def _shown(self, name: str) -> pa.Table:
        """What SET prints for one variable, or for all."""
        variables = self._context.variables
        names = (
            [name] if name else sorted(key.removeprefix("hiveconf:") for key in variables.values)
        )
        found = ((name, variables.get(name)) for name in names)
        lines = [[f"{name} is undefined" if v is None else f"{name}={v}"] for name, v in found]
        return descriptions.as_table(["set"], lines)
