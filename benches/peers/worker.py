"""Puts a peer that is a Python module behind the protocol of `paimon-sql slt-engine`.

Each answer also has the seconds that the peer took to give Arrow data, so that it is not charged
for Python's spelling of the rows. A peer is imported only in its own process.
"""

import json
import sys
import time
from collections.abc import Callable
from typing import Any

import pyarrow as pa

Request = dict[str, Any]
Peer = Callable[[Request], list[pa.RecordBatch]]


def apache(warehouse: str) -> Peer:
    from pypaimon_rust.datafusion import SQLContext

    context = SQLContext()
    context.register_catalog("paimon", {"warehouse": warehouse})

    def run(request: Request) -> list[pa.RecordBatch]:
        if "sql" in request:
            return context.sql(request["sql"])
        context.register_catalog(request["catalog"], {"warehouse": request["warehouse"]})
        context.set_current_catalog("paimon")
        return []

    return run


def duckdb(scratch: str) -> Peer:
    import duckdb

    connection = duckdb.connect(
        config={"autoinstall_known_extensions": False, "temp_directory": scratch}
    )
    connection.execute("SET enable_progress_bar = false")

    def run(request: Request) -> list[pa.RecordBatch]:
        rows: Any = connection.sql(request["sql"])
        return [] if rows is None else list(rows.to_arrow_reader())

    return run


def delta(table: str) -> Peer:
    import pyarrow.parquet as pq
    from deltalake import DeltaTable, QueryBuilder, write_deltalake

    def run(request: Request) -> list[pa.RecordBatch]:
        if "load" in request:
            write_deltalake(table, pq.read_table(request["load"]))
        elif "merge" in request:
            rows = pq.read_table(request["merge"])
            merge = DeltaTable(table).merge(rows, "t.id = s.id", source_alias="s", target_alias="t")
            merge.when_matched_update_all().when_not_matched_insert_all().execute()
        else:
            query = QueryBuilder().register("t", DeltaTable(table)).execute(request["sql"])
            return list(pa.table(query).to_batches())
        return []

    return run


def spell(value: object) -> str:
    return "NULL" if value is None else str(value)


def main(name: str, folder: str) -> None:
    peer = {"apache": apache, "duckdb": duckdb, "delta": delta}[name](folder)
    for line in sys.stdin:
        request = json.loads(line)
        start = time.perf_counter()
        batches = peer(request)
        seconds = time.perf_counter() - start
        rows = [
            list(map(spell, row))
            for batch in batches
            for row in zip(*(column.to_pylist() for column in batch.columns), strict=True)
        ]
        print(json.dumps({"result": rows, "seconds": seconds}), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
