"""Measures the peak resident memory of paimon-sql under a memory limit.

Each step is a process of its own, whose peak the kernel reports when it ends. This fails if a
step gives a wrong answer, or peaks at twice the limit or more.
"""

import argparse
import os
import re
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

DESCRIPTORS = 1024
PARTITIONS = 5000
RUNS = 40
# A prime, so multiplying by it shuffles the numbers below any smaller count.
SHUFFLE = 2_654_435_761
COLUMNS = "id BIGINT NOT NULL, n BIGINT, part INT, a STRING, b STRING, c STRING"
TOTALS = "SELECT COUNT(*), SUM(id), MIN(CHAR_LENGTH(a) + CHAR_LENGTH(b) + CHAR_LENGTH(c)) FROM t"


@dataclass(frozen=True)
class Step:
    name: str
    sql: str
    answer: str = ""
    """A pattern for its last row."""


def create(key: str, options: str, partitioned: bool = False) -> str:
    key = key and f", PRIMARY KEY ({key}) NOT ENFORCED"
    partitions = "PARTITIONED BY (part)" if partitioned else ""
    return f"CREATE TABLE t ({COLUMNS}{key}) {partitions} WITH ({options});"


def insert(rows: int, start: int = 0, step: int = 1, partitions: int = PARTITIONS) -> str:
    """Rows of 128 bytes, whose keys are some of the numbers below `rows` in shuffled order."""
    text = "CAST(n AS STRING)"
    values = f"MD5({text}), MD5('b' || {text}), LPAD({text}, 44, 'a note about number ')"
    return (
        f"INSERT INTO t SELECT MOD(n * {SHUFFLE}, {rows}), n, CAST(MOD(n, {partitions}) AS INT), "
        f"{values} FROM generate_series({start}, {rows - 1}, {step}) AS numbers(n);"
    )


def scan(name: str, rows: int) -> Step:
    return Step(name, TOTALS, f"{rows},{rows * (rows - 1) // 2},108")


ONE_BUCKET = "'bucket' = '1', 'write-only' = 'true'"
COMPACT = "CALL sys.compact('default.t')"


def one_bucket(rows: int) -> Iterator[Step]:
    yield Step("Load one bucket", create("id", ONE_BUCKET) + insert(rows))
    yield Step("Upsert a tenth", insert(rows, step=10))
    yield scan("Scan, merging", rows)
    yield Step("Compact", COMPACT)
    yield scan("Scan, compacted", rows)


def many_runs(rows: int) -> Iterator[Step]:
    inserts = "".join(insert(rows, run, RUNS) for run in range(RUNS))
    yield Step(f"Load one bucket as {RUNS} runs", create("id", ONE_BUCKET) + inserts)
    yield scan(f"Scan {RUNS} runs", rows)
    yield Step(f"Compact {RUNS} runs", COMPACT)
    yield scan("Scan, compacted", rows)


def partitions(rows: int) -> Iterator[Step]:
    for kind, key in (("append", ""), ("primary key", "part, id")):
        table = create(key, "'bucket' = '-1'", partitioned=True)
        yield Step(f"Load {PARTITIONS} partitions, {kind}", table + insert(rows))
        yield scan("Scan them", rows)
        yield Step("", "DROP TABLE t")


def indexes(rows: int) -> Iterator[Step]:
    for kind, partitioned in (("dynamic buckets", False), ("keys across partitions", True)):
        table = create("id", "'bucket' = '-1'", partitioned)
        yield Step(f"Load {kind}", table + insert(rows, partitions=3))
        yield Step("Upsert a tenth", insert(rows, step=10, partitions=4))
        yield scan("Scan them", rows)
        yield Step("", "DROP TABLE t")


def queries(rows: int) -> Iterator[Step]:
    yield Step("Load an append table", create("", "'bucket' = '-1'") + insert(rows))
    sort = f"SELECT id, a, b, c FROM t ORDER BY id OFFSET {rows - 1} ROWS"
    yield Step("Sort all rows", sort, f"{rows - 1},.*")
    groups = "SELECT a, b, COUNT(*) AS copies FROM t GROUP BY a, b"
    yield Step("Group by two strings", f"SELECT COUNT(*), MAX(copies) FROM ({groups})", f"{rows},1")


WORKLOADS: dict[str, Callable[[int], Iterator[Step]]] = {
    it.__name__.replace("_", "-"): it
    for it in (one_bucket, many_runs, partitions, indexes, queries)
}


def measure(command: list[str], step: Step) -> tuple[float, float, int]:
    """The step's seconds, those of the processor, and its peak in MiB."""
    start = time.monotonic()
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        process = subprocess.Popen([*command, "-c", step.sql], stdout=output, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        output.seek(0)
        errors.seek(0)
        if status != 0:
            sys.exit(f"{step.name} failed: {errors.read()}")
        if step.answer and not re.fullmatch(step.answer, answer := output.readlines()[-1].strip()):
            sys.exit(f"{step.name} gave {answer}, and not {step.answer}")
    peak = usage.ru_maxrss >> (20 if sys.platform == "darwin" else 10)
    return time.monotonic() - start, usage.ru_utime + usage.ru_stime, peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", help="a release build of paimon-sql")
    parser.add_argument("--rows", type=int, default=8_000_000)
    parser.add_argument("--limit", type=int, default=256, help="the memory limit in MiB")
    parser.add_argument("--only", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    arguments = parser.parse_args()
    resource.setrlimit(resource.RLIMIT_NOFILE, (DESCRIPTORS, DESCRIPTORS))
    options = ["--memory-limit", f"{arguments.limit}M", "--format", "csv"]
    highest = 0
    print("| Step | Peak, MiB | CPU, s | Elapsed, s |\n|---|--:|--:|--:|")
    for name in arguments.only:
        with tempfile.TemporaryDirectory() as warehouse:
            for step in WORKLOADS[name](arguments.rows):
                elapsed, cpu, peak = measure([arguments.binary, "-w", warehouse, *options], step)
                highest = max(highest, peak)
                if step.name:
                    print(f"| {step.name} | {peak} | {cpu:.1f} | {elapsed:.1f} |", flush=True)
    if highest >= 2 * arguments.limit:
        sys.exit(f"the highest peak, {highest} MiB, is at least twice the limit")


if __name__ == "__main__":
    main()
