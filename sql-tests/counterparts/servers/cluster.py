"""A scheduler and its executors."""

import os
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from servers.process import HOST, free_port

WAIT_SECONDS = 120


@dataclass
class Role:
    process: subprocess.Popen[bytes]
    log: Path

    def count(self, text: str) -> int:
        return self.log.read_text().count(text)


@dataclass
class Cluster:
    folder: Path
    address: str
    roles: list[Role] = field(default_factory=list)
    """The scheduler comes first."""

    def add_executor(self) -> Role:
        return self.spawn("executor", "--scheduler", self.address, "--cores", "1")

    def spawn(self, *arguments: str) -> Role:
        """It has no variable of the user's, and a working folder other than the client's."""
        log = self.folder / f"{len(self.roles)}.log"
        command, variables = [os.environ["PAIMON_SQL"], *arguments], {"TMPDIR": str(self.folder)}
        with log.open("w") as output:
            process = subprocess.Popen(command, cwd=self.folder, env=variables, stderr=output)
        role = Role(process, log)
        self.roles.append(role)
        wait_until(lambda: role.count("\n") > 0)
        return role


def wait_until(is_done: Callable[[], bool]) -> None:
    deadline = time.monotonic() + WAIT_SECONDS
    while not is_done():
        if time.monotonic() > deadline:
            raise TimeoutError
        time.sleep(0.005)


@contextmanager
def start(folder: Path, executors: int) -> Iterator[Cluster]:
    cluster = Cluster(folder, f"{HOST}:{free_port()}")
    try:
        cluster.spawn("scheduler", "--bind", cluster.address)
        for _ in range(executors):
            cluster.add_executor()
        yield cluster
    finally:
        for role in cluster.roles:
            role.process.kill()
            role.process.wait()
