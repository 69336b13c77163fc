"""One-row inserts into a primary-key table with default options."""

import os
from statistics import fmean

from peers import answers, engines
from peers.bench import Bench, progress
from peers.engines import APACHE, OURS, Cost, summary
from peers.report import time_ratio

# The engines take turns in stretches, so that few of our syncs flush the other's writes.
STRETCH = 20


def run(bench: Bench) -> None:
    progress("Small commits")
    count = bench.scaled(500, least=STRETCH)
    costs: dict[str, list[Cost]] = {OURS: [], APACHE: []}
    with (
        engines.ours(bench.scratch / "ours") as ours,
        engines.apache(bench.scratch / "theirs") as apache,
    ):
        for engine in (ours, apache):
            engine.sql("CREATE TABLE t (id BIGINT, name STRING, PRIMARY KEY (id) NOT ENFORCED)")
        for first in range(0, count, STRETCH):
            for engine in (ours, apache):
                os.sync()
                for key in range(first, min(first + STRETCH, count)):
                    cost = engine.sql(f"INSERT INTO t VALUES ({key}, 'row {key}')")[1]
                    costs[engine.name].append(cost)
        expected = [[str(key), f"row {key}"] for key in range(count)]
        for engine in (ours, apache):
            answers.check(f"commits, {engine.name}", expected, engine.sql("SELECT * FROM t")[0])

    means = {name: summary(it, fmean) for name, it in costs.items()}
    bench.report.against_peers("Small commits", means, {APACHE: 0.2})
    fifth = count // 5
    early, late = summary(costs[OURS][:fifth], fmean), summary(costs[OURS][-fifth:], fmean)
    work = f"Small commits, last {fifth}"
    bench.report.headline.append(time_ratio(work, f"Our first {fifth}", late, early, 1.5))
