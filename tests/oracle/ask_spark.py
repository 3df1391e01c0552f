"""Adds Apache Spark's answer to each JSON line of standard input: a value and type, or an error.

It needs Java and pyspark.
"""

import argparse
import json
import sys
import tempfile
from typing import Any

from pyspark.errors import PySparkException
from pyspark.sql import SparkSession


def start(folder: str, zone: str) -> Any:
    settings = {
        "spark.master": "local[1]",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.ansi.enabled": "true",
        "spark.sql.session.timeZone": zone,
        "spark.sql.warehouse.dir": folder,
        # The rest only saves time: each query runs once, on a few rows.
        "spark.sql.shuffle.partitions": "1",
        "spark.sql.adaptive.enabled": "false",
        "spark.sql.codegen.wholeStage": "false",
        "spark.sql.codegen.factoryMode": "NO_CODEGEN",
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
    }
    spark = SparkSession.builder.config(map=dict(settings)).getOrCreate()
    spark.sparkContext.setLogLevel("OFF")
    return spark


def answer(spark: Any, expr: str) -> dict[str, str | None]:
    sql = f"SELECT CAST(({expr}) AS STRING), typeof(({expr}))"
    try:
        row = spark._jsparkSession.sql(sql).head()
        return {"value": row.get(0), "type": row.get(1)}
    except PySparkException as error:
        return {"error": error.getCondition() or type(error).__name__}
    except Exception as error:
        if not hasattr(error, "java_exception"):
            raise
        return {"error": error.java_exception.getClass().getSimpleName()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--zone", default="UTC", help="the session's time zone")
    zone = parser.parse_args().zone
    with tempfile.TemporaryDirectory() as folder:
        spark = start(folder, zone)
        for line in sys.stdin:
            case = json.loads(line) | ({} if zone == "UTC" else {"zone": zone})
            print(json.dumps(case | answer(spark, case["expr"]), ensure_ascii=False), flush=True)
        spark.stop()


if __name__ == "__main__":
    main()
