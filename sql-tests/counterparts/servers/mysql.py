"""MySQL, from conda-forge."""

import os
import subprocess
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from servers.process import HOST, free_port, is_listening, running

# It has to be escaped in a URL.
PASSWORD = "my@s3cret/%41#"
DRIVER_PROPERTIES = "useSSL=false&allowPublicKeyRetrieval=true&serverTimezone=UTC"
SETUP = f"""CREATE DATABASE catalog;
CREATE USER paimon IDENTIFIED BY '{PASSWORD}';
GRANT ALL ON catalog.* TO paimon;
"""


@dataclass
class MySql:
    port: int

    def catalog_options(self) -> dict[str, str]:
        """Of a new JDBC catalog. All of them share one database."""
        return {
            "metastore": "jdbc",
            "uri": f"jdbc:mysql://{HOST}:{self.port}/catalog?{DRIVER_PROPERTIES}",
            "catalog-key": uuid.uuid4().hex,
            "jdbc.user": "paimon",
            "jdbc.password": PASSWORD,
        }


@contextmanager
def start(folder: Path) -> Iterator[MySql]:
    (folder / "setup.sql").write_text(SETUP)
    port = free_port()
    mysqld = [
        *("mysqld", "--no-defaults", f"--datadir={folder}/data", "--skip-log-bin"),
        *("--innodb-flush-method=nosync", "--performance-schema=OFF"),
        *(["--user=root"] if os.geteuid() == 0 else []),
    ]
    setup = ["--initialize-insecure", f"--init-file={folder}/setup.sql"]
    subprocess.run([*mysqld, *setup], check=True, capture_output=True)
    address = [f"--bind-address={HOST}", f"--port={port}", "--socket=", "--mysqlx=OFF"]
    with running([*mysqld, *address], folder, lambda: is_listening(port)):
        yield MySql(port)
