"""TPC-H on append tables that we wrote, and on those that Apache's engine wrote."""

import os
from contextlib import ExitStack
from pathlib import Path
from statistics import geometric_mean

from peers import engines
from peers.bench import Bench, progress
from peers.engines import APACHE, DATAFUSION, DUCKDB, OURS, binary, quoted, run_once, summary
from peers.report import table

TABLES = ["lineitem", "orders", "partsupp", "part", "customer", "supplier", "nation", "region"]
TARGETS = {DATAFUSION: 1.05, APACHE: 0.4, DUCKDB: None}


def load(bench: Bench) -> Path:
    """A warehouse of the tables, written by us."""

    def generate(folder: Path) -> None:
        run_once("tpchgen-cli", "parquet", "--quiet", "-s", str(bench.scale), "-o", folder)

    files = bench.input(f"tpch-{bench.scale:g}", generate)
    progress("loading TPC-H")
    own = bench.scratch / "warehouse"
    with engines.ours(own) as ours:
        for name in TABLES:
            location = quoted(files / f"{name}.parquet")
            ours.sql(f"CREATE EXTERNAL TABLE {name}_file STORED AS PARQUET LOCATION {location}")
            ours.sql(f"CREATE TABLE {name} AS SELECT * FROM {name}_file")
    return own


def run(bench: Bench) -> None:
    own = load(bench)
    theirs = bench.input(f"tpch-apache-{bench.scale:g}", lambda folder: copy_by_apache(own, folder))
    os.sync()
    measure(bench, "TPC-H, our tables", own)
    measure(bench, "TPC-H, Apache's tables", theirs)


def copy_by_apache(source: Path, target: Path) -> None:
    with engines.ours(source) as ours, engines.apache(target) as apache:
        apache.ask({"catalog": "source", "warehouse": str(source)})
        for name in TABLES:
            columns = ours.sql(f"DESCRIBE {name}")[0]
            apache.sql(f"CREATE TABLE {name} ({', '.join(' '.join(it[:2]) for it in columns)})")
            apache.sql(f"INSERT INTO {name} SELECT * FROM source.default.{name}")


def measure(bench: Bench, work: str, warehouse: Path) -> None:
    queries = run_once(binary("tpch-queries"), str(bench.scale))[0].splitlines()
    with ExitStack() as stack:
        ours = stack.enter_context(engines.ours(warehouse))
        plain = stack.enter_context(engines.datafusion())
        apache = stack.enter_context(engines.apache(warehouse))
        duckdb = stack.enter_context(engines.duckdb(bench.scratch))
        duckdb.sql("SET parquet_metadata_cache = true")
        for name in TABLES:
            bucket = warehouse / "default.db" / name / "bucket-0"
            plain.sql(f"CREATE EXTERNAL TABLE {name} STORED AS PARQUET LOCATION {quoted(bucket)}")
            duckdb.sql(f"CREATE VIEW {name} AS FROM read_parquet({quoted(bucket / '*.parquet')})")
        costs = {}
        for number in bench.queries:
            sql = queries[number - 1]
            runs = {engine.name: (engine, sql) for engine in (ours, plain, duckdb)}
            runs[APACHE] = (apache, sql.replace(" 0.06 ", " CAST(0.06 AS DECIMAL(3, 2)) "))
            costs[number] = bench.race(f"{work}, query {number}", runs)

    names = [OURS, *TARGETS]
    means = {name: summary((it[name] for it in costs.values()), geometric_mean) for name in names}
    bench.report.against_peers(work, means, TARGETS)
    rows = (
        [str(number), *(f"{cost[name].seconds * 1000:.0f}" for name in names)]
        for number, cost in costs.items()
    )
    bench.report.details.append(table(f"{work}, in ms", ["Query", *names], rows, 1))
