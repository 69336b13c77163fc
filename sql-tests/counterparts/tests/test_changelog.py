"""Java's streaming reader gets the same changes from our commits as from its own, and so do we."""

import pytest
from kinds import DYNAMIC, FIXED, KEY, SUM, VECTORS, Kind, name_of

LOOKUP = {"changelog-producer": "lookup"}
FULL = {"changelog-producer": "full-compaction"}
STREAMING = {"execution.runtime-mode": "streaming", "scan.bounded.mode": "latest-snapshot"}
PRODUCERS = [
    Kind("none", KEY, FIXED),
    Kind("input", KEY, FIXED | {"changelog-producer": "input"}),
    Kind("lookup", KEY, FIXED | LOOKUP),
    Kind("lookup_dynamic", KEY, DYNAMIC | LOOKUP),
    Kind("lookup_vectors", KEY, FIXED | LOOKUP | VECTORS),
    Kind("lookup_aggregation", KEY, FIXED | LOOKUP | SUM),
    Kind("lookup_first_row", KEY, FIXED | LOOKUP | {"merge-engine": "first-row"}),
    Kind(
        "lookup_deduplicated", KEY, FIXED | LOOKUP | {"changelog-producer.row-deduplicate": "true"}
    ),
    Kind("full_compaction", KEY, FIXED | FULL),
    Kind("full_compaction_partial", KEY, FIXED | FULL | {"merge-engine": "partial-update"}),
]


def streamed(ours, statement):
    for key, value in STREAMING.items():
        ours.sql(f"SET '{key}' = '{value}'")
    try:
        return ours.sql(statement)
    finally:
        for key in STREAMING:
            ours.sql(f"RESET '{key}'")


@pytest.mark.parametrize("kind", PRODUCERS, ids=name_of)
def test_changes(kind, table, ours, java):
    twin = f"{table}_by_java"
    model = kind.create(ours, table)
    kind.create(ours, twin)

    def compact():
        ours.compact(table)
        java.compact(twin)

    rows = []
    for _ in range(3):
        rows = model.write_some()
        ours.write(table, rows)
        java.write(twin, rows)
        compact()
    ours.write(table, rows)
    java.write(twin, rows)
    compact()
    if kind.takes_dml:
        ours.sql(f"DELETE FROM {table} WHERE id < 10")
        java.write(twin, model.delete(lambda row: row[1] < 10), "-D")
        compact()

    # Only the changes of one key have an order.
    expected = sorted(java.changes(twin), key=lambda change: change[1:3])
    assert len(expected) > len(rows)
    assert sorted(java.changes(table), key=lambda change: change[1:3]) == expected
    followed = streamed(ours, f"SELECT * FROM {twin} /*+ OPTIONS('scan.snapshot-id' = '1') */")
    assert sorted(followed, key=lambda change: change[1:3]) == expected


def test_java_takes_over_our_consumer(table, ours, java):
    ours.sql(f"CREATE TABLE {table} (n INT)")
    ours.sql(f"INSERT INTO {table} VALUES (1)")
    follow = f"SELECT * FROM {table} /*+ OPTIONS('consumer-id' = 'job') */"
    assert streamed(ours, follow) == [("+I", "1")]
    ours.sql(f"INSERT INTO {table} VALUES (2)")
    assert java.changes(table, {"consumer-id": "job"}) == [("+I", "2")]


def test_a_pipe_resumes_after_java_has_expired_its_commits(table, ours, java):
    brief = "'snapshot.num-retained.min' = '1', 'snapshot.num-retained.max' = '1'"
    ours.sql(f"CREATE TABLE {table} (n INT) WITH ({brief})")
    ours.sql(f"CREATE TABLE {table}_source AS SELECT 1 AS n")
    pipe = f"INSERT INTO {table} SELECT * FROM {table}_source"
    streamed(ours, pipe)
    java.write(table, [(2,)])
    users = f"SELECT commit_user FROM {table}$snapshots WHERE commit_user LIKE 'pipe%'"
    assert ours.sql(users) == []
    ours.sql(f"INSERT INTO {table}_source VALUES (3)")
    streamed(ours, pipe)
    assert java.read(table) == [("1",), ("2",), ("3",)]
