"""What a benchmark line is made of: inputs, a table, and work that any engine can be given.

A step's `after` is a DuckDB query for the rows that it leaves, from the table `t` and source `s`.
"""

from __future__ import annotations

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Input:
    """A generated file. In its DuckDB query, `{0}` is the file that it is made from."""

    name: str
    query: str = ""
    parent: Input | None = None

    @property
    def format(self) -> str:
        return self.name.rsplit(".", 1)[1]


@dataclass(frozen=True)
class Table:
    """A Delta table that `deltalake` writes once, and of which each run gets a copy."""

    name: str
    rows: Input
    partition: str | None = None
    deletion_vectors: bool = False


@dataclass(frozen=True)
class Create:
    source: Input

    def sql(self, source: str) -> str:
        return f"CREATE TABLE t USING DELTA AS SELECT * FROM {source}"

    def after(self) -> str:
        return "FROM s"


@dataclass(frozen=True)
class Append:
    source: Input

    def sql(self, source: str) -> str:
        return f"INSERT INTO t BY NAME SELECT * FROM {source}"

    def after(self) -> str:
        return "FROM t UNION ALL FROM s"


@dataclass(frozen=True)
class Replace:
    source: Input
    where: str

    def sql(self, source: str) -> str:
        return f"INSERT INTO t REPLACE WHERE {self.where} SELECT * FROM {source}"

    def after(self) -> str:
        return f"FROM t WHERE ({self.where}) IS NOT TRUE UNION ALL FROM s"


@dataclass(frozen=True)
class Upsert:
    source: Input
    key: tuple[str, ...]

    @property
    def on(self) -> str:
        return " AND ".join(f"t.{column} = s.{column}" for column in self.key)

    def sql(self, source: str) -> str:
        return (
            f"MERGE INTO t USING (SELECT * FROM {source}) s ON {self.on} "
            "WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *"
        )

    def after(self) -> str:
        return f"FROM t ANTI JOIN s ON {self.on} UNION ALL FROM s"


@dataclass(frozen=True)
class Insert:
    row: tuple[int | str, ...]
    source = None

    def sql(self, _: str) -> str:
        return f"INSERT INTO t VALUES {self.row!r}"

    def after(self) -> str:
        return f"FROM t UNION ALL VALUES {self.row!r}"


@dataclass(frozen=True)
class Update:
    column: str
    value: str
    where: str
    source = None

    def sql(self, _: str) -> str:
        return f"UPDATE t SET {self.column} = {self.value} WHERE {self.where}"

    def after(self) -> str:
        value = f"CASE WHEN {self.where} THEN {self.value} ELSE {self.column} END"
        return f"SELECT * REPLACE ({value} AS {self.column}) FROM t"


@dataclass(frozen=True)
class Delete:
    where: str
    source = None

    def sql(self, _: str) -> str:
        return f"DELETE FROM t WHERE {self.where}"

    def after(self) -> str:
        return f"FROM t WHERE ({self.where}) IS NOT TRUE"


@dataclass(frozen=True)
class Optimize:
    source = None

    def sql(self, _: str) -> str:
        return "OPTIMIZE t"

    def after(self) -> str:
        return "FROM t"


@dataclass(frozen=True)
class Select:
    """A query whose rows go to a CSV file."""

    query: str
    source = None

    def sql(self, _: str) -> str:
        return self.query

    def after(self) -> str:
        return self.query


Step = Create | Append | Replace | Upsert | Insert | Update | Delete | Optimize | Select


@dataclass(frozen=True)
class Line:
    """One row of the report."""

    name: str
    title: str
    table: Table | None
    steps: list[Step]
    # The least ratio to the faster peer. With a baseline, the most time relative to it.
    # With neither peers nor a baseline, the most seconds.
    goal: float = 1
    peers: tuple[str, ...] = ("deltalake", "sail")
    baseline: Line | None = None
    # Done by writ before the clock starts.
    setup: list[Step] = field(default_factory=list)
    # Fields of the contract beyond its columns.
    rules: dict[str, object] = field(default_factory=dict)
    other_contracts: int = 0
    on_s3: bool = False
    through_library: bool = False

    @property
    def is_query(self) -> bool:
        return isinstance(self.steps[-1], Select)
