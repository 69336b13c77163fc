"""Hive's metastore 2.3 on Derby, from the jars in `pyspark`."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from servers.process import HOST, free_port, is_listening, running


@dataclass
class Hive:
    port: int

    def catalog_options(self) -> dict[str, str]:
        return {"metastore": "hive", "uri": f"thrift://{HOST}:{self.port}"}


@contextmanager
def start(folder: Path) -> Iterator[Hive]:
    port = free_port()
    command = [
        *("java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", f"-Djava.io.tmpdir={folder}"),
        *("-cp", os.environ["JAVA_METASTORES_CLASSPATH"], "HiveServer", str(port), str(folder)),
    ]
    with running(command, folder, lambda: is_listening(port)):
        yield Hive(port)
