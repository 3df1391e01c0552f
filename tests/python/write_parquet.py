"""Writes Parquet files into the current folder in the many ways that pyarrow can."""

import datetime as dt
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

table = pa.table(
    {
        "u8": pa.array([255], pa.uint8()),
        "u64": pa.array([2**64 - 1], pa.uint64()),
        "half": pa.array([1.5], pa.float32()).cast(pa.float16()),
        "label": pa.array(["a"]).dictionary_encode(),
        "long_text": pa.array(["é"], pa.large_string()),
        "fixed": pa.array([b"ab"], pa.binary(2)),
        "price": pa.array([Decimal("-1.25")], pa.decimal128(5, 2)),
        "nanos": pa.array([-1], pa.timestamp("ns", "Europe/Paris")),
        "local": pa.array([dt.datetime(2024, 1, 1, 10)], pa.timestamp("ms")),
        "nothing": pa.nulls(1),
        "items": pa.array([[{"n": 1}]], pa.large_list(pa.struct([("n", pa.uint16())]))),
        "pairs": pa.array([[("k", 1)]], pa.map_(pa.string(), pa.int32())),
    }
)
Path("ways").mkdir()
for name, options in {
    "gzip": {"compression": "gzip", "use_dictionary": False},
    "zstd": {"compression": "zstd", "data_page_version": "2.0", "store_decimal_as_integer": True},
    "brotli": {"compression": "brotli", "use_compliant_nested_type": False},
    "lz4": {"compression": "lz4", "store_schema": False, "write_statistics": False},
}.items():
    pq.write_table(table, f"ways/{name}.parquet", **options)

ancient = pa.table({"at": pa.array([dt.datetime(1600, 1, 1, 12)], pa.timestamp("us"))})
pq.write_table(ancient, "int96.parquet", use_deprecated_int96_timestamps=True)
pq.write_table(pa.table({"id": [1], "at": [dt.time(10)]}), "time.parquet")

Path("grown").mkdir()
pq.write_table(pa.table({"id": pa.array([1], pa.int32()), "s": [{"a": 1}]}), "grown/1.parquet")
pq.write_table(
    pa.table({"s": [{"b": "x", "a": 2}], "ID": [2**40], "new": [1.5]}), "grown/2.parquet"
)
pq.write_table(pa.table({"id": ["three"]}), "text.parquet")
pq.write_table(pa.table({"n": range(200_000)}), "groups.parquet", row_group_size=30_000)

for name, day in {"julian": dt.date(1, 1, 1), "modern": dt.date(1582, 10, 15)}.items():
    days = pa.table({"born": [day]}).replace_schema_metadata({"org.apache.spark.version": "2.4.8"})
    pq.write_table(days, f"{name}.parquet")
