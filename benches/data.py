"""Generated inputs and tables, kept between runs, and the reading back of results."""

from __future__ import annotations

import hashlib
import json
import shutil
import subprocess
import sysconfig
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa
import pyarrow.dataset as ds
from deltalake import DeltaTable, QueryBuilder, write_deltalake

from work import Input, Line, Table


def tool(name: str) -> Path:
    """A program that `requirements.txt` installs."""
    return Path(sysconfig.get_path("scripts")) / name


def quoted(path: Path) -> str:
    return "'" + str(path).replace("'", "''") + "'"


@dataclass(frozen=True)
class Data:
    root: Path
    scale: float

    def cached(self, name: str, recipe: object, make: Callable[[Path], object]) -> Path:
        """What `make` writes, made again only if its recipe has changed."""
        digest = hashlib.sha256(repr(recipe).encode()).hexdigest()[:8]
        path = self.root / f"scale-{self.scale:g}" / f"{digest}-{name}"
        if not path.exists():
            draft = path.parent / "draft"
            shutil.rmtree(draft, ignore_errors=True)
            draft.mkdir(parents=True)
            make(draft / name)
            (draft / name).rename(path)
        return path

    def input(self, file: Input) -> Path:
        parent = quoted(self.input(file.parent)) if file.parent else ""

        def make(path: Path) -> None:
            if file.query:
                duckdb.execute(f"COPY ({file.query.format(parent)}) TO {quoted(path)}")
            else:
                options = [f"--scale-factor={self.scale}", "--tables=lineitem", "--quiet"]
                command = [str(tool("tpchgen-cli")), "parquet", *options]
                subprocess.run([*command, f"--output-dir={path.parent}"], check=True)

        return self.cached(file.name, file, make)

    def table(self, table: Table) -> Path:
        source = self.input(table.rows)

        def make(path: Path) -> None:
            vectors = {"delta.enableDeletionVectors": "true"} if table.deletion_vectors else None
            rows = ds.dataset(source).scanner().to_reader()
            write_deltalake(path, rows, partition_by=table.partition, configuration=vectors)

        return self.cached(table.name, table, make)

    def expected_rows(self, line: Line) -> str:
        """The fingerprint of the rows that a line must end with, as DuckDB works them out."""

        def make(path: Path) -> None:
            db = duckdb.connect(config={"temp_directory": str(path.parent)})
            if line.table:
                db.execute(f"CREATE VIEW t AS FROM {quoted(self.input(line.table.rows))}")
            for turn, step in enumerate(line.steps):
                if step.source:
                    db.execute(
                        f"CREATE OR REPLACE VIEW s AS FROM {quoted(self.input(step.source))}"
                    )
                if step is not line.steps[-1]:
                    db.execute(f"CREATE TABLE t{turn} AS {step.after()}")
                    db.execute(f"CREATE OR REPLACE VIEW t AS FROM t{turn}")
            rows = db.sql(line.steps[-1].after())
            if line.is_query:
                rows.write_csv(str(path))
                path.write_text(read_csv(path))
            else:
                types = zip(db.view("t").columns, db.view("t").types, strict=True)
                typed = rows.project(", ".join(f'"{name}"::{ty} AS "{name}"' for name, ty in types))
                path.write_text(fingerprint(typed))

        return self.cached(f"{line.name}.expected", (line.table, line.steps), make).read_text()

    def contract(self, table: Table) -> dict[str, Any]:
        fields = json.loads(DeltaTable(self.table(table)).schema().to_json())["fields"]
        return {
            "columns": [
                {"name": f["name"], "type": sql_type(f["type"]), "nullable": f["nullable"]}
                for f in fields
            ],
            "partitions": [table.partition] if table.partition else [],
        }


def sql_type(delta: Any) -> str:
    match delta:
        case {"type": "struct", "fields": fields}:
            members = ", ".join(f"{f['name']}: {sql_type(f['type'])}" for f in fields)
            return f"STRUCT<{members}>"
        case {"type": "array", "elementType": element}:
            return f"ARRAY<{sql_type(element)}>"
        case {"type": "map", "keyType": key, "valueType": value}:
            return f"MAP<{sql_type(key)}, {sql_type(value)}>"
    return str(delta).upper()


def fingerprint(rows: duckdb.DuckDBPyRelation) -> str:
    """The same for the same rows in any order."""
    columns = ", ".join(f'"{name}"' for name in sorted(rows.columns))
    [(count, total)] = rows.aggregate(f"count(*), sum(hash({columns}))").fetchall()
    return f"{count} rows, hash {total}"


def read_table(location: str) -> tuple[str, int]:
    """The fingerprint of a table's rows as `deltalake` reads them, and the size of its files."""
    table = DeltaTable(location)
    rows = QueryBuilder().register("t", table).execute("SELECT * FROM t")
    size = sum(pa.table(table.get_add_actions())["size_bytes"].to_pylist())
    return fingerprint(duckdb.from_arrow(pa.RecordBatchReader.from_stream(rows))), size


def read_csv(path: Path) -> str:
    return fingerprint(duckdb.read_csv(str(path), header=True))
