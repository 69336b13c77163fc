"""MinIO, with one bucket."""

import json
import os
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import quote, urlencode

from servers.process import HOST, free_port, is_listening, running
from servers.signing import sha256, signature

BUCKET = "lake"
KEY, SECRET = "test-key", "test-secret-4711"


@dataclass
class Answer:
    status: int
    headers: dict[str, str]
    body: bytes

    def elements(self, name: str) -> list[str]:
        return re.findall(f"<{name}>(.*?)</{name}>", self.body.decode())


@dataclass
class Minio:
    port: int

    def options(self) -> dict[str, str]:
        endpoint = f"http://{HOST}:{self.port}"
        return {"s3.endpoint": endpoint, "s3.access-key": KEY, "s3.secret-key": SECRET}

    def request(
        self,
        method: str,
        target: str,
        body: bytes = b"",
        headers: Mapping[str, str] | None = None,
        service: str = "s3",
    ) -> Answer:
        now, digest = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime()), sha256(body)
        own = {"host": f"{HOST}:{self.port}", "x-amz-date": now, "x-amz-content-sha256": digest}
        signed, scope = {**(headers or {}), **own}, f"{now[:8]}/us-east-1/{service}/aws4_request"
        proof = signature(SECRET, scope, method, target, signed, digest)
        signed["authorization"] = (
            f"AWS4-HMAC-SHA256 Credential={KEY}/{scope}, "
            f"SignedHeaders={';'.join(sorted(signed))}, Signature={proof}"
        )
        with closing(HTTPConnection(HOST, self.port)) as connection:
            connection.request(method, target, body, signed)
            response = connection.getresponse()
            found = {name.lower(): value for name, value in response.getheaders()}
            return Answer(response.status, found, response.read())

    def files(self, prefix: str) -> list[str]:
        """The first thousand."""
        return self.request("GET", f"/{BUCKET}?list-type=2&prefix={quote(prefix)}").elements("Key")

    def reader_options(self) -> dict[str, str]:
        """Temporary keys, with a session token, that may not write."""
        rule = {"Effect": "Allow", "Action": ["s3:GetObject", "s3:ListBucket"]}
        rules = [rule | {"Resource": ["arn:aws:s3:::*"]}]
        policy = json.dumps({"Version": "2012-10-17", "Statement": rules})
        form = urlencode({"Action": "AssumeRole", "Version": "2011-06-15", "Policy": policy})
        headers = {"content-type": "application/x-www-form-urlencoded"}
        answer = self.request("POST", "/", form.encode(), headers, "sts")
        return self.options() | {
            "s3.access-key": answer.elements("AccessKeyId")[0],
            "s3.secret-key": answer.elements("SecretAccessKey")[0],
            "s3.session-token": answer.elements("SessionToken")[0],
        }


@contextmanager
def start(folder: Path) -> Iterator[Minio]:
    minio = Minio(free_port())
    command = [
        *("env", "-i", f"PATH={os.environ['PATH']}", f"HOME={folder}"),
        *(f"MINIO_ROOT_USER={KEY}", f"MINIO_ROOT_PASSWORD={SECRET}"),
        *("MINIO_BROWSER=off", "MINIO_UPDATE=off"),
        *("minio", "server", "--quiet", "--address", f"{HOST}:{minio.port}", "data"),
    ]

    def has_bucket() -> bool:
        return is_listening(minio.port) and minio.request("PUT", f"/{BUCKET}").status == 200

    with running(command, folder, has_bucket):
        yield minio
