"""Our own server, and clients of its REST catalog."""

import json
import os
import re
import subprocess
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

from engines.ours import Ours
from engines.rows import literal
from servers.process import HOST

TOKEN = "rest-s3cret"


def options(url: str, token: str = TOKEN) -> dict[str, str]:
    """Of a client's catalog."""
    access = {"token.provider": "bear", "token": token}
    return {"metastore": "rest", "uri": url, "warehouse": "paimon", **access}


@contextmanager
def session(catalog: Mapping[str, str]) -> Iterator[Ours]:
    """paimon-sql, in a catalog `lake` with these options."""
    pairs = ", ".join(f"{literal(key)} = {literal(value)}" for key, value in catalog.items())
    with closing(Ours(Path("unused"))) as ours:
        ours.sql(f"CREATE CATALOG lake WITH ('type' = 'paimon', {pairs})")
        ours.sql("USE CATALOG lake")
        yield ours


def request(
    url: str, method: str, path: str, body: object = None, token: str = TOKEN
) -> tuple[int, Any]:
    """The status and the JSON of the answer. A relative path is one of the catalog."""
    path = path if path.startswith("/") else f"/v1/paimon/{path}"
    content = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
    with closing(HTTPConnection(url.removeprefix("http://"))) as connection:
        connection.request(method, path, content, {"Authorization": f"Bearer {token}"})
        response = connection.getresponse()
        return response.status, json.loads(response.read())


def certify(folder: Path) -> tuple[Path, Path]:
    """A certificate for the loopback address, and its key."""
    certificate, key = folder / "certificate.pem", folder / "key.pem"
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    leaf = f"-addext subjectAltName=IP:{HOST} -addext basicConstraints=CA:FALSE"
    files = ["-keyout", str(key), "-out", str(certificate)]
    subprocess.run([*make.split(), *leaf.split(), *files], check=True, capture_output=True)
    return certificate, key


@dataclass
class Server:
    url: str
    process: subprocess.Popen[bytes]
    log: Path


@contextmanager
def start(warehouse: Path | str, *flags: str | Path, protocol: str = "rest") -> Iterator[Server]:
    """With the URL of `protocol`, which is `rest` or `flight`."""
    serve = ["serve", f"--{protocol}", f"{HOST}:0", "--token", TOKEN, *flags]
    command = [os.environ["PAIMON_SQL"], "-w", warehouse, *serve]
    with NamedTemporaryFile() as output, subprocess.Popen(command, stderr=output) as process:
        log, line = Path(output.name), rf"(?i)serving (?:the )?{protocol} .* at (\S+)\n"
        try:
            while not (serving := re.search(line, log.read_text())):
                if process.poll() is not None:
                    raise RuntimeError(f"the server did not start:\n{log.read_text()}")
                time.sleep(0.02)
            yield Server(serving[1], process, log)
        finally:
            process.kill()
