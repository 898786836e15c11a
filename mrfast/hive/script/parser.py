"""Parses a whole script into statements, before any of it runs."""

import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from mrfast.errors import InputError, MrfastError
from mrfast.hive.script import clauses, definitions
from mrfast.hive.script import statements as s
from mrfast.hive.script.queries import QUERY_STARTS, parse_query, with_queries, without_subqueries
from mrfast.hive.script.splitting import Variables, pieces
from mrfast.hive.tokens import Token, TokenCursor, text_of, tokenized
from mrfast.hive.warehouse.definitions import Storage, checked_name
from mrfast.io.filesystems.locations import PathLike, locate
from mrfast.io.hadoop import from_hadoop
from mrfast.io.reading.listing import list_files
from mrfast.io.reading.opening import open_input
from mrfast.sql.errors import SqlError, unsupported
from mrfast.sql.syntax import room_to_recurse

_PLAIN = re.compile(r"(?is)(set|source|add\s+(?:file|archive|jar))s?(?:\s+|$)(.*)")
_DEEPEST_SOURCE = 20
_ADVICE = {
    **dict.fromkeys(["UPDATE", "DELETE", "MERGE"], "rewrite the table with INSERT OVERWRITE"),
    **dict.fromkeys(["!", "DFS"], "run the command in a shell, before or after the script"),
}


class Located(NamedTuple):
    """A statement, and where it stands."""

    statement: s.Statement
    place: str


@contextmanager
def at(place: str) -> Iterator[None]:
    """Starts the message of an error with the place of its statement."""
    try:
        yield
    except RecursionError:
        raise SqlError(f"{place}: the statement is nested too deeply") from None
    except (MrfastError, ValueError, TypeError) as error:
        error.args = (f"{place}: {error}", *error.args[1:])
        raise
    except BrokenPipeError:
        raise
    except OSError as error:
        raise MrfastError(f"{place}: {error}") from error


def read_script(path: PathLike) -> str:
    """Returns the text of a local or remote script."""
    if len(found := list_files([locate(path)])) != 1:
        raise InputError(f"{str(path)!r} is not one script")
    with open_input(found[0]) as file:
        content: bytes = file.read()
    try:
        return content.decode("utf-16" if content[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: it is not UTF-8; save the script as that") from None


class ScriptParser:
    """Parses scripts in turn. It follows their SETs, since later statements read the variables."""

    def __init__(self, variables: Variables, udfs: Collection[str]) -> None:
        self._variables, self._udfs = Variables(dict(variables.values)), udfs

    def parse(self, script: str, name: str = "", depth: int = 0) -> Iterator[Located]:
        """Yields the statements of a script, and of those that it names in SOURCE."""
        for text, line, _ in pieces(script):
            place = f"{name}, line {line}" if name else f"line {line}"
            with at(place), room_to_recurse():
                statement = self._statement(self._variables.substituted(text), line)
                if isinstance(statement, str) and depth == _DEEPEST_SOURCE:
                    raise SqlError("scripts SOURCE one another without end")
                sourced = read_script(from_hadoop(statement)) if isinstance(statement, str) else ""
            if isinstance(statement, str):
                yield from self.parse(sourced, statement, depth + 1)
            else:
                yield Located(statement, place)

    def _statement(self, text: str, line: int) -> s.Statement | str:
        """Returns a statement, or the path of a script to SOURCE."""
        if not (plain := _PLAIN.fullmatch(text)):
            return _StatementParser(tokenized(text), self._udfs, line).parse()
        verb, rest = plain[1].split()[-1].upper(), plain[2]
        if verb == "SET":
            return self._set(rest)
        if not (paths := [path.strip("'\"") for path in re.findall(r"""'.*?'|".*?"|\S+""", rest)]):
            raise SqlError(f"{plain[1].upper()} needs a path")
        if verb == "SOURCE":
            return rest.strip("'\"")
        if verb == "JAR":
            return s.Ignored("ADD JAR is not needed, since no Java runs")
        return s.AddFiles(paths, verb == "ARCHIVE")

    def _set(self, text: str) -> s.Set:
        name, equals, value = (part.strip() for part in text.partition("="))
        # Hive would take the next statement for a part of the value, and never run it.
        if re.search(r"(?i)\n\s*(set|use|create|drop|alter|load|insert|add)\s", text) or (
            re.search(r"(?i)\n\s*select\s", value) and not value.startswith("(")
        ):
            raise SqlError("this SET runs into the next statement; end it with a semicolon")
        if equals:
            self._variables.set(name, value)
        return s.Set("" if name == "-v" else name, value if equals else None)


class _StatementParser:
    """Parses one statement that is made of SQL's tokens."""

    def __init__(self, tokens: list[Token], udfs: Collection[str], line: int) -> None:
        self._cursor, self._tokens = TokenCursor(tokens), tokens
        self._udfs, self._line = udfs, line

    def parse(self) -> s.Statement:
        statement = self._statement()
        self._cursor.finish()
        return statement

    def _statement(self) -> s.Statement:
        cursor = self._cursor
        if cursor.sees("INSERT", "(", *QUERY_STARTS):
            return self._query_or_insert()
        if cursor.accept("ALTER TABLE", "ALTER VIEW"):
            return definitions.alter(cursor, self._query)
        if cursor.accept("USE"):
            return s.Use(checked_name(cursor.name()))
        if cursor.accept("TRUNCATE TABLE", "TRUNCATE"):
            return s.Truncate(clauses.table_name(cursor), clauses.partition_spec(cursor))
        if cursor.accept("MSCK REPAIR TABLE"):
            name = clauses.table_name(cursor)
            how = cursor.accept("ADD PARTITIONS", "DROP PARTITIONS", "SYNC PARTITIONS")[:1]
            return s.Repair(name, adds=how != "D", drops=how in ("D", "S"))
        if cursor.accept("ANALYZE TABLE"):
            cursor.until()
            return s.Ignored("ANALYZE TABLE is not needed, since plans are made from the files")
        if cursor.accept("QUIT", "EXIT"):
            return s.Quit()
        readers = {
            "CREATE": self._create,
            "DROP": self._drop,
            "LOAD DATA": self._load,
            "SHOW": self._show,
            "DESCRIBE": self._describe,
            "DESC": self._describe,
            "EXPLAIN": self._explain,
        }
        if not (verb := cursor.accept(*readers)):
            raise self._refusal()
        return readers[verb]()

    def _refusal(self) -> SqlError:
        words = " ".join(text_of(self._tokens[:3]).split())[:80]
        first = self._tokens[0].word if self._tokens else ""
        return unsupported(f"a statement that starts with {words!r}", _ADVICE.get(first, ""))

    def _query(self, tokens: list[Token] | None = None) -> s.Query:
        """Parses some tokens as a query, or else the rest of the statement."""
        tokens = self._cursor.until() if tokens is None else tokens
        if not tokens:
            raise self._cursor.error("a query")
        start = next((n for n, token in enumerate(self._tokens) if token is tokens[0]), 0)
        return parse_query(
            tokens, self._udfs, self._line + text_of(self._tokens[:start]).count("\n")
        )

    def _query_or_insert(self) -> s.Statement:
        cursor = self._cursor
        before = TokenCursor(head := cursor.until("INSERT OVERWRITE", "INSERT INTO"))
        if not cursor:
            return self._query(head)
        named, source = before.until("FROM"), before.until()
        bodies = []
        while cursor:
            bodies.append((self._target(), cursor.until("INSERT OVERWRITE", "INSERT INTO")))
        if len(bodies) == 1:
            ((target, body),) = bodies
            if TokenCursor(body).sees("VALUES"):
                body = [*tokenized("SELECT * FROM ("), *body, *tokenized(") AS given")]
            return s.Insert([(target, self._query([*named, *source, *body]))])
        if not source:
            raise SqlError(
                "several INSERTs in one statement need a FROM before them, or semicolons"
            )
        source, subqueries = without_subqueries(source)
        shared = [(name, self._query(query)) for name, query in (*with_queries(named), *subqueries)]
        return s.Insert([(to, self._query([*source, *body])) for to, body in bodies], shared)

    def _target(self) -> s.IntoTable | s.IntoDirectory:
        cursor = self._cursor
        overwrite = cursor.expect("INSERT OVERWRITE", "INSERT INTO") == "INSERT OVERWRITE"
        if overwrite and (words := cursor.accept("DIRECTORY", "LOCAL DIRECTORY")):
            path = cursor.string()
            storage = clauses.stored_as(cursor, clauses.row_format(cursor, Storage()))
            return s.IntoDirectory(path, words != "DIRECTORY", storage)
        cursor.accept("TABLE")
        name, partition = clauses.table_name(cursor), clauses.partition_spec(cursor)
        has_columns = cursor.sees("(") and cursor.peek(2).text in ",)"
        columns = cursor.several(cursor.name) if has_columns else []
        return s.IntoTable(
            name, overwrite, partition, columns, bool(cursor.accept("IF NOT EXISTS"))
        )

    def _load(self) -> s.LoadData:
        cursor = self._cursor
        is_local, path = cursor.expect("LOCAL INPATH", "INPATH") != "INPATH", cursor.string()
        overwrite = cursor.expect("OVERWRITE INTO TABLE", "INTO TABLE") != "INTO TABLE"
        name = clauses.table_name(cursor)
        return s.LoadData(
            path, is_local, s.IntoTable(name, overwrite, clauses.partition_spec(cursor))
        )

    def _create(self) -> s.Statement:
        cursor, modifiers = self._cursor, []
        while word := cursor.accept("TEMPORARY", "EXTERNAL", "MANAGED", "TRANSACTIONAL"):
            modifiers.append(word)
        if cursor.accept("TABLE"):
            return definitions.create_table(cursor, modifiers, self._query)
        if cursor.accept("FUNCTION"):
            if (name := cursor.name()) not in self._udfs:
                advice = "write it in Python, and use TRANSFORM or a Session's functions="
                raise unsupported(f"the Java function {name}", advice)
            cursor.until()
            return s.Ignored(f"the Python function {name} stands in for the Java class")
        if not modifiers and (words := cursor.accept("VIEW", "OR REPLACE VIEW")):
            return definitions.create_view(cursor, words != "VIEW", self._query)
        if modifiers or not cursor.accept("DATABASE", "SCHEMA"):
            raise self._refusal()
        if_not_exists, name = bool(cursor.accept("IF NOT EXISTS")), checked_name(cursor.name())
        comment = clauses.comment(cursor)
        location = cursor.string() if cursor.accept("LOCATION") else None
        if cursor.accept("WITH DBPROPERTIES"):
            clauses.properties(cursor)
        return s.CreateDatabase(name, if_not_exists, location, comment)

    def _drop(self) -> s.Statement:
        cursor = self._cursor
        what = cursor.accept("TABLE", "VIEW", "DATABASE", "SCHEMA", "TEMPORARY FUNCTION")
        if not what:
            raise self._refusal()
        if_exists = bool(cursor.accept("IF EXISTS"))
        if what == "TEMPORARY FUNCTION":
            return s.Ignored(f"there is no Java function {cursor.name()} to drop")
        if what in ("DATABASE", "SCHEMA"):
            name = checked_name(cursor.name())
            return s.DropDatabase(
                name, if_exists, cursor.accept("CASCADE", "RESTRICT") == "CASCADE"
            )
        statement = s.Drop(clauses.table_name(cursor), what == "VIEW")
        cursor.accept("PURGE")
        return statement

    def _show(self) -> s.Statement:
        cursor = self._cursor
        if what := cursor.accept("DATABASES", "SCHEMAS", "TABLES", "VIEWS"):
            database = cursor.name() if cursor.accept("IN", "FROM") else ""
            pattern = cursor.string() if cursor.accept("LIKE") or cursor else "*"
            return s.ShowNames(what.replace("SCHEMAS", "DATABASES"), database, pattern)
        what = cursor.accept(
            "PARTITIONS", "COLUMNS IN", "COLUMNS FROM", "TBLPROPERTIES", "CREATE TABLE"
        )
        if not what:
            raise self._refusal()
        name, partition = clauses.table_name(cursor), clauses.partition_spec(cursor)
        if what.startswith("COLUMNS") and cursor.accept("IN", "FROM"):
            name = name._replace(database=cursor.name())
        item = cursor.several(cursor.string)[0] if what == "TBLPROPERTIES" and cursor else ""
        return s.ShowTable(what.split()[0], name, partition, item)

    def _describe(self) -> s.Statement:
        cursor = self._cursor
        if cursor.accept("DATABASE", "SCHEMA"):
            cursor.accept("EXTENDED")
            return s.DescribeDatabase(cursor.name())
        if cursor.sees("FUNCTION"):
            raise self._refusal()
        what = "FORMATTED" if cursor.accept("FORMATTED", "EXTENDED") else "DESCRIBE"
        name, partition = clauses.table_name(cursor), clauses.partition_spec(cursor)
        return s.ShowTable(what, name, partition, cursor.name() if cursor else "")

    def _explain(self) -> s.Explain:
        self._cursor.accept("EXTENDED", "FORMATTED")
        inner = self._statement()
        if isinstance(inner, s.CreateTable) and inner.query:
            return s.Explain(inner.query)
        if isinstance(inner, s.Query | s.Insert):
            return s.Explain(inner)
        raise unsupported("EXPLAIN of a statement that has no query")
