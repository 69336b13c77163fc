"""PostgreSQL, from Debian's package."""

import os
import shutil
import subprocess
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from signal import Signals
from tempfile import TemporaryDirectory

from servers.process import HOST, free_port, running

USER = "paimon"
PASSWORD = "pg-s3cret"


def program(name: str) -> Path:
    return max(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"))


@dataclass
class Postgres:
    port: int

    def url(self, database: str) -> str:
        return f"postgresql://{USER}:{PASSWORD}@{HOST}:{self.port}/{database}"

    def sql(self, database: str, statement: str) -> list[str]:
        """A line for each row, with `|` between its values."""
        command = [str(program("psql")), "-XAtq", self.url(database), "-c", statement]
        return subprocess.check_output(command, text=True).splitlines()

    def new_database(self) -> str:
        name = f"db_{uuid.uuid4().hex}"
        self.sql("postgres", f"CREATE DATABASE {name}")
        return name

    def catalog_options(self, own_database: bool = False) -> dict[str, str]:
        """Of a new JDBC catalog. A schema is cheaper, but Java looks for its tables in all."""
        if own_database:
            path = self.new_database()
        else:
            schema = f"schema_{uuid.uuid4().hex}"
            self.sql("postgres", f"CREATE SCHEMA {schema}")
            path = f"postgres?currentSchema={schema}"
        uri = f"jdbc:postgresql://{HOST}:{self.port}/{path}"
        return {"metastore": "jdbc", "uri": uri, "jdbc.user": USER, "jdbc.password": PASSWORD}


@contextmanager
def start() -> Iterator[Postgres]:
    # PostgreSQL refuses to run as root, and another user can't enter pytest's folders.
    user = "nobody" if os.geteuid() == 0 else None
    with TemporaryDirectory() as name:
        folder, port = Path(name), free_port()
        (folder / "password").write_text(PASSWORD)
        if user:
            shutil.chown(folder, user)
            shutil.chown(folder / "password", user)
        access = [f"--username={USER}", "--pwfile=password", "--auth=md5"]
        subprocess.run(
            [program("initdb"), "--no-sync", "--no-locale", "--encoding=UTF8", *access, "data"],
            cwd=folder,
            user=user,
            check=True,
            stdout=subprocess.DEVNULL,
        )
        address = ["-h", HOST, "-p", str(port)]

        def is_ready() -> bool:
            return subprocess.call([program("pg_isready"), "--quiet", *address]) == 0

        command = [str(program("postgres")), "-D", "data", "-F", "-k", "", *address]
        with running(command, folder, is_ready, user, stop=Signals.SIGQUIT):
            yield Postgres(port)
