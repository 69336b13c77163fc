"""Loading, upserting, scanning and looking up keys in a primary-key table."""

import os
import random
from statistics import fmean, median

from peers import answers, engines
from peers.bench import Bench, progress
from peers.engines import APACHE, DELTA, DUCKDB, OURS, Cost, Engine, quoted, summary
from peers.workloads.rows import STEPS, TOTALS, Input, Kind

COMPACTED = "Our scan after full compaction"
LOOKUPS = 50
TABLE = {OURS: "ours", APACHE: "theirs"}


def run(bench: Bench) -> None:
    rows = Input(bench)
    expected = rows.expected(TOTALS + "latest")
    load(bench, rows)
    with engines.delta(bench.scratch / "delta") as delta:
        delta.ask({"load": str(rows.file(0))})
    with engines.delta(bench.scratch / "delta") as delta:
        upsert(bench, rows, delta)
        answers.check("after delta-rs's merges", expected, delta.sql(TOTALS + "t")[0])
    compact_copy(bench, rows)
    with (
        engines.ours(rows.warehouse) as ours,
        engines.ours(rows.warehouse) as second,
        engines.apache(rows.warehouse) as apache,
        engines.duckdb(bench.scratch) as duckdb,
    ):
        files = quoted(rows.folder("ours") / "bucket-*" / "*.parquet")
        newest = "row_number() OVER (PARTITION BY id ORDER BY _SEQUENCE_NUMBER DESC) = 1"
        runs = {
            OURS: (ours, TOTALS + "ours"),
            APACHE: (apache, TOTALS + "theirs"),
            DUCKDB: (duckdb, TOTALS + f"(FROM read_parquet({files}) QUALIFY {newest})"),
            COMPACTED: (second, TOTALS + "compacted"),
        }
        costs = bench.race("Merged scan", runs, expected)
    bench.report.against_peers("Merged scan", costs, {APACHE: 0.4, DUCKDB: 0.33, COMPACTED: 2})
    look_up(bench, rows)


def load(bench: Bench, rows: Input) -> None:
    costs: dict[str, list[Cost]] = {OURS: [], APACHE: []}
    for _ in range(bench.rounds):
        progress("Keyed load")
        for start in (engines.ours, engines.apache):
            with start(rows.warehouse) as engine:
                engine.sql(f"DROP TABLE IF EXISTS {TABLE[engine.name]}")
                Kind().create(engine, TABLE[engine.name])
                os.sync()
                costs[engine.name].append(Kind().insert(engine, TABLE[engine.name], 0))
    medians = {name: summary(it, median) for name, it in costs.items()}
    bench.report.against_peers("Keyed load", medians, {APACHE: 0.4})


def upsert(bench: Bench, rows: Input, delta: Engine) -> None:
    costs: dict[str, list[Cost]] = {OURS: [], APACHE: [], DELTA: []}
    with engines.ours(rows.warehouse) as ours, engines.apache(rows.warehouse) as apache:
        for step in STEPS[1:]:
            progress("Keyed upsert")
            for engine in (ours, apache):
                # The peers leave their writes unsynced, and the next engine must not pay for that.
                os.sync()
                costs[engine.name].append(Kind().insert(engine, TABLE[engine.name], step))
            costs[DELTA].append(delta.ask({"merge": str(rows.file(step))})[1])
    means = {name: summary(it, fmean) for name, it in costs.items()}
    bench.report.against_peers("Keyed upsert", means, {APACHE: 0.4, DELTA: 0.25})


def compact_copy(bench: Bench, rows: Input) -> None:
    progress("Full compaction")
    rows.copy("ours", "compacted")
    os.sync()
    with engines.ours(rows.warehouse) as ours:
        stored = int(ours.sql("SELECT SUM(record_count) FROM `compacted$files`")[0][0][0])
        cost = ours.sql("CALL sys.compact(`table` => 'default.compacted')")[1]
    rate = stored / cost.seconds / 1e6
    bench.report.record(f"Full compaction, {rate:.1f} million rows a second", {OURS: cost})


def look_up(bench: Bench, rows: Input) -> None:
    progress("Key lookup")
    keys = random.Random(0).sample(range(rows.count), 1 + LOOKUPS)
    found = rows.expected(f"FROM latest WHERE id IN {tuple(keys)}")
    costs: dict[str, list[Cost]] = {OURS: [], APACHE: []}
    with engines.ours(rows.warehouse) as ours, engines.apache(rows.warehouse) as apache:
        for key in keys:
            for engine in (ours, apache):
                answer, cost = engine.sql(f"SELECT * FROM {TABLE[engine.name]} WHERE id = {key}")
                expected = [row for row in found if row[0] == str(key)]
                answers.check(f"key {key}, {engine.name}", expected, answer)
                costs[engine.name].append(cost)
    means = {name: summary(it[1:], fmean) for name, it in costs.items()}
    bench.report.against_peers("Key lookup", means, {APACHE: 0.2})
