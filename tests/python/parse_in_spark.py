"""Parses the output of `writ compile`, on standard input, with Apache Spark's own parser."""

import re
import sys

from pyspark.errors import ParseException
from pyspark.sql import SparkSession

# The statements that docs/clusters.md lists as Databricks's or Delta's own.
NOT_IN_SPARK = re.compile(
    r"(GRANT|REVOKE|SHOW GRANTS|(CREATE|DROP) CATALOG|UNDROP|RESTORE|OPTIMIZE|VACUUM|REORG) "
    r"|ALTER TABLE .* (SET MASK|DROP MASK|SET OWNER)"
)

spark = SparkSession.builder.master("local[1]").config("spark.ui.enabled", "false")
spark = spark.config("spark.driver.bindAddress", "127.0.0.1").getOrCreate()
parser = spark._jsparkSession.sessionState().sqlParser()
statements = [text.strip() for text in sys.stdin.read().split(";\n") if text.strip()]
checked = [statement for statement in statements if not NOT_IN_SPARK.match(statement)]
failures = 0
for statement in checked:
    try:
        parser.parsePlan(statement)
    except ParseException as error:
        failures += 1
        print(error)
print(
    f"{len(checked) - failures} parsed, {failures} failed, {len(statements) - len(checked)} listed"
)
sys.exit(1 if failures or not checked else 0)
