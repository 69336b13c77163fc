"""The keyed workload on other kinds of table and at another size, each against our own time."""

from dataclasses import replace
from statistics import fmean, median

from peers import answers, engines
from peers.bench import Bench, progress
from peers.engines import OURS, Cost, summary
from peers.report import Ratio, size, time_ratio
from peers.workloads.rows import COLUMNS, STEPS, TOTALS, Input, Kind

SUMMED = ["quantity", "views", "score", "price"]
SUMS = {f"fields.{name}.aggregate-function": "sum" for name in SUMMED}
KINDS = {
    "Partial update": (Kind(options={"merge-engine": "partial-update"}), 2),
    "Aggregation": (Kind(options={"merge-engine": "aggregation"} | SUMS), 2),
    "String key": (
        Kind("name", {}, f"{COLUMNS}, name STRING", "*, 'customer-' || CAST(id AS STRING)"),
        None,
    ),
    "Composite key": (
        Kind("shop, id", {}, f"{COLUMNS}, shop INT", "*, CAST(id % 100 AS INT)"),
        None,
    ),
    "One bucket": (Kind(options={"bucket": "1"}), None),
}
GROWTH = 10
GROWTH_LIMIT_BYTES = 1 << 30


def measure(bench: Bench, rows: Input, work: str, kind: Kind, *flags: str) -> dict[str, Cost]:
    progress(work)
    expected = rows.expected(TOTALS + "latest")
    if kind.options.get("merge-engine") == "aggregation":
        sums = ", ".join(f"SUM({name}) AS {name}" for name in SUMMED)
        summed = f"(SELECT id, {sums} FROM versions GROUP BY id)"
        others = f"(SELECT * EXCLUDE ({', '.join(SUMMED)}) FROM latest)"
        expected = rows.expected(TOTALS + f"{summed} JOIN {others} USING (id)")
    with engines.ours(rows.warehouse, *flags) as ours:
        ours.sql("DROP TABLE IF EXISTS t")
        kind.create(ours, "t")
        load, *upserts = (kind.insert(ours, "t", step) for step in STEPS)
    with engines.ours(rows.warehouse, *flags) as ours:
        scan = bench.race(f"{work}: scan", {OURS: (ours, TOTALS + "t")}, expected)[OURS]
    costs = {"load": load, "upsert": summary(upserts, fmean), "scan": scan}
    for step, cost in costs.items():
        bench.report.record(f"{work}: {step}", {OURS: cost})
    return costs


def table_kinds(bench: Bench) -> None:
    rows = Input(bench)
    usual = measure(bench, rows, "Keyed table", Kind())
    for work, (kind, target) in KINDS.items():
        for step, cost in measure(bench, rows, work, kind).items():
            ratio = time_ratio(f"{work}: {step}", "The keyed table", cost, usual[step], target)
            bench.report.further.append(ratio)


def deletion_vectors(bench: Bench) -> None:
    """The same files of an append table, before and after a twentieth of their rows are deleted."""
    rows = Input(bench)
    doomed = "views % 20 = 0"
    with engines.ours(rows.warehouse) as ours:
        ours.sql(
            "CREATE TABLE whole WITH ('deletion-vectors.enabled' = 'true') AS SELECT * FROM input_0"
        )
        rows.copy("whole", "thinned")
        ours.sql(f"DELETE FROM thinned WHERE {doomed}")
    costs: dict[str, list[Cost]] = {"whole": [], "thinned": []}
    loaded = TOTALS + "versions WHERE revision = 0"
    expected = rows.expected(loaded), rows.expected(f"{loaded} AND NOT {doomed}")
    with engines.ours(rows.warehouse) as ours:
        for _ in range(1 + 3 * bench.rounds):
            for (name, all_costs), answer in zip(costs.items(), expected, strict=True):
                actual, cost = ours.sql(TOTALS + name)
                answers.check(f"deletion vectors, {name}", answer, actual)
                all_costs.append(cost)
    whole, thinned = (summary(it[1:], median) for it in costs.values())
    work = "Scan with deletion vectors"
    bench.report.record(work, {OURS: thinned})
    bench.report.further.append(time_ratio(work, "The same files without", thinned, whole, 1.15))


def growth(bench: Bench) -> None:
    flags = "--memory-limit", str(GROWTH_LIMIT_BYTES)
    small, large = (
        measure(bench, Input(bench, times), f"{times}× the rows, limited", Kind(), *flags)
        for times in (1, GROWTH)
    )
    work, add = f"{GROWTH}× the rows", bench.report.further.append
    for step, cost in large.items():
        linear = replace(small[step], seconds=small[step].seconds * GROWTH)
        add(time_ratio(f"{work}: {step}", f"{GROWTH}× the time", cost, linear, 1.3))
    peak, limit = max(cost.peak_bytes for cost in large.values()), GROWTH_LIMIT_BYTES
    add(Ratio(f"{work}: peak memory", "`--memory-limit`", size(peak), size(limit), peak / limit, 1))
