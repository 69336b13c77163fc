"""The costs that come before the first row: planning on many files, and starting the process."""

import sys
from pathlib import Path
from statistics import median

from peers import answers, engines
from peers.bench import Bench, progress
from peers.engines import DUCKDB, OURS, Cost, binary, run_once, summary
from peers.report import time_ratio
from peers.workloads.rows import Input

BUCKETS = 100
PARTITIONS_PER_COMMIT = 10


def many_files(bench: Bench) -> None:
    """Each file has one row."""
    commits = bench.scaled(100, least=1)
    partitions = commits * PARTITIONS_PER_COMMIT

    def write(warehouse: Path) -> None:
        with engines.ours(warehouse) as ours:
            ours.sql(
                "CREATE TABLE t (dt INT, id INT) PARTITIONED BY (dt) WITH ("
                f"'bucket' = '{BUCKETS}', 'bucket-key' = 'id', 'bucket-function.type' = 'mod')"
            )
            for first in range(0, partitions, PARTITIONS_PER_COMMIT):
                ours.sql(
                    "INSERT INTO t SELECT CAST(dt AS INT), CAST(id AS INT) "
                    f"FROM generate_series({first}, {first + PARTITIONS_PER_COMMIT - 1}) AS d(dt), "
                    f"generate_series(1, {BUCKETS}) AS i(id)"
                )

    files = partitions * BUCKETS
    warehouse = bench.input(f"files-{files}", write)
    in_partition = f"SELECT SUM(id) FROM t WHERE dt = {partitions // 2}"
    for work, sql, answer in [
        ("one partition", in_partition, sum(range(BUCKETS + 1))),
        ("one file", f"{in_partition} AND id = 7", 7),
        ("`COUNT(*)`", "SELECT COUNT(*) FROM t", files),
    ]:
        with engines.ours(warehouse) as ours:
            cold = ours.sql(sql)[1]
            warm = bench.race(work, {OURS: (ours, sql)}, [[str(answer)]])
        bench.report.record(f"{files:,} files, {work}: first run", {OURS: cold})
        bench.report.record(f"{files:,} files, {work}: later runs", warm)


def start_up(bench: Bench) -> None:
    rows = Input(bench)
    progress("Start-up")
    files = str(rows.folder("input_1") / "bucket-0" / "*.parquet")
    script = (
        "import duckdb, sys; "
        "row = duckdb.execute('FROM read_parquet(?) LIMIT 1', sys.argv[1:]).fetchone(); "
        "print(*row, sep=',')"
    )
    sql = "SELECT * FROM input_1 LIMIT 1"
    commands: dict[str, list[str | Path]] = {
        OURS: [binary(), "--warehouse", rows.warehouse, "--format", "csv", "-c", sql],
        DUCKDB: [sys.executable, "-c", script, files],
    }
    costs: dict[str, list[Cost]] = {name: [] for name in commands}
    found = set()
    for _ in range(1 + 3 * bench.rounds):
        for name, command in commands.items():
            output, cost = run_once(*command)
            found.add((name, output.splitlines()[-1]))
            costs[name].append(cost)
    for name, line in found:
        row = line.split(",")
        expected = rows.expected(f"FROM versions WHERE revision = 1 AND id = {int(row[0])}")
        answers.check(f"the first row, {name}", expected, [row])
    medians = {name: summary(it[1:], median) for name, it in costs.items()}
    work = "Start-up to first row"
    bench.report.record(work, medians)
    bench.report.further.append(
        time_ratio(work, "DuckDB's Python module", medians[OURS], medians[DUCKDB], 2)
    )
