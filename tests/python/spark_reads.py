"""Prints the rows of a query on `t`, a table's current files as Spark's own reader decodes them.

usage: spark_reads.py TABLE SQL     (needs Java and pyspark)
"""

import sys

from deltalake import DeltaTable
from pyspark.sql import SparkSession

settings = {
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.ui.enabled": "false",
    "spark.sql.session.timeZone": "UTC",
}
spark = SparkSession.builder.master("local[1]").config(map=settings).getOrCreate()
spark.read.parquet(*DeltaTable(sys.argv[1]).file_uris()).createTempView("t")
for vectorized in ("true", "false"):
    spark.conf.set("spark.sql.parquet.enableVectorizedReader", vectorized)
    for row in spark.sql(sys.argv[2]).collect():
        print(*row, sep=",")
