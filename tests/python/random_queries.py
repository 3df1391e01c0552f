"""Random queries of joins, subqueries and grouping, with SQLite's answers.

Usage: random_queries.py SEED COUNT
Prints JSON: the tables' rows as VALUES, and each query with its rows as CSV.
The queries use only small integers and NULL, on which SQLite and Spark agree.
"""

import itertools
import json
import random
import sqlite3
import sys

TABLES = "tuv"
COMPARISONS = ["=", "=", "=", "<", "<>", ">=", "IS NOT DISTINCT FROM"]


class Writer:
    """`own` are the aliases of a query itself, and `outer` those of the queries around it."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.aliases = (f"x{number}" for number in itertools.count())

    def pick(self, *choices):
        return self.random.choice(choices)

    def chance(self, share):
        return self.random.random() < share

    def rows(self):
        values = [None, 0, 1, 1, 2, 3]
        return [(1, 2)] + [
            (self.pick(*values), self.pick(*values)) for _ in range(self.pick(3, 4, 5))
        ]

    def column(self, own, outer=()):
        tables = outer if outer and self.chance(0.35) else own
        return f"{self.pick(*tables)}.{self.pick('a', 'b')}"

    def value(self, own, outer, depth):
        if depth > 0 and self.chance(0.12):
            source, inner = self.source(own + outer, depth - 1)
            total = self.pick("count(*)", f"max({inner[0]}.a)", f"sum({inner[-1]}.b)")
            condition = self.condition(inner, own + outer, depth - 1)
            return f"(SELECT {total} FROM {source} WHERE {condition})"
        column = self.column(own, outer)
        return self.pick(
            column,
            column,
            column,
            f"({column} + 1)",
            f"coalesce({column}, 1)",
            self.pick("0", "1", "2"),
        )

    def condition(self, own, outer, depth, levels=2):
        negation = self.pick("", "NOT ")
        if levels > 0 and self.chance(0.35):
            left, right = (self.condition(own, outer, depth, levels - 1) for _ in range(2))
            return f"({negation}{left} {self.pick('AND', 'AND', 'OR')} {right})"
        if depth > 0 and self.chance(0.3):
            query = self.query(own + outer, depth - 1)
            exists = f"({negation}EXISTS ({query}))"
            return self.pick(
                exists, f"({self.column(own, outer)} {negation}IN (SELECT a FROM ({query})))"
            )
        if self.chance(0.2):
            return f"({self.value(own, outer, depth)} IS {negation}NULL)"
        return f"({self.column(own)} {self.pick(*COMPARISONS)} {self.value(own, outer, depth)})"

    def table(self, outer, depth):
        alias = next(self.aliases)
        is_query = depth > 0 and self.chance(0.3)
        return (
            f"({self.query(outer, depth - 1)})" if is_query else self.pick(*TABLES)
        ) + f" {alias}", alias

    def source(self, outer, depth):
        text, alias = self.table(outer, depth)
        own = [alias]
        while len(own) < 3 and self.chance(0.4):
            table, alias = self.table(outer, depth)
            own.append(alias)
            # writ refuses a FULL JOIN that reads outer columns.
            kind = self.pick("INNER", "INNER", "LEFT", "RIGHT", "LEFT" if outer else "FULL")
            text += f" {kind} JOIN {table} ON {self.condition(own, outer, 0)}"
        return text, own

    def query(self, outer, depth):
        source, own = self.source(outer, depth)
        condition = self.condition(own, outer, depth) if self.chance(0.8) else "true"
        rows = f"FROM {source} WHERE {condition}"
        a, b = self.column(own), self.column(own)
        if self.chance(0.3):
            return self.pick(
                f"SELECT {a} AS a, count({b}) AS b {rows} GROUP BY {a}",
                f"SELECT {a} AS a, count({b}) AS b {rows} GROUP BY {a} HAVING count(*) > 1",
                f"SELECT min({a}) AS a, count(*) AS b {rows}",
                f"SELECT {a} AS a, count(*) OVER (PARTITION BY {b}) AS b {rows}",
            )
        a, b = self.value(own, outer, depth), self.value(own, outer, depth)
        query = f"SELECT {self.pick('ALL', 'ALL', 'DISTINCT')} {a} AS a, {b} AS b {rows}"
        if depth > 0 and self.chance(0.15):
            operator = self.pick("UNION", "UNION ALL", "EXCEPT", "INTERSECT")
            return f"{query} {operator} SELECT * FROM ({self.query(outer, depth - 1)})"
        return (
            f"{query} ORDER BY 1, 2 LIMIT 2 OFFSET {self.pick(0, 1)}"
            if self.chance(0.15)
            else query
        )


def main():
    writer, database = Writer(int(sys.argv[1])), sqlite3.connect(":memory:")
    tables, cases = {}, []
    for name in TABLES:
        tables[name] = ", ".join(str(row).replace("None", "NULL") for row in writer.rows())
        database.executescript(
            f"CREATE TABLE {name} (a, b); INSERT INTO {name} VALUES {tables[name]}"
        )
    for _ in range(int(sys.argv[2])):
        query = f"SELECT a, b FROM ({writer.query([], writer.pick(1, 1, 2))}) ORDER BY 1, 2"
        rows = [
            ",".join("" if value is None else str(value) for value in row)
            for row in database.execute(query)
        ]
        cases.append([query, rows])
    json.dump([tables, cases], sys.stdout)


if __name__ == "__main__":
    main()
