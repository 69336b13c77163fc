"""The rows of the keyed workloads: a load in shuffled order, and upserts of scattered keys."""

import shutil
from dataclasses import dataclass, field
from pathlib import Path

from peers import engines
from peers.bench import Bench, progress
from peers.engines import Cost, Engine, Rows, quoted

UPSERTS = 4
STEPS = range(1 + UPSERTS)
COLUMNS = (
    "id BIGINT NOT NULL, revision INT, quantity INT, views BIGINT, score DOUBLE, "
    "price DECIMAL(12, 2), category STRING, token STRING"
)
# Scores are quarters, so that their sum does not depend on its order.
VALUES = """
    id, {step} AS revision, (hash(id, {step}, 1) % 1000)::INT AS quantity,
    (hash(id, {step}, 2) % 1000000000)::BIGINT AS views,
    (hash(id, {step}, 3) % 4000000)::DOUBLE / 4 AS score,
    ((hash(id, {step}, 4) % 10000000) * 0.01)::DECIMAL(12, 2) AS price,
    'category-' || hash(id, {step}, 5) % 20 AS category, md5(id || '/' || {step}) AS token
"""
TOTALS = (
    "SELECT COUNT(*), SUM(id), SUM(revision), SUM(quantity), SUM(views), SUM(score), SUM(price), "
    "MIN(category), MAX(token) FROM "
)


@dataclass(frozen=True)
class Kind:
    """A primary-key table."""

    key: str = "id"
    options: dict[str, str] = field(default_factory=dict)
    columns: str = COLUMNS
    select: str = "*"
    """Makes its columns from those of the input."""

    def create(self, engine: Engine, name: str) -> None:
        options = {"bucket": "4", "write-only": "true", "file.compression": "zstd"} | self.options
        listed = ", ".join(f"'{key}' = '{value}'" for key, value in options.items())
        key = f"PRIMARY KEY ({self.key}) NOT ENFORCED"
        engine.sql(f"CREATE TABLE {name} ({self.columns}, {key}) WITH ({listed})")

    def insert(self, engine: Engine, name: str, step: int) -> Cost:
        return engine.sql(f"INSERT INTO {name} SELECT {self.select} FROM input_{step}")[1]


class Input:
    """Step 0 is the load. Each step is a Parquet file, and the append table `input_<step>`."""

    def __init__(self, bench: Bench, times: int = 1) -> None:
        self.count = bench.scaled(5_000_000, least=100) * times
        self.warehouse = bench.scratch / f"warehouse-{times}"
        self._scratch = bench.scratch
        self._files = bench.input(f"keyed-{self.count}", self._generate)
        progress(f"copying {self.count} rows into append tables")
        with engines.ours(self.warehouse) as ours:
            for step in STEPS:
                location = quoted(self.file(step))
                ours.sql(f"CREATE EXTERNAL TABLE file_{step} STORED AS PARQUET LOCATION {location}")
                ours.sql(f"CREATE TABLE input_{step} AS SELECT * FROM file_{step}")

    def file(self, step: int) -> Path:
        return self._files / f"{step}.parquet"

    def folder(self, table: str) -> Path:
        return self.warehouse / "default.db" / table

    def copy(self, table: str, name: str) -> None:
        shutil.copytree(self.folder(table), self.folder(name))

    def expected(self, query: str) -> Rows:
        """DuckDB's answer, where `versions` is the rows of all steps, and `latest` the newest."""
        files = quoted(self._files / "*.parquet")
        newest = "SELECT id, MAX(revision) AS revision FROM versions GROUP BY id"
        with engines.duckdb(self._scratch) as duckdb:
            duckdb.sql(f"CREATE VIEW versions AS FROM read_parquet({files})")
            duckdb.sql(f"CREATE VIEW latest AS FROM versions JOIN ({newest}) USING (id, revision)")
            return duckdb.sql(query)[0]

    def _generate(self, folder: Path) -> None:
        with engines.duckdb(self._scratch) as duckdb:
            for step in STEPS:
                count = self.count // 5 if step else self.count
                keys = f"FROM range({self.count}) keys(id) ORDER BY hash(id, {step}) LIMIT {count}"
                rows = f"SELECT {VALUES.format(step=step)} FROM ({keys})"
                duckdb.sql(f"COPY ({rows}) TO {quoted(folder / f'{step}.parquet')}")
