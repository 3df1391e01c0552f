"""Runs one line on one peer, in a process of its own, and saves the seconds that it took.

Imports, starting a server and opening a session are not timed. Reading the source is.
"""

from __future__ import annotations

import argparse
import os
import resource
import sys
import threading
import time
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

from lines import LINES
from work import Append, Create, Delete, Insert, Optimize, Replace, Select, Step, Update, Upsert

Runner = Callable[[Step], object]


def deltalake(location: str, source: Path) -> Runner:
    import pyarrow as pa
    import pyarrow.csv
    import pyarrow.dataset
    import pyarrow.json
    from deltalake import DeltaTable, write_deltalake

    opened: list[DeltaTable] = []

    def table() -> DeltaTable:
        if not opened:
            opened.append(DeltaTable(location))
        return opened[0]

    def rows() -> Any:
        if source.suffix == ".parquet":
            return pyarrow.dataset.dataset(source).scanner().to_reader()
        schema = pa.schema(table().schema().to_arrow())
        if source.suffix == ".csv":
            types = pyarrow.csv.ConvertOptions(column_types=schema)
            return pyarrow.csv.read_csv(source, convert_options=types)
        # Arrow's JSON reader takes dates only as timestamps.
        parsed = [f.with_type(pa.timestamp("s")) if f.type == pa.date32() else f for f in schema]
        options = pyarrow.json.ParseOptions(explicit_schema=pa.schema(parsed))
        return pyarrow.json.read_json(source, parse_options=options).cast(schema)

    def run(step: Step) -> None:
        match step:
            case Create():
                write_deltalake(location, rows())
            case Append():
                write_deltalake(table(), rows(), mode="append")
            case Replace(where=where):
                write_deltalake(table(), rows(), mode="overwrite", predicate=where)
            case Upsert(on=on):
                merge = table().merge(rows().read_all(), on, source_alias="s", target_alias="t")
                merge.when_matched_update_all().when_not_matched_insert_all().execute()
            case Insert(row=row):
                schema = pa.schema(table().schema().to_arrow())
                write_deltalake(table(), pa.table([[v] for v in row], schema=schema), mode="append")
            case Update(column=column, value=value, where=where):
                table().update({column: value}, predicate=where)
            case Delete(where=where):
                table().delete(where)
            case Optimize() | Select():
                raise NotImplementedError(step)

    return run


def sail(location: str, source: Path) -> Runner:
    from pysail.spark import SparkConnectServer
    from pyspark.sql import SparkSession

    server = SparkConnectServer(ip="127.0.0.1", port=0)
    server.start(background=True)
    _, port = server.listening_address or ("", 0)
    spark = SparkSession.builder.remote(f"sc://127.0.0.1:{port}").getOrCreate()
    spark.sql("SELECT 1").collect()
    if "://" in location or Path(location).exists():
        spark.sql(f"CREATE TABLE t USING DELTA LOCATION '{location}'").collect()
        schema = spark.table("t").schema

    def run(step: Step, _keep_alive: object = server) -> None:
        if isinstance(step, Create):
            spark.read.parquet(str(source)).write.format("delta").save(location)
            return
        relation = f"parquet.`{source}`"
        if source.suffix in (".csv", ".json"):
            reader = spark.read.format(source.suffix[1:]).schema(schema).option("header", True)
            reader.load(str(source)).createOrReplaceTempView(relation := "source")
        if isinstance(step, Replace):
            writer = spark.read.parquet(str(source)).write.format("delta").mode("overwrite")
            writer.option("replaceWhere", step.where).save(location)
        else:
            spark.sql(step.sql(relation)).collect()

    return run


def datafusion(location: str, _: Path) -> Runner:
    """DataFusion on the table's Parquet files, with no Delta log to read."""
    from datafusion import SessionContext

    context = SessionContext()

    def run(step: Step) -> None:
        context.register_parquet("t", f"{location}/")
        context.sql(step.sql("")).write_csv("rows.csv", with_header=True)

    return run


PEERS = {"deltalake": deltalake, "sail": sail, "datafusion": datafusion}


def watch(deadline: float) -> None:
    """Ends a peer that would take all the memory, or all day."""
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    unit = 1 if sys.platform == "darwin" else 1024
    while resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit < 0.6 * memory:
        if time.monotonic() > deadline:
            break
        time.sleep(0.2)
    short_of = "time" if time.monotonic() > deadline else "memory"
    print(f"stopped for want of {short_of}", file=sys.stderr, flush=True)
    os._exit(1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=PEERS)
    parser.add_argument("line", choices=LINES)
    parser.add_argument("location")
    parser.add_argument("source", type=Path, nargs="?", default=Path())
    parser.add_argument("--seconds", type=float, default=120)
    args = parser.parse_args()
    threading.Thread(target=watch, args=[time.monotonic() + args.seconds], daemon=True).start()
    run = PEERS[args.peer](args.location, args.source)
    start = time.perf_counter()
    for step in LINES[args.line].steps:
        run(step)
    Path("seconds").write_text(str(time.perf_counter() - start))


if __name__ == "__main__":
    # A plain exit would wait for Sail's server for ever.
    try:
        main()
    except Exception:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)
