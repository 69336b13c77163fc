"""TPC-H on one and on two executors of one core each, and the size of a cluster's messages."""

import os
import re
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path
from statistics import geometric_mean

from peers import engines
from peers.bench import Bench, progress
from peers.engines import BenchError, binary, run_once, summary
from peers.report import Ratio, size, table, time_ratio
from peers.workloads import tpch

ONE, TWO, LOCAL = "One executor", "Two executors", "No cluster"
START_SECONDS = 60


class Cluster:
    """Its processes end with `stack`. Each executor is held to a core of its own."""

    def __init__(self, stack: ExitStack, folder: Path, warehouse: Path, executors: int) -> None:
        cores = sorted(os.sched_getaffinity(0))
        if len(cores) < executors:
            raise BenchError(f"{executors} executors need as many cores")
        folder.mkdir()
        scheduler = [str(binary()), "scheduler", "--bind", "127.0.0.1:0"]
        self.scheduler_log = folder / "scheduler"
        address = start(stack, self.scheduler_log, scheduler).split()[-1]
        self.logs = [folder / f"executor-{core}" for core in cores[:executors]]
        for core, log in zip(cores, self.logs, strict=False):
            executor = [str(binary()), "executor", "--scheduler", address, "--cores", "1"]
            start(stack, log, ["taskset", "--cpu-list", str(core), *executor])
        self.client = stack.enter_context(engines.ours(warehouse, "--cluster", address))

    def counts(self, name: str) -> list[list[int]]:
        """A count of each task that each executor has logged."""
        found = (re.findall(rf" {name}=(\d+)", log.read_text()) for log in self.logs)
        return [list(map(int, counts)) for counts in found]


def start(stack: ExitStack, log: Path, command: list[str]) -> str:
    """Gives the first line of its log."""
    variables = os.environ | {"TMPDIR": str(log.parent)}
    with log.open("w") as output:
        process = stack.enter_context(subprocess.Popen(command, stderr=output, env=variables))
    stack.callback(process.kill)
    deadline = time.monotonic() + START_SECONDS
    while "\n" not in log.read_text():
        if process.poll() is not None or time.monotonic() > deadline:
            raise BenchError(f"{command} did not start")
        time.sleep(0.02)
    return log.read_text().splitlines()[0]


def run(bench: Bench) -> None:
    warehouse = tpch.load(bench)
    queries = run_once(binary("tpch-queries"), str(bench.scale))[0].splitlines()
    with ExitStack() as stack:
        local = stack.enter_context(engines.ours(warehouse))
        one = Cluster(stack, bench.scratch / "one", warehouse, 1)
        two = Cluster(stack, bench.scratch / "two", warehouse, 2)
        costs = {}
        for number in bench.queries:
            sql = queries[number - 1]
            runs = {LOCAL: (local, sql), ONE: (one.client, sql), TWO: (two.client, sql)}
            costs[number] = bench.race(f"cluster, query {number}", runs)
        compare_reads(bench, one, two)
        measure_messages(bench, one)

    means = {name: summary((it[name] for it in costs.values()), geometric_mean) for name in runs}
    for against in ONE, LOCAL:
        ratio = time_ratio("TPC-H on two executors", against, means[TWO], means[against], None)
        bench.report.further.append(ratio)
    rows = (
        [str(number), *(f"{cost[name].seconds * 1000:.0f}" for name in runs)]
        for number, cost in costs.items()
    )
    bench.report.details.append(table("TPC-H on a cluster, in ms", ["Query", *runs], rows, 1))


def compare_reads(bench: Bench, one: Cluster, two: Cluster) -> None:
    """If each of two executors reads only its share, together they read what one does."""
    [alone], shares = (
        [sum(counts) // (1 + bench.rounds) for counts in cluster.counts("bytes_read")]
        for cluster in (one, two)
    )
    for whose, read, most in ("both", sum(shares), 1.05), ("the busier", max(shares), 0.6):
        work = f"TPC-H on two executors: table bytes read by {whose}"
        bench.report.further.append(Ratio(work, ONE, size(read), size(alone), read / alone, most))


def measure_messages(bench: Bench, cluster: Cluster) -> None:
    """On a table with the 16 columns of `lineitem`, and a file for each day."""
    progress("cluster, messages")
    sql = cluster.client.sql
    sql("SET 'datafusion.execution.target_partitions' = '1'")
    sql("CREATE TABLE days PARTITIONED BY (l_shipdate) AS SELECT * FROM lineitem LIMIT 10000")
    answer_bytes = cluster.counts("bytes_written")[0][-1]
    files = int(sql("SELECT COUNT(*) FROM `days$files`")[0][0][0])
    sql("SELECT MAX(l_comment) FROM days")
    plan_bytes = int(re.findall(r" plan_bytes=(\d+)", cluster.scheduler_log.read_text())[-1])
    rows = [
        ["Plan of a scan", f"{plan_bytes / files:.0f}"],
        ["Answer of a write", f"{answer_bytes / files:.0f}"],
    ]
    title = f"Messages about {files} files"
    bench.report.details.append(table(title, ["Message", "Bytes for each file"], rows, 1))
