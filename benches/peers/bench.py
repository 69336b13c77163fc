"""What workloads share: folders, the way to time a query, and the report."""

import shutil
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from peers import answers
from peers.engines import Cost, Engine, Rows, summary
from peers.report import Report


@dataclass
class Bench:
    scale: float
    rounds: int
    queries: list[int]
    inputs: Path
    """Kept between runs."""
    scratch: Path
    """Emptied after each workload."""
    report: Report

    def scaled(self, count: int, least: int) -> int:
        return max(least, round(count * self.scale))

    def input(self, name: str, make: Callable[[Path], None]) -> Path:
        """A folder that `make` fills, unless an earlier run has."""
        folder, done = self.inputs / name, self.inputs / f"{name}.done"
        if not (done.exists() and folder.exists()):
            progress(f"making {folder}")
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(parents=True)
            make(folder)
            done.touch()
        return folder

    def race(
        self, what: str, runs: Mapping[str, tuple[Engine, str]], expected: Rows | None = None
    ) -> dict[str, Cost]:
        """The median cost of each query, after one run that warms the caches.

        They take turns, so that noise hits them alike. Every answer must agree with `expected`,
        or else with the first.
        """
        progress(what)
        costs: dict[str, list[Cost]] = {name: [] for name in runs}
        for _ in range(1 + self.rounds):
            for name, (engine, sql) in runs.items():
                rows, cost = engine.sql(sql)
                expected = rows if expected is None else expected
                answers.check(f"{what}, {name}", expected, rows)
                costs[name].append(cost)
        return {name: summary(all_costs[1:], median) for name, all_costs in costs.items()}


def progress(text: str) -> None:
    print(f"... {text}", file=sys.stderr, flush=True)
