"""The errors for unknown methods. They name ours for what PySpark, pandas or Polars call it."""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches

_LEAST_LIKENESS = 0.75

FOR_EXPRESSIONS = {
    "alias name": "name it with a keyword, as in select(total=...)",
    "astype": "use cast",
    "isnotnull notnull notna": "use is_valid",
    "isna": "use is_null",
    "fillna nvl": "use fill_null",
    "asc desc": "use the Frame's sort(..., descending=)",
    "getitem getfield elementat": "use [...]",
    "contains": "use match_substring",
    "like": "use match_like",
    "rlike": "use match_substring_regex",
    "substr": "use substring",
    "lower upper length trim str": "use utf8_lower, utf8_upper, utf8_length, utf8_trim and so on",
    "split": "use split_pattern",
    "size": "use list_value_length",
    "regexpreplace": "use replace_substring_regex",
    "regexpextract": "use extract_regex",
}
FOR_FRAMES = {
    "withcolumn assign": "use with_columns(name=...)",
    "withcolumnrenamed withcolumnsrenamed": "use rename({old: new})",
    "where query": "use filter",
    "orderby sortvalues": "use sort",
    "dropduplicates unique": "use distinct",
    "unionall unionbyname concat": "use union",
    "merge": "use join",
    "crossjoin": "use join(other, how='cross')",
    "selectexpr": "use select(name=mrfast.expr(...))",
    "printschema dtypes": "use schema",
    "persist": "use cache",
    "write": "use write_parquet, write_orc, write_csv or write_json",
    "rdd": "use rows()",
    "fillna": "use with_columns(name=col(name).fill_null(...))",
    "dropna": "use filter(col(name).is_valid())",
    "createorreplacetempview": "pass it to mrfast.sql(query, name=frame)",
}


def unknown_method(
    owner: str, name: str, known: Iterable[str], advice: Mapping[str, str]
) -> AttributeError:
    """`advice` is one of the tables above. Names match whatever their case and underscores."""
    ours = {_bare(method): method for method in known if not method.startswith("_")}
    hints = [hint for names, hint in advice.items() if _bare(name) in names.split()]
    hints += (
        f"did you mean {ours[close]}?"
        for close in get_close_matches(_bare(name), ours, 1, _LEAST_LIKENESS)
    )
    return AttributeError("; ".join([f"{owner} has no method {name!r}", *hints[:1]]))


def _bare(name: str) -> str:
    return name.replace("_", "").lower()
