"""paimon-sql, through `slt-engine`."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from engines.process import Process
from engines.rows import Row, Value, literal, spelled


class Ours:
    def __init__(self, warehouse: Path | str, options: Mapping[str, str] | None = None) -> None:
        flags = [f"--option={key}={value}" for key, value in (options or {}).items()]
        command = [os.environ["PAIMON_SQL"], "-w", str(warehouse), *flags, "slt-engine"]
        self._process = Process(*command)
        self.sql("SET 'table.local-time-zone' = 'UTC'")

    def sql(self, statement: str) -> list[Row]:
        return spelled(self._process.ask({"sql": statement}))

    def read(self, table: str) -> list[Row]:
        return sorted(self.sql(f"SELECT * FROM {quoted(table)}"))

    def write(self, table: str, rows: Iterable[Iterable[Value]]) -> None:
        values = ", ".join(f"({', '.join(map(literal, row))})" for row in rows)
        self.sql(f"INSERT INTO {quoted(table)} VALUES {values}")

    def compact(self, table: str) -> None:
        self.sql(f"CALL sys.compact(`table` => '{table}')")

    def close(self) -> None:
        self._process.close()


def quoted(table: str) -> str:
    """`database.table` in backticks."""
    return ".".join(f"`{part}`" for part in table.split("."))
