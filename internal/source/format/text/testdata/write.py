"""Writes one table of awkward values with each real tool, and rows.json with what they mean.

Usage: write.py 'PSQL COMMAND' 'MYSQL COMMAND'. Both servers must be on this machine. Only temporary tables are made.
"""

import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import duckdb
import pandas as pd
from pyspark.sql import SparkSession

HERE = Path(__file__).parent
NOTES = [
    "plain",
    '"Heroes" of the Valley',
    '"Quoted"',
    'ends in 12"',
    "line one\nline two",
    "a\tb",
    "C:\\temp\\new",
    "a\\b, c",
    "ends in, a backslash\\",
    'a\\"b',
    "\\n",
    "two\n\nlines, and \\\nmore",
    "Zürich 北京",
    None,
]
ROWS = [(9_999_998 + i, None if i % 5 == 1 else 30 + i, note) for i, note in enumerate(NOTES)]


def run(command: str, script: str) -> bytes:
    return subprocess.run(shlex.split(command), input=script.encode(), stdout=subprocess.PIPE, check=True).stdout


def table(text_of: str) -> str:
    values = ", ".join(
        f"({key}, {'NULL' if age is None else age}, {'NULL' if note is None else text_of % note.encode().hex()})"
        for key, age, note in ROWS
    )
    return f"CREATE TEMPORARY TABLE t (id bigint, age int, note text); INSERT INTO t VALUES {values};\n"


def postgres(psql: str) -> None:
    script = table("convert_from('\\x%s', 'UTF8')")
    for name, options in {
        "postgres.tsv": "HEADER",
        "postgres-commas.csv": "HEADER, DELIMITER ','",
        "postgres-null.csv": "HEADER, FORMAT csv, NULL 'NULL'",
    }.items():
        (HERE / name).write_bytes(run(psql + " -q", script + f"COPY t TO STDOUT ({options});"))


def mysql(client: str, scratch: Path) -> None:
    script = table("CONVERT(x'%s' USING utf8mb4)")
    client += " --default-character-set=utf8mb4 --batch"
    (HERE / "mysql-batch.tsv").write_bytes(run(client, script + "SELECT * FROM t;"))
    for name, options in {
        "mysql-outfile.tsv": "",
        "mysql-enclosed.csv": "FIELDS TERMINATED BY ',' OPTIONALLY ENCLOSED BY '\"'",
    }.items():
        select = "SELECT 'id', 'age', 'note' UNION ALL SELECT * FROM t"
        run(client, script + f"{select} INTO OUTFILE '{scratch / name}' CHARACTER SET utf8mb4 {options};")
        shutil.copyfile(scratch / name, HERE / name)


def spark(scratch: Path) -> None:
    os.environ["PYSPARK_PYTHON"] = sys.executable
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    session = SparkSession.builder.master("local[1]").config("spark.ui.enabled", "false").getOrCreate()
    frame = session.createDataFrame([(float(key), age, note) for key, age, note in ROWS], "id double, age int, note string")
    frame.coalesce(1).write.csv(str(scratch / "spark.csv"), header=True)
    frame.coalesce(1).write.csv(str(scratch / "spark.tsv"), header=True, sep="\t")
    frame.coalesce(1).write.json(str(scratch / "spark.json"))
    floats = [("a", 0.5), ("b", float("nan")), ("c", float("-inf")), ("d", 1e21)]
    session.createDataFrame(floats, "id string, x double").coalesce(1).write.json(str(scratch / "spark-floats.json"))
    session.createDataFrame([("a", ["Drama", None, "Sci Fi"])], "id string, g array<string>").selectExpr(
        "id", "CAST(g AS string) g"
    ).coalesce(1).write.csv(str(scratch / "spark-list.csv"), header=True)
    for folder in scratch.glob("spark*"):
        shutil.copyfile(next(folder.glob("part-*")), HERE / folder.name)


def frames() -> None:
    frame = pd.DataFrame(ROWS, columns=["id", "age", "note"]).astype({"age": "Int64"})
    frame.to_csv(HERE / "pandas.tsv", sep="\t", index=False)
    frame.astype({"id": float}).to_csv(HERE / "pandas-na.csv", index=False, na_rep="NA")
    frame.assign(id=[str(key).encode() for key in frame.id]).to_csv(HERE / "pandas-bytes.csv", index=False)
    duckdb.from_df(frame).write_csv(str(HERE / "duckdb.csv"))
    duckdb.sql("SELECT 'a' id, ['Drama', NULL, 'a, b', 'it''s', 'NULL'] g").write_csv(str(HERE / "duckdb-list.csv"))


if __name__ == "__main__":
    (HERE / "rows.json").write_text(json.dumps([[str(key), age, note] for key, age, note in ROWS]) + "\n")
    with tempfile.TemporaryDirectory() as temporary:
        postgres(sys.argv[1])
        mysql(sys.argv[2], Path(temporary))
        frames()
        spark(Path(temporary))
