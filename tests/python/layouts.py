"""Makes the table `old`, whose files are laid out as various old writers did, a row each."""

import json
from datetime import datetime
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

TAGS = {"type": "array", "elementType": "string", "containsNull": True}
COLUMNS = {"id": "long", "at": "timestamp", "price": "decimal(9,2)", "tags": TAGS, "n": "integer"}
LAYOUTS = [
    {"use_deprecated_int96_timestamps": True, "use_compliant_nested_type": False},
    {"coerce_timestamps": "ms", "store_decimal_as_integer": True, "compression": "gzip"},
    {"data_page_version": "2.0", "use_dictionary": False, "write_statistics": False},
    {"compression": "zstd", "write_page_index": True},
]

table = Path("old")
(table / "_delta_log").mkdir(parents=True)
fields = [{"name": n, "type": t, "nullable": True, "metadata": {}} for n, t in COLUMNS.items()]
metadata = {
    "id": "7b9d1b3a-55b1-4c0c-9d4e-0f6f5f0c1a11",
    "format": {"provider": "parquet", "options": {}},
    "schemaString": json.dumps({"type": "struct", "fields": fields}),
    "partitionColumns": [],
    "configuration": {},
}
actions = [{"protocol": {"minReaderVersion": 1, "minWriterVersion": 2}}, {"metaData": metadata}]
for number, layout in enumerate(LAYOUTS):
    rows = pa.table(
        {
            "id": [number],
            # Past the range of nanoseconds, which INT96 is often read as.
            "at": pa.array([datetime(9999, 12, 31, 1, 2, 3)], pa.timestamp("us", "UTC")),
            "price": pa.array([Decimal("-12.34")], pa.decimal128(9, 2)),
            "tags": [["a", None]],
        }
    )
    # No file has `n`, and the last has its columns in another order.
    rows = rows.select([3, 2, 1, 0]) if layout is LAYOUTS[-1] else rows
    file = table / f"part {number}.parquet"
    pq.write_table(rows, file, store_schema=False, **layout)
    add = {"path": file.name.replace(" ", "%20"), "size": file.stat().st_size}
    actions.append(
        {"add": add | {"partitionValues": {}, "modificationTime": 0, "dataChange": True}}
    )
(table / "_delta_log" / f"{0:020}.json").write_text("\n".join(map(json.dumps, actions)))
