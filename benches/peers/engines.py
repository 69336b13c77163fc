"""Each engine is a child process, whose time and memory Linux accounts for."""

import json
import os
import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from subprocess import PIPE
from typing import Self

OURS = "paimon-sql"
APACHE = "Apache's engine"
DATAFUSION = "DataFusion on Parquet"
DUCKDB = "DuckDB"
DELTA = "delta-rs"

Rows = list[list[str]]


class BenchError(Exception):
    """An engine failed, or gave a wrong answer."""


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
    peak_bytes: int
    """The most that the process has held since it started."""


def summary(costs: Iterable[Cost], average: Callable[[list[float]], float]) -> Cost:
    costs = list(costs)
    return Cost(
        average([cost.seconds for cost in costs]),
        average([cost.cpu_seconds for cost in costs]),
        max(cost.peak_bytes for cost in costs),
    )


class Engine:
    """Answers each line of JSON with one, which has a `result` or an `err`."""

    def __init__(self, name: str, *command: str | Path) -> None:
        self.name = name
        self._child = subprocess.Popen(command, stdin=PIPE, stdout=PIPE)
        # The id that clock_getcpuclockid(3) gives. /proc counts only hundredths of a second.
        self._cpu_clock = ~self._child.pid << 3 | 2
        if name != DELTA:
            self.sql("SELECT 1")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._child.kill()
        self._child.wait()

    def sql(self, statement: str) -> tuple[Rows, Cost]:
        return self.ask({"sql": statement})

    def ask(self, request: Mapping[str, str]) -> tuple[Rows, Cost]:
        assert self._child.stdin
        assert self._child.stdout
        line = json.dumps(request).encode() + b"\n"
        cpu_start, start = time.clock_gettime(self._cpu_clock), time.perf_counter()
        self._child.stdin.write(line)
        self._child.stdin.flush()
        line = self._child.stdout.readline()
        seconds = time.perf_counter() - start
        answer = json.loads(line or '{"err": "its process has ended"}')
        if "err" in answer:
            raise BenchError(f"{self.name}: {answer['err']}\nin {request}")
        cpu_seconds = time.clock_gettime(self._cpu_clock) - cpu_start
        return answer["result"], Cost(answer.get("seconds", seconds), cpu_seconds, self._peak())

    def _peak(self) -> int:
        status = Path(f"/proc/{self._child.pid}/status").read_text()
        return int(re.findall(r"VmHWM:\s*(\d+) kB", status)[0]) * 1024


def binary(name: str = OURS) -> Path:
    """`paimon-sql`, or a program of `benches` that was built with it."""
    path = Path(os.environ["PAIMON_SQL"]).absolute()
    path = path if name == OURS else path.with_name(name)
    if not path.is_file():
        raise BenchError(f"{path} is missing: build it, or unset PAIMON_SQL to have it built")
    return path


def ours(warehouse: Path, *flags: str) -> Engine:
    return Engine(OURS, binary(), "--warehouse", warehouse, *flags, "slt-engine")


def apache(warehouse: Path) -> Engine:
    return Engine(APACHE, sys.executable, "-m", "peers.worker", "apache", warehouse)


def duckdb(scratch: Path) -> Engine:
    return Engine(DUCKDB, sys.executable, "-m", "peers.worker", "duckdb", scratch / "duckdb")


def delta(table: Path) -> Engine:
    return Engine(DELTA, sys.executable, "-m", "peers.worker", "delta", table)


def datafusion() -> Engine:
    return Engine(DATAFUSION, binary("plain-datafusion"))


def run_once(*command: str | Path) -> tuple[str, Cost]:
    """A whole process, from its start to its end."""
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=PIPE, stderr=PIPE, text=True) as child:
        assert child.stdout
        assert child.stderr
        output, errors = child.stdout.read(), child.stderr.read()
        _, status, usage = os.wait4(child.pid, 0)
    seconds = time.perf_counter() - start
    if status:
        raise BenchError(f"{command} failed: {errors}")
    return output, Cost(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024)


def quoted(path: Path) -> str:
    return "'" + str(path).replace("'", "''") + "'"
