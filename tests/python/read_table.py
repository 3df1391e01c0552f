"""Prints the rows of a query on the table `t`, as `deltalake` reads it: read_table.py TABLE SQL"""

import sys

import pyarrow as pa
from deltalake import DeltaTable, QueryBuilder

rows = QueryBuilder().register("t", DeltaTable(sys.argv[1])).execute(sys.argv[2])
for row in pa.table(rows).to_pylist():
    print(*row.values(), sep=",")
