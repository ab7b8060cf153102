"""Writes the test files whose values parquet_writers_test.go computes. Needs duckdb 2.0.1 and pyspark 3.5.10."""
import glob
import os
import shutil
import tempfile

import duckdb
from pyspark.sql import SparkSession

# Spread over all 32 bits, so that deltas need 33.
SPREAD = "(id * id * 2654435761 % 4294967296)"
SIGNED = f"CAST({SPREAD} - 2147483648 AS INT)"

duckdb.sql(f"""
    COPY (
        SELECT id, {SIGNED} AS signed, CAST(4294967295 - {SPREAD} AS UINTEGER) AS unsigned,
            CASE WHEN id % 3 > 0 THEN {SIGNED} END AS sparse, [{SIGNED}, NULL, CAST(id AS INT)] AS list
        FROM range(300) r(id)
    ) TO 'duckdb-v2-deltas.parquet' (PARQUET_VERSION V2, DICTIONARY_SIZE_LIMIT 1)
""")

os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
spark = SparkSession.builder.master("local[1]").config("spark.ui.enabled", "false") \
    .config("spark.driver.host", "127.0.0.1").config("spark.driver.bindAddress", "127.0.0.1").getOrCreate()


def write(name, query, options):
    with tempfile.TemporaryDirectory() as folder:
        spark.sql(query).write.options(**options).parquet(folder + "/out")
        shutil.copy(glob.glob(folder + "/out/*.parquet")[0], name)


# The column starts with a dictionary and outgrows it.
write("spark-v2-outgrown.parquet", f"SELECT IF(id < 200, CAST(id % 2 AS INT), {SIGNED}) AS v FROM range(600)",
      {"parquet.writer.version": "v2", "parquet.dictionary.page.size": "64", "parquet.page.row.count.limit": "100"})
# Values larger than Hadoop's buffer make frames of several blocks.
write("spark-lz4-large-page.parquet", "SELECT concat(id, repeat('x', 300000 * id)) AS v FROM range(3)",
      {"compression": "lz4", "parquet.enable.dictionary": "false"})
