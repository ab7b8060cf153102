"""Writes the files of parquet_metadata_test.go. Needs pyarrow 27, pandas 3.1, polars 2.2, fastparquet, duckdb 2.0 and pyspark."""
import datetime as dt
import glob
import os
import shutil
import tempfile

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.ml.linalg import Matrices, Vectors
from pyspark.sql import DataFrame, SparkSession


class Cents(pa.ExtensionType):
    def __init__(self) -> None:
        super().__init__(pa.int64(), "shop.cents")

    def __arrow_ext_serialize__(self) -> bytes:
        return b""

    @classmethod
    def __arrow_ext_deserialize__(cls, storage: pa.DataType, serialized: bytes) -> "Cents":
        return cls()


def write_arrow() -> None:
    pq.write_table(pa.table({
        "s": pa.array([90, None], pa.duration("s")),
        "ms": pa.array([90_000, -1], pa.duration("ms")),
        "us": pa.array([90_000_000, 1], pa.duration("us")),
        "ns": pa.array([90_000_000_000, 2**63 - 1], pa.duration("ns")),
        "list": pa.array([[1500, None], []], pa.list_(pa.duration("ms"))),
        "in": pa.array([{"wait": 1500}, None], pa.struct({"wait": pa.duration("ms")})),
        "category": pa.array([1500, 1500], pa.duration("ms")).dictionary_encode(),
        "date64": pa.array([dt.date(2026, 3, 1), None], pa.date64()),
        "tokyo": pa.array([1772373900, None], pa.timestamp("s", "Asia/Tokyo")),
        "bool8": pa.array([3, 0], pa.int8()).cast(pa.bool8()),
        "json": pa.array(["{}", None], pa.json_()),
        "tensor": pa.FixedShapeTensorArray.from_numpy_ndarray(np.array([[1, 2], [3, 4]], "f4")),
        "cents": pa.array([1250, None]).cast(Cents()),
    }), "pyarrow-types.parquet")
    pq.write_table(pa.table({
        "local": pa.array([1772373900], pa.timestamp("s")),
        "tokyo": pa.array([1772373900], pa.timestamp("s", "Asia/Tokyo")),
    }), "pyarrow-int96.parquet", flavor="spark")
    pq.write_table(pa.table({"user": [
        {"id": 1, "geo": {"city": "Bonn", "tags": ["a", None]}},
        {"id": 2, "geo": {"city": None, "tags": []}},
        {"id": 3, "geo": {"city": "", "tags": None}},
        {"id": 4, "geo": None},
        None,
    ]}), "pyarrow-struct.parquet")
    pq.write_table(pa.table({"user": [None], "s": pa.array([None], pa.string())}), "pyarrow-nulls.parquet")
    pq.write_table(pa.table({"user": ["{}"], "s": [90]}), "pyarrow-plain.parquet")


def write_pandas() -> None:
    times = ["2026-03-04 05:06:07.123456789", "1969-12-26 23:59:59"]
    frequencies = ["Y", "Y-JUN", "Q", "Q-MAR", "M", "2M", "W", "W-WED", "D", "B", "h", "min", "s", "ms", "us", "ns"]
    periods = pd.DataFrame({f: [pd.Period(time, f) for time in times] for f in frequencies})
    periods.to_parquet("pandas-periods.parquet", write_statistics=False)
    periods.astype(str).to_csv("pandas-periods.csv", index=False)
    pd.DataFrame({"span": pd.interval_range(0, 1)}).to_parquet("pandas-interval.parquet")

    ages = pd.DataFrame({"age": [30, 40, 50]})
    ages.set_axis([7, 3, 9]).to_parquet("pandas-unnamed.parquet")
    ages.set_axis(pd.MultiIndex.from_tuples([(7, "a"), (3, "b"), (9, "c")], names=["id", None])).to_parquet("pandas-multi.parquet")
    ranged = ages.set_axis(pd.RangeIndex(10, 5, -2, name="id"))
    ranged.to_parquet("pandas-range.parquet", row_group_size=2)
    pq.write_table(pa.Table.from_pandas(ranged).slice(1), "pandas-range-sliced.parquet")

    frame = pd.DataFrame({
        "city": ["Bonn", None, ""],
        "kind": pd.Categorical(["a", "b", "a"]),
        "wait": pd.to_timedelta([90, None, 1.5], unit="s").as_unit("ns"),
        "coarse": np.array([90, 1, 2], "m8[s]"),
        "day": np.array([1772373900, 0, 1], "M8[s]"),
    }, index=[7, 3, 9])
    frame.to_parquet("fastparquet-snappy.parquet", engine="fastparquet")
    frame[["city"]].to_parquet("fastparquet-plain.parquet", engine="fastparquet", compression=None)


def write_sentinels() -> None:
    times = pd.to_datetime(["2026-03-01 14:05:00", None])
    waits = pd.to_timedelta([90, None], unit="s").as_unit("ns")
    frame = pd.DataFrame({"ns": times.as_unit("ns"), "us": times.as_unit("us"), "wait": waits})
    frame.to_parquet("fastparquet-nat.parquet", engine="fastparquet", has_nulls="infer")
    frame[["ns"]].to_parquet("fastparquet-int96.parquet", engine="fastparquet", times="int96")
    frame[["ns"]].to_parquet("fastparquet-int96-nat.parquet", engine="fastparquet", times="int96", has_nulls=False)
    duckdb.sql("""COPY (SELECT t::DATE AS day, t::TIMESTAMP AS us, t::TIMESTAMP_NS AS ns, [t::TIMESTAMPTZ] AS list
        FROM (VALUES ('infinity'), ('-infinity')) v(t)) TO 'duckdb-infinity.parquet'""")
    pd.DataFrame({"ns": [pd.Timestamp.max]}).to_parquet("pandas-latest.parquet")


def write_empty_lists() -> None:
    duckdb.sql("COPY (SELECT []::INT[] AS words, []::INT[] AS waits UNION ALL SELECT NULL, NULL) TO 'duckdb-empty-lists.parquet'")
    pq.write_table(pa.table({"words": [[]], "waits": [[]]}), "pyarrow-empty-lists.parquet")
    pq.write_table(pa.table({"words": [["a"]], "waits": [[dt.timedelta(seconds=3)]]}), "pyarrow-lists.parquet")


def write_polars() -> None:
    pl.DataFrame([
        pl.Series("signed", [-5, -2**127], pl.Int128),
        pl.Series("unsigned", [258, 2**128 - 1], pl.UInt128),
        pl.Series("s", [dt.timedelta(seconds=90), None]),
        pl.Series("enum", ["b", "a"], pl.Enum(["a", "b"])),
    ]).write_parquet("polars-types.parquet")


def write_duckdb() -> None:
    duckdb.sql("""
        COPY (SELECT v::FLOAT[2] AS v, CASE WHEN id <> 3 THEN {'v': v::FLOAT[2]} END AS s
              FROM (VALUES (1, [1, 2]), (2, NULL), (3, [5, 6]), (4, [7, 8]), (5, NULL)) t(id, v)) TO 'duckdb-null-array.parquet'
    """)


def save(frame: DataFrame, name: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        frame.write.parquet(folder + "/out")
        shutil.copy(glob.glob(folder + "/out/*.parquet")[0], name)


def write_spark() -> None:
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    spark = SparkSession.builder.master("local[1]").config("spark.ui.enabled", "false") \
        .config("spark.driver.host", "127.0.0.1").config("spark.driver.bindAddress", "127.0.0.1").getOrCreate()
    vectors = [Vectors.dense(0.1, 0.2, 0.3), Vectors.sparse(3, {2: 1.5}), None, Vectors.sparse(3, {}), Vectors.sparse(2**31 - 1, {0: 1})]
    frames = {
        "spark-vectors.parquet": spark.createDataFrame([(v,) for v in vectors], ["v"]),
        "spark-types.parquet": spark.createDataFrame([(Matrices.dense(1, 1, [1]),)], ["matrix"]).selectExpr(
            "*", "INTERVAL 90 SECOND AS wait", "array(INTERVAL 1 DAY) AS waits",
            "INTERVAL 2 MONTH AS months", "parse_json('1') AS variant"),
    }
    for name, frame in frames.items():
        save(frame, name)

    spark.conf.set("spark.sql.parquet.datetimeRebaseModeInWrite", "LEGACY")
    spark.conf.set("spark.sql.parquet.int96RebaseModeInWrite", "LEGACY")
    for zone in ["UTC", "Asia/Tokyo"]:
        spark.conf.set("spark.sql.session.timeZone", zone)
        save(spark.sql("""
            SELECT CAST(t AS DATE) AS day, CAST(t AS TIMESTAMP) AS at
            FROM (SELECT explode(array('0001-01-01 09:00:00', '1582-10-04 09:00:00', '2026-03-01 09:00:00')) AS t)
        """), f"spark-legacy-{zone.split('/')[-1].lower()}.parquet")


write_arrow()
write_pandas()
write_sentinels()
write_empty_lists()
write_polars()
write_duckdb()
write_spark()
