"""Seeded random queries that are well typed, and have one right answer."""

import random

COLUMNS = {"int": "kn", "decimal": "m", "float": "f", "text": "s", "date": "d", "bool": "b"}
LITERALS = {
    "int": ["0", "1", "2", "3", "(-2)"],
    "decimal": ["0.5", "1.50", "(-2.25)"],
    "float": ["CAST(0.5 AS DOUBLE)", "2e0"],
    "text": ["'a'", "''", "'ab'"],
    "date": ["DATE '2020-01-31'", "DATE '2019-12-04'"],
    "bool": ["TRUE", "FALSE"],
}
# A word in braces is a value of that type. "same" is the form's own, and "any" is one drawn once.
ANY_TYPE = [
    "CASE WHEN {bool} THEN {same} ELSE {same} END",
    "CASE WHEN {bool} THEN {same} WHEN {bool} THEN {same} END",
    "CASE {any} WHEN {any} THEN {same} END",
    "coalesce({same}, {same})",
    "nullif({same}, {same})",
    "greatest({same}, {same})",
]
FORMS = {
    "int": [
        *("({int} + {int})", "({int} - {int})", "({int} * {int})", "(- {int})", "abs({int})"),
        *("({int} % nullif({int}, 0))", "({int} // nullif({int}, 0))", "length({text})"),
        *("month({date})", "extract(YEAR FROM {date})", "CAST({decimal} AS BIGINT)"),
        *("CAST({bool} AS INT)", "TRY_CAST({text} AS INT)", "strpos({text}, {text})"),
    ],
    "decimal": [
        *("({decimal} + {int})", "({decimal} - {decimal})", "({decimal} * {int})"),
        *("round({decimal}, 1)", "floor({decimal})", "CAST({decimal} AS DECIMAL(14, 1))"),
    ],
    "float": ["({float} + {int})", "({float} * {float})", "({int} / 4)", "ceil({float})"],
    "text": [
        *("upper({text})", "trim({text})", "({text} || {text})", "concat({text}, {int})"),
        *("substring({text}, 2, 2)", "substring({text}, 1, abs({int}))", "right({text}, 2)"),
        *("replace({text}, 'a', 'xy')", "CAST({int} AS TEXT)", "concat_ws('-', {text}, {text})"),
    ],
    "date": [
        *("CAST({date} + INTERVAL 1 MONTH AS DATE)", "({date} - CAST({int} AS INT))"),
        *("CAST(date_trunc('month', {date}) AS DATE)", "last_day({date})"),
    ],
    "bool": [
        *("({any} {op} {any})", "({any} {op} {any})", "({int} {op} {decimal})"),
        *("({float} {op} {int})", "({bool} AND {bool})", "({bool} OR {bool})", "(NOT {bool})"),
        *("({any} IS {not} NULL)", "({any} IS {not} DISTINCT FROM {any})"),
        *(
            "({int} {not} IN (1, 2))",
            "({int} {not} IN (0, NULL))",
            "({any} {not} IN ({any}, {any}))",
        ),
        *("({any} {not} BETWEEN {any} AND {any})", "({text} {not} LIKE '%a_')"),
        "({bool} IS {not} TRUE)",
    ],
}
JOINS = ["JOIN", "JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN"]
OPERATORS = ["=", "=", "<>", "<", "<=", ">", ">="]


class Generator:
    def __init__(self, seed):
        self._rng = random.Random(seed)
        self._pick, self._aliases = self._rng.choice, 0

    def query(self):
        """Its rows are sorted by all their columns."""
        kinds = self._rng.choices(list(COLUMNS), k=self._rng.randint(1, 3))
        text = self._select(kinds)
        if self._chance(0.2):
            combine = self._pick(["UNION", "UNION ALL", "INTERSECT", "EXCEPT"])
            text = f"{text} {combine} {self._select(kinds)}"
        ways = ["", "DESC", "NULLS FIRST", "DESC NULLS FIRST"]
        order = ", ".join(f"{place + 1} {self._pick(ways)}" for place in range(len(kinds)))
        return f"{text} ORDER BY {order} {self._pick(['', '', '', 'LIMIT 7', 'LIMIT 9 OFFSET 2'])}"

    def _chance(self, probability):
        return self._rng.random() < probability

    def _select(self, kinds):
        source, tables = self._from()
        conditions = [self._condition(tables) for _ in range(self._rng.randrange(3))]
        where = f"WHERE {' AND '.join(conditions)}" if conditions else ""
        if self._chance(0.6):
            draw = (self._subquery if self._chance(0.2) else self._value for _ in kinds)
            items = ", ".join(make(kind, tables) for make, kind in zip(draw, kinds, strict=True))
            return f"SELECT {self._pick(['', '', 'DISTINCT'])} {items} FROM {source} {where}"
        keys = {kind: self._column(kind, tables) for kind in kinds if self._chance(0.5)}
        items = ", ".join(keys.get(kind) or self._aggregate(kind, tables) for kind in kinds)
        group = f"GROUP BY {', '.join(keys.values())}" if keys else ""
        having = f"HAVING {self._aggregate('int', tables)} > 1" if self._chance(0.3) else ""
        return f"SELECT {items} FROM {source} {where} {group} {having}"

    def _table(self):
        self._aliases += 1
        name, alias = self._pick("ttuuuvvve"), f"x{self._aliases}"
        if self._chance(0.2):
            values = (
                f"{self._value(k, [name], 1)} AS {c}" for k, cs in COLUMNS.items() for c in cs
            )
            name = f"(SELECT {', '.join(values)} FROM {name} WHERE {self._value('bool', [name])})"
        return f"{name} {alias}", alias

    def _from(self):
        source, first = self._table()
        tables = [first]
        for _ in range(self._pick([0, 0, 1, 1, 2])):
            table, alias = self._table()
            on = self._link(tables, alias, ["="])
            tables.append(alias)
            if self._chance(0.4):
                on += f" AND {self._value('bool', tables, 1)}"
            source += f" {self._pick(JOINS)} {table} ON {on}"
        return source, tables

    def _link(self, tables, alias, operators):
        kind = self._pick(["int", "int", "int", "text", "bool"])
        return f"{self._column(kind, tables)} {self._pick(operators)} {self._column(kind, [alias])}"

    def _condition(self, tables):
        if self._chance(0.6):
            return self._value("bool", tables)
        return self._subquery("bool", tables)

    def _subquery(self, kind, tables):
        table, alias = self._table()
        operators = ["=", "=", "=", "<", "<>", "IS NOT DISTINCT FROM"]
        conditions = [
            f"({self._link(tables, alias, operators)})" for _ in range(self._pick([0, 1, 1, 2]))
        ]
        conditions += [self._value("bool", [alias], 1)] * self._chance(0.4)
        body = f"FROM {table} WHERE {' AND '.join(conditions) or 'TRUE'}"
        if kind != "bool":
            return f"(SELECT {self._aggregate(kind, [alias])} {body})"
        kind = self._pick(["int", "int", "text", "decimal"])
        value, inner = self._value(kind, tables, 1), self._column(kind, [alias])
        negation, operator = self._pick(["", "NOT"]), self._pick(OPERATORS)
        return self._pick(
            [
                f"{negation} EXISTS (SELECT 1 {body})",
                f"{value} {negation} IN (SELECT {inner} {body})",
                f"{value} {operator} {self._pick(['ANY', 'ALL'])} (SELECT {inner} {body})",
                f"{value} {operator} (SELECT {self._aggregate(kind, [alias])} {body})",
            ]
        )

    def _aggregate(self, kind, tables):
        column, other = self._column(kind, tables), self._column(self._pick(list(COLUMNS)), tables)
        value = f"coalesce({column}, {self._value(kind, tables, 1)})"
        forms = [f"min({value})", f"max({column})"]
        if kind in ("int", "decimal", "float"):
            forms += [f"sum({value})", f"sum({column}) FILTER (WHERE {tables[0]}.b)"]
        if kind == "int":
            forms += ["count(*)", f"count({other})", f"count(DISTINCT {other})"]
        return self._pick(forms)

    def _column(self, kind, tables):
        return f"{self._pick(tables)}.{self._pick(COLUMNS[kind])}"

    def _value(self, kind, tables, depth=2):
        if not depth or self._chance(0.2):
            return self._pick(LITERALS[kind]) if self._chance(0.2) else self._column(kind, tables)
        form = self._pick(ANY_TYPE if self._chance(0.2) else FORMS[kind])
        kinds = {"same": kind, "any": self._pick(list(COLUMNS))}
        words = {"op": OPERATORS, "not": ["", "NOT"]}
        generator = self

        class Blanks(dict):
            def __missing__(self, name):
                if name in words:
                    return generator._pick(words[name])
                return generator._value(kinds.get(name, name), tables, depth - 1)

        return form.format_map(Blanks())
