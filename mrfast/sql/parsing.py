"""Parses a query with sqlglot, into a tree in which every column names its table."""

from collections.abc import Collection, Mapping, Sequence
from itertools import accumulate, pairwise, starmap

from sqlglot import Dialect, TokenType, exp
from sqlglot.dialects.dialect import AliasPrecedence, NormalizationStrategy
from sqlglot.errors import ParseError, SqlglotError
from sqlglot.optimizer.merge_subqueries import merge_subqueries
from sqlglot.optimizer.normalize_identifiers import normalize_identifiers
from sqlglot.optimizer.qualify import qualify
from sqlglot.schema import MappingSchema

from mrfast.sql.clauses.distribution import as_order_by
from mrfast.sql.dialects import DialectRules
from mrfast.sql.errors import SqlError, unsupported
from mrfast.sql.functions import RULES
from mrfast.sql.functions.calls import prepare_calls, refuse_copies_of_rand
from mrfast.sql.functions.rules import HIVE_PREFIX
from mrfast.sql.syntax import MOST_NESTING, refusal, room_to_recurse, unwrapped

UDF_PREFIX = "udf_"

# sqlglot's work on names grows with the square of a chain's length. It also replaces each use of a
# SELECT alias with a copy of its expression, so aliases that build on one another can explode.
_LONGEST_CHAIN = 10_000
_MOST_COPIED_NODES = 100_000

_OPENING = (TokenType.L_PAREN, TokenType.L_BRACKET, TokenType.CASE)
_CLOSING = (TokenType.R_PAREN, TokenType.R_BRACKET, TokenType.END)

_STARTS_OF_A_QUERY = (TokenType.SELECT, TokenType.WITH, TokenType.FROM, TokenType.L_PAREN)

# Hive cuts text to the length of these types, which sqlglot would drop.
_KEEPING_LENGTHS = {TokenType.CHAR: TokenType.NCHAR, TokenType.VARCHAR: TokenType.NVARCHAR}

# sqlglot reads these as the functions of a sample, but in Hive they are of the population.
_HIVE_NAMES = {"std": "stddev_pop", "stddev": "stddev_pop", "variance": "var_pop"}


def find_dialect(name: str) -> Dialect:
    """Finds a dialect by name, and sets it to match identifiers without regard to case."""
    try:
        kind = type(Dialect.get_or_raise(name))
    except ValueError as error:
        raise SqlError(str(error)) from None
    dialect = kind(normalization_strategy=NormalizationStrategy.CASE_INSENSITIVE.value)
    if DialectRules.of(dialect).is_hive:
        # In `SELECT sum(n) AS n ... HAVING n > 0`, sqlglot would take n for the ungrouped column.
        dialect.COLUMN_ALIAS_PRECEDENCE = dict(kind.COLUMN_ALIAS_PRECEDENCE)
        dialect.COLUMN_ALIAS_PRECEDENCE[exp.Having] = AliasPrecedence.GROUPED_SOURCE
    return dialect


def parse(text: str, dialect: Dialect, udfs: Collection[str]) -> exp.Query:
    """Parses one query. `udfs` are the names of the user's functions."""
    # Under another name, a user's function is not taken for a built-in one.
    is_hive = DialectRules.of(dialect).is_hive
    renamed = dict(_HIVE_NAMES if is_hive else {})
    if DialectRules.of(dialect).like_hive:
        own = (name for name in RULES if isinstance(name, str) and name.startswith(HIVE_PREFIX))
        renamed |= {name.removeprefix(HIVE_PREFIX): name for name in own}
    renamed |= {name: UDF_PREFIX + name for name in udfs}
    try:
        tokens = dialect.tokenize(text)
        if tokens and tokens[0].token_type not in _STARTS_OF_A_QUERY:
            raise unsupported(f"a statement that starts with {tokens[0].text}", "use SELECT")
        for token, following in pairwise(tokens):
            is_call = following.token_type == TokenType.L_PAREN
            if is_call and is_hive:
                token.token_type = _KEEPING_LENGTHS.get(token.token_type, token.token_type)
            if is_call and token.token_type != TokenType.STRING and token.text.lower() in renamed:
                token.text, token.token_type = renamed[token.text.lower()], TokenType.VAR
        steps = ((t.token_type in _OPENING) - (t.token_type in _CLOSING) for t in tokens)
        if max(accumulate(steps), default=0) > MOST_NESTING:
            raise SqlError(
                f"the query is nested too deeply, past {MOST_NESTING} levels; "
                "compute the inner parts in WITH queries"
            )
        with room_to_recurse():
            parsed = dialect.parser().parse(tokens, text)
    except SqlglotError as error:
        raise SqlError(f"cannot read the query: {_reason(error)}") from None
    trees = [tree for tree in parsed if tree and not isinstance(tree, exp.Semicolon)]
    if len(trees) != 1:
        raise SqlError(f"there must be one statement, not {len(trees)}")
    if not isinstance(trees[0], exp.Query):
        raise refusal(trees[0])
    level = trees
    for _ in range(_LONGEST_CHAIN):
        if not (level := [child for node in level for child in node.iter_expressions()]):
            break
    if level:
        raise SqlError(f"the query chains about {_LONGEST_CHAIN:,} operators or more; split it up")
    if DialectRules.of(dialect).like_hive and "grouping__id" in text.lower():
        for column in list(trees[0].find_all(exp.Column)):
            if column.sql().lower() == "grouping__id":
                column.replace(exp.GroupingId())
    prepare_calls(trees[0], tokens, text)
    as_order_by(trees[0])
    return trees[0]


def lowercased(tree: exp.Query, dialect: Dialect) -> exp.Query:
    """Puts all identifiers in lower case."""
    return normalize_identifiers(tree, dialect=dialect)


def qualified(tree: exp.Query, dialect: Dialect, tables: Mapping[str, Sequence[str]]) -> exp.Query:
    """Expands `*` and gives each column its table. Scope reports any column that is not found."""
    columns = {table: dict.fromkeys(names, "unknown") for table, names in tables.items()}
    name_items(tree, "_col_")
    try:
        tree = qualify(
            tree,
            dialect=dialect,
            schema=MappingSchema(columns, dialect=dialect, normalize=False),  # type: ignore[arg-type]
            allow_partial_qualification=True,
            validate_qualify_columns=False,
            quote_identifiers=False,
            max_nodes=len(list(tree.walk())) + _MOST_COPIED_NODES,
        )
    except SqlglotError as error:
        raise SqlError(_reason(error)) from None
    refuse_copies_of_rand(tree)
    return tree


def name_items(tree: exp.Expr, prefix: str) -> None:
    """Gives each computed SELECT item that has no name one, such as `_col_0`.

    sqlglot would call both 'k' and CAST(k AS STRING) k, and ORDER BY k would then mean them.
    """

    def named(place: int, item: exp.Expr) -> exp.Expr:
        if isinstance(unwrapped(item), exp.Alias | exp.Aliases | exp.Column | exp.Dot | exp.Star):
            return item
        return exp.Alias(this=item, alias=exp.to_identifier(f"{prefix}{place}"))

    for select in list(tree.find_all(exp.Select)):
        select.set("expressions", list(starmap(named, enumerate(select.selects))))


def flattened(tree: exp.Query) -> exp.Query:
    """Merges plain subqueries of FROM and WITH in, so that all joins are ordered together.

    It does not if the query calls a user's function, since merging copies expressions. Nor does it
    if there is an outer join, which fixes the order in any case. Nor with grouping sets, where a
    merged key could not be told from an equal expression that must not become null. Nor with
    window functions, which must see just the rows of their own query.
    """
    joins = list(tree.find_all(exp.Join))
    obstacles = (exp.Anonymous, exp.Lateral, exp.Rollup, exp.Cube, exp.GroupingSets, exp.Window)
    if not joins or any(join.side for join in joins) or tree.find(*obstacles):
        return tree
    return merge_subqueries(tree.copy())


def _reason(error: SqlglotError) -> str:
    """Words one of sqlglot's errors for a user."""
    if not isinstance(error, ParseError) or not error.errors:
        return " ".join(str(error).split())
    first = error.errors[0]
    what = first["description"].partition(" but got <Token")[0].partition(" for <class")[0]
    if "alias expansion" in what:
        return "SELECT aliases build on one another too much; compute some in WITH queries"
    return f"{what}, near {first['highlight']!r} at line {first['line']}, column {first['col']}"
