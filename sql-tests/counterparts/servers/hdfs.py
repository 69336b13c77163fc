"""The stand-in for HDFS in `java/Hdfs.java`."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from servers.process import HOST, free_port, is_listening, running


@contextmanager
def start(folder: Path) -> Iterator[str]:
    """Gives its host and port."""
    port = free_port()
    command = [
        *("java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"),
        *("-cp", os.environ["JAVA_METASTORES_CLASSPATH"], "Hdfs", str(port)),
    ]
    with running(command, folder, lambda: is_listening(port)):
        yield f"{HOST}:{port}"
