"""paimon-sql as a command, on a warehouse in any store."""

import csv
import os
import subprocess
from dataclasses import dataclass, field

from engines.process import EngineError


@dataclass
class Script:
    warehouse: str
    options: dict[str, str]
    # All of its environment, so that no key or endpoint of the user's gets in.
    variables: dict[str, str] = field(default_factory=dict)
    cluster: str | None = None

    def spawn(self, sql: str) -> subprocess.Popen[str]:
        options = [f"-o{key}={value}" for key, value in self.options.items()]
        options += ["--cluster", self.cluster] if self.cluster else []
        command = [os.environ["PAIMON_SQL"], "-w", self.warehouse, *options, "--format", "csv"]
        pipe = subprocess.PIPE
        return subprocess.Popen(
            [*command, "-c", sql], stdout=pipe, stderr=pipe, encoding="utf-8", env=self.variables
        )

    def run(self, sql: str) -> list[list[str]]:
        """The rows that it prints, less the first header."""
        return finish(self.spawn(sql))

    def error(self, sql: str) -> str:
        process = self.spawn(sql)
        _, error = process.communicate()
        assert process.returncode == 1, f"status {process.returncode}: {error}"
        return error


def finish(process: subprocess.Popen[str]) -> list[list[str]]:
    output, error = process.communicate()
    if process.returncode:
        raise EngineError(error[-2000:])
    return list(csv.reader(output.splitlines()))[1:]
