"""Java Paimon 0.9, through `java/Bridge.java`. Its classes say what each action does."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from engines.process import Process
from engines.rows import Row, Value, spelled


def start_jvm(temporary: Path, classpath: str = "JAVA_PAIMON_CLASSPATH") -> Process:
    return Process(
        "java",
        "-XX:TieredStopAtLevel=1",
        "-XX:+UseSerialGC",
        "-Duser.timezone=UTC",
        f"-Djava.io.tmpdir={temporary}",
        *("-cp", os.environ[classpath]),
        "Bridge",
    )


@dataclass
class Java:
    jvm: Process
    warehouse: Path
    catalog_options: Mapping[str, str] = field(default_factory=dict)

    def _ask(self, action: str, **request: object) -> Any:  # noqa: ANN401
        catalog = {"warehouse": str(self.warehouse), "catalog": self.catalog_options}
        return self.jvm.ask({"action": action, **catalog, **request})

    def create(self, table: str, string_columns: Iterable[str]) -> None:
        self._ask("create", table=table, columns=list(string_columns))

    @contextmanager
    def locked(self, table: str) -> Iterator[None]:
        self._ask("lock", table=table)
        try:
            yield
        finally:
            self._ask("unlock")

    def tables(self) -> dict[str, list[str]]:
        return dict(self._ask("list"))

    def read(self, table: str, options: Mapping[str, str] | None = None) -> list[Row]:
        return sorted(spelled(self._ask("read", table=table, options=options or {})))

    def candidates(self, table: str, column: str, value: Value) -> list[Row]:
        return spelled(self._ask("candidates", table=table, columns=[column], value=value))

    def missed(self, table: str, columns: Iterable[str]) -> list[str]:
        return sorted(self._ask("missed", table=table, columns=list(columns)))

    def changes(self, table: str, options: Mapping[str, str] | None = None) -> list[Row]:
        return spelled(self._ask("changes", table=table, options=options or {}))

    def write(self, table: str, rows: Iterable[Iterable[Value]], kind: str = "+I") -> None:
        self._ask("write", table=table, rows=[[kind, *row] for row in rows])

    def compact(self, table: str, options: Mapping[str, str] | None = None) -> None:
        self._ask("compact", table=table, options=options or {})
