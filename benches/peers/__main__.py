"""The command line of `benches/run`."""

import argparse
import os
import re
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path

from peers import chart
from peers.bench import Bench
from peers.engines import BenchError
from peers.report import Report
from peers.workloads import FURTHER, HEADLINE

WORKLOADS = HEADLINE | FURTHER
GROUPS = {"headline": list(HEADLINE), "further": list(FURTHER), "all": list(WORKLOADS)}


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "benches/run", description="Measures paimon-sql beside its peers, and prints Markdown."
    )
    add = parser.add_argument
    names = [*GROUPS, *WORKLOADS]
    add("workloads", nargs="*", help=f"of {', '.join(names)}; by default headline")
    add("--scale", type=float, default=1, help="multiplies every workload's size")
    add("--rounds", type=int, default=3, help="how often each query is timed")
    add("--queries", type=int, nargs="+", choices=range(1, 23), metavar="N", help="of TPC-H")
    add("--chart", type=Path, metavar="FILE", help="where to draw the headline ratios, as SVG")
    add("--data", type=Path, metavar="FOLDER", help="holds inputs, which are kept, and tables")
    parsed = parser.parse_args()
    if unknown := [name for name in parsed.workloads if name not in names]:
        parser.error(f"there is no workload {unknown[0]}; choose from {', '.join(names)}")
    if parsed.scale <= 0 or parsed.rounds <= 0:
        parser.error("--scale and --rounds must be above zero")
    return parsed


def setting(scale: float) -> str:
    model = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()) or ["unnamed"]
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    peers = (f"`{name}` {version(name)}" for name in ("pypaimon-rust", "duckdb", "deltalake"))
    return (
        f"Scale {scale:g}, on Linux with {len(os.sched_getaffinity(0))} {model[0]} cores and "
        f"{memory:.0f} GiB of memory.\nThe peers are {', '.join(peers)}."
    )


def main() -> int:
    given = arguments()
    data = (given.data or Path(os.environ["BENCHES_CACHE"]) / "data").absolute()
    data.mkdir(parents=True, exist_ok=True)
    chosen = {name for word in given.workloads or ["headline"] for name in GROUPS.get(word, [word])}
    queries = given.queries or list(range(1, 23))
    report, failures = Report(), []
    for name in filter(chosen.__contains__, WORKLOADS):
        with tempfile.TemporaryDirectory(prefix="tables-", dir=data) as scratch:
            bench = Bench(given.scale, given.rounds, queries, data, Path(scratch), report)
            try:
                WORKLOADS[name](bench)
            except BenchError as error:
                print(f"error: {error}", file=sys.stderr)
                failures.append(name)
    verdict = f"**These failed: {', '.join(failures)}.**" if failures else "All answers agree."
    print(f"{setting(given.scale)} {verdict}\n\n{report.markdown()}")
    if report.headline:
        path = given.chart or data / "performance.svg"
        path.write_text(chart.svg(report.headline))
        print(f"The chart is in {path}", file=sys.stderr)
    return 1 if failures else 0


sys.exit(main())
