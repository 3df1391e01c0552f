"""Statistics and partition values that writ writes must not hide a row from another reader.

usage: bounds.py WRIT     (in an empty folder)
"""

import subprocess
import sys
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import DeltaTable, QueryBuilder

LONG = "x" * 200
MOMENTS = [
    datetime(2024, 2, 29, 1, 2, 3, 999),
    datetime(2024, 2, 29, 1, 2, 3, 999999),
    datetime(1969, 12, 31, 23, 59, 59, 999001),
]
COLUMNS = {
    "text": (pa.string(), [LONG + "a", LONG + "b", "\U0010ffff" * 70, "é" * 40, 'q"\\\n']),
    "wide": (pa.decimal128(38, 10), [Decimal("9" * 28 + ".0000000001"), Decimal("-1E-10")]),
    "whole": (pa.decimal128(18, 0), [Decimal(123456789012345679), Decimal(-123456789012345679)]),
    "big": (pa.int64(), [2**63 - 1, 2**53 + 1, -(2**63) + 1]),
    "real": (pa.float64(), [0.1, 1.7976931348623157e308, 5e-324, float("inf")]),
    "moment": (pa.timestamp("us", "UTC"), [moment.replace(tzinfo=UTC) for moment in MOMENTS]),
    "clock": (pa.timestamp("us"), MOMENTS),
    "day": (pa.date32(), [date(1, 1, 1), date(9999, 12, 31)]),
    "label": (pa.string(), ["a b", "a%20b", "a/b", "k=v", "../up", "null", "+&#?:"]),
}


def literal(value, ty):
    text = f"{value:f}" if isinstance(value, Decimal) else str(value).replace("'", "''")
    name = {
        pa.types.is_string: "Utf8",
        pa.types.is_int64: "Int64",
        pa.types.is_float64: "Float64",
        pa.types.is_date: "Date32",
    }
    for is_it, arrow_name in name.items():
        if is_it(ty):
            return f"arrow_cast('{text}', '{arrow_name}')"
    if pa.types.is_decimal(ty):
        return f"arrow_cast('{text}', 'Decimal128({ty.precision}, {ty.scale})')"
    zone = 'Some("UTC")' if ty.tz else "None"
    return f"arrow_cast('{text}', 'Timestamp(Microsecond, {zone})')"


def main():
    script = []
    for name, (ty, values) in COLUMNS.items():
        rows = pa.table({"n": range(len(values) + 1), "v": pa.array([*values, None], ty)})
        pq.write_table(rows, f"{name}.parquet")
        source = f"SELECT * FROM parquet.`{name}.parquet`"
        script.append(f"CREATE TABLE delta.`by-{name}` PARTITIONED BY (v) AS {source}")
        script.append(f"CREATE TABLE delta.`{name}` AS {source} LIMIT 0")
        # A file for each value, so that its bounds are that value's alone.
        script += [f"INSERT INTO delta.`{name}` {source} WHERE n = {n}" for n in range(len(rows))]
    subprocess.run([sys.argv[1], "--allow-ungoverned", "-c", ";".join(script)], check=True)

    for name, (ty, values) in COLUMNS.items():
        for path in (name, f"by-{name}"):
            query = QueryBuilder().register("t", DeltaTable(path))
            conditions = [f"v = {literal(value, ty)}" for value in values] + ["v IS NULL"]
            for n, condition in enumerate(conditions):
                found = pa.table(query.execute(f"SELECT n FROM t WHERE {condition}")).to_pydict()
                assert found == {"n": [n]}, f"{path}: {condition} finds {found}"


main()
