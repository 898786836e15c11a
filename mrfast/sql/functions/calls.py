"""Adjusts the function calls in a tree that sqlglot has just parsed."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise

from sqlglot import TokenType, exp
from sqlglot.tokenizer_core import Token

from mrfast.frames.expressions.tree import Expr, rand
from mrfast.sql.errors import unsupported
from mrfast.sql.functions.rules import HIVE_PREFIX, rule
from mrfast.sql.syntax import AS_WRITTEN, LONGEST_QUOTE, shown
from mrfast.sql.values import constant


def prepare_calls(tree: exp.Expr, tokens: Sequence[Token], text: str) -> None:
    """Records each call's own text for messages, and rewrites the calls that rules cannot take."""
    _refuse_frequencies(tokens)
    ends = _ends_of_calls(tokens)
    for place, call in enumerate(list(tree.find_all(exp.Func))):
        if (start := call.meta.get("start")) in ends:
            call.meta[AS_WRITTEN] = text[start : min(ends[start], start + 2 * LONGEST_QUOTE)]
        if isinstance(call, exp.Rand) and not (call.args.get("lower") or call.args.get("upper")):
            # Equal nodes are computed once. With a number of its own, a call equals no other.
            _rename(call, "rand", [exp.Literal.number(place), *filter(None, [call.this])])
        elif isinstance(call, exp.Struct):
            _rename(call, "named_struct", _names_and_values(call))
        elif isinstance(call, exp.Anonymous) and call.name == HIVE_PREFIX + "unix_timestamp":
            call.set("expressions", call.expressions or [exp.CurrentTimestamp()])
        elif isinstance(call, exp.Anonymous) and call.name == HIVE_PREFIX + "hash":
            # A hash depends on the type, and there a small literal is an INT.
            for number in [a for a in call.expressions if a.is_int and abs(a.to_py()) < 2**31]:
                number.replace(exp.cast(number, "int"))
    for item in list(tree.find_all(exp.Aliases)):
        if isinstance(item.parent, exp.Select):
            _move_to_lateral_view(item, item.parent)


def _move_to_lateral_view(item: exp.Aliases, select: exp.Select) -> None:
    """Rewrites a SELECT item such as `posexplode(tags) AS (place, tag)`."""
    is_plain = select.args.get("from_") and not (select.args.get("joins") or select.is_star)
    if not is_plain or select.args.get("group") or item.find(exp.AggFunc):
        raise unsupported(f"{shown(item)} in this SELECT list", "use LATERAL VIEW")
    view = f"_view_{len(select.args.get('laterals') or [])}"
    names = [f"{view}_{place}" for place in range(len(item.aliases))]
    alias = exp.TableAlias(this=exp.to_identifier(view), columns=[*map(exp.to_identifier, names)])
    select.append("laterals", exp.Lateral(this=item.this, view=True, alias=alias))
    pairs = zip(names, item.aliases, strict=True)
    item.replace([exp.Alias(this=exp.column(name, view), alias=given) for name, given in pairs])


def _refuse_frequencies(tokens: Sequence[Token]) -> None:
    """Spark's PERCENTILE takes each row's weight as a third argument, which sqlglot drops."""
    calls: list[list[str]] = []  # For each open bracket: the word before it, and its commas.
    for before, token in pairwise(tokens):
        if token.token_type in (TokenType.L_PAREN, TokenType.L_BRACKET):
            calls.append([before.text.lower()])
        elif token.token_type == TokenType.COMMA and calls:
            calls[-1].append(",")
        elif token.token_type in (TokenType.R_PAREN, TokenType.R_BRACKET) and calls:
            word, *commas = calls.pop()
            if word == "percentile" and len(commas) > 1:
                raise unsupported("PERCENTILE with a frequency")


def _ends_of_calls(tokens: Sequence[Token]) -> dict[int, int]:
    """Maps the start of each token that precedes a parenthesis to the end of that parenthesis."""
    ends, unclosed = {}, []
    for place, token in enumerate(tokens):
        if token.token_type == TokenType.L_PAREN:
            unclosed.append(tokens[max(place - 1, 0)].start)
        elif token.token_type == TokenType.R_PAREN and unclosed:
            ends[unclosed.pop()] = token.end + 1
    return ends


def _rename(call: exp.Expr, name: str, args: list[exp.Expr]) -> None:
    call.replace(exp.Anonymous(this=name, expressions=args)).meta.update(call.meta)


def _names_and_values(struct: exp.Struct) -> list[exp.Expr]:
    args: list[exp.Expr] = []
    for number, field in enumerate(struct.expressions, 1):
        if not isinstance(field, exp.PropertyEQ):
            name = field.name if isinstance(field, exp.Column) else f"col{number}"
            args += exp.Literal.string(name), field
        elif isinstance(key := field.this, exp.Identifier):
            args += exp.Literal.string(key.name), field.expression
        else:
            args += key, field.expression
    return args


@rule("rand")
def _rand(call_number: Expr, seed: Expr | None = None) -> Expr:
    return rand(None if seed is None else constant(seed, int, "a seed"))


def refuse_copies_of_rand(tree: exp.Expr) -> None:
    """sqlglot replaces an alias with a copy of its expression, which would draw other numbers.

    Copies of a GROUP BY key are safe, since they all read the key's column.
    """
    copies = defaultdict(list)
    for call in tree.find_all(exp.Anonymous):
        if call.name == "rand":
            _refuse_against_subquery(call)
            copies[call].append(call.find_ancestor(exp.Group, exp.Where, exp.AggFunc, exp.Select))
    for clauses in copies.values():
        kinds = set(map(type, clauses))
        if clauses[1:] and not (exp.Group in kinds and kinds <= {exp.Group, exp.Select}):
            raise unsupported("using an alias of RAND in its own SELECT", "use a subquery")


def _refuse_against_subquery(call: exp.Expr) -> None:
    """IN, ANY and ALL become joins, which would not draw one number for each of the outer rows."""
    node = call.parent
    while node is not None and not isinstance(node, exp.Select):
        if node.args.get("query") or isinstance(node.expression, exp.Any | exp.All):
            raise unsupported("comparing RAND with a subquery's rows", "give it a column first")
        node = node.parent
